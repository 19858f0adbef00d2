package api

import "time"

// Held is a change to a protected path that waits for the user.
type Held struct {
	Path   Path     `json:"path"`
	Action Action   `json:"action"`
	Type   FileType `json:"type"`
	// Session made the last change, at Time.
	Session string    `json:"session"`
	Time    time.Time `json:"time"`
	// Conflict is set if the real path has changed since.
	Conflict bool `json:"conflict,omitempty"`
}

// What a held change does.
const (
	HeldCreate Action = "create"
	HeldChange Action = "change"
	HeldRemove Action = "remove"
)

// HeldRequest chooses held changes: those at and below the Paths, or all.
type HeldRequest struct {
	Paths []Path `json:"paths,omitempty"`
	// Session, if set, takes only those that it made.
	Session string `json:"session,omitempty"`
	// Force applies a change over a real path that has changed since.
	Force bool `json:"force,omitempty"`
}
