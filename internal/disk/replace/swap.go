package replace

import (
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
)

// Old is what a change takes away. It is no directory.
type Old struct {
	filestate.State
	// Unshared, unless it is -1, has the file open for reading alone. A process
	// that has it open for writing then stops the change, with ErrOpen.
	Unshared int
}

func (old Old) hasWriter() bool {
	return old.Unshared >= 0 && filestate.Unwritten(old.Unshared) == unix.EAGAIN
}

// isAt checks the file after it has lost its name. A writer that has left by
// the first look shows in the second.
func (old Old) isAt(at At) error {
	if old.hasWriter() {
		return ErrOpen
	}
	var st unix.Stat_t
	err := unix.Fstatat(at.Dir, at.Name, &st, unix.AT_SYMLINK_NOFOLLOW)
	// overlayfs renumbers a file with several names when a rename copies it up.
	if err != nil || st.Ino != old.Ino && old.Links < 2 || st.Mode&unix.S_IFMT != old.Kind() || st.Size != old.Size || st.Mtim.Nano() != old.Mtime {
		return ErrChanged
	}
	return nil
}

// inode returns the number of what has the name, or 0.
func (at At) inode() uint64 {
	var st unix.Stat_t
	_ = unix.Fstatat(at.Dir, at.Name, &st, unix.AT_SYMLINK_NOFOLLOW)
	return st.Ino
}

func rename(from, to At, flags uint) error {
	return unix.Renameat2(from.Dir, from.Name, to.Dir, to.Name, flags)
}

// exchange swaps two names. inotify reports an arrival at to last, so that a
// watcher does not take the file for gone.
func exchange(from, to At) error { return rename(to, from, unix.RENAME_EXCHANGE) }

// Move renames, with those flags, unless something is at the new name.
func Move(from, to At, flags uint) error {
	err := rename(from, to, flags|unix.RENAME_NOREPLACE)
	if err != unix.EINVAL {
		return err
	}
	// The file system may lack the flag.
	if to.inode() != 0 {
		return unix.EEXIST
	}
	return rename(from, to, flags)
}

// StartWriteback does for a file what ext4 does when a plain rename replaces
// another with it, so that a power cut does not leave it empty. It does not wait.
func StartWriteback(fd int) {
	if readable, err := containment.Reopen(fd, unix.O_RDONLY|unix.O_NONBLOCK); err == nil {
		_ = unix.SyncFileRange(readable, 0, 0, unix.SYNC_FILE_RANGE_WRITE) // it is a courtesy
		unix.Close(readable)
	}
}

// Over renames a file onto old. If anything else is there by then, both names
// stay as they are, and the error is ErrChanged or ErrOpen.
func Over(from, to At, old Old) error {
	ours := from.inode()
	if exchange(from, to) == nil {
		conflict := old.isAt(from)
		if conflict == nil && unix.Unlinkat(from.Dir, from.Name, 0) == nil {
			return nil
		}
		if err := exchangeBack(from, to, ours); err != nil {
			return err
		} else if conflict != nil {
			return conflict
		}
	}
	// The file system lacks the flag, or a plain rename has the true error.
	if err := old.isAt(to); err != nil {
		return err
	}
	return rename(from, to, 0)
}

// exchangeBack takes an exchange back. If someone has replaced our file
// meanwhile, theirs is the newest and keeps the name.
func exchangeBack(from, to At, ours uint64) error {
	switch err := exchange(from, to); {
	case err == unix.ENOENT: // someone has moved ours away
		return Move(from, to, 0)
	case err != nil:
		return err
	}
	if now := from.inode(); now != 0 && now != ours {
		return exchange(from, to)
	}
	return nil
}

// RemoveTo takes old away from its name, by moving it to a name outside the
// workspace. The errors are those of Over.
func RemoveTo(at, to At, old Old) error {
	if err := rename(at, to, 0); err != nil {
		return err
	}
	return putBackUnless(old, to, at)
}

func putBackUnless(old Old, aside, at At) error {
	conflict := old.isAt(aside)
	if conflict != nil {
		_ = Move(aside, at, 0) // if the name is taken, a later save has overtaken this one
	}
	return conflict
}

// Remove unlinks old. The errors are those of Over.
func (s *Stage) Remove(at At, old Old) error {
	aside, err := s.name(at, func(to At) error { return rename(at, to, 0) })
	if err == nil {
		defer aside.discard()
		return putBackUnless(old, aside.At, at)
	}
	// A full disk may have no room for another name, or an unlink has the true error.
	if err := old.isAt(at); err != nil {
		return err
	}
	return unix.Unlinkat(at.Dir, at.Name, 0)
}
