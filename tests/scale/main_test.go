package scale

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"guardfs/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	mib        = 1 << 20
	idleMemory = 30 * mib
	// spareDescriptors allows for caches, and for a status request that is closing.
	spareDescriptors = 16
	// releaseTime is how long the daemon may take to give memory back.
	releaseTime = 30 * time.Second
)

var (
	full = os.Getenv("GUARDFS_TEST_LONG") != ""
	// The race detector's own memory would swamp the daemon's.
	race = os.Getenv("GUARDFS_TEST_RACE") != ""
)

// size picks the size of a load, and gives a full one the time that it needs.
func size(w *harness.World, quick, whole int) int {
	if !full {
		w.Patience = 2 * time.Minute
		return quick
	}
	w.Patience = 20 * time.Minute
	return whole
}

// daemon measures a daemon against what it used when it was new.
type daemon struct {
	w                          *harness.World
	pid                        int
	idleBytes, idleDescriptors int
}

// measure takes the idle figures of the world's daemon, and starts one if need be.
func measure(w *harness.World) daemon {
	w.Helper()
	w.Guardfs("run", "--", "true").OK()
	d := daemon{w: w, pid: w.Status().PID}
	d.idleBytes, d.idleDescriptors = d.resident(), d.descriptors()
	w.Logf("idle: %.1f MiB, %d descriptors", float64(d.idleBytes)/mib, d.idleDescriptors)
	if !race && d.idleBytes >= idleMemory {
		w.Errorf("an idle daemon holds %d MiB, want under %d", d.idleBytes/mib, idleMemory/mib)
	}
	return d
}

// resident includes the memory that is private to the daemon's helper processes.
// The program's own pages are shared, and count once.
func (d daemon) resident() (bytes int) {
	d.w.Helper()
	for _, pid := range strings.Fields(d.w.Sh(fmt.Sprintf("echo %d; pgrep -P %[1]d || true", d.pid)).OK().Stdout) {
		var total, pages, shared int
		_, err := fmt.Sscan(d.w.Read("/proc/"+pid+"/statm"), &total, &pages, &shared)
		d.w.Must(err)
		if pid != strconv.Itoa(d.pid) {
			pages -= shared
		}
		bytes += pages * os.Getpagesize()
	}
	return bytes
}

func (d daemon) descriptors() int {
	entries, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", d.pid)) // A dead daemon fails the load itself.
	return len(entries)
}

// bounded runs a load, and fails the test if the daemon is ever seen with more
// than extra descriptors above its idle number.
func (d daemon) bounded(what string, extra int, load func()) {
	d.w.Helper()
	stop, result := make(chan struct{}), make(chan int, 1)
	go func() {
		for peak := 0; ; {
			peak = max(peak, d.descriptors())
			select {
			case <-stop:
				result <- peak
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	}()
	began := time.Now()
	func() {
		defer close(stop)
		load()
	}()
	peak := <-result
	d.w.Logf("%s: %.1f s, at most %d descriptors, then %.1f MiB", what, time.Since(began).Seconds(), peak, float64(d.resident())/mib)
	if peak > d.idleDescriptors+extra {
		d.w.Errorf("%s took %d descriptors, want at most %d", what, peak, d.idleDescriptors+extra)
	}
}

// shrinksTo gives the daemon time to get under a limit, and returns its
// resident memory.
func (d daemon) shrinksTo(what string, limit int) int {
	d.w.Helper()
	if race {
		return d.resident()
	}
	for deadline := time.Now().Add(releaseTime); d.resident() > limit && time.Now().Before(deadline); {
		time.Sleep(500 * time.Millisecond)
	}
	resident := d.resident()
	if resident > limit {
		d.w.Errorf("%s: %d MiB resident after %v, want at most %d", what, resident/mib, releaseTime, limit/mib)
	}
	return resident
}

// releasesProcesses waits until nothing is held for sessions that have ended.
func (d daemon) releasesProcesses(before int) {
	d.w.Helper()
	d.w.Eventually("the daemon to forget the processes and their sessions", func() bool {
		status := d.w.Status()
		return len(status.Sessions) == 0 && status.Counters.Processes <= before && status.Counters.OpenFiles == 0
	})
	d.w.Eventually("the daemon to close its descriptors", func() bool { return d.descriptors() <= d.idleDescriptors+spareDescriptors })
}

// idlesAgain checks that the daemon is back to an idle one's memory.
func (d daemon) idlesAgain() {
	d.w.Helper()
	d.w.Logf("idle again: %.1f MiB, %d descriptors", float64(d.shrinksTo("idle again", idleMemory))/mib, d.descriptors())
}
