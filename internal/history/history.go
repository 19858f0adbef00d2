package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/fileservice"
	"guardfs/internal/history/journal"
	"guardfs/internal/history/undo"
	"guardfs/internal/patch"
	"guardfs/internal/workspace"
)

// Do answers a command. A confined caller gets no more than it could have
// through the mount.
func Do(ctx context.Context, w *workspace.Workspace, files *fileservice.Service, c workspace.Caller, command api.HistoryCommand, q api.HistoryRequest, answer api.Answer) error {
	confined, rules := c.Confined(), c.Rights.Protection()
	own := q.Session == "" || q.Session == c.Session.Name
	sinceRead := command == api.DiffCommand && q.Session == "" && q.Path != ""
	switch draft := w.DraftName(); {
	case sinceRead && (confined || draft != ""):
		return diffSinceRead(files, c, string(q.Path), answer)
	case draft != "":
		return api.Errorf(gate.NotFound, "a draft keeps no history. See its changes from outside, with: guardfs draft diff %s", draft)
	case !confined:
		for _, line := range Recover(w, c) {
			if err := answer(api.Message{Note: line}); err != nil || command == api.UndoCommand && q.Session == "" {
				return err // that was the undo which was wanted
			}
		}
		return Outside(ctx, w, c, command, q, answer)
	case command == api.LogCommand:
		q.Hides = func(file string) bool { _, hidden := rules.Hidden(file); return hidden }
		return Outside(ctx, w, c, command, q, answer)
	case command != api.DiffCommand:
		return api.Errorf(gate.SandboxDenied, "guardfs %s is not allowed inside a run or another sandbox. Ask the user to run it from outside.", command)
	case !own || c.Run == nil:
		return api.Errorf(gate.SandboxDenied, "inside a run or another sandbox, guardfs diff shows that run's own work alone. Ask from outside.")
	case rules.Hides():
		// A kept file may have had a hidden name, or another link with one.
		return api.Errorf(gate.SandboxDenied, "this session has hidden files, so it cannot read the history's content. Name one file, or ask from outside.")
	case w.HeldToModes(c):
		return api.Errorf(gate.SandboxDenied, "on a mount that users share, the history may hold files that this session cannot read. Name one file, or ask from outside.")
	}
	if _, err := w.Recorder().Store(); err != nil {
		return err
	}
	q.Session = w.Recorder().Lasting(c.Session)
	err := Outside(ctx, w, c, command, q, answer)
	if missing, ok := errors.AsType[*api.Error](err); ok && missing.Code == gate.NotFound {
		return nil // it has changed nothing yet
	}
	return err
}

// Outside is Do for a caller that is known to be allowed.
func Outside(ctx context.Context, w *workspace.Workspace, c workspace.Caller, command api.HistoryCommand, q api.HistoryRequest, answer api.Answer) error {
	return execute(ctx, &execution{w: w, caller: c, answer: answer}, command, q)
}

func execute(ctx context.Context, x *execution, command api.HistoryCommand, q api.HistoryRequest) error {
	w, answer := x.w, x.answer
	store, err := w.Recorder().Store()
	if err != nil {
		return err
	}
	w.Recorder().CatchUp()
	read := store.ReadContents
	if command == api.LogCommand {
		read = store.Read
	} else if command.Reverts() {
		unlock, err := store.LockReverts()
		if err != nil {
			return err
		}
		defer unlock()
	}
	b, err := read()
	if err != nil {
		return err
	}
	defer b.Close()
	x.Reader, x.store = b, store
	if q.Session == undo.OutsideSession && !q.Follow {
		// A user may have given a session that name.
		if _, err := undo.Session(b, q.Session, ""); err != nil {
			return api.Errorf(gate.NotFound, "outside is not a session: in `guardfs log` it marks a session's work that was overwritten or removed "+
				"outside the mount. See that work with `guardfs diff PATH`, or bring it back with `guardfs restore PATH`")
		}
	}
	switch command {
	case api.LogCommand:
		err = x.log(ctx, q)
	case api.DiffCommand:
		err = undo.Diff(b, w.Root(), q.Session, string(q.Path), answer)
	default:
		err = x.revert(ctx, command, q)
	}
	return cmp.Or(err, x.reportDamage())
}

// execution is one command in progress.
type execution struct {
	*journal.Reader
	w      *workspace.Workspace
	caller workspace.Caller
	store  *journal.Store
	answer api.Answer
	// stem, if set, starts the name of the session that it makes, in place of the command.
	stem string
	// reported is set once damage has been told of.
	reported bool
}

// reportDamage tells of the damage that has been met, once.
func (x *execution) reportDamage() error {
	if x.Damage() == nil || x.reported {
		return nil
	}
	x.reported = true
	return x.answer(api.Message{Problem: fmt.Sprint(x.Damage())})
}

// diffSinceRead answers with what has changed in a file since the caller last read it.
func diffSinceRead(files *fileservice.Service, c workspace.Caller, file string, answer api.Answer) error {
	seen, now, err := files.Seen(c, file, true)
	if err != nil {
		return err
	}
	if text := patch.Diff(file, patch.File{Mode: unix.S_IFREG, Content: seen}, patch.File{Mode: unix.S_IFREG, Content: now}); text != nil {
		return answer(api.Message{Patch: text})
	}
	return nil
}
