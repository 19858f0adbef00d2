package gitrepo

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/containment"
)

const maxSymlinks = 40

// disk opens files by clean absolute path. Those in the workspace are reached
// through its root. The kernel follows no symlink for it, since one could lead
// into a mount that this very process serves.
type disk struct {
	root      *containment.Root
	workspace string
	mounts    mounts
}

// A node is an O_PATH descriptor, which is safe to take on a FIFO or a device.
type node struct {
	fd   int
	path string // free of symlinks
	stat unix.Stat_t
}

func (n *node) close()              { unix.Close(n.fd) }
func (n *node) is(kind uint32) bool { return n.stat.Mode&unix.S_IFMT == kind }

// lookup opens path without following any symlink.
func (d *disk) lookup(path string) (node, error) {
	n := node{path: path}
	var err error
	switch {
	case containment.Within(d.workspace, path):
		n.fd, err = d.root.Open(relative(d.workspace, path), unix.O_PATH)
	case d.mounts.cover(path, d.workspace):
		err = unix.EDEADLK
	default:
		n.fd, err = unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{
			Flags:   unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC,
			Resolve: unix.RESOLVE_NO_SYMLINKS,
		})
	}
	if err != nil {
		return n, err
	}
	if err = unix.Fstat(n.fd, &n.stat); err != nil {
		n.close()
	}
	return n, err
}

// follow opens path, resolving symlinks itself.
func (d *disk) follow(path string) (node, error) {
	n, err := d.lookup(path)
	if err == nil && n.is(unix.S_IFLNK) {
		n.close()
	} else if err != unix.ELOOP {
		return n, err
	}
	done, rest := "/", path
	for links := 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(done, name)
		if next == done {
			continue
		}
		target, err := d.readlink(next)
		switch {
		case err != nil:
			return node{}, err
		case target == "":
			done = next
			continue
		case links == maxSymlinks:
			return node{}, unix.ELOOP
		case target[0] == '/':
			done = "/"
		}
		links++
		rest = target + "/" + rest
	}
	return d.lookup(done)
}

// readlink returns "" for anything but a symlink.
func (d *disk) readlink(path string) (string, error) {
	n, err := d.lookup(path)
	if err != nil {
		return "", err
	}
	defer n.close()
	if !n.is(unix.S_IFLNK) {
		return "", nil
	}
	buf := make([]byte, unix.PathMax)
	size, err := unix.Readlinkat(n.fd, "", buf)
	return string(buf[:max(size, 0)]), err
}

// directory returns the real path of a directory.
func (d *disk) directory(path string) (string, bool) {
	n, err := d.follow(path)
	if err != nil {
		return "", false
	}
	defer n.close()
	return n.path, n.is(unix.S_IFDIR)
}

// open opens a regular file or a directory for reading.
func (d *disk) open(path string, kind uint32) (*os.File, error) {
	n, err := d.follow(path)
	if err != nil {
		return nil, err
	}
	defer n.close()
	return n.open(kind)
}

func (n *node) open(kind uint32) (*os.File, error) {
	if !n.is(kind) {
		return nil, unix.EINVAL
	}
	// O_NONBLOCK: do not wait for somebody's lease.
	fd, err := containment.Reopen(n.fd, unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), n.path), nil
}

// read returns a regular file's content, if it is no longer than limit.
func (n *node) read(limit int64) ([]byte, error) {
	if n.stat.Size > limit {
		return nil, unix.EFBIG
	}
	file, err := n.open(unix.S_IFREG)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, n.stat.Size)
	_, err = io.ReadFull(file, data)
	return data, err
}

// relative returns path from dir, which holds it.
func relative(dir, path string) string {
	if path == dir {
		return "."
	}
	return strings.TrimPrefix(path[len(dir):], "/")
}

// child is filepath.Join for parts that are clean already.
func child(dir, name string) string { return strings.TrimSuffix(dir, "/") + "/" + name }

// parent is filepath.Dir for a clean absolute path.
func parent(path string) string { return path[:max(strings.LastIndexByte(path, '/'), 1)] }

// from resolves a path that one of git's files gives, relative to dir.
func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
