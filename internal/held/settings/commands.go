package settings

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/held"
	"guardfs/internal/statepath"
)

// Do carries out a command on a workspace's held settings. Its paths are absolute.
func Do(state, workspace string, command api.HeldCommand, q api.HeldRequest, answer api.Answer) error {
	// A diff that shows no setting is noted too.
	if _, err := os.Stat(statepath.HeldSettings(state, workspace)); errors.Is(err, fs.ErrNotExist) && command != api.DiffHeld {
		return nil
	}
	actual, err := containment.OpenRoot("/")
	if err != nil {
		return err
	}
	defer actual.Close()
	s, err := Open(actual, state, workspace)
	if err != nil {
		return err
	}
	defer s.Close()
	var rivals []change
	var review held.Review
	if command == api.ApplyHeld {
		if review, err = s.store.Review(); err != nil {
			return err
		}
		if err := s.each(q, func(c change) error { rivals = append(rivals, c); return nil }); err != nil {
			return err
		}
	}
	// The answers wait, since a pager must not keep the store from live runs.
	var messages []api.Message
	var shown []held.Sight
	err = s.each(q, func(c change) error {
		step := &api.Step{Action: c.Action, Path: c.Path, Type: c.Type}
		switch command {
		case api.ListHeld:
			messages = append(messages, api.Message{Held: &c.Held})
		case api.DiffHeld:
			shown = append(shown, c.sight())
			if messages = append(messages, api.Message{Patch: c.patch()}); c.Conflict {
				messages = append(messages, api.Message{Note: held.ConflictNote(c.Path)})
			}
		case api.ApplyHeld:
			note, err := s.apply(c, rivals, review, q.Force)
			if err != nil {
				step.Action, step.Reason, step.Conflict = api.Skip, api.Cause(err).Error(), c.Conflict
			}
			if messages = append(messages, api.Message{Step: step}); note != "" {
				messages = append(messages, api.Message{Note: note})
			}
		default:
			if err := c.layer.drop(c.name); err != nil {
				return fmt.Errorf("cannot discard the change to %s: %w", c.Path, api.Cause(err))
			}
			messages = append(messages, api.Message{Step: step})
		}
		return nil
	})
	for _, m := range messages {
		if failed := answer(m); failed != nil {
			return cmp.Or(err, failed)
		}
	}
	if err != nil || command != api.DiffHeld {
		return err
	}
	asked := api.HeldRequest{Rights: q.Rights}
	for _, top := range q.Paths {
		asked.Paths = append(asked.Paths, api.Path(Relative(string(top))))
	}
	return s.store.NoteShown(asked, shown)
}

// apply judges a change and makes it. No history has these files, so what force replaces is set aside.
func (s *Store) apply(c change, rivals []change, review held.Review, force bool) (note string, _ error) {
	switch {
	case review.Missed(c.sight()):
		return "", errors.New(held.UnseenReason)
	case slices.ContainsFunc(rivals, func(other change) bool { return other.layer.held.Name != c.layer.held.Name && c.disagrees(other) }):
		return "", errors.New(held.RivalReason)
	case c.Conflict && !force:
		return "", errors.New(held.ConflictReason)
	case c.Conflict && c.actual.Exists() && c.unreadable == nil:
		aside, err := s.setAside(c)
		if err != nil {
			return "", fmt.Errorf("the real one cannot be set aside (%v). Make room in $XDG_STATE_HOME", api.Cause(err))
		}
		note = fmt.Sprintf("what %s held before is in %s", c.Path, api.Path(aside))
	}
	return note, c.apply()
}

func (s *Store) setAside(c change) (name string, _ error) {
	dir := s.dir + ".replaced"
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(dir, time.Now().Format(time.DateOnly)+"-")
	if err != nil {
		return "", err
	}
	root, err := containment.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	return dir + "/" + c.name, Replace(root, c.name, c.actual)
}
