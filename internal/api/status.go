package api

import (
	"time"

	"guardfs/containment"
	"guardfs/gate"
)

// File is the state of one path.
type File struct {
	Path Path `json:"path"`
	// Type is "file", "directory" or "other". Only a file has a version.
	Type    FileType   `json:"type"`
	Size    int64      `json:"size"`
	Version gate.Token `json:"version,omitempty"`
	Class   gate.Class `json:"class"`
	// Rule is why the path has its class.
	Rule       string  `json:"rule"`
	LastWriter *Writer `json:"last_writer,omitempty"`
	// Current and Stale name the sessions that have observed the path.
	Current []string `json:"current"`
	Stale   []string `json:"stale"`
}

// FileType is the kind of thing at a path.
type FileType string

// The file types.
const (
	Regular   FileType = "file"
	Directory FileType = "directory"
	FIFO      FileType = "fifo"
	Other     FileType = "other"
	Symlink   FileType = "symlink"
)

// Writer is the session that made a version through the mount.
type Writer struct {
	Session string    `json:"session"`
	Program Path      `json:"program"`
	Time    time.Time `json:"time"`
}

// Session describes one session.
type Session struct {
	Name    string    `json:"name"`
	Started time.Time `json:"started"`
	// Runs counts its live `guardfs run` commands; a POSIX session has none.
	Runs int `json:"runs"`
	// Mode and Gate are those of its latest run.
	Mode     containment.Mode `json:"mode"`
	Gate     gate.Mode        `json:"gate"`
	Observed int              `json:"observed"`
	// Hooks is "" until an agent has been at work in it.
	Hooks Hooks `json:"hooks,omitempty"`
}

// Hooks says whether a session's agent reports what its model is shown.
type Hooks string

// The states.
const (
	HooksLive   Hooks = "live"
	HooksAbsent Hooks = "absent"
)

// EventKind says what an Event reports.
type EventKind string

// The kinds of event.
const (
	Observed EventKind = "observe"
	Wrote    EventKind = "write"
	Removed  EventKind = "remove"
	Refused  EventKind = "refuse"
	// Warned is a refusal that the gate's warn mode let through.
	Warned EventKind = "warn"
	// Dropped tells a slow listener how many events it missed.
	Dropped EventKind = "dropped"
)

// Event is one thing that happened in the workspace.
type Event struct {
	Time    time.Time  `json:"time"`
	Kind    EventKind  `json:"kind"`
	Path    Path       `json:"path,omitempty"`
	Session string     `json:"session,omitempty"`
	Program Path       `json:"program,omitempty"`
	PID     int        `json:"pid,omitempty"`
	Version gate.Token `json:"version,omitempty"`
	Code    gate.Code  `json:"code,omitempty"`
	Message string     `json:"message,omitempty"`
	Count   uint64     `json:"count,omitempty"`
}

// Why is what a write to a path would meet.
type Why struct {
	Path    Path       `json:"path"`
	Session string     `json:"session"`
	Class   gate.Class `json:"class,omitempty"`
	Rule    string     `json:"rule"`
	Allowed bool       `json:"allowed"`
	// Held is set if the write would succeed, and wait for the user.
	Held    bool      `json:"held,omitempty"`
	Code    gate.Code `json:"code,omitempty"`
	Message string    `json:"message,omitempty"`
}

// Counters are running totals and current sizes.
type Counters struct {
	Observations uint64 `json:"observations"`
	Writes       uint64 `json:"writes"`
	Refusals     uint64 `json:"refusals"`
	Warnings     uint64 `json:"warnings"`
	CachedFiles  int    `json:"cached_files"`
	OpenFiles    int    `json:"open_files"`
	Processes    int    `json:"processes"`
	Watches      int    `json:"watches"`
	// Unwatched counts directories that fall back on short cache timeouts.
	Unwatched int `json:"unwatched"`
}

// ObserveRequest is the body of POST /v1/observe.
type ObserveRequest struct {
	Paths   []Path `json:"paths"`
	Session string `json:"session,omitempty"`
}
