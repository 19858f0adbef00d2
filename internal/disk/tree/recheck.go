package tree

import (
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// recheck compares names in a directory with the tree. With blind set, events
// were lost, so any name there may be one that the kernel remembers as absent.
func (t *Tree) recheck(n *Node, names map[string]struct{}, blind bool) error {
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
			if entry.Name != "." && entry.Name != ".." {
				names[entry.Name] = struct{}{}
			}
			return true
		})
	}
	for name := range names {
		dir.recheck(name, blind)
	}
	return nil
}

// recheck finds nothing to do after the mount's own changes: the tree has
// those already.
func (d Dir) recheck(name string, blind bool) {
	d.Node.dir.mu.RLock()
	defer d.Node.dir.mu.RUnlock()
	var st unix.Stat_t
	err := d.stat(name, &st)
	if err == unix.ENOENT {
		return
	}
	t, l, id := d.t, Name{d.Node, name}, d.identify(name, &st)
	var watch int32
	if blind && err == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR && t.Knows(id) {
		watch = d.addWatch(name, &st)
	}

	t.mu.Lock()
	n := d.Node.dir.children[name]
	if n != nil && watch != 0 && n.matches(id, &st) && !n.survives(id, &st, watch) {
		t.retireLocked(n) // deleted and made again, unseen
		n = nil
	}
	if err == nil && n != nil && n.matches(id, &st) {
		if n.changedOutsideLocked(&st) {
			n.dropped = markOf(&st)
			t.staleNodeLocked(n)
		}
		t.mu.Unlock()
		return
	}
	if n != nil {
		t.loseLocked(n, l)
	} else {
		t.staleEntryLocked(l)
	}
	moved := t.byFile.Get(id)
	follow := err == nil && moved != nil && t.nodes.Get(d.Node.ID()) == d.Node
	if follow {
		t.staleNodeLocked(moved)
	}
	t.mu.Unlock()

	// A process may be inside it, or have it open, so it gets its new name.
	if follow {
		if n, err := d.EnterLocked(name, &st); err == nil {
			t.Forget(n, 1)
		}
	}
}
