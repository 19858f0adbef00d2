package protect

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"guardfs/containment"
	"guardfs/internal/gitrepo"
)

const dotGit = ".git"

// MaxContent is the largest file that can be judged by its content.
const MaxContent = 4 << 20

// isGitDir is a little more willing than git: see setup.c, is_git_directory.
func isGitDir(dir string, has Has) bool {
	return strings.EqualFold(path.Base(dir), dotGit) || has(path.Join(dir, "commondir")) && readsCommonDir(dir, has) ||
		has(path.Join(dir, "objects")) && (has(path.Join(dir, "HEAD")) || has(path.Join(dir, "worktrees")))
}

// readsCommonDir reports whether git may obey a commondir in dir. It looks for
// HEAD first, so the npm package of that name makes nothing a repository.
func readsCommonDir(dir string, has Has) bool {
	return InGitDir(dir+"/x") != "" || has(path.Join(dir, "HEAD"))
}

func oneOf(name string, names ...string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
}

// MakesGitDir reports whether adding this name can make its directory a git
// directory, whose other entries git would then obey.
func MakesGitDir(name string) bool { return oneOf(name, "HEAD", "objects", "worktrees", "commondir") }

// GitEntries are the entries of a git directory that git obeys.
var GitEntries = []string{"config", "config.worktree", "hooks", "commondir"}

func gitGuard(file string, isDir bool, has Has) Guard {
	for rest := file; rest != ""; {
		dir := strings.TrimSuffix(file[:len(file)-len(rest)], "/")
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		switch last := rest == ""; {
		case oneOf(name, "hooks") && isGitDir(dir, has):
			// A dispatcher runs all that is in a subdirectory, whatever its name.
			if isDir || strings.HasSuffix(rest, ".sample") && !strings.Contains(rest, "/") {
				return Guard{}
			}
			return Guard{Kind: Hook, Rule: "it is a git hook"}
		case !last || isDir:
		case oneOf(name, "config", "config.worktree") && isGitDir(dir, has):
			return Guard{Kind: Config, Rule: "it is a git configuration file"}
		case oneOf(name, dotGit) && dir == "":
			return Guard{Kind: Sealed, Rule: "it tells git where the workspace's repository is"}
		case oneOf(name, dotGit), oneOf(name, "commondir") && readsCommonDir(dir, has):
			return Guard{Kind: Pointer, Rule: "it tells git where a repository is"}
		}
	}
	return Guard{}
}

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
		return content == "" || content == "../.." && path.Base(path.Dir(path.Dir(file))) == "worktrees"
	}
	target, ok := strings.CutPrefix(content, "gitdir: ")
	if !ok {
		return true // git takes it for no pointer at all
	}
	if target != path.Clean(target) {
		return false
	}
	target = r.resolve(file, target)
	for dir := path.Dir(file); dir != "."; {
		if dir = path.Dir(dir); containment.Within(path.Join(r.workspace, dir, dotGit), target) {
			return true
		}
	}
	return r.CommonDir != "" && containment.Within(r.CommonDir, target)
}

// MayBeSymlink reports whether a symlink can lead no pointer out of a git
// directory. Git tests each new one with a symlink to "testing".
func MayBeSymlink(file, target string) bool { return InGitDir(file) == "" || target == "testing" }

// InGitDir returns the part of a path below the first directory named .git, or "".
func InGitDir(file string) string {
	for name, rest := "", file; rest != ""; {
		if name, rest, _ = strings.Cut(rest, "/"); oneOf(name, dotGit) {
			return rest
		}
	}
	return ""
}

// InOwnGitDir reports whether a path lies below the .git at the top.
func InOwnGitDir(file string) bool {
	name, rest, _ := strings.Cut(file, "/")
	return rest != "" && oneOf(name, dotGit)
}
