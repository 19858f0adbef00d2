package snapshot

import (
	"errors"
	"fmt"
	"io"
	"path"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/replace"
	"guardfs/internal/disk/tree"
)

// Way is what becomes of a path.
type Way uint8

// The ways. A directory that is copied or linked is entered.
const (
	Skip Way = iota
	Copy
	// Link makes a file another name of the same one, or else a copy.
	Link
)

// Copier copies paths from one directory to another. It leaves alone what is there already.
type Copier struct {
	From, To *containment.Root
	// Choose returns what decides for the entries of one directory. Several run at once.
	Choose func() func(file string, kind uint32) Way
	// Copied, if set, hears of each file and symlink. Calls take turns.
	Copied func(file string, original, duplicate filestate.State)

	// unshared is set once the file system has not let two files share their blocks.
	unshared atomic.Bool

	mu     sync.Mutex
	linked map[filestate.ID]string // guarded by mu; the first copy of each file with several names
	dirs   []finish                // guarded by mu
}

// finish is a directory that gets its mode and time once it is filled.
type finish struct {
	path string
	like filestate.State
}

// Regular returns a Choose for the regular files and the directories that are wanted.
func Regular(way Way, wanted func(file string) bool) func() func(string, uint32) Way {
	return func() func(string, uint32) Way {
		return func(file string, kind uint32) Way {
			if kind != unix.S_IFREG && kind != unix.S_IFDIR || !wanted(file) {
				return Skip
			}
			return way
		}
	}
}

// CanCopy is false for a socket, a device, and what may not be read.
func CanCopy(dir int, name string, kind uint32) bool {
	switch kind {
	case unix.S_IFREG:
		return unix.Faccessat(dir, name, unix.R_OK, 0) != unix.EACCES
	case unix.S_IFDIR:
		return unix.Faccessat(dir, name, unix.R_OK|unix.X_OK, 0) != unix.EACCES
	}
	return kind == unix.S_IFLNK || kind == unix.S_IFIFO
}

// Tree copies all that is chosen.
func (c *Copier) Tree() error {
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	var enter func(dir string) error
	enter = func(dir string) error {
		below, err := c.dir(dir)
		for i := 0; i < len(below) && err == nil; i++ {
			if !workers.TryGo(func() error { return enter(below[i]) }) {
				err = enter(below[i])
			}
		}
		return err
	}
	workers.Go(func() error { return enter(".") })
	return errors.Join(workers.Wait(), c.finish())
}

// Paths copies each of those that exist, with the directories above it and nothing below.
func (c *Copier) Paths(files []string) error {
	var one func(file string) error
	done := map[string]bool{".": true}
	one = func(file string) error {
		if done[file] {
			return nil
		} else if err := one(path.Dir(file)); err != nil {
			return err
		}
		done[file] = true
		state, _ := filestate.Look(c.From, file) // what cannot be seen is not copied
		return c.between(path.Dir(file), func(from, to int) error {
			_, err := c.entry(from, to, file, state.Kind(), Copy)
			return err
		})
	}
	for _, file := range files {
		if err := one(file); err != nil {
			return err
		}
	}
	return c.finish()
}

func (c *Copier) between(dir string, step func(from, to int) error) error {
	from, err := c.From.Open(dir, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return failure(dir, err)
	}
	defer unix.Close(from)
	to, err := c.To.Open(dir, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return failure(dir, err)
	}
	defer unix.Close(to)
	return step(from, to)
}

// failure passes over what has gone meanwhile, and what may not be read.
func failure(file string, err error) error {
	if err == nil || filestate.Missing(err) || err == unix.EACCES || err == unix.EEXIST {
		return nil
	}
	return fmt.Errorf("%s cannot be copied: %w", api.Path(file), err)
}

func (c *Copier) dir(dir string) (below []string, err error) {
	err = c.between(dir, func(from, to int) (failed error) {
		choose := c.Choose()
		err := tree.Walk(c.From, dir, func(file string, entry fuse.DirEntry) bool {
			if way := choose(file, entry.Mode); way != Skip && failed == nil {
				var isDir bool
				if isDir, failed = c.entry(from, to, file, entry.Mode, way); isDir {
					below = append(below, file)
				}
			}
			return false
		})
		return errors.Join(failed, failure(dir, err))
	})
	return below, err
}

func (c *Copier) entry(from, to int, file string, kind uint32, way Way) (isDir bool, err error) {
	name := path.Base(file)
	switch {
	case kind == unix.S_IFREG && way == Link:
		if err = unix.Linkat(from, name, to, name, 0); err == nil || err == unix.EEXIST {
			return false, nil
		}
		fallthrough
	case kind == unix.S_IFREG:
		err = c.file(from, to, file)
	case way == Link && kind != unix.S_IFDIR:
	case CanCopy(from, name, kind):
		err = c.other(from, to, file)
		isDir = kind == unix.S_IFDIR && (err == nil || err == unix.EEXIST)
	}
	return isDir, failure(file, err)
}

func (c *Copier) file(fromDir, toDir int, file string) error {
	name := path.Base(file)
	from, err := containment.OpenBeneath(fromDir, name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	defer unix.Close(from)
	original, err := filestate.Describe(from)
	if err != nil || !original.IsFile() {
		return err
	}
	if original.Links > 1 {
		c.mu.Lock()
		defer c.mu.Unlock()
		if first, ok := c.linked[original.ID]; ok {
			return c.link(first, toDir, name)
		} else if c.linked == nil {
			c.linked = map[filestate.ID]string{}
		}
		c.linked[original.ID] = file
	}
	to, err := containment.OpenBeneath(toDir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, original.Mode&0o777)
	if err != nil {
		return err
	}
	defer unix.Close(to)
	if err := c.fill(to, from, &original); err != nil {
		return err
	}
	duplicate, err := resemble(to, from, original)
	if original.Links == 1 { // or else the next name moves its change time
		c.report(file, original, duplicate)
	}
	return err
}

// attempts is how often a file is copied that is being written.
const attempts = 3

func (c *Copier) fill(to, from int, original *filestate.State) error {
	for attempt := 1; ; attempt++ {
		var failed error
		if original.Holes > 0 || attempt > 1 {
			failed = filestate.Copy(to, from, original.Size)
		} else if c.unshared.Load() || !filestate.Clone(to, from, original.Size) {
			c.unshared.Store(true)
			failed = filestate.Send(to, from, 0, original.Size)
		}
		now, err := filestate.Describe(from)
		if err != nil || failed != nil && failed != io.ErrUnexpectedEOF || now.Stamp == original.Stamp || attempt == attempts {
			return errors.Join(failed, err)
		}
		if *original, err = now, unix.Ftruncate(to, 0); err != nil {
			return err
		}
	}
}

func (c *Copier) link(first string, dir int, name string) error {
	fd, err := c.To.Open(first, unix.O_PATH)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Linkat(unix.AT_FDCWD, containment.ProcPath(fd), dir, name, unix.AT_SYMLINK_FOLLOW)
}

// other copies a directory, a symlink or a FIFO.
func (c *Copier) other(fromDir, toDir int, file string) error {
	name := path.Base(file)
	from, err := containment.OpenBeneath(fromDir, name, unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer unix.Close(from)
	original, err := filestate.Describe(from)
	switch {
	case err != nil:
	case original.IsDir():
		err = unix.Mkdirat(toDir, name, replace.OwnerAll)
	case original.Kind() == unix.S_IFLNK:
		err = unix.Symlinkat(original.Target, toDir, name)
	default:
		err = unix.Mkfifoat(toDir, name, original.Mode&0o777)
	}
	if err != nil {
		return err
	}
	to, err := containment.OpenBeneath(toDir, name, unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer unix.Close(to)
	if original.IsDir() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.dirs = append(c.dirs, finish{file, original})
		return nil
	}
	duplicate, err := resemble(to, from, original)
	c.report(file, original, duplicate)
	return err
}

func (c *Copier) report(file string, original, duplicate filestate.State) {
	if c.Copied != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.Copied(file, original, duplicate)
	}
}

func (c *Copier) finish() error {
	for ; len(c.dirs) > 0; c.dirs = c.dirs[:len(c.dirs)-1] {
		dir := c.dirs[len(c.dirs)-1]
		if err := c.between(dir.path, func(from, to int) error {
			_, err := resemble(to, from, dir.like)
			return failure(dir.path, err)
		}); err != nil {
			return err
		}
	}
	return nil
}

// Resemble gives a directory the attributes of another.
func Resemble(to, from int) error {
	like, err := filestate.Describe(from)
	if err == nil {
		_, err = resemble(to, from, like)
	}
	return err
}

// resemble gives a new file the attributes of its original, and describes it.
func resemble(to, from int, like filestate.State) (filestate.State, error) {
	// Only the descriptor of a regular file is sure to be more than a path.
	if size, err := unix.Flistxattr(from, nil); like.Kind() != unix.S_IFLNK && (size > 0 || err == unix.EBADF) {
		containment.CopyAttributes(to, from)
	}
	times := []unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(like.Mtime)}
	if err := unix.UtimesNanoAt(to, "", times, unix.AT_EMPTY_PATH); err != nil {
		return filestate.State{}, err
	}
	now, err := filestate.Describe(to)
	if err != nil || now.SameRights(like) {
		return now, err
	}
	_ = unix.Fchownat(to, "", int(like.UID), int(like.GID), unix.AT_EMPTY_PATH) // only root may give a file away
	if now, err = filestate.Describe(to); err != nil || like.Kind() == unix.S_IFLNK {
		return now, err
	} else if now.UID != like.UID || now.GID != like.GID {
		like.Mode &^= unix.S_ISUID | unix.S_ISGID
	}
	if err := unix.Chmod(containment.ProcPath(to), like.Mode&^unix.S_IFMT); err != nil {
		return now, err
	}
	return filestate.Describe(to)
}
