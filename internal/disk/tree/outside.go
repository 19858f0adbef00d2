package tree

import (
	"slices"

	"golang.org/x/sys/unix"

	"guardfs/internal/disk/filestate"
)

// Ops is a set of things that have happened to a name.
type Ops uint8

// What can happen to a name.
const (
	Created Ops = 1 << iota
	Deleted
	MovedIn
	MovedOut
	Written
	Altered // in its attributes

	// Renaming has those that change what the name leads to.
	Renaming = Created | Deleted | MovedIn | MovedOut
)

// Change sums up what has happened to a name without the mount. The name "."
// stands for changes in its directory that are not known one by one.
type Change struct {
	Name
	Ops Ops
	// Existed is unset if the name is known to be new.
	Existed, WasDir bool
	// Old has the last few nodes that have lost the name.
	Old []*Node
	// To is where the name's file was last moved.
	To Name

	order int // of its last event
}

// Merge adds a later change to the same name.
func (c *Change) Merge(later Change) {
	if c.Ops |= later.Ops; later.Ops&Renaming != 0 {
		c.To = later.To
		c.lose(later.Old...)
	}
}

func (c *Change) lose(nodes ...*Node) {
	const few = 8
	c.Old = append(c.Old, nodes...)
	c.Old = c.Old[max(0, len(c.Old)-few):]
}

// opsOf translates an inotify event.
func opsOf(mask uint32) Ops {
	switch {
	case mask&unix.IN_CREATE != 0:
		return Created
	case mask&unix.IN_DELETE != 0:
		return Deleted
	case mask&unix.IN_MOVED_TO != 0:
		return MovedIn
	case mask&unix.IN_MOVED_FROM != 0:
		return MovedOut
	case mask&unix.IN_MODIFY != 0:
		return Written
	case mask&unix.IN_ATTRIB != 0:
		return Altered
	}
	return 0
}

// recent has what inotify's events do not say: which changes were the mount's own,
// and which node a name led to. Each entry is made after its events, so it is
// needed for the batch of events under way and for the next one.
type recent struct {
	names  map[Name]filestate.ID            // what the mount left there; zero for nothing
	stamps map[filestate.ID]filestate.Stamp // how the mount left each file
	lost   map[Name][]*Node                 // what lost the name outside
}

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func newest[K comparable, V any](newer, older map[K]V, key K) (value V, ok bool) {
	if value, ok = newer[key]; !ok {
		value, ok = older[key]
	}
	return value, ok
}

// echoesLocked reports whether the mount's own changes in dir come back as events.
func (t *Tree) echoesLocked(dir *Node) bool {
	return t.lower == nil && dir != nil && dir.dir.watch.Load() != 0
}

func (t *Tree) ownNameLocked(l Name, file filestate.ID) {
	if t.echoesLocked(l.Dir) {
		put(&t.newer.names, l, file)
	}
}

func (t *Tree) ownStampLocked(n *Node) {
	if t.echoesLocked(n.first.Dir) {
		put(&t.newer.stamps, n.file, n.kernelAttrs)
	}
}

// AddedLocked records that the mount itself has made what is at name.
func (d Dir) AddedLocked(name string) {
	d.t.mu.Lock()
	defer d.t.mu.Unlock()
	if n := d.Node.dir.children[name]; n != nil {
		d.t.ownNameLocked(Name{d.Node, name}, n.file)
		d.t.ownStampLocked(n)
	}
}

// restatLocked takes st again if the mount has changed the file within the same tick of the
// clock, where the two stamps do not say which came first. None of its changes ends under the lock.
func (d Dir) restatLocked(name string, file filestate.ID, st *unix.Stat_t) {
	own, ok := newest(d.t.newer.stamps, d.t.older.stamps, file)
	if seen := filestate.StampOf(st); !ok || own.Ctime != seen.Ctime || own == seen {
		return
	}
	var now unix.Stat_t
	if unix.Fstatat(d.FD, name, &now, unix.AT_SYMLINK_NOFOLLOW) == nil && filestate.IDOf(&now) == filestate.IDOf(st) {
		*st = now
	}
}

// siftLocked takes the mount's own doing out of c. File and st are what is at the
// name now: zero and nil for nothing.
func (t *Tree) siftLocked(c *Change, file filestate.ID, st *unix.Stat_t) {
	if left, ok := newest(t.newer.names, t.older.names, c.Name); ok && left == file {
		c.Ops &^= Renaming
	} else if ok {
		c.Existed = left != filestate.ID{}
	}
	n := c.Dir.dir.children[c.Name.Name]
	if n != nil && (st == nil || !n.matches(file, st)) {
		t.loseLocked(n, c.Name)
		n = nil
	}
	for _, lost := range [...]map[Name][]*Node{t.older.lost, t.newer.lost} {
		c.lose(lost[c.Name]...)
		delete(lost, c.Name)
	}
	if len(c.Old) > 0 {
		if c.Ops&Renaming == 0 { // its event was lost, or is yet to be read
			c.Ops |= MovedIn
		}
		c.Existed = true
		// A removed directory's own event waits until nobody has it open.
		if old := c.Old[0]; old.IsDir() && old.nameless && c.Ops&(Deleted|MovedOut) == Deleted {
			t.retireLocked(old)
		}
	}
	if st == nil {
		c.Ops &= Renaming
		return
	}
	now := filestate.StampOf(st)
	sameContent := func(s filestate.Stamp) bool { return s.Size == now.Size && s.Mtime == now.Mtime }
	if n != nil && n.IsRegular() && n.changedOutsideLocked(st) && !sameContent(n.kernelAttrs) && c.Ops&Altered == 0 {
		c.Ops |= Written // through a mapping, or while events were lost
	}
	own, ok := newest(t.newer.stamps, t.older.stamps, file)
	if n != nil && n.changing || ok && (own.Ctime > now.Ctime || sameContent(own) || st.Mode&unix.S_IFMT == unix.S_IFDIR) {
		c.Ops &^= Written | Altered
	}
}

// reportLocked has the changes passed on, once the kernel's caches are true.
func (t *Tree) reportLocked(list ...Change) {
	list = slices.DeleteFunc(list, func(c Change) bool { return c.Ops == 0 })
	slices.SortFunc(list, func(a, b Change) int { return a.order - b.order })
	if len(list) > 0 {
		t.wakeLocked()
		t.stale.changes = append(t.stale.changes, list...)
	}
}

// Locate returns the path of a name's directory, and the type of what has the name
// now, or 0. It makes no node. For a directory that is gone, or that the kernel has
// forgotten, the error is ErrGone.
func (t *Tree) Locate(l Name) (dirPath string, kind uint32, err error) {
	t.RLockPaths()
	defer t.RUnlockPaths()
	t.mu.Lock()
	known := t.hasLocked(l.Dir)
	t.mu.Unlock()
	if !known {
		return "", 0, ErrGone
	}
	dir, err := t.OpenDir(l.Dir, unix.O_PATH)
	if err != nil {
		return "", 0, err
	}
	defer dir.Close()
	var st unix.Stat_t
	if err := unix.Fstatat(dir.FD, l.Name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil && err != unix.ENOENT {
		return "", 0, err
	}
	return dir.Path, st.Mode & unix.S_IFMT, nil
}

func (t *Tree) hasLocked(n *Node) bool { return t.nodes.Get(uint64(n.id)) == n && n.refs > 0 }

// Use says whether the kernel has a node by this name, and whether a process may
// be holding it: as an open file, or as its working directory.
func (t *Tree) Use(l Name) (known, held bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := l.Dir.dir.children[l.Name]
	if n == nil || n.followed {
		return false, false
	}
	return true, n.dir != nil || n.held != nil
}

// Recall adds a reference to a node that has lost a name, and fills in st as it was
// with that name. It fails if the kernel has forgotten the node, and for a directory
// that may still exist.
func (t *Tree) Recall(n *Node, st *unix.Stat_t) bool {
	t.RLockPaths()
	defer t.RUnlockPaths()
	t.mu.Lock()
	if !t.hasLocked(n) || n.dir != nil && t.byFile.Get(n.file) == n {
		t.mu.Unlock()
		return false
	}
	n.refs++
	*st = unix.Stat_t{Ino: n.file.Ino, Mode: n.Kind() | 0o700, Size: n.kernelAttrs.Size, Uid: uint32(unix.Geteuid()), Gid: uint32(unix.Getegid())}
	nameless, reachable := n.nameless, !n.nameless || n.held != nil
	t.mu.Unlock()
	if now := new(unix.Stat_t); reachable {
		if fd, _, err := t.OpenForAttrs(n, now); err == nil {
			unix.Close(fd)
			*st = *now
		}
	}
	if st.Nlink++; nameless {
		st.Nlink = 1
	}
	return true
}
