package faults

import (
	"fmt"
	"syscall"
	"testing"

	"guardfs/gate"
	"guardfs/tests/harness"
)

// descriptorLimit leaves the daemon about half for its clients.
const descriptorLimit = 128

// startLimited starts the daemon with a hard limit that its clients do not share.
func startLimited(w *harness.World) {
	w.Helper()
	w.Sh(fmt.Sprintf("ulimit -n %d; guardfs run -- true", descriptorLimit)).OK()
}

func TestMoreFilesThanDescriptors(t *testing.T) {
	const directories, files = 2 * descriptorLimit, 8 * descriptorLimit
	harness.Run(t, func(w *harness.World) {
		w.Patience = bulkPatience
		for i := range files {
			w.Write(fmt.Sprintf("tree/%d/%d", i%directories, i), "old\n")
		}
		w.Commit()
		startLimited(w)
		s := w.Session()
		count := fmt.Sprintln(files)
		s.Sh("cat tree/*/* | grep -c old").Prints(count)
		s.Sh(`for f in tree/*/*; do echo new > "$f"; done; cp -r tree copy`).OK()
		s.Sh("git status --porcelain tree | wc -l; rm -r tree").Prints(count)
		w.Sh("cat copy/*/* | grep -c new").Prints(count)
		w.Lacks("tree")
		nextRunWorks(w)
	})
}

func TestTheDaemonRunsOutOfDescriptors(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("unread", "old\n")
		startLimited(w)
		hog, other := w.Python(), w.Session()
		hog.Eval(`held = []
while True:
    held.append(os.open(f"f{len(held)}", os.O_WRONLY | os.O_CREAT, 0o644))`).FailsWith(syscall.EMFILE, syscall.ENFILE)

		// Callers cannot be identified now, which must not let them through.
		w.Untouched("unread", func() {
			other.Sh("echo blind > unread").Fails()
			other.Sh("truncate -s 0 unread").Fails()
		})
		held := harness.Decode[int](hog.Eval(`for fd in held:
    os.write(fd, b"kept\n")
    os.close(fd)
print(len(held))`))
		for i := range held {
			w.Holds(fmt.Sprint("f", i), "kept\n")
		}

		w.Eventually("the files to be released", func() bool { return w.Status().Counters.OpenFiles == 0 })
		other.Sh("echo blind > unread").Refused(gate.NotObserved, "unread")
		other.Sh("cat unread; echo new > unread").Prints("old\n")
		nextRunWorks(w)
	})
}
