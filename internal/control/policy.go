package control

import (
	"guardfs/internal/api"
	"guardfs/internal/rules/policy"
)

// DraftRequest holds the arguments of opening or applying a draft.
type DraftRequest struct {
	// Policy, if left out, is the workspace's own.
	Policy *Policy    `json:"policy,omitempty"`
	Skip   []api.Path `json:"skip,omitempty"`
	DryRun bool       `json:"dry_run,omitempty"`
}

// RunRequest is the body of POST /v1/runs.
type RunRequest struct {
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
	return Policy{p, containmentPolicy{c, api.Convert[api.Path](c.Writable), api.Convert[api.Path](c.Temp)}}
}

// Unpack undoes Pack.
func (p Policy) Unpack() policy.Policy {
	plain := p.Policy
	plain.Containment = p.Containment.Containment
	plain.Containment.Writable = api.Convert[string](p.Containment.Writable)
	plain.Containment.Temp = api.Convert[string](p.Containment.Temp)
	return plain
}
