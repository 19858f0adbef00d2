package replace

import (
	"crypto/rand"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// TempPrefix starts the name that a file has on its way into place, or out of it.
const TempPrefix = ".guardfs-"

// At is a name in an open directory.
type At struct {
	Dir           int
	DirPath, Name string
}

// Stage gives out temporary names. They are in a directory outside the workspace,
// so that a kill leaves none in it. Where that is on another file system the name
// is beside the file, and a symlink of that name on the stage tells where.
type Stage struct {
	path string // "" if there is no such directory

	mu  sync.Mutex // guards the rest
	dir *os.File   // made when it is first used, and then held with a shared flock
	// spare is a name that is noted and not in use.
	spare At
}

// OpenStage returns the stage at a path, and clears away what a killed process
// left there and in the workspace.
func OpenStage(path string, root *containment.Root) *Stage {
	dir, err := os.Open(path)
	if err != nil {
		return &Stage{path: path} // mostly there is no such directory
	}
	defer dir.Close()
	if unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
		left, _ := dir.Readdirnames(-1)
		for _, name := range left {
			if where, err := os.Readlink(path + "/" + name); err == nil && strings.HasPrefix(name, TempPrefix) {
				if fd, err := root.Open(where, unix.O_PATH|unix.O_DIRECTORY); err == nil {
					_ = unix.Unlinkat(fd, name, 0) // mostly it has gone
					unix.Close(fd)
				}
			}
			_ = unix.Unlinkat(int(dir.Fd()), name, 0)
		}
	}
	return &Stage{path: path}
}

// Close releases the stage. No name is in use.
func (s *Stage) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dir != nil {
		_ = unix.Unlinkat(int(s.dir.Fd()), s.spare.Name, 0)
		s.dir.Close()
	}
}

// fd returns the directory, or -1, which no call accepts. A write can do without it.
func (s *Stage) fd() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dir == nil && s.path != "" && os.MkdirAll(s.path, 0o700) == nil {
		if s.dir, _ = os.Open(s.path); s.dir != nil {
			_ = unix.Flock(int(s.dir.Fd()), unix.LOCK_SH)
		}
	}
	if s.dir == nil {
		return -1
	}
	return int(s.dir.Fd())
}

// temp is a temporary name that is in use.
type temp struct {
	At
	stage  *Stage
	beside bool
}

// name has give put a file under a temporary name: on the stage if it can, and
// otherwise beside at.
func (s *Stage) name(at At, give func(At) error) (*temp, error) {
	if t := (&temp{At: At{Dir: s.fd(), Name: TempPrefix + rand.Text()}}); t.Dir >= 0 && give(t.At) == nil {
		return t, nil
	}
	return s.nameBeside(at, give)
}

func (s *Stage) nameBeside(at At, give func(At) error) (_ *temp, err error) {
	t := &temp{At: At{DirPath: at.DirPath}, stage: s, beside: true}
	if t.Dir, err = unix.FcntlInt(uintptr(at.Dir), unix.F_DUPFD_CLOEXEC, 0); err != nil {
		return nil, err
	}
	s.mu.Lock()
	if s.spare.DirPath == at.DirPath {
		t.Name, s.spare = s.spare.Name, At{}
	}
	s.mu.Unlock()
	if t.Name == "" {
		t.Name = TempPrefix + rand.Text()
		_ = unix.Symlinkat(at.DirPath, s.fd(), t.Name)
	}
	if err := give(t.At); err != nil {
		t.release()
		return nil, err
	}
	return t, nil
}

// release gives the name back, once nothing has it.
func (t *temp) release() {
	if !t.beside {
		return
	}
	unix.Close(t.Dir)
	t.stage.mu.Lock()
	older := t.stage.spare
	t.stage.spare = t.At
	t.stage.mu.Unlock()
	if older.Name != "" {
		_ = unix.Unlinkat(t.stage.fd(), older.Name, 0)
	}
}

// discard removes what has the name, and gives the name back.
func (t *temp) discard() {
	_ = unix.Unlinkat(t.Dir, t.Name, 0) // or else the next process to open the stage does
	t.release()
}
