package mount

import (
	"encoding/binary"
	"errors"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"

	"guardfs/internal/replay"
)

// A notification can wait, unkillably, for a lock that the kernel holds until
// some request is answered. If the daemon were killed then, that thread would
// keep the connection open, and every process on the mount would hang. So such
// notifications go through a second process, the notifier, with a descriptor of
// its own. When the daemon is gone, it fails requests until it is free to exit.
//
// A packet to the notifier is an id and any number of notifications. The answer
// is the id and a byte for each: 1 if the kernel took it.

const (
	notifierName = "guardfs-notifier"
	packetSize   = 32 << 10
	idSize       = 8
	// The notifier's descriptors, after the standard three.
	notifierDevice, notifierSocket = 3, 4
)

// notifier is the daemon's end. The process starts when it is first needed.
type notifier struct {
	device int

	mu      sync.Mutex // guards the rest
	socket  *os.File   // nil while there is no process
	next    uint64
	waiting map[uint64]chan []byte
}

// deliver sends notifications in order, and reports which the kernel took.
func (c *notifier) deliver(messages [][]byte) (taken []byte) {
	for len(messages) > 0 {
		packet := make([]byte, idSize)
		for ; len(messages) > 0 && len(packet)+len(messages[0]) <= packetSize; messages = messages[1:] {
			packet = append(packet, messages[0]...)
		}
		answer, err := c.exchange(packet)
		if err != nil {
			// A stale cache would be worse than that risk.
			logrus.WithError(err).Warn("no notifier: notifying the kernel directly")
			answer = notifyEach(c.device, packet[idSize:])
		}
		taken = append(taken, answer...)
	}
	return taken
}

func (c *notifier) exchange(packet []byte) ([]byte, error) {
	answer := make(chan []byte, 1)
	c.mu.Lock()
	if c.socket == nil {
		if err := c.startLocked(); err != nil {
			c.mu.Unlock()
			return nil, err
		}
	}
	c.next++
	c.waiting[c.next] = answer
	binary.NativeEndian.PutUint64(packet, c.next)
	socket := c.socket
	c.mu.Unlock()
	if _, err := socket.Write(packet); err != nil {
		return nil, err
	}
	if taken, ok := <-answer; ok {
		return taken, nil
	}
	return nil, errors.New("the notifier exited")
}

func (c *notifier) startLocked() error {
	// Closing a clone fails only the requests that were read through it.
	const cloneConnection = 0x8004e500 // FUSE_DEV_IOC_CLONE
	fd, err := unix.Open(device, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	clone := os.NewFile(uintptr(fd), device)
	defer clone.Close()
	if err := unix.IoctlSetPointerInt(fd, cloneConnection, c.device); err != nil {
		return err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), notifierName), os.NewFile(uintptr(pair[1]), notifierName)
	defer theirs.Close()
	process, err := os.StartProcess("/proc/self/exe", []string{notifierName}, &os.ProcAttr{
		Files: []*os.File{os.Stdin, os.Stdout, os.Stderr, notifierDevice: clone, notifierSocket: theirs},
	})
	if err != nil {
		ours.Close()
		return err
	}
	c.socket, c.waiting = ours, map[uint64]chan []byte{}
	go c.listen(ours, process)
	return nil
}

// stop lets the process exit. Nothing is delivered afterwards.
func (c *notifier) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.socket != nil {
		_ = unix.Shutdown(int(c.socket.Fd()), unix.SHUT_RDWR)
	}
}

func (c *notifier) listen(socket *os.File, process *os.Process) {
	eachPacket(socket, func(packet []byte) {
		c.mu.Lock()
		defer c.mu.Unlock()
		id := binary.NativeEndian.Uint64(packet)
		c.waiting[id] <- packet[idSize:]
		delete(c.waiting, id)
	})
	c.mu.Lock()
	for _, answer := range c.waiting {
		close(answer)
	}
	c.socket = nil
	c.mu.Unlock()
	socket.Close()
	_, _ = process.Wait()
}

func eachPacket(socket *os.File, handle func([]byte)) {
	for buf := make([]byte, packetSize); ; {
		n, err := socket.Read(buf)
		if err != nil {
			return
		}
		handle(append([]byte(nil), buf[:n]...))
	}
}

func notifyEach(fd int, messages []byte) (taken []byte) {
	for len(messages) > 0 {
		length := binary.NativeEndian.Uint32(messages)
		if _, err := unix.Write(fd, messages[:length]); err == nil {
			taken = append(taken, 1)
		} else {
			taken = append(taken, 0)
		}
		messages = messages[length:]
	}
	return taken
}

// Main never returns if this process is a notifier or a replayer. Call it first in main.
func Main() {
	replay.Main()
	if os.Args[0] != notifierName {
		return
	}
	signal.Ignore(unix.SIGINT, unix.SIGTERM, unix.SIGHUP) // it ends with the daemon
	socket := os.NewFile(notifierSocket, notifierName)
	var busy atomic.Int32
	eachPacket(socket, func(packet []byte) {
		busy.Add(1)
		go func() {
			defer busy.Add(-1)
			_, _ = socket.Write(append(packet[:idSize:idSize], notifyEach(notifierDevice, packet[idSize:])...))
		}()
	})
	_ = unix.SetNonblock(notifierDevice, true)
	for buf := make([]byte, bufferSize); busy.Load() > 0; {
		if n, _ := unix.Read(notifierDevice, buf); n > 0 {
			request := (*fuse.InHeader)(unsafe.Pointer(&buf[0]))
			reply := fuse.OutHeader{Status: -int32(unix.ENOTCONN), Unique: request.Unique}
			reply.Length = uint32(unsafe.Sizeof(reply))
			_, _ = unix.Write(notifierDevice, bytesOf(&reply))
		} else {
			pending(notifierDevice, 1)
		}
	}
	os.Exit(0)
}
