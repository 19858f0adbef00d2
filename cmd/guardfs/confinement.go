package main

import (
	"github.com/spf13/cobra"

	"guardfs/containment/sandbox"
	"guardfs/internal/daemon"
	"guardfs/internal/rules/confine"
	"guardfs/internal/rules/policy"
)

func (t target) spec(effective policy.Policy) sandbox.Spec {
	spec := confine.Spec(effective, t.place.Workspace)
	spec.Runtime, spec.Dir = t.address.Runtime, t.place.Dir
	if t.address.Draft != "" {
		// A commit there would reach the real repository.
		spec.Git.Writable, spec.Git.Filtered = nil, nil
	}
	return spec
}

// preview returns the Spec of a run that has no daemon yet.
func (f *policyFlags) preview(cmd *cobra.Command, place daemon.Place) (sandbox.Spec, error) {
	loaded, err := f.open(cmd, place.Workspace, place.Dir)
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
	l, err := t.layOut(loaded)
	if err == nil {
		l.spec.HeldStore = l.heldStore("")
	}
	// An in-place mount keeps the workspace's path. Any other is out of sight.
	for i, w := range l.workspaces {
		if l.spec.Workspaces[i].Mount = t.address.Runtime; w.place.Mountpoint == w.place.Workspace {
			l.spec.Workspaces[i].Mount = w.place.Workspace
		}
	}
	return l.spec, err
}
