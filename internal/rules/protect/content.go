package protect

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"guardfs/containment"
	"guardfs/internal/gitrepo"
)

// MaxContent is the largest file that can be judged by its content.
const MaxContent = 4 << 20

// Objection says what is wrong with giving a Config or Pointer file that
// content in place of old, or returns "".
func (r *Rules) Objection(kind Kind, file string, old, content []byte) string {
	if len(content) > MaxContent {
		return "it would be too large to check"
	}
	if kind == Pointer {
		if r.pointsWell(file, strings.TrimRight(string(content), "\r\n")) {
			return ""
		}
		return "it would point to a git directory that is not protected"
	}
	had := map[gitrepo.Setting]bool{}
	for _, s := range gitrepo.Settings(old) {
		had[s] = true
	}
	if strings.Contains(string(content), "\x00") {
		return "git might read its NUL bytes otherwise than guardfs does"
	}
	for _, s := range gitrepo.Settings(content) {
		key := strings.Join(slices.DeleteFunc([]string{s.Section, s.Subsection, s.Name}, func(part string) bool { return part == "" }), ".")
		if !had[s] && r.runsProgram(file, strings.ToLower(key), s) {
			return fmt.Sprintf("the setting %.100q can make git run a program or write elsewhere", key)
		}
	}
	return ""
}

func (r *Rules) runsProgram(file, key string, s gitrepo.Setting) bool {
	// Where this reading of the syntax could differ from git's, it does not count.
	if strings.TrimLeft(strings.ToLower(s.Section+s.Name), "abcdefghijklmnopqrstuvwxyz0123456789.-") != "" {
		return true
	}
	if key == "core.worktree" {
		// Only a submodule needs it, and a checkout would write wherever it leads.
		target := r.resolve(file, s.Value)
		return !strings.HasPrefix(InGitDir(file), "modules/") && !strings.Contains(InGitDir(file), "/modules/") ||
			!containment.Within(r.workspace, target) || InGitDir(target[len(r.workspace):]+"/x") != ""
	}
	return slices.ContainsFunc(r.settings, func(pattern string) bool {
		text := key
		if strings.Contains(pattern, "=") {
			text += "=" + strings.ToLower(strings.TrimSpace(s.Value)) // git skips a CR too
		}
		// A star stops at a slash, and a subsection may hold one.
		ok, _ := path.Match(pattern, strings.ReplaceAll(text, "/", "_"))
		return ok
	})
}

// resolve returns the absolute path that target names, written in file.
func (r *Rules) resolve(file, target string) string {
	if path.IsAbs(target) {
		return path.Clean(target)
	}
	return path.Join(r.workspace, path.Dir(file), target)
}

// pointsWell accepts the pointers that git writes for submodules and worktrees.
// They lead straight into an enclosing repository's git directory.
func (r *Rules) pointsWell(file, content string) bool {
	if oneOf(path.Base(file), "commondir") {
		// Claude Code moves a worktree's entry a level down before it removes it.
		above := path.Dir(path.Dir(file))
		return content == "" || content == "../.." && (path.Base(above) == "worktrees" || path.Base(path.Dir(above)) == "worktrees")
	}
	target, ok := strings.CutPrefix(content, "gitdir: ")
	if !ok {
		return true // git takes it for no pointer at all
	}
	if target != path.Clean(target) {
		return false
	}
	// Under Landlock git works in the mountpoint, and writes that path. It must
	// be as safe once the mount is gone.
	if r.Mountpoint != "" && containment.Within(r.Mountpoint, target) && !r.plantable(target) {
		target = path.Join(r.workspace, target[len(r.Mountpoint):])
	}
	target = r.resolve(file, target)
	for dir := path.Dir(file); dir != "."; {
		if dir = path.Dir(dir); containment.Within(path.Join(r.workspace, dir, dotGit), target) {
			return true
		}
	}
	if r.CommonDir != "" && containment.Within(r.CommonDir, target) {
		// A run that may add worktrees to a repository outside was given all of it.
		return !r.plantable(target) || path.Dir(target) == r.CommonDir+"/worktrees"
	}
	// `git mv` moves a submodule first and mends its pointer afterwards. In
	// between, the pointer may lead above the workspace, and the mountpoint.
	asMounted := path.Join(r.Mountpoint, path.Dir(file), strings.TrimPrefix(content, "gitdir: "))
	return r.leadsAbove(target) && (r.Mountpoint == "" || !r.plantable(asMounted))
}

// leadsAbove reports whether target is a submodule's place in a repository above
// the workspace, and out of the session's reach.
func (r *Rules) leadsAbove(target string) bool {
	for dir := r.workspace; dir != "/"; {
		if dir = path.Dir(dir); containment.Within(path.Join(dir, dotGit, "modules"), target) {
			return !r.plantable(target)
		}
	}
	return false
}

// plantable reports whether the session can write at an absolute path unjudged.
func (r *Rules) plantable(target string) bool {
	return !containment.Within(r.workspace, target) &&
		slices.ContainsFunc(r.Writable, func(root string) bool { return containment.Within(root, target) })
}
