package filestate

import (
	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// Unwritten returns nil if no process has the file open or mapped for writing,
// and EAGAIN if one has: the kernel then grants no read lease. After any other
// error it is not known. The descriptor is open for reading alone.
func Unwritten(fd int) error {
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK); err != nil {
		return err
	}
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK)
	return err
}

// HasWriter reports whether a process is known to have the regular file behind
// fd open for writing. The descriptor may be O_PATH.
func HasWriter(fd int) bool {
	readable, err := containment.Reopen(fd, unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return false
	}
	defer unix.Close(readable)
	return Unwritten(readable) == unix.EAGAIN
}
