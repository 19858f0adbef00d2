package view

import (
	"fmt"

	"guardfs/internal/api"
	"guardfs/internal/held"
)

// noteShown follows a diff that the user has asked for.
func (vs *Views) noteShown(q api.HeldRequest, changes []held.Change) error {
	if vs.store == nil {
		return nil
	}
	var sights []held.Sight
	for _, c := range changes {
		sights = append(sights, c.Sight())
	}
	vs.reviewing.Lock()
	defer vs.reviewing.Unlock()
	if err := vs.store.NoteShown(q, sights); err != nil {
		return fmt.Errorf("cannot note what the diff has shown: %w", api.Cause(err))
	}
	return nil
}

func (vs *Views) review() (held.Review, error) {
	if vs.store == nil {
		return held.Review{}, nil
	}
	return vs.store.Review()
}
