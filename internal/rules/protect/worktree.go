package protect

import (
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/gitrepo"
)

// dropNeedlessWorktree empties git's lock file for a linked worktree's settings,
// if all it holds is a core.worktree that names the place where the worktree is.
//
// Codex sets that, and gives up if it cannot. Git works the same without it. It
// cannot be kept: the session could later put a symlink at that place, and lead a
// checkout of the user's through this git directory.
func (c Checker) dropNeedlessWorktree(lock, file string) error {
	entry := path.Dir(file)
	if lock != file+".lock" || path.Base(file) != "config.worktree" || path.Base(path.Dir(entry)) != "worktrees" {
		return nil
	}
	fd, err := c.Root.Open(lock, unix.O_PATH)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if state, err := filestate.Describe(fd); err != nil || !state.IsFile() || state.Links != 1 {
		return err
	}
	content, err := read(fd)
	if err != nil {
		return err
	}
	gitFile, _ := c.readPath(path.Join(entry, "gitdir")) // without one, nothing matches
	settings := gitrepo.Settings(content)
	if len(settings) != 1 || !strings.EqualFold(settings[0].Section+"."+settings[0].Subsection+settings[0].Name, "core.worktree") ||
		settings[0].Value+"/.git\n" != string(gitFile) {
		return nil
	}
	return unix.Truncate(containment.ProcPath(fd), 0)
}
