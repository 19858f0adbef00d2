package faults

import (
	"syscall"
	"testing"
	"time"

	"guardfs/tests/faults/userns"
	"guardfs/tests/harness"
)

// The kernel holds a page's or a directory's lock while it waits for an answer,
// and a notification may wait for that lock beyond the reach of a signal. Here
// strace holds the answer back, so that the kill comes at just that moment.
func TestKillingTheDaemonInABlockedNotification(t *testing.T) {
	type block struct{ delay, request, seen, change string }
	harness.Each(t, map[string]block{
		"page": {
			delay:   `-P "$WORKSPACE/d/big" -e trace=pread64 -e inject=pread64:delay_enter=100s`,
			request: "os.pread(big, 1, 1 << 29)", seen: "pread64(",
			change: "echo more >> d/big",
		},
		"name": {
			delay:   `-P slow -P d/slow -e trace=%file -e inject=%file:delay_enter=100s`,
			request: `os.stat("d/slow")`, seen: `slow"`,
			change: "rm d/f",
		},
	}, func(w *harness.World, b block) {
		// Too big to be hashed or cached at its open.
		w.Sh("mkdir d; truncate -s 1G d/big; touch d/f d/slow").OK()
		ns := userns.Enter(w)
		client := w.Python()
		client.Eval(`big = os.open("d/big", os.O_RDONLY); os.stat("d/f")`).OK()
		daemon := w.Status().PID
		defer func() {
			if w.Failed() {
				ns.Sh(`umount --force --no-canonicalize "$XDG_RUNTIME_DIR"/guardfs/*.mnt`)
			}
		}()
		strace := trace(w, ns, b.delay)
		client.Send(b.request)
		strace.Await(b.seen)
		w.Sh(b.change).OK()
		// Nothing shows that the notification is under way. Too early a kill only passes.
		time.Sleep(200 * time.Millisecond)

		w.Must(syscall.Kill(daemon, syscall.SIGKILL))
		strace.Signal(syscall.SIGKILL)
		awaitDeath(w, daemon)
		client.Finish().FailsWith(syscall.ENOTCONN, syscall.ECONNABORTED, syscall.EIO)
		nextRunWorks(w)
	})
}
