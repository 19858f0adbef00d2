package workspace

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/tree"
	"guardfs/internal/history"
	"guardfs/internal/refusal"
	"guardfs/internal/versions"
)

// Before a change in place, a file is kept whole only if that is cheap. Otherwise
// just the overwritten blocks are, so an append keeps nothing at all.
const (
	wholeAlways = 16 << 10
	wholeOnce   = 1 << 20
)

// fits says why that much more cannot be kept, if it cannot.
func (r *request) fits(size int64) error {
	switch {
	case size > int64(r.Rights.Policy.History.MaxFileMiB)<<20:
		return unix.EFBIG
	case size > 0 && r.w.history.store.Full():
		return history.ErrFull
	}
	return nil
}

// archive keeps a file whole and writes its record, or refuses the change.
func (r *request) archive(s subject, record *history.Record, src history.Source) (linked bool, err error) {
	if s.File != nil {
		err = r.fits(s.Stat.Size)
	}
	if err == nil {
		if s.Stat.Mode&unix.S_IRUSR == 0 {
			defer discountKeeping(s)
		}
		if linked, err = r.w.history.store.Keep(record, src); err == nil {
			return linked, nil
		}
	}
	if err = r.mayLose(s, record.Path, err); err == nil {
		r.note(record)
	}
	return false, err
}

// mayLose judges a change whose old content could not be kept. Only want of room
// refuses it: a damaged store must not block the workspace.
func (r *request) mayLose(s subject, file string, cause error) error {
	limits := r.Rights.Policy.History
	code, errno, why := gate.TooLarge, unix.ENOSPC, ""
	switch {
	case cause == unix.EFBIG:
		errno, why = unix.EFBIG, fmt.Sprintf("it is over history.max_file_mib (%d)", limits.MaxFileMiB)
	case cause == history.ErrFull:
		why = fmt.Sprintf("the last hour's changes alone fill history.max_mib (%d)", limits.MaxMiB)
	case errors.Is(cause, unix.ENOSPC) || errors.Is(cause, unix.EDQUOT):
		code, why = gate.IOError, "the disk under $XDG_STATE_HOME is full"
	case errors.Is(cause, unix.EMFILE) && r.Try(tree.AwaitFreedSpace): // removed files hold descriptors for a moment
		return r.Later(func() { r.w.tree.AwaitFreed() })
	case errors.Is(cause, unix.EMFILE):
		return unix.EMFILE
	default:
		r.unkept(cause)
		return nil
	}
	if s.File == nil || s.Stat.Size == 0 || s.Version.By(r.Author.Session) || r.Identified() && r.actor().MayWrite(s.View()).Allowed() ||
		r.gitHasIt(s) || r.Rights.Classifier.File(file).Class == gate.Scratch {
		return nil
	}
	// This holds in every gate mode, and ESTALE would ask for a plain retry.
	r.notices = append(r.notices, announcement{refusal.At(code, file, fmt.Sprintf(
		"has not been read, and cannot be kept for undo: %s. Ask the user to make room, or if it may be lost, read it (head -c1 %s) and retry.",
		why, r.wording().Typed(file))), api.Refused})
	return errno
}

// willEdit keeps what an edit is about to destroy.
func (r *request) willEdit(s subject, h *Handle, e edit) error {
	empties := e.kind == truncate && e.size == 0
	if ed := s.Editing; ed != nil && (ed.Session != r.Session || empties && ed.Opener != &h.Opener ||
		ed.Edit != nil && (ed.Left.Size != s.Stat.Size || ed.Left.Mtime != s.Stat.Mtim.Nano())) {
		r.w.endEdit(s.File)
	}
	from, to := e.from, e.to
	switch {
	case e.kind == truncate:
		from, to = e.size, math.MaxInt64
	case e.kind == plainWrite && !e.write.Append:
		from, to = e.write.Offset, e.write.Offset+int64(len(e.write.Data))
	}
	if s.Paths == nil && (s.Editing == nil || s.Editing.Edit != nil && s.Editing.Unsaved(from, to) > 0) {
		s.Paths = r.w.tree.Paths(h.Node)
	}
	if s.Editing == nil {
		if err := r.beginEdit(s, h, empties, from < min(to, s.Stat.Size)); err != nil {
			return err
		}
	}
	ed := s.Editing.Edit
	if ed == nil || ed.Unsaved(from, to) == 0 {
		return nil
	}
	err := r.fits(ed.Unsaved(from, to))
	if err == nil {
		err = r.w.history.store.Save(ed, s.FD, from, to)
	}
	if err != nil {
		if err = r.mayLose(s, s.Paths[0], err); err == nil || e.write.Writeback {
			ed.Forgo()
			r.notices, err = nil, nil
		}
	}
	return err
}

func (r *request) beginEdit(s subject, h *Handle, empties, overwrites bool) error {
	ed := &versions.Editing{Session: r.Session, Opener: &h.Opener}
	if i := slices.IndexFunc(s.Paths, func(file string) bool { return s.Stat.Nlink > 0 && r.keeps(file, s.Stat.Mode) }); i >= 0 {
		record := r.record(history.Write, s.Paths[i], stateOf(s.FD, s.Stat))
		if size := s.Stat.Size; empties || size == 0 || size <= wholeAlways && overwrites || size <= wholeOnce && !s.Copied {
			if _, err := r.archive(s, record, history.Source{FD: s.FD}); err != nil {
				return err
			}
			s.Copied = true
		} else {
			record.Before.Kept = history.Patched
			r.note(record)
		}
		ed.Edit = history.Editing(record)
	}
	s.Editing = ed
	edited(s)
	return nil
}

// beginNew records a file that the caller has just made, and holds open.
func (r *request) beginNew(s subject, h *Handle) {
	s.Editing, s.Copied, s.Archived = &versions.Editing{Session: r.Session, Opener: &h.Opener}, false, false
	if r.keeps(s.Paths[0], s.Stat.Mode) {
		record := r.record(history.Create, s.Paths[0], history.State{})
		record.After, record.Offset = stateOf(s.FD, s.Stat), history.Opened
		r.note(record)
		s.Editing.Edit = history.Editing(record)
		edited(s)
	}
}

// edited follows each change that belongs to the file's edit.
func edited(s subject) {
	if s.Editing != nil && s.Editing.Edit != nil {
		s.Editing.Left = stateOf(s.FD, s.Stat)
	}
}

// endEdit records what the edit left. The caller holds the file's lock.
func (w *Workspace) endEdit(f *versions.File) {
	if f == nil || f.Editing == nil {
		return
	}
	if ed := f.Editing.Edit; ed != nil {
		if sum, ok := f.Version.Hash(); ok && f.Stamp.Size == ed.Left.Size && f.Stamp.Mtime == ed.Left.Mtime {
			ed.Left.Sum = history.Sum(sum)
		}
		w.history.store.Finish(ed)
	}
	f.Editing = nil
}

// leaveEdit ends the edit once its session has no way left to write.
func (h *Handle) leaveEdit() {
	if ed := h.file.Editing; ed != nil && !slices.ContainsFunc(h.file.Writers, func(other *versions.Opener) bool { return other.Caller.Session == ed.Session }) {
		h.w.endEdit(h.file)
	}
}

// altering returns what records a change of attributes, once it is made.
func (r *request) altering(s subject) (done func()) {
	if s.File != nil && s.Editing != nil && s.Editing.Session == r.Session {
		return func() { edited(s) }
	}
	r.w.endEdit(s.File)
	before := stateOf(s.FD, s.Stat)
	return func() {
		after := stateOf(s.FD, s.Stat)
		if s.File == nil {
			after.Mtime = before.Mtime // only a file is known again by its time
		}
		if after != before && s.Stat.Nlink > 0 && r.keeps(s.Paths[0], s.Stat.Mode) {
			record := r.record(history.Alter, s.Paths[0], before)
			record.After = after
			r.note(record)
		}
	}
}
