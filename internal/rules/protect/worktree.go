package protect

import (
	"path"
	"strings"

	"guardfs/internal/disk/filestate"
	"guardfs/internal/gitrepo"
)

// isNeedlessWorktree reports whether lock is git's lock file for a linked worktree's
// settings, and all it holds is a core.worktree that names the place where the worktree is.
//
// Codex sets that, and gives up if it cannot. Git works the same without it. It
// cannot be kept: the session could later put a symlink at that place, and lead a
// checkout of the user's through this git directory.
func (c Checker) isNeedlessWorktree(lock, file string) bool {
	entry := path.Dir(file)
	if lock != file+".lock" || path.Base(file) != "config.worktree" || path.Base(path.Dir(entry)) != "worktrees" {
		return false
	}
	if state, _ := filestate.Look(c.Root, lock); !state.IsFile() || state.Links != 1 {
		return false
	}
	// Without either, nothing matches.
	content, _ := c.readPath(lock)
	gitFile, _ := c.readPath(path.Join(entry, "gitdir"))
	settings := gitrepo.Settings(content)
	return len(settings) == 1 && strings.EqualFold(settings[0].Section+"."+settings[0].Subsection+settings[0].Name, "core.worktree") &&
		settings[0].Value+"/.git\n" == string(gitFile)
}
