package work

import (
	"path"
	"slices"
	"strings"

	"guardfs/gate"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/history/journal"
	"guardfs/internal/session"
	"guardfs/internal/work/blame"
)

// maxMoves is how many renames a file is followed back through.
const maxMoves = 16

// event is a record, and the path that the file had then.
type event struct {
	*journal.Record
	at string
	// carries is set for a rename that took the file, as it was, to a free name.
	carries bool
}

// events returns what happened to the file at a path before a time.
func events(b *journal.Reader, file string, before journal.ID, moves int) (list []event) {
	var dirMove, dirLeft *journal.Record
	var origin string
	for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
		for _, r := range b.At(dir, journal.MoveKey(dir)) {
			switch {
			case r.Op != journal.Rename || r.ID >= before || !r.Before.IsDir():
			case r.To == dir && (dirMove == nil || r.ID > dirMove.ID):
				dirMove, origin = r, r.Path+file[len(dir):]
			case r.Path == dir && (dirLeft == nil || r.ID > dirLeft.ID):
				dirLeft = r
			}
		}
	}
	for _, r := range b.At(file, journal.PathKey(file)) {
		if r.ID < before && (dirMove == nil || r.ID > dirMove.ID) && !r.Before.IsDir() && !r.After.IsDir() {
			list = append(list, event{Record: r, at: file})
		}
	}
	if dirLeft != nil && (dirMove == nil || dirLeft.ID > dirMove.ID) && (len(list) == 0 || dirLeft.ID > list[len(list)-1].ID) {
		list = append(list, event{Record: dirLeft, at: file})
	}
	if moves == maxMoves {
		return list
	}
	for i, e := range slices.Backward(list) {
		// One who makes room and renames a new file in has rewritten the old.
		if e.Op == journal.Rename && e.To == file && (i == 0 || list[i-1].Session != e.Session || !list[i-1].vacates()) {
			list[i].carries = true
			return append(events(b, e.Path, e.ID, moves+1), list[i:]...)
		}
	}
	if dirMove != nil && (len(list) == 0 || list[0].Op != journal.Create) {
		return slices.Concat(events(b, origin, dirMove.ID, moves+1), []event{{dirMove, origin, true}}, list)
	}
	return list
}

func (e event) vacates() bool {
	return e.Op == journal.Remove || e.Op == journal.Replace || e.Op == journal.Rename && e.Path == e.at && !e.carries
}

// version is a state that the file has had.
type version struct {
	filestate.State
	blame.Author
	// open is set if its writer had not finished, so that its state is not known.
	open      bool
	committed bool
	// kept has where its content may be found. Versions that differ only by mode share it.
	kept *[]place
}

// place is a record's content, or with none the file at a path.
type place struct {
	record *journal.Record
	path   string
}

// trail is a file's versions, oldest first.
type trail struct {
	versions []version
	// mover last renamed the file, which began at origin.
	mover  *gate.Owner
	origin string
}

func (t *trail) last() *version { return &t.versions[len(t.versions)-1] }

func authorOf(r *journal.Record) blame.Author {
	a := blame.Author{Owner: gate.Owner{Session: r.Session, Program: r.Program, At: gate.Time(r.ID)}}
	switch stem, _, tagged := strings.Cut(r.Session, "@"); {
	case r.Built:
		a.Kind = blame.Built
	case r.Program == "git":
		a.Kind = blame.Restored
	case r.Program == journal.OwnProgram && tagged && !session.IsNumbered(stem): // and not the MCP server
		a.Session, a.Program, a.Kind = "", "", blame.Restored // an undo or an apply is the user's doing
	}
	return a
}

// follow turns events into versions.
func follow(b *journal.Reader, list []event) (t trail) {
	for i, e := range list {
		r, by := e.Record, authorOf(e.Record)
		met := func(state filestate.State, where ...place) {
			t.meet(state, min(state.Mtime, int64(r.ID)), where...)
		}
		left := func(state filestate.State) {
			closed := b.FollowUp(r.ID, journal.Closed)
			if closed != nil {
				state = closed.After.State
			}
			// To remove a file and make it again is to rewrite it.
			if n := len(t.versions); n > 1 && !t.last().Exists() && t.last().Session == by.Session {
				t.versions = t.versions[:n-1]
			}
			open := closed == nil && (r.Op == journal.Write || r.Op == journal.Create && r.Offset == journal.Opened)
			t.versions = append(t.versions, version{State: state, Author: by, open: open, kept: new([]place)})
		}
		switch {
		case e.carries:
			if t.mover = &by.Owner; t.origin == "" {
				t.origin = r.Path
			}
			if r.Before.IsDir() {
				t.origin = list[0].at
			} else {
				met(r.Before.State)
			}
		case r.Before.IsDir(): // it took the file away with it
			t.versions = append(t.versions, version{Author: by, kept: new([]place)})
		case r.Op == journal.Snapshot && r.Session == "":
			// It was saved too late, and never had the name.
		case r.Op == journal.Snapshot:
			if i > 0 && len(t.versions) > 0 && t.last().is(r.Before.State) {
				met(r.Before.State, place{r, e.at})
			}
		case r.Op == journal.Create:
			if len(t.versions) == 0 || t.last().Exists() {
				t.meet(filestate.State{}, int64(r.ID)-1)
			}
			left(r.After.State)
		case r.Op == journal.Write:
			met(r.Before.State, place{r, e.at})
			left(r.Before.State)
		case r.Op == journal.Alter:
			if met(r.Before.State); r.Before.Mode != r.After.Mode {
				t.versions = append(t.versions, version{State: r.After.State, Author: by, kept: t.last().kept})
			}
			t.last().Mtime = r.After.Mtime
		case r.Op == journal.Exchange && r.Path == e.at:
			met(r.Before.State, elsewhere(b, r.Before.State, r.To, r.ID)...)
			left(r.After.State)
		case r.Op == journal.Exchange:
			met(r.After.State, elsewhere(b, r.After.State, r.Path, r.ID)...)
			left(r.Before.State)
		case r.Op == journal.Rename && r.To == e.at:
			left(r.Before.State)
		case r.Op == journal.Rename:
			met(r.Before.State, elsewhere(b, r.Before.State, r.To, r.ID)...)
			t.versions = append(t.versions, version{Author: by, kept: new([]place)})
		default:
			met(r.Before.State, place{r, e.at})
			t.last().committed = r.Offset&journal.Committed != 0
			t.versions = append(t.versions, version{Author: by, kept: new([]place)})
		}
	}
	return t
}

// elsewhere returns where a file may be found that has gone to another name, as a backup does.
func elsewhere(b *journal.Reader, state filestate.State, to string, after journal.ID) []place {
	for r := range b.Later(state.Ino, after) {
		if r.Before.Unmodified(state) && r.Before.Kept != journal.NotKept {
			return []place{{r, to}}
		}
		break
	}
	return []place{{path: to}}
}

// is reports whether a state has the version's content.
func (v *version) is(s filestate.State) bool {
	if !v.Exists() || !s.Exists() {
		return v.Exists() == s.Exists()
	}
	return v.Unmodified(s) || v.open && v.SameInode(s) || v.Sum.Known() && v.Sum == s.Sum || v.Target != "" && v.Target == s.Target
}

// meet notes what was found at the path. Unless it is the last version, the user
// made it, at that time. It reports whether it is.
func (t *trail) meet(found filestate.State, at int64, where ...place) (known bool) {
	const executable = 0o100
	next := version{State: found, Author: blame.Author{Owner: gate.Owner{At: gate.Time(at)}}, kept: new([]place)}
	if len(t.versions) > 0 {
		last := t.last()
		if next.At = max(next.At, last.At); last.is(found) {
			if next.kept, known = last.kept, true; last.open || last.Mode&executable == found.Mode&executable {
				next.Author, t.versions = last.Author, t.versions[:len(t.versions)-1]
			}
		}
	}
	*next.kept = append(*next.kept, where...)
	t.versions = append(t.versions, next)
	return known
}
