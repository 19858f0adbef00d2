package history

import (
	"errors"
	"io"
	"os"
	"sync"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"guardfs/containment"
)

const (
	// inlineLimit is the size up to which a copy goes into the journal.
	inlineLimit = 32 << 10
	// block is the unit in which overwritten bytes are kept.
	block = 4 << 10
)

// ErrFull means that the store is at its limit with recent work alone.
var ErrFull = errors.New("history is full")

var buffers = sync.Pool{New: func() any { return new([inlineLimit + 1]byte) }}

// Source is a regular file whose content is to be kept.
type Source struct {
	// FD may have been opened in any way.
	FD int
	// Dir and Name are its only name, if it is about to lose that, and the
	// caller has it open nowhere. Then a hard link may do for a copy.
	Dir  int
	Name string
}

func (src Source) open() (fd int, err error) {
	const flags = unix.O_RDONLY | unix.O_NONBLOCK
	if src.Name != "" {
		fd, err = containment.OpenBeneath(src.Dir, src.Name, flags, 0)
	} else {
		fd, err = containment.Reopen(src.FD, flags)
	}
	// Its owner may destroy a file without leave to read it.
	var st unix.Stat_t
	if err == unix.EACCES && unix.Fstat(src.FD, &st) == nil && unix.Chmod(containment.ProcPath(src.FD), st.Mode|unix.S_IRUSR) == nil {
		defer unix.Chmod(containment.ProcPath(src.FD), st.Mode) //nolint:errcheck // It worked a moment ago.
		return containment.Reopen(src.FD, flags)
	}
	return fd, err
}

// Keep writes r, and first keeps the content of r.Before if it has any. It
// reports whether the file's own inode is now in the store.
func (s *Store) Keep(r *Record, src Source) (linked bool, err error) {
	before := &r.Before
	if !before.isFile() {
		return false, s.Append(r)
	}
	if before.Size == 0 {
		before.Kept = Whole
		return false, s.Append(r)
	}
	fd, err := src.open()
	if err == nil {
		defer unix.Close(fd)
	}
	var data []byte
	buf := buffers.Get().(*[inlineLimit + 1]byte)
	defer buffers.Put(buf)
	read := func() bool {
		if err != nil || before.Size > inlineLimit {
			return false
		}
		n, _ := unix.Pread(fd, buf[:before.Size+1], 0)
		if int64(n) == before.Size {
			data, before.Sum = buf[:n], Sum(xxh3.Hash128(buf[:n]))
		}
		return data != nil
	}
	switch {
	// A link makes an unlink cheaper, as nothing is freed. A replaced file is left
	// to go, since an open that is on its way may still mean to write to it.
	case r.Op != Remove && read():
	case src.Name != "" && (err == unix.EACCES || err == nil && Unwritten(fd) == nil) && s.link(before, src):
		linked = true
	case err != nil:
		return false, err
	case read():
	default:
		if err := s.hold(before, fd); err != nil {
			return false, err
		}
	}
	before.Kept = Whole
	if err = s.append(r, data); err != nil {
		if before.Held != 0 {
			_ = s.root.Remove(heldDir + "/" + before.Held.name())
		}
		before.Kept, before.Held = NotKept, 0
	}
	return linked && err == nil, err
}

// Unwritten returns nil if no process has the file open or mapped for writing,
// and EAGAIN if one has: the kernel then grants no read lease. After any other
// error it is not known.
func Unwritten(fd int) error {
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK); err != nil {
		return err
	}
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK)
	return err
}

func (s *Store) link(before *State, src Source) bool {
	id := s.next()
	if unix.Linkat(src.Dir, src.Name, int(s.held.Fd()), id.name(), 0) != nil {
		return false
	}
	before.Held = id
	return true
}

// hold copies a file into held.
func (s *Store) hold(before *State, fd int) error {
	id := s.next()
	err := s.copyIn(heldDir+"/"+id.name(), fd, before.Size, before.Mtime)
	if err == nil {
		before.Held = id
	}
	return err
}

// copyIn gives the copy the original's time, by which a later write is noticed.
func (s *Store) copyIn(name string, fd int, size, mtime int64) error {
	f, err := s.root.OpenFile(name+unfinished, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	if err = copyFile(int(f.Fd()), fd, size); err == nil {
		stamp := unix.NsecToTimespec(mtime)
		err = unix.UtimesNano(containment.ProcPath(int(f.Fd())), []unix.Timespec{stamp, stamp})
	}
	if err == nil {
		err = s.root.Rename(name+unfinished, name)
	}
	if err != nil {
		_ = s.root.Remove(name + unfinished)
	}
	return err
}

// copyFile copies size bytes into an empty file. It shares blocks where the file
// system can, and leaves holes as holes.
func copyFile(to, from int, size int64) error {
	if unix.IoctlFileClone(to, from) == nil {
		return unix.Ftruncate(to, size)
	}
	for at := int64(0); at < size; {
		start, err := unix.Seek(from, at, unix.SEEK_DATA)
		if err == unix.ENXIO {
			break
		} else if err != nil {
			return err
		}
		end, err := unix.Seek(from, start, unix.SEEK_HOLE)
		if err != nil {
			return err
		}
		if _, err := unix.Seek(to, start, io.SeekStart); err != nil {
			return err
		}
		for at = start; at < min(end, size); {
			if n, err := unix.Sendfile(to, from, &at, int(min(end, size)-at)); err != nil && err != unix.EINTR {
				return err
			} else if n == 0 {
				return io.ErrUnexpectedEOF
			}
		}
	}
	return unix.Ftruncate(to, size)
}

// Edit is one session's changes to one file in place, until it closes the file
// or someone else writes to it. The caller serialises its use.
type Edit struct {
	// Left is the file as the latest change left it.
	Left State

	id      ID
	size    int64 // how much of the file is to be kept in patches
	saved   map[int64]struct{}
	patches int64
}

// Editing returns the edit that a written Create or Write record begins.
func Editing(r *Record) *Edit {
	if r.Before.Kept != Patched {
		return &Edit{id: r.ID}
	}
	return &Edit{id: r.ID, size: r.Before.Size, saved: map[int64]struct{}{}}
}

// Unsaved returns at most how many bytes Save would have to keep.
func (e *Edit) Unsaved(from, to int64) int64 { return max(min(to, e.size)-from, 0) }

// Forgo gives up the patches, and with them the file's earlier content.
func (e *Edit) Forgo() { e.size, e.patches = 0, -1 }

// Save keeps the blocks between from and to that the edit has not touched yet.
func (s *Store) Save(e *Edit, fd int, from, to int64) error {
	reader := -1
	buf := buffers.Get().(*[inlineLimit + 1]byte)
	defer buffers.Put(buf)
	saved := func(at int64) bool { _, ok := e.saved[at]; return ok }
	to = min(to, e.size)
	for start := from &^ (block - 1); start < to; {
		end := start
		for end < to && end-start < inlineLimit && !saved(end) {
			end += block
		}
		if end == start {
			start += block
			continue
		}
		if reader < 0 {
			var err error
			if reader, err = (Source{FD: fd}).open(); err != nil {
				return err
			}
			defer unix.Close(reader)
		}
		data := buf[:min(end, e.size)-start]
		if n, err := unix.Pread(reader, data, start); err != nil {
			return err
		} else if n < len(data) {
			return io.ErrUnexpectedEOF
		}
		old := State{Size: int64(len(data)), Kept: Whole, Sum: Sum(xxh3.Hash128(data))}
		if err := s.append(&Record{Op: Patch, Ref: e.id, Offset: start, Before: old}, data); err != nil {
			return err
		}
		for e.patches++; start < end; start += block {
			e.saved[start] = struct{}{}
		}
	}
	return nil
}

// Finish records what the edit left.
func (s *Store) Finish(e *Edit) {
	if e.id != 0 {
		_ = s.Append(&Record{Op: Closed, Ref: e.id, Offset: e.patches, After: e.Left}) // as after a kill, if it fails
	}
}

// Full reports whether nothing more should be kept for now.
func (s *Store) Full() bool { return s.full.Load() }
