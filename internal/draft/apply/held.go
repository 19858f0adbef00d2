package apply

import (
	"crypto/sha256"
	"fmt"

	"guardfs/internal/disk/filestate"
	"guardfs/internal/draft"
	"guardfs/internal/held"
	"guardfs/internal/held/view"
)

// heldChange is a change to a protected path, which an apply hands on to the real directory's held changes.
type heldChange struct {
	draft.Change
	// rights tells rival changes apart, and was is what the change started from.
	rights string
	was    filestate.State
	patch  func() ([]byte, error)
	// tracked is set if the real index has the path before the apply.
	tracked bool
}

// heldInDraft returns those that the draft's runs have made. They can be read until done.
func (s *sides) heldInDraft() (changes []heldChange, done func(), err error) {
	store, err := held.Open(s.draft.StateDir(), s.w.Dir())
	if err != nil {
		return nil, nil, err
	}
	var layers []*held.Layer
	done = func() {
		for _, layer := range layers {
			layer.Close()
		}
		store.Close()
	}
	names, err := store.Layers()
	for i := 0; i < len(names) && err == nil; i++ {
		var layer *held.Layer
		layer, err = store.Load(names[i], s.draft.View())
		layers = append(layers, layer)
		for _, c := range layer.Changes(".") {
			one := heldChange{rights: layer.Name, was: c.Real, patch: c.Patch}
			one.Path, one.Found, one.Want, one.Open = string(c.Path), c.Real, c.Held, c.Open
			changes = append(changes, one)
		}
	}
	if err != nil {
		done()
	}
	return changes, done, err
}

// hold passes them on, under rights that no run has.
func (s *sides) hold(views *view.Views, session string, changes []heldChange) error {
	for _, c := range changes {
		key := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, s.draft.Name, s.draft.Started.UnixNano(), c.rights)))
		if err := views.Keep(key, held.Incoming{Path: c.Path, Session: session, Was: c.was, Want: c.Want, Open: c.Open, Tracked: c.tracked}); err != nil {
			return err
		}
	}
	return nil
}
