package recorder

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/history/journal"
	"guardfs/internal/rules/policy"
	"guardfs/internal/versions"
)

// large is the size from which content must also fit the disk.
const large = 1 << 20

// fits says why that many more bytes of a file cannot be kept, if they cannot.
// Vacates is set if the file gives up its own room on the store's disk.
func (a Author) fits(s versions.Locked, size int64, vacates bool) error {
	switch {
	case size == 0 || a.As != "":
		return nil
	case size > int64(a.Caller.Rights.Policy.History.MaxFileMiB)<<20:
		return unix.EFBIG
	case a.store.Full():
		return journal.ErrFull
	case size < large:
		return nil
	}
	var freed int64
	if vacates && a.store.Beside(s.Stat.Dev) {
		freed = size
	}
	share := a.store.DiskShareAfter(freed)
	// No undo of the session needs what it made itself, so that gives way sooner.
	if s.Version.By(a.Caller.Author.Session) && s.Born {
		share /= 4
	}
	if size > share {
		return unix.ENOSPC
	}
	return nil
}

// Veto judges destroying all of a file's content, if that cannot be kept.
func (a Author) Veto(s versions.Locked) error {
	if s.File == nil || a.store == nil {
		return nil
	}
	err := a.fits(s, filestate.Of(s.FD, s.Stat).Allocated(), true)
	if err == nil || !a.keeps(s.Paths[0], s.Stat.Mode) {
		return nil
	}
	return a.Judge.MayLose(s, s.Paths[0], err)
}

// NoRoom explains a failure to keep content that is for want of room. Only such a
// one refuses a change: a damaged store must not block the workspace.
func NoRoom(cause error, limits policy.History) (code gate.Code, errno unix.Errno, why string) {
	switch {
	case cause == unix.EFBIG:
		return gate.TooLarge, unix.EFBIG, fmt.Sprintf("it is over history.max_file_mib (%d)", limits.MaxFileMiB)
	case cause == journal.ErrFull:
		return gate.TooLarge, unix.ENOSPC, fmt.Sprintf("the last hour's changes alone fill history.max_mib (%d)", limits.MaxMiB)
	case errors.Is(cause, unix.ENOSPC) || errors.Is(cause, unix.EDQUOT):
		return gate.IOError, unix.ENOSPC, "the disk under $XDG_STATE_HOME is full"
	}
	return "", 0, ""
}

// archive keeps a file whole and writes its record, or refuses the change.
func (a Author) archive(s versions.Locked, r *journal.Record, src journal.Source) (taken journal.Taken, err error) {
	if s.File != nil {
		err = a.fits(s, r.Before.Allocated(), true)
	}
	if err == nil {
		if taken, err = a.store.Keep(r, src); err == nil || a.As != "" {
			return taken, err
		}
	}
	if err = a.Judge.MayLose(s, r.Path, err); err == nil {
		err = a.note(r)
	}
	return journal.Copied, err
}

// openToKeep opens a file to read its old content. Without leave to, it gives -1.
func openToKeep(s versions.Locked) (int, error) {
	if s.Stat.Mode&unix.S_IRUSR == 0 {
		defer s.DiscountCtime()
	}
	fd, err := journal.OpenToKeep(s.FD)
	if err == unix.EACCES || err == unix.EPERM {
		return -1, nil
	}
	return fd, err
}
