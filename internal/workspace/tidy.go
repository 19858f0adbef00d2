package workspace

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"sync"
	"time"

	"guardfs/internal/session"
)

const (
	// Memory is given back after this much quiet, more for a larger heap.
	tidyDelay, longestTidyDelay = 2 * time.Second, 10 * time.Second
	// tidyAgain is how much background work is worth a second collection.
	tidyAgain = 1 << 20
	// headroom makes the collector run less often while the heap is small. It is
	// never touched, so it takes no memory itself.
	headroom = 12 << 20
)

// reserveHeadroom makes it once for the process, however many drafts it serves.
var reserveHeadroom = sync.OnceValue(func() []byte { return make([]byte, headroom) })

// tidier gives memory back after a burst of work. Left alone, Go's collector
// would wait for the next burst.
type tidier struct {
	mu    sync.Mutex // guards the rest
	timer *time.Timer
	took  time.Duration
	// planned is set by Quiet, and again for the second look that follows.
	planned, again bool
	allocated      uint64 // at the last collection
}

// Quiet tells the workspace that some work has ended.
func (w *Workspace) Quiet() {
	t := &w.tidier
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.timer == nil {
		t.timer = time.AfterFunc(tidyDelay, w.tidy)
	}
	t.again, t.planned = false, true
	t.timer.Reset(min(max(tidyDelay, 10*t.took), longestTidyDelay))
}

// Busy puts off what Quiet planned.
func (w *Workspace) Busy() {
	if w.history.store != nil {
		w.history.store.Stir()
	}
	w.tidier.mu.Lock()
	defer w.tidier.mu.Unlock()
	if w.tidier.timer != nil {
		w.tidier.timer.Stop()
	}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func (w *Workspace) tidy() {
	t := &w.tidier
	t.mu.Lock()
	again, since := t.again, t.allocated
	t.again, t.planned = false, false
	t.mu.Unlock()
	if again && allocated()-since < tidyAgain {
		return
	}
	w.files.sweep(w.tree)
	w.shrinkFiles()
	w.tree.Trim()
	if !slices.ContainsFunc(w.sessions.Sessions(), (*session.Session).HasObserved) {
		w.seen.clear()
	}
	w.sessions.Save()
	began := time.Now()
	runtime.GC() // pooled buffers outlive one collection
	debug.FreeOSMemory()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.took, t.allocated = time.Since(began), allocated()
	// The history works on after a burst, so look once more, unless that is planned.
	if !again && !t.planned {
		t.again = true
		t.timer.Reset(longestTidyDelay)
	}
}
