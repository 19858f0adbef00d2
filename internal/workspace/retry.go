package workspace

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/internal/disk/tree"
)

// When the kernel's cache is behind the real directory, ESTALE makes it look
// the path up again and repeat the call, once. A second ESTALE would reach the
// program and pass for a refusal, so the repeat must get a real answer.

// retryLife is how long a thread counts as repeating a call.
const retryLife = time.Second

// retries knows the threads that were sent back.
type retries struct {
	count    atomic.Int32
	mu       sync.Mutex // guards the rest
	byThread map[int32]*retry
}

type retry struct {
	node *Node // what it was sent back from
	// found is the file that its new lookup gave, held so that it can be opened
	// even if it is replaced once more.
	found *tree.Entry
	held  tree.Held
	timer *time.Timer
}

// retryWithESTALE makes the kernel repeat the request with a new lookup.
func (r *request) retryWithESTALE(n *Node) error {
	rs, w, thread := &r.w.retries, r.w, r.Thread
	w.endRetry(thread)
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.byThread == nil {
		rs.byThread = map[int32]*retry{}
	}
	rs.byThread[thread] = &retry{node: n, timer: time.AfterFunc(retryLife, func() { w.endRetry(thread) })}
	rs.count.Store(int32(len(rs.byThread)))
	return unix.ESTALE
}

// gone answers for a node that is no longer where it was.
func (r *request) gone(n *Node) error {
	if _, same := r.repeating(n); same && !r.renumbered || !r.retried {
		return unix.ENOENT
	}
	return r.retryWithESTALE(n)
}

// repeating reports whether the thread was sent back, and if it has come to n
// for the second time or by its new lookup.
func (r *request) repeating(n *Node) (retrying, same bool) {
	rs := &r.w.retries
	if rs.count.Load() == 0 {
		return false, false
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	again := rs.byThread[r.Thread]
	return again != nil, again != nil && (again.node == n || again.found != nil && again.found.Node == n)
}

// lostName returns the name by which the thread's new lookup found n, if n has
// lost it since.
func (r *request) lostName(n *Node) (lost []Name) {
	rs := &r.w.retries
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if again := rs.byThread[r.Thread]; again != nil && again.found != nil && again.found.Node == n {
		if name := (Name{Dir: again.found.Dir.Node, Name: again.found.Name}); !slices.Contains(r.w.tree.Names(n), name) {
			return []Name{name}
		}
	}
	return nil
}

// keepFound holds the result of a repeated lookup, and takes over the entry.
func (r *request) keepFound(found *tree.Entry) {
	rs := &r.w.retries
	rs.mu.Lock()
	defer rs.mu.Unlock()
	again := rs.byThread[r.Thread]
	if again == nil || !found.Node.IsRegular() {
		found.Close()
		return
	}
	r.w.dropFoundLocked(again)
	// A later call may come to the old node by another of its names, for the first time.
	again.node, again.found, again.held = nil, found, tree.Held{FD: found.FD}
	r.w.tree.Hold(found.Node, &again.held)
}

func (w *Workspace) endRetry(thread int32) {
	rs := &w.retries
	if rs.count.Load() == 0 {
		return
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if again := rs.byThread[thread]; again != nil {
		again.timer.Stop()
		w.dropFoundLocked(again)
		delete(rs.byThread, thread)
		rs.count.Store(int32(len(rs.byThread)))
	}
}

func (w *Workspace) endRetries() {
	w.retries.mu.Lock()
	threads := slices.Collect(maps.Keys(w.retries.byThread))
	w.retries.mu.Unlock()
	for _, thread := range threads {
		w.endRetry(thread)
	}
}

func (w *Workspace) dropFoundLocked(again *retry) {
	if again.found != nil {
		w.tree.Unhold(again.found.Node, &again.held)
		again.found.Close()
	}
}
