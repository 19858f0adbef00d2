package session

import (
	"container/list"
	"slices"
	"sync"

	"github.com/sirupsen/logrus"
	"github.com/zeebo/xxh3"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/session/resume"
	"guardfs/internal/table"
)

const (
	// Idle named sessions are evicted, the least recently used first, while they
	// or their scopes are more than this.
	maxIdle, maxIdleScopes = 256, 2048
	// maxNamed bounds the named sessions and scopes in memory where none can be evicted.
	maxNamed = 16 << 10
)

// named holds the named sessions that are in memory.
type named struct {
	// mu guards the rest. An idle session gains a member only under it.
	mu     sync.Mutex
	store  *resume.Store // nil if nothing is kept on the disk
	recent list.List     // of *Session, the latest used first
	// evicted tells a session whose file has been lost from a new one.
	evicted table.Filter
}

// KeepIn keeps named sessions in store from now on.
func (t *Table) KeepIn(store *resume.Store) {
	t.named.mu.Lock()
	defer t.named.mu.Unlock()
	t.named.store = store
}

func errBadName(name string) error {
	return api.Errorf(gate.PermissionDenied,
		"%.140q cannot name a session. Use up to 128 printable characters, other than %sN and %sN.", name, runPrefix, posixPrefix)
}

// hold returns the session with that name, made or resumed if need be, or nil
// for "". It cannot be evicted until release, which is called without Table.mu.
func (t *Table) hold(name string) (s *Session, release func(), err error) {
	if name == "" {
		return nil, func() {}, nil
	}
	if !validName().MatchString(name) || IsNumbered(name) {
		return nil, nil, errBadName(name)
	}
	n := &t.named
	n.mu.Lock()
	t.mu.RLock()
	s = t.sessions[name]
	t.mu.RUnlock()
	if s == nil {
		if t.evictExcess() >= maxNamed {
			n.mu.Unlock()
			return nil, nil, api.Errorf(gate.TooLarge, "the daemon holds %d named sessions and scopes, and cannot save them to make room. "+
				"Use a name that it has. Outside a draft, make $XDG_STATE_HOME writable and restart it with `guardfs unmount`.", maxNamed)
		}
		s = t.resume(name)
		s.place = n.recent.PushFront(s)
	}
	n.recent.MoveToFront(s.place)
	return s, func() {
		defer n.mu.Unlock()
		t.evictExcess()
	}, nil
}

// resume lists a new session that has what the store keeps under its name. The
// caller holds named.mu.
func (t *Table) resume(name string) *Session {
	var kept resume.Session
	if store := t.named.store; store != nil {
		var err error
		if kept, err = store.Load(name); err != nil {
			logrus.WithError(err).WithField("session", name).Warn("its saved observations are damaged: it must read again")
		}
	}
	s := &Session{Session: gate.Session{Name: name}, named: true, rights: t.plain, stored: digest(kept.Observed)}
	s.Restore(kept.Observed)
	switch e := kept.Evicted; {
	case e != nil:
		s.Begin(kept.Began)
		s.RestoreMarks(e.Marks)
		if e.Policy != nil {
			s.rights, s.ran = t.newRights(*e.Policy), true
		}
		for name, known := range e.Scopes {
			scope := s.addScope(name)
			scope.Restore(known.Observed)
			scope.RestoreMarks(known.Marks)
		}
	case t.named.evicted.MayHave(name):
		// Its start and its refusals are lost, so any file may be newer work.
		s.Begin(0)
	case kept.Began != 0:
		s.Begin(kept.Began)
	default:
		if s.Begin(now()); t.named.store != nil {
			// Whose neighbours others are depends on it, also after a kill. A failure shows at the next save.
			_ = t.named.store.Save(name, resume.Session{Began: s.Began(), Observed: kept.Observed})
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sessions[name] = s
	return s
}

// evictExcess enforces the limits on idle sessions, and returns how many named
// sessions and scopes it leaves. The caller holds named.mu.
func (t *Table) evictExcess() (left int) {
	n := &t.named
	var excess []*Session
	idle, scopes := 0, 0
	t.mu.RLock()
	for place := n.recent.Front(); place != nil; place = place.Next() {
		s := place.Value.(*Session)
		if left += 1 + len(s.scopes); !s.idleLocked() || n.store == nil {
			continue
		}
		if idle, scopes = idle+1, scopes+len(s.scopes); idle > maxIdle || scopes > maxIdleScopes {
			excess = append(excess, s)
		}
	}
	t.mu.RUnlock()
	for _, s := range slices.Backward(excess) {
		size := 1 + len(s.scopes)
		if err := t.evict(s); err != nil {
			logrus.WithError(err).WithField("session", s.Name).Warn("cannot save it, so it stays in memory")
			n.recent.MoveToFront(s.place) // the next attempt is with another
			break
		}
		left -= size
	}
	return left
}

// evict saves an idle session and ends it. The caller holds named.mu, so
// nothing else can change the session.
func (t *Table) evict(s *Session) error {
	n := &t.named
	e := &resume.Evicted{Marks: s.Marks(), Scopes: map[string]resume.Scope{}}
	if s.ran {
		e.Policy = &s.rights.Policy
	}
	for name, scope := range s.scopes {
		e.Scopes[name] = resume.Scope{Marks: scope.Marks(), Observed: scope.Save(now())}
	}
	// The marks were taken first: a hash that arrives meanwhile puts a path in both, never in neither.
	if err := n.store.Save(s.Name, resume.Session{Began: s.Began(), Observed: s.Save(now()), Evicted: e}); err != nil {
		return err
	}
	n.evicted.Add(s.Name)
	n.recent.Remove(s.place)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.endLocked(s)
	return nil
}

// Save saves the observations of the named sessions that have changed.
func (t *Table) Save() {
	n := &t.named
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.store == nil {
		return
	}
	t.evictExcess()
	for place := n.recent.Front(); place != nil; place = place.Next() {
		s := place.Value.(*Session)
		observed := s.Save(now())
		if sum := digest(observed); sum != s.stored {
			if err := n.store.Save(s.Name, resume.Session{Began: s.Began(), Observed: observed}); err != nil {
				logrus.WithError(err).WithField("session", s.Name).Warn("cannot save its observations")
				continue
			}
			s.stored = sum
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
