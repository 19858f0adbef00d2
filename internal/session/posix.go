package session

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// posixPrefix starts the name of a POSIX session.
const posixPrefix = "sid-"

// joinPOSIXLocked puts a process under no run into its POSIX session. It
// returns the session if it is new.
func (t *Table) joinPOSIXLocked(p *process) (fresh *Session) {
	sid, err := unix.Getsid(p.pid)
	if err != nil {
		return nil
	}
	name := posixPrefix + strconv.Itoa(sid)
	s := t.sessions[name]
	if s == nil || !s.continues() {
		s = t.newSessionLocked(name)
		s.sid, s.alive = sid, map[*process]struct{}{}
		fresh = s
		// The leader vouches for the session between its commands.
		if leader, err := t.findLocked(int32(sid)); err == nil {
			t.enterLocked(s, leader)
		}
	}
	t.enterLocked(s, p)
	return fresh
}

// continues reports whether a known process still holds the session's id. If
// none does, the number may have been reused.
func (s *Session) continues() bool {
	for p := range s.alive {
		if p.settled() && p.alive() {
			return true
		}
	}
	return false
}

// enterLocked adds p and its ancestors to s, as far as they have its id.
func (t *Table) enterLocked(s *Session, p *process) *member {
	if p == nil || p.run != nil {
		return nil
	}
	if p.member != nil && p.member.session == s {
		return p.member
	}
	if sid, err := unix.Getsid(p.pid); err != nil || sid != s.sid || !p.alive() {
		return nil
	}
	parent := t.enterLocked(s, p.parent)
	t.leaveLocked(p)
	p.member = t.newMemberLocked(s, parent)
	s.alive[p] = struct{}{}
	return p.member
}

// learnStart dates a POSIX session by its leader, or else by a member.
func (t *Table) learnStart(s *Session, pid int) {
	began, err := startTime(s.sid)
	if err != nil {
		began, err = startTime(pid)
	}
	if err == nil {
		s.Begin(began)
	}
}
