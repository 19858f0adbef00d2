package api

// RunProtocol names what a run's connection is upgraded to.
const RunProtocol = "guardfs-run"

// RunWorkspace is a workspace of a run, and the way to its daemon.
type RunWorkspace struct {
	Workspace Path      `json:"workspace"`
	Draft     DraftName `json:"draft,omitempty"`
	Socket    Path      `json:"socket"`
}

// RunNumber is the N of a session called run-N.
type RunNumber struct {
	Number int `json:"number"`
}

// RunStarted is the daemon's first line to a run.
type RunStarted struct {
	Daemon
	Session string `json:"session"`
}

// RunMessage is each later line: a refusal to pass on, an object to sign, or a farewell.
type RunMessage struct {
	ID       uint64     `json:"id,omitempty"`
	PID      int        `json:"pid,omitempty"`
	Line     Path       `json:"line,omitempty"`
	Sign     *SignOrder `json:"sign,omitempty"`
	Stopping bool       `json:"stopping,omitempty"`
	// Ended confirms the run's own close, which tells that from a daemon's death.
	Ended bool `json:"ended,omitempty"`
	// News comes with that: what the session is yet to be told.
	News []string `json:"news,omitempty"`
	// Held comes with that too: the paths whose changes are held for runs with its rights.
	Held []Path `json:"held,omitempty"`
}
