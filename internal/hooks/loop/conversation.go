package loop

import (
	"cmp"
	"slices"

	"guardfs/gate"
)

// Conversation names the main observer beyond the life of its agent.
type Conversation struct {
	ID string
	// Stored is the digest of what was last saved under that name.
	Stored uint64
}

// Recall gives the main observer what its conversation saw in an earlier run.
// Complete is set if that is known to be all.
func (a *Agent) Recall(seen []gate.Saved, complete bool) {
	a.main.Session.Restore(seen)
	a.main.recalled.Store(complete)
	a.main.forgetful.Store(!complete && len(seen) > 0)
	slices.SortFunc(seen, func(x, y gate.Saved) int { return cmp.Compare(x.At, y.At) })
	for _, one := range latest(seen, maxKnown) {
		a.Knows(a.main, Known{Path: one.Path})
	}
}

// Resumed notes that the observer's conversation began in an earlier run.
func (o *Observer) Resumed() { o.forgetful.Store(!o.recalled.Load()) }

// Forgetful reports whether its model may hold an old copy of a file that counts as never seen.
func (o *Observer) Forgetful() bool { return o.forgetful.Load() }
