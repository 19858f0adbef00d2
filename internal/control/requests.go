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
}

// RunRequest is the body of POST /v1/runs.
type RunRequest struct {
	Session string        `json:"session"`
	Policy  policy.Packed `json:"policy"`
}
