package apply

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/draft"
	"guardfs/internal/draft/commits"
	"guardfs/internal/gitrepo"
	"guardfs/internal/patch"
)

// changes returns the draft's, as far as they concern files. In its first git directories those are
// new settings, hooks, and new submodules. Left has those that cannot land, with the reason as their conflict.
func (s *sides) changes() (changes, left []draft.Change, unread error) {
	all, unread := s.draft.Changes()
	all, left = s.withoutWorktrees(all)
	clashed := slices.ContainsFunc(all, func(c draft.Change) bool {
		_, name, _ := s.draft.InGitDir(c.Path)
		return isNested(name) && c.Conflict != ""
	})
	for _, c := range all {
		repo, name, inGit := s.draft.InGitDir(c.Path)
		switch {
		case !inGit:
			if path.Base(c.Path) == ".git" && c.Base().IsFile() && c.Found.IsFile() && !c.Want.Exists() {
				c.Conflict = "" // the draft's own pointer leads elsewhere
			}
		case !commits.Live(s.draft, repo):
			continue
		case name == "config":
			var changed bool
			if c, changed = s.newSettings(c, repo); !changed {
				continue
			}
		case isNested(name) && clashed:
			c.Conflict = "is in the real repository too"
		}
		if inGit && !s.isInPlace(repo) {
			c.Conflict = "belongs outside the workspace"
		}
		if inGit && c.Conflict != "" {
			left = append(left, c)
		} else {
			changes = append(changes, c)
		}
	}
	changes, left = s.withoutCheckouts(changes, left)
	return changes, left, unread
}

// withoutCheckouts leaves out the files of each new submodule whose git directory is left.
// Their .git file would lead nowhere, and every git status in the real directory would fail.
func (s *sides) withoutCheckouts(changes, left []draft.Change) (_, _ []draft.Change) {
	var places []api.Path
	for _, c := range changes {
		if path.Base(c.Path) != ".git" || !c.Want.IsFile() || c.Found.Exists() {
			continue
		}
		text, _ := draft.ReadAll(c.Want, c.Open) // what cannot be read names nothing
		dir := path.Dir(c.Path)
		gitDir := path.Join(dir, strings.TrimSpace(strings.TrimPrefix(string(text), "gitdir:")))
		if at := slices.IndexFunc(left, func(other draft.Change) bool { return other.Path == gitDir }); at >= 0 {
			checkout := left[at]
			checkout.Path, checkout.Conflict = dir, "is a submodule whose git directory cannot land. To check it out here, run git submodule update --init"
			left, places = append(left, checkout), append(places, api.Path(dir))
		}
	}
	// The directory itself lands, as that of a submodule that is not checked out.
	return slices.DeleteFunc(changes, func(c draft.Change) bool { return within(places, path.Dir(c.Path)) }), left
}

// withoutWorktrees leaves out the linked worktrees that the draft has added. The real
// repository would lack their branches and objects, and its git gc would fail.
func (s *sides) withoutWorktrees(all []draft.Change) (changes, left []draft.Change) {
	var places []api.Path
	for _, c := range all {
		repo, name, _ := s.draft.InGitDir(c.Path)
		if !containment.Within("worktrees", name) {
			changes = append(changes, c)
		} else if path.Dir(path.Dir(name)) == "worktrees" && path.Base(name) == "gitdir" && c.Want.IsFile() && commits.Live(s.draft, repo) {
			c.Conflict = "belongs to a worktree that the draft added. The draft stays until you run git worktree remove there"
			left, places = append(left, c), append(places, s.checkoutOf(c)...)
		}
	}
	return slices.DeleteFunc(changes, func(c draft.Change) bool { return within(places, c.Path) }), left
}

// checkoutOf returns the directory that a worktree's gitdir file names, if that is in the workspace.
func (s *sides) checkoutOf(c draft.Change) (places []api.Path) {
	text, _ := draft.ReadAll(c.Want, c.Open) // what cannot be read names nothing
	dir := path.Dir(strings.TrimSuffix(string(text), "\n"))
	if !path.IsAbs(dir) {
		dir = path.Join(s.w.Dir(), path.Dir(c.Path), dir)
	}
	if dir, inside := strings.CutPrefix(dir, s.w.Dir()+"/"); inside {
		if link, _ := filestate.Look(s.draft.Upper(), dir+"/.git"); link.IsFile() {
			places = append(places, api.Path(dir))
		}
	}
	return places
}

// settingIn returns the value of a key with no subsection, in a repository's own settings below a root.
func settingIn(root *containment.Root, repo draft.Repo, key string) (value string) {
	for _, name := range []string{"/config", "/config.worktree"} {
		text, _ := filestate.ReadPath(root, string(repo.GitDir)+name, patch.MaxSize) // what cannot be read sets nothing
		for _, setting := range gitrepo.Settings(text) {
			if strings.EqualFold(setting.Section+"."+setting.Name, key) {
				value = setting.Value
			}
		}
	}
	return value
}

// isMoved reports whether git mv has given a submodule another work tree in the draft.
func (s *sides) isMoved(repo draft.Repo) bool {
	now := settingIn(s.draft.View(), repo, "core.worktree")
	return now != "" && now != settingIn(s.draft.Base(), repo, "core.worktree")
}

// isNarrowed reports whether files may be missing from the draft only because of its own sparse checkout.
func (s *sides) isNarrowed(repo draft.Repo, changes []draft.Change) bool {
	return s.draft.Covers(string(repo.GitDir)+"/info/sparse-checkout") && settingIn(s.draft.View(), repo, "core.sparseCheckout") == "true" &&
		slices.ContainsFunc(changes, func(c draft.Change) bool { return !c.Want.Exists() && containment.Within(string(repo.Top), c.Path) })
}

func isNested(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	return top == "modules" || top == "worktrees"
}

// isInPlace reports whether the real git directory has the path that it has in the draft.
func (s *sides) isInPlace(repo draft.Repo) bool {
	actual := s.realRepos().WithTop(string(repo.Top))
	if actual == nil {
		return false
	}
	own, common := actual.Dirs()
	return own == common && own == path.Join(s.w.Dir(), string(repo.GitDir))
}

// newSettings turns a change of git's configuration into one that adds the draft's new
// settings to the real one. Where both have set a key, the real one stands, and so does the user's identity.
func (s *sides) newSettings(c draft.Change, repo draft.Repo) (_ draft.Change, changed bool) {
	// What cannot be read sets nothing.
	before, _ := draft.ReadAll(c.Base(), c.OpenBase)
	after, _ := draft.ReadAll(c.Want, c.Open)
	now := before
	if s.isInPlace(repo) {
		now, _ = filestate.ReadPath(s.w.Root(), c.Path, c.Found.Size)
	}
	had, has := gitrepo.Settings(before), gitrepo.Settings(now)
	text := string(now)
	for _, setting := range gitrepo.Settings(after) {
		sameKey := func(other gitrepo.Setting) bool {
			return strings.EqualFold(other.Section, setting.Section) && other.Subsection == setting.Subsection && strings.EqualFold(other.Name, setting.Name)
		}
		isIdentity := slices.Contains([]string{"user", "author", "committer"}, strings.ToLower(setting.Section))
		if isIdentity || slices.Contains(had, setting) || slices.Contains(has, setting) ||
			slices.ContainsFunc(has, func(other gitrepo.Setting) bool { return sameKey(other) && !slices.Contains(had, other) }) {
			continue
		}
		text = strings.TrimSuffix(text, "\n") + "\n" + written(setting, after)
	}
	return c.With(c.Base().Mode, []byte(text)), text != string(now)
}

// written returns a setting as text. A key with no value is true, so an empty one must stay as its source has it.
func written(s gitrepo.Setting, source []byte) string {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	section, value := s.Section, ""
	if s.Subsection != "" {
		section += ` "` + quote(s.Subsection) + `"`
	}
	if s.Value != "" || !slices.ContainsFunc(strings.Split(string(source), "\n"), func(line string) bool { return strings.TrimSpace(line) == s.Name }) {
		value = ` = "` + quote(s.Value) + `"`
	}
	return fmt.Sprintf("[%s]\n\t%s%s\n", section, s.Name, value)
}
