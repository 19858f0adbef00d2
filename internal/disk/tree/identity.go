package tree

import (
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/internal/disk/filestate"
)

// Identify returns the ID that tells the file at path from all others, given the
// one that stat reports. They differ only in an overlay, which hides devices.
func (t *Tree) Identify(path string, id filestate.ID) filestate.ID {
	if !t.ambiguous(id.Ino) {
		return id
	}
	var known bool
	if id.Dev, known = t.lower.Device(path, id.Ino); known {
		return id
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if n := t.nodeAtLocked(path); n != nil && n.file.Ino == id.Ino {
		return n.file
	}
	return id
}

func (t *Tree) ambiguous(ino uint64) bool { return t.lower != nil && t.lower.Ambiguous(ino) }

func (t *Tree) nodeAtLocked(path string) *Node {
	n := t.top
	for name := range strings.SplitSeq(path, "/") {
		if n == nil || n.dir == nil {
			return nil
		}
		n = n.dir.children[name]
	}
	return n
}

// identify is Identify for a name in the directory.
func (d Dir) identify(name string, st *unix.Stat_t) filestate.ID {
	if !d.t.ambiguous(st.Ino) {
		return filestate.IDOf(st)
	}
	return d.t.Identify(d.Join(name), filestate.IDOf(st))
}

// Listed returns the ID for an inode number in the directory's listing, which has
// no devices. As on a disk, it is wrong for a mount point.
func (d Dir) Listed(ino uint64) filestate.ID {
	if d.t.lower != nil && !d.t.lower.Ambiguous(ino) {
		return filestate.ID{Dev: d.t.top.file.Dev, Ino: ino}
	}
	return filestate.ID{Dev: d.Node.file.Dev, Ino: ino}
}

// isAt reports whether st, of one of the node's own paths, is still the node. A
// subvolume that is swapped for another in an overlay is left to the watcher.
func (t *Tree) isAt(n *Node, st *unix.Stat_t) bool {
	id := filestate.IDOf(st)
	if t.ambiguous(id.Ino) {
		id.Dev = n.file.Dev
	}
	return n.matches(id, st)
}
