package hooks

import (
	"context"
	"errors"
	"strings"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/hooks/loop"
	"guardfs/internal/versions"
	"guardfs/internal/workspace"
)

// before opens a call, unless it returns a refusal.
func (e *event) before(ctx context.Context) string {
	call := e.agent.NewCall(e.observer, e.HookEvent)
	call.Files = e.resolveFiles()
	e.turns.take(ctx, call)

	var refusals []string
	room := maxNews
	for _, f := range call.Files {
		if refused, ok := errors.AsType[*api.Error](e.prepare(call, f)); ok {
			refusals = append(refusals, e.explain(refused, &room))
			// Otherwise an earlier one would come with the retry that succeeds.
			e.agent.DropRefusal(e.observer, refused.Path)
		}
	}
	if len(refusals) > 0 {
		call.Release(now())
		return strings.Join(refusals, "\n")
	}
	e.agent.Open(call, now())
	return ""
}

// resolveFiles lists the event's files that are in the workspace. Any other is the sandbox's to judge.
func (e *event) resolveFiles() (files []loop.File) {
	for _, f := range e.Files {
		add := func(path string) error { //nolint:unparam // It ends two steps.
			files = append(files, loop.File{Path: path, Action: f.Action})
			return nil
		}
		_ = e.files.WithFile(e.self, string(f.Path),
			func(_ *workspace.Request, s versions.Locked) error { return add(s.Paths[0]) },
			func(_ *workspace.Request, path string) error { return add(path) })
	}
	return files
}

// prepare notes the version that the call starts from, and asks what the checks will say.
func (e *event) prepare(call *loop.Call, f loop.File) error {
	// In warn mode the mount gives the one warning.
	asks := f.Action != api.ReadFile && e.sender.Rights.Policy.Gate.Mode == gate.Enforce
	return e.files.WithFile(e.sender.In(e.agent, call), f.Path, func(r *workspace.Request, s versions.Locked) error {
		if r.Gated(s.Paths) {
			if err := r.AwaitWriter(s); err != nil {
				return err
			}
			s.Verify()
			if e.keep(s); f.Action == api.ReadFile {
				e.agent.WillShow(call, s.View(), now())
			} else {
				e.agent.Passed(f.Path, s.Version)
			}
		}
		if f.Action == api.EditFile {
			r.Actor().ObserveAlone(s.View())
		}
		switch {
		case !asks:
			return nil
		case f.Action == api.RemoveFile:
			return r.MayRemove(s)
		}
		return r.MayReplace(s, nil)
	}, func(r *workspace.Request, path string) error {
		if asks && f.Action == api.WriteFile {
			return r.MayCreate(path, "", nil)
		}
		return nil
	})
}
