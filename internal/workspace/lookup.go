package workspace

import (
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/internal/disk/tree"
)

// Node returns the node with that ID, or nil.
func (w *Workspace) Node(id uint64) *Node { return w.tree.Node(id) }

// Forget gives back the kernel's references to a node.
func (w *Workspace) Forget(n *Node, count uint64) { w.tree.Forget(n, count) }

// Watched reports whether outside changes to n will reach the kernel.
func (w *Workspace) Watched(n *Node) bool { return w.tree.Watched(n) }

// Lookup finds a name in a directory.
func (w *Workspace) Lookup(thread int32, parent *Node, name string, found *Found) error {
	r := w.anonymous(thread)
	return r.inDir(parent, unix.O_PATH, func(dir tree.Dir) (err error) {
		found.Node, err = dir.LookupFor(thread, name, &found.Stat)
		return err
	})
}

// List calls each for a directory's entries after offset, until it returns
// false. Size is about how many bytes of entries are wanted.
func (w *Workspace) List(n *Node, offset uint64, size int, each func(tree.Dir, fuse.DirEntry) bool) error {
	r := Request{w: w}
	err := r.inDir(n, unix.O_RDONLY, func(dir tree.Dir) error {
		return dir.ListSome(offset, size, func(entry fuse.DirEntry) bool { return each(dir, entry) })
	})
	if !w.tree.Watched(n) {
		// The kernel keeps a listing until it is told otherwise.
		w.tree.Stale(n)
	}
	return err
}

// SyncDir flushes a directory to the disk.
func (w *Workspace) SyncDir(n *Node) error {
	fd := -1
	r := Request{w: w}
	err := r.withPathsLocked(n, func() error {
		dir, err := w.tree.OpenDir(n, unix.O_RDONLY)
		fd = dir.FD
		return err
	})
	if err == unix.ENOENT {
		return nil // it was removed
	} else if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Fsync(fd)
}

// Path returns one of the node's paths.
func (w *Workspace) Path(n *Node) string { return w.tree.Paths(n)[0] }

// SyncKernel returns once the kernel knows of every outside change made so far.
func (w *Workspace) SyncKernel() { w.tree.SyncKernel() }

// Replied does what a request left for afterwards, while its caller wakes up.
func (w *Workspace) Replied() { w.tree.Replied() }
