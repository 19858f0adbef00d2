package api

import "time"

// Daemon describes a daemon.
type Daemon struct {
	PID        int  `json:"pid"`
	Socket     Path `json:"socket"`
	Workspace  Path `json:"workspace"`
	Mountpoint Path `json:"mountpoint"`
	// Draft is set if the socket and the mount are a draft's.
	Draft DraftName `json:"draft,omitempty"`
	// Device is the st_dev of the mount, by which a client recognises it.
	Device uint64 `json:"device"`
	// Private is true if `run` started the daemon, and false if `mount` did.
	Private bool      `json:"private"`
	Started time.Time `json:"started"`
}

// Status is the answer to GET /v1/status.
type Status struct {
	Daemon
	Sessions []Session  `json:"sessions"`
	Drafts   []Draft    `json:"drafts,omitempty"`
	SetAside []SetAside `json:"set_aside,omitempty"`
	// Held lists the changes to protected paths that wait for the user.
	Held     []Held   `json:"held,omitempty"`
	Counters Counters `json:"counters"`
	// Requests counts FUSE requests by opcode.
	Requests map[string]uint64 `json:"requests"`
}

// Stopped is the answer to POST /v1/stop.
type Stopped struct {
	Stopped bool `json:"stopped"`
	// Runs counts the runs that were live.
	Runs int `json:"runs"`
	// Drafts names the unapplied drafts that it held.
	Drafts []DraftName `json:"drafts,omitempty"`
}

// StopRequest is the body of POST /v1/stop.
type StopRequest struct {
	// IfIdle leaves the daemon alone if it has live runs or a plain mount.
	IfIdle bool `json:"if_idle"`
	// Force drops the drafts that it holds, for which it would otherwise stay.
	Force bool `json:"force,omitempty"`
}

// Self is the answer to GET /v1/self: what the daemon makes of the caller.
type Self struct {
	// Run is true if the caller is inside a run.
	Run bool `json:"run"`
	// Draft is set if this is a draft's socket.
	Draft DraftName `json:"draft,omitempty"`
	// Hidden holds the patterns of protect.hidden that bind it.
	Hidden []string `json:"hidden"`
	// Workspaces lists those of its run, if there are several.
	Workspaces []RunWorkspace `json:"workspaces,omitempty"`
}
