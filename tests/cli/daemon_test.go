package cli

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/tests/harness"
)

func TestRacingFirstRunsShareOneDaemon(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		var runs [12]*harness.Process
		for i := range runs {
			runs[i] = w.Start(w.Command("guardfs", "run", "--", "sh", "-c", fmt.Sprintf("echo %d > f%d; guardfs status --json", i, i)))
		}
		var daemons []int
		for i, run := range runs {
			daemons = append(daemons, harness.Decode[harness.Status](run.Wait()).PID)
			w.Holds(fmt.Sprint("f", i), fmt.Sprintln(i))
		}
		if daemons = slices.Compact(daemons); len(daemons) != 1 || len(w.Mounts()) != 1 {
			w.Errorf("daemons %v, mounts %q", daemons, w.Mounts())
		}
	})
}

func TestTheNextRunReplacesAKilledDaemon(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		first := w.Session()
		first.Sh("echo first > f").OK()
		daemon := w.Status().PID
		w.Must(syscall.Kill(daemon, syscall.SIGKILL))
		w.Eventually("the daemon to die", func() bool { return len(harness.Descriptors(daemon)) == 0 })
		first.Sh("echo lost > f").Fails()
		w.Holds("f", "first\n")

		second := w.Session()
		second.Sh("echo second > f").Refused(gate.NotObserved, "f")
		second.Sh("cat f; echo second > f").Prints("first\n")
	})
}

func TestRunsLeaveNoDescriptorsInTheDaemon(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "")
		const runs = `for i in {1..%d}; do guardfs run -- sh -c 'cat f; : > f; wc f; echo > t; mv t u; rm u'; done`
		w.Sh(fmt.Sprintf(runs, 3)).OK()
		daemon := w.Status().PID
		before := len(harness.Descriptors(daemon))
		w.Sh(fmt.Sprintf(runs, 30)).OK()
		w.Eventually("the daemon to close the runs' descriptors", func() bool { return len(harness.Descriptors(daemon)) <= before })
	})
}

func TestSignalsReachTheCommand(t *testing.T) {
	harness.Each(t, map[string]syscall.Signal{"TERM": syscall.SIGTERM, "HUP": syscall.SIGHUP, "INT": syscall.SIGINT},
		func(w *harness.World, signal syscall.Signal) {
			run := w.Start(w.Command("guardfs", "run", "--", "python3", "-ISc", fmt.Sprintf(`import os, signal, time
signal.signal(%d, lambda *_: os._exit(42))
print("ready", flush=True)
time.sleep(100)`, signal)))
			run.Await("ready")
			run.Signal(signal)
			run.Wait().Exits(42)
		})
}

func TestKillingRunEndsItsCommand(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		run := w.Start(w.Command("guardfs", "run", "--", "sh", "-c", "setsid sleep 100 & echo ready; wait"))
		run.Await("ready")
		run.Signal(syscall.SIGKILL)
		// This also waits for the end of the output that sleep holds.
		run.Wait().Fails()
	})
}

func TestEvents(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "old\n")
		a, b := w.Session("--session", "a"), w.Session("--session", "b", "--gate", "warn")
		events := w.Events()
		a.Sh("truncate -s 0 f").Fails()
		a.Sh("cat f").OK()
		a.Sh("truncate -s 1 f").OK()
		b.Sh("truncate -s 2 f").Exits(0)
		b.Sh("cat f; rm f").OK()

		var got []string
		for _, e := range events.Until(api.Removed, "f") {
			if e.Time.IsZero() || e.PID == 0 {
				w.Errorf("no time or pid in %+v", e)
			}
			got = append(got, strings.TrimSpace(fmt.Sprintln(e.Session, e.Program, e.Kind, e.Path, e.Code)))
		}
		want := []string{
			"a truncate refuse f FS_NOT_OBSERVED", "a cat observe f", "a truncate write f",
			"b truncate warn f FS_NOT_OBSERVED", "b truncate write f", "b cat observe f", "b rm remove f",
		}
		// A write may be told at its release, which is asynchronous.
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) {
			w.Errorf("events:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	})
}

func TestAStoppedListenerDoesNotHoldUpTheMount(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		a := w.Python()
		events := w.Events()
		events.Signal(syscall.SIGSTOP)
		// Far more than the socket's buffer holds.
		a.Eval(`for i in range(4000):
    name = str(i).rjust(250, "x")
    open(name, "w").close()
    os.unlink(name)`).OK()
		events.Signal(syscall.SIGCONT)
		if missed := events.Until(api.Dropped, ""); missed[len(missed)-1].Count == 0 {
			w.Error("the listener was not told how much it missed")
		}
	})
}
