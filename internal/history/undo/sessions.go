package undo

import (
	"slices"
	"strings"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/history/journal"
)

// Session returns the lasting name for what the user typed: that of the latest
// session so called. For "" it is the latest to change something at or below dir, if any.
func Session(b *journal.Reader, typed, dir string) (string, error) {
	var r *journal.Record
	if typed == "" {
		r = b.Latest(journal.PathKey(dir), func(r *journal.Record) bool {
			return (r.Changes() || r.Op == journal.Missing || r.Op == journal.Branch) && Shown(r) && Touches(r, dir)
		})
	} else if r = b.Latest(journal.SessionKey(typed), func(r *journal.Record) bool { return r.Session == typed }); r == nil {
		r = b.Latest(journal.StemKey(typed), func(r *journal.Record) bool { return r.HasStem(typed) })
	}
	switch {
	case r != nil:
		return r.Session, nil
	case typed != "":
		return "", notFound("the history has no session %s. See: guardfs log", typed)
	}
	return "", nil
}

// Shown leaves out a change of time alone, which is recorded only to know the file again.
func Shown(r *journal.Record) bool {
	return r.Op != journal.Alter || !r.Before.SameRights(r.After.State)
}

// Touches reports whether either end of a record is at or below dir. "" covers all.
func Touches(r *journal.Record, dir string) bool {
	return covers(dir, r.Path) || r.Moves() && covers(dir, r.To)
}

func covers(dir, file string) bool { return dir == "" || containment.Within(dir, file) }

func notFound(format string, args ...string) error {
	shown := make([]any, len(args))
	for i, arg := range args {
		shown[i] = api.Path(arg)
	}
	return api.Errorf(gate.NotFound, format, shown...)
}

// undos returns the latest Undo record of each undo that has not been undone.
func undos(b *journal.Reader) map[string]*journal.Record {
	standing, reversed := map[string]*journal.Record{}, map[string]bool{}
	for _, r := range slices.Backward(b.Matching(journal.UndoKey, 0, func(r *journal.Record) bool { return r.Op == journal.Undo })) {
		if !reversed[r.Session] && standing[r.Session] == nil {
			standing[r.Session] = r
			reversed[r.To] = reversed[r.To] || finished(b, r)
		}
	}
	return standing
}

func finished(b *journal.Reader, r *journal.Record) bool {
	return b.FollowUp(r.ID, journal.Done) != nil
}

// StandingUndo returns an undo of one of the sessions that has not been undone itself, or "".
func StandingUndo(b *journal.Reader, sessions []string) (undo string) {
	for name, r := range undos(b) {
		if slices.Contains(sessions, r.To) {
			return name
		}
	}
	return ""
}

// interrupted returns the undo of a session that was cut short, if there is one.
func interrupted(b *journal.Reader, session string) (undo string) {
	for name, r := range undos(b) {
		if r.To == session && !finished(b, r) {
			return name
		}
	}
	return ""
}

// changesBy returns a session's changes, then those of its undos, so that one
// which was partial or cut short is carried on. Work after an undo starts afresh.
func changesBy(b *journal.Reader, session string) (changes []*journal.Record) {
	own, undone := undos(b), false
	for name, undo := range own {
		if undo.To == session {
			b.Need(journal.SessionKey(name), 0)
		} else {
			delete(own, name)
		}
	}
	for _, r := range b.Matching(journal.SessionKey(session), 0, func(r *journal.Record) bool {
		return (r.Changes() || r.Op == journal.Missing) && (r.Session == session || own[r.Session] != nil)
	}) {
		if r.Session == session && undone {
			changes = nil
		}
		changes, undone = append(changes, r), r.Session != session && finished(b, own[r.Session])
	}
	return changes
}

// missing returns what the markers among a session's changes say.
func missing(changes []*journal.Record) (texts []string) {
	for _, r := range changes {
		if r.Op == journal.Missing {
			texts = append(texts, "the history has only part of session "+api.Path(r.Session).String()+": "+strings.TrimSuffix(r.To, "."))
		}
	}
	return texts
}
