package main

import (
	"golang.org/x/sys/unix"

	"guardfs/containment/sandbox"
	"guardfs/internal/api"
	"guardfs/internal/held/settings"
	"guardfs/internal/rules/confine"
	"guardfs/internal/statepath"
)

// heldStore returns where a run's changes to an agent's settings are held. A run
// inside another has no such place, nor has one that could reach it in a workspace.
func (l *layout) heldStore(session string) sandbox.HeldStore {
	if len(l.spec.Held)+len(l.spec.StateKeys) == 0 || statepath.Dir() == "" || l.nested {
		return sandbox.HeldStore{}
	}
	// It is missing only before the first daemon has started.
	state, _ := sandbox.Trace(statepath.Dir())
	if err := unix.Access(state, unix.W_OK); l.spec.InWorkspace(state) || err != nil && (session != "" || err != unix.ENOENT) {
		return sandbox.HeldStore{}
	}
	t := l.workspaces[0]
	store := sandbox.HeldStore{State: state, Workspace: t.place.Workspace, Layer: confine.RightsKey(t.loaded.Policy, l.spec), Session: session}
	if t.address.Draft != "" {
		// Its runs cannot change the workspace, so they must not steer one that can.
		store.Layer = statepath.Key(store.Layer, string(t.address.Draft))
	}
	return store
}

// heldSettings returns the paths that are held in a run's layer.
func heldSettings(store sandbox.HeldStore) (paths []api.Path) {
	if store.State == "" {
		return nil
	}
	list, _ := collectHeld(func(answer api.Answer) error { // the helper has said what is wrong
		return settings.Do(store.State, store.Workspace, api.ListHeld, api.HeldRequest{Rights: store.Layer}, answer)
	})
	for _, one := range list {
		paths = append(paths, one.Path)
	}
	return paths
}

// settings carries out a command on the held settings. No daemon has a part in that, and
// what keeps a run from them is that its sandbox hides their store.
func (t target) settings(command api.HeldCommand, q api.HeldRequest, answer api.Answer) error {
	if statepath.Dir() == "" || t.inRun() {
		return nil
	}
	return settings.Do(statepath.Dir(), t.place.Workspace, command, q, answer)
}
