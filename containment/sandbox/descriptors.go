package sandbox

import (
	"fmt"
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// closeInherited keeps descriptors above 2 from the command, except unnamed
// pipes: those are how <(...) and make's job server arrive.
func closeInherited() error {
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		fd, err := strconv.Atoi(entry.Name())
		if err != nil || fd <= 2 {
			continue
		}
		var fs unix.Statfs_t
		if unix.Fstatfs(fd, &fs) != nil || fs.Type != unix.PIPEFS_MAGIC {
			unix.CloseOnExec(fd)
		}
	}
	return nil
}

// inputs maps a standard descriptor to the one that the command gets instead.
type inputs map[int]int

// reopenInputs moves standard descriptors to read-only mounts. Each belongs to
// a writable mount outside, so /proc/self/fd/0 would open `< file` for writing.
func reopenInputs() (inputs, error) {
	const memoryDevices = 1 // the major number of /dev/null and its kin
	in := inputs{}
	for fd := range 3 {
		var st unix.Stat_t
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		if err != nil || unix.Fstat(fd, &st) != nil {
			continue
		}
		var fs unix.Statfs_t
		if unix.Fstatfs(fd, &fs) == nil && fs.Flags&unix.ST_RDONLY != 0 && st.Mode&unix.S_IFMT != unix.S_IFDIR {
			continue
		}
		mine := int(st.Uid) == os.Geteuid()
		switch kind := st.Mode & unix.S_IFMT; {
		case kind == unix.S_IFDIR:
			return nil, fmt.Errorf("descriptor %d is a directory, which would lead out of the sandbox: redirect it from a file", fd)
		case kind == unix.S_IFCHR && unix.Major(uint64(st.Rdev)) == memoryDevices && mine: //nolint:unconvert // narrower on some machines
		case kind == unix.S_IFREG && st.Nlink > 0 && flags&unix.O_ACCMODE == unix.O_RDONLY &&
			(mine || unix.Access(containment.ProcPath(fd), unix.W_OK) == nil):
		default:
			continue
		}
		if in[fd], err = reopenReadOnly(fd, flags&unix.O_ACCMODE, st); err != nil {
			return nil, fmt.Errorf("cannot protect the file on descriptor %d (%w): pipe it in with cat", fd, err)
		}
		copyOffset(fd, in[fd])
	}
	return in, nil
}

func reopenReadOnly(fd, access int, want unix.Stat_t) (int, error) {
	path, err := os.Readlink(containment.ProcPath(fd))
	if err != nil {
		return 0, err
	}
	tree, err := takeSource(step{Op: opDevice, Source: path}, true)
	if err != nil {
		return 0, err
	}
	defer unix.Close(tree)
	var got unix.Stat_t
	if err := unix.Fstat(tree, &got); err != nil {
		return 0, err
	}
	// Any node of the same device will do.
	if got.Rdev != want.Rdev || want.Rdev == 0 && (got.Dev != want.Dev || got.Ino != want.Ino) {
		return 0, unix.ESTALE
	}
	return containment.Reopen(tree, access)
}

func copyOffset(from, to int) {
	if offset, err := unix.Seek(from, 0, io.SeekCurrent); err == nil {
		_, _ = unix.Seek(to, offset, io.SeekStart)
	}
}

func (in inputs) files() []uintptr {
	files := []uintptr{0, 1, 2}
	for fd, replacement := range in {
		files[fd] = uintptr(replacement)
	}
	return files
}

// finish lets the next reader of a shared descriptor go on where the command stopped.
func (in inputs) finish() {
	for fd, replacement := range in {
		copyOffset(replacement, fd)
	}
}
