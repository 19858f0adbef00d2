package faults

import (
	"cmp"
	"fmt"
	"hash/crc64"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"guardfs/tests/harness"
)

// setting is one way to be behind guardfs.
type setting struct{ inPlace, run bool }

var settings = map[string]setting{
	"run":             {run: true},
	"in place":        {inPlace: true},
	"run on in place": {inPlace: true, run: true},
}

func TestKillingTheDaemonUnderLoad(t *testing.T) {
	// For each setting and user.
	rounds := 3
	if os.Getenv("GUARDFS_TEST_LONG") != "" {
		rounds = 34
	}
	seed := cmp.Or(os.Getenv("GUARDFS_TEST_SEED"), "1")
	harness.Each(t, settings, func(w *harness.World, s setting) {
		random := rand.New(rand.NewPCG(crc64.Checksum([]byte(w.Name()+seed), crc64.MakeTable(crc64.ISO)), 0))
		backing, err := os.OpenRoot(w.Workspace)
		w.Must(err)
		defer backing.Close()
		writes := 0
		for round := range rounds {
			dir := fmt.Sprint("round", round)
			w.Mkdir(dir + "/contested")
			writes += holdsAcknowledged(w, dir, killUnderLoad(w, s, backing, dir, random))
			w.Must(backing.RemoveAll(dir))
		}
		w.Logf("seed %s: %d kills, %d acknowledged writes", seed, rounds, writes)
	})
}

// killUnderLoad returns what the writers printed.
func killUnderLoad(w *harness.World, s setting, backing *os.Root, dir string, random *rand.Rand) string {
	argv := []string{"python3", "-ISc", load, dir, fmt.Sprint(random.Uint64())}
	if s.run {
		argv = slices.Concat([]string{"guardfs", "run", "--"}, argv)
	}
	if s.inPlace {
		w.MountInPlace()
	}
	defer contest(w, backing, dir, random.Uint64())()
	// env enters the workspace, so that the test's own fork does not.
	cmd := w.Command("-C", append([]string{w.Workspace}, argv...)...)
	cmd.Dir = w.Dir
	writers := w.Start(cmd)
	awaitLoad(writers)
	daemon := w.Status().PID

	time.Sleep(time.Duration(random.Int64N(int64(200 * time.Millisecond))))
	w.Must(syscall.Kill(daemon, syscall.SIGKILL))
	// Half of the next runs race with the death itself.
	if random.IntN(2) == 0 {
		defer awaitDeath(w, daemon)
	} else {
		awaitDeath(w, daemon)
	}
	nextRunWorks(w)

	ended := writers.Wait()
	if ended.Status != 0 {
		w.Fatalf("a writer failed with status %d:\n%s", ended.Status, ended.Stderr)
	}
	if s.run {
		ended.Says(diedLine)
	}
	return ended.Stdout
}

func TestNothingFallsThroughADeadMount(t *testing.T) {
	harness.Each(t, settings, func(w *harness.World, s setting) {
		// Below a writable root, only the mount stands between a run and the real files.
		w.UseWorkspace(w.Temp + "/ws")
		w.Write("f", "old\n")
		if s.inPlace {
			w.MountInPlace()
		}
		shells := []harness.Session{}
		if s.run {
			shells = append(shells, w.Session(), w.Session("--mode", "danger-full-access"))
		} else {
			shells = append(shells, w.Terminal(w.Workspace))
		}
		blocked := func(dir string) {
			w.Helper()
			for _, shell := range shells {
				// A request that comes before the daemon's helper has let go of the mount is aborted.
				w.Untouched("f", func() { shell.Eval("echo lost > "+dir+"/f").FailsWith(syscall.ENOTCONN, syscall.ECONNABORTED) })
				shell.Eval("mkdir " + dir + "/new").Fails()
				w.Lacks("new")
			}
		}
		daemon := w.Status().PID
		w.Must(syscall.Kill(daemon, syscall.SIGKILL))
		awaitDeath(w, daemon)
		blocked(".")
		blocked("$WORKSPACE")

		nextRunWorks(w)
		blocked(".")
		// The repair gives a plain mount's path back to the real directory, as documented.
		if s.run {
			blocked("$WORKSPACE")
		}
	})
}

func TestARunStartsFromInsideADeadMount(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("sub/f", "old\n")
		w.Commit()
		terminal := w.Terminal(w.MountInPlace() + "/sub")
		daemon := w.Status().PID
		w.Must(syscall.Kill(daemon, syscall.SIGKILL))
		awaitDeath(w, daemon)
		// The second starts in a mount that the first has detached.
		terminal.Eval("guardfs run -- cat f").Prints("old\n")
		terminal.Eval("guardfs run -- cat f").Prints("old\n")
	})
}

func TestAnIdleSessionIsToldThatItsDaemonDied(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		run := w.Start(w.Command("sh", "-c", "exec guardfs run -- sh -c 'echo ready; exec sleep infinity' 2>&1"))
		run.Await("ready")
		w.Must(syscall.Kill(w.Status().PID, syscall.SIGKILL))
		run.Await("guardfs: the daemon died")
	})
}
