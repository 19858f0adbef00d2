package drafts

import (
	"bytes"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/tests/harness"
)

// killDuringApply kills the daemon once an apply of the draft has made, renamed
// or removed a name in the workspace that starts with prefix.
func killDuringApply(w *harness.World, draft, prefix string) {
	w.Helper()
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	w.Must(err)
	watch := os.NewFile(uintptr(fd), "inotify")
	defer watch.Close()
	_, err = unix.InotifyAddWatch(fd, w.Workspace, unix.IN_CREATE|unix.IN_MOVED_TO|unix.IN_DELETE)
	w.Must(err)
	w.Must(watch.SetReadDeadline(time.Now().Add(w.Patience)))

	daemon := w.Status().PID
	applying := w.Start(w.Command("guardfs", "draft", "apply", draft))
	for events, seen := make([]byte, 1<<16), false; !seen; {
		n, err := watch.Read(events)
		w.Must(err)
		seen = bytes.Contains(events[:n], []byte(prefix))
	}
	w.Must(unix.Kill(daemon, unix.SIGKILL))
	w.Eventually("the daemon to end", func() bool { return !alive(daemon) })
	applying.Wait()
}

func TestTheNextCommandRollsBackAKilledApply(t *testing.T) {
	type kill struct {
		next       string
		stateApart bool
		// early kills at the first name of any kind, which may be a temporary one.
		early bool
	}
	harness.Each(t, map[string]kill{
		"status":                       {next: "status"},
		"log":                          {next: "log"},
		"run":                          {next: "run -- true"},
		"draft list":                   {next: "draft list"},
		"undo":                         {next: "undo"},
		"state on another file system": {next: "status", stateApart: true},
		"early":                        {next: "log", early: true},
		"early, state elsewhere":       {next: "run -- true", stateApart: true, early: true},
	}, func(w *harness.World, c kill) {
		if c.stateApart {
			w.Setenv("XDG_STATE_HOME", w.ScratchIn("/dev/shm"))
		}
		prefix := "edited"
		if c.early {
			prefix = ""
		}
		// The kill can come too late on a busy machine.
		for range 10 {
			w.Sh("rm -rf ./*; mkdir dir; for f in edited{1..300} removed dir/removed; do echo old > $f; done").OK()
			in(w, "attempt", "for f in edited*; do echo new > $f; done; rm -r removed dir; mkdir made; echo new > made/f", "--gate", "off").OK()
			w.Guardfs("run", "--", "sh", "-c", "echo work > unrelated").OK()
			before := w.Sh(contents).OK().Stdout

			killDuringApply(w, "attempt", prefix)
			landed := strings.Count(w.Sh("cat edited*").Stdout, "new")
			r := w.Guardfs(strings.Fields(c.next)...)
			if landed == 300 {
				w.Guardfs("draft", "discard", "attempt")
				continue
			}
			if landed > 0 {
				r.Says("rolled back.*attempt|attempt.*rolled back")
			}
			w.Sh("find . -name '.guardfs-*'").Prints("")
			w.Sh(contents).Prints(before)
			// It is rolled back once.
			w.Guardfs("log").OK()
			w.Guardfs("run", "--", "cat", "edited1", "unrelated").Prints("old\nwork\n")
			return
		}
		w.Fatal("each apply was over before the kill")
	})
}
