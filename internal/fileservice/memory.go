package fileservice

import (
	"context"
	"runtime"

	"golang.org/x/sync/semaphore"
)

const (
	// memoryBudget bounds the bytes of files that all requests hold at once. One
	// that needs more has the budget to itself.
	memoryBudget = 32 << 20
	// uncounted is how much a request may hold without asking.
	uncounted = 256 << 10
)

var budget = semaphore.NewWeighted(memoryBudget)

// reservation is one request's share of the budget.
type reservation struct {
	ctx   context.Context
	bytes int64
}

// cover postpones the request until it may hold that many bytes.
func (m *reservation) cover(r request, size int64) error {
	size = min(size, memoryBudget)
	if size <= max(m.bytes, uncounted) {
		return nil
	}
	if m.release(); budget.TryAcquire(size) {
		m.bytes = size
		return nil
	} else if err := m.ctx.Err(); err != nil {
		return err
	}
	return r.Later(func() {
		if budget.Acquire(m.ctx, size) == nil {
			m.bytes = size
		}
	})
}

// release gives the share back. Its holder no longer refers to what it has loaded.
func (m *reservation) release() {
	if m.bytes == memoryBudget {
		runtime.GC() // or the next such request would come on top of this one's garbage
	}
	budget.Release(m.bytes)
	m.bytes = 0
}
