package history

import (
	"encoding/json"
	"errors"
	"path"
	"slices"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/git/plumbing"
	"guardfs/internal/history/journal"
)

// Move is a change of a repository's refs and index, which is locked and yet to be made.
type Move struct {
	Top string
	plumbing.Move
	Locked *plumbing.Locked
}

// commit records each move, and makes it.
func commit(store *journal.Store, session string, moves []Move) error {
	for _, m := range moves {
		text, err := json.Marshal(m.Move)
		r := &journal.Record{Op: journal.Branch, Session: session, Program: journal.OwnProgram, Path: path.Join(m.Top, ".git"), To: m.String()}
		if r.After.Target = string(text); err == nil {
			err = errors.Join(store.Append(r), store.Sync())
		}
		if err == nil {
			err = m.Locked.Commit()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func release(moves []Move) {
	for _, m := range moves {
		m.Locked.Release()
	}
}

// lockWayBack locks what takes a session's moves back. If one has been built upon, the files
// alone would look like its revert, so nothing is undone without force.
func (x *execution) lockWayBack(session string, force bool) (moves []Move, _ error) {
	records := x.Matching(journal.SessionKey(session), 0, func(r *journal.Record) bool { return r.Op == journal.Branch && r.Session == session })
	for _, r := range slices.Backward(records) {
		back := Move{Top: path.Dir(r.Path)}
		err := json.Unmarshal([]byte(r.After.Target), &back.Move)
		if back.Move = back.Reverse(); err == nil {
			git := plumbing.For(x.caller.PID, x.caller.Umask(), x.w.Dir()).In(path.Join(x.w.Dir(), back.Top))
			back.Locked, err = git.Lock(back.Move, "guardfs: undo "+session)
		}
		switch {
		case err == nil:
			moves = append(moves, back)
		case !force:
			release(moves)
			return nil, api.Errorf(gate.StaleVersion, "nothing was undone: session %s moved %s, and that cannot be taken back (%v). "+
				"Undo the later sessions first, or use git revert. To take back the files alone, add --force", api.Path(session), r.To, err)
		}
	}
	return moves, nil
}
