package containment

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Receive takes that many descriptors from a helper's message on a socket.
func Receive(socket, count int) ([]int, error) {
	control := make([]byte, unix.CmsgSpace(4*count))
	_, n, _, _, err := unix.Recvmsg(socket, make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return nil, err
	}
	var fds []int
	if messages, _ := unix.ParseSocketControlMessage(control[:n]); len(messages) == 1 {
		fds, _ = unix.ParseUnixRights(&messages[0])
	}
	if len(fds) == count {
		return fds, nil
	}
	for _, fd := range fds {
		unix.Close(fd)
	}
	return nil, errors.New("no descriptor came back")
}
