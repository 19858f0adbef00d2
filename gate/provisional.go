package gate

import "time"

// An agent re-reads a file just before it replaces it, and no model sees that
// read. So an Agent's read is provisional until promoteAfter has passed with no
// write. It allows only an edit, which the caller judges by its content.
const promoteAfter = Time(time.Second)

// provisionalReadLocked records an Agent's read.
func (r *record) provisionalReadLocked(reader *Reader, seen observation) {
	own := r.ownOf(reader)
	own.promote(seen.at)
	switch {
	case own.version.Same(seen.version):
		own.at = seen.at
	case !own.provisionalRead.version.Same(seen.version):
		own.provisionalRead = seen
	}
}

// promote makes an observation of a provisional read that no write followed.
func (s *ownObservation) promote(now Time) {
	if s.provisionalRead.version != nil && !s.reader.Provisional && now-s.provisionalRead.at >= promoteAfter {
		s.observation, s.provisionalRead = s.provisionalRead, observation{}
	}
}

// SpendProvisionalRead records that a write followed the actor's provisional read at the file. The
// last real observation stays where it was.
func (a Actor) SpendProvisionalRead(f File) {
	a.Session.mu.Lock()
	defer a.Session.mu.Unlock()
	for _, path := range f.Paths {
		rec := a.Session.root.make(path)
		for i := range rec.own {
			if a.descendsFrom(rec.own[i].reader) {
				rec.own[i].promote(a.Now)
				rec.own[i].provisionalRead = observation{}
			}
		}
		rec.prune()
	}
}

// leadsLocked reports whether the process is an agent that no other agent started.
// What it saw is what its model knows, and goes on knowing when it is resumed.
func (r *Reader) leadsLocked() bool {
	for above := r.Parent; above != nil; above = above.Parent {
		if above.agent || above.Provisional {
			return false
		}
	}
	return r.agent
}

// passToSessionLocked passes a leading agent's observation on to its session.
func (r *record) passToSessionLocked(own ownObservation, now Time) {
	if own.promote(now); own.version != nil && own.at >= r.shared.at {
		r.share(own.observation)
	}
}
