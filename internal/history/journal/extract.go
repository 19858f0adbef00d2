package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
)

var (
	errNotKept = errors.New("its earlier content was not kept, or has been pruned")
	errDamaged = errors.New("its earlier content is damaged in the history")
	errBroken  = errors.New("only the overwritten parts of it were kept, and the rest has changed since or is still being written")
)

// Live is where the file that a record met may be now.
type Live struct {
	Root *containment.Root
	Path string
}

// Inlined returns content from the journal, if a sound copy is there.
func (b *Reader) Inlined(s filestate.State) ([]byte, bool) {
	if !s.Sum.Known() || s.Size > InlineLimit {
		return nil, false
	}
	b.Need(sumKey(s.Sum), 0)
	for _, at := range b.blobs[s.Sum] {
		data := make([]byte, s.Size)
		if _, err := at.file.ReadAt(data, at.offset); err == nil && filestate.SumOf(data) == s.Sum {
			return data, true
		}
	}
	return nil, false
}

// openKept opens a file of the store. A linked one still has its own mode.
func (s *Store) openKept(name string) (*os.File, error) {
	f, err := s.root.OpenFile(name, unix.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrPermission) && s.root.Chmod(name, 0o600) == nil {
		return s.root.OpenFile(name, unix.O_NONBLOCK, 0)
	}
	return f, err
}

// openWhole opens and checks the file of the store that has this content.
func (b *Reader) openWhole(s State) (f *os.File, name string, err error) {
	failure := errNotKept
	if s.Held == 0 && s.Size <= InlineLimit {
		failure = errDamaged // it was written inline
	}
	for _, name := range []string{objectDir + "/" + s.Sum.String(), heldDir + "/" + s.Held.name()} {
		if lent := b.lent[name]; lent != nil {
			f, err = os.Open(containment.ProcPath(int(lent.Fd())))
		} else {
			f, err = b.store.openKept(name)
		}
		if err != nil {
			continue
		}
		now, err := filestate.Describe(int(f.Fd()))
		if err == nil && now.Size == s.Size && (s.Sum.Matches(int(f.Fd()), s.Size) || !s.Sum.Known() && now.Mtime == s.Mtime) {
			return f, name, nil
		}
		f.Close()
		failure = errDamaged
	}
	return nil, "", failure
}

// whole writes content that was kept whole into an empty file.
func (b *Reader) whole(s State, to *os.File) error {
	if s.Size == 0 {
		return nil
	}
	if data, ok := b.Inlined(s.State); ok {
		_, err := to.WriteAt(data, 0)
		return err
	}
	f, _, err := b.openWhole(s)
	if err != nil {
		return err
	}
	defer f.Close()
	return filestate.Copy(int(to.Fd()), int(f.Fd()), s.Size)
}

// Lend returns the store's own file with the content of r.Before, if the disk has
// no room to spare for a copy and the file can be linked beside the one behind
// fd. Done gives it up if the workspace has taken it.
func (b *Reader) Lend(r *Record, fd int) (f *os.File, done func(taken bool)) {
	if r.Before.Kept != Whole || r.Before.Size <= InlineLimit || b.store.HasRoomToCopy(r.Before.Allocated()) ||
		!filestate.Linkable(int(b.store.held.Fd()), fd) {
		return nil, nil
	}
	f, name, err := b.openWhole(r.Before)
	if err != nil {
		return nil, nil
	}
	// Two files with equal content must not become one.
	own, err := os.Open(containment.ProcPath(int(f.Fd())))
	if b.lent[name] != nil || err != nil {
		f.Close()
		own.Close()
		return nil, nil
	}
	if b.lent == nil {
		b.lent = map[string]*os.File{}
	}
	b.lent[name] = own
	return f, func(taken bool) {
		if taken {
			_ = b.store.root.Remove(name) // if it stays, its sum shows a later write
		} else {
			_ = filestate.SetMtime(int(own.Fd()), r.Before.Mtime) // one that is not hashed yet is known by it
		}
	}
}

// Extract writes the content of r.Before into an empty file.
func (b *Reader) Extract(r *Record, live Live, to *os.File) (err error) {
	switch r.Before.Kept {
	case NotKept:
		return errNotKept
	case Whole:
		if err = b.whole(r.Before, to); err == errNotKept {
			if _, gone := copyLive(live, r.Before.State, false, to); gone == nil {
				return nil // it was lent, and is still there
			}
		}
		return err
	case Delta:
		err = b.redo(r, to)
	case Patched:
		if base := b.baseOf(r); base == nil || b.Extract(base, live, to) != nil {
			if err = to.Truncate(0); err == nil {
				err = b.rewind(r, live, to)
			}
		}
	}
	if err == nil && r.Before.Sum.Known() && !r.Before.Sum.Matches(int(to.Fd()), r.Before.Size) {
		return errBroken
	}
	return err
}

// Unchecked reports whether Extract had to cut an append off a file whose time has
// changed since, with no sum for the rest. That may not be what r met.
func (b *Reader) Unchecked(r *Record) bool { return b.unchecked[r.ID] && !r.Before.Sum.Known() }

// baseOf returns the record that r's Offset names, unless it has been pruned.
func (b *Reader) baseOf(r *Record) *Record {
	if id := ID(r.Offset); id != 0 && id < r.ID {
		for base := range b.Later(r.Before.Ino, id-1) {
			if base.ID == id {
				return base
			}
			break
		}
	}
	return nil
}

// redo goes back to content that was kept whole, then forward by the deltas.
func (b *Reader) redo(r *Record, to *os.File) error {
	var deltas []*Record
	for ; r != nil && r.Before.Kept == Delta; r = b.baseOf(r) {
		deltas = append(deltas, r)
	}
	if r == nil || r.Before.Kept != Whole {
		return errNotKept
	}
	err := b.whole(r.Before, to)
	for _, delta := range slices.Backward(deltas) {
		if err == nil && b.FollowUp(delta.ID, Patch) == nil {
			return errNotKept
		} else if err == nil {
			err = b.patch(delta, to)
		}
	}
	return err
}

// rewind follows the inode to content that is known in full, then goes back by the patches.
func (b *Reader) rewind(r *Record, live Live, to *os.File) error {
	var edits []*Record
	at, moved, appended, found := r.Before.State, live, false, false
	for next := range b.Later(at.Ino, r.ID-1) {
		met := next.Before.State
		if !met.Unmodified(at) && (!met.SameInode(at) || next.Op == Snapshot) {
			continue // another device's file, or a copy that was late
		} else if !met.Unmodified(at) && (met.Size != at.Size || !at.Sum.Known() || at.Sum != met.Sum) {
			if met.Size != at.Size || !appended {
				return errBroken
			}
			b.unchecked[r.ID] = true
		}
		if kept := next.Before.Kept; kept == Whole || kept == Delta {
			if found = b.Extract(next, live, to) == nil; found {
				break
			} else if err := to.Truncate(0); err != nil {
				return err
			}
		}
		switch closed := b.FollowUp(next.ID, Closed); {
		case next.Op == Alter:
			at.Mtime = next.After.Mtime
		case next.Op == Rename && next.Path == moved.Path:
			moved.Path = next.To
		case next.Op != Write:
		case closed == nil:
			return errBroken
		case next.Before.Kept != Patched || closed.Offset != int64(len(b.FollowUps(next.ID))-1):
			return errNotKept
		default:
			edits, at, appended = append(edits, next), closed.After.State, closed.Before.Sum.Known()
		}
	}
	if !found {
		same, err := copyLive(live, at, appended, to)
		if err != nil {
			same, err = copyLive(moved, at, appended, to)
		}
		if err != nil {
			return err
		} else if !same {
			b.unchecked[r.ID] = true
		}
	}
	for _, edit := range slices.Backward(edits) {
		if closed := b.FollowUp(edit.ID, Closed); closed.Before.Sum.Known() && !closed.TailIsIn(int(to.Fd())) {
			return errBroken
		}
		if err := b.patch(edit, to); err != nil {
			return err
		}
	}
	return nil
}

// TailIsIn reports, for the Closed record of an append, whether a file still has
// the appended bytes in their place.
func (r *Record) TailIsIn(fd int) bool {
	sum, err := filestate.HashRange(fd, r.After.Size-r.Before.Size, r.After.Size)
	return err == nil && sum == r.Before.Sum
}

// patch applies r's patches, and gives the file the size of r.Before.
func (b *Reader) patch(r *Record, to *os.File) error {
	for _, patch := range slices.Backward(b.FollowUps(r.ID)) {
		var err error
		if patch.Op != Patch {
			continue
		} else if patch.Before.Kept == NotKept {
			err = punch(int(to.Fd()), patch.Offset, patch.Offset+patch.Before.Size)
		} else if data, ok := b.Inlined(patch.Before.State); ok {
			_, err = to.WriteAt(data, patch.Offset)
		} else {
			err = errDamaged
		}
		if err != nil {
			return err
		}
	}
	return to.Truncate(r.Before.Size)
}

// punch makes a stretch of a file read as zeros.
func punch(fd int, from, to int64) error {
	if unix.Fallocate(fd, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, from, to-from) == nil {
		return nil
	}
	zeros := make([]byte, patchLimit)
	return filestate.Extents(fd, from, to, func(at, end int64) error {
		for at < end {
			n, err := unix.Pwrite(fd, zeros[:min(patchLimit, end-at)], at)
			if err != nil {
				return err
			}
			at += int64(n)
		}
		return nil
	})
}

// copyLive copies the workspace's file if it is the same as the wanted one. If the
// caller will check what was appended to it, it need only be that inode, of that size.
func copyLive(live Live, want filestate.State, appended bool, to *os.File) (same bool, _ error) {
	f, err := live.Root.OpenFile(live.Path)
	if err != nil {
		return false, errBroken
	}
	defer f.Close()
	fd := int(f.Fd())
	now, err := filestate.Describe(fd)
	if err != nil || !now.IsFile() || now.Size != want.Size {
		return false, errBroken
	}
	if same = now.Unmodified(want) || want.Sum.Matches(fd, now.Size); !same && (!appended || want.Sum.Known() || !now.SameInode(want)) {
		return false, errBroken
	}
	err = filestate.Copy(int(to.Fd()), fd, want.Size)
	if again, _ := filestate.Describe(fd); !again.Unmodified(now) {
		err = errBroken
	}
	if err != nil {
		_ = to.Truncate(0) // the caller has the first error
	}
	return same, err
}

// Extracted returns a nameless file with the content of r.Before.
func (b *Reader) Extracted(r *Record, live Live) (*os.File, error) {
	if r.Before.Kept == Whole && r.Before.Size > InlineLimit {
		if f, _, err := b.openWhole(r.Before); err == nil {
			return f, nil
		}
	}
	name := heldDir + "/" + b.store.next().name() + unfinished
	f, err := b.store.root.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, fmt.Errorf("it cannot be unpacked: %w", api.Cause(err))
	}
	_ = b.store.root.Remove(name) // or else pruning does
	if err := b.Extract(r, live, f); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// SumBefore returns the sum of the content of r.Before, if it can be had.
func (b *Reader) SumBefore(r *Record, live Live) filestate.Sum {
	if !r.Before.Sum.Known() {
		if f, err := b.Extracted(r, live); err == nil {
			defer f.Close()
			if sum, err := filestate.Hash(int(f.Fd()), r.Before.Size); err == nil {
				return sum
			}
		}
	}
	return r.Before.Sum
}
