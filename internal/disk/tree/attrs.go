package tree

import (
	"time"

	"guardfs/internal/disk/filestate"

	"golang.org/x/sys/unix"
)

// SetKernelAttrs records the attributes that the kernel is about to be given. If they
// changed outside, it also drops the pages under any open descriptor.
func (t *Tree) SetKernelAttrs(n *Node, st *unix.Stat_t) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.setKernelAttrsLocked(n, st)
}

func (t *Tree) setKernelAttrsLocked(n *Node, st *unix.Stat_t) {
	if n.changedOutsideLocked(st) {
		if n.held != nil || !n.IsRegular() {
			t.staleOnceLocked(n, st)
		}
		n.kernelAttrs, n.pagesTrue = filestate.StampOf(st), false
	}
	n.behind, n.followed = false, false
}

// NoteBackingAttrs records attributes that the kernel will not be given.
func (t *Tree) NoteBackingAttrs(n *Node, st *unix.Stat_t) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.noteBackingAttrsLocked(n, st)
}

func (t *Tree) noteBackingAttrsLocked(n *Node, st *unix.Stat_t) {
	if n.changedOutsideLocked(st) {
		t.staleOnceLocked(n, st)
		n.behind, n.pagesTrue = true, false
	}
}

// staleOnceLocked has the node dropped, unless it was for these very attributes.
// A second drop could cross the reply that brings them. The kernel then tells the
// program the new length but keeps the old, and a mapping of the rest faults.
func (t *Tree) staleOnceLocked(n *Node, st *unix.Stat_t) {
	if mark := markOf(st); n.dropped != mark || !n.IsRegular() {
		n.dropped = mark
		t.staleNodeLocked(n)
	}
}

// markOf is a stamp in the little room that a node has.
func markOf(st *unix.Stat_t) uint32 {
	const spread = 0x9e3779b97f4a7c15
	return uint32((uint64(st.Ctim.Nano())*spread + uint64(st.Size)) * spread >> 32)
}

// changedOutsideLocked reports whether st shows a change made outside. It may have been
// taken during, or just before, one of the mount's own.
func (n *Node) changedOutsideLocked(st *unix.Stat_t) bool {
	const lag = int64(time.Second) // beyond it, the clock was set back
	stamp := filestate.StampOf(st)
	return stamp != n.kernelAttrs && !n.changing && (stamp.Ctime >= n.kernelAttrs.Ctime || n.kernelAttrs.Ctime-stamp.Ctime > lag)
}

// Changing announces a change that the kernel knows of, up to Changed.
func (t *Tree) Changing(n *Node) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n.changing = true
}

// Changed records the attributes after such a change.
func (t *Tree) Changed(n *Node, st *unix.Stat_t) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n.kernelAttrs, n.changing, n.pagesTrue = filestate.StampOf(st), false, false
	t.ownStampLocked(n)
}

// UpToDate reports whether the stamp is what the kernel was last given.
func (t *Tree) UpToDate(n *Node, stamp filestate.Stamp) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return n.upToDateLocked(stamp)
}

func (n *Node) upToDateLocked(stamp filestate.Stamp) bool { return n.kernelAttrs == stamp && !n.behind }
