package control

import (
	"errors"
	"net"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Peer is the process at the other end of a connection.
type Peer struct {
	// PID is 0 if the process is not visible in this pid namespace.
	PID int
	UID int
	// Piped is set if it came by OfferPipes.
	Piped bool
	// pidfd tells the process from a later one with its pid. It is nil if the
	// process could not be held.
	pidfd *os.File
}

// PeerOf takes hold of the process at the other end of conn.
func PeerOf(conn *net.UnixConn) (Peer, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return Peer{}, err
	}
	var p Peer
	var credErr error
	err = raw.Control(func(fd uintptr) {
		var cred *unix.Ucred
		if cred, credErr = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); credErr != nil {
			return
		}
		p.PID, p.UID = int(cred.Pid), int(cred.Uid)
		pidfd, err := unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_PEERPIDFD)
		if err == unix.ENOPROTOOPT { // before Linux 6.5
			pidfd, err = unix.PidfdOpen(p.PID, 0)
		}
		if err == nil {
			p.pidfd = os.NewFile(uintptr(pidfd), "pidfd")
		}
	})
	return p, errors.Join(err, credErr)
}

func (p Peer) close() {
	if p.pidfd != nil {
		p.pidfd.Close()
	}
}

// Outlives reports whether the process is still there after wait.
func (p Peer) Outlives(wait time.Duration) bool {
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

// SharesPIDs reports whether the process is in this one's pid namespace.
func (p Peer) SharesPIDs() bool {
	ours, err := os.Readlink("/proc/self/ns/pid")
	theirs, _ := os.Readlink("/proc/" + strconv.Itoa(p.PID) + "/ns/pid")
	return err == nil && ours == theirs
}

// Conn is a connection together with its peer.
type Conn struct {
	net.Conn
	Peer Peer
}

// Close lets go of the peer too.
func (c *Conn) Close() error {
	c.Peer.close()
	return c.Conn.Close()
}

// CloseWrite ends a socket's sending half.
func (c *Conn) CloseWrite() error {
	if socket, ok := c.Conn.(*net.UnixConn); ok {
		return socket.CloseWrite()
	}
	return errors.ErrUnsupported
}

// Listener takes hold of each peer as soon as it connects.
type Listener struct {
	*net.UnixListener
}

// Accept returns a *Conn.
func (l Listener) Accept() (net.Conn, error) {
	for {
		conn, err := l.AcceptUnix()
		if err != nil {
			return nil, err
		}
		if p, err := PeerOf(conn); err == nil {
			return &Conn{conn, p}, nil
		}
		conn.Close()
	}
}
