package history

import (
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
)

// revert is undo and restore.
func (b *book) revert(ctx context.Context, root *containment.Root, command api.HistoryCommand, q api.HistoryRequest, answer api.Answer) (err error) {
	plan := &api.Plan{As: string(command) + "@" + newTag()}
	var steps []step
	if command == api.UndoCommand {
		plan.Session, steps, err = b.planUndo(root, q)
	} else {
		plan.Session, steps, err = b.planRestore(root, q)
	}
	if err != nil {
		return err
	}
	resumed := b.interrupted(plan.Session)
	if plan.Steps = len(steps); command == api.UndoCommand && resumed != "" {
		plan.As = resumed
	}
	if err := answer(api.Message{Plan: plan}); err != nil {
		return err
	}
	a := &applier{book: b, root: root, session: plan.As, program: "guardfs", parked: map[*item]string{}, restored: map[*inode]string{}}
	begin := a.record(Undo, "", State{})
	begin.To = plan.Session
	if command == api.UndoCommand && !q.DryRun && (resumed != "" || slices.ContainsFunc(steps, func(s step) bool { return s.action != api.Skip })) {
		if err := b.store.Append(begin); err != nil {
			return err
		}
	}
	for _, next := range steps {
		if err := ctx.Err(); err != nil {
			return err
		}
		if next.action != api.Skip && !q.DryRun {
			next.problem = a.make(next)
		}
		if next.action == park && next.problem == nil {
			continue
		}
		if err := answer(api.Message{Step: next.report()}); err != nil {
			return err
		}
	}
	b.store.Conclude(begin, false)
	return nil
}

func (s step) report() *api.Step {
	out := &api.Step{Action: s.action, Path: api.Path(s.path), Type: s.want.fileType()}
	if out.Type == "" {
		out.Type = s.found.fileType()
	}
	switch {
	case s.problem == unix.ENOTEMPTY:
		out.Action = api.Leave
	case s.problem != nil:
		out.Action, out.Reason, out.Conflict = api.Skip, api.Cause(s.problem).Error(), errors.Is(s.problem, errChanged)
	case s.action == api.Move:
		out.From = api.Path(s.live)
	}
	return out
}

func (b *book) planUndo(root *containment.Root, q api.HistoryRequest) (string, []step, error) {
	session, err := b.session(api.HistoryRequest{Session: q.Session})
	if err != nil {
		return "", nil, err
	} else if session == "" {
		return "", nil, notFound("no session has changed anything here, so there is nothing to undo. See: guardfs log")
	}
	if undo := b.undos()[session]; q.Session == "" && undo != nil && !b.finished(undo) {
		session = undo.To
	}
	return session, b.trace(root, b.changesBy(session)).plan(q.Force), nil
}

// planRestore brings back a version of a file, or what the latest session to
// remove something below a directory removed there.
func (b *book) planRestore(root *containment.Root, q api.HistoryRequest) (string, []step, error) {
	file := string(q.Path)
	latest := b.latest(pathKey(file), func(r *Record) bool {
		if q.Version != "" {
			return r.Path == file && r.restorable() && r.version() == q.Version
		}
		return r.Path == file && r.destroys() || r.Op == Remove && covers(q, r.Path)
	})
	switch {
	case latest == nil && q.Version != "":
		return "", nil, notFound("the history has no version %s of %s. See: guardfs log %s", string(q.Version), file, file)
	case latest == nil:
		return "", nil, notFound("the history has nothing earlier of %s. See: guardfs log", file)
	}
	images := map[string]*Record{latest.Path: latest}
	whole := latest.Path != file || latest.Before.isDir()
	if whole {
		for _, r := range b.matching(pathKey(file), 0, func(r *Record) bool {
			return r.ID <= latest.ID && r.Session == latest.Session && r.Op == Remove && covers(q, r.Path)
		}) {
			images[r.Path] = r
		}
	}
	var steps, modes []step
	for _, path := range slices.Sorted(maps.Keys(images)) {
		r := images[path]
		now, err := look(root, path)
		next := step{action: api.Restore, path: path, live: path, found: now, want: r.Before}
		switch {
		case err != nil:
			next.action, next.problem = api.Skip, err
		case whole && now.exists():
			continue
		case now.isDir():
			next.action, next.problem = api.Skip, errors.New("a directory is there now")
		case r.Before.isFile():
			next.image = r
		case r.Before.isDir() && r.Before.Mode&ownerAll != ownerAll:
			modes = append(modes, step{action: api.Chmod, path: path, found: r.Before, want: r.Before})
		}
		steps = append(steps, next)
	}
	slices.Reverse(modes)
	return latest.Session, append(steps, modes...), nil
}
