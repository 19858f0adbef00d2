package protect

import (
	"path"
	"slices"
	"strings"
)

const dotGit = ".git"

// isGitDir is a little more willing than git: see setup.c, is_git_directory. A
// commondir file may lead to a directory that holds "worktrees", or has that name.
func isGitDir(dir string, has Has) bool {
	return strings.EqualFold(path.Base(dir), dotGit) || has(path.Join(dir, "commondir")) && readsCommonDir(dir, has) ||
		has(path.Join(dir, "objects")) && (has(path.Join(dir, "HEAD")) || has(path.Join(dir, "worktrees")) || oneOf(path.Base(dir), "worktrees"))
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
			return Guard{Kind: Sealed, Fixed: true, Rule: "it tells git where the workspace's repository is"}
		case oneOf(name, dotGit), oneOf(name, "commondir") && readsCommonDir(dir, has):
			return Guard{Kind: Pointer, Rule: "it tells git where a repository is"}
		}
	}
	return Guard{}
}

// MayBeSymlink reports whether a symlink can lead no pointer out of a git
// directory. Git tests each new one with a symlink to "testing".
func MayBeSymlink(file, target string) bool { return InGitDir(file) == "" || target == "testing" }

func (r *Rules) isHeldHook(file string, has Has) bool {
	return r.unsealed && gitGuard(file, false, has).Kind == Hook
}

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
