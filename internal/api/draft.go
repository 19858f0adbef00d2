package api

import "time"

// DraftName is a draft's name as it travels.
type DraftName string

// Draft describes one draft.
type Draft struct {
	Name    string    `json:"name"`
	Started time.Time `json:"started"`
	// InMemory is set if it ends with its daemon.
	InMemory bool `json:"in_memory,omitempty"`
	// Bytes is what its changes take, on the disk as of its last run. Limit is what they may take in memory.
	Bytes int64 `json:"bytes"`
	Limit int64 `json:"limit"`
	// Runs counts its live `guardfs run` commands.
	Runs int `json:"runs"`
	// Socket is its own control socket, and Mountpoint shows it read-only.
	Socket     Path `json:"socket,omitempty"`
	Mountpoint Path `json:"mountpoint,omitempty"`
	// Lost is set if it was in memory, and its daemon has ended. Patch is then what could be saved.
	Lost  bool `json:"lost,omitempty"`
	Patch Path `json:"patch,omitempty"`
}

// The further actions of a draft's steps.
const (
	// Commit moves a repository's branch or its index.
	Commit Action = "commit"
	// Keep gives one of the draft's refs a name below refs/guardfs.
	Keep Action = "keep"
	// Hold makes a change to a protected path a held one.
	Hold Action = "hold"
)

// LeftOutput is the reason of a step that leaves the real directory's build output as it is.
const LeftOutput = "is scratch or build output, and has been changed in the real directory too"
