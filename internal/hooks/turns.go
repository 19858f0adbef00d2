package hooks

import (
	"context"
	"sync"
	"time"

	"guardfs/internal/hooks/loop"
)

// turnPatience is how long a call waits for another's to end. That one may be
// waiting for the user, or may never report its end.
const turnPatience = 2 * time.Second

// turns makes the writing calls of different observers on one path follow each other.
type turns struct {
	mu      sync.Mutex // guards holders
	holders map[string]*loop.Call
}

// take waits until no other observer's call is changing the call's files, for a while.
func (t *turns) take(ctx context.Context, c *loop.Call) {
	ctx, cancel := context.WithTimeout(ctx, turnPatience)
	defer cancel()
	for {
		other := t.takeUnlessHeld(c, ctx.Err() != nil)
		if other == nil {
			return
		}
		select {
		case <-other.Ended():
		case <-ctx.Done():
		}
	}
}

// takeUnlessHeld takes all of the call's paths, or returns a call that holds one.
func (t *turns) takeUnlessHeld(c *loop.Call, anyway bool) *loop.Call {
	t.mu.Lock()
	defer t.mu.Unlock()
	for path, holder := range t.holders {
		select {
		case <-holder.Ended():
			delete(t.holders, path)
		default:
			if !anyway && (holder.Observer != c.Observer || c.Observer.Session.Several.Load()) && c.Changes(path) {
				return holder
			}
		}
	}
	if t.holders == nil {
		t.holders = map[string]*loop.Call{}
	}
	for _, f := range c.Files {
		if c.Changes(f.Path) {
			t.holders[f.Path] = c
		}
	}
	return nil
}
