package workspace

import (
	"sync"
	"time"
)

// pacerMemory bounds the processes and threads that are remembered.
const pacerMemory = 1024

// pacer limits how often each process gets something.
type pacer struct {
	mu   sync.Mutex        // guards the rest
	paid map[int]time.Time // until when a process's share is used up
}

// allow lets a process have burst at once, then one each interval.
func (p *pacer) allow(pid int, burst int, interval time.Duration) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.paid == nil || len(p.paid) > pacerMemory {
		p.paid = map[int]time.Time{}
	}
	now := time.Now()
	debt := max(p.paid[pid].Sub(now), 0)
	if debt > time.Duration(burst-1)*interval {
		return false
	}
	p.paid[pid] = now.Add(debt + interval)
	return true
}
