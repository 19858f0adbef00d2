package tree

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// When the kernel's cache is behind the real directory, ESTALE makes it look
// the path up again and repeat the call, once. A second ESTALE would reach the
// program and pass for a refusal, so the repeat must get a real answer.

// RetryLife is how long a thread counts as repeating a call.
const RetryLife = time.Second

// retries knows the threads that were given ESTALE.
type retries struct {
	count    atomic.Int32
	mu       sync.Mutex // guards the rest
	byThread map[int32]*retry
}

type retry struct {
	node *Node // what it was given ESTALE for
	// found is the file that its new lookup gave, held so that it can be opened
	// even if it is replaced once more.
	found *Entry
	held  Held
	timer *time.Timer
}

// RetryWithESTALE makes the kernel repeat the thread's request on n with a new lookup.
func (t *Tree) RetryWithESTALE(thread int32, n *Node) error {
	rs := &t.retries
	t.EndRetry(thread)
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.byThread == nil {
		rs.byThread = map[int32]*retry{}
	}
	rs.byThread[thread] = &retry{node: n, timer: time.AfterFunc(RetryLife, func() { t.EndRetry(thread) })}
	rs.count.Store(int32(len(rs.byThread)))
	return unix.ESTALE
}

// Retrying reports whether the thread is repeating a call, and if it has come to n
// for the second time or by its new lookup.
func (t *Tree) Retrying(thread int32, n *Node) (retrying, same bool) {
	rs := &t.retries
	if rs.count.Load() == 0 {
		return false, false
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	again := rs.byThread[thread]
	return again != nil, again != nil && (again.node == n || again.found != nil && again.found.Node == n)
}

// LostName returns the name by which the thread's new lookup found n, if n has
// lost it since.
func (t *Tree) LostName(thread int32, n *Node) (lost []Name) {
	rs := &t.retries
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if again := rs.byThread[thread]; again != nil && again.found != nil && again.found.Node == n {
		if name := (Name{Dir: again.found.Dir.Node, Name: again.found.Name}); !slices.Contains(t.Names(n), name) {
			return []Name{name}
		}
	}
	return nil
}

// keepFound holds the result of a repeated lookup, and takes over the entry.
func (t *Tree) keepFound(thread int32, found *Entry) {
	rs := &t.retries
	rs.mu.Lock()
	defer rs.mu.Unlock()
	again := rs.byThread[thread]
	if again == nil || !found.Node.IsRegular() {
		found.Close()
		return
	}
	t.dropFoundLocked(again)
	// A later call may come to the old node by another of its names, for the first time.
	again.node, again.found, again.held = nil, found, Held{FD: found.FD}
	t.Hold(found.Node, &again.held)
}

// EndRetry records that the thread's call has had its answer.
func (t *Tree) EndRetry(thread int32) {
	rs := &t.retries
	if rs.count.Load() == 0 {
		return
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if again := rs.byThread[thread]; again != nil {
		again.timer.Stop()
		t.dropFoundLocked(again)
		delete(rs.byThread, thread)
		rs.count.Store(int32(len(rs.byThread)))
	}
}

func (t *Tree) endRetries() {
	t.retries.mu.Lock()
	threads := slices.Collect(maps.Keys(t.retries.byThread))
	t.retries.mu.Unlock()
	for _, thread := range threads {
		t.EndRetry(thread)
	}
}

func (t *Tree) dropFoundLocked(again *retry) {
	if again.found != nil {
		t.Unhold(again.found.Node, &again.held)
		again.found.Close()
	}
}

// LookupFor is Lookup for a thread. If that is repeating a call, the file is
// held for it.
func (d Dir) LookupFor(thread int32, name string, st *unix.Stat_t) (*Node, error) {
	if retrying, _ := d.t.Retrying(thread, nil); !retrying {
		return d.Lookup(name, st)
	}
	d.Lock()
	defer d.Unlock()
	entry, err := d.EntryLocked(name)
	if err != nil {
		return nil, err
	}
	defer d.t.keepFound(thread, entry)
	*st = entry.Stat
	n, err := d.EnterLocked(name, st)
	if err == nil {
		d.t.SetKernelAttrs(n, st)
	}
	return n, err
}
