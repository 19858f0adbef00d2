package workspace

import (
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/rules/protect"
)

// Looks at the real directory that make no node, take no lock and observe nothing.

// statAt fills in st for what is at path, following no symlink.
func (w *Workspace) statAt(path string, st *unix.Stat_t) error {
	fd, err := w.root.Open(path, unix.O_PATH)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Fstat(fd, st)
}

// has reports whether anything may be at path.
func (w *Workspace) has(path string) bool {
	fd, err := w.root.Open(path, unix.O_PATH)
	if err == nil {
		unix.Close(fd)
	}
	return err != unix.ENOENT && err != unix.ENOTDIR && err != unix.ELOOP
}

func (w *Workspace) leadsTo(path string, id filestate.ID) bool {
	var st unix.Stat_t
	return w.statAt(path, &st) == nil && filestate.IDOf(&st) == id
}

// readSmall reads a regular file, up to just past what can be judged.
func readSmall(fd int) ([]byte, error) {
	readable, err := containment.Reopen(fd, unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return nil, err
	}
	defer unix.Close(readable)
	var st unix.Stat_t
	if err := unix.Fstat(readable, &st); err != nil {
		return nil, err
	}
	content := make([]byte, min(st.Size, max(protect.MaxContent, seenLimit)+1))
	n, err := unix.Pread(readable, content, 0)
	return content[:max(n, 0)], err
}

func (w *Workspace) readSmall(path string) ([]byte, error) {
	fd, err := w.root.Open(path, unix.O_PATH)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	return readSmall(fd)
}
