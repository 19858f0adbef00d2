package workspace

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/tree"
	"guardfs/internal/statepath"
)

// tempPrefix starts the name that a new file has on its way into place.
const tempPrefix = ".guardfs-"

// stage is a directory outside the workspace. Only a rename can replace a file,
// and it needs a name to start from. With that name here, a daemon that is
// killed leaves nothing in the workspace. Where the stage is on another file
// system the name is beside the file, and a symlink here tells the next daemon.
type stage struct {
	dir  string // "" if there is none
	make sync.Once
}

// StageIn puts the stage below the state directory, and clears up after a
// daemon that was killed. Call it before the mount.
func (w *Workspace) StageIn(state string) {
	if state == "" {
		return
	}
	if dir, err := filepath.EvalSymlinks(state); err != nil || containment.Within(w.dir, dir) {
		return // its path may lead through this daemon's own mount
	}
	stage := &w.service.stage
	stage.dir = statepath.Stage(state, w.dir)
	left, _ := os.ReadDir(stage.dir) // mostly there is no such directory
	for _, entry := range left {
		note := filepath.Join(stage.dir, entry.Name())
		if path, err := os.Readlink(note); err == nil && strings.HasPrefix(entry.Name(), tempPrefix) {
			if dir, err := w.root.Open(path, unix.O_PATH|unix.O_DIRECTORY); err == nil {
				_ = unix.Unlinkat(dir, entry.Name(), 0)
				unix.Close(dir)
			}
		}
		_ = os.Remove(note)
	}
}

// path returns a name's path on the stage, or "", which no call accepts.
func (s *stage) path(name string) string {
	if s.dir == "" {
		return ""
	}
	s.make.Do(func() { _ = os.MkdirAll(s.dir, 0o700) }) // a write can do without it
	return s.dir + "/" + name
}

// beside reserves a temporary name in dir, until remove.
func (s *stage) beside(dir tree.Dir) (name string, remove func(), err error) {
	held, err := unix.FcntlInt(uintptr(dir.FD), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return "", nil, err
	}
	name = tempPrefix + rand.Text()
	_ = unix.Symlink(dir.Path, s.path(name))
	return name, sync.OnceFunc(func() {
		_ = unix.Unlinkat(held, name, 0)
		_ = unix.Unlink(s.path(name))
		unix.Close(held)
	}), nil
}

// freshFile is a new file that is not yet in place.
type freshFile struct {
	stage *stage
	fd    int
	// unname removes its temporary name, if it had to have one.
	unname func()
	// replaced is a descriptor of the file that it replaces, or -1.
	replaced int
	filled   unix.Stat_t
}

func (w *Workspace) newFile(dir tree.Dir, mode uint32) (*freshFile, error) {
	f := &freshFile{stage: &w.service.stage, unname: func() {}, replaced: -1}
	var err error
	if f.fd, err = containment.OpenBeneath(dir.FD, ".", unix.O_RDWR|unix.O_TMPFILE, mode); err != unix.EOPNOTSUPP {
		return f, err
	}
	var name string
	if name, f.unname, err = f.stage.beside(dir); err != nil {
		return nil, err
	}
	if f.fd, err = containment.OpenBeneath(dir.FD, name, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL, mode); err != nil {
		f.unname()
	}
	return f, err
}

func (f *freshFile) fill(content []byte) error {
	for len(content) > 0 {
		n, err := unix.Write(f.fd, content)
		if err != nil {
			return err
		}
		content = content[n:]
	}
	// Inode numbers come back at once, and the kernel's clock may be coarse. Two
	// versions must not get one stamp, and so one token.
	times := []unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(time.Now().UnixNano())}
	if err := unix.UtimesNano(containment.ProcPath(f.fd), times); err != nil {
		return err
	}
	return unix.Fstat(f.fd, &f.filled)
}

// resemble gives the file the mode of another, without its set-ID bits, as a
// write clears them. It passes on the owner, ACL and user attributes if it may.
func (f *freshFile) resemble(old int, st *unix.Stat_t) error {
	containment.CopyAttributes(f.fd, old)
	if err := unix.Fchmod(f.fd, st.Mode&0o777); err != nil {
		return err
	}
	if (st.Uid != f.filled.Uid || st.Gid != f.filled.Gid) && unix.Fchown(f.fd, int(st.Uid), int(st.Gid)) != nil {
		_ = unix.Fchown(f.fd, -1, int(st.Gid))
	}
	return nil
}

// link gives the file a name where there is none.
func (f *freshFile) link(dir int, name string) error {
	return unix.Linkat(unix.AT_FDCWD, containment.ProcPath(f.fd), dir, name, unix.AT_SYMLINK_FOLLOW)
}

// replace puts the file at a name in one step.
func (f *freshFile) replace(dir tree.Dir, name string) error {
	if staged := f.stage.path(tempPrefix + rand.Text()); f.link(unix.AT_FDCWD, staged) == nil {
		err := unix.Renameat(unix.AT_FDCWD, staged, dir.FD, name)
		if err != nil {
			_ = unix.Unlink(staged)
		}
		return err
	}
	temp, remove, err := f.stage.beside(dir)
	if err != nil {
		return err
	}
	defer remove()
	if err := f.link(dir.FD, temp); err != nil {
		return err
	}
	return unix.Renameat(dir.FD, temp, dir.FD, name)
}

// finish returns the file's attributes once it is in place. If someone outside
// has written to it already, they are the earlier ones, so that it is noticed.
func (f *freshFile) finish() *unix.Stat_t {
	f.unname()
	var st unix.Stat_t
	if unix.Fstat(f.fd, &st) != nil || st.Mtim != f.filled.Mtim || st.Size != f.filled.Size {
		return &f.filled
	}
	return &st
}

func (f *freshFile) close() {
	unix.Close(f.fd)
	f.unname()
	if f.replaced >= 0 {
		go unix.Close(f.replaced)
	}
}
