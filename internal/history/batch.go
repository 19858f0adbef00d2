package history

import (
	"context"
	"errors"
	"fmt"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/history/journal"
	"guardfs/internal/history/undo"
	"guardfs/internal/workspace"
)

// Some changes must not be left half made: a draft's, and an undo's while something
// is under a temporary name. A mark in the store then names the session whose undo
// ends that state. Whoever next finds the mark without its owner makes that undo.

func markUnfinished(store *journal.Store, session, outcome string) (unmark func(), err error) {
	unmark, err = store.Mark(journal.Unfinished{Session: session, Outcome: outcome})
	if err != nil {
		err = fmt.Errorf("the history cannot note the change: %w", api.Cause(err))
	}
	return unmark, err
}

// AllOrNone makes a batch's changes as one step among the sessions, in the name of
// a new session, which it returns. After a failure or a kill they are rolled back.
// What names the batch in the line that tells of that. The moves come last.
func AllOrNone(w *workspace.Workspace, c workspace.Caller, stem, what string, batch workspace.Batch, moves []Move) (session string, err error) {
	store, err := w.Recorder().Store()
	if err != nil {
		return "", err
	}
	batch.As = stem + "@" + journal.NewTag()
	unmark, err := markUnfinished(store, batch.As, what+" was cut short, and has been rolled back")
	if err != nil {
		return "", err
	}
	defer unmark()
	if err = w.Apply(context.Background(), c, batch); err == nil {
		if err = commit(store, batch.As, moves); err == nil {
			return batch.As, nil
		}
	} else if _, begun := errors.AsType[*workspace.ChangeError](err); !begun {
		return "", err
	}
	release(moves)
	outcome := "Nothing was applied, and the draft is kept. Correct that, then retry."
	if whole, _ := undoFully(w, c, batch.As); !whole {
		outcome = "The draft is kept, but part of it has landed. Correct that, then apply it again, or run: guardfs undo --session " + batch.As
	}
	return "", api.Errorf(gate.IOError, "%v. %s", err, outcome)
}

// StandingUndo returns an undo that has taken back one of the sessions, and stands, or "".
func StandingUndo(w *workspace.Workspace, sessions []string) (string, error) {
	if len(sessions) == 0 {
		return "", nil
	}
	store, err := w.Recorder().Store()
	if err != nil {
		return "", err
	}
	b, err := store.Read()
	if err != nil {
		return "", err
	}
	defer b.Close()
	return undo.StandingUndo(b, sessions), nil
}

// undoFully reports whether it left nothing of a session's changes.
func undoFully(w *workspace.Workspace, c workspace.Caller, session string) (whole bool, err error) {
	whole = true
	x := &execution{w: w, caller: c, stem: undo.RollbackStem, answer: func(m api.Message) error {
		whole = whole && m.Problem == "" && (m.Step == nil || m.Step.Action != api.Skip)
		return nil
	}}
	err = execute(context.Background(), x, api.UndoCommand, api.HistoryRequest{Session: session})
	if none, ok := errors.AsType[*api.Error](err); ok && none.Code == gate.NotFound {
		err = nil
	}
	return whole && err == nil, err
}

// Recover deals with what killed processes left half made, and returns a line about each.
func Recover(w *workspace.Workspace, c workspace.Caller) (lines []string) {
	store, err := w.Recorder().Store()
	if err != nil {
		return nil // each command says so
	}
	store.Abandoned(func(left journal.Unfinished) {
		line := left.Outcome + "."
		switch whole, err := undoFully(w, c, left.Session); {
		case err != nil:
			line = fmt.Sprintf("a change was cut short, and could not be taken back: %v. Correct that, then run: guardfs undo --session %s", api.Cause(err), api.Path(left.Session))
		case !whole:
			line = fmt.Sprintf("%s, apart from some paths. See which and why: guardfs undo --dry-run --session %s", left.Outcome, api.Path(left.Session))
		}
		lines = append(lines, line)
	})
	return lines
}
