package filestate

import (
	"io"

	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// Extents calls each for the stretches between from and to that are not holes.
// It moves the descriptor's offset.
func Extents(fd int, from, to int64, each func(start, end int64) error) error {
	for from < to {
		start, err := unix.Seek(fd, from, unix.SEEK_DATA)
		if err == unix.ENXIO || err == nil && start >= to {
			return nil
		} else if err != nil {
			return err
		}
		if from, err = unix.Seek(fd, start, unix.SEEK_HOLE); err != nil {
			return err
		}
		if err := each(start, min(from, to)); err != nil {
			return err
		}
	}
	return nil
}

// Clone makes an empty file share the first size bytes of another, where the
// file system can.
func Clone(to, from int, size int64) bool {
	return unix.IoctlFileClone(to, from) == nil && unix.Ftruncate(to, size) == nil
}

// Copy copies size bytes into an empty file. It shares blocks where it can.
func Copy(to, from int, size int64) error {
	if Clone(to, from, size) {
		return nil
	}
	err := Extents(from, 0, size, func(at, end int64) error {
		if _, err := unix.Seek(to, at, io.SeekStart); err != nil {
			return err
		}
		return Send(to, from, at, end)
	})
	if err != nil {
		return err
	}
	return unix.Ftruncate(to, size)
}

// Send writes a stretch of one file to another, at that one's offset.
func Send(to, from int, at, end int64) error {
	for at < end {
		if n, err := unix.Sendfile(to, from, &at, int(end-at)); err != nil && err != unix.EINTR {
			return err
		} else if n == 0 {
			return io.ErrUnexpectedEOF
		}
	}
	return nil
}

// SetMtime sets the modification time of the file behind fd, in Unix nanoseconds.
func SetMtime(fd int, mtime int64) error {
	return unix.UtimesNano(containment.ProcPath(fd), []unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(mtime)})
}

// Read returns up to limit bytes of the regular file behind fd, which may have
// been opened in any way.
func Read(fd int, limit int64) ([]byte, error) {
	readable, err := containment.Reopen(fd, unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return nil, err
	}
	defer unix.Close(readable)
	var st unix.Stat_t
	if err := unix.Fstat(readable, &st); err != nil {
		return nil, err
	}
	content := make([]byte, min(st.Size, limit))
	n, err := unix.Pread(readable, content, 0)
	return content[:max(n, 0)], err
}

// ReadPath is Read for the file at a path.
func ReadPath(root *containment.Root, path string, limit int64) ([]byte, error) {
	fd, err := root.Open(path, unix.O_PATH)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	return Read(fd, limit)
}
