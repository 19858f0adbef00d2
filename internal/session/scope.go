package session

import (
	"fmt"
	"strconv"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/policy"
	"guardfs/internal/report"
)

// maxScopes is how many scopes one session may have at once.
const maxScopes = 1024

// Scoped returns c as a client of the file service: an ordinary program, whatever
// its name. With a scope it has that scope's observations in place of the
// session's, and its changes are still the session's work. A mode may narrow its
// rights. The result needs a Done of its own, before that of c.
func (t *Table) Scoped(c Caller, scope string, mode containment.Mode) (Caller, error) {
	id := *c.identity
	id.role = 0
	switch own := c.Rights.Rules.Mode; {
	case mode == "":
	case mode.Wider(own):
		return Caller{}, denied("a request in session %q cannot widen its mode (%s). Leave the mode out, or narrow it.", c.Session.Name, own)
	case mode != own || mode == containment.ReadOnly:
		id.Rights = t.narrow(c.Rights, mode)
	}
	if scope == "" {
		return Caller{identity: &id}.Keep(), nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	s := c.Session
	if s.scopes[scope] == nil {
		if len(s.scopes) >= maxScopes {
			return Caller{}, &report.Error{Code: gate.TooLarge, Message: fmt.Sprintf(
				"session %q has %d scopes already. Drop those that are finished.", s.Name, maxScopes)}
		}
		if s.scopes == nil {
			s.scopes = map[string]*Session{}
		}
		s.scopes[scope] = &Session{Session: gate.Session{Name: s.Name}, named: true}
	}
	id.member = t.newMemberLocked(s.scopes[scope], nil)
	return Caller{identity: &id}, nil
}

// ValidScope reports whether a scope may have that name.
func ValidScope(name string) bool { return validName().MatchString(name) }

// DropScope forgets a scope, and reports whether the session had it.
func (t *Table) DropScope(s *Session, scope string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, had := s.scopes[scope]
	delete(s.scopes, scope)
	return had
}

// narrow returns the rights in a mode that is no wider. A request that asks for
// read-only can write nothing, not even the session's writable roots.
func (t *Table) narrow(r *Rights, mode containment.Mode) *Rights {
	p, cached := r.Policy, &r.asWorkspaceWrite
	if p.Containment.Mode = mode; mode == containment.ReadOnly {
		p.Containment.Writable, cached = nil, &r.asReadOnly
	}
	if cached.Load() == nil {
		cached.Store(t.newRights(p))
	}
	return cached.Load()
}

// Endow gives a policy to the named session of an outside caller, if no run has
// given it one. It reports whether the caller's rights are out of date.
func (t *Table) Endow(c Caller, load func() (policy.Policy, error)) (bool, error) {
	if c.Rights != t.plain || !c.Session.named || !c.Identified() {
		return false, nil
	}
	p, err := load()
	if err != nil {
		return false, err
	}
	rights := t.newRights(p)
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.Session.rights == t.plain {
		c.Session.rights = rights
	}
	return true, nil
}

// Umask returns the caller's umask, or the strictest usual one if it has gone.
func (c Caller) Umask() uint32 {
	text, _ := readProc(c.PID, "status", wholeFile)
	mask, err := strconv.ParseUint(string(field(text, "Umask")), 8, 32)
	if err != nil {
		return 0o077
	}
	return uint32(mask)
}
