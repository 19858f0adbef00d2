package blame

import (
	"slices"
	"strings"
)

// view is a weave against a base.
type view struct {
	entries []entry
	first   *step // it removed the base's lines that the weave never had
	inBase  map[*line]bool
	known   map[*replacement]claim
}

// claim is whose a line is, and who else has changed more than its layout.
type claim struct {
	owners, editors []*step
	// overBase is set if it stands for one of the base's.
	overBase bool
}

func (w weave) view(base []string, first *step) *view {
	v := &view{entries: w.against(base), first: first, inBase: map[*line]bool{}, known: map[*replacement]claim{}}
	for _, e := range v.entries {
		if e.line != nil && e.inBase != "" {
			v.inBase[e.line] = true
		}
	}
	return v
}

func (e entry) isLive() bool { return e.line != nil && e.removed == nil }

// isCarried reports a line that came with a moved file, and that someone else has removed.
func (e entry) isCarried() bool {
	return e.inBase == "" && e.added.Kind == Moved && e.removed != nil && e.removed.Session != e.added.Session
}

// change returns who has added or removed an entry since the base, if anyone has.
func (v *view) change(e entry) claim {
	switch {
	case e.isCarried():
		return claim{owners: []*step{e.removed}}
	case e.isLive() == (e.inBase != ""):
		return claim{}
	case e.inBase == "":
		return v.claimOn(e.line)
	case e.line == nil:
		return claim{owners: []*step{v.first}}
	}
	return claim{owners: []*step{e.removed}}
}

// claimOn returns whose a line is that the base lacks.
func (v *view) claimOn(l *line) claim {
	if l.replaces == nil {
		return claim{owners: []*step{l.added}}
	}
	c, ok := v.known[l.replaces]
	if ok {
		return c
	}
	for _, old := range l.replaces.old {
		before := claim{owners: []*step{l.added}}
		if !v.inBase[old] && !old.committed {
			before = v.claimOn(old)
		}
		for _, owner := range before.owners {
			if owner.Kind == Built || owner.Kind == Moved || owner.Session == l.added.Session {
				owner = l.added
			} else if !l.replaces.cosmetic {
				c.editors = with(c.editors, l.added)
			}
			c.owners = with(c.owners, owner)
		}
		c.editors, c.overBase = with(c.editors, before.editors...), c.overBase || before.overBase || v.inBase[old]
	}
	v.known[l.replaces] = c
	return c
}

// with keeps each session's latest step.
func with(steps []*step, more ...*step) []*step {
	for _, s := range more {
		if i := indexOf(steps, s.Session); i < 0 {
			steps = append(steps, s)
		} else if s.number > steps[i].number {
			steps[i] = s
		}
	}
	return steps
}

func indexOf(steps []*step, session string) int {
	return slices.IndexFunc(steps, func(s *step) bool { return s.Session == session })
}

// only returns the base with the session's changes, and whether they differ from it.
func (v *view) only(session string) (text string, differs bool) {
	var lines, base []string
	for _, e := range v.entries {
		if e.inBase != "" {
			base = append(base, e.inBase)
		}
		switch own := indexOf(v.change(e).owners, session) >= 0; {
		case e.isCarried():
			if differs = differs || own; e.added.Session == session {
				lines = append(lines, e.text)
			}
		case own && e.inBase == "":
			lines = append(lines, e.text)
		case !own && e.inBase != "":
			lines = append(lines, e.inBase)
		}
	}
	differs = differs || !slices.Equal(each(lines, key), each(base, key))
	for i := range len(lines) - 1 {
		if !strings.HasSuffix(lines[i], "\n") { // it was a last line
			lines[i] += "\n"
		}
	}
	return strings.Join(lines, ""), differs
}

// tangled returns those whose lines cannot be told from the session's: it shares a
// line with them, has changed one of theirs, or has added to the middle of their block.
func (v *view) tangled(session string) (others []*step) {
	others = v.uprooted(session)
	var above *line // the last live line that is not the session's
	var between bool
	for _, e := range v.entries {
		c := v.change(e)
		own := indexOf(c.owners, session) >= 0
		if own || indexOf(c.editors, session) >= 0 {
			others = with(others, c.owners...)
		}
		switch {
		case !e.isLive():
		case e.inBase != "" || e.added.Kind == Moved:
			above, between = nil, false
		case own:
			between = true
		default:
			if between && above != nil && above.added == e.added {
				others = with(others, c.owners...)
			}
			above, between = e.line, false
		}
	}
	return slices.DeleteFunc(others, func(s *step) bool { return s.Session == session })
}

// uprooted returns those whose change of the base the session has removed or moved, with the lines
// around it. Without their change, the base's old line would be left standing alone.
func (v *view) uprooted(session string) (others []*step) {
	takenAway := func(e entry) bool {
		return e.line != nil && e.removed != nil && e.removed.Session == session && !e.superseded
	}
	var within []*step // who removed the base's lines since one that the session took away
	var open *step     // the step that took that one
	for _, e := range v.entries {
		switch {
		case e.inBase == "" && takenAway(e) && e.removed.Kind != Restored && v.claimOn(e.line).overBase:
			others = with(others, v.claimOn(e.line).owners...)
		case e.inBase == "":
		case takenAway(e):
			if e.removed == open {
				others = with(others, within...)
			}
			within, open = nil, e.removed
		case open != nil && !e.isLive():
			within = with(within, v.change(e).owners...)
		default:
			within, open = nil, nil
		}
	}
	return others
}

// owners returns who made the changes that the wanted entries hold.
func (v *view) owners(wanted func(entry) bool) (owners []*step) {
	for _, e := range v.entries {
		if wanted(e) {
			owners = with(owners, v.change(e).owners...)
		}
	}
	// One may have removed lines, and written the same again.
	return slices.DeleteFunc(owners, func(s *step) bool {
		_, differs := v.only(s.Session)
		return !differs
	})
}
