package workspace

import (
	"slices"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/versions"
)

// grant is how the gate allows a write.
type grant uint8

const (
	outright grant = iota
	// asUngated: the gate does not apply to the file.
	asUngated
	// asEdit: the caller has no current observation, and this is an edit or an append.
	asEdit
	// untilWritten: the caller's read was provisional, so the content to come decides.
	untilWritten
	// toOpenOnly: the caller has not read this version. Its first write is judged again.
	toOpenOnly
)

// mayWrite judges a change in place: an open, an edit, or the question of `guardfs why`.
func (r *Request) mayWrite(in *intent) error {
	switch {
	case in.edit.kind != noEdit:
		return r.mayEdit(in)
	case in.handle != nil:
		return r.mayOpenToWrite(in)
	}
	ruling, err := r.ruleWrite(in)
	if err != nil {
		return err
	}
	return r.enforceWrite(in.subject, ruling.Verdict)
}

// mayOpenToWrite refuses an open that means to change the file. Any other is
// judged at its first write: touch and lock files open files and write nothing.
func (r *Request) mayOpenToWrite(in *intent) error {
	s, h := in.subject, in.handle
	appends := h.flags.has(unix.O_APPEND) && !h.flags.has(unix.O_TRUNC)
	if !appends {
		s.Verify()
	}
	ruling, err := r.ruleWrite(in)
	if err != nil {
		return err
	}
	if h.names != nil && s.Stat.Nlink > 0 && r.Gated(s.Paths) {
		ruling.Verdict = deleted
	}
	changes := h.flags.has(unix.O_TRUNC) || appends && h.flags.access() == unix.O_WRONLY
	switch {
	case ruling.Allowed():
		in.grant = ruling.grant
	case appends && r.mayAppend(s, ruling.Verdict):
		in.grant = toOpenOnly
	case ruling.Reason.ByContent():
		in.grant, in.verdict = untilWritten, ruling.Verdict
	case changes && (s.Stat.Size > 0 || ruling.Reason == gate.Unfinished || r.Rights.Policy.Gate.Mode == gate.Warn):
		return r.enforceWrite(s, ruling.Verdict)
	default:
		in.grant = toOpenOnly
	}
	return nil
}

// mayAppend reports whether an append passes in spite of the verdict.
func (r *Request) mayAppend(s subject, verdict gate.Verdict) bool {
	return !verdict.Allowed() && verdict.Reason != gate.Deleted && r.Identified() && r.Actor().MayAppend(s.View())
}

// mayEdit judges a change through an open handle.
func (r *Request) mayEdit(in *intent) error {
	s, h := in.subject, in.handle
	switch {
	case h.Standing == versions.Ungated || in.edit.write.Writeback:
		return nil
	case s.Changer == nil && !r.Tried(tree.CatchUpWithWatcher) && !r.w.tree.LeadsTo(s.Paths[0], s.ID):
		return tree.ErrGone // the watcher may not have seen a rename outside yet
	case r.movedAway(s, h) && r.Gated(s.Paths):
		return r.refuse(r.explain(s, deleted))
	case h.Version == s.Version && h.covers(in.edit) && !s.OrphanedFor(r.Session):
		return nil
	case h.truncation != nil:
		return r.mayEditProvisionally(in, h.truncation.verdict)
	}
	ruling, err := r.ruleWrite(in)
	if err != nil {
		return err
	}
	if in.edit.write.Append && r.mayAppend(s, ruling.Verdict) {
		in.grant = asEdit
		return nil
	} else if ruling.Reason.ByContent() {
		return r.mayEditProvisionally(in, ruling.Verdict)
	}
	in.grant = ruling.grant
	if err = r.enforceWrite(s, ruling.Verdict); err != nil && h.reads() {
		// A read through this descriptor must count, so that a retry can pass.
		h.needsRead.Store(true)
	}
	return err
}

// movedAway reports whether someone else has put another file, or none, at a
// name that the handle was opened by. Its holder would write to the wrong one.
func (r *Request) movedAway(s subject, h *Handle) bool {
	now := r.w.tree.Names(h.Node)
	if s.Changer == r.Session || r.Rights.Policy.Gate.Mode != gate.Enforce {
		h.names = now
	}
	return slices.ContainsFunc(h.names, func(name Name) bool { return !slices.Contains(now, name) })
}
