package scale

import (
	"fmt"
	"testing"

	"guardfs/gate"
	"guardfs/tests/harness"
)

// forks starts processes, four at a time, that each read f and exit. Each has a
// POSIX session of its own, as an agent's shell commands do.
const forks = `import os, sys
for started in range(%[1]d + 4):
    if started >= 4 and os.wait()[1] != 0:
        sys.exit("a process could not read f")
    if started < %[1]d and os.fork() == 0:
        os.setsid()
        os._exit(os.read(os.open("f", os.O_RDONLY), 9) != b"old\n")`

func TestManyProcesses(t *testing.T) {
	shells := map[string]func(w *harness.World) func() harness.Session{
		"run": func(w *harness.World) func() harness.Session {
			return func() harness.Session { return w.Session() }
		},
		"mount": func(w *harness.World) func() harness.Session {
			mountpoint := w.Mount()
			return func() harness.Session { return w.Terminal(mountpoint) }
		},
	}
	harness.Each(t, shells, func(w *harness.World, prepare func(*harness.World) func() harness.Session) {
		processes := size(w, 1_000, 100_000)
		w.Write("f", "old\n")
		shell := prepare(w)
		d := measure(w)
		before := w.Status().Counters

		s := shell()
		// Exits are collected in batches. A leak would be two for every process.
		d.bounded(fmt.Sprint(processes, " processes"), 768, func() {
			s.Sh("python3 -ISc " + harness.Quote(fmt.Sprintf(forks, processes))).OK()
		})
		if got := w.Status().Counters.Observations - before.Observations; got != uint64(processes) {
			w.Errorf("%d observations by %d processes", got, processes)
		}
		// What they held goes when they do, while the shell lives on.
		w.Eventually("the daemon to close the processes' descriptors", func() bool { return d.descriptors() <= d.idleDescriptors+2*spareDescriptors })
		d.idlesAgain()
		s.Sh("echo new > f").Refused(gate.NotObserved, "f")
		s.End().OK()
		d.releasesProcesses(before.Processes)
	})
}

func TestManySessions(t *testing.T) {
	// A session here is a run, its sandbox, two shells and a command.
	const count, descriptorsEach = 64, 16
	harness.Run(t, func(w *harness.World) {
		files := size(w, 5, 200)
		w.Write("shared", "old\n")
		d := measure(w)
		before := w.Status().Counters

		var sessions [count]harness.Session
		d.bounded(fmt.Sprint(count, " sessions"), count*descriptorsEach, func() {
			for i := range sessions {
				sessions[i] = w.Session()
			}
			for i, s := range sessions {
				s.Begin(fmt.Sprintf(`cat shared; mkdir %[1]d; for f in {1..%d}; do echo %[1]d > %[1]d/$f; echo $f >> %[1]d/$f; done`, i, files))
			}
			for _, s := range sessions {
				s.Finish().Prints("old\n")
			}
		})
		if got := len(w.Status().Sessions); got != count {
			w.Errorf("%d sessions, want %d", got, count)
		}
		for i := range sessions {
			for f := 1; f <= files; f++ {
				w.Holds(fmt.Sprintf("%d/%d", i, f), fmt.Sprintf("%d\n%d\n", i, f))
			}
		}

		for i, s := range sessions {
			s.Begin(fmt.Sprintf("echo %d > shared", i))
		}
		w.Holds("shared", fmt.Sprintln(harness.Winner(w, sessions[:])))

		for _, s := range sessions {
			s.End().Exits(0)
		}
		d.releasesProcesses(before.Processes)
		d.idlesAgain()
	})
}
