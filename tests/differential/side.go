package differential

import (
	"fmt"
	"hash/crc32"
	"slices"

	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// side is a directory, and what a process holds open in it.
type side struct {
	root int
	fds  [slots]int
	maps [mappings]mapping
	// dirty is set from a write to a shared mapping until the next msync. POSIX
	// lets the file's mtime change at any moment between the two.
	dirty bool
}

// clockTimes is below any time that the clock gives, and above any set here.
const clockTimes = 1_000_000_000

func openSide(dir string) (*side, error) {
	root, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY, 0)
	s := &side{root: root}
	for i := range s.fds {
		s.fds[i] = -1
	}
	return s, err
}

func (s *side) close() {
	for i := range s.maps {
		_ = s.maps[i].unmap() // The round is over.
	}
	for _, fd := range append(s.fds[:], s.root) {
		unix.Close(fd)
	}
}

func (s *side) apply(o op) string { return calls[o.Kind].do(s, o) }

func result[T any](value T, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	return fmt.Sprint(value)
}

func outcome(err error) string { return result("ok", err) }

func digest(data []byte) string {
	return fmt.Sprintf("%d bytes %08x", len(data), crc32.ChecksumIEEE(data))
}

func (s *side) dir(o op) int {
	if o.At == top {
		return s.root
	}
	return s.fds[o.At]
}

// path is for the calls that take no directory descriptor.
func (s *side) path(o op) string { return containment.ProcPath(s.dir(o)) + "/" + o.Path }

func (s *side) open(o op) string {
	fd, err := unix.Openat(s.dir(o), o.Path, o.Flags, o.Mode)
	return s.keep(o.Slot, fd, err)
}

// keep puts a new descriptor in a slot, and closes the one that was there.
func (s *side) keep(slot, fd int, err error) string {
	if err == nil {
		if fd, s.fds[slot] = s.fds[slot], fd; fd >= 0 {
			err = unix.Close(fd)
		}
	}
	return outcome(err)
}

func (s *side) position(slot, whence int) string {
	if fileType(s.fds[slot], "") != regular {
		return "not a file"
	}
	return result(unix.Seek(s.fds[slot], 0, whence))
}

func (s *side) save(o op) string {
	fd, err := unix.Openat(s.dir(o), o.Path, unix.O_WRONLY|unix.O_CREAT|o.Flags, 0o644)
	if err != nil {
		return outcome(err)
	}
	if o.Flags != 0 {
		o.Offset = 0
	}
	return result(unix.Pwrite(fd, o.data(), o.Offset)) + " " + outcome(unix.Close(fd))
}

func (s *side) cat(dir int, path string) string {
	fd, err := unix.Openat(dir, path, unix.O_RDONLY, 0)
	if err != nil {
		return outcome(err)
	}
	defer unix.Close(fd)
	if fileType(fd, "") != regular {
		return "not a file"
	}
	return s.stat(fd, "", unix.AT_EMPTY_PATH) + ", " + readAll(fd)
}

func readAll(fd int) string {
	var data []byte
	for {
		data = slices.Grow(data, max(len(data), 16<<10))
		n, err := unix.Pread(fd, data[len(data):cap(data)], int64(len(data)))
		if n <= 0 {
			return result(digest(data), err)
		}
		data = data[:len(data)+n]
	}
}

// readSparsely reads as `cp --sparse` does, and takes holes for zeros.
func readSparsely(fd int) (string, error) {
	if fileType(fd, "") != regular {
		return "not a file", nil
	}
	size, err := unix.Seek(fd, 0, unix.SEEK_END)
	if _, readErr := unix.Pread(fd, nil, 0); err != nil || readErr != nil {
		return "unreadable", err
	}
	data := make([]byte, size)
	for end := int64(0); ; {
		start, err := unix.Seek(fd, end, unix.SEEK_DATA)
		if err == unix.ENXIO {
			_, err = unix.Seek(fd, 0, unix.SEEK_END)
			return digest(data), err
		}
		if err == nil {
			end, err = unix.Seek(fd, start, unix.SEEK_HOLE)
		}
		if err == nil && (end <= start || end > size) {
			err = fmt.Errorf("data from %d to %d of %d", start, end, size)
		}
		if err == nil {
			_, err = unix.Pread(fd, data[start:end], start)
		}
		if err != nil {
			return "", err
		}
	}
}

func (s *side) utimes(o op) string {
	times := []unix.Timespec{{Sec: o.From, Nsec: o.Offset}, {Sec: o.Offset, Nsec: o.From}}
	return outcome(s.msync()) + " " + outcome(unix.UtimesNanoAt(s.dir(o), o.Path, times, o.Flags))
}

func (s *side) stat(dir int, path string, flags int) string {
	var st unix.Stat_t
	err := unix.Fstatat(dir, path, &st, flags)
	return result(s.describe(&st), err)
}

func (s *side) describe(st *unix.Stat_t) string {
	text := fmt.Sprintf("mode=%o links=%d owner=%d:%d", st.Mode, st.Nlink, st.Uid, st.Gid)
	if st.Mode&unix.S_IFMT != directory {
		text += fmt.Sprint(" size=", st.Size)
	}
	if st.Mtim.Sec < clockTimes && !s.dirty {
		text += fmt.Sprint(" mtime=", st.Mtim)
	}
	return text
}
