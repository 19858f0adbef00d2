package tree

import (
	"time"

	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// Lower is a real directory, part of which shows through the root, as an overlay's lower
// one does. The root has no events for its changes, and is slow to show them.
type Lower interface {
	Real() *containment.Root
	// Hides reports whether the real directory has something at a path that is not to show.
	Hides(path string) bool
	// Owns reports whether the real directory has no say on what is at a path.
	Owns(path string) bool
	// ShownTime returns the time that a regular file is to show.
	ShownTime(mtime unix.Timespec, path func() string) unix.Timespec
	// Refresh makes the root show the real directory as it is now.
	Refresh(changed map[string]bool)
	// RefreshSince is Refresh, unless there has been one since that time.
	RefreshSince(time.Time)
	// Ambiguous reports whether the root may give this inode number to two files.
	Ambiguous(ino uint64) bool
	// Device tells such a file from the others. Unless it is known, a node that is
	// already at the path keeps its own.
	Device(path string, ino uint64) (dev uint64, known bool)
}

// quietMask is for a directory that only this process changes. Its watch just names it.
const quietMask = unix.IN_DELETE_SELF | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW

// watchLower watches the real directory that shows through the one at name.
func (d Dir) watchLower(name string, st *unix.Stat_t) int32 {
	fd, err := d.t.lower.Real().Open(d.Join(name), unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return d.t.watchAt(d.FD, name, st.Dev, quietMask)
	}
	defer unix.Close(fd)
	var below unix.Stat_t
	if unix.Fstat(fd, &below) != nil {
		return 0
	}
	defer d.t.refreshFor(fd) // what it looked up there before the watch
	return d.t.watchAt(fd, ".", below.Dev, watchMask)
}

func (t *Tree) refreshFor(realDir int) {
	var st unix.Stat_t
	if unix.Fstat(realDir, &st) == nil {
		t.lower.RefreshSince(time.Unix(st.Ctim.Unix()))
	}
}

// followUnwatched stands in for the events of a directory that has no watch.
func (t *Tree) followUnwatched(path string) {
	if fd, err := t.lower.Real().Open(path, unix.O_PATH); err == nil {
		t.refreshFor(fd)
		unix.Close(fd)
	}
}

// followLower has the root show what the events report, and drops those about what does not show through.
func (t *Tree) followLower(changed changes) {
	paths := map[string]bool{}
	for dir, names := range changed {
		for name, c := range names {
			t.mu.Lock()
			path, _ := Name{dir, name}.pathLocked()
			n := dir.dir.children[name]
			t.mu.Unlock()
			if name == "." || !t.lower.Owns(path) && !t.lower.Hides(path) {
				paths[path] = true
				continue
			}
			// The directory stays, but another may show through it now.
			if delete(names, name); n != nil && n.IsDir() && c.Ops&Renaming != 0 {
				paths[path] = true
				defer t.rewatch(n)
			}
		}
		if len(names) == 0 {
			delete(changed, dir)
		}
	}
	if len(paths) == 0 {
		return
	}
	// A request under way would keep what it has looked up.
	_ = t.WithPathsExclusive(func() error {
		t.lower.Refresh(paths)
		return nil
	})
}

// rewatch is FollowNewInodes for a directory that has kept its own.
func (t *Tree) rewatch(n *Node) {
	_ = t.WithPathsExclusive(func() error {
		t.FollowNewInodes(n)
		return nil
	})
}

// ShownTime returns the time that a node is to show, given that of its file.
func (t *Tree) ShownTime(n *Node, st *unix.Stat_t) unix.Timespec {
	if t.lower == nil || st.Mode&unix.S_IFMT != unix.S_IFREG || n.layer != t.layer {
		return st.Mtim
	}
	return t.lower.ShownTime(st.Mtim, func() string { return t.Paths(n)[0] })
}

// isUnlinkedLower reports whether st, found by name, is of a real file that was replaced
// or removed while it was open. A refresh then passed it over.
func (t *Tree) isUnlinkedLower(st *unix.Stat_t) bool { return t.lower != nil && st.Nlink == 0 }

// FollowNewInodes follows a directory, and each known one below it, to a new inode at the
// same path. The tree is held exclusively.
func (t *Tree) FollowNewInodes(n *Node) {
	t.mu.Lock()
	name := n.first
	var below []*Node
	for _, child := range n.dir.children {
		if t.staleNodeLocked(child); child.dir != nil {
			below = append(below, child)
		}
	}
	t.mu.Unlock()
	parent, err := t.OpenDir(name.Dir, unix.O_PATH)
	if err != nil {
		return // the node is found to be gone, as after a change outside
	}
	var st unix.Stat_t
	if parent.stat(name.Name, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR {
		watch, id := parent.addWatch(name.Name, &st), parent.identify(name.Name, &st)
		t.mu.Lock()
		t.byFile.Delete(n.file, n)
		n.file = id
		t.byFile.Set(n.file, n)
		t.setWatchLocked(n, watch)
		t.staleNodeLocked(n)
		t.mu.Unlock()
	}
	parent.Close()
	for _, child := range below {
		t.FollowNewInodes(child)
	}
}
