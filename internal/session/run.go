package session

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/rules/policy"
)

// Run is one `guardfs run`: a process tree with its own rights.
type Run struct {
	table   *Table
	session *Session
	rights  *Rights
	outer   *Run
	// key stands for its rights, and claimed is what its own process says of them.
	key, claimed string
	ended        atomic.Bool
}

// runPrefix starts the name of a session that was given none.
const runPrefix = "run-"

var validName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[^\pC]{1,128}$`) })

// IsNumbered reports whether a name is of the kind that the daemon gives out.
func IsNumbered(name string) bool {
	stem := strings.TrimRight(name, "0123456789")
	return stem != name && (stem == runPrefix || stem == posixPrefix)
}

func denied(format string, args ...any) error {
	return api.Errorf(gate.SandboxDenied, format, args...)
}

// StartRun makes the caller and its descendants a run. Inside another run it
// stays in that session, and can only narrow its rights.
func (t *Table) StartRun(c Caller, name string, p policy.Policy, explain func(pid int, line string)) (*Run, error) {
	run := &Run{table: t, outer: c.Run, key: p.RightsKey, claimed: p.RightsKey}
	p.RightsKey = "" // compiled rights are shared without regard to it
	if c.Run != nil {
		// It must not pass for a run with other rights.
		if run.key = c.Run.key; run.claimed != c.Run.claimed {
			run.key = fmt.Sprintf("%x", sha256.Sum256([]byte(c.Run.key+run.claimed)))
		}
		// The session's own lists stay: others could only open the gate.
		mode := p.Gate.Mode
		p.Gate, explain = c.Rights.Policy.Gate, c.Rights.Explain
		p.Gate.Mode, p.Protect = mode, p.Protect.Inside(c.Rights.Policy.Protect)
		p.History = c.Rights.Policy.History
		p.Sandbox.SignCommits = p.Sandbox.SignCommits && c.Rights.Policy.Sandbox.SignCommits
		p.Sandbox.SignTags = p.Sandbox.SignTags && c.Rights.Policy.Sandbox.SignTags
		// Whatever it asks for, the process can still write the outer roots.
		for _, root := range c.Rights.Protection().Writable {
			if !containment.Within(t.dir, root) {
				p.Containment.Writable = append(p.Containment.Writable, root)
			}
		}
	}
	run.rights = t.newRights(p)
	run.rights.Explain = explain
	if err := c.mayStart(name, run.rights); err != nil {
		return nil, err
	}

	var reserved string
	if c.Run != nil {
		name = "" // it joins the caller's session
	} else if t.takeReserved(name) {
		name, reserved = "", name
	}
	s, release, err := t.hold(name)
	if err != nil {
		return nil, err
	}
	defer release()

	t.mu.Lock()
	defer t.mu.Unlock()
	root := t.knownLocked(c.PID)
	switch {
	case root == nil:
		return nil, denied("the process that asked for a run has exited. Start it again.")
	case c.Run != nil:
		s = c.Session
	case reserved != "":
		s = t.newSessionLocked(reserved)
	case s == nil:
		t.serial++
		s = t.newSessionLocked(RunName(t.serial))
	}
	if run.session = s; c.Run == nil {
		s.rights, s.ran = run.rights, true
	}
	if s.runs++; s.runs == 1 {
		t.running.Add(1)
	}
	member := t.newMemberLocked(s, root.member)
	t.leaveLocked(root)
	root.run, root.member = run, member
	return run, nil
}

func (c Caller) mayStart(name string, rights *Rights) error {
	switch {
	case c.Run == nil && c.Confined():
		return denied("this process is inside another sandbox. Start guardfs run from outside it.")
	case c.Run == nil:
		return nil
	case !c.Rights.Rules.Covers(rights.Rules):
		return denied("a run inside session %q cannot write more than that session (mode %s). Narrow --mode and --writable, or start it from outside.",
			c.Session.Name, c.Rights.Rules.Mode)
	case rights.Policy.Gate.Mode.Looser(c.Rights.Policy.Gate.Mode):
		return denied("a run inside session %q cannot loosen its gate (%s). Use --gate %[2]s, or start it from outside.",
			c.Session.Name, c.Rights.Policy.Gate.Mode)
	}
	return c.MayName(name)
}

// MayName refuses a caller that may not act for the session of that name.
func (c Caller) MayName(name string) error {
	if name != "" && name != c.Session.Name && c.Confined() {
		return denied("a process in session %q cannot act as session %q. Leave the name out, or ask from outside.", c.Session.Name, name)
	}
	return nil
}

// As returns a caller that acts for a named session. It needs a Done of its own.
func (t *Table) As(c Caller, name string) (Caller, error) {
	if name == "" || name == c.Session.Name {
		return c.Keep(), nil
	}
	if err := c.MayName(name); err != nil {
		return Caller{}, err
	}
	if IsNumbered(name) {
		t.mu.Lock()
		defer t.mu.Unlock()
		if s := t.sessions[name]; s != nil {
			return t.asLocked(c, s), nil
		}
		return Caller{}, errBadName(name)
	}
	s, release, err := t.hold(name)
	if err != nil {
		return Caller{}, err
	}
	defer release()
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.asLocked(c, s), nil
}

func (t *Table) asLocked(c Caller, s *Session) Caller {
	return Caller{identity: &identity{
		Author:  &gate.Author{Session: &s.Session, Program: c.Author.Program},
		Session: s, Rights: s.rights, PID: c.PID, member: t.newMemberLocked(s, nil), table: t,
	}}
}

// Session returns the run's session.
func (r *Run) Session() *Session { return r.session }

// RightsKey is equal for runs with the same rights and preset. It is "" for no run.
func (r *Run) RightsKey() string {
	if r == nil {
		return ""
	}
	return r.key
}

// HasRunsRights reports whether the caller acts with the rights that its run's key stands for, and not in a narrower mode.
func (c Caller) HasRunsRights() bool {
	return c.Run.RightsKey() != "" && c.Rights.Rules.Mode == c.Run.rights.Rules.Mode
}

// SharesRights reports whether the run is inside another with the same rights.
func (r *Run) SharesRights() bool { return r.outer != nil && r.outer.key == r.key }

// End takes away the rights of any process that outlives the run.
func (r *Run) End() {
	r.table.mu.Lock()
	defer r.table.mu.Unlock()
	if r.ended.Swap(true) {
		return
	}
	if r.session.runs--; r.session.runs > 0 {
		return
	}
	if r.table.running.Add(-1); !r.session.named {
		r.table.unlistLocked(r.session)
	}
}

func (r *Run) over() bool { return r.ended.Load() || r.outer != nil && r.outer.over() }

// Outermost returns the run that was started outside any other, or nil for no run.
func (r *Run) Outermost() *Run {
	for r != nil && r.outer != nil {
		r = r.outer
	}
	return r
}
