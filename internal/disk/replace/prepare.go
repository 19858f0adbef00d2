package replace

import (
	"context"
	"errors"
	"path"
	"sync"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
)

const (
	// A window of changes is staged at once. It bounds the descriptors, and the
	// room that copies take before the first of them frees any.
	windowFiles, windowBytes = 512, 256 << 20
	// syncers is how many syncs are asked for at once, so that the disk joins them.
	syncers = 32
)

// Staged is a change's new file, if it has one, or why there is none.
type Staged struct {
	File *File
	Err  error
}

// Close drops a file that is not in place.
func (s Staged) Close() {
	if s.File != nil && !s.File.Retained {
		s.File.Close()
	}
}

// Prepare writes the content of the first few changes to the disk, and returns an
// entry for each of those. It stops after a move, which changes what paths mean.
func (s *Stage) Prepare(ctx context.Context, root *containment.Root, changes []Change) (window []Staged) {
	var files []int
	var bytes int64
	for i := range changes {
		c, next := &changes[i], Staged{Err: ctx.Err()}
		if c.Content != nil && next.Err == nil {
			if next.File, next.Err = s.fill(root, c); next.Err == nil && !next.File.synced {
				files, bytes = append(files, i), bytes+c.Want.Allocated()
			}
		}
		if window = append(window, next); c.From != "" || len(files) == windowFiles || bytes > windowBytes || ctx.Err() != nil {
			break
		}
	}
	inParallel(len(files), func(i int) {
		staged := &window[files[i]]
		staged.Err = fsync(staged.File.FD())
		staged.File.synced = staged.Err == nil
	})
	return window
}

func (s *Stage) fill(root *containment.Root, c *Change) (*File, error) {
	f, err := c.Content(func() (*File, error) {
		dir, err := nearestDir(root, c.Path)
		if err != nil {
			return nil, err
		}
		defer unix.Close(dir.Dir)
		if !c.Plain {
			defer OpenUp(dir.Dir)()
		}
		return s.Create(dir, 0o600)
	})
	if err != nil {
		return nil, api.Cause(err)
	}
	if !c.Plain {
		if err := SetRights(f.FD(), c.Want); err != nil {
			f.Close()
			return nil, err
		}
	}
	return f, nil
}

// nearestDir opens the lowest directory above a path that exists.
func nearestDir(root *containment.Root, file string) (dir At, err error) {
	for dir.DirPath = path.Dir(file); ; dir.DirPath = path.Dir(dir.DirPath) {
		if dir.Dir, err = root.Open(dir.DirPath, unix.O_PATH|unix.O_DIRECTORY); !filestate.Missing(err) || dir.DirPath == "." {
			return dir, err
		}
	}
}

// SyncDirs puts the names in those directories on the disk.
func SyncDirs(root *containment.Root, dirs []string) error {
	failures := make([]error, len(dirs))
	inParallel(len(dirs), func(i int) {
		// One that has gone since, or cannot be read, goes to the disk with the others.
		if fd, err := root.Open(dirs[i], unix.O_RDONLY|unix.O_DIRECTORY); err == nil {
			failures[i] = fsync(fd)
			unix.Close(fd)
		}
	})
	return errors.Join(failures...)
}

func fsync(fd int) error {
	if err := unix.Fsync(fd); err != unix.EINVAL {
		return err
	}
	return nil // the file system has no such call
}

func inParallel(count int, work func(int)) {
	var workers sync.WaitGroup
	for first := 1; first < min(count, syncers); first++ {
		workers.Go(func() {
			for i := first; i < count; i += syncers {
				work(i)
			}
		})
	}
	for i := 0; i < count; i += syncers {
		work(i)
	}
	workers.Wait()
}
