package gate

// Verdict is the gate's answer. The zero Verdict allows.
type Verdict struct {
	Code   Code
	Reason Reason
	// Last is the version that the actor last observed, if any, and Seen is when.
	Last *Version
	Seen Time
	// Unless is set if the change would pass, were the file Clear of all whom that act must spare.
	Unless Act
}

// Allowed reports whether the change may go ahead.
func (v Verdict) Allowed() bool { return v.Code == "" }

// Reason is the rule behind a refusal.
type Reason uint8

// The reasons.
const (
	NotCurrent   Reason = iota + 1 // a write without a current observation
	Unfinished                     // another session is still writing the file
	Deleted                        // someone else deleted what the actor had read
	OthersWork                     // it would discard another's work
	AfterRefusal                   // a write was refused, and the file has not been read since
	Provisional                    // only an edit is allowed: see provisional.go
	Rewind                         // an agent writes outside any call, and may not undo another's change
)

// ByContent reports whether the new content may yet allow the write.
func (r Reason) ByContent() bool { return r == Provisional || r == Rewind }

// MayWrite judges a write, a truncation or a rename onto the file.
func (a Actor) MayWrite(f File) Verdict {
	a.Session.mu.Lock()
	defer a.Session.mu.Unlock()
	switch view := a.viewLocked(a.Session, f); {
	case a.Git != NotGit:
		return view.byGit(a, f)
	case view.current:
		return Verdict{}
	case f.UnfinishedFor(a.Session):
		return view.refuse(Unfinished)
	case a.Role&Builder != 0 && !view.readItself && !f.holdsWork(Rebuild):
		return Verdict{}
	default:
		verdict := view.refuse(NotCurrent)
		if view.provisional {
			verdict.Reason = Provisional
		}
		if a.Role&Builder != 0 && !view.readItself {
			verdict.Unless = Rebuild
		}
		return verdict
	}
}

func (v *view) byGit(a Actor, f File) Verdict {
	if a.Git == Discarding && f.holdsWork(Discard) && (!v.current || !f.Named) {
		return v.refuseForWork(Discard)
	}
	return Verdict{}
}

// IsCurrent reports whether the actor has observed the file as it is.
func (a Actor) IsCurrent(f File) bool {
	a.Session.mu.Lock()
	defer a.Session.mu.Unlock()
	return a.viewLocked(a.Session, f).current
}

// MayAppend judges adding to the end of a file that MayWrite refuses. A session
// may add to what it wrote itself. That makes nobody current.
func (a Actor) MayAppend(f File) bool { return f.Version.By(a.Session) && !f.UnfinishedFor(a.Session) }

// MayRemove judges unlinking the file or renaming it away.
func (a Actor) MayRemove(f File) Verdict {
	a.Session.mu.Lock()
	defer a.Session.mu.Unlock()
	switch view := a.viewLocked(a.Session, f); {
	case a.Git != NotGit:
		return view.byGit(a, f)
	case f.holdsWork(Remove) && (!view.current || !f.Named && !view.ownCurrent):
		return view.refuseForWork(Remove)
	case view.current || f.Version.Output:
		return Verdict{}
	case view.observed && f.Version.By(a.Session) && !f.Version.ByObserver(a.Session) && a.Role&Searcher == 0:
		return view.refuse(OthersWork) // a sub-agent's, or its parent's
	case view.refused > view.seen:
		return view.refuse(AfterRefusal)
	default:
		return Verdict{}
	}
}

// MayCreate judges creating a file where nothing is.
func (a Actor) MayCreate(path string) Verdict {
	a.Session.mu.Lock()
	defer a.Session.mu.Unlock()
	rec := a.Session.root.find(path)
	if rec == nil || a.Git != NotGit || a.Role&Builder != 0 && !rec.readBy(a.Reader) || rec.removal != nil ||
		rec.refusedCreator != 0 && rec.refusedCreator != a.Thread {
		return Verdict{}
	}
	var view view
	if view.add(rec, a, nil); view.observed {
		return view.refuse(Deleted)
	}
	return Verdict{}
}

// RefusedWrite records that a write to the file was refused, for MayRemove.
func (a Actor) RefusedWrite(f File) {
	a.Session.mu.Lock()
	defer a.Session.mu.Unlock()
	for _, path := range f.Paths {
		a.Session.root.make(path).refused = a.Now
	}
}

// RefusedCreate records that the session has been told that the file is gone.
// The kernel's automatic retry is refused too; the attempt after it is not.
func (a Actor) RefusedCreate(path string) {
	a.Session.mu.Lock()
	defer a.Session.mu.Unlock()
	rec := a.Session.root.make(path)
	if rec.refusedCreator == a.Thread {
		rec.clear()
	} else {
		rec.refusedCreator = a.Thread
	}
	rec.prune()
}

// view sums up the observations that cover one process.
type view struct {
	observed, current, provisional bool
	// These are about the very process: it has read some version, and it is current.
	readItself, ownCurrent bool
	last                   *Version
	seen, refused          Time
}

// LastSeen returns the version of the file that the actor last observed, or nil.
func (a Actor) LastSeen(f File) *Version {
	a.Session.mu.Lock()
	defer a.Session.mu.Unlock()
	return a.viewLocked(a.Session, f).last
}

// viewLocked gathers what covers the actor in s. The zero Actor is any process.
func (a Actor) viewLocked(s *Session, f File) view {
	now := f.Version
	if f.UnfinishedFor(s) {
		now = nil
	}
	var v view
	for _, path := range f.Paths {
		if rec := s.root.find(path); rec != nil {
			v.add(rec, a, now)
		}
	}
	return v
}

func (v *view) add(rec *record, a Actor, now *Version) {
	v.refused = max(v.refused, rec.refused)
	v.see(rec.shared, now)
	for _, s := range rec.own {
		if a.Reader != nil && !a.descendsFrom(s.reader) {
			continue
		}
		s.promote(a.Now)
		v.see(s.observation, now)
		if s.reader == a.Reader {
			v.readItself = v.readItself || s.read
			v.ownCurrent = v.ownCurrent || s.version.Same(now)
		}
		if a.Role&Agent == 0 && !s.reader.Provisional {
			v.see(s.provisionalRead, now)
		} else if s.provisionalRead.version.Same(now) {
			v.provisional = true
		}
	}
}

func (v *view) see(s observation, now *Version) {
	if s.version != nil {
		v.observed = true
		v.current = v.current || s.version.Same(now)
		if s.at >= v.seen {
			v.last, v.seen = s.version, s.at
		}
	}
}

func (v *view) refuse(reason Reason) Verdict {
	if v.observed {
		return Verdict{Code: StaleVersion, Reason: reason, Last: v.last, Seen: v.seen}
	}
	return Verdict{Code: NotObserved, Reason: reason}
}

func (v *view) refuseForWork(act Act) Verdict {
	verdict := v.refuse(OthersWork)
	verdict.Unless = act
	return verdict
}
