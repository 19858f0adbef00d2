package history

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/internal/api"
	"guardfs/tests/harness"
)

func TestUndoSaysWhatAPruningTookFromASession(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		w.Sh("echo old | tee early late >/dev/null").OK()
		s := w.Session("--session", "a")
		s.Sh("rm early").OK()
		between := time.Now()
		time.Sleep(3 * time.Second) // the cut must fall in here, however long the command takes to start
		s.Sh("rm late").OK()
		age := time.Since(between)
		contains(w, w.Guardfs("prune", "--older-than", age.String()).OK().Stdout, "Freed", ": 1 change.")
		w.Guardfs("undo").Exits(1).Says(`part of session a: 1 change up to .* was pruned, at early`)
		w.Holds("late", "old\n")
		w.Lacks("early")
	})
}

func TestUndoSaysWhatAJournalHasLost(t *testing.T) {
	harness.Each(t, map[string]struct{ damage, says string }{
		"truncated": {`truncate -s "$(grep -abo second journal/* | head -1 | cut -d: -f1)" journal/*`, "1 change .* was lost"},
		"deleted":   {"rm journal/*", "2 changes .* were lost"},
	}, func(w *harness.World, c struct{ damage, says string }) {
		w.Sh("echo old | tee first second >/dev/null").OK()
		run(w, "rm first second", "--session", "a").OK()
		w.Guardfs("unmount").OK()
		w.Sh("cd " + store(w) + "; " + c.damage).OK()
		w.Guardfs("undo").Exits(1).Says("part of session a: " + c.says)
		w.Lacks("second")
	})
}

func TestATinyIgnoredFileOutlastsTheLargeOnes(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		limit(w, "max_mib = 2")
		w.Sh(`git init -q --template=; echo dist > .gitignore; mkdir dist; echo tiny > dist/a
			for f in b c; do head -c 3000000 /dev/urandom > dist/$f; done`).OK()
		run(w, "rm dist/a dist/b dist/c").OK()
		w.Eventually("the store to shrink", func() bool { return storeBelow(w, "1000") })
		w.Guardfs("restore", "dist/a").OK()
		w.Holds("dist/a", "tiny\n")
	})
}

func TestAWorkspaceThatOnlyAppliesDraftsIsPruned(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		limit(w, "max_mib = 2")
		w.Sh("git init -q --template=; echo out > .gitignore; head -c 3000000 /dev/urandom > out").OK()
		run(w, "echo new > out", "--draft", "d").Reminded("d").OK()
		w.Guardfs("draft", "apply", "d").OK()
		w.Holds("out", "new\n")
		w.Eventually("the store to shrink", func() bool { return storeBelow(w, "1000") })
		contains(w, w.Guardfs("log", "out").OK().Stdout, "not kept")
	})
}

func TestRemovedSparseFilesDoNotFillTheStore(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		w.Sh("for f in s{1..5}; do echo $f > $f; truncate -s 1000M $f; done; echo old > unread").OK()
		s := w.Session()
		s.Sh("rm s?").OK()
		// The survey that would find it full follows the hashing, and ends the segment.
		w.Eventually("the files to be hashed", func() bool { return w.Sh("ls "+store(w)+"/held").Stdout == "" })
		w.Eventually("a survey", func() bool {
			return w.Sh("cd "+store(w)+`; flock -ns "journal/$(ls journal | head -1)" flock -ns objects true`).Status == 0
		})
		s.Sh("rm unread").OK()
		w.Guardfs("undo").OK()
		w.Sh("stat -c %s s5; head -qn1 s? unread").Prints("1048576000\ns1\ns2\ns3\ns4\ns5\nold\n")
	})
}

func freeMiB(w *harness.World, dir string) uint64 {
	var st unix.Statfs_t
	w.Must(unix.Statfs(dir, &st))
	return st.Bavail * uint64(st.Bsize) >> 20
}

func TestPruneFreesTheDiskAndSparesSmallSource(t *testing.T) {
	t.Run("daemon", func(t *testing.T) { pruneFreesTheDisk(t, false) })
	t.Run("no daemon", func(t *testing.T) { pruneFreesTheDisk(t, true) })
}

func pruneFreesTheDisk(t *testing.T, unmount bool) {
	harness.RunWithDisks(t, func(w *harness.World) {
		disk := w.Disk("ext4", 200)
		w.UseWorkspace(disk + "/ws")
		w.Setenv("XDG_STATE_HOME", disk+"/state")
		w.Sh("git init -q --template=; echo dist > .gitignore; echo built > dist; echo old > source; head -c 60M /dev/urandom > large").OK()
		run(w, "rm dist source large").OK()
		if unmount {
			w.Guardfs("unmount").OK()
		}
		before := freeMiB(w, disk)
		planned := harness.Decode[api.Pruned](w.Guardfs("prune", "--dry-run", "--json").OK())
		if planned.Freed < 60<<20 || planned.Contents != 2 || freeMiB(w, disk) > before+1 {
			w.Fatalf("a dry run gave %+v, and left %d MiB free after %d", planned, freeMiB(w, disk), before)
		}
		contains(w, w.Guardfs("prune").OK().Stdout, "Freed 60.0 MiB: the content of 2 file versions. The history now takes", "KiB.")
		if now := freeMiB(w, disk); now < before+59 {
			w.Fatalf("%d MiB are free, after %d", now, before)
		}
		w.Guardfs("undo").Exits(1).Says("large is left as it is: .*pruned").Says("dist is left as it is: .*pruned")
		w.Holds("source", "old\n")
	})
}

func TestPruneAllLeavesNoContentAndNoPath(t *testing.T) {
	withAndWithoutDaemon(t, map[string]string{"removed": "rm secret", "written": "cat secret; echo precious too > secret"}, func(w *harness.World, script string, pause func()) {
		w.Write("secret", "precious\n")
		run(w, script, "--session", "a").OK()
		pause()
		w.Guardfs("prune", "--all").OK()
		w.Sh("grep -rq -e secret -e precious " + store(w)).Exits(1)
		w.Guardfs("undo").Exits(1).Says("1 change .* was pruned")
	})
}

func TestPruneRefusesARunAndBadArguments(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		w.Write("f", "old\n")
		s := w.Session()
		s.Sh("rm f").OK()
		s.Sh("guardfs prune --all").Exits(1).Says("FS_SANDBOX_DENIED")
		w.Guardfs("prune", "--older-than", "7").Fails().Says("not an age")
		w.Guardfs("prune", "--older-than", "7d", "--all").Fails().Says("exclude each other")
		for _, body := range []string{`{"all": true, "older_than": "1h"}`, `{"older_than": "0s"}`} {
			w.Sh("curl -s -o /dev/null -w '%{http_code}' --unix-socket " + w.Status().Socket + " -d '" + body + "' http://guardfs/v1/prune").Prints("400")
		}
		w.Guardfs("prune", "--older-than", "7d").OK()
		w.Guardfs("undo").OK()
		w.Holds("f", "old\n")
	})
}
