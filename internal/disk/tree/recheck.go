package tree

import (
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/internal/disk/filestate"
)

// recheck compares names in a directory with the tree, and leaves in each change what was
// done outside. With blind set, events were lost,
// so any name there may be one that the kernel remembers as absent.
func (t *Tree) recheck(n *Node, names map[string]*Change, blind bool) error {
	t.RLockPaths()
	defer t.RUnlockPaths()
	flags := unix.O_PATH
	if blind {
		flags = unix.O_RDONLY
	}
	dir, err := t.OpenDir(n, flags)
	if err != nil {
		return ErrGone
	}
	defer dir.Close()
	if blind {
		_ = dir.List(0, t.events, func(entry fuse.DirEntry) bool {
			if entry.Name != "." && entry.Name != ".." && names[entry.Name] == nil {
				names[entry.Name] = &Change{Name: Name{n, entry.Name}}
			}
			return true
		})
	}
	for name, c := range names {
		if name != "." {
			dir.recheck(c, blind)
		}
	}
	return nil
}

// recheck finds nothing to do after the mount's own changes: the tree has
// those already.
func (d Dir) recheck(c *Change, blind bool) {
	t, l, name := d.t, c.Name, c.Name.Name
	d.Node.dir.mu.RLock()
	defer d.Node.dir.mu.RUnlock()
	var st unix.Stat_t
	err := d.stat(name, &st)
	if err == unix.ENOENT {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.siftLocked(c, filestate.ID{}, nil)
		return
	}
	id := d.identify(name, &st)
	var watch int32
	if blind && err == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR && t.Knows(id) {
		watch = d.addWatch(name, &st)
	}

	t.mu.Lock()
	d.restatLocked(name, id, &st)
	n := d.Node.dir.children[name]
	if n != nil && watch != 0 && n.matches(id, &st) && !n.survives(id, &st, watch) {
		t.retireLocked(n) // deleted and made again, unseen
		n = nil
	}
	t.siftLocked(c, id, &st)
	if err == nil && n != nil && n.matches(id, &st) {
		if n.changedOutsideLocked(&st) {
			n.dropped = markOf(&st)
			t.staleNodeLocked(n)
		}
		t.mu.Unlock()
		return
	}
	if n = d.Node.dir.children[name]; n != nil {
		t.loseLocked(n, l)
	} else {
		t.staleEntryLocked(l)
	}
	moved := t.byFile.Get(id)
	follow := err == nil && moved != nil && t.nodes.Get(uint64(d.Node.id)) == d.Node
	if follow {
		t.staleNodeLocked(moved)
	}
	t.mu.Unlock()

	// A process may be inside it, or have it open, so it gets its new name.
	if follow {
		if n, err := d.EnterLocked(name, &st); err == nil {
			t.mu.Lock()
			n.followed = true
			t.mu.Unlock()
			t.Forget(n, 1)
		}
	}
}
