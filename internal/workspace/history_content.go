package workspace

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/history"
	"guardfs/internal/session"
)

// Before a change in place, a file is kept whole only if that is cheap. Otherwise
// just the overwritten blocks are, so an append keeps nothing at all.
const (
	wholeAlways = 16 << 10
	wholeOnce   = 1 << 20
)

// editing is a session's run of changes to a file in place.
type editing struct {
	// Edit is nil if the changes are not recorded.
	*history.Edit
	session *session.Session
	opener  *Handle
}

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
	if s.file != nil {
		err = r.fits(s.st.Size)
	}
	if err == nil {
		if s.st.Mode&unix.S_IRUSR == 0 {
			defer s.discountKeeping()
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
	case errors.Is(cause, unix.EMFILE) && !r.freed:
		r.freed = true // removed files hold descriptors for a moment
		return r.later(func() { r.w.tree.AwaitFreed() })
	case errors.Is(cause, unix.EMFILE):
		return unix.EMFILE
	default:
		r.unkept(cause)
		return nil
	}
	if s.file == nil || s.st.Size == 0 || s.version.By(r.Author.Session) || r.Identified() && r.actor().MayWrite(s.view()).Allowed() ||
		r.gitHasIt(s) || r.Rights.Classifier.File(file).Class == gate.Scratch {
		return nil
	}
	// This holds in every gate mode, and ESTALE would ask for a plain retry.
	r.notices = append(r.notices, refusal{problem(code, file, fmt.Sprintf(
		"has not been read, and cannot be kept for undo: %s. Ask the user to make room, or if it may be lost, read it (head -c1 %s) and retry.",
		why, r.typed(file))), api.Refused})
	return errno
}

// willEdit keeps what an edit is about to destroy.
func (r *request) willEdit(s subject, h *Handle, e edit) error {
	empties := e.truncates && e.size == 0
	if ed := s.editing; ed != nil && (ed.session != r.Session || empties && ed.opener != h ||
		ed.Edit != nil && (ed.Left.Size != s.st.Size || ed.Left.Mtime != s.st.Mtim.Nano())) {
		r.w.endEdit(s.file)
	}
	from, to := e.from, e.to
	switch {
	case e.truncates:
		from, to = e.size, math.MaxInt64
	case e.write != nil && !e.write.Append:
		from, to = e.write.Offset, e.write.Offset+int64(len(e.write.Data))
	}
	if s.paths == nil && (s.editing == nil || s.editing.Edit != nil && s.editing.Unsaved(from, to) > 0) {
		s.paths = r.w.tree.Paths(h.Node)
	}
	if s.editing == nil {
		if err := r.beginEdit(s, h, empties, from < min(to, s.st.Size)); err != nil {
			return err
		}
	}
	ed := s.editing.Edit
	if ed == nil || ed.Unsaved(from, to) == 0 {
		return nil
	}
	err := r.fits(ed.Unsaved(from, to))
	if err == nil {
		err = r.w.history.store.Save(ed, s.fd, from, to)
	}
	if err != nil {
		if err = r.mayLose(s, s.paths[0], err); err == nil || e.write != nil && e.write.Writeback {
			ed.Forgo()
			r.notices, err = nil, nil
		}
	}
	return err
}

func (r *request) beginEdit(s subject, h *Handle, empties, overwrites bool) error {
	ed := &editing{session: r.Session, opener: h}
	if i := slices.IndexFunc(s.paths, func(file string) bool { return s.st.Nlink > 0 && r.keeps(file, s.st.Mode) }); i >= 0 {
		record := r.record(history.Write, s.paths[i], stateOf(s.fd, s.st))
		if size := s.st.Size; empties || size == 0 || size <= wholeAlways && overwrites || size <= wholeOnce && !s.copied {
			if _, err := r.archive(s, record, history.Source{FD: s.fd}); err != nil {
				return err
			}
			s.copied = true
		} else {
			record.Before.Kept = history.Patched
			r.note(record)
		}
		ed.Edit = history.Editing(record)
	}
	s.editing = ed
	s.edited()
	return nil
}

// beginNew records a file that the caller has just made, and holds open.
func (r *request) beginNew(s subject, h *Handle) {
	s.editing, s.copied, s.archived = &editing{session: r.Session, opener: h}, false, false
	if r.keeps(s.paths[0], s.st.Mode) {
		record := r.record(history.Create, s.paths[0], history.State{})
		record.After, record.Offset = stateOf(s.fd, s.st), history.Opened
		r.note(record)
		s.editing.Edit = history.Editing(record)
		s.edited()
	}
}

// edited follows each change that belongs to the file's edit.
func (s subject) edited() {
	if s.editing != nil && s.editing.Edit != nil {
		s.editing.Left = stateOf(s.fd, s.st)
	}
}

// endEdit records what the edit left. The caller holds the file's lock.
func (w *Workspace) endEdit(f *file) {
	if f == nil || f.editing == nil {
		return
	}
	if ed := f.editing.Edit; ed != nil {
		if sum, ok := f.version.Hash(); ok && f.stamp.Size == ed.Left.Size && f.stamp.Mtime == ed.Left.Mtime {
			ed.Left.Sum = history.Sum(sum)
		}
		w.history.store.Finish(ed)
	}
	f.editing = nil
}

// leaveEdit ends the edit once its session has no way left to write.
func (h *Handle) leaveEdit() {
	if ed := h.file.editing; ed != nil && !slices.ContainsFunc(h.file.writers, func(other *Handle) bool { return other.caller.Session == ed.session }) {
		h.w.endEdit(h.file)
	}
}

// altering returns what records a change of attributes, once it is made.
func (r *request) altering(s subject) (done func()) {
	if s.file != nil && s.editing != nil && s.editing.session == r.Session {
		return s.edited
	}
	r.w.endEdit(s.file)
	before := stateOf(s.fd, s.st)
	return func() {
		after := stateOf(s.fd, s.st)
		if s.file == nil {
			after.Mtime = before.Mtime // only a file is known again by its time
		}
		if after != before && s.st.Nlink > 0 && r.keeps(s.paths[0], s.st.Mode) {
			record := r.record(history.Alter, s.paths[0], before)
			record.After = after
			r.note(record)
		}
	}
}
