package history

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
)

var (
	errNotKept = errors.New("its earlier content was not kept, or has been pruned")
	errDamaged = errors.New("its earlier content is damaged in the history")
	errBroken  = errors.New("only the overwritten parts of it were kept, and the rest has changed since or is still being written")
)

// sumOf hashes the first size bytes of a file.
func sumOf(f io.ReaderAt, size int64) (Sum, error) {
	buf := buffers.Get().(*[inlineLimit + 1]byte)
	defer buffers.Put(buf)
	hasher := xxh3.New()
	n, err := io.CopyBuffer(hasher, io.NewSectionReader(f, 0, size), buf[:inlineLimit])
	if err == nil && n < size {
		err = io.ErrUnexpectedEOF
	}
	return Sum(hasher.Sum128()), err
}

// inlined returns content from the journal, if a sound copy is there.
func (b *book) inlined(s State) ([]byte, bool) {
	if !s.Sum.known() {
		return nil, false
	}
	b.need(sumKey(s.Sum), 0)
	for _, at := range b.blobs[s.Sum] {
		data := make([]byte, min(s.Size, inlineLimit))
		if _, err := at.file.ReadAt(data, at.offset); err == nil && Sum(xxh3.Hash128(data)) == s.Sum {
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

// whole writes content that was kept whole into an empty file, after checking it.
func (b *book) whole(s State, to *os.File) error {
	if s.Size == 0 {
		return nil
	}
	if data, ok := b.inlined(s); ok {
		_, err := to.Write(data)
		return err
	}
	f, err := b.store.openKept(objectDir + "/" + s.Sum.name())
	if err != nil {
		if f, err = b.store.openKept(heldDir + "/" + s.Held.name()); err != nil {
			return errDamaged
		}
	}
	defer f.Close()
	if s.Sum.known() {
		if sum, err := sumOf(f, s.Size); err != nil || sum != s.Sum {
			return errDamaged
		}
	} else if info, err := f.Stat(); err != nil || info.Size() != s.Size || info.ModTime().UnixNano() != s.Mtime {
		return errDamaged
	}
	return copyFile(int(to.Fd()), int(f.Fd()), s.Size)
}

// extract writes the content that r replaced into an empty file. Live is where
// that file may be now.
func (b *book) extract(r *Record, root *containment.Root, live string, to *os.File) error {
	switch r.Before.Kept {
	case Whole:
		return b.whole(r.Before, to)
	case NotKept:
		return errNotKept
	}
	// Follow the inode to content that is known in full, then go back by the patches.
	var edits []*Record
	var base *Record
	at, moved := r.Before, live
	for next := range b.later(at.Ino, r.ID-1) {
		if !next.Before.sameStamp(at) {
			return errBroken
		}
		if next.Before.Kept == Whole {
			base = next
			break
		}
		switch closed := b.sequel(next.ID, Closed); {
		case next.Op == Alter:
			at = next.After
		case next.Op == Rename && next.Path == moved:
			moved = next.To
		case next.Op != Write:
		case closed == nil:
			return errBroken
		case next.Before.Kept != Patched || closed.Offset != int64(len(b.follows(next.ID))-1):
			return errNotKept
		default:
			edits, at = append(edits, next), closed.After
		}
	}
	var err error
	if base != nil {
		err = b.whole(base.Before, to)
	} else if err = copyLive(root, live, at, to); err != nil {
		err = copyLive(root, moved, at, to)
	}
	for _, edit := range slices.Backward(edits) {
		if err == nil {
			err = b.unpatch(edit, to)
		}
	}
	return err
}

func (b *book) unpatch(edit *Record, to *os.File) error {
	for _, patch := range b.follows(edit.ID) {
		if patch.Op != Patch {
			continue
		}
		data, ok := b.inlined(patch.Before)
		if !ok {
			return errDamaged
		}
		if _, err := to.WriteAt(data, patch.Offset); err != nil {
			return err
		}
	}
	return to.Truncate(edit.Before.Size)
}

func copyLive(root *containment.Root, path string, want State, to *os.File) error {
	f, err := root.OpenFile(path)
	if err != nil {
		return errBroken
	}
	defer f.Close()
	check := func() error {
		if now, err := describe(int(f.Fd())); err != nil || !now.sameStamp(want) {
			return errBroken
		}
		return nil
	}
	if err := check(); err != nil {
		return err
	}
	return cmp.Or(copyFile(int(to.Fd()), int(f.Fd()), want.Size), check())
}

func describe(fd int) (State, error) {
	var st unix.Stat_t
	err := unix.Fstat(fd, &st)
	return StateOf(fd, &st), err
}

// look returns what is at a path now. It follows no symlink.
func look(root *containment.Root, path string) (State, error) {
	fd, err := root.Open(path, unix.O_PATH)
	if err == unix.ENOENT || err == unix.ENOTDIR || err == unix.ELOOP {
		return State{}, nil
	} else if err != nil {
		return State{}, err
	}
	defer unix.Close(fd)
	return describe(fd)
}

// extracted returns a nameless file with the content that r replaced.
func (b *book) extracted(r *Record, root *containment.Root, live string) (*os.File, error) {
	name := heldDir + "/" + b.store.next().name() + unfinished
	f, err := b.store.root.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, fmt.Errorf("it cannot be unpacked: %w", api.Cause(err))
	}
	_ = b.store.root.Remove(name) // or else pruning does
	if err := b.extract(r, root, live, f); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// sumBefore returns the sum of the content that r replaced, if it can be had.
func (b *book) sumBefore(r *Record, root *containment.Root, live string) Sum {
	if !r.Before.Sum.known() {
		if f, err := b.extracted(r, root, live); err == nil {
			defer f.Close()
			if sum, err := sumOf(f, r.Before.Size); err == nil {
				return sum
			}
		}
	}
	return r.Before.Sum
}
