package control

import (
	"guardfs/internal/api"
	"guardfs/internal/rules/policy"
)

// DraftRequest holds the arguments of opening or applying a draft.
type DraftRequest struct {
	// Policy, if left out, is the workspace's own.
	Policy *policy.Packed `json:"policy,omitempty"`
	Skip   []api.Path     `json:"skip,omitempty"`
	DryRun bool           `json:"dry_run,omitempty"`
	// InMemory is for a new draft.
	InMemory bool `json:"in_memory,omitempty"`
	// Branch names a new one, which gets the commits in place of the real directory.
	Branch string `json:"branch,omitempty"`
}

// RunRequest is the body of POST /v1/runs.
type RunRequest struct {
	Session string        `json:"session"`
	Policy  policy.Packed `json:"policy"`
	// Workspaces is what GET /v1/self is to tell the run's processes.
	Workspaces []api.RunWorkspace `json:"workspaces,omitempty"`
}

// RunReply is a line from a run to its daemon.
type RunReply struct {
	// ID names the message that has been dealt with.
	ID uint64 `json:"id,omitempty"`
	// Signed answers one with an object to sign, or else Unsigned says why not.
	Signed   *api.Signed `json:"signed,omitempty"`
	Unsigned string      `json:"unsigned,omitempty"`
	// Policy has the gate's lists, as the policy's files now give them.
	Policy *policy.Packed `json:"policy,omitempty"`
}
