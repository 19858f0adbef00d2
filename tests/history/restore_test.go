package history

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/internal/api"
	"guardfs/tests/harness"
)

func outsideEntries(w *harness.World, args ...string) []api.LogEntry {
	w.Helper()
	return slices.DeleteFunc(entries(w, args...), func(e api.LogEntry) bool { return e.Session != "outside" })
}

func TestUndosAdviceWorksAsTyped(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("echo 1 | tee 'my notes' g").OK()
		run(w, "sed -i s/1/C/ 'my notes' g", "--session", "c").OK()
		w.Sh("echo ed >> 'my notes'").OK()
		const force, restore = "guardfs undo --session c --force", "guardfs restore 'my notes'"
		w.Guardfs("undo").Exits(1).Says(force).Says(restore)
		w.Sh(restore).OK()
		w.Holds("my notes", "C\n")
		w.Sh("echo ed >> 'my notes'; " + force).OK()
		w.Sh("cat 'my notes' g").Prints("1\n1\n")
	})
}

func TestUndoAdvisesNoForceThatCannotWork(t *testing.T) {
	harness.Each(t, map[string]struct{ session, editor string }{
		"changed and open": {"sed -i s/old/new/ f", "exec 7>> f; echo ed >&7"},
		"kept as blocks":   {"printf x | dd of=big.log conv=notrunc status=none", "echo ed >> big.log"},
	}, func(w *harness.World, c struct{ session, editor string }) {
		w.Sh("git init -q --template=; echo '*.log' > .gitignore; echo old > f; seq 400000 > big.log").OK()
		run(w, c.session, "--session", "a").OK()
		w.Terminal(w.Workspace).Eval(c.editor).OK()
		if r := w.Guardfs("undo").Exits(1); strings.Contains(r.Stderr, "--force") {
			w.Fatal(r)
		}
		w.Guardfs("undo", "--session", "a", "--force").Exits(1)
	})
}

func TestWhatWasPutBackOutlastsTheNextSave(t *testing.T) {
	withAndWithoutDaemon(t, map[string]string{
		"restore": "echo old > f; guardfs restore f",
		"undo":    "guardfs undo; guardfs undo",
	}, func(w *harness.World, putBack string, pause func()) {
		w.Write("f", "1\n")
		run(w, "sed -i s/1/WORK/ f").OK()
		pause()
		w.Sh(putBack).OK()
		before := len(outsideEntries(w, "f"))
		w.Sh("echo old2 > f").OK()
		if log := outsideEntries(w, "f"); len(log) != before+1 {
			w.Fatalf("the log has %+v", log)
		}
		w.Guardfs("restore", "f").OK()
		w.Holds("f", "WORK\n")
	})
}

func TestAPreallocatedFileIsKeptThroughATruncationAndAWrite(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh(`for f in f "$TMPDIR/f"; do fallocate -l 20M "$f"; printf 'the first bytes' 1<> "$f"; done`).OK()
		s := w.Python("--gate", "off")
		s.Eval(`fd = os.open("f", os.O_RDWR); os.ftruncate(fd, 10); os.pwrite(fd, b"x", 100000); os.close(fd)`).OK()
		s.End().OK()
		w.Guardfs("undo").OK()
		w.Sh(`cmp f "$TMPDIR/f"`).OK()
	})
}

func TestRestoreSaysWhenItOnlyCutsOffAnAppend(t *testing.T) {
	const overwrite = "printf X 1<> h.log"
	harness.Each(t, map[string]string{
		"left alone":      "true",
		"changed":         overwrite,
		"changed between": overwrite + "; guardfs run -- mv h.log i.log; guardfs run -- mv i.log h.log",
	}, func(w *harness.World, editor string) {
		w.Sh("git init -q --template=; echo '*.log' > .gitignore; seq 400000 > h.log").OK()
		run(w, "echo more >> h.log").OK()
		harness.Think()
		w.Sh(editor).OK()
		r := w.Guardfs("restore", "h.log").Exits(0)
		if changed := editor != "true"; strings.Contains(r.Stderr, "only the append was cut off") != changed || strings.Contains(r.Stdout, "from before") == changed {
			w.Fatal(r)
		}
		w.Sh("tail -1 h.log").Prints("400000\n")
	})
}

func TestRestoreFollowsAMovedFileAndTakesNoOthersVersion(t *testing.T) {
	harness.Each(t, map[string]string{
		"renamed":            "mv src/a src/b",
		"twice":              "mv src/a c; mv c src/b",
		"onto another":       "echo other > src/b; mv src/a src/b",
		"with its directory": "mv src/a src/b; mv src lib; mv lib src",
	}, func(w *harness.World, move string) {
		w.Sh("mkdir src; echo 1 > src/a").OK()
		run(w, "sed -i s/1/WORK/ src/a").OK()
		run(w, move).OK()
		w.Sh("echo old > src/b").OK()
		log := outsideEntries(w, "src/b")
		if len(log) != 1 {
			w.Fatalf("the log has %+v", log)
		}
		w.Guardfs("restore", "typo", "--version", string(log[0].Version)).Exits(1).Says("no version")
		w.Lacks("typo")
		w.Guardfs("restore", "src/b").OK()
		w.Holds("src/b", "WORK\n")
		w.Write("src/b", "later\n")
		w.Guardfs("restore", "src/b", "--version", string(log[0].Version)).OK()
		w.Holds("src/b", "WORK\n")
	})
}

func TestRestoringADirectoryBringsBackWhatWasLostOutside(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("mkdir src; echo 1 | tee src/a src/b src/redone top").OK()
		w.Commit()
		run(w, "mkdir -p pkg/sub; echo x > pkg/x; echo y > pkg/sub/y; echo t > pkg/t; rm pkg/t; sed -i s/1/al/ src/a src/redone top", "--session", "al").OK()
		run(w, "sed -i s/1/bob/ src/b", "--session", "bob").OK()
		harness.Think()
		w.Sh("git clean -fdq; git checkout -q .").OK()
		run(w, "sed -i s/1/cy/ src/redone", "--session", "cy").OK()

		contains(w, w.Guardfs("restore", "pkg").OK().Stdout, "as session al left them")
		w.Sh("cat pkg/x pkg/sub/y top").Prints("x\ny\n1\n")
		w.Lacks("pkg/t")
		w.Guardfs("restore", ".").OK()
		w.Sh("cat src/a src/b src/redone top").Prints("al\nbob\ncy\nal\n")
	})
}

func TestRestoringADirectoryNamesWhatIsTaken(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("mkdir d; echo old | tee d/free d/same d/taken").OK()
		run(w, "rm -r d").OK()
		w.Sh("mkdir d; echo old > d/same; echo new > d/taken").OK()
		w.Guardfs("restore", "d").Exits(1).Says("d/taken is left as it is").Says("1 path left alone")
		w.Sh("cat d/free d/same d/taken").Prints("old\nold\nnew\n")
	})
}

func TestMistakenCommandsPointToRestore(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		run(w, "echo work > f", "--session", "bob").OK()
		w.Sh(saveInPlace).OK()
		w.Guardfs("undo", "--session", "outside").Exits(1).Says("guardfs restore PATH")
		w.Guardfs("diff", "--session", "outside").Exits(1).Says("guardfs restore PATH")
		w.Guardfs("undo", "f").Fails().Says("guardfs restore f")
		contains(w, w.Guardfs("restore", "f").OK().Stdout, "Put back 1 path as session bob left it.")
	})
}

func TestLogHasEachOfManyTurnsAtOneFile(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		rounds := quickOrLong(200, 12000)
		s := w.Python("--gate", "off")
		for range rounds {
			s.Eval(`fd = os.open("f", os.O_WRONLY | os.O_CREAT | os.O_TRUNC); os.write(fd, b"session"); os.close(fd)`).OK()
			w.Write("f", "the editor")
		}
		s.End()
		if got := len(outsideEntries(w)); got != rounds {
			w.Fatalf("the log has %d of %d saves", got, rounds)
		}
	})
}

func TestPruningSparesTheBaseOfANewerCopy(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("seq 30000 > f").OK()
		run(w, "cat f >/dev/null; echo more >> f").OK()
		between := time.Now()
		harness.Think()
		run(w, "cat f >/dev/null; printf X 1<> f").OK()
		left := w.Read("f")
		w.Guardfs("prune", "--older-than", time.Since(between).String()).OK()
		w.Sh(saveInPlace).OK()
		w.Guardfs("restore", "f").OK()
		w.Holds("f", left)
	})
}

func TestPrunedWorkIsMissedUnlessItWasUndone(t *testing.T) {
	type undone struct {
		script string
		status int
	}
	harness.Each(t, map[string]undone{
		"undone":          {"guardfs undo", 0},
		"undone and back": {"guardfs undo; guardfs undo", 1},
	}, func(w *harness.World, c undone) {
		run(w, "echo 1 > early", "--session", "a").OK()
		w.Sh(c.script).OK()
		between := time.Now()
		harness.Think()
		run(w, "echo 2 > late", "--session", "a").OK()
		contains(w, w.Guardfs("prune", "--older-than", (time.Since(between)-time.Second/2).String()).OK().Stdout, "changes.")
		w.Guardfs("undo", "--session", "a").Exits(c.status)
		w.Lacks("late")
	})
}

func TestAnApplyWhoseDaemonIsKilledSaysThatItIsHalfMade(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		run(w, "for f in new{1..3000}; do echo new > $f; done", "--draft", "big").Reminded("big").OK()
		fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
		w.Must(err)
		watch := os.NewFile(uintptr(fd), "inotify")
		defer watch.Close()
		_, err = unix.InotifyAddWatch(fd, w.Workspace, unix.IN_CREATE|unix.IN_MOVED_TO)
		w.Must(err)
		w.Must(watch.SetReadDeadline(time.Now().Add(w.Patience)))

		daemon := w.Status().PID
		applying := w.Start(w.Command("guardfs", "draft", "apply", "big"))
		for events := make([]byte, 1<<16); !bytes.Contains(events, []byte("new")); {
			_, err := watch.Read(events)
			w.Must(err)
		}
		w.Must(unix.Kill(daemon, unix.SIGKILL))
		applying.Wait().Exits(1).Says("half made.*guardfs log")
		w.Guardfs("log").Says("rolled back")
		w.Sh("ls; guardfs draft list | cut -d: -f1").Prints("big\n")
	})
}
