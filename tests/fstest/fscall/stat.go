package main

import (
	"fmt"
	"log"
	"strings"

	"golang.org/x/sys/unix"
)

var typeNames = map[uint32]string{
	unix.S_IFREG: "file", unix.S_IFDIR: "dir", unix.S_IFLNK: "symlink", unix.S_IFIFO: "fifo",
	unix.S_IFSOCK: "socket", unix.S_IFCHR: "char", unix.S_IFBLK: "block",
}

// stat prints fields of a descriptor, or of a path with no symlink followed.
func stat(args []string) (string, error) {
	var st unix.Stat_t
	var err error
	if strings.HasPrefix(args[0], "%") {
		err = unix.Fstat(number(args[0]), &st)
	} else {
		err = unix.Lstat(args[0], &st)
	}
	moment := func(t unix.Timespec) string { return fmt.Sprintf("%d.%d", t.Sec, t.Nsec) }
	fields := map[string]string{
		"type": typeNames[st.Mode&unix.S_IFMT], "mode": fmt.Sprintf("%04o", st.Mode&0o7777),
		"uid": fmt.Sprint(st.Uid), "gid": fmt.Sprint(st.Gid),
		"inode": fmt.Sprint(st.Ino), "nlink": fmt.Sprint(st.Nlink),
		"size": fmt.Sprint(st.Size), "allocated": fmt.Sprint(st.Blocks * 512),
		"device": fmt.Sprintf("%d:%d", unix.Major(st.Rdev), unix.Minor(st.Rdev)),
		"atime":  moment(st.Atim), "mtime": moment(st.Mtim), "ctime": moment(st.Ctim),
	}
	var values []string
	for name := range strings.SplitSeq(args[1], ",") {
		value, ok := fields[name]
		if !ok {
			log.Fatalf("stat has no field %q", name)
		}
		values = append(values, value)
	}
	return strings.Join(values, ","), err
}

// mountFlag prints whether the path's mount has a flag.
func mountFlag(args []string) (string, error) {
	var fs unix.Statfs_t
	err := unix.Statfs(args[0], &fs)
	return fmt.Sprint(int(fs.Flags)&number(args[1]) != 0), err
}
