package gate

import "path"

// recentRemovals is how many removals a session remembers, to tell "remove,
// then create" from a new file.
const recentRemovals = 1024

// Wrote records that the actor replaced the file's content with next.
func (a Actor) Wrote(f File, next *Version) {
	a.Session.mu.Lock()
	defer a.Session.mu.Unlock()
	for _, path := range f.Paths {
		a.wroteLocked(path, f.Version, next)
	}
}

// wroteLocked carries forward the observations that were current.
func (a Actor) wroteLocked(path string, old, next *Version) {
	rec := a.Session.presentLocked(path)
	if rec.viewer == a.Reader {
		rec.share(rec.before)
	}
	if next != old {
		next.others = max(next.others, old.OthersChanged(a.Session))
	}
	if informed := a.informedLocked(rec, old); next != old && informed {
		next.Inherited = 0
	} else if next != old {
		next.Inherited = old.othersWork(a.Session)
	}
	if a.EditOnly {
		rec.prune()
		return
	}
	if a.Role&Searcher == 0 && !a.Session.Several.Load() {
		rec.shared.carry(old, next)
		rec.before.carry(old, next)
		for i := range rec.own {
			rec.own[i].carry(old, next)
			rec.own[i].provisionalRead.carry(old, next)
		}
	}
	rec.setOwn(a.Reader, observation{next, a.Now})
}

// informedLocked reports whether anyone but a tool that rewrites what it reads,
// such as a formatter, has seen the version.
func (a Actor) informedLocked(rec *record, v *Version) bool {
	if a.Role&Agent == 0 {
		a.Reader = &Reader{Parent: a.Parent}
	}
	var view view
	view.add(rec, a, v)
	return view.current
}

func (s *observation) carry(old, next *Version) {
	if s.version.Same(old) {
		s.version = next
	}
}

// Created records that the actor made a file where nothing was.
func (a Actor) Created(path string, v *Version) {
	a.Session.mu.Lock()
	defer a.Session.mu.Unlock()
	if a.recreatedLocked(path, v) {
		return
	}
	if a.Git != NotGit {
		v.others = a.Now // it may be anyone's work, back from a stash
	}
	// What a hooked agent makes outside any call is a temporary file, or its own affair.
	if a.Role&Searcher != 0 || a.Provisional && a.Role&Agent != 0 {
		a.Session.presentLocked(path).setOwn(a.Reader, observation{v, a.Now})
		return
	}
	rec := a.Session.root.make(path)
	rec.clear()
	rec.share(observation{v, a.Now})
}

// recreatedLocked counts it as a write if the actor has just removed path.
func (a Actor) recreatedLocked(path string, v *Version) bool {
	rec := a.Session.root.find(path)
	if rec == nil || rec.removal == nil || rec.removal.by != a.Reader {
		return false
	}
	a.wroteLocked(path, rec.removal.version, v)
	return true
}

// Removed records that the actor took v away from path.
func (a Actor) Removed(path string, v *Version) {
	s := a.Session
	s.mu.Lock()
	defer s.mu.Unlock()
	rec := s.root.make(path)
	rec.removal = &removal{by: a.Reader, version: v, searcher: a.Role&Searcher != 0}
	a.remember(rec)
	s.removals = append(s.removals, rec)
	if len(s.removals) > recentRemovals {
		if oldest := s.removals[0]; oldest.removal != nil && oldest != rec {
			oldest.expireRemoval()
			oldest.prune()
		}
		s.removals[0] = nil
		s.removals = s.removals[1:]
	}
}

// Linked records that the file at from, which holds v, is now also at to,
// where nothing was. Its observations follow. A rename is Linked, then Removed.
func (a Actor) Linked(from, to string, v *Version) {
	a.Session.mu.Lock()
	defer a.Session.mu.Unlock()
	if a.recreatedLocked(to, v) {
		return
	}
	target := a.Session.presentLocked(to)
	if source := a.Session.root.find(from); source != nil && (source.observed() || source.refused != 0) {
		target.clear()
		target.share(source.shared)
		target.refused, target.released = source.refused, source.released
		for _, s := range source.own {
			*target.ownOf(s.reader) = s
		}
	}
	target.prune()
}

// MovedDir records that the actor renamed a directory, or exchanged it with
// what was at to.
func (a Actor) MovedDir(from, to string, exchange bool) {
	a.Session.mu.Lock()
	defer a.Session.mu.Unlock()
	root := &a.Session.root
	source, target := root.take(from), root.take(to)
	root.put(to, source)
	if exchange {
		root.put(from, target)
	}
}

func (r *record) take(path string) *record {
	rec := r.find(path)
	if rec != nil {
		rec.detach()
	}
	return rec
}

func (r *record) put(to string, rec *record) {
	if rec == nil {
		return
	}
	dir, name := path.Split(to)
	if dir != "" {
		r = r.make(dir[:len(dir)-1])
	}
	r.adopt(name, rec)
}
