package notice

import (
	"sync"
	"time"

	"guardfs/internal/pace"
)

const (
	// A process gets lineBurst lines at once, then one each lineInterval.
	lineBurst    = 10
	lineInterval = time.Second
)

// Limiter keeps refusals from being reported twice, or too often. The zero
// value is ready.
type Limiter struct {
	lines pace.Limiter

	mu   sync.Mutex // guards the rest
	last map[int32]lastRefusal
}

type lastRefusal struct {
	path string
	at   time.Time
}

// Allow reports whether the process may have another line now.
func (l *Limiter) Allow(pid int) bool { return l.lines.Allow(pid, lineBurst, lineInterval) }

// IsRepeat reports whether a refusal is the second for that thread and path
// within the window, as when the kernel retries a call.
func (l *Limiter) IsRepeat(thread int32, path string, window time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if last, ok := l.last[thread]; ok && last.path == path && time.Since(last.at) < window {
		delete(l.last, thread)
		return true
	}
	if l.last == nil || len(l.last) > pace.Memory {
		l.last = map[int32]lastRefusal{}
	}
	l.last[thread] = lastRefusal{path, time.Now()}
	return false
}
