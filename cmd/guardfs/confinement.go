package main

import (
	"github.com/spf13/cobra"

	"guardfs/containment/sandbox"
	"guardfs/internal/daemon"
	"guardfs/internal/rules/confine"
	"guardfs/internal/rules/policy"
)

// confinement returns what the sandbox enforces, and what the daemon does.
func (t target) confinement(effective policy.Policy) (sandbox.Spec, policy.Policy) {
	spec := t.spec(effective)
	enforced := confine.ForDaemon(effective, spec)
	spec.HidesFiles = len(enforced.Protect.Hidden) > 0
	return spec, enforced
}

func (t target) spec(effective policy.Policy) sandbox.Spec {
	spec := confine.Spec(effective, t.place.Workspace)
	spec.Runtime, spec.Socket, spec.Dir = t.address.Runtime, t.address.Socket(), t.place.Dir
	if t.address.Draft != "" {
		// A commit there would reach the real repository.
		spec.Git.Writable, spec.Git.Filtered = nil, nil
	}
	return spec
}

// preview returns the Spec of a run that has no daemon yet.
func (f *policyFlags) preview(cmd *cobra.Command, place daemon.Place) (sandbox.Spec, error) {
	effective, err := f.load(cmd, place.Workspace, place.Dir)
	if err != nil {
		return sandbox.Spec{}, err
	}
	if place.Workspace == "" {
		place.Workspace = "/nonexistent"
	}
	t, err := targetAt(place)
	if err != nil {
		return sandbox.Spec{}, err
	}
	spec := t.spec(effective)
	// An in-place mount keeps the workspace's path. Any other is out of sight.
	if spec.Mount = t.address.Runtime; place.Mountpoint == place.Workspace {
		spec.Mount = place.Workspace
	}
	return spec, nil
}
