package gate

// Verdict is the gate's answer. The zero Verdict allows.
type Verdict struct {
	Code   Code
	Reason Reason
	// Seen is when the actor last observed the file, if it did.
	Seen Time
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
	OthersWork                     // rule (a)
	AfterRefusal                   // rule (b)
)

// MayWrite judges a write, a truncation or a rename onto the file.
func (a Actor) MayWrite(f File) Verdict {
	a.Session.mu.Lock()
	defer a.Session.mu.Unlock()
	switch view := a.Session.viewLocked(a.Reader, f); {
	case view.current:
		return Verdict{}
	case f.unfinishedFor(a.Session):
		return view.refuse(Unfinished)
	default:
		return view.refuse(NotCurrent)
	}
}

// MayRemove judges unlinking the file or renaming it away.
func (a Actor) MayRemove(f File) Verdict {
	a.Session.mu.Lock()
	defer a.Session.mu.Unlock()
	switch view := a.Session.viewLocked(a.Reader, f); {
	case view.current:
		return Verdict{}
	case !f.Version.By(a.Session) && f.Version.Made > a.Session.Began():
		return view.refuse(OthersWork)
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
	if rec == nil || rec.removal != nil || rec.told != 0 && rec.told != a.Thread {
		return Verdict{}
	}
	var view view
	if view.add(rec, a.Reader, nil); view.observed {
		return view.refuse(Deleted)
	}
	return Verdict{}
}

// RefusedWrite records that a write to the file was refused, for rule (b).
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
	if rec.told == a.Thread {
		rec.clear()
	} else {
		rec.told = a.Thread
	}
	rec.prune()
}

// view sums up the observations that cover one process.
type view struct {
	observed, current bool
	seen, refused     Time
}

// viewLocked gathers what covers reader, or any process if reader is nil.
func (s *Session) viewLocked(reader *Reader, f File) view {
	now := f.Version
	if f.unfinishedFor(s) {
		now = nil
	}
	var v view
	for _, path := range f.Paths {
		if rec := s.root.find(path); rec != nil {
			v.add(rec, reader, now)
		}
	}
	return v
}

func (v *view) add(rec *record, reader *Reader, now *Version) {
	v.refused = max(v.refused, rec.refused)
	v.see(rec.shared, now)
	for _, s := range rec.own {
		if reader == nil || reader.descendsFrom(s.reader) {
			v.see(s.sight, now)
		}
	}
}

func (v *view) see(s sight, now *Version) {
	if s.version != nil {
		v.observed = true
		v.current = v.current || s.version.same(now)
		v.seen = max(v.seen, s.at)
	}
}

func (v *view) refuse(reason Reason) Verdict {
	if v.observed {
		return Verdict{Code: StaleVersion, Reason: reason, Seen: v.seen}
	}
	return Verdict{Code: NotObserved, Reason: reason}
}
