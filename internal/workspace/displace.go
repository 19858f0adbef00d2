package workspace

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/replace"
	"guardfs/internal/disk/tree"
	"guardfs/internal/history/journal"
	"guardfs/internal/history/recorder"
	"guardfs/internal/versions"
)

// How a file's content is destroyed, for the mount and for Apply alike: it is kept,
// and then taken away only if it is still what was checked and kept.

// maxRaces is how often a session's change starts again because the file changed
// under it. The gate refuses it long before, if it applies.
const maxRaces = 3

// careful reports whether the displaced file is to be checked as it goes.
func (r *Request) careful(kept *recorder.Pending) bool {
	return kept.Displaced.File != nil && (r.races < maxRaces || r.as != "")
}

// raced starts a session's change again if something outside came between.
func (r *Request) raced(err error) error {
	if err != replace.ErrChanged && err != replace.ErrOpen {
		return err
	}
	r.races++
	return r.Later(func() {})
}

// unlink keeps what is at a name, and removes it. The caller finishes kept.
func (r *Request) unlink(kept *recorder.Pending, s subject, at replace.At, flags int) error {
	offered := at // for the history to take
	if flags != 0 || r.races >= maxRaces {
		offered = replace.At{}
	}
	if err := kept.WillRemove(journal.Remove, s, offered); err != nil {
		return err
	}
	if to := kept.Displaced.MoveTo; to.Name != "" {
		err := replace.RemoveTo(at, to, kept.Displaced.Old)
		switch err {
		case nil, replace.ErrChanged, replace.ErrOpen:
			return err
		case unix.EXDEV:
			kept.CannotMove()
		}
		// A copy may still do, and an unlink has the true error.
		kept.Finish(err)
		if err := kept.WillRemove(journal.Remove, s, replace.At{}); err != nil {
			return err
		}
	}
	if flags == 0 && r.careful(kept) {
		return r.w.stage.Remove(at, kept.Displaced.Old)
	}
	return unix.Unlinkat(at.Dir, at.Name, flags)
}

// renameKept is the rename itself. It replaces nothing but what was checked.
func (r *Request) renameKept(kept *recorder.Pending, source, target *end, flags uint) error {
	from, to := source.at(), target.at()
	switch {
	case target.entry == nil && flags&unix.RENAME_NOREPLACE == 0:
		if err := replace.Move(from, to, flags); err != unix.EEXIST {
			return err
		}
		return tree.ErrGone
	case flags != 0 || source.isDir() || !r.careful(kept):
		return unix.Renameat2(from.Dir, from.Name, to.Dir, to.Name, flags)
	case source.File != nil:
		replace.StartWriteback(source.FD)
	}
	err := replace.Over(from, to, kept.Displaced.Old)
	if err != nil {
		source.DiscountCtime()
	}
	return r.raced(err)
}

const (
	// excludedUpTo is the largest file that outside programs are kept out of during a write.
	excludedUpTo = 1 << 20
	// An edit waits once for others to close it: for programs outside this long, unless
	// they have just changed it, and in that case for handles on the mount too.
	handlePatience              = 50 * time.Millisecond
	openerPatience, openerPause = 5 * time.Millisecond, 250 * time.Microsecond
)

// closePatience is how long an edit waits for the file's other handles to close.
// Another writer may be waiting in the kernel for this very edit, and then cannot.
func (h *Handle) closePatience() time.Duration {
	if slices.ContainsFunc(h.file.Writers, func(o *versions.Opener) bool { return o != &h.Opener }) {
		return releasePatience
	}
	return handlePatience
}

// excludeOutside keeps an editor's save from coming between the check and a write
// in place, where it would be overwritten unseen. If it reports true, call filestate.Admit.
func (r *Request) excludeOutside(s subject, h *Handle, e edit) (bool, error) {
	ed := s.Editing
	if !ed.Guarded || s.Stat.Size > excludedUpTo || e.write.Writeback || e.write.Append {
		return false, nil
	}
	patience, excluded := openerPatience, false
	if s.Contended() {
		patience = writerPatience
	}
	switch {
	case ed.Shared:
	case !h.sharesFile():
		err := filestate.Exclude(s.FD)
		for waited := time.Duration(0); err == unix.EAGAIN && waited < patience && s.Unchanged(); waited += openerPause {
			time.Sleep(openerPause)
			err = filestate.Exclude(s.FD)
		}
		excluded, ed.Shared = err == nil, err != nil && s.Unchanged()
	// The other handles need the file's lock to close. A provisional read would not last for a second try.
	case s.Contended() && h.Standing == versions.Gated && r.Pause(writerPause, h.closePatience()):
		return false, tree.ErrLater
	default:
		ed.Shared = s.Contended()
	}
	// Keeping the old content took a while.
	if s.Unchanged() || r.races >= maxRaces {
		return excluded, nil
	} else if excluded {
		filestate.Admit(s.FD)
	}
	return false, r.raced(replace.ErrChanged)
}
