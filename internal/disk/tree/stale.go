package tree

import (
	"maps"
	"slices"
	"time"
)

// staleSet is what the kernel has yet to be told.
type staleSet struct {
	entries []Name
	nodes   map[*Node]struct{}
	changes []Change
}

// notifyLimit bounds a wait for the kernel to take notifications.
const notifyLimit = time.Second

// Stale has the kernel drop a node's attributes and content, shortly.
func (t *Tree) Stale(n *Node) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.staleNodeLocked(n)
}

func (t *Tree) staleNodeLocked(n *Node) {
	t.wakeLocked()
	if t.stale.nodes == nil {
		t.stale.nodes = map[*Node]struct{}{}
	}
	t.stale.nodes[n] = struct{}{}
}

func (t *Tree) staleEntryLocked(l Name) {
	t.wakeLocked()
	t.stale.entries = append(t.stale.entries, l)
}

func (t *Tree) wakeLocked() {
	if len(t.stale.entries) == 0 && len(t.stale.nodes) == 0 && len(t.stale.changes) == 0 {
		t.wakeWatcher()
	}
}

// SyncKernel returns once the kernel knows of every outside change made so far.
// The caller holds no lock, and no request waits for it.
func (t *Tree) SyncKernel() {
	t.CatchUp()
	t.FlushInvalidations()
}

// InvalidateChildren makes the kernel look up again the names in a directory that has lost
// its search permission. A cached name would bypass the check.
func (t *Tree) InvalidateChildren(n *Node) {
	t.mu.Lock()
	kernel, own := t.kernel.Load(), n.linksLocked()
	for name := range n.dir.children {
		t.staleEntryLocked(Name{n, name})
	}
	t.mu.Unlock()
	if kernel == nil {
		return
	}
	// The kernel holds the directory's lock until the chmod is answered. Its
	// parent's is free, and dropping the directory drops all below it.
	within(notifyLimit, func() {
		(*kernel).DropNodes([]*Node{n})
		(*kernel).DropEntries(own)
	})
}

// within waits for work, but no longer than limit.
func within(limit time.Duration, work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	select {
	case <-done:
	case <-time.After(limit):
	}
}

// flush sends what is pending, after any flush that is under way.
func (t *Tree) flush() {
	done := make(chan struct{})
	defer close(done)
	t.mu.Lock()
	stale, kernel, earlier := t.stale, t.kernel.Load(), t.flushing
	t.stale, t.flushing = staleSet{}, done
	t.mu.Unlock()
	if earlier != nil {
		<-earlier
	}
	if kernel == nil {
		return
	}
	for _, n := range (*kernel).DropNodes(slices.Collect(maps.Keys(stale.nodes))) {
		// The lookup that brings it may be on its way, with old attributes.
		t.mu.Lock()
		if t.nodes.Get(uint64(n.id)) == n && n.refs > 0 {
			stale.entries = append(stale.entries, n.linksLocked()...)
		}
		t.mu.Unlock()
	}
	(*kernel).DropEntries(stale.entries)
	if len(stale.changes) > 0 {
		(*kernel).Replay(stale.changes)
	}
}
