package replace

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
)

// File is a regular file that is to get a name in the workspace.
type File struct {
	*os.File
	// Sum stands for its content, or is zero.
	Sum filestate.Sum
	// Done, if set, is told by Close whether the file got its name.
	Done func(placed bool)
	// Retained makes Apply leave the file open, for its owner to try again.
	Retained bool

	temp           *temp // its temporary name, if it has one
	synced, placed bool
}

// FD returns its descriptor.
func (f *File) FD() int { return int(f.Fd()) }

// Create makes an empty file on the file system of a directory. Where that
// allows, it has no name.
func (s *Stage) Create(dir At, mode uint32) (*File, error) {
	f := &File{}
	fd, err := containment.OpenBeneath(dir.Dir, ".", unix.O_RDWR|unix.O_TMPFILE, mode)
	if err == unix.EOPNOTSUPP {
		f.temp, err = s.nameBeside(dir, func(at At) (err error) {
			fd, err = containment.OpenBeneath(at.Dir, at.Name, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL, mode)
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	f.File = os.NewFile(uintptr(fd), dir.DirPath)
	return f, nil
}

// Close drops the file, unless it is in place.
func (f *File) Close() {
	if f.Done != nil {
		f.Done(f.placed)
	}
	if f.temp != nil {
		f.temp.discard()
	}
	f.File.Close()
}

// Touch gives the file the present time. Inode numbers come back at once, and the
// kernel's clock may be coarse, yet two versions must not get one stamp.
func (f *File) Touch() error { return filestate.SetMtime(f.FD(), time.Now().UnixNano()) }

// Describe returns the state that the file will have under its new name.
func (f *File) Describe() (filestate.State, error) {
	state, err := filestate.Describe(f.FD())
	if state.Sum = f.Sum; f.temp == nil && f.Done == nil {
		state.Links++
	}
	return state, err
}

func (f *File) inode() uint64 {
	state, _ := filestate.Describe(f.FD())
	return state.Ino
}

func (f *File) link(at At) error {
	return unix.Linkat(unix.AT_FDCWD, containment.ProcPath(f.FD()), at.Dir, at.Name, unix.AT_SYMLINK_FOLLOW)
}

// Place gives the file a name: one that is free if old is nil, and otherwise old's.
func (s *Stage) Place(f *File, at At, old *Old) (err error) {
	if f.temp != nil && f.temp.inode() != f.inode() {
		return unix.EIO // in an earlier try, two saves outside came between two system calls
	}
	switch {
	case old == nil && f.temp == nil:
		err = f.link(at)
	case old == nil:
		err = Move(f.temp.At, at, 0)
	case f.temp == nil:
		// Only a rename can replace a file, and it needs a name to start from.
		if f.temp, err = s.name(at, f.link); err != nil {
			return err
		}
		fallthrough
	default:
		err = Over(f.temp.At, at, *old)
	}
	if err != nil {
		return err
	}
	if f.placed = true; f.temp != nil {
		f.temp.release()
		f.temp = nil
	}
	return nil
}

// Make is Place for a directory, a symlink or a FIFO.
func (s *Stage) Make(c *Change, at At, old *Old) error {
	create := func(at At) (err error) {
		want := c.Want
		switch want.Kind() {
		case unix.S_IFDIR:
			err = unix.Mkdirat(at.Dir, at.Name, want.Mode&^unix.S_IFMT)
		case unix.S_IFLNK:
			err = unix.Symlinkat(want.Target, at.Dir, at.Name)
		default:
			err = unix.Mkfifoat(at.Dir, at.Name, 0o600)
		}
		if err != nil || c.Plain {
			return err
		}
		fd, err := containment.OpenBeneath(at.Dir, at.Name, unix.O_PATH, 0)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		return SetRights(fd, want)
	}
	if old == nil {
		return create(at)
	}
	// On the stage, a symlink is a note.
	fresh, err := s.nameBeside(at, create)
	if err != nil {
		return err
	}
	defer fresh.discard()
	return Over(fresh.At, at, *old)
}

// SetRights gives the file behind fd a mode, and an owner if it may.
func SetRights(fd int, want filestate.State) error {
	now, err := filestate.Describe(fd)
	switch {
	case err != nil || now.SameRights(want):
		return err
	case now.Kind() != want.Kind():
		return ErrChanged
	case now.UID == want.UID && now.GID == want.GID:
	case unix.Fchownat(fd, "", int(want.UID), int(want.GID), unix.AT_EMPTY_PATH) != nil:
		want.Mode &^= unix.S_ISUID | unix.S_ISGID // they were meant for another owner
	}
	if want.Kind() == unix.S_IFLNK {
		return nil
	}
	return unix.Chmod(containment.ProcPath(fd), want.Mode&^unix.S_IFMT)
}

// OpenUp lets its owner change a read-only directory, until restore is called.
func OpenUp(dir int) (restore func()) {
	var st unix.Stat_t
	if unix.Fstat(dir, &st) != nil || st.Mode&OwnerAll == OwnerAll || unix.Chmod(containment.ProcPath(dir), st.Mode|OwnerAll) != nil {
		return func() {}
	}
	return func() { _ = unix.Chmod(containment.ProcPath(dir), st.Mode) } // it worked a moment ago
}
