package daemon

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// Memory is given back after this much quiet, more for a larger heap.
	trimDelay, longestTrimDelay = 2 * time.Second, 10 * time.Second
	// trimAgain is how much background work is worth a second collection.
	trimAgain = 1 << 20
	// headroom makes the collector run less often while the heap is small. It is
	// never touched, so it takes no memory itself.
	headroom = 12 << 20
)

// reserveHeadroom makes it once for the process, however many drafts it serves.
var reserveHeadroom = sync.OnceValue(func() []byte { return make([]byte, headroom) })

// memoryTrimmer gives memory back after a burst of work. Left alone, Go's collector
// would wait for the next burst.
type memoryTrimmer struct {
	trim func() // drops what is no longer needed

	mu    sync.Mutex // guards the rest
	timer *time.Timer
	took  time.Duration
	// planned is set by Quiet, and again for the second look that follows.
	planned, again bool
	allocated      uint64 // at the last collection
}

func newMemoryTrimmer(trim func()) *memoryTrimmer {
	reserveHeadroom()
	return &memoryTrimmer{trim: trim}
}

// Quiet plans a collection.
func (t *memoryTrimmer) Quiet() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.timer == nil {
		t.timer = time.AfterFunc(trimDelay, t.collect)
	}
	t.again, t.planned = false, true
	t.timer.Reset(min(max(trimDelay, 10*t.took), longestTrimDelay))
}

// Busy puts off what Quiet planned.
func (t *memoryTrimmer) Busy() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.timer != nil {
		t.timer.Stop()
	}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func (t *memoryTrimmer) collect() {
	t.mu.Lock()
	again, since := t.again, t.allocated
	t.again, t.planned = false, false
	t.mu.Unlock()
	if again && allocated()-since < trimAgain {
		return
	}
	t.trim()
	began := time.Now()
	runtime.GC() // pooled buffers outlive one collection
	debug.FreeOSMemory()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.took, t.allocated = time.Since(began), allocated()
	// The history works on after a burst, so look once more, unless that is planned.
	if !again && !t.planned {
		t.again = true
		t.timer.Reset(longestTrimDelay)
	}
}
