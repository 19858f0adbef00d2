package gate

// Scope says whom a read informed.
type Scope uint8

// The scopes.
const (
	Nobody Scope = iota
	// Process covers the reader and its descendants.
	Process
	WholeSession
)

// Read records that the actor read the file, and returns who observed it.
func (a Actor) Read(f File) Scope {
	if a.Role&(Searcher|Viewer) == Searcher || f.UnfinishedFor(a.Session) {
		return Nobody
	}
	a.Session.mu.Lock()
	defer a.Session.mu.Unlock()
	seen := observation{f.Version, a.Now}
	for _, path := range f.Paths {
		rec := a.Session.presentLocked(path)
		if a.Role&Agent != 0 || a.Provisional {
			a.agent = !a.Provisional
			rec.provisionalReadLocked(a.Reader, seen)
			continue
		}
		rec.setOwn(a.Reader, seen)
		rec.ownOf(a.Reader).read = true
		if a.Role&Viewer != 0 {
			if rec.viewer != a.Reader {
				rec.viewer, rec.before = a.Reader, rec.shared
			}
			rec.shared = seen
		}
	}
	if a.Role&(Viewer|Agent) == Viewer {
		return WholeSession
	}
	return Process
}

// Observe records an explicit observation for the whole session. It reports
// false if another session is still writing the file.
func (a Actor) Observe(f File) bool {
	if f.UnfinishedFor(a.Session) {
		return false
	}
	a.Session.mu.Lock()
	defer a.Session.mu.Unlock()
	for _, path := range f.Paths {
		a.Session.presentLocked(path).share(observation{f.Version, a.Now})
	}
	return true
}

// ObserveAlone is Observe for the actor and its descendants.
func (a Actor) ObserveAlone(f File) {
	if f.UnfinishedFor(a.Session) {
		return
	}
	a.Session.mu.Lock()
	defer a.Session.mu.Unlock()
	for _, path := range f.Paths {
		a.Session.presentLocked(path).setOwn(a.Reader, observation{f.Version, a.Now})
	}
}

// presentLocked returns the record of a path that holds a file.
func (s *Session) presentLocked(path string) *record {
	rec := s.root.make(path)
	rec.removal, rec.refusedCreator = nil, 0
	return rec
}

func (r *record) share(seen observation) { r.shared, r.viewer, r.before = seen, nil, observation{} }
