package control

import (
	"errors"
	"net"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// peer is the process at the other end of a connection.
type peer struct {
	// pid is 0 if the process is not visible in this pid namespace.
	pid int
	uid int
	// pidfd tells the process from a later one with its pid. It is nil if the
	// process could not be held.
	pidfd *os.File
}

func peerOf(conn *net.UnixConn) (peer, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return peer{}, err
	}
	var p peer
	var credErr error
	err = raw.Control(func(fd uintptr) {
		var cred *unix.Ucred
		if cred, credErr = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); credErr != nil {
			return
		}
		p.pid, p.uid = int(cred.Pid), int(cred.Uid)
		pidfd, err := unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_PEERPIDFD)
		if err == unix.ENOPROTOOPT { // before Linux 6.5
			pidfd, err = unix.PidfdOpen(p.pid, 0)
		}
		if err == nil {
			p.pidfd = os.NewFile(uintptr(pidfd), "pidfd")
		}
	})
	return p, errors.Join(err, credErr)
}

func (p peer) close() {
	if p.pidfd != nil {
		p.pidfd.Close()
	}
}

// outlives reports whether the process is still there after wait.
func (p peer) outlives(wait time.Duration) bool {
	if p.pidfd == nil {
		return false
	}
	raw, err := p.pidfd.SyscallConn()
	if err != nil {
		return false
	}
	alive := false
	deadline := time.Now().Add(wait)
	_ = raw.Control(func(fd uintptr) {
		for {
			left := max(time.Until(deadline), 0)
			n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(left.Milliseconds()))
			if err != unix.EINTR {
				alive = err == nil && n == 0
				return
			}
		}
	})
	return alive
}

// sharesPIDs reports whether the process is in this one's pid namespace.
func (p peer) sharesPIDs() bool {
	ours, err := os.Readlink("/proc/self/ns/pid")
	theirs, _ := os.Readlink("/proc/" + strconv.Itoa(p.pid) + "/ns/pid")
	return err == nil && ours == theirs
}

// peerConn is a connection together with its peer.
type peerConn struct {
	*net.UnixConn
	peer peer
}

func (c *peerConn) Close() error {
	c.peer.close()
	return c.UnixConn.Close()
}

// peerListener takes hold of each peer as soon as it connects.
type peerListener struct {
	*net.UnixListener
}

func (l peerListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.AcceptUnix()
		if err != nil {
			return nil, err
		}
		if p, err := peerOf(conn); err == nil {
			return &peerConn{conn, p}, nil
		}
		conn.Close()
	}
}
