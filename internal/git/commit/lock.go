package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/internal/api"
)

const (
	// indexPatience is how long a plain git command may keep the index locked.
	indexPatience = 10 * time.Second
	lockPause     = 10 * time.Millisecond
)

// retry calls try until it does not report that something is busy.
func retry(ctx context.Context, try func() (busy bool, err error)) error {
	for {
		busy, err := try()
		if !busy {
			return err
		}
		select {
		case <-ctx.Done():
			return errors.Join(err, ctx.Err())
		case <-time.After(lockPause):
		}
	}
}

// takeTurn waits for the other commits of guardfs's, however long their hooks take.
// A lock on a file holds across mounts, where one on a directory does not.
func takeTurn(ctx context.Context, gitDir string, waiting func()) (done func(), err error) {
	defer time.AfterFunc(2*time.Second, waiting).Stop()
	name := gitDir + "/guardfs-commit"
	err = retry(ctx, func() (bool, error) {
		f, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE, 0o666)
		if err != nil {
			return errors.Is(err, unix.ESTALE),
				fmt.Errorf("cannot write in %s: %w. A commit needs to", api.Path(gitDir), api.Cause(err))
		}
		// Its last holder may have removed it since.
		var held, named unix.Stat_t
		if err = unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil &&
			unix.Fstat(int(f.Fd()), &held) == nil && unix.Stat(name, &named) == nil && held.Ino == named.Ino {
			done = func() {
				os.Remove(name)
				f.Close()
			}
			return false, nil
		}
		f.Close()
		return err == nil || err == unix.EWOULDBLOCK, err
	})
	return done, err
}

// lockIndex takes git's own lock.
func lockIndex(ctx context.Context, lock string) error {
	ctx, cancel := context.WithTimeout(ctx, indexPatience)
	defer cancel()
	err := retry(ctx, func() (bool, error) {
		f, err := os.OpenFile(lock, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err == nil {
			err = f.Close()
		}
		return errors.Is(err, fs.ErrExist), err
	})
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("another git command holds %s. Retry when it has ended, or remove that file if none is running", api.Path(lock))
	}
	return err
}

// copyIndex keeps the time, by which git tells which entries it may trust. It reports whether there is an index.
func copyIndex(from, to string) (bool, error) {
	info, err := os.Stat(from)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	var content []byte
	if err == nil {
		content, err = os.ReadFile(from)
	}
	if err == nil {
		err = os.WriteFile(to, content, info.Mode())
	}
	if err == nil {
		err = os.Chtimes(to, time.Time{}, info.ModTime())
	}
	return true, err
}
