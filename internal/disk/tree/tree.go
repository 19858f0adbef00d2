package tree

import (
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/table"
)

// ErrGone means that a node is no longer at the path where it was found.
var ErrGone = errors.New("moved or removed outside the mount")

// Tree is the set of known nodes below one root.
type Tree struct {
	root      *containment.Root
	dir       string // the root's absolute path
	lower     Lower  // nil unless the root is an overlay
	layer     uint16 // tells its nodes from those of the mount's other trees
	top       *Node
	forgotten func(filestate.ID)
	watcher
	closer   closer
	listings listings
	kernel   atomic.Pointer[Kernel]
	retries  retries
	links    linkIndex
	// afterReply has the descriptors to close once the reply has gone.
	afterReply chan int

	names sync.RWMutex
	moves atomic.Uint64

	mu     sync.Mutex // guards the rest
	nodes  table.Slots[*Node]
	byFile table.Map[filestate.ID, *Node]
	pins   map[*Node]*pin // descriptors that the tree itself holds
}

// New returns the tree of root, which is at the absolute path dir. It calls
// forgotten, with no lock held, for each regular file that it no longer knows.
// Only a tree that is to be mounted need be watched.
func New(root *containment.Root, dir string, lower Lower, watched bool, forgotten func(filestate.ID)) (*Tree, error) {
	t := &Tree{root: root, dir: dir, lower: lower, forgotten: forgotten, pins: map[*Node]*pin{}, afterReply: make(chan int, 8)}
	fd, err := root.Open(".", unix.O_PATH)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return nil, err
	}
	if err := t.startWatcher(watched); err != nil {
		return nil, err
	}
	watch := Dir{FD: fd, Path: ".", t: t}.addWatch(".", &st)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.top = t.newNodeLocked(filestate.IDOf(&st), &st)
	t.top.nameless, t.top.refs = false, 1
	t.setWatchLocked(t.top, watch)
	return t, nil
}

// SetLayer gives a new tree's nodes IDs of their own, so that one mount can serve several trees.
// Nobody calls its Replied.
func (t *Tree) SetLayer(layer uint16) { t.layer, t.top.layer, t.afterReply = layer, layer, nil }

// Close stops the watcher and closes what the tree holds. It is not in use.
func (t *Tree) Close() {
	t.Replied()
	t.endRetries()
	t.stopWatcher()
	t.AwaitFreed()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, pin := range t.pins {
		unix.Close(pin.FD)
	}
}

// Root returns the node of the workspace itself. Its ID is 1.
func (t *Tree) Root() *Node { return t.top }

// Node returns the node with that ID, or nil.
func (t *Tree) Node(id uint64) *Node {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.nodes.Get(uint64(uint32(id)))
}

// Knows reports whether the inode has a node.
func (t *Tree) Knows(file filestate.ID) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byFile.Get(file) != nil
}

// Sizes returns the number of nodes, of watched and of unwatched directories.
func (t *Tree) Sizes() (nodes, watched, unwatched int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.nodes.Len(), t.watches.Len(), t.dirs - t.watches.Len()
}

// Trim gives back memory after the kernel has forgotten many nodes.
func (t *Tree) Trim() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.nodes.Trim()
}

// RLockPaths keeps every path as it is, until RUnlockPaths. Calls do not nest.
func (t *Tree) RLockPaths() { t.names.RLock() }

// RUnlockPaths ends RLockPaths.
func (t *Tree) RUnlockPaths() { t.names.RUnlock() }

// Moves changes whenever a node may have got another path. It is never 0.
func (t *Tree) Moves() uint64 { return t.moves.Load() + 1 }

// WithPathsExclusive runs a step that changes what paths mean, with no other in use.
func (t *Tree) WithPathsExclusive(step func() error) error {
	t.names.Lock()
	defer t.names.Unlock()
	t.moves.Add(1)
	return step()
}

// fewNames bounds the work for a file with very many hard links.
const fewNames = 32

// Paths returns the node's first few names, or its last if it has none left.
func (t *Tree) Paths(n *Node) []string {
	paths, _ := t.paths(n, fewNames)
	return paths
}

// AllPaths is Paths with no limit.
func (t *Tree) AllPaths(n *Node) []string {
	paths, _ := t.paths(n, math.MaxInt)
	return paths
}

func (t *Tree) paths(n *Node, most int) (paths []string, whole bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	first, whole := n.first.pathLocked()
	paths, whole = []string{first}, whole && !n.nameless
	if n.more != nil {
		for _, l := range (*n.more)[:min(len(*n.more), most-1)] {
			path, ok := l.pathLocked()
			paths, whole = append(paths, path), whole && ok
		}
	}
	return paths, whole
}

// Names returns the names that the node has now.
func (t *Tree) Names(n *Node) []Name {
	t.mu.Lock()
	defer t.mu.Unlock()
	return n.linksLocked()
}

// MovedLately reports whether the node lost a name so recently that a request
// may still arrive for it by that name.
func (t *Tree) MovedLately(n *Node, now time.Time) bool {
	const lately = 5 // seconds
	t.mu.Lock()
	defer t.mu.Unlock()
	return uint32(now.Unix())-n.moved < lately
}

// Watched reports whether outside changes to the node are reported, so that
// the kernel may cache it for long.
func (t *Tree) Watched(n *Node) bool {
	if n.dir == nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		n = n.first.Dir
	}
	return n.dir.watch.Load() != 0
}

// Forget gives back references from Dir.Lookup.
func (t *Tree) Forget(n *Node, count uint64) {
	t.mu.Lock()
	n.refs -= min(count, n.refs)
	gone := n.refs == 0 && n.IsRegular()
	pin := t.unpinLocked(n, n.refs == 0)
	t.collectLocked(n)
	t.mu.Unlock()
	if pin != nil && pin.small {
		t.closer.close(pin.FD)
	} else if pin != nil {
		unix.Close(pin.FD)
	}
	if gone {
		t.forgotten(n.file)
	}
}

func (t *Tree) newNodeLocked(id filestate.ID, st *unix.Stat_t) *Node {
	n := &Node{file: id, layer: t.layer, kind: uint16(st.Mode & unix.S_IFMT), nameless: true, kernelAttrs: filestate.StampOf(st)}
	if n.kind == unix.S_IFDIR {
		n.dir = &directory{}
		t.dirs++
	}
	n.id = t.nodes.Add(n)
	t.byFile.Set(n.file, n)
	return n
}

// collectLocked drops a node that nothing needs. A directory stays while a
// known file has a name in it.
func (t *Tree) collectLocked(n *Node) {
	if n.refs > 0 || n == t.top || n.dir != nil && len(n.dir.children) > 0 || t.nodes.Get(uint64(n.id)) != n {
		return
	}
	t.nodes.Remove(n.id)
	t.byFile.Delete(n.file, n)
	if n.dir != nil {
		t.setWatchLocked(n, 0)
		t.dirs--
	}
	for _, l := range n.linksLocked() {
		t.unlinkLocked(n, l)
	}
}

func (t *Tree) unlinkLocked(n *Node, l Name) {
	n.dropLinkLocked(l)
	t.collectLocked(l.Dir)
}

// loseLocked drops a name that vanished outside, and tells the kernel.
func (t *Tree) loseLocked(n *Node, l Name) {
	t.moves.Add(1)
	put(&t.newer.lost, l, append(t.newer.lost[l], n))
	t.staleEntryLocked(l)
	t.staleNodeLocked(n)
	t.unlinkLocked(n, l)
}

// retireLocked disowns a node whose inode number now means another file.
func (t *Tree) retireLocked(n *Node) {
	t.byFile.Delete(n.file, n)
	for _, l := range n.linksLocked() {
		t.loseLocked(n, l)
	}
}
