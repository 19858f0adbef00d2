package containment

import (
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Root is an open directory. It stays valid when the directory is moved or
// covered by a mount.
type Root struct {
	fd int
}

// OpenRoot opens dir, following symlinks on the way to it.
func OpenRoot(dir string) (*Root, error) {
	fd, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: dir, Err: err}
	}
	return &Root{fd: fd}, nil
}

// RootAt takes over the descriptor of a directory.
func RootAt(fd int) *Root { return &Root{fd: fd} }

// Close releases the directory.
func (r *Root) Close() error {
	fd := r.fd
	r.fd = -1 // its number may soon be another directory's
	return unix.Close(fd)
}

// Path returns the directory's absolute path now.
func (r *Root) Path() (string, error) { return os.Readlink(ProcPath(r.fd)) }

// Open returns a descriptor for path. A symlink anywhere in it gives ELOOP,
// except that O_PATH opens a final symlink itself. The error is a bare errno.
func (r *Root) Open(path string, flags int) (int, error) {
	dir := r.fd
	// The kernel takes PATH_MAX bytes a call; a deeper path goes in pieces.
	for len(path) >= unix.PathMax {
		cut := strings.LastIndexByte(path[:unix.PathMax], '/')
		if cut <= 0 {
			return -1, unix.ENAMETOOLONG
		}
		next, err := OpenBeneath(dir, path[:cut], unix.O_PATH|unix.O_DIRECTORY, 0)
		if err != nil {
			return -1, err
		}
		defer unix.Close(next)
		dir, path = next, path[cut+1:]
	}
	return OpenBeneath(dir, path, flags, 0)
}

// Lstat is a quick look at a path whose directories are known to be no symlinks.
func (r *Root) Lstat(path string, st *unix.Stat_t) error {
	return unix.Fstatat(r.fd, path, st, unix.AT_SYMLINK_NOFOLLOW)
}

// OpenFile opens path for reading. It does not wait if a FIFO has taken the file's place.
func (r *Root) OpenFile(path string) (*os.File, error) {
	fd, err := r.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

// OpenBeneath opens path below the directory descriptor dir, as Root.Open does.
func OpenBeneath(dir int, path string, flags int, mode uint32) (int, error) {
	return openQuietly(flags, func(flags int) (int, error) {
		return unix.Openat2(dir, path, &unix.OpenHow{
			Flags:   uint64(flags | unix.O_NOFOLLOW),
			Mode:    uint64(mode),
			Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
		})
	})
}

// Reopen opens the file behind fd again with other flags. It works for a file
// that has no name left.
func Reopen(fd, flags int) (int, error) {
	return openQuietly(flags, func(flags int) (int, error) { return unix.Open(ProcPath(fd), flags, 0) })
}

// openQuietly keeps the daemon's own reads from moving a file's access time,
// where it may: only the owner can ask for that.
func openQuietly(flags int, open func(flags int) (int, error)) (int, error) {
	if flags |= unix.O_CLOEXEC; flags&(unix.O_PATH|unix.O_WRONLY) == 0 {
		flags |= unix.O_NOATIME
	}
	// A lease, which the daemon itself holds for the length of a write, gives EAGAIN.
	const leasePause, leasePatience = 200 * time.Microsecond, 2 * time.Second
	for waited := time.Duration(0); ; {
		fd, err := open(flags)
		if err == unix.EPERM && flags&unix.O_NOATIME != 0 {
			flags &^= unix.O_NOATIME
		} else if err == unix.EAGAIN && waited < leasePatience {
			time.Sleep(leasePause)
			waited += leasePause
		} else if err != unix.EINTR {
			return fd, err
		}
	}
}

// ProcPath names the file behind fd, for system calls that take only a path.
func ProcPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }
