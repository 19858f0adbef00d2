package settings

import (
	"guardfs/internal/held"
	"guardfs/internal/held/merge"
)

// Outcome is what becomes of a run's copy of a file.
type Outcome struct {
	// Next is what the copy is to hold.
	Next File
	// Clashed is set if the copy's change has replaced one that another run made at the same time.
	Clashed bool
}

// Reconcile holds the change that a run's copy has had from last to now, if any.
func (l Layer) Reconcile(name string, last, now File) (Outcome, error) {
	actual, err := Read(l.actual, name, MaxSize)
	if err != nil {
		return Outcome{}, err
	}
	shown, base := actual, actual.summary()
	record, isHeld := l.held.Record(name)
	if isHeld {
		if shown, err = l.read(name); err != nil {
			return Outcome{}, err
		}
		base = record.Base
	}
	next, clean := join(last, now, shown)
	if !clean && !isHeld {
		base = last.summary() // so that applying it is a conflict
	}
	switch {
	case next.Equal(actual) || next.summary().Equals(base):
		return Outcome{Next: actual}, l.drop(name)
	case next.Equal(shown):
		return Outcome{Next: next}, nil
	case !isHeld && l.held.Len() >= held.MaxPaths:
		return Outcome{}, held.ErrTooMany
	}
	if err := l.save(name, next); err != nil {
		return Outcome{}, err
	}
	return Outcome{next, isHeld && !clean}, l.held.Update(held.NewRecord(name, base, l.Session))
}

// join is merge.Files for files that may be missing.
func join(base, ours, theirs File) (merged File, clean bool) {
	switch {
	case ours.Equal(base):
		return theirs, true
	case theirs.Equal(base) || theirs.Equal(ours):
		return ours, true
	case !ours.Exists() || !theirs.Exists():
		return ours, false
	}
	content, clean := merge.Files(base.Content, ours.Content, theirs.Content)
	return ours.with(content), clean
}
