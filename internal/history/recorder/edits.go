package recorder

import (
	"slices"

	"golang.org/x/sys/unix"

	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/history/journal"
	"guardfs/internal/versions"
)

// Before a change in place, a file is kept whole only if that is cheap. Otherwise
// just the overwritten blocks are, so an append keeps nothing at all.
const (
	wholeAlways = 16 << 10
	wholeOnce   = 1 << 20
)

// Span is what an edit in place may destroy.
type Span struct {
	From, To int64
	// Empties is set if nothing of the file stays.
	Empties bool
	// Writeback is set for data from a shared mapping, which cannot be refused.
	Writeback bool
}

// WillEdit keeps what an edit through a handle is about to destroy.
func (a Author) WillEdit(s versions.Locked, o *versions.Opener, n *tree.Node, span Span) error {
	if ed := s.Editing; ed != nil && (ed.Opener.Caller.Session != a.Caller.Session || span.Empties && ed.Opener != o ||
		ed.Edit != nil && (ed.Left.Size != s.Stat.Size || ed.Left.Mtime != s.Stat.Mtim.Nano())) {
		a.EndEdit(s)
	}
	if s.Editing == nil {
		if s.Paths == nil {
			s.Paths = a.tree.Paths(n)
		}
		if err := a.beginEdit(s, o, n, span); err != nil {
			return err
		}
	}
	ed := s.Editing.Edit
	if ed == nil {
		return nil
	}
	most, needed := ed.Overwrites(span.From, span.To)
	if !needed {
		return nil
	}
	err := a.fits(s, most, false)
	if err == nil {
		err = a.store.Save(ed, span.From, span.To, s.FD)
	}
	if err == nil {
		return nil
	}
	if s.Paths == nil {
		s.Paths = a.tree.Paths(n)
	}
	if !span.Writeback {
		if err := a.Judge.MayLose(s, s.Paths[0], err); err != nil {
			return err
		}
	}
	ed.Forgo()
	return nil
}

func (a Author) beginEdit(s versions.Locked, o *versions.Opener, n *tree.Node, span Span) error {
	ed := &versions.Editing{Opener: o, Node: n}
	i := slices.IndexFunc(s.Paths, func(file string) bool { return s.Stat.Nlink > 0 && a.Valuable(file, s.Stat.Mode) })
	ed.Guarded = i >= 0 && s.Stat.Size <= filestate.HashLimit && versions.Guarded(a.Caller.Rights, s.Paths)
	if i >= 0 && a.records() {
		r := a.record(journal.Write, s.Paths[i], filestate.Of(s.FD, s.Stat))
		size := s.Stat.Size
		base, known := a.snapshots.baseOf(r.Before.State)
		if s.Contended() && (s.Rewritten || size <= wholeAlways) {
			base.id, known = 0, false // a save may have come between the last append and its stat
		}
		if span.Empties || size == 0 || size <= wholeAlways && span.From < min(span.To, size) || size <= wholeOnce && base.id == 0 && (ed.Guarded || !known) {
			if err := a.keepWhole(s, r); err != nil {
				return err
			}
		} else {
			r.Before.Kept, r.Before.Sum, r.Offset = journal.Patched, sumOf(s.File), int64(base.id)
			_ = a.note(r) // a session's never fails
		}
		ed.Edit = journal.Editing(r, ed.Guarded)
	}
	s.Editing = ed
	noteLeft(s)
	return nil
}

func (a Author) keepWhole(s versions.Locked, r *journal.Record) (err error) {
	src := journal.Source{FD: -1}
	if s.Stat.Size > 0 {
		if src.FD, err = openToKeep(s); err != nil {
			return a.Judge.MayLose(s, r.Path, err)
		}
		defer unix.Close(src.FD)
	}
	if _, err = a.archive(s, r, src); err == nil {
		a.store.Commit(r)
		a.snapshots.setBase(r, 0)
	}
	return err
}

// Created records a file that the caller has just made, and holds open.
func (a Author) Created(s versions.Locked, o *versions.Opener, n *tree.Node) {
	s.Editing, s.Born, s.Archived = &versions.Editing{Opener: o, Node: n, New: true}, true, false
	if a.keeps(s.Paths[0], s.Stat.Mode) {
		r := a.record(journal.Create, s.Paths[0], filestate.State{})
		r.After.State, r.Offset = filestate.Of(s.FD, s.Stat), journal.Opened
		_ = a.note(r) // a session's never fails
		s.Editing.Edit = journal.Editing(r, a.snapshots.allow(a.Caller.PID))
		noteLeft(s)
	}
}

// Edited follows each change that belongs to the file's edit. Data is what it
// wrote at offset, and is nil if it was no plain write.
func Edited(s versions.Locked, offset int64, data []byte) {
	if s.Editing != nil && s.Editing.Edit != nil {
		s.Editing.Changed(filestate.Of(s.FD, s.Stat), offset, data)
	}
}

func noteLeft(s versions.Locked) {
	if s.Editing != nil && s.Editing.Edit != nil {
		s.Editing.Left = filestate.Of(s.FD, s.Stat)
	}
}

// EndEdit records what the file's edit left, if it has one.
func (rec *Recorder) EndEdit(s versions.Locked) {
	if s.File == nil || s.Editing == nil {
		return
	}
	ed := s.Editing
	if s.Editing = nil; ed.Edit == nil {
		return
	}
	if s.Stamp.Size == ed.Left.Size && s.Stamp.Mtime == ed.Left.Mtime && s.Version.By(ed.Opener.Caller.Author.Session) {
		ed.Left.Sum = sumOf(s.File)
	}
	rec.store.Finish(ed.Edit)
	if ed.Guarded || ed.New {
		Author{Recorder: rec, Caller: ed.Opener.Caller}.snapshotEdit(ed, s.FD)
	}
}

// LeaveEdit ends the edit once its session has no way left to write.
func (rec *Recorder) LeaveEdit(s versions.Locked) {
	if ed := s.Editing; ed != nil && !slices.ContainsFunc(s.Writers, func(o *versions.Opener) bool { return o.Caller.Session == ed.Opener.Caller.Session }) {
		rec.EndEdit(s)
	}
}
