package control

import (
	"time"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/draft"
	"guardfs/internal/rules/policy"
)

// The codes of failures that concern the request, not a file.
const (
	BadRequest gate.Code = "FS_BAD_REQUEST"
	// Aborted means that this daemon is leaving; its successor can answer.
	Aborted = gate.Aborted
)

// Info describes a daemon.
type Info struct {
	PID        int      `json:"pid"`
	Socket     api.Path `json:"socket"`
	Workspace  api.Path `json:"workspace"`
	Mountpoint api.Path `json:"mountpoint"`
	// Draft is set if the socket and the mount are a draft's.
	Draft draft.Name `json:"draft,omitempty"`
	// Device is the st_dev of the mount, by which a client recognises it.
	Device uint64 `json:"device"`
	// Private is true if `run` started the daemon, and false if `mount` did.
	Private bool      `json:"private"`
	Started time.Time `json:"started"`
}

// Status is the answer to GET /v1/status.
type Status struct {
	Info
	Sessions []api.Session `json:"sessions"`
	Drafts   []api.Draft   `json:"drafts,omitempty"`
	Counters api.Counters  `json:"counters"`
	// Requests counts FUSE requests by opcode.
	Requests map[string]uint64 `json:"requests"`
}

// Stopped is the answer to POST /v1/stop.
type Stopped struct {
	Stopped bool `json:"stopped"`
	// Runs counts the runs that were live.
	Runs int `json:"runs"`
	// Drafts names the unapplied drafts that it held.
	Drafts []draft.Name `json:"drafts,omitempty"`
}

// StopRequest is the body of POST /v1/stop.
type StopRequest struct {
	// IfIdle leaves the daemon alone if it has live runs or a plain mount.
	IfIdle bool `json:"if_idle"`
	// Force drops the drafts that it holds, for which it would otherwise stay.
	Force bool `json:"force,omitempty"`
}

type observeRequest struct {
	Paths   []api.Path `json:"paths"`
	Session string     `json:"session,omitempty"`
}

type runRequest struct {
	Session string `json:"session"`
	Policy  Policy `json:"policy"`
}

// Policy is a policy as it travels: JSON would mangle a root that is not UTF-8.
type Policy struct {
	policy.Policy
	Containment containmentPolicy `json:"containment"`
}

// containmentPolicy's own fields hide the embedded ones from JSON.
type containmentPolicy struct {
	policy.Containment
	Writable []api.Path `json:"writable"`
	Temp     []api.Path `json:"temp"`
}

// Pack prepares p for JSON.
func Pack(p policy.Policy) Policy {
	c := p.Containment
	return Policy{p, containmentPolicy{c, convert[api.Path](c.Writable), convert[api.Path](c.Temp)}}
}

// Unpack undoes Pack.
func (p Policy) Unpack() policy.Policy {
	plain := p.Policy
	plain.Containment = p.Containment.Containment
	plain.Containment.Writable = convert[string](p.Containment.Writable)
	plain.Containment.Temp = convert[string](p.Containment.Temp)
	return plain
}

// check unpacks a policy that a client has sent.
func (p Policy) check() (policy.Policy, error) {
	plain := p.Unpack()
	if err := plain.Validate(); err != nil {
		return plain, api.Errorf(BadRequest, "the policy is not valid: %v. Send what `guardfs policy --json` prints.", err)
	}
	return plain, nil
}

func convert[To, From ~string](from []From) []To {
	to := make([]To, len(from))
	for i, text := range from {
		to[i] = To(text)
	}
	return to
}

// runProtocol names what a run's connection is upgraded to.
const runProtocol = "guardfs-run"

// runStarted is the daemon's first line to a run.
type runStarted struct {
	Info
	Session string `json:"session"`
}

// runMessage is each later line: a refusal to pass on, or a farewell.
type runMessage struct {
	ID       uint64   `json:"id,omitempty"`
	PID      int      `json:"pid,omitempty"`
	Line     api.Path `json:"line,omitempty"`
	Stopping bool     `json:"stopping,omitempty"`
	// Ended confirms the run's own close, which tells that from a daemon's death.
	Ended bool `json:"ended,omitempty"`
}

// runAck tells the daemon that a line has been written.
type runAck struct {
	ID uint64 `json:"id"`
}
