package actors

import (
	"maps"
	"slices"
)

// undo takes a turn with an undo of a session, a PUT, an apply, a restore or an
// earlier undo.
func (r *round) undo() {
	authors := r.undoable()
	if len(authors) == 0 {
		return
	}
	session, force := pick(r.chooser, authors), r.percent(20)
	if r.percent(35) {
		session = authors[len(authors)-1]
	}
	w := workOf(session, r.steps)
	s, res := r.command(undoArguments(session, force)...)
	s.undoes, s.complete = session, res.Status == 0
	if len(w.latest) > 0 && w.steps[w.latest[0]].undoes != "" {
		r.covered.Add(undoOfUndo)
	}

	if !force {
		for _, lost := range s.before.tokens().without(s.after.tokens()).without(w.brought()).sorted() {
			r.fail("undo took another's work", "%s, in %v, is not %s's", lost, s.before.holders(lost).sorted(), session)
		}
	}
	switch want, undisturbed := w.undone(s.before); {
	case undisturbed && !s.complete:
		r.fail("undo refused", "nobody else touched the paths of %s", session)
	case undisturbed:
		r.covered.Add(undoUndisturbed)
		for _, path := range differences(want, s.after, node.looksLike).sorted() {
			r.fail("undo inexact", "%s is %s, want %s", path, s.after[path], want[path])
		}
	case s.complete:
		r.covered.Add(undoDisturbed)
		for _, left := range w.mustGo().sorted() {
			if paths := s.after.holders(left); len(paths) > 0 {
				r.fail("undo left work", "%s of %s is still in %v", left, session, paths.sorted())
			}
		}
		for _, missing := range w.mustReturn().without(s.after.tokens()).sorted() {
			r.fail("undo did not put back", "%s, which %s replaced or removed, is nowhere", missing, session)
		}
	default:
		r.covered.Add(undoConflict)
	}
}

func undoArguments(session string, force bool) []string {
	if force {
		return []string{"undo", "--session", session, "--force"}
	}
	return []string{"undo", "--session", session}
}

// undoable lists the author of each step that changed something through guardfs.
func (r *round) undoable() (authors []string) {
	for _, s := range r.steps {
		if s.author != editorName && s.author != "" && s.changed() {
			authors = append(authors, s.author)
		}
	}
	return authors
}

// work is what an undo of one session is about.
type work struct {
	session string
	// steps are all those of the round so far.
	steps []*step
	// latest indexes the session's steps since it last began afresh after an undo.
	latest []int
	// retried is set if those were undone before, in whole or in part.
	retried bool
	// entangled is set if an earlier undo was partial or was itself undone. The
	// next may then take back more than the latest steps.
	entangled bool
}

func workOf(session string, steps []*step) work {
	w := work{session: session, steps: steps}
	undos := set[string]{}
	for i, s := range steps {
		switch {
		case s.author == session:
			if w.retried {
				w.latest, w.retried = nil, false
			}
			w.latest = append(w.latest, i)
		case s.undoes == session:
			w.retried, undos[s.author] = true, true
			w.entangled = w.entangled || !s.complete || s.author == ""
		case s.undoes != "" && undos[s.undoes]:
			w.entangled = true
		}
	}
	return w
}

func (w work) owns(s *step) bool { return s.author == w.session || s.undoes == w.session }

// brought returns the tokens that are the session's to take away.
func (w work) brought() set[token] {
	tokens := set[token]{}
	for _, s := range w.steps {
		if w.owns(s) {
			tokens.add(s.brought())
		}
	}
	return tokens
}

// undone returns the tree that an undo must leave, if nobody else has touched a
// path since the session did, nor one above or below it, nor another link.
func (w work) undone(now tree) (want tree, undisturbed bool) {
	if w.retried || w.entangled || !slices.ContainsFunc(w.latest, func(i int) bool { return w.steps[i].changed() }) {
		return nil, false
	}
	want, paths := maps.Clone(now), set[string]{}
	for _, s := range w.steps[w.latest[0]:] {
		if s.author != w.session {
			if overlap(paths, s.touched) {
				return nil, false
			}
			continue
		}
		for path := range s.touched.without(paths) {
			want[path], paths[path] = s.before[path], true
		}
	}
	return want, true
}

// mustGo returns the tokens that the session added to the tree, and that nobody
// else has copied since.
func (w work) mustGo() set[token] {
	tokens := set[token]{}
	for i, s := range w.steps {
		if slices.Contains(w.latest, i) {
			tokens.add(s.after.tokens().without(s.before.tokens()).without(w.steps[w.latest[0]].before.tokens()))
		} else {
			tokens = tokens.without(s.copied())
		}
	}
	return tokens
}

// mustReturn returns the tokens that the session wrote over or removed. It
// leaves out those that others put in its way after it began, since the path then
// goes back to an earlier state, and those that have been back already.
func (w work) mustReturn() set[token] {
	tokens, meddled, begun := set[token]{}, set[token]{}, false
	for i, s := range w.steps {
		switch {
		case slices.Contains(w.latest, i):
			tokens.add(s.displaced().without(meddled))
		case s.undoes == w.session:
			tokens = tokens.without(s.after.tokens())
		case begun && !w.owns(s):
			for path := range s.touched {
				meddled.add(s.after[path].Tokens)
			}
		}
		begun = begun || w.owns(s)
	}
	return tokens.without(w.brought())
}
