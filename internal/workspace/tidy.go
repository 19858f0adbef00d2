package workspace

import (
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// Memory is given back after this much quiet, more for a larger heap.
	tidyDelay, longestTidyDelay = 2 * time.Second, 10 * time.Second
	// tidyFloor is a heap too small to bother with.
	tidyFloor = 8 << 20
)

// tidier gives memory back after a burst of work. Left alone, Go's collector
// would wait for the next burst.
type tidier struct {
	mu    sync.Mutex
	timer *time.Timer
	took  time.Duration
}

// Quiet tells the workspace that some work has ended.
func (w *Workspace) Quiet() {
	t := &w.tidier
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.timer == nil {
		t.timer = time.AfterFunc(tidyDelay, w.tidy)
	}
	t.timer.Reset(min(max(tidyDelay, 10*t.took), longestTidyDelay))
}

// Busy puts off what Quiet planned.
func (w *Workspace) Busy() {
	w.tidier.mu.Lock()
	defer w.tidier.mu.Unlock()
	if w.tidier.timer != nil {
		w.tidier.timer.Stop()
	}
}

func (w *Workspace) tidy() {
	w.files.sweep(w.tree)
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"}}
	if metrics.Read(heap); heap[0].Value.Uint64()+heap[1].Value.Uint64() < tidyFloor {
		return
	}
	began := time.Now()
	debug.FreeOSMemory()
	w.tidier.mu.Lock()
	defer w.tidier.mu.Unlock()
	w.tidier.took = time.Since(began)
}
