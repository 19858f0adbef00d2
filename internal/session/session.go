package session

import (
	"slices"
	"sync/atomic"
	"time"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/classify"
	"guardfs/internal/policy"
	"guardfs/internal/protect"
)

// Session is a gate session and what keeps it alive.
type Session struct {
	gate.Session
	ended    atomic.Bool
	numbered bool

	named bool // it outlives its runs

	// Guarded by Table.mu.
	sid     int                   // of a POSIX session, else 0
	alive   map[*process]struct{} // a POSIX session's known processes
	members int
	runs    int
	rights  *Rights // those of its latest run
	scopes  map[string]*Session
}

// Named reports whether the session was given its name, and so can be resumed.
func (s *Session) Named() bool { return s.named }

// Ended reports whether no process can join the session any more.
func (s *Session) Ended() bool { return s.ended.Load() }

// Numbered reports whether the daemon named the session. The next daemon gives
// out the same names again.
func (s *Session) Numbered() bool { return s.numbered }

// Rights is a policy, ready for use.
type Rights struct {
	Policy policy.Policy
	Rules  containment.Rules
	// Explain writes a line to a process's stderr. It is nil outside a run.
	Explain func(pid int, line string)

	// Classifier is set by the table's owner.
	Classifier *classify.Classifier
	// LinksScanned is set once hard links have been looked for on its behalf.
	LinksScanned atomic.Bool

	// The same rights for a request that narrows the mode, made when first asked for.
	asReadOnly, asWorkspaceWrite atomic.Pointer[Rights]

	protection atomic.Pointer[protect.Rules]
	roles      map[string]gate.Role
	everyone   gate.Role
}

// commLength is how much of a program's name the kernel keeps.
const commLength = 15

func (t *Table) newRights(p policy.Policy) *Rights {
	r := &Rights{
		Policy: p,
		Rules:  containment.NewRules(p.Containment.Mode, t.dir, p.Containment.Writable),
		roles:  map[string]gate.Role{},
	}
	for _, name := range p.Gate.Viewers {
		if name == "*" {
			r.everyone = gate.Viewer
		}
		r.roles[name] = gate.Viewer
	}
	for _, name := range p.Gate.Searchers {
		r.roles[name] |= gate.Searcher
	}
	for _, name := range p.Gate.Shells {
		r.roles[name] |= gate.Shell
	}
	for _, name := range p.Gate.Agents {
		r.roles[name] = gate.Agent
	}
	rules := protect.New(p.Protect, t.dir)
	rules.Writable = p.WritableRoots()
	r.protection.Store(rules)
	t.equip(r)
	return r
}

// Protection returns the protected and hidden paths.
func (r *Rights) Protection() *protect.Rules { return r.protection.Load() }

// SetProtection replaces them with a newer reading of the repository.
func (r *Rights) SetProtection(rules *protect.Rules) { r.protection.Store(rules) }

func (r *Rights) role(program string, operand script) gate.Role {
	role := r.roles[program] | r.everyone
	if slices.Contains(r.Policy.Gate.Interpreters, operand.interpreter) {
		role |= r.roles[operand.name] & gate.Agent
	}
	return role
}

// member is a process's place in a session. It lives as long as the process,
// its descendants and the files that they hold open.
type member struct {
	gate.Reader
	session *Session
	parent  *member
	refs    atomic.Int32
}

// Caller is the process behind one request. Call Done when finished with it.
type Caller struct {
	*identity
	Thread int32
}

// identity is what a process is until it calls exec or setsid. It never changes.
type identity struct {
	Author  gate.Author
	Session *Session
	Rights  *Rights
	// Run is nil for a process under no run.
	Run *Run
	// PID is zero if the caller could not be identified.
	PID int

	role   gate.Role
	member *member
	table  *Table
}

// Identified reports whether the caller's process is known.
func (c Caller) Identified() bool { return c.PID != 0 }

// Actor returns the caller as the gate sees it.
func (c Caller) Actor(now gate.Time) gate.Actor {
	return gate.Actor{Reader: &c.member.Reader, Role: c.role, Thread: c.Thread, Now: now}
}

// Keep returns the caller with one more reference, for an open file.
func (c Caller) Keep() Caller {
	c.member.refs.Add(1)
	return c
}

// Done releases the caller.
func (c Caller) Done() {
	if c.member.refs.Add(-1) == 0 {
		c.table.mu.Lock()
		defer c.table.mu.Unlock()
		c.table.retireLocked(c.member)
	}
}

// Confined reports whether the caller may be inside a sandbox: a run of this
// workspace, or any other that the daemon is outside of.
func (c Caller) Confined() bool {
	if c.Run != nil || !c.Identified() {
		return true
	}
	caller, err := readStatus(c.PID)
	return err != nil || caller.nested || caller.noNewPrivs && !c.table.noNewPrivs
}

func (t *Table) newMemberLocked(s *Session, parent *member) *member {
	m := &member{Reader: gate.Reader{Session: &s.Session}, session: s}
	m.refs.Store(1)
	if parent != nil && parent.session == s {
		parent.refs.Add(1)
		m.parent, m.Parent = parent, &parent.Reader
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
		m.Forget(gate.Time(time.Now().UnixNano()))
	}
	t.releaseLocked(m.parent)
}

func (t *Table) endLocked(s *Session) {
	s.ended.Store(true)
	s.Close()
	s.scopes = nil
	t.unlistLocked(s)
}

func (t *Table) unlistLocked(s *Session) {
	if t.sessions[s.Name] == s {
		delete(t.sessions, s.Name)
	}
}
