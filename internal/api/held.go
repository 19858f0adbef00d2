package api

import "time"

// Held is a change to a protected path that waits for the user. The Path of an agent's setting is absolute.
type Held struct {
	Path   Path     `json:"path"`
	Action Action   `json:"action"`
	Type   FileType `json:"type"`
	// Rights stands for the rights and the preset of the runs that see it.
	Rights string `json:"rights"`
	// Session made the last change, at Time.
	Session string    `json:"session"`
	Time    time.Time `json:"time"`
	// Conflict is set if the real path has changed since.
	Conflict bool `json:"conflict,omitempty"`
	// Staged is set if git's index has the held version.
	Staged bool `json:"staged,omitempty"`
	// Keys is set if only these keys of a JSON file are held. Each is a JSON Pointer.
	Keys []Path `json:"keys,omitempty"`
}

// What a held change does.
const (
	HeldCreate Action = "create"
	HeldChange Action = "change"
	HeldRemove Action = "remove"
)

// HeldCommand is what to do with held changes.
type HeldCommand string

// The commands.
const (
	ListHeld    HeldCommand = "list"
	DiffHeld    HeldCommand = "diff"
	ApplyHeld   HeldCommand = "apply"
	DiscardHeld HeldCommand = "discard"
)

// Changes reports whether the command does more than look.
func (c HeldCommand) Changes() bool { return c == ApplyHeld || c == DiscardHeld }

// HeldRequest chooses held changes: those at and below the Paths, or all.
type HeldRequest struct {
	Paths []Path `json:"paths,omitempty"`
	// Rights, if set, takes only the changes that have them.
	Rights string `json:"rights,omitempty"`
	// Force applies a change over a real path that has changed since.
	Force bool `json:"force,omitempty"`
}
