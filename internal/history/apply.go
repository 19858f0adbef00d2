package history

import (
	"errors"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
)

const ownerAll = 0o700

// applier makes steps, and records each as a session's change is recorded.
type applier struct {
	*book
	root             *containment.Root
	session, program string
	parked           map[*item]string
	// restored has a name of each inode that has several.
	restored map[*inode]string
	// content, if set, opens what a path is to hold. Otherwise a step's image has it.
	content func(path string) (*os.File, error)
}

// tempName is where a file is put together. A resumed undo uses it again.
func (a *applier) tempName() string {
	if a.content != nil {
		return ".guardfs-" + a.session // a name that nothing else can have
	}
	return ".guardfs-undo"
}

func (a *applier) record(op Op, file string, before State) *Record {
	return &Record{Op: op, Session: a.session, Program: a.program, Path: file, Before: before}
}

// inDir runs change in a directory, which it makes if it is missing, and opens
// up for the moment if it is read-only.
func (a *applier) inDir(dir string, change func(fd int) error) error {
	fd, err := a.root.Open(dir, unix.O_PATH|unix.O_DIRECTORY)
	if err == unix.ENOENT && dir != "." {
		if err = a.make(step{action: api.Restore, path: dir, want: State{Mode: unix.S_IFDIR | 0o755, UID: uint32(os.Geteuid()), GID: uint32(os.Getegid())}}); err == nil {
			fd, err = a.root.Open(dir, unix.O_PATH|unix.O_DIRECTORY)
		}
	}
	if err == unix.ELOOP || err == unix.ENOTDIR {
		return errors.New("a symlink or a file is where its directory was")
	} else if err != nil {
		return err
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if unix.Fstat(fd, &st) == nil && st.Mode&ownerAll != ownerAll && unix.Chmod(containment.ProcPath(fd), st.Mode|ownerAll) == nil {
		defer unix.Chmod(containment.ProcPath(fd), st.Mode) //nolint:errcheck // It worked a moment ago.
	}
	return change(fd)
}

// make makes one step.
func (a *applier) make(s step) error {
	if s.action == api.Move {
		if a.parked[s.item] == "" {
			return errChanged
		}
		err := a.rename(a.parked[s.item], s.path, s.found)
		if err != nil { // better where the session left it than under a temp name
			_ = a.rename(a.parked[s.item], s.live, s.found)
		}
		return err
	}
	name := path.Base(s.path)
	return a.inDir(path.Dir(s.path), func(dir int) error {
		// Time has passed since the plan.
		var now State
		fd, err := containment.OpenBeneath(dir, name, unix.O_PATH, 0)
		if err == nil {
			defer unix.Close(fd)
			now, err = describe(fd)
		}
		switch {
		case err != nil && err != unix.ENOENT:
			return err
		case now.kind() != s.found.kind():
			return errChanged
		case now.isFile() && !now.sameStamp(s.found) && (now.Ino != s.found.Ino || s.found.Links < 2):
			return errChanged
		}
		switch s.action {
		case park:
			temp := a.tempName() + "-" + a.store.next().name()
			if err = a.rename(s.path, temp, now); err == nil {
				a.parked[s.item] = temp
			}
			return err
		case api.Chmod:
			return a.alter(s, fd, now)
		case api.Delete:
			return a.replace(Remove, s.path, now, Source{FD: fd, Dir: dir, Name: name}, func() error {
				if now.isDir() {
					return unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
				}
				return unix.Unlinkat(dir, name, 0)
			})
		}
		return a.restore(s, now, Source{FD: fd, Dir: dir, Name: name})
	})
}

func (a *applier) rename(from, to string, state State) error {
	return a.inDir(path.Dir(from), func(source int) error {
		return a.inDir(path.Dir(to), func(target int) error {
			r := a.record(Rename, from, state)
			r.To = to
			err := a.store.Append(r)
			if err == nil {
				err = renameNew(source, path.Base(from), target, path.Base(to))
			}
			a.store.Conclude(r, err != nil)
			return err
		})
	})
}

// renameNew renames, unless something is at the new name.
func renameNew(source int, from string, target int, to string) error {
	err := unix.Renameat2(source, from, target, to, unix.RENAME_NOREPLACE)
	if err == unix.EINVAL && unix.Fstatat(target, to, new(unix.Stat_t), unix.AT_SYMLINK_NOFOLLOW) == unix.ENOENT {
		return unix.Renameat(source, from, target, to) // the file system lacks the flag
	}
	return err
}

// replace keeps what is at a path, then lets destroy take it away.
func (a *applier) replace(op Op, file string, now State, src Source, destroy func() error) error {
	if now.Links > 1 {
		src.Name = ""
	}
	r := a.record(op, file, now)
	_, err := a.store.Keep(r, src)
	if err == nil {
		err = destroy()
	}
	a.store.Conclude(r, err != nil)
	return err
}

func (a *applier) alter(s step, fd int, now State) (err error) {
	if err := setAttrs(fd, now, s.want); err != nil {
		return err
	}
	r := a.record(Alter, s.path, now)
	if r.After, err = describe(fd); err != nil {
		return err
	}
	return a.store.Append(r)
}

func setAttrs(fd int, now, want State) error {
	if now.UID != want.UID || now.GID != want.GID {
		if unix.Fchownat(fd, "", int(want.UID), int(want.GID), unix.AT_EMPTY_PATH) != nil {
			want.Mode &^= unix.S_ISUID | unix.S_ISGID // they were meant for another owner
		}
	} else if now.Mode == want.Mode {
		return nil
	}
	if want.kind() == unix.S_IFLNK {
		return nil
	}
	return unix.Chmod(containment.ProcPath(fd), want.Mode&^unix.S_IFMT)
}

// restore puts s.want together under a temp name, and renames it into place.
func (a *applier) restore(s step, now State, src Source) error {
	if s.want.isFile() && now.isFile() && now.Links > 1 && now.Ino == s.want.Ino {
		return a.rewrite(s, now, src.FD)
	}
	dir := src.Dir
	made, err := a.assemble(s, dir)
	if err == unix.EEXIST {
		a.discardTemp(dir)
		made, err = a.assemble(s, dir)
	}
	if err == nil {
		created := a.record(Create, s.path, State{})
		created.After = made
		arrive := func() error {
			if now.exists() {
				return unix.Renameat(dir, a.tempName(), dir, src.Name)
			}
			return renameNew(dir, a.tempName(), dir, src.Name)
		}
		if now.exists() {
			err = a.replace(Replace, s.path, now, src, arrive)
		} else {
			err = arrive()
		}
		if err == nil && s.forGood {
			return nil
		} else if err == nil {
			return a.store.Append(created)
		}
	}
	a.discardTemp(dir)
	return err
}

func (a *applier) discardTemp(dir int) {
	if unix.Unlinkat(dir, a.tempName(), 0) == unix.EISDIR {
		_ = unix.Unlinkat(dir, a.tempName(), unix.AT_REMOVEDIR)
	}
}

func (a *applier) assemble(s step, dir int) (made State, err error) {
	want, flags := s.want, unix.O_PATH
	switch want.kind() {
	case unix.S_IFDIR:
		want.Mode |= ownerAll // its own mode comes after its files
		err = unix.Mkdirat(dir, a.tempName(), ownerAll)
	case unix.S_IFLNK:
		err = unix.Symlinkat(want.Target, dir, a.tempName())
	case unix.S_IFREG:
		if !a.relink(s, dir) {
			flags = unix.O_RDWR | unix.O_CREAT | unix.O_EXCL
		}
	default:
		err = unix.Mkfifoat(dir, a.tempName(), 0o600)
	}
	if err != nil {
		return made, err
	}
	var mode uint32
	if flags != unix.O_PATH {
		mode = want.Mode & 0o644
	}
	fd, err := containment.OpenBeneath(dir, a.tempName(), flags, mode)
	if err != nil {
		return made, err
	}
	f := os.NewFile(uintptr(fd), a.tempName())
	defer f.Close()
	var sum Sum
	if flags != unix.O_PATH {
		if a.content != nil {
			sum, err = a.fill(s, f)
		} else {
			err = a.extract(s.image, a.root, s.path, f)
		}
		if err != nil {
			return made, err
		}
		if s.item != nil && want.Links > 1 {
			a.restored[s.item.inode] = s.path
		}
	}
	if made, err = describe(fd); err == nil && (made.Mode != want.Mode || made.UID != want.UID || made.GID != want.GID) {
		if err = setAttrs(fd, made, want); err == nil {
			made, err = describe(fd)
		}
	}
	if made.Sum = sum; s.image != nil {
		made.Sum = s.image.Before.Sum
	}
	return made, err
}

// relink makes the temp name another name of a file that was restored already.
func (a *applier) relink(s step, dir int) bool {
	if s.item == nil || a.restored[s.item.inode] == "" {
		return false
	}
	fd, err := a.root.Open(a.restored[s.item.inode], unix.O_PATH)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	return unix.Linkat(unix.AT_FDCWD, containment.ProcPath(fd), dir, a.tempName(), unix.AT_SYMLINK_FOLLOW) == nil
}

// rewrite restores a file in place, so that its other names get the content too.
func (a *applier) rewrite(s step, now State, fd int) error {
	if s.item != nil {
		if a.restored[s.item.inode] != "" {
			return nil
		}
		a.restored[s.item.inode] = s.path
	}
	old, err := a.extracted(s.image, a.root, s.path)
	if err != nil {
		return err
	}
	defer old.Close()
	r := a.record(Write, s.path, now)
	if _, err := a.store.Keep(r, Source{FD: fd}); err != nil {
		return err
	}
	_ = unix.Chmod(containment.ProcPath(fd), now.Mode|0o600) // the open reports a failure
	to, err := containment.Reopen(fd, unix.O_WRONLY|unix.O_TRUNC)
	if err != nil {
		return err
	}
	defer unix.Close(to)
	now.Mode |= 0o600
	err = errors.Join(copyFile(to, int(old.Fd()), s.want.Size), setAttrs(fd, now, s.want))
	edit := Editing(r)
	edit.Left, _ = describe(fd)
	a.store.Finish(edit)
	return err
}
