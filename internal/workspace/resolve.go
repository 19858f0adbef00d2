package workspace

import (
	"errors"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/tree"
)

// maxSymlinks is the kernel's limit for one path.
const maxSymlinks = 40

// absent is the error for a path at which nothing is, with its symlinks resolved.
type absent struct{ path string }

func (absent) Error() string { return "no such file" }

// errOutside is the error for a path that leaves the workspace.
var errOutside = errors.New("outside the workspace")

// bySocket returns a request that names a path, and that no kernel repeats.
func (w *Workspace) bySocket(c Caller) request {
	c.Thread = 0
	r := w.changing(c)
	r.retried, r.opens = false, true
	return r
}

// atPath runs step on what path leads to, locked if it is a regular file.
func (r *request) atPath(path string, step func(subject) error) error {
	return r.withPathsLocked(nil, func() error {
		walk := walker{w: r.w}
		defer walk.close()
		entry, err := walk.resolve(path)
		if err != nil {
			return err
		}
		s, err := r.w.lockEntry(entry)
		if err != nil {
			return err
		}
		defer r.w.unlock(s)
		return step(s)
	})
}

// walker resolves a path as the kernel would, one open directory at a time.
type walker struct {
	w     *Workspace
	trail []*tree.Entry // from the root down
	top   *tree.Entry
	links []string // the symlinks that it followed
}

func (k *walker) resolve(rest string) (*tree.Entry, error) {
	root, err := k.w.tree.OpenDir(k.w.tree.Root(), unix.O_PATH)
	if err != nil {
		return nil, err
	}
	k.top = &tree.Entry{Dir: root, Name: ".", Node: root.Node, FD: root.FD}
	if err := unix.Fstat(root.FD, &k.top.Stat); err != nil {
		return nil, err
	}
	for rest != "" {
		if path.IsAbs(rest) {
			if !containment.Within(k.w.dir, rest) {
				return nil, errOutside
			}
			k.retreat(0)
			rest = "." + rest[len(k.w.dir):]
		}
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		rest = strings.TrimLeft(rest, "/")
		target, err := k.step(name)
		switch {
		case err == unix.ENOENT:
			if missing := path.Join(k.here().Path(), name, rest); !containment.Within("..", missing) {
				return nil, absent{missing}
			}
			return nil, errOutside
		case err != nil:
			return nil, err
		case target == "":
		case len(k.links) > maxSymlinks:
			return nil, unix.ELOOP
		default:
			rest = strings.TrimSuffix(target+"/"+rest, "/")
		}
	}
	return k.here(), nil
}

func (k *walker) here() *tree.Entry {
	if len(k.trail) == 0 {
		return k.top
	}
	return k.trail[len(k.trail)-1]
}

// step moves to name. At a symlink it stays, and returns the link's target.
func (k *walker) step(name string) (target string, err error) {
	switch here := k.here(); {
	case !here.Node.IsDir():
		return "", unix.ENOTDIR
	case name == ".":
		return "", nil
	case name == ".." && len(k.trail) == 0:
		return "", errOutside
	case name == "..":
		k.retreat(len(k.trail) - 1)
		return "", nil
	}
	dir := k.here().AsDir()
	dir.Lock()
	entry, err := dir.EntryLocked(name)
	dir.Unlock()
	if err != nil {
		return "", err
	}
	if entry.Stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		defer entry.Close()
		k.links = append(k.links, entry.Path())
		link, err := Readlink(entry.FD)
		return string(link), err
	}
	k.trail = append(k.trail, entry)
	return "", nil
}

func (k *walker) retreat(depth int) {
	for _, entry := range slices.Backward(k.trail[depth:]) {
		entry.Close()
	}
	k.trail = k.trail[:depth]
}

func (k *walker) close() {
	k.retreat(0)
	if k.top != nil {
		k.top.Dir.Close()
	}
}

// Readlink returns the target of the symlink that fd is.
func Readlink(fd int) ([]byte, error) {
	buf := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(fd, "", buf)
	return buf[:max(n, 0)], err
}
