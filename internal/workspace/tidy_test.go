package workspace

import (
	"runtime"
	"testing"
)

// A daemon has a workspace for each draft. What is live sets how much garbage it may gather.
func TestWorkspacesShareTheHeadroom(t *testing.T) {
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	unmounted(t, nil)
	before := live()
	for range 4 {
		unmounted(t, nil)
	}
	if grown := live() - before; grown >= headroom {
		t.Errorf("four more workspaces take %d MiB", grown>>20)
	}
}
