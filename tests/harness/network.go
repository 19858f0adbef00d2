package harness

import (
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// PrivatePort is where a command from [World.StartOffline] finds the test, on 127.0.0.1.
const PrivatePort = 8391

// handOver listens in the new namespace, sends the socket to the test on
// descriptor 3, and becomes the command.
const handOver = `import os, signal, socket, sys
with socket.socket(fileno=3) as test, socket.create_server(("127.0.0.1", int(sys.argv[1]))) as listener:
    socket.send_fds(test, [b"."], [listener.fileno()])
for ignored in signal.SIGPIPE, signal.SIGXFSZ:
    signal.signal(ignored, signal.SIG_DFL)
os.execv(sys.argv[2], sys.argv[2:])`

// StartOffline is [World.Start] in a new network namespace that has only a
// loopback. The listener accepts the connections to [PrivatePort] there.
//
// Unless root runs the tests, this takes a user namespace, where fusermount3
// cannot mount. So the workspace's daemon must be running already.
func (w *World) StartOffline(cmd *exec.Cmd) (*Process, net.Listener) {
	w.Helper()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	w.Must(err)
	defer unix.Close(pair[0])
	theirs := os.NewFile(uintptr(pair[1]), "socket")
	cmd.ExtraFiles = []*os.File{theirs}
	command := strings.Join(cmd.Args[1:], " ")
	cmd.Args = slices.Concat([]string{
		cmd.Path, "sh", "-c", `ip link set lo up && exec setpriv --inh-caps=-all --ambient-caps=-all "$@"`, "-",
		"python3", "-ISc", handOver, strconv.Itoa(PrivatePort),
	}, cmd.Args)
	attributes := cmd.SysProcAttr
	attributes.Cloneflags, attributes.AmbientCaps = unix.CLONE_NEWNET, []uintptr{unix.CAP_NET_ADMIN}
	if os.Geteuid() != 0 {
		attributes.Cloneflags |= unix.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: w.UID, HostID: w.UID, Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: w.GID, HostID: w.GID, Size: 1}}
	}
	p := w.Start(cmd)
	p.command = command
	w.Must(theirs.Close())
	socket, ok := receiveFile(pair[0], w.Patience)
	if !ok {
		w.Fatalf("no private network: %s", p.Wait())
	}
	defer socket.Close()
	listener, err := net.FileListener(socket)
	w.Must(err)
	return p, listener
}

func receiveFile(socket int, limit time.Duration) (*os.File, bool) {
	control := make([]byte, unix.CmsgSpace(4))
	var size int
	poll(limit, func() bool {
		var err error
		_, size, _, _, err = unix.Recvmsg(socket, make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC|unix.MSG_DONTWAIT)
		return err == nil
	})
	messages, err := unix.ParseSocketControlMessage(control[:size])
	if err != nil || len(messages) != 1 {
		return nil, false
	}
	descriptors, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, false
	}
	return os.NewFile(uintptr(descriptors[0]), "received"), true
}
