package cli

import (
	"fmt"
	"testing"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/control"
	"guardfs/tests/harness"
)

// withoutSockets runs a command as Codex's sandbox does: connect(2) fails with EPERM.
func withoutSockets(command string) string {
	return "python3 -c " + harness.Quote(fmt.Sprintf(`
import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, %d), (6, 0, 0, %d), (6, 0, 0, %d)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
assert prctl(%d, 1, 0, 0, 0) == 0 and prctl(%d, %d, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execvp(sys.argv[1], sys.argv[1:])`, unix.SYS_CONNECT, unix.SECCOMP_RET_ERRNO|uint32(unix.EPERM), unix.SECCOMP_RET_ALLOW,
		unix.PR_SET_NO_NEW_PRIVS, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER)) + " " + command
}

func TestQuestionsNeedNoSocket(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("sub/f", "one\n")
		a := w.Session()
		a.Sh(withoutSockets(`curl -s --unix-socket "$GUARDFS_SOCKET" http://guardfs/v1/self`)).Fails()
		a.Sh("echo two > sub/f").Refused(gate.NotObserved, "sub/f")
		a.Sh(withoutSockets("guardfs why sub/f >&2")).OK().Says("FS_NOT_OBSERVED")
		a.Sh("(cd sub && " + withoutSockets("guardfs observe f") + ") && echo two > sub/f").OK()
		a.Sh(withoutSockets("guardfs diff >&2")).OK().Says(`-one\n\+two`)
		a.Sh(withoutSockets("guardfs log >&2")).OK().Says("sub/f")
		a.Sh(withoutSockets("guardfs status")).OK()

		// That sandbox may be there to forbid writes.
		a.Sh(withoutSockets("guardfs undo")).Fails().Says("forbids sockets")
		a.Sh(withoutSockets("guardfs run -- true")).Fails().Says("forbids sockets")
		w.Holds("sub/f", "two\n")
	})
}

// offer names two descriptors to the mount, and prints the error.
func offer(fds string) string {
	return "python3 -c " + harness.Quote(fmt.Sprintf(`
import errno, fcntl, os, struct
try: fcntl.ioctl(os.open(".", os.O_RDONLY), %d, struct.pack("ii", %s)); print("taken")
except OSError as e: print(errno.errorcode[e.errno])`, control.OfferPipes, fds))
}

func TestTheMountTakesOnlyARunsPipes(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		const pipes = "os.pipe()[0], os.pipe()[1]"
		w.Write(w.Outside+"/decoy", "kept\n")
		w.Terminal(w.Mount()).Sh(offer(pipes)).Prints("ENOTTY\n")
		a := w.Session()
		a.Sh(offer(pipes)).Prints("taken\n")
		a.Sh(offer(`os.pipe()[0], os.open(os.environ["OUTSIDE"] + "/decoy", os.O_RDONLY)`)).Prints("EBADF\n")
		a.Sh(offer("-1, 9999")).Prints("EBADF\n")
		w.Holds(w.Outside+"/decoy", "kept\n")
	})
}
