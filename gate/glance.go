package gate

import "time"

// An agent re-reads a file just before it replaces it, and no model sees that
// read. So an Agent's read is only a glance until glanceTime has passed with no
// write. A glance licenses an edit, which the caller judges by its content.
const glanceTime = Time(time.Second)

// glanceLocked records an Agent's read.
func (r *record) glanceLocked(reader *Reader, seen sight) {
	own := r.ownOf(reader)
	own.ripen(seen.at)
	switch {
	case own.version.same(seen.version):
		own.at = seen.at
	case !own.glance.version.same(seen.version):
		own.glance = seen
	}
}

// ripen makes an observation of a glance that no write followed.
func (s *ownSight) ripen(now Time) {
	if s.glance.version != nil && now-s.glance.at >= glanceTime {
		s.sight, s.glance = s.glance, sight{}
	}
}

// SpendGlance records that a write followed the actor's glance at the file. The
// last real observation stays where it was.
func (a Actor) SpendGlance(f File) {
	a.Session.mu.Lock()
	defer a.Session.mu.Unlock()
	for _, path := range f.Paths {
		rec := a.Session.root.make(path)
		for i := range rec.own {
			if a.descendsFrom(rec.own[i].reader) {
				rec.own[i].ripen(a.Now)
				rec.own[i].glance = sight{}
			}
		}
		rec.prune()
	}
}

// leadsLocked reports whether the process is an agent that no other agent started.
// What it saw is what its model knows, and goes on knowing when it is resumed.
func (r *Reader) leadsLocked() bool {
	for above := r.Parent; above != nil; above = above.Parent {
		if above.agent {
			return false
		}
	}
	return r.agent
}

// bequeathLocked passes a leading agent's observation on to its session.
func (r *record) bequeathLocked(own ownSight, now Time) {
	if own.ripen(now); own.version != nil && own.at >= r.shared.at {
		r.share(own.sight)
	}
}
