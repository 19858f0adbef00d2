package view

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/replace"
	"guardfs/internal/held"
	"guardfs/internal/history/journal"
	"guardfs/internal/workspace"
)

// chosen returns the changes that a request names, in the order of their paths. A run is shown its own.
func (vs *Views) chosen(c Caller, q api.HeldRequest) (changes []held.Change, err error) {
	views := vs.list()
	if vs.served && c.Confined() {
		views = []*view{vs.of(c)}
	}
	for _, v := range views {
		if strings.HasPrefix(v.layer.Name, q.Rights) {
			if vs.served {
				v.mu.Lock()
				v.settleBelow(".")
				v.mu.Unlock()
			}
			changes = append(changes, v.changes()...)
		}
	}
	names := func(top api.Path, c held.Change) bool { return containment.Within(string(top), string(c.Path)) }
	for _, top := range q.Paths {
		if top != "." && !slices.ContainsFunc(changes, func(c held.Change) bool { return names(top, c) }) {
			return nil, held.NoneAt(top)
		}
	}
	changes = slices.DeleteFunc(changes, func(c held.Change) bool {
		return q.Paths != nil && !slices.ContainsFunc(q.Paths, func(top api.Path) bool { return names(top, c) })
	})
	if q.Rights != "" && len(changes) == 0 {
		return nil, api.Errorf(gate.NotFound, "nothing is held for the rights %s. See: guardfs held list", api.Path(q.Rights))
	}
	slices.SortStableFunc(changes, func(a, b held.Change) int { return cmp.Compare(a.Path, b.Path) })
	return changes, nil
}

// shown leaves out the directories that come or go with what is in them.
func shown(changes []held.Change) []held.Change {
	type place struct {
		layer *held.Layer
		dir   string
	}
	filled := map[place]bool{}
	for _, c := range changes {
		filled[place{c.Layer, path.Dir(string(c.Path))}] = true
	}
	return slices.DeleteFunc(slices.Clone(changes), func(c held.Change) bool {
		return filled[place{c.Layer, string(c.Path)}] && (c.Held.IsDir() && !c.Real.Exists() || c.Real.IsDir() && !c.Held.Exists())
	})
}

// Held lists changes.
func (vs *Views) Held(c Caller, q api.HeldRequest) (list []api.Held, err error) {
	changes, err := vs.chosen(c, q)
	for _, change := range shown(changes) {
		one := change.Describe()
		one.Staged = vs.isStaged(change)
		list = append(list, one)
	}
	return list, err
}

// Do carries out a command.
func (vs *Views) Do(ctx context.Context, c Caller, command api.HeldCommand, q api.HeldRequest, answer api.Answer) error {
	if vs.unread != nil && c.Run == nil {
		if err := answer(api.Message{Problem: vs.unread.Error()}); err != nil {
			return err
		}
	}
	if command == api.ListHeld {
		list, err := vs.Held(c, q)
		for i := 0; i < len(list) && err == nil; i++ {
			err = answer(api.Message{Held: &list[i]})
		}
		return err
	}
	changes, err := vs.chosen(c, q)
	switch {
	case err != nil:
		return err
	case command == api.DiffHeld:
		if err := diff(shown(changes), answer); err != nil || c.Run != nil {
			return err
		}
		return vs.noteShown(q, changes)
	case command == api.ApplyHeld:
		return vs.apply(ctx, c, changes, q.Force, answer)
	}
	return vs.discard(changes, answer)
}

func diff(changes []held.Change, answer api.Answer) error {
	for _, c := range changes {
		var messages []api.Message
		switch patch, err := c.Patch(); {
		case err != nil:
			messages = append(messages, api.Message{Problem: fmt.Sprintf("%s is left out: %v", c.Path, api.Cause(err))})
		case patch != nil:
			messages = append(messages, api.Message{Patch: patch})
		}
		if note := c.BeyondPatch(); note != "" {
			messages = append(messages, api.Message{Note: fmt.Sprintf("%s %s.", c.Path, note)})
		}
		if c.Conflicts() {
			messages = append(messages, api.Message{Note: held.ConflictNote(c.Path)})
		}
		for _, m := range messages {
			if err := answer(m); err != nil {
				return err
			}
		}
	}
	return nil
}

func step(c held.Change) *api.Step {
	one := c.Describe()
	return &api.Step{Action: one.Action, Path: one.Path, Type: one.Type}
}

// obstacle returns why a change cannot be applied, or "". Rivals are the others at its path.
func (vs *Views) obstacle(c held.Change, rivals []held.Change, review held.Review, force bool) string {
	v := vs.find(c.Layer.Name)
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case c.Err != nil:
		return fmt.Sprintf("it cannot be read: %v. Mend that, or discard", api.Cause(c.Err))
	case review.Missed(c.Sight()):
		return held.UnseenReason
	case slices.ContainsFunc(rivals, func(other held.Change) bool { return !c.Agrees(other) }):
		return held.RivalReason
	case c.Conflicts() && !force:
		return held.ConflictReason
	case v.isWritten(string(c.Path)):
		return "a run is writing it. Retry when that is over"
	}
	return ""
}

func (vs *Views) apply(ctx context.Context, c Caller, changes []held.Change, force bool, answer api.Answer) error {
	review, err := vs.review()
	if err != nil {
		return err
	}
	reasons := map[api.Path]string{}
	var ready []held.Change
	for start, end := 0, 0; start < len(changes); start = end {
		for end < len(changes) && changes[end].Path == changes[start].Path {
			end++
		}
		change := changes[start]
		if reasons[change.Path] = vs.obstacle(change, changes[start+1:end], review, force); reasons[change.Path] == "" {
			ready = append(ready, change)
		}
	}
	as := "held@" + journal.NewTag()
	err = vs.real.Apply(ctx, c, workspace.Batch{As: as, Changes: held.Plan(vs.real.Root(), ready), Report: func(made *replace.Change, err error) error {
		if errors.Is(err, replace.ErrChanged) {
			reasons[api.Path(made.Path)] = "it, or a directory above it, has changed meanwhile. See `guardfs held diff`, then retry"
		} else if err != nil {
			reasons[api.Path(made.Path)] = api.Cause(err).Error()
		}
		return nil
	}})
	if err != nil {
		return err
	}
	for _, change := range changes {
		if reasons[change.Path] == "" {
			vs.find(change.Layer.Name).landed(change)
		}
	}
	err = answer(api.Message{Plan: &api.Plan{As: as, Steps: len(ready)}})
	for _, change := range slices.CompactFunc(shown(changes), func(a, b held.Change) bool { return a.Path == b.Path }) {
		outcome := step(change)
		if outcome.Reason = reasons[change.Path]; outcome.Reason != "" {
			outcome.Action, outcome.Conflict = api.Skip, change.Conflicts()
		}
		err = cmp.Or(err, answer(api.Message{Step: outcome}))
	}
	return err
}

// landed follows the apply of a change. What a run has made of it since stays held, on the new base.
func (v *view) landed(c held.Change) {
	v.mu.Lock()
	defer v.mu.Unlock()
	file := string(c.Path)
	if record, ok := v.layer.Record(file); ok {
		_ = v.layer.Update(c.Rebased(record)) // or else it is a conflict
		if v.publish(file); !v.isWritten(file) && v.layer.Change(file).Void() {
			_ = v.drop(file) // or else it is left out of every list
		}
	}
}

func (vs *Views) discard(changes []held.Change, answer api.Answer) error {
	var staged []api.Path
	for _, c := range shown(changes) {
		if vs.isStaged(c) {
			staged = append(staged, c.Path)
		}
	}
	for _, c := range slices.Backward(changes) {
		if err := vs.find(c.Layer.Name).discard(string(c.Path)); err != nil {
			return fmt.Errorf("cannot discard the change to %s: %w", c.Path, api.Cause(err))
		}
	}
	for _, c := range shown(changes) {
		if err := answer(api.Message{Step: step(c)}); err != nil {
			return err
		}
	}
	if staged = slices.Compact(staged); staged != nil {
		return answer(api.Message{Note: held.StagedNote(staged)})
	}
	return nil
}

// discard also takes back the removal of the directories above a path, and the making of those that it leaves empty.
func (v *view) discard(file string) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	err := v.drop(file)
	for dir := path.Dir(file); dir != "." && err == nil; dir = path.Dir(dir) {
		if v.layer.Has(dir) && (!v.heldState(dir).IsDir() || !v.realState(dir).IsDir() && !v.layer.Leads(dir)) {
			err = v.drop(dir)
		}
	}
	return err
}
