package session

import (
	"fmt"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
)

// maxScopes is how many scopes one session may have at once.
const maxScopes = 1024

// Scoped returns c as a client of the file service: an ordinary program, whatever
// its name. With a scope it has that scope's observations in place of the
// session's, and its changes are still the session's work. A mode may narrow its
// rights. The result needs a Done of its own, before that of c.
func (t *Table) Scoped(c Caller, scope string, mode containment.Mode) (Caller, error) {
	id := *c.identity
	id.role, id.Hooked, id.reader, id.Git, id.Shelter = 0, nil, nil, nil, nil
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
			return Caller{}, &api.Error{Code: gate.TooLarge, Message: fmt.Sprintf(
				"session %q has %d scopes already. Drop those that are finished.", s.Name, maxScopes)}
		}
		s.addScope(scope)
	}
	id.member = t.newMemberLocked(s.scopes[scope], nil)
	return Caller{identity: &id}, nil
}

func (s *Session) addScope(name string) *Session {
	if s.scopes == nil {
		s.scopes = map[string]*Session{}
	}
	s.scopes[name] = &Session{Session: gate.Session{Name: s.Name}, named: true}
	return s.scopes[name]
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
