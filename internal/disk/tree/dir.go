package tree

import (
	"golang.org/x/sys/unix"

	"guardfs/internal/disk/filestate"
)

// Dir is an open directory: the one way to a name in the real tree. It is
// valid while the paths are locked.
type Dir struct {
	FD   int
	Path string
	Node *Node
	t    *Tree
}

// OpenDir opens a directory node, with O_PATH or, to list it, O_RDONLY.
func (t *Tree) OpenDir(n *Node, flags int) (Dir, error) {
	if n.dir == nil {
		return Dir{}, unix.ENOTDIR
	}
	t.mu.Lock()
	path, whole := n.first.pathLocked()
	whole = whole && !n.nameless
	t.mu.Unlock()
	if !whole {
		return Dir{}, ErrGone
	}
	if t.lower != nil && n.dir.watch.Load() == 0 {
		t.followUnwatched(path)
	}
	var st unix.Stat_t
	fd, err := t.openPath(n, path, flags|unix.O_DIRECTORY, &st)
	return Dir{FD: fd, Path: path, Node: n, t: t}, err
}

// Close closes the directory.
func (d Dir) Close() { unix.Close(d.FD) }

// Join returns the path of a name in the directory.
func (d Dir) Join(name string) string {
	if d.Path == "." {
		return name
	}
	return d.Path + "/" + name
}

// Lock excludes lookups while a name is added or removed.
func (d Dir) Lock() { d.Node.dir.mu.Lock() }

// Unlock ends Lock.
func (d Dir) Unlock() { d.Node.dir.mu.Unlock() }

// Lookup returns the node at name, with one reference, and fills in st for
// the kernel.
func (d Dir) Lookup(name string, st *unix.Stat_t) (*Node, error) {
	d.Node.dir.mu.RLock()
	defer d.Node.dir.mu.RUnlock()
	return d.LookupLocked(name, st)
}

// LookupLocked is Lookup for the holder of Lock.
func (d Dir) LookupLocked(name string, st *unix.Stat_t) (*Node, error) {
	if err := d.stat(name, st); err != nil {
		return nil, err
	}
	return d.enter(name, st, (*Tree).setKernelAttrsLocked)
}

// stat is lstat. If nothing is there, it drops what was.
func (d Dir) stat(name string, st *unix.Stat_t) error {
	err := unix.Fstatat(d.FD, name, st, unix.AT_SYMLINK_NOFOLLOW)
	if err == nil && d.t.isUnlinkedLower(st) {
		d.t.lower.Refresh(nil)
		err = unix.Fstatat(d.FD, name, st, unix.AT_SYMLINK_NOFOLLOW)
	}
	if err == nil && d.t.lower != nil && name != "." && name != ".." && d.t.lower.Hides(d.Join(name)) {
		err = unix.ENOENT
	}
	if err == unix.ENOENT {
		d.t.mu.Lock()
		defer d.t.mu.Unlock()
		if n := d.Node.dir.children[name]; n != nil {
			d.t.loseLocked(n, Name{d.Node, name})
		}
	}
	return err
}

// EnterLocked returns the node for what st says is at name, with one reference.
func (d Dir) EnterLocked(name string, st *unix.Stat_t) (*Node, error) {
	return d.enter(name, st, (*Tree).noteBackingAttrsLocked)
}

func (d Dir) enter(name string, st *unix.Stat_t, record func(*Tree, *Node, *unix.Stat_t)) (*Node, error) {
	t, l, id := d.t, Name{d.Node, name}, d.identify(name, st)
	t.mu.Lock()
	n := d.Node.dir.children[name]
	if n == nil || !n.matches(id, st) {
		var watch int32
		if st.Mode&unix.S_IFMT == unix.S_IFDIR {
			t.mu.Unlock()
			watch = d.addWatch(name, st)
			t.mu.Lock()
		}
		if n = t.attachLocked(l, id, st, watch); n == nil {
			t.mu.Unlock()
			return nil, unix.ELOOP
		}
	}
	n.refs++
	record(t, n, st)
	t.mu.Unlock()
	return n, nil
}

// attachLocked gives the inode in st the name l. It returns nil if that would
// put a directory inside itself.
func (t *Tree) attachLocked(l Name, id filestate.ID, st *unix.Stat_t, watch int32) *Node {
	// Keeps the directory from being collected while it has no children.
	l.Dir.refs++
	defer func() { l.Dir.refs-- }()
	if old := l.Dir.dir.children[l.Name]; old != nil {
		if old.matches(id, st) {
			return old
		}
		t.loseLocked(old, l)
	}
	n := t.byFile.Get(id)
	switch {
	case n == nil:
	case n.dir != nil && n.containsLocked(l.Dir):
		return nil
	case !n.survives(id, st, watch):
		t.retireLocked(n)
		n = nil
	case n.dir != nil || st.Nlink == 1:
		for _, old := range n.linksLocked() {
			t.loseLocked(n, old)
		}
	}
	if n == nil {
		n = t.newNodeLocked(id, st)
	}
	if !n.nameless || n.refs > 0 {
		t.moves.Add(1)
	}
	n.addLinkLocked(l)
	if n.dir != nil {
		t.setWatchLocked(n, watch)
	}
	return n
}

// survives reports whether the node is really the inode in st, found under a
// new name. A file system may give a freed number to another file at once.
func (n *Node) survives(id filestate.ID, st *unix.Stat_t, watch int32) bool {
	switch {
	case !n.matches(id, st):
		return false
	case n.dir != nil:
		return n.dir.watch.Load() == watch // one inode, one watch
	}
	return n.held != nil || st.Nlink > 1
}

// Anonymous returns a node, with one reference, for a file made with O_TMPFILE.
func (d Dir) Anonymous(st *unix.Stat_t) *Node {
	d.t.mu.Lock()
	defer d.t.mu.Unlock()
	if old := d.t.byFile.Get(filestate.IDOf(st)); old != nil {
		d.t.retireLocked(old)
	}
	n := d.t.newNodeLocked(filestate.IDOf(st), st)
	n.first, n.refs = Name{d.Node, "(unnamed)"}, 1
	return n
}

// LinkedLocked records a new hard link to n, and adds a reference.
func (d Dir) LinkedLocked(name string, n *Node) {
	d.t.mu.Lock()
	defer d.t.mu.Unlock()
	d.t.placeLocked(n, Name{d.Node, name})
	n.refs++
}

func (t *Tree) placeLocked(n *Node, l Name) {
	if old := l.Dir.dir.children[l.Name]; old != nil {
		old.dropLinkLocked(l)
	}
	n.addLinkLocked(l)
}
