package api

import "time"

// DraftName is a draft's name as it travels.
type DraftName string

// Draft describes one draft.
type Draft struct {
	Name    string    `json:"name"`
	Started time.Time `json:"started"`
	// Bytes is the memory that its changes take, and Limit what they may.
	Bytes int64 `json:"bytes"`
	Limit int64 `json:"limit"`
	// Runs counts its live `guardfs run` commands.
	Runs int `json:"runs"`
	// Socket is its own control socket, and Mountpoint shows it read-only.
	Socket     Path `json:"socket,omitempty"`
	Mountpoint Path `json:"mountpoint,omitempty"`
	// Lost is set if its daemon has ended. Patch is then what could be saved.
	Lost  bool `json:"lost,omitempty"`
	Patch Path `json:"patch,omitempty"`
}
