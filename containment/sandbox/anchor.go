package sandbox

import (
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// anchorAfter spares the shortest runs the milliseconds that inotify takes to close.
	anchorAfter = 20 * time.Millisecond
	anchorPoll  = 50 * time.Millisecond
)

type identity struct {
	major, minor uint32
	inode        uint64
}

// identify asks no daemon, so a dead mount keeps its identity.
func identify(path string) identity {
	var st unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, unix.AT_STATX_DONT_SYNC|unix.AT_SYMLINK_NOFOLLOW, unix.STATX_INO, &st) != nil {
		return identity{}
	}
	return identity{st.Dev_major, st.Dev_minor, st.Ino}
}

// watchAnchors sends an error once a workspace's path leads somewhere else. A
// mount goes with its directory, so whatever took the path would be unguarded.
func watchAnchors(workspaces []string) <-chan error {
	lost := make(chan error, len(workspaces))
	for _, workspace := range workspaces {
		watchAnchor(workspace, lost)
	}
	return lost
}

func watchAnchor(workspace string, lost chan<- error) {
	original := identify(workspace)
	time.AfterFunc(anchorAfter, func() {
		for wait := watchAncestors(workspace); identify(workspace) == original; {
			wait()
		}
		lost <- fmt.Errorf("the workspace %s was moved or deleted, so the command was ended: a new directory there would not be guarded. "+
			"Finished writes are on disk. Run it again from where the workspace is now", quote(workspace))
	})
}

// watchAncestors returns a function that waits until path may have moved.
func watchAncestors(path string) (wait func()) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	// A directory that is in use reports no deletion itself, so its parent must.
	mask := uint32(unix.IN_MOVE_SELF | unix.IN_MOVE | unix.IN_DELETE)
	for dir := path; err == nil && dir != "/"; mask = unix.IN_MOVE_SELF {
		dir = filepath.Dir(dir)
		_, err = unix.InotifyAddWatch(fd, dir, mask)
	}
	if err != nil {
		unix.Close(fd)
		return func() { time.Sleep(anchorPoll) }
	}
	events := make([]byte, 4096)
	return func() { _, _ = unix.Read(fd, events) }
}
