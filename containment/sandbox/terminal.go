package sandbox

import "golang.org/x/sys/unix"

// terminal is the controlling terminal. Without one, its methods do nothing.
type terminal struct {
	fd  int
	had bool // this process's group was in the foreground at the start
}

func openTerminal() terminal {
	fd, _ := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	t := terminal{fd: fd}
	t.had = t.foreground()
	return t
}

func (t terminal) foreground() bool {
	group, err := unix.IoctlGetUint32(t.fd, unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}

// close takes the terminal back from a group that has died. An interactive
// shell would do that as it exits, but in a pid namespace cannot name our group.
func (t terminal) close() {
	defer unix.Close(t.fd)
	group, err := unix.IoctlGetUint32(t.fd, unix.TIOCGPGRP)
	if t.had && err == nil && group != 0 && unix.Kill(-int(group), 0) == unix.ESRCH {
		withAction(unix.SIGTTOU, action{sigIgnore}, func() {
			_ = unix.IoctlSetPointerInt(t.fd, unix.TIOCSPGRP, unix.Getpgrp())
		})
	}
}
