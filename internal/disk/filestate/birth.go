package filestate

import (
	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// Birth returns when the inode at a path was made, in Unix nanoseconds, or 0 if
// its file system does not say. The kernel's clock for it may lag by a tick.
func Birth(root *containment.Root, path string) int64 {
	fd, err := root.Open(path, unix.O_PATH)
	if err != nil {
		return 0
	}
	defer unix.Close(fd)
	var st unix.Statx_t
	if unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &st) != nil || st.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return st.Btime.Sec*1e9 + int64(st.Btime.Nsec)
}
