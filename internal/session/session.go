package session

import (
	"container/list"
	"sync/atomic"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/git/command"
	"guardfs/internal/hooks/loop"
)

// Session is a gate session and what keeps it alive.
type Session struct {
	gate.Session
	ended    atomic.Bool
	numbered bool

	named bool // it outlives its runs

	// Guarded by named.mu.
	place  *list.Element // in named.recent
	stored uint64        // the digest of the observations that are in the store

	// Guarded by Table.mu.
	sid     int                   // of a POSIX session, else 0
	alive   map[*process]struct{} // a POSIX session's known processes
	members int
	runs    int
	rights  *Rights // those of its latest run
	ran     bool    // a run gave it those rights
	scopes  map[string]*Session
	hooks   api.Hooks
}

// Ended reports whether no process can join the session any more. An evicted
// one has ended: it comes back as a new Session.
func (s *Session) Ended() bool { return s.ended.Load() }

// Numbered reports whether the daemon named the session. The next daemon gives
// out the same names again.
func (s *Session) Numbered() bool { return s.numbered }

// member is a process's place in a session. It lives as long as the process,
// its descendants and the files that they hold open.
type member struct {
	gate.Reader
	session *Session
	parent  *member
	refs    atomic.Int32
	// role and git are those of the program that it was last seen to run.
	role gate.Role
	git  *command.Process
	// hosts is set if the process is an agent whose hooks are live, and branch if it descends from one.
	hosts  *loop.Agent
	branch *branch
}

func (t *Table) newMemberLocked(s *Session, parent *member) *member {
	m := &member{Reader: gate.Reader{Session: &s.Session}, session: s}
	m.refs.Store(1)
	if parent != nil && parent.session == s {
		parent.refs.Add(1)
		m.parent, m.Parent, m.branch = parent, &parent.Reader, parent.branch
		m.Session = parent.Session
	}
	s.members++
	return m
}

func (t *Table) releaseLocked(m *member) {
	if m != nil && m.refs.Add(-1) == 0 {
		t.retireLocked(m)
	}
}

func (t *Table) retireLocked(m *member) {
	s := m.session
	if s.members--; s.members == 0 && !s.named {
		t.endLocked(s)
	} else {
		m.Forget(now())
	}
	if m.hosts != nil {
		m.hosts.Exit(now())
	}
	if b := m.branch; b != nil && b.root == m && b.command != nil {
		b.command.Reader.Forget(now())
	}
	t.releaseLocked(m.parent)
}

// idleLocked reports whether the session has no run, process, open file or request.
func (s *Session) idleLocked() bool { return s.members == 0 && s.runs == 0 }

func (t *Table) endLocked(s *Session) {
	s.ended.Store(true)
	s.Close()
	s.scopes, s.rights = nil, t.plain // its files keep the session itself
	t.unlistLocked(s)
}

func (t *Table) unlistLocked(s *Session) {
	if t.sessions[s.Name] == s {
		delete(t.sessions, s.Name)
	}
}
