package differential

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// call says how to draw, print and make one kind of operation.
type call struct {
	weight    int
	arguments string
	// wants is the type of file that PATH should mostly be.
	wants uint32
	// outside is set if it is also made on the real directory.
	outside bool
	draw    func(generator, *op)
	do      func(*side, op) string
}

const regular, directory = unix.S_IFREG, unix.S_IFDIR

var calls = map[kind]call{
	"open": {weight: 14, arguments: "FD PATH FLAGS MODE", wants: regular, draw: drawOpen, do: (*side).open},
	"opendir": {weight: 1, arguments: "FD PATH", wants: directory, draw: drawFlags(unix.O_DIRECTORY),
		do: (*side).open},
	"tmpfile": {weight: 1, arguments: "FD PATH MODE", wants: directory, draw: drawFlags(unix.O_TMPFILE | unix.O_RDWR),
		do: (*side).open},
	"reopen": {weight: 1, arguments: "FD OTHER FLAGS", draw: drawFlags(unix.O_RDONLY, unix.O_RDWR), do: func(s *side, o op) string {
		var st unix.Stat_t
		if flags, _ := unix.FcntlInt(uintptr(s.fds[o.Other]), unix.F_GETFL, 0); flags&unix.O_ACCMODE == unix.O_RDONLY &&
			unix.Fstat(s.fds[o.Other], &st) == nil && st.Nlink == 0 {
			o.Flags = unix.O_RDONLY
		}
		fd, err := unix.Open(containment.ProcPath(s.fds[o.Other]), o.Flags, 0)
		return s.keep(o.Slot, fd, err)
	}},
	"close": {weight: 3, arguments: "FD", do: func(s *side, o op) string { return s.keep(o.Slot, -1, nil) }},

	"pread": {weight: 10, arguments: "FD OFFSET LENGTH", do: func(s *side, o op) string {
		buf := make([]byte, o.Length)
		n, err := unix.Pread(s.fds[o.Slot], buf, o.Offset)
		return result(digest(buf[:max(n, 0)]), err)
	}},
	"pwrite": {weight: 10, arguments: "FD OFFSET LENGTH", do: func(s *side, o op) string {
		return result(unix.Pwrite(s.fds[o.Slot], o.data(), o.Offset))
	}},
	"write": {weight: 5, arguments: "FD LENGTH", do: func(s *side, o op) string {
		return result(unix.Write(s.fds[o.Slot], o.data())) + " at " + s.position(o.Slot, unix.SEEK_CUR)
	}},
	"seekend": {weight: 1, arguments: "FD", do: func(s *side, o op) string { return s.position(o.Slot, unix.SEEK_END) }},
	"sparse":  {weight: 3, arguments: "FD", do: func(s *side, o op) string { return result(readSparsely(s.fds[o.Slot])) }},
	"ftruncate": {weight: 3, arguments: "FD OFFSET", do: func(s *side, o op) string {
		return outcome(unix.Ftruncate(s.fds[o.Slot], o.Offset))
	}},
	"fallocate": {weight: 3, arguments: "FD FLAGS OFFSET LENGTH",
		draw: drawFlags(0, unix.FALLOC_FL_KEEP_SIZE, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, unix.FALLOC_FL_ZERO_RANGE),
		do: func(s *side, o op) string {
			return outcome(unix.Fallocate(s.fds[o.Slot], uint32(o.Flags), o.Offset, int64(o.Length)))
		}},
	"copy": {weight: 5, arguments: "OTHER FROM FD OFFSET LENGTH", do: func(s *side, o op) string {
		return result(unix.CopyFileRange(s.fds[o.Other], &o.From, s.fds[o.Slot], &o.Offset, o.Length, 0))
	}},
	"fstat": {weight: 4, arguments: "FD", do: func(s *side, o op) string { return s.stat(s.fds[o.Slot], "", unix.AT_EMPTY_PATH) }},
	"fchmod": {weight: 1, arguments: "FD MODE", draw: drawMode, do: func(s *side, o op) string {
		return outcome(unix.Fchmod(s.fds[o.Slot], searchable(containment.ProcPath(s.fds[o.Slot]), o.Mode)))
	}},
	"flist": {weight: 1, arguments: "FD", do: func(s *side, o op) string { return result(list(s.fds[o.Slot])) }},
	"flink": {weight: 1, arguments: "FD TO", do: func(s *side, o op) string {
		return outcome(unix.Linkat(unix.AT_FDCWD, containment.ProcPath(s.fds[o.Slot]), s.root, o.To, unix.AT_SYMLINK_FOLLOW))
	}},

	"mmap":   {weight: 4, arguments: "MAP FD FLAGS", draw: drawFlags(unix.MAP_SHARED, unix.MAP_SHARED, unix.MAP_PRIVATE), do: (*side).mmap},
	"peek":   {weight: 4, arguments: "MAP", do: func(s *side, o op) string { return s.maps[o.Map].peek() }},
	"poke":   {weight: 4, arguments: "MAP OFFSET LENGTH", do: (*side).poke},
	"msync":  {weight: 2, do: func(s *side, _ op) string { return outcome(s.msync()) }},
	"munmap": {weight: 1, arguments: "MAP", do: func(s *side, o op) string { return outcome(s.maps[o.Map].unmap()) }},

	"cat":  {weight: 8, arguments: "PATH", wants: regular, do: func(s *side, o op) string { return s.cat(s.dir(o), o.Path) }},
	"save": {weight: 6, arguments: "PATH FLAGS OFFSET LENGTH", wants: regular, outside: true, draw: drawFlags(unix.O_TRUNC, unix.O_APPEND, 0), do: (*side).save},
	"new":  {weight: 3, arguments: "PATH LENGTH", wants: absent, outside: true, draw: drawFlags(unix.O_EXCL), do: (*side).save},
	"replace": {weight: 2, arguments: "PATH LENGTH", wants: regular, outside: true, do: func(s *side, o op) string {
		temp := o
		temp.Path, temp.Flags = o.Path+".new", unix.O_EXCL
		defer func() { _ = unix.Unlinkat(s.dir(o), temp.Path, 0) }() // It is there only if the rename failed.
		return s.save(temp) + ", " + outcome(unix.Renameat(s.dir(o), temp.Path, s.dir(o), o.Path))
	}},
	"truncate": {weight: 2, arguments: "PATH OFFSET", wants: regular, outside: true, do: func(s *side, o op) string {
		return outcome(unix.Truncate(s.path(o), o.Offset))
	}},
	"mkdir": {weight: 3, arguments: "PATH MODE", wants: absent, outside: true, do: func(s *side, o op) string {
		return outcome(unix.Mkdirat(s.dir(o), o.Path, o.Mode))
	}},
	"rmdir": {weight: 2, arguments: "PATH", wants: directory, outside: true, do: func(s *side, o op) string {
		return outcome(unix.Unlinkat(s.dir(o), o.Path, unix.AT_REMOVEDIR))
	}},
	"unlink": {weight: 5, arguments: "PATH", wants: present, outside: true, do: func(s *side, o op) string {
		return outcome(unix.Unlinkat(s.dir(o), o.Path, 0))
	}},
	"link": {weight: 3, arguments: "PATH TO FLAGS", wants: regular, outside: true, draw: drawFlags(0, unix.AT_SYMLINK_FOLLOW), do: func(s *side, o op) string {
		return outcome(unix.Linkat(s.dir(o), o.Path, s.root, o.To, o.Flags))
	}},
	"symlink": {weight: 1, arguments: "PATH -> TO", wants: absent, outside: true, do: func(s *side, o op) string {
		return outcome(unix.Symlinkat(o.To, s.dir(o), o.Path))
	}},
	"rename": {weight: 7, arguments: "PATH TO FLAGS", wants: present, outside: true,
		draw: drawFlags(0, 0, 0, unix.RENAME_NOREPLACE, unix.RENAME_EXCHANGE), do: func(s *side, o op) string {
			return outcome(unix.Renameat2(s.dir(o), o.Path, s.root, o.To, uint(o.Flags)))
		}},
	"chmod": {weight: 3, arguments: "PATH MODE", wants: present, outside: true, draw: drawMode, do: func(s *side, o op) string {
		return outcome(unix.Fchmodat(s.dir(o), o.Path, searchable(s.path(o), o.Mode), 0))
	}},
	"utimes": {weight: 2, arguments: "PATH OFFSET FROM FLAGS", wants: present, outside: true, draw: drawFlags(0, unix.AT_SYMLINK_NOFOLLOW), do: (*side).utimes},
	"setxattr": {weight: 2, arguments: "PATH FLAGS LENGTH", wants: present, outside: true, draw: drawFlags(0, 0, unix.XATTR_CREATE, unix.XATTR_REPLACE),
		do: func(s *side, o op) string {
			return outcome(unix.Setxattr(s.path(o), o.attribute(), o.data()[:o.Length%200], o.Flags))
		}},
	"removexattr": {weight: 1, arguments: "PATH", wants: present, outside: true, do: func(s *side, o op) string {
		return outcome(unix.Removexattr(s.path(o), o.attribute()))
	}},
	"xattrs": {weight: 1, arguments: "PATH", wants: present, do: func(s *side, o op) string { return xattrs(s.path(o)) }},
	"stat": {weight: 6, arguments: "PATH FLAGS", wants: present, draw: drawFlags(0, unix.AT_SYMLINK_NOFOLLOW), do: func(s *side, o op) string {
		return s.stat(s.dir(o), o.Path, o.Flags)
	}},
	"access": {weight: 1, arguments: "PATH FLAGS", wants: present, draw: drawFlags(unix.F_OK, unix.R_OK, unix.W_OK, unix.X_OK), do: func(s *side, o op) string {
		return outcome(unix.Faccessat2(s.dir(o), o.Path, uint32(o.Flags), 0))
	}},
	"readlink": {weight: 1, arguments: "PATH", wants: unix.S_IFLNK, do: func(s *side, o op) string { return readlink(s.dir(o), o.Path) }},
	"list":     {weight: 3, arguments: "PATH", wants: directory, do: func(s *side, o op) string { return result(listAt(s.dir(o), o.Path)) }},
}

func (o op) attribute() string { return fmt.Sprint("user.", o.Fill%2) }

func xattrs(path string) string {
	buf := make([]byte, 1024)
	n, err := unix.Llistxattr(path, buf)
	found := strings.FieldsFunc(string(buf[:max(n, 0)]), func(r rune) bool { return r == 0 })
	slices.Sort(found)
	for i, name := range found {
		n, err := unix.Lgetxattr(path, name, buf)
		found[i] += "=" + result(digest(buf[:max(n, 0)]), err)
	}
	return result(found, err)
}

func readlink(dir int, path string) string {
	buf := make([]byte, 256)
	n, err := unix.Readlinkat(dir, path, buf)
	return result(string(buf[:max(n, 0)]), err)
}
