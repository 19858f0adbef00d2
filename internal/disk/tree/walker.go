package tree

import (
	"errors"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
)

// MaxSymlinks is the kernel's limit for one path.
const MaxSymlinks = 40

// Absent is the error for a path at which nothing is, with its symlinks resolved.
type Absent struct{ Path string }

func (Absent) Error() string { return "no such file" }

// ErrOutside is the error for a path that leaves the workspace.
var ErrOutside = errors.New("outside the workspace")

// Walker resolves a path as the kernel would, one open directory at a time.
// Its user holds RLockPaths until Close.
type Walker struct {
	t     *Tree
	Trail []*Entry // from the root down
	top   *Entry
	Links []string // the symlinks that it followed
}

// Walker returns a walker at the root.
func (t *Tree) Walker() Walker { return Walker{t: t} }

// Resolve moves to what a path leads to. Call it once.
func (k *Walker) Resolve(rest string) (*Entry, error) {
	root, err := k.t.OpenDir(k.t.Root(), unix.O_PATH)
	if err != nil {
		return nil, err
	}
	k.top = &Entry{Dir: root, Name: ".", Node: root.Node, FD: root.FD}
	if err := unix.Fstat(root.FD, &k.top.Stat); err != nil {
		return nil, err
	}
	for rest != "" {
		if path.IsAbs(rest) {
			if !containment.Within(k.t.dir, rest) {
				return nil, ErrOutside
			}
			k.retreat(0)
			rest = "." + rest[len(k.t.dir):]
		}
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		rest = strings.TrimLeft(rest, "/")
		target, err := k.Step(name)
		switch {
		case err == unix.ENOENT:
			if missing := path.Join(k.Here().Path(), name, rest); !containment.Within("..", missing) {
				return nil, Absent{missing}
			}
			return nil, ErrOutside
		case err != nil:
			return nil, err
		case target == "":
		case len(k.Links) > MaxSymlinks:
			return nil, unix.ELOOP
		default:
			rest = strings.TrimSuffix(target+"/"+rest, "/")
		}
	}
	return k.Here(), nil
}

// Here returns the entry that the walker has reached.
func (k *Walker) Here() *Entry {
	if len(k.Trail) == 0 {
		return k.top
	}
	return k.Trail[len(k.Trail)-1]
}

// Step moves to name. At a symlink it stays, and returns the link's target.
func (k *Walker) Step(name string) (target string, err error) {
	switch here := k.Here(); {
	case !here.Node.IsDir():
		return "", unix.ENOTDIR
	case name == ".":
		return "", nil
	case name == ".." && len(k.Trail) == 0:
		return "", ErrOutside
	case name == "..":
		k.retreat(len(k.Trail) - 1)
		return "", nil
	}
	dir := k.Here().AsDir()
	dir.Lock()
	entry, err := dir.EntryLocked(name)
	dir.Unlock()
	if err != nil {
		return "", err
	}
	if entry.Stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		defer entry.Close()
		k.Links = append(k.Links, entry.Path())
		link, err := filestate.Readlink(entry.FD)
		return string(link), err
	}
	k.Trail = append(k.Trail, entry)
	return "", nil
}

func (k *Walker) retreat(depth int) {
	for _, entry := range slices.Backward(k.Trail[depth:]) {
		entry.Close()
	}
	k.Trail = k.Trail[:depth]
}

// Close closes every entry that the walker has opened.
func (k *Walker) Close() {
	k.retreat(0)
	if k.top != nil {
		k.top.Dir.Close()
	}
}

// Find returns the node at a clean path, with one reference. It follows no symlink.
func (t *Tree) Find(file string) (*Node, error) {
	t.RLockPaths()
	defer t.RUnlockPaths()
	return t.findLocked(file)
}

func (t *Tree) findLocked(file string) (*Node, error) {
	if file == "." {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.top.refs++
		return t.top, nil
	}
	parent, err := t.findLocked(path.Dir(file))
	if err != nil {
		return nil, err
	}
	defer t.Forget(parent, 1)
	dir, err := t.OpenDir(parent, unix.O_PATH)
	if err == ErrGone {
		return nil, unix.ENOENT
	} else if err != nil {
		return nil, err
	}
	defer dir.Close()
	dir.Lock()
	defer dir.Unlock()
	var st unix.Stat_t
	if err := dir.stat(path.Base(file), &st); err != nil {
		return nil, err
	}
	return dir.EnterLocked(path.Base(file), &st)
}
