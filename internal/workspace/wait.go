package workspace

import (
	"time"

	"guardfs/internal/versions"
)

const (
	// partialPatience is how long after a file's first change another session's
	// open waits for it to be closed.
	partialPatience = 500 * time.Millisecond
	// releasePatience is how long any other request waits. The kernel holds the
	// file's lock meanwhile, which the writer needs, so the wait is only for a
	// release that is already on its way.
	releasePatience = 5 * time.Millisecond
)

// patience returns how much longer the request will wait for a partial file.
func (r *Request) patience(d *versions.Partial) time.Duration {
	limit := releasePatience
	if r.origin.canWait() {
		limit = partialPatience
	}
	return min(limit-r.waited, partialPatience-time.Duration(r.now-d.Began))
}

func (r *Request) mustWait(s subject) bool {
	return s.Partial != nil && s.View().UnfinishedFor(r.Actor().Session) && !r.origin.onlyAsks() && r.patience(s.Partial) > 0
}

func (r *Request) waitFor(s subject) error {
	done, patience := s.Partial.Done(), r.patience(s.Partial)
	return r.Later(func() {
		began := time.Now()
		select {
		case <-done:
		case <-time.After(patience):
		}
		r.waited += time.Since(began)
	})
}

// Pause plans a short wait, and reports whether the request has the patience for
// it. Its step then returns tree.ErrLater.
func (r *Request) Pause(pause, patience time.Duration) bool {
	if r.waited >= patience {
		return false
	}
	r.waited += pause
	_ = r.Later(func() { time.Sleep(pause) })
	return true
}
