package daemon

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/internal/api"
)

// lockPatience is far longer than any start or stop that is making progress.
const lockPatience = 20 * time.Second

// lock takes the workspace's runtime lock. Unlocking removes the file, so that
// a workspace without a daemon leaves nothing behind.
func (a Address) lock() (unlock func(), err error) {
	path := a.file(lockSuffix)
	timeout := time.After(lockPatience)
	for {
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
		if err != nil {
			return nil, fmt.Errorf("cannot lock %s: %w. Set XDG_RUNTIME_DIR to a writable directory of your own", api.Path(path), api.Cause(err))
		}
		locked := make(chan error, 1)
		fd := int(file.Fd())
		go func() { locked <- unix.Flock(fd, unix.LOCK_EX) }()
		select {
		case err = <-locked:
		case <-timeout:
			// The waiting flock holds the file until it returns, and then unlocks it.
			file.Close()
			return nil, fmt.Errorf("another guardfs is stuck holding %s. End that process, then retry", api.Path(path))
		}
		var st unix.Stat_t
		if err == nil {
			err = unix.Fstat(fd, &st)
		}
		if err == nil && st.Nlink > 0 {
			return func() { os.Remove(path); file.Close() }, nil
		}
		file.Close()
		if err != nil && err != unix.EINTR {
			return nil, fmt.Errorf("cannot lock %s: %w. Set XDG_RUNTIME_DIR to a directory on a local file system", api.Path(path), err)
		}
	}
}
