package control

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// An agent's own sandbox may forbid sockets. A client there makes two pipes, and
// names them in an ioctl on the mount. The daemon opens its ends through /proc.

// OfferPipes is _IOW('g', 1, int32[2]): the descriptors of the requests' pipe and the answers'.
const OfferPipes = 1<<30 | 8<<16 | 'g'<<8 | 1

// DialPipes connects to the daemon that serves a mount.
func DialPipes(mountpoint string) (*Conn, error) {
	mount, err := os.Open(mountpoint)
	if err != nil {
		return nil, err
	}
	defer mount.Close()
	var requests, answers [2]int
	if err := unix.Pipe2(requests[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return nil, err
	}
	defer unix.Close(requests[0])
	p := pipes{out: os.NewFile(uintptr(requests[1]), "pipe")}
	if err := unix.Pipe2(answers[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		p.Close()
		return nil, err
	}
	defer unix.Close(answers[1])
	p.in = os.NewFile(uintptr(answers[0]), "pipe")
	offer := [2]int32{int32(requests[0]), int32(answers[1])}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, mount.Fd(), OfferPipes, uintptr(unsafe.Pointer(&offer))); errno != 0 {
		p.Close()
		return nil, errno
	}
	return &Conn{Conn: p}, nil
}

// AcceptPipes connects to a process of this user that is waiting in OfferPipes.
func AcceptPipes(pid int, offer []byte) (_ *Conn, err error) {
	var fds [2]int32
	if _, err := binary.Decode(offer, binary.NativeEndian, &fds); err != nil {
		return nil, unix.EINVAL
	}
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil, err
	}
	in, inErr := openPipe(pid, fds[0], unix.O_RDONLY)
	out, outErr := openPipe(pid, fds[1], unix.O_WRONLY)
	conn := &Conn{pipes{in, out}, Peer{PID: pid, UID: os.Geteuid(), Piped: true, pidfd: os.NewFile(uintptr(pidfd), "pidfd")}}
	if err := errors.Join(inErr, outErr); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// openPipe opens nothing but a pipe. The daemon may write files that the process may not.
func openPipe(pid int, fd int32, access int) (*os.File, error) {
	held, err := unix.Open(fmt.Sprintf("/proc/%d/fd/%d", pid, fd), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, unix.EBADF
	}
	defer unix.Close(held)
	if name, _ := os.Readlink(containment.ProcPath(held)); !strings.HasPrefix(name, "pipe:") {
		return nil, unix.EBADF
	}
	return os.OpenFile(containment.ProcPath(held), access|unix.O_NONBLOCK, 0)
}

// pipes is a net.Conn.
type pipes struct{ in, out *os.File }

func (p pipes) Read(buf []byte) (int, error)       { return p.in.Read(buf) }
func (p pipes) Write(buf []byte) (int, error)      { return p.out.Write(buf) }
func (p pipes) Close() error                       { return errors.Join(p.in.Close(), p.out.Close()) }
func (pipes) LocalAddr() net.Addr                  { return &net.UnixAddr{} }
func (pipes) RemoteAddr() net.Addr                 { return &net.UnixAddr{} }
func (p pipes) SetReadDeadline(t time.Time) error  { return p.in.SetDeadline(t) }
func (p pipes) SetWriteDeadline(t time.Time) error { return p.out.SetDeadline(t) }
func (p pipes) SetDeadline(t time.Time) error {
	return errors.Join(p.in.SetDeadline(t), p.out.SetDeadline(t))
}
