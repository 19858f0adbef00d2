package journal

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
)

const (
	// InlineLimit is the most content that goes into the journal itself.
	InlineLimit = 256 << 10
	// copiedRatherThanLinked is the size up to which a replaced file is copied.
	copiedRatherThanLinked = 32 << 10
)

var buffers = sync.Pool{New: func() any { return new([InlineLimit + 1]byte) }}

// Source is a regular file whose content is to be kept.
type Source struct {
	// FD is open for reading alone, or is -1 if the file cannot be read.
	FD int
	// Dir and Name are its only name, if the store Takes it and no process can write to it.
	Dir  int
	Name string
}

// Taken says whether the store has taken the file itself.
type Taken uint8

// The answers.
const (
	Copied Taken = iota
	Linked
	// ToBeMoved asks the caller to remove the file by renaming it to HeldName. If
	// that fails, call CannotMove and Abort, and keep it again.
	ToBeMoved
)

// HeldName returns the directory and the name that a file is to be moved to.
func (s *Store) HeldName(r *Record) (dir int, name string) {
	return int(s.held.Fd()), r.Before.Held.name()
}

// CannotMove notes that the workspace's files cannot be renamed into the store.
func (s *Store) CannotMove() { s.apart.Store(true) }

// Beside reports whether the store may take a file on that device without a copy.
func (s *Store) Beside(dev uint64) bool { return dev == s.dev && !s.apart.Load() }

// Takes reports whether the store would take a file itself, and not a copy. A
// small one that is replaced is left to go, since an open that is on its way may
// still mean to write to it.
func (s *Store) Takes(op Op, file filestate.State, fd int) bool {
	return file.Size > 0 && s.Beside(file.Dev) && (op == Remove || file.Size > copiedRatherThanLinked || fd < 0)
}

// Keep writes r, and first keeps the content of r.Before if it has any. Commit
// or Abort follows.
func (s *Store) Keep(r *Record, src Source) (taken Taken, err error) {
	before := &r.Before
	if !before.IsFile() || before.Size == 0 {
		return Copied, s.KeepBytes(r, nil)
	}
	switch {
	case src.Name != "" && r.Op == Remove:
		before.Held, taken = s.next(), ToBeMoved
	case src.Name != "" && s.link(before, src):
		taken = Linked
	case src.FD < 0:
		return Copied, unix.EACCES
	case before.Size <= InlineLimit && (before.Size <= copiedRatherThanLinked || before.Holes == 0):
		buf := buffers.Get().(*[InlineLimit + 1]byte)
		defer buffers.Put(buf)
		n, err := unix.Pread(src.FD, buf[:before.Size+1], 0)
		if err != nil {
			return Copied, err
		}
		// If it was written to outside meanwhile, the record has what was read.
		before.Size, before.Sum = min(int64(n), InlineLimit), filestate.Sum{}
		return Copied, s.KeepBytes(r, buf[:before.Size])
	default:
		if err := s.hold(before, src.FD); err != nil {
			return Copied, err
		}
	}
	before.Kept = Whole
	if err = s.Append(r); err != nil {
		s.dropHeld(before)
		return Copied, err
	}
	return taken, nil
}

// KeepBytes writes r with the content of r.Before, of up to InlineLimit bytes.
func (s *Store) KeepBytes(r *Record, content []byte) error {
	if r.Before.IsFile() {
		r.Before.Kept = Whole
	}
	if len(content) > 0 && !r.Before.Sum.Known() {
		r.Before.Sum = filestate.SumOf(content)
	}
	err := s.append(r, content)
	if err != nil {
		r.Before.Kept = NotKept
	}
	return err
}

func (s *Store) dropHeld(before *State) {
	if before.Held != 0 {
		_ = s.root.Remove(heldDir + "/" + before.Held.name()) // or else pruning does
	}
	before.Kept, before.Held = NotKept, 0
}

func (s *Store) link(before *State, src Source) bool {
	id := s.next()
	if unix.Linkat(src.Dir, src.Name, int(s.held.Fd()), id.name(), 0) != nil {
		return false
	}
	before.Held = id
	return true
}

// hold copies a file into held, with the original's time, by which a later write is noticed.
func (s *Store) hold(before *State, fd int) error {
	id := s.next()
	name := heldDir + "/" + id.name()
	f, err := s.root.OpenFile(name+unfinished, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	if err = filestate.Copy(int(f.Fd()), fd, before.Size); err == nil {
		err = filestate.SetMtime(int(f.Fd()), before.Mtime)
	}
	if err == nil {
		err = s.root.Rename(name+unfinished, name)
	}
	if err != nil {
		_ = s.root.Remove(name + unfinished)
		return err
	}
	before.Held = id
	return nil
}

// OpenToKeep opens the file behind fd for a Source. Its owner may destroy a file
// without leave to read it, so this may move the file's change time.
func OpenToKeep(fd int) (int, error) {
	const flags = unix.O_RDONLY | unix.O_NONBLOCK
	readable, err := containment.Reopen(fd, flags)
	var st unix.Stat_t
	if err == unix.EACCES && unix.Fstat(fd, &st) == nil && unix.Chmod(containment.ProcPath(fd), st.Mode|unix.S_IRUSR) == nil {
		defer unix.Chmod(containment.ProcPath(fd), st.Mode) //nolint:errcheck // It worked a moment ago.
		return containment.Reopen(fd, flags)
	}
	return readable, err
}
