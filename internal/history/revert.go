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

// Plan announces an undo or a restore.
type Plan struct {
	// Session is the one taken back, and As the one that takes it back.
	Session string `json:"session"`
	As      string `json:"as"`
	Steps   int    `json:"steps"`
}

// Step is what became of one path.
type Step struct {
	Action Action       `json:"action"`
	Path   api.Path     `json:"path"`
	Type   api.FileType `json:"type,omitempty"`
	From   api.Path     `json:"from,omitempty"`
	// Reason is why the path was skipped.
	Reason string `json:"reason,omitempty"`
	// Conflict is set if Force would not have skipped it.
	Conflict bool `json:"conflict,omitempty"`
}

// revert is undo and restore.
func (b *book) revert(ctx context.Context, root *containment.Root, command Command, q Request, answer Answer) (err error) {
	plan := &Plan{As: string(command) + "@" + newTag()}
	var steps []step
	if command == UndoCommand {
		plan.Session, steps, err = b.planUndo(root, q)
	} else {
		plan.Session, steps, err = b.planRestore(root, q)
	}
	if err != nil {
		return err
	}
	resumed := b.interrupted(plan.Session)
	if plan.Steps = len(steps); command == UndoCommand && resumed != "" {
		plan.As = resumed
	}
	if err := answer(Message{Plan: plan}); err != nil {
		return err
	}
	a := &applier{book: b, root: root, session: plan.As, program: "guardfs", parked: map[*item]string{}, restored: map[*inode]string{}}
	begin := a.record(Undo, "", State{})
	begin.To = plan.Session
	if command == UndoCommand && !q.DryRun && (resumed != "" || slices.ContainsFunc(steps, func(s step) bool { return s.action != Skip })) {
		if err := b.store.Append(begin); err != nil {
			return err
		}
	}
	for _, next := range steps {
		if err := ctx.Err(); err != nil {
			return err
		}
		if next.action != Skip && !q.DryRun {
			next.problem = a.make(next)
		}
		if next.action == park && next.problem == nil {
			continue
		}
		if err := answer(Message{Step: next.report()}); err != nil {
			return err
		}
	}
	b.store.Conclude(begin, false)
	return nil
}

func (s step) report() *Step {
	out := &Step{Action: s.action, Path: api.Path(s.path), Type: s.want.fileType()}
	if out.Type == "" {
		out.Type = s.found.fileType()
	}
	switch {
	case s.problem == unix.ENOTEMPTY:
		out.Action = Leave
	case s.problem != nil:
		out.Action, out.Reason, out.Conflict = Skip, api.Cause(s.problem).Error(), errors.Is(s.problem, errChanged)
	case s.action == Move:
		out.From = api.Path(s.live)
	}
	return out
}

func (b *book) planUndo(root *containment.Root, q Request) (string, []step, error) {
	session, err := b.session(Request{Session: q.Session})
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
func (b *book) planRestore(root *containment.Root, q Request) (string, []step, error) {
	file := string(q.Path)
	latest := b.latest(pathKey(file), func(r *Record) bool {
		if q.Version != "" {
			return r.Path == file && r.restorable() && r.version() == q.Version
		}
		return r.Path == file && r.destroys() || r.Op == Remove && q.covers(r.Path)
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
			return r.ID <= latest.ID && r.Session == latest.Session && r.Op == Remove && q.covers(r.Path)
		}) {
			images[r.Path] = r
		}
	}
	var steps, modes []step
	for _, path := range slices.Sorted(maps.Keys(images)) {
		r := images[path]
		now, err := look(root, path)
		next := step{action: Restore, path: path, live: path, found: now, want: r.Before}
		switch {
		case err != nil:
			next.action, next.problem = Skip, err
		case whole && now.exists():
			continue
		case now.isDir():
			next.action, next.problem = Skip, errors.New("a directory is there now")
		case r.Before.isFile():
			next.image = r
		case r.Before.isDir() && r.Before.Mode&ownerAll != ownerAll:
			modes = append(modes, step{action: Chmod, path: path, found: r.Before, want: r.Before})
		}
		steps = append(steps, next)
	}
	slices.Reverse(modes)
	return latest.Session, append(steps, modes...), nil
}
