package faults

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/tests/faults/userns"
	"guardfs/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// bulkPatience is for a command that changes a thousand files, on a busy machine.
const bulkPatience = 3 * time.Minute

// diedLine is what a run says when its daemon has been killed.
const diedLine = `guardfs: the daemon died.*run it again`

// nextRunWorks checks that a new run starts with no help, sees the real
// directory, is guarded, and can write.
func nextRunWorks(w *harness.World) {
	w.Helper()
	name := "next-" + rand.Text()
	w.Write(name, "old\n")
	run := func(script string) harness.Result {
		// The workspace may be a dead mount, which cannot be entered.
		cmd := w.Command("guardfs", "run", "-C", w.Workspace, "--", "sh", "-ec", script)
		cmd.Dir = w.Dir
		return w.Start(cmd).Wait()
	}
	run("echo blind > "+name).Refused(gate.NotObserved, name)
	run(fmt.Sprintf("cat %s; echo new > %[1]s", name)).Prints("old\n")
	w.Holds(name, "new\n")
}

// allThreads reports whether each thread that a process has left is in one of
// these states of /proc/PID/stat.
func allThreads(pid int, states string) bool {
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid)) // The pattern is valid.
	for _, path := range paths {
		stat, err := os.ReadFile(path)
		if _, rest, _ := strings.Cut(string(stat), ") "); err == nil && !strings.ContainsAny(rest[:1], states) {
			return false
		}
	}
	return true
}

// awaitDeath waits for the last thread of a killed daemon. One that is stuck
// in the kernel keeps the connection open, and every client hangs with it.
func awaitDeath(w *harness.World, pid int) {
	w.Helper()
	defer func() {
		if w.Failed() {
			showStacks(w, pid)
			for _, mountpoint := range w.Mounts() {
				_ = unix.Unmount(mountpoint, unix.MNT_FORCE) // It aborts the connection even when it fails.
			}
		}
	}()
	w.Eventually("every thread of the killed daemon to end", func() bool { return allThreads(pid, "ZX") })
}

func showStacks(w *harness.World, pid int) {
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stack", pid)) // The pattern is valid.
	for _, path := range paths {
		if stack, _ := os.ReadFile(path); len(stack) > 0 { // Only root may read it.
			w.Logf("%s:\n%s", path, stack)
		}
	}
}

// suspended runs steps while the process is stopped.
func suspended(w *harness.World, pid int, steps func()) {
	w.Helper()
	w.Must(unix.Kill(pid, unix.SIGSTOP))
	defer func() { w.Must(unix.Kill(pid, unix.SIGCONT)) }()
	w.Eventually("the process to stop", func() bool { return allThreads(pid, "T") })
	steps()
}

// trace attaches strace, with these flags, to a daemon in the namespace. There
// Yama lets a process trace one that is not its child.
func trace(w *harness.World, ns userns.Namespace, flags string) *harness.Process {
	w.Helper()
	strace := ns.Start(fmt.Sprintf("exec strace -f -y -e signal=none %s -p %d 2>&1", flags, w.Status().PID))
	strace.Await("attached")
	return strace
}
