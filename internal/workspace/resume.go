package workspace

import (
	"sync"

	"github.com/sirupsen/logrus"
	"github.com/zeebo/xxh3"

	"guardfs/gate"
	"guardfs/internal/session"
	"guardfs/internal/session/resume"
)

// resumer saves named sessions, and restores each when it is first used.
type resumer struct {
	mu       sync.Mutex // guards the rest
	store    *resume.Store
	sessions map[*session.Session]uint64 // to the digest of what is in the store
}

// Resume keeps named sessions in store from now on.
func (w *Workspace) Resume(store *resume.Store) {
	w.resumer.mu.Lock()
	defer w.resumer.mu.Unlock()
	w.resumer.store, w.resumer.sessions = store, map[*session.Session]uint64{}
}

func (w *Workspace) restore(s *session.Session) {
	rs := &w.resumer
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if _, known := rs.sessions[s]; known || rs.store == nil || !s.Named() {
		return
	}
	saved, err := rs.store.Load(s.Name)
	if err != nil {
		logrus.WithError(err).WithField("session", s.Name).Warn("its saved observations are damaged: it must read again")
	}
	s.Restore(saved)
	rs.sessions[s] = digest(saved)
}

// SaveSessions saves the named sessions that have changed.
func (w *Workspace) SaveSessions() {
	rs := &w.resumer
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for s, before := range rs.sessions {
		saved := s.Save(now())
		if sum := digest(saved); sum != before {
			if err := rs.store.Save(s.Name, saved); err != nil {
				logrus.WithError(err).WithField("session", s.Name).Warn("cannot save its observations")
				continue
			}
			rs.sessions[s] = sum
		}
	}
}

// digest does not depend on the order.
func digest(saved []gate.Saved) (sum uint64) {
	for _, one := range saved {
		sum += xxh3.HashStringSeed(one.Path, one.Hash.Lo^uint64(one.At))
	}
	return sum
}
