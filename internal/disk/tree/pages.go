package tree

import (
	"sync/atomic"

	"guardfs/internal/disk/filestate"
)

// pageState is what the kernel's page cache holds of a file.
type pageState uint8

const (
	noPages pageState = iota
	truePages
	stalePages
)

// Pages tracks the kernel's page cache for one file. Its owner guards it with
// the lock for the file's content, except in NoteRead and ReadByOthers.
type Pages struct {
	node *Node // whose page cache it describes
	// reader is the thread that has read since the last cached write, or -1 for several.
	reader atomic.Int32
	state  pageState
}

// MarkStale notes that the cached pages no longer match the file.
func (p *Pages) MarkStale() {
	if p.state == truePages {
		p.state = stalePages
	}
}

// IsStale reports whether the cache may hold pages that do not match the file.
func (p *Pages) IsStale() bool { return p.state == stalePages }

// MarkDropped notes that the kernel has dropped the stale pages of n.
func (p *Pages) MarkDropped(n *Node) {
	if p.node == n {
		p.state = truePages
	}
}

// Detach lets go of the node, which the kernel has forgotten.
func (p *Pages) Detach() { p.node = nil }

// NoteRead records a thread's read, for ReadByOthers.
func (p *Pages) NoteRead(thread int32) {
	if thread == 0 || !p.reader.CompareAndSwap(0, thread) && p.reader.Load() != thread {
		p.reader.Store(-1)
	}
}

// ReadByOthers reports whether a cached write may have been undone in the page
// cache. Between the kernel's copy and its request, the page can be dropped and
// read again from the real file.
func (p *Pages) ReadByOthers(writer int32) bool {
	reader := p.reader.Swap(0)
	return reader != 0 && reader != writer
}

// PreparePages makes the page cache true for a new handle on n. It reports
// whether the kernel may keep the cache, and whether the cache is empty.
func (t *Tree) PreparePages(p *Pages, n *Node, hasReaders bool) (keep, empty bool) {
	if p.node != n {
		p.node, p.state = n, t.parkedPages(n)
	}
	switch {
	case p.state == truePages:
		return true, false
	case p.state == stalePages && hasReaders:
		// The kernel drops them as it opens. They stay marked, or a second
		// open could overtake this one and read them.
		return false, false
	case p.state == stalePages:
		(*t.kernel.Load()).DropIdlePages(n.ID())
	}
	p.state = truePages
	return true, true
}

// ParkPages moves what p knows into its node, so that the owner can drop p.
// Stamp is the file's.
func (t *Tree) ParkPages(p *Pages, stamp filestate.Stamp) {
	if n := p.node; n != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		n.hasPages, n.pagesTrue = true, p.state == truePages && n.upToDateLocked(stamp)
	}
}

func (t *Tree) parkedPages(n *Node) pageState {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case n.pagesTrue:
		return truePages
	case n.hasPages:
		return stalePages
	}
	return noPages
}
