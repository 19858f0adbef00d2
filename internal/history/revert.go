package history

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"guardfs/internal/api"
	"guardfs/internal/disk/replace"
	"guardfs/internal/history/journal"
	"guardfs/internal/history/undo"
	"guardfs/internal/workspace"
)

// revert is undo and restore.
func (x *execution) revert(ctx context.Context, command api.HistoryCommand, q api.HistoryRequest) (err error) {
	rec, rights := x.w.Recorder(), x.caller.Rights
	ws := undo.Workspace{Root: x.w.Root(), Scratch: func(path string, isDir bool) bool { return rec.IsScratch(rights, path, isDir) }}
	var plan undo.Restoration
	if command == api.RestoreCommand {
		plan, err = undo.Restore(x.Reader, ws, string(q.Path), q.Version)
	} else if plan.Plan, err = undo.Undo(x.Reader, ws, q.Session, q.Force); err == nil && !q.Force {
		undo.Advise(x.Reader, ws, &plan.Plan)
	}
	if err != nil {
		return err
	}
	var moves []Move
	if command == api.UndoCommand {
		if moves, err = x.lockWayBack(plan.Session, q.Force); err != nil {
			return err
		}
		defer release(moves)
		moves = slices.DeleteFunc(slices.Clone(moves), func(m Move) bool { return m.Locked.IsMade() })
	}
	as := plan.Resumes
	if as == "" {
		as = cmp.Or(x.stem, string(command)) + "@" + journal.NewTag()
	}
	messages := []api.Message{{Plan: &api.Plan{Session: plan.Session, AsLeft: plan.AsLeft, As: as, Steps: len(plan.Changes) + len(plan.Left)}}}
	for _, text := range plan.Missing {
		messages = append(messages, api.Message{Problem: text})
	}
	for i := range plan.Left {
		messages = append(messages, api.Message{Step: &plan.Left[i]})
	}
	for _, m := range moves {
		messages = append(messages, api.Message{Step: &api.Step{Action: api.Branch, Path: api.Path(path.Join(m.Top, ".git")), Type: api.Directory, Ref: api.Path(m.String())}})
	}
	for _, m := range messages {
		if err := x.answer(m); err != nil {
			return err
		}
	}
	report := stepReporter{answer: x.answer, aside: map[string]string{}, unchecked: func(file string) bool {
		return plan.Images[file] != nil && x.Unchecked(plan.Images[file])
	}}
	if q.DryRun {
		for i := 0; i < len(plan.Changes) && err == nil; i++ {
			err = report.step(&plan.Changes[i], nil)
		}
		return err
	}
	if len(plan.Changes)+len(moves) == 0 && plan.Resumes == "" {
		return nil
	}
	batch := workspace.Batch{As: as, Changes: plan.Changes, Report: report.step}
	if command == api.RestoreCommand {
		return x.w.Apply(ctx, x.caller, batch)
	}
	begin := &journal.Record{Op: journal.Undo, Session: as, Program: journal.OwnProgram, To: plan.Session}
	if err := x.store.Append(begin); err != nil {
		return err
	}
	batch.Joining = func() (func(), error) {
		return markUnfinished(x.store, plan.Session, "an undo of session "+api.Path(plan.Session).String()+" was cut short, and has been finished")
	}
	if err = x.w.Apply(ctx, x.caller, batch); err == nil {
		err = commit(x.store, as, moves)
	}
	if err == nil {
		x.store.Commit(begin)
	}
	return err
}

// stepReporter answers with what became of each change. It tells of the moves to
// and from a temporary name as one.
type stepReporter struct {
	answer api.Answer
	aside  map[string]string // where each temporary name's content came from
	// unchecked reports whether a file's restored content may have a later change in it.
	unchecked func(file string) bool
}

func (r stepReporter) step(c *replace.Change, err error) error {
	file, from := r.known(c.Path), r.known(c.From)
	step := api.Step{Action: api.Restore, Path: api.Path(file), Type: c.Type()}
	switch {
	case c.From != "" && undo.IsAside(c.Path):
		r.aside[c.Path] = from
		return nil
	case errors.Is(err, unix.ENOTEMPTY):
		step.Action = api.Leave
	case err != nil:
		step = undo.Skipped(file, c.Type(), err)
	case c.From != "":
		step.Action, step.From = api.Move, api.Path(from)
	case c.SameContent:
		step.Action = api.Chmod
	case !c.Want.Exists():
		step.Action = api.Delete
	case r.unchecked(file):
		step.Reason = "only the append was cut off. The rest may have been changed outside since, and the history has no copy of it"
	}
	return r.answer(api.Message{Step: &step})
}

// known returns a path without the temporary names in it.
func (r stepReporter) known(file string) string {
	for end := len(file); end > 0 && len(r.aside) > 0; end-- {
		if end == len(file) || file[end] == '/' {
			if from, ok := r.aside[file[:end]]; ok {
				return from + file[end:]
			}
		}
	}
	return file
}
