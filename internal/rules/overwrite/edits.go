package overwrite

import (
	"slices"
)

// Edits remembers the lines that a session itself added and removed since its
// last real observation. Its zero value is ready. It has no lock; [Undoes]
// only reads it.
type Edits struct{ hunks []hunk }

// hunk is one place of one edit.
type hunk struct {
	below          digest
	removed, added []lineCount
}

type lineCount struct {
	line  digest
	times int32
}

// Add records that the session turned current into next.
func (e *Edits) Add(current, next []byte) {
	only := func(a, b []byte) (list []lineCount) {
		for line, times := range count(linesOnlyIn(a, b)) {
			list = append(list, lineCount{line, times})
		}
		return list
	}
	for _, r := range align(current, current, next) {
		e.hunks = append(e.hunks, hunk{r.below, only(r.current, r.next), only(r.next, r.current)})
	}
}

// credit is the part of a change that is the session's own.
type credit struct{ places, removed, added counts }

// since returns the session's credit. What it wrote in place of someone else's
// lines is left out: it carries their change, which an old copy would undo.
func (e *Edits) since(seen []byte) credit {
	c := credit{counts{}, counts{}, counts{}}
	if e.none() {
		return c
	}
	familiar := count(lines(seen))
	for _, h := range e.hunks {
		c.places[h.below]++
		for _, l := range h.removed {
			c.removed[l.line] += l.times
		}
		if slices.ContainsFunc(h.removed, func(l lineCount) bool { return familiar[l.line] == 0 }) {
			continue
		}
		for _, l := range h.added {
			c.added[l.line] += l.times
			familiar[l.line]++
		}
	}
	return c
}

func (e *Edits) none() bool { return e == nil || len(e.hunks) == 0 }

// rank orders regions for [credit.theirs]. Where the session and another made
// the same change in two places, the session's is the one where it is known to
// have edited, or else the one that it now leaves alone.
func (c credit) rank(r region) int {
	switch {
	case c.places[r.below] > 0:
		return 0
	case !r.rewritten():
		return 1
	}
	return 2
}

// theirs returns the lines that others removed from and added to r, and uses
// up the credit for the rest.
func (c credit) theirs(r region) (removed, added text) {
	return join(c.removed.without(linesOnlyIn(r.seen, r.current))), join(c.added.without(linesOnlyIn(r.current, r.seen)))
}
