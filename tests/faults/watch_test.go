package faults

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"guardfs/gate"
	"guardfs/tests/faults/userns"
	"guardfs/tests/harness"
)

const (
	plantTree = `for d in {1..8}; do
	mkdir -p $d/sub
	for f in grown same removed replaced chmodded sub/f; do echo old > $d/$f; done
	ln -s grown $d/link
done`

	changeTree = `for d in {1..8}; do
	echo more >> $d/grown
	touch -r $d/same "$TMPDIR/time"; echo new > $d/same; touch -r "$TMPDIR/time" $d/same
	rm $d/removed
	echo replacement > $d/t; mv $d/t $d/replaced
	chmod 600 $d/chmodded
	echo here > $d/absent
	mv $d/sub $d/moved
	ln -sfn same $d/link
done`

	// describeTree opens no file, since an open refreshes what is cached. It also
	// asks for names that no listing shows.
	describeTree = `find {1..8} -printf '%p %y %m %s %T@ %l\n' | sort
for f in {1..8}/{absent,removed,sub/f,moved/f}; do if [ -e $f ]; then echo $f; fi; done`

	readTree = `find {1..8} -type f | sort | xargs cat`
)

// catchesUp checks that a session that has cached and read the tree comes to
// see changeTree, when unreported runs it behind the watcher's back.
func catchesUp(w *harness.World, s harness.Session, unreported func(change func())) {
	w.Helper()
	mirrors := func() {
		w.Helper()
		want := w.Sh(describeTree).OK().Stdout
		w.Eventually("the mount to show the real tree", func() bool { return s.Sh(describeTree).Stdout == want })
	}
	s.Sh(readTree).OK()
	mirrors()
	unreported(func() { w.Sh(changeTree).OK() })

	// A verdict never waits for the watcher.
	w.Untouched("8/same", func() { s.Sh("echo lost > 8/same").Refused(gate.StaleVersion, "8/same") })
	mirrors()
	s.Sh(readTree).Prints(w.Sh(readTree).OK().Stdout)

	// Later changes still arrive, in a directory that moved unseen too.
	w.Sh("echo later | tee -a {1..8}/moved/{f,g}").OK()
	mirrors()
	nextRunWorks(w)
}

func TestTheWatchQueueOverflows(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		queue, err := strconv.Atoi(strings.TrimSpace(w.Read("/proc/sys/fs/inotify/max_queued_events")))
		w.Must(err)
		w.Sh(plantTree + "; touch noise0 noise1").OK()
		catchesUp(w, w.Session(), func(change func()) {
			suspended(w, w.Status().PID, func() {
				// Two names, because the kernel merges an event with one like it.
				for i := range queue + 1 {
					w.Must(os.Chmod(fmt.Sprint(w.Workspace, "/noise", i%2), 0o644))
				}
				change()
			})
		})
	})
}

func TestWatchesRunOut(t *testing.T) {
	harness.Each(t, map[string]string{
		"a few watches": "echo 4 > /proc/sys/user/max_inotify_watches",
		"no watch":      "echo 0 > /proc/sys/user/max_inotify_watches",
		"no instance":   "echo 0 > /proc/sys/user/max_inotify_instances",
	}, func(w *harness.World, lower string) {
		// These limits belong to the user namespace.
		userns.Enter(w).Sh(lower).OK()
		w.Sh(plantTree).OK()
		catchesUp(w, w.Session(), func(change func()) {
			if counters := w.Status().Counters; counters.Unwatched == 0 || counters.Watches > 4 {
				w.Fatalf("the watches did not run out: %+v", counters)
			}
			change()
		})
	})
}
