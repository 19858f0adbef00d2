package notice

import (
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/containment"
)

const (
	// patience leaves the caller time to answer within 100 ms.
	patience = 80 * time.Millisecond
	// maxPending bounds the threads that a hung file system can hold.
	maxPending = 32
)

var pending atomic.Int32

// Write sends one line to the stderr of process pid, if that is safe and there
// is room. It returns within 100 ms. workspace is absolute and symlink-free.
func Write(pid int, line string, workspace string) {
	if pending.Add(1) > maxPending {
		pending.Add(-1)
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer pending.Add(-1)
		deliver(pid, []byte(strings.TrimSuffix(line, "\n")+"\n"), workspace)
	}()
	select {
	case <-done:
	case <-time.After(patience):
	}
}

func deliver(pid int, text []byte, workspace string) {
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return
	}
	defer unix.Close(pidfd)
	// Look before taking: closing a descriptor of the mount sends it a FLUSH.
	seen, err := inspect("/proc/" + strconv.Itoa(pid) + "/fd/2")
	if err != nil || !seen.harmless(pid, workspace) {
		return
	}
	fd, err := unix.PidfdGetfd(pidfd, 2, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	// Another thread may have redirected stderr in between.
	if taken, err := inspect(containment.ProcPath(fd)); err != nil || taken != seen {
		return
	}
	if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0); err != nil || flags&unix.O_ACCMODE == unix.O_RDONLY {
		return
	}
	switch seen.kind {
	case unix.S_IFSOCK:
		toSocket(fd, text)
	case unix.S_IFIFO:
		toPipe(fd, text)
	case unix.S_IFCHR:
		toTerminal(fd, seen.rdev, text)
	case unix.S_IFREG:
		toFile(fd, text)
	}
}

func toSocket(fd int, text []byte) {
	if domain, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN); err == nil && domain == unix.AF_UNIX {
		_ = unix.Send(fd, text, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
	}
}

// toPipe splices from a pipe of its own: O_NONBLOCK would reach the owner too.
func toPipe(fd int, text []byte) {
	var own [2]int
	if !hasRoom(fd) || unix.Pipe2(own[:], unix.O_CLOEXEC|unix.O_NONBLOCK) != nil {
		return
	}
	defer unix.Close(own[0])
	defer unix.Close(own[1])
	if n, err := unix.Write(own[1], text); err == nil {
		_, _ = unix.Splice(own[0], nil, fd, nil, n, unix.SPLICE_F_NONBLOCK)
	}
}

// auxiliaryTTY is the major number of /dev/tty, /dev/console and /dev/ptmx.
const auxiliaryTTY = 5

func toTerminal(fd int, rdev uint64, text []byte) {
	// Raw mode means a full-screen program; TOSTOP could stop the writer.
	modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	if err != nil || modes.Lflag&unix.ICANON == 0 || modes.Lflag&unix.TOSTOP != 0 {
		return
	}
	// What is written to the master side of a pty arrives as keystrokes.
	if _, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN); err == nil || !hasRoom(fd) {
		return
	}
	// A second open can be non-blocking. It is not to be had for another
	// user's terminal, and /dev/tty would open the writer's own.
	if unix.Major(rdev) != auxiliaryTTY {
		if own, err := containment.Reopen(fd, unix.O_WRONLY|unix.O_NONBLOCK|unix.O_NOCTTY); err == nil {
			defer unix.Close(own)
			fd = own
		}
	}
	_, _ = unix.Write(fd, text)
}

func toFile(fd int, text []byte) {
	var fs unix.Statfs_t
	if unix.Fstatfs(fd, &fs) != nil {
		return
	}
	switch uint32(fs.Type) {
	case unix.FUSE_SUPER_MAGIC, unix.EFIVARFS_MAGIC:
		return
	case unix.TMPFS_MAGIC, unix.RAMFS_MAGIC:
	default:
		// /proc, /sys and the other kernel interfaces store no blocks.
		if fs.Blocks == 0 {
			return
		}
	}
	_, _ = unix.Write(fd, text)
}

// hasRoom reports whether fd takes a write now and still has a reader.
func hasRoom(fd int) bool {
	fds := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
	for {
		if _, err := unix.Poll(fds, 0); err != unix.EINTR {
			return err == nil && fds[0].Revents == unix.POLLOUT
		}
	}
}
