package differential

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// list returns the names and types in an open directory, from its start.
func list(fd int) (entries []string, err error) {
	if fileType(fd, "") != directory {
		return nil, unix.ENOTDIR
	}
	if _, err := unix.Seek(fd, 0, unix.SEEK_SET); err != nil {
		return nil, err
	}
	// Small, so that a listing takes several calls.
	buf := make([]byte, 100)
	for {
		n, err := unix.Getdents(fd, buf)
		if n <= 0 {
			slices.Sort(entries)
			return entries, err
		}
		for rest := buf[:n]; len(rest) > 0; {
			var entry fuse.DirEntry
			rest = rest[entry.Parse(rest):]
			entries = append(entries, fmt.Sprintf("%s:%o", entry.Name, entry.Mode>>12))
		}
	}
}

func listAt(dir int, path string) ([]string, error) {
	fd, err := unix.Openat(dir, path, unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	return list(fd)
}

// snapshot is all that can be seen of a side, one fact a line.
type snapshot struct {
	*side
	lines  []string
	inodes map[uint64]int
	// opens is set to read each file, which would also refresh a stale cache.
	opens bool
}

func (s *side) snapshot(opens bool) []string {
	shot := snapshot{side: s, inodes: map[uint64]int{}, opens: opens}
	shot.walk(s.root, ".", ".")
	for slot, fd := range s.fds {
		label := fmt.Sprint("fd", slot)
		switch fileType(fd, "") {
		case directory:
			shot.walk(fd, ".", label)
		case regular:
			shot.note(fd, "", label)
			shot.add(label, readAll(fd))
		default:
			shot.note(fd, "", label)
		}
	}
	for i := range s.maps {
		shot.add(fmt.Sprint("map", i), s.maps[i].peek())
	}
	return shot.lines
}

func (s *snapshot) add(label, fact string) { s.lines = append(s.lines, label+": "+fact) }

// note adds a file's attributes, and returns its type.
func (s *snapshot) note(dir int, path, label string) uint32 {
	var st unix.Stat_t
	if err := unix.Fstatat(dir, path, &st, unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH); err != nil {
		s.add(label, outcome(err))
		return absent
	}
	if s.inodes[st.Ino] == 0 {
		s.inodes[st.Ino] = len(s.inodes) + 1
	}
	s.add(label, fmt.Sprint(s.describe(&st), " inode=", s.inodes[st.Ino]))
	return st.Mode & unix.S_IFMT
}

func (s *snapshot) walk(dir int, path, label string) {
	t := s.note(dir, path, label)
	if t != absent {
		s.add(label, xattrs(containment.ProcPath(dir)+"/"+path))
	}
	switch {
	case t == unix.S_IFLNK:
		s.add(label, readlink(dir, path))
	case t == regular && s.opens:
		s.add(label, s.cat(dir, path))
	case t == directory:
		s.add(label, result(listAt(dir, path)))
		// Absent names too, which the kernel also remembers.
		for _, name := range names {
			s.walk(dir, path+"/"+name, label+"/"+name)
		}
	}
}

// differ describes the first difference, if there is one.
func differ(what string, got, want []string) error {
	if slices.Equal(got, want) {
		return nil
	}
	i := 0
	for i < min(len(got), len(want))-1 && got[i] == want[i] {
		i++
	}
	return fmt.Errorf("%s\n\tgot:  %s\n\tbare: %s", what, strings.TrimSpace(got[i]), strings.TrimSpace(want[i]))
}
