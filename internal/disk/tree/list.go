package tree

import (
	"cmp"
	"io"
	"sync"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// List calls each for the entries after offset, "." and ".." included, until
// it returns false. The directory was opened with O_RDONLY. Offsets are the
// real file system's, so they hold while entries come and go.
func (d Dir) List(offset uint64, buf []byte, each func(fuse.DirEntry) bool) error {
	if d.t.lower != nil {
		return d.listSorted(offset, buf, each)
	}
	if offset != 0 {
		if _, err := unix.Seek(d.FD, int64(offset), io.SeekStart); err != nil {
			return err
		}
	}
	return list(d.FD, buf, each)
}

func list(fd int, buf []byte, each func(fuse.DirEntry) bool) error {
	for {
		n, err := unix.Getdents(fd, buf)
		if n <= 0 {
			return err
		}
		for rest := buf[:n]; len(rest) > 0; {
			var entry fuse.DirEntry
			rest = rest[entry.Parse(rest):]
			if !each(entry) {
				return nil
			}
		}
	}
}

// Walk visits everything below the directory at path, without following a
// symlink or making a node. Visit says whether to enter a directory. It goes on
// past a directory that cannot be listed, and returns that error at the end.
func Walk(root *containment.Root, path string, visit func(path string, entry fuse.DirEntry) (enter bool)) (failed error) {
	buf := make([]byte, 32<<10)
	for todo := []string{path}; len(todo) > 0; {
		dir := Dir{Path: todo[len(todo)-1]}
		todo = todo[:len(todo)-1]
		fd, err := root.Open(dir.Path, unix.O_RDONLY|unix.O_DIRECTORY)
		if err != nil {
			failed = err
			continue
		}
		err = list(fd, buf, func(entry fuse.DirEntry) bool {
			if entry.Name == "." || entry.Name == ".." {
				return true
			}
			var st unix.Stat_t
			if entry.Mode == unix.DT_UNKNOWN && unix.Fstatat(fd, entry.Name, &st, unix.AT_SYMLINK_NOFOLLOW) == nil {
				entry.Mode = st.Mode & unix.S_IFMT
			}
			if below := dir.Join(entry.Name); visit(below, entry) && entry.Mode == unix.S_IFDIR {
				todo = append(todo, below)
			}
			return true
		})
		unix.Close(fd)
		failed = cmp.Or(err, failed)
	}
	return failed
}

// listBuffer is the most that ListSome reads at once.
const listBuffer = 256 << 10

var listBuffers = sync.Pool{New: func() any { return new([listBuffer]byte) }}

// ListSome is List for a caller with no buffer, who wants about size bytes of entries.
func (d Dir) ListSome(offset uint64, size int, each func(fuse.DirEntry) bool) error {
	buf := listBuffers.Get().(*[listBuffer]byte)
	defer listBuffers.Put(buf)
	return d.List(offset, buf[:min(max(size, 1024), len(buf))], each)
}
