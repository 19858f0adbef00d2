package view

import (
	"fmt"

	"guardfs/internal/api"
	"guardfs/internal/held"
)

// Keep holds a change that comes from a draft, in the view with that key.
func (vs *Views) Keep(key string, in held.Incoming) error {
	v, err := vs.open(key)
	if err == nil {
		v.mu.Lock()
		err = v.layer.Keep(in)
		v.publish(in.Path)
		v.mu.Unlock()
	}
	if err != nil {
		return fmt.Errorf("the rest has landed, but the change to %s cannot be held: %w. The draft is kept", api.Path(in.Path), api.Cause(err))
	}
	return nil
}
