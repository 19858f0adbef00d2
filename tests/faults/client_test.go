package faults

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"guardfs/gate"
	"guardfs/tests/harness"
)

func TestKillingWritersUnderLoad(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Mkdir("d/contested")
		writers := w.Start(w.Command("guardfs", "run", "--", "python3", "-ISc", load, "d", "1"))
		awaitLoad(writers)
		daemon := w.Status().PID
		writers.Signal(syscall.SIGKILL)
		holdsAcknowledged(w, "d", writers.Wait().Stdout)

		w.Eventually("their files to be released", func() bool { return w.Status().Counters.OpenFiles == 0 })
		const sums = "cd d; cksum append bulk held mapped rename"
		s := w.Session()
		s.Sh(sums).Prints(w.Sh(sums).OK().Stdout)
		s.Sh("cd d; for f in append bulk held mapped rename; do head -c1 $f; echo new > $f; done").OK()
		nextRunWorks(w)
		if now := w.Status().PID; now != daemon {
			w.Errorf("daemon %d was replaced by %d", daemon, now)
		}
	})
}

func TestAKilledWriterLeavesItsFileFree(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "old\n")
		other := w.Session()
		other.Sh("cat f").OK()
		writer := w.Python()
		writer.Eval(`import fcntl
open("f").read()
fd = os.open("f", os.O_WRONLY | os.O_TRUNC)
fcntl.flock(fd, fcntl.LOCK_EX)
fcntl.lockf(fd, fcntl.LOCK_EX)
os.write(fd, b"half")`).OK()
		// A writer that has stalled holds nobody up for good.
		other.Sh("cat f").Prints("half")
		other.Sh("echo new > f").Refused(gate.StaleVersion, "f")

		writer.Signal(syscall.SIGKILL)
		writer.Wait()
		w.Holds("f", "half")
		other.Sh(`flock f python3 -ISc 'import fcntl; fcntl.lockf(open("f", "r+"), fcntl.LOCK_EX)'`).OK()
		w.Eventually("its file to be released", func() bool { return w.Status().Counters.OpenFiles == 0 })
		other.Sh("echo new > f").Refused(gate.StaleVersion, "f")
		other.Sh("cat f; echo new > f").Prints("half")
		w.Holds("f", "new\n")
		nextRunWorks(w)
	})
}

// stall leaves connections stuck at each stage of a request, and never reads.
const stall = `import signal, socket, sys
clients = []
for request in [
    b"",
    b"GET /v1/sta",
    b"POST /v1/observe HTTP/1.1\r\nHost: guardfs\r\nContent-Length: 99\r\n\r\n{",
    b"POST /v1/runs HTTP/1.1\r\nHost: guardfs\r\nUpgrade: guardfs-run\r\nContent-Length: 99\r\n\r\n{",
    b"GET /v1/events HTTP/1.1\r\nHost: guardfs\r\n\r\n",
    b"GET /v1/versions HTTP/1.1\r\nHost: guardfs\r\n\r\n" * 500,
] * 4:
    clients.append(socket.socket(socket.AF_UNIX))
    clients[-1].connect(sys.argv[1])
    clients[-1].sendall(request)
print("stalled", flush=True)
signal.pause()`

func TestStalledSocketClients(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Patience = bulkPatience
		// Long names fill the sockets' buffers with few files.
		name := strings.Repeat("x", 200)
		write := func(from, to int) string {
			return fmt.Sprintf("for i in {%d..%d}; do echo $i > %s$i; done", from, to, name)
		}
		s := w.Session()
		s.Sh(write(1, 20)).OK()
		clients := w.Start(w.Command("python3", "-ISc", stall, w.Status().Socket))
		clients.Await("stalled")
		s.Sh(write(21, 1000)).OK()
		w.Holds(name+"1000", "1000\n")
		nextRunWorks(w)
		s.End().OK()
		// Nor do they keep the daemon from stopping.
		w.Guardfs("unmount", w.Workspace).OK()
	})
}

func TestAStoppedRunDoesNotHoldUpItsRefusals(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "old\n")
		s := w.Session()
		// The run is the client that the daemon asks to write each refusal's line.
		suspended(w, s.PID(), func() {
			w.Untouched("f", func() { s.Sh("echo blind > f").FailsWith(syscall.ESTALE) })
			s.Sh("echo new > g").Exits(0)
			nextRunWorks(w)
		})
		w.Holds("g", "new\n")
	})
}
