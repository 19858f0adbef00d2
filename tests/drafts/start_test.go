package drafts

import (
	"os"
	"testing"

	"guardfs/tests/harness"
)

func TestARunThatFailsToStartNamesTheDraftItLeaves(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Guardfs("run", "--draft", "a", "--session", "run-1", "--", "true").Exits(125).
			Says("cannot name a session").Says("guardfs draft discard a")
		w.Guardfs("draft", "discard", "a").Exits(0)
	})
}

func TestADraftThatCannotBeMountedLeaksNothing(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		in(w, "a", "true").OK()
		mountpoint, pid := string(list(w)[0].Mountpoint), w.Status().PID
		w.Guardfs("draft", "discard", "a").Exits(0)
		w.Must(os.WriteFile(mountpoint, nil, 0o600))
		for range 3 {
			w.Guardfs("run", "--draft", "a", "--", "true").Exits(125).Says("cannot make")
		}
		w.Must(os.Remove(mountpoint))
		w.Eventually("the real directory's watcher to be the only one", func() bool {
			watchers := 0
			for _, target := range harness.Descriptors(pid) {
				if target == "anon_inode:inotify" {
					watchers++
				}
			}
			return watchers == 1
		})
		holdsDrafts(w, 0)
	})
}
