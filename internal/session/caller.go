package session

import (
	"cmp"
	"strconv"

	"guardfs/gate"
	"guardfs/internal/git/command"
	"guardfs/internal/hooks/loop"
)

// Caller is the process behind one request. Call Done when finished with it.
type Caller struct {
	*identity
	Thread int32
}

// identity is what a process is until it calls exec or setsid. It never changes.
type identity struct {
	// Author is apart, since files keep it long after the rights are of use.
	Author  *gate.Author
	Session *Session
	Rights  *Rights
	// Run is nil for a process under no run.
	Run *Run
	// PID is zero if the caller could not be identified.
	PID int

	// Hooked is nil unless the process is an agent whose hooks are live, or descends from one.
	Hooked *loop.Process

	// Git is set if the process is git. Shelter is the outermost git above it whose steps and hooks must run to their end.
	Git, Shelter *command.Process

	role   gate.Role
	launch launch
	member *member
	reader *gate.Reader // if set, it stands in for the member's
	table  *Table
}

// Identified reports whether the caller's process is known.
func (c Caller) Identified() bool { return c.PID != 0 }

// Actor returns the caller as the gate sees it.
func (c Caller) Actor(now gate.Time) gate.Actor {
	actor := gate.Actor{Reader: cmp.Or(c.reader, &c.member.Reader), Role: c.role, Thread: c.Thread, Now: now}
	if c.Hooked != nil {
		actor.Role &^= gate.Viewer // the call's result says what was shown
	}
	return actor
}

// IsViewer reports whether the caller's program hands content on.
func (c Caller) IsViewer() bool { return c.role&gate.Viewer != 0 }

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

// Umask returns the caller's umask, or the strictest usual one if it has gone.
func (c Caller) Umask() uint32 {
	text, _ := readProc(c.PID, "status", wholeFile)
	mask, err := strconv.ParseUint(string(field(text, "Umask")), 8, 32)
	if err != nil {
		return 0o077
	}
	return uint32(mask)
}
