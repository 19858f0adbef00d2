package sandbox

import (
	"encoding/binary"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// event is what a message between Run and the helper tells.
type event uint8

const (
	eventSignal    event = iota + 1 // to the helper: Run received this signal
	eventStopped                    // the command stopped on this signal
	eventContinued                  // the command went on
	eventExited                     // the command ended with this status
	eventFailed                     // the command did not start: a status and a reason
	eventForbidden                  // namespaces do not work here: a reason
)

type message struct {
	event event
	value int
	text  string
}

// link is one end of the socket between Run and the helper. Its closing tells
// the helper that Run is gone, however it went.
type link struct{ *os.File }

// send ignores errors: the reading side notices a peer that has gone.
func (l link) send(m message) {
	packet := binary.LittleEndian.AppendUint32([]byte{byte(m.event), byte(m.value)}, uint32(len(m.text)))
	_, _ = l.Write(append(packet, m.text...))
}

func (l link) sendSignal(sig os.Signal) {
	l.send(message{event: eventSignal, value: int(sig.(syscall.Signal))})
}

// lend starts the talk with one byte, which carries file unless that is nil. No
// other child of Run's process gets the file this way.
func (l link) lend(file *os.File) {
	var rights []byte
	if file != nil {
		rights = unix.UnixRights(int(file.Fd()))
	}
	for err := error(unix.EINTR); err == unix.EINTR; {
		err = unix.Sendmsg(int(l.Fd()), []byte{0}, rights, nil, unix.MSG_NOSIGNAL)
	}
}

// borrow keeps what lend sent open until this process ends.
func (l link) borrow() {
	const descriptorSize = 4
	for err := error(unix.EINTR); err == unix.EINTR; {
		_, _, _, _, err = unix.Recvmsg(int(l.Fd()), []byte{0}, make([]byte, unix.CmsgSpace(descriptorSize)), unix.MSG_CMSG_CLOEXEC)
	}
}

// receive delivers messages, and closes the channel when the peer is gone.
func receive(l io.Reader) <-chan message {
	messages := make(chan message, 16)
	go func() {
		defer close(messages)
		for {
			var head [6]byte
			if _, err := io.ReadFull(l, head[:]); err != nil {
				return
			}
			text := make([]byte, binary.LittleEndian.Uint32(head[2:]))
			if _, err := io.ReadFull(l, text); err != nil {
				return
			}
			messages <- message{event(head[0]), int(head[1]), string(text)}
		}
	}()
	return messages
}
