package watchers

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"guardfs/gate"
	"guardfs/tests/harness"
)

func TestAReplayIsNobodysReadOrWrite(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		plant(w)
		l, s := watch(w, "src"), w.Session()
		s.Sh("cat src/known").OK()
		harness.Think()
		log, sessions := w.Guardfs("log").Stdout, len(w.Status().Sessions)
		w.Sh("echo x > src/f; echo x > src/known; echo x > src/new; rmdir src/empty").OK()
		l.hears("close_write src/f", "close_write src/known", "close_write src/new", "delete src/empty/")
		if now := w.Guardfs("log").Stdout; now != log {
			w.Errorf("the history has become %q", now)
		}
		if now := w.Status().Sessions; len(now) != sessions {
			w.Errorf("the sessions have become %v", now)
		}
		s.Sh("echo y > src/f").Refused(gate.NotObserved, "src/f")
		s.Sh("echo y > src/known").Refused(gate.StaleVersion, "src/known")
	})
}

// A save can overtake the reply to a replayed call, so the kernel must ask again.
func TestTheAttributesOfAReplayAreNotKept(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "old\n")
		l, p := watch(w), w.Python()
		p.Eval("f = os.open('f', os.O_RDONLY)").OK()
		w.Sh("chmod 600 f").OK()
		l.hears("attrib f")
		asked := func() int {
			return harness.Decode[struct{ Requests map[string]int }](w.Guardfs("status", "--json")).Requests["GETATTR"]
		}
		before := asked()
		p.Eval("os.fstat(f)").OK()
		if asked() == before {
			w.Error("the kernel answered from its cache")
		}
	})
}

// A session works on the very names that are being replayed.
func TestOthersCallsAreCarriedOutDuringReplays(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		const rounds = 150
		l, p := watch(w), w.Python("--gate", "off")
		l.drain()
		p.Send(fmt.Sprintf(`for i in range(%d):
    name = f"f{i}"
    while not os.path.islink(name): pass
    os.rename(name, "taken"); os.unlink("taken"); os.mkdir("new"); os.rename("new", name)
    while os.path.lexists(name): pass
    with open(name, "x") as f: f.write(name)
    os.rename(name, f"done{i}")`, rounds))
		for i := range rounds {
			path := fmt.Sprint(w.Workspace, "/f", i)
			w.Must(os.Symlink("nowhere", path))
			w.Eventually("the session's directory", func() bool { return syscall.Rmdir(path) == nil })
		}
		p.Finish().OK()
		l.drain()
		for i := range rounds {
			w.Holds(fmt.Sprint("done", i), fmt.Sprint("f", i))
			w.Lacks(fmt.Sprint("f", i))
		}
		w.Lacks("taken")
	})
}

func TestAProcessKeepsANewDirectoryThatItHasEntered(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		l, p := watch(w), w.Python()
		l.drain()
		// The replayer comes to the directory only after the process.
		pid := stopReplayer(w)
		w.Sh("touch first; mkdir d").OK()
		p.Eval("while not os.path.exists('d'): pass\nos.chdir('d')").OK()
		w.Must(syscall.Kill(pid, syscall.SIGCONT))
		l.hears("attrib d/")
		if slices.Contains(l.drain(), "create d/") {
			w.Error("the directory was taken from the process, to be made again")
		}
		p.Eval("print(os.getcwd())").Prints(w.Workspace + "/d\n")
	})
}

func TestTheMountWorksWhileMoreChangesWaitThanTheQueueHolds(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		w.Mkdir("big")
		w.Mkdir("late")
		l, s := watch(w, "late"), w.Session()
		s.Sh("ls big").OK()
		l.drain()
		pid := stopReplayer(w)
		w.Sh("cd big; touch 0; python3 -c 'import os\nfor i in range(1, 17000): os.link(\"0\", str(i))'; touch ../late/f").OK()
		w.Guardfs("run", "--", "sh", "-c", "echo x > mine; ls big | wc -l").Prints("17000\n")
		w.Sh("mv big $OUTSIDE").OK() // spares the wait for its replays
		w.Must(syscall.Kill(pid, syscall.SIGCONT))
		if heard := l.Await("\nattrib late/\n"); strings.Contains(heard, "late/f") {
			w.Errorf("the queue has no bound: %s", heard)
		}
	})
}

func TestAKilledReplayerIsReplaced(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		l := watch(w)
		l.drain()
		w.Must(syscall.Kill(replayer(w), syscall.SIGKILL))
		w.Write("f", "x")
		l.hears("create f")
	})
}

func TestADiscardedDraftDoesNotWaitForItsReplayer(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		l := watchWith(w, []string{"--draft", "d"})
		l.drain()
		pid := stopReplayer(w)
		w.Write("f.o", "x")
		awaitCall(w, pid)
		l.Signal(os.Interrupt)
		l.Wait()
		w.Eventually("the discard", func() bool { return w.Guardfs("draft", "discard", "d").Status == 0 })
		w.Eventually("the replayer's end", func() bool { return syscall.Kill(pid, 0) == syscall.ESRCH })
	})
}

// stopReplayer stops the replayer between two calls, and returns its id. A call's
// event is heard before the call returns.
func stopReplayer(w *harness.World) int {
	w.Helper()
	pid := replayer(w)
	w.Eventually("the replayer to be idle", func() bool { return strings.Contains(w.Read(fmt.Sprintf("/proc/%d/wchan", pid)), "pipe") })
	w.Must(syscall.Kill(pid, syscall.SIGSTOP))
	w.Eventually("the replayer to stop", func() bool { return strings.Contains(w.Read(fmt.Sprintf("/proc/%d/status", pid)), "(stopped)") })
	return pid
}

// awaitCall waits until a stopped replayer has been asked for a call.
func awaitCall(w *harness.World, pid int) {
	w.Helper()
	w.Eventually("the call to wait for the replayer", func() bool {
		return w.Sh(fmt.Sprintf(`python3 -c 'import select; print(select.select([open("/proc/%d/fd/0")], [], [], 0)[0] != [])'`, pid)).Stdout == "True\n"
	})
}

func TestNothingOutlivesADaemonKilledDuringReplays(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		l := watch(w)
		l.drain()
		daemon, helper := w.Status().PID, replayer(w)
		editor := w.Start(w.Command("python3", "-c", "import os\nwhile True:\n for i in range(500): open(f'f{i}', 'w').close()\n for i in range(500): os.unlink(f'f{i}')"))
		l.Await("delete f")
		w.Must(syscall.Kill(daemon, syscall.SIGKILL))
		for _, pid := range []int{daemon, helper} {
			w.Eventually(fmt.Sprint("the end of process ", pid), func() bool {
				threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
				return len(threads) <= 1 && len(harness.Descriptors(pid)) == 0
			})
		}
		editor.Signal(os.Kill)
	})
}

// Below a mount in place lies the real directory, where a replayed call would be carried out.
func TestAReplayStopsAtAnUnmount(t *testing.T) {
	harness.RunAs(t, "root", func(w *harness.World) {
		w.Write("f", "old\n")
		below, err := os.OpenRoot(w.Workspace)
		w.Must(err)
		defer below.Close()
		w.MountInPlace()
		// The run keeps the daemon alive after the unmount.
		l := watch(w)
		w.Must(below.Mkdir("first", 0o755))
		l.hears("create first/")
		pid := stopReplayer(w)
		asked := func() string { return strings.Fields(w.Read(fmt.Sprintf("/proc/%d/io", pid)))[3] }
		answers := asked()
		w.Must(below.Remove("f"))
		awaitCall(w, pid)
		w.Must(syscall.Unmount(w.Workspace, syscall.MNT_DETACH))
		w.Write("f", "new\n")
		w.Must(syscall.Kill(pid, syscall.SIGCONT))
		w.Eventually("the replayer's answer", func() bool { return asked() != answers })
		w.Holds("f", "new\n")
	})
}
