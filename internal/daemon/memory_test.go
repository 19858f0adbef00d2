package daemon

import (
	"runtime"
	"testing"
)

// A daemon has a trimmer for each draft. What is live sets how much garbage it may gather.
func TestTrimmersShareTheHeadroom(t *testing.T) {
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	newMemoryTrimmer(func() {})
	before := live()
	for range 4 {
		newMemoryTrimmer(func() {})
	}
	if grown := live() - before; grown >= headroom {
		t.Errorf("four more trimmers take %d MiB", grown>>20)
	}
}
