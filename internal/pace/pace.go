package pace

import (
	"sync"
	"time"
)

// Memory bounds the processes and threads that are remembered.
const Memory = 1024

// Limiter is a token bucket for each process. The zero value is ready.
type Limiter struct {
	mu   sync.Mutex        // guards the rest
	paid map[int]time.Time // until when a process's share is used up
}

// Allow lets a process have burst at once, then one each interval.
func (p *Limiter) Allow(pid int, burst int, interval time.Duration) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.paid == nil || len(p.paid) > Memory {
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
