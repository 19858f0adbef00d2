package drafts

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/tests/harness"
)

func alive(pid int) bool { return len(harness.Descriptors(pid)) > 0 }

func TestTheDaemonStaysForADraft(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Setenv("GUARDFS_IDLE", "200ms")
		in(w, "a", "echo a > f").OK()
		pid := w.Status().PID
		time.Sleep(time.Second)
		w.Guardfs("unmount").Exits(1).Says(`1 unapplied draft \(a\).*--force`)
		w.Guardfs("mount", w.Workspace).Exits(1).Says(`1 unapplied draft \(a\)`)
		in(w, "a", "cat f").Prints("a\n")
		apply(w, "a").OK()
		w.Eventually("the daemon to idle out", func() bool { return !alive(pid) })
		w.Holds("f", "a\n")
	})
}

func TestUnmountWithForceSaysWhatItDrops(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		in(w, "a", "echo a > f").OK()
		s := w.Session("--draft", "b")
		w.Guardfs("unmount", "--force").Exits(0).Says(`dropped 2 unapplied drafts \(a, b\)`)
		s.End().Says("The draft went with it")
		holdsDrafts(w, 0)
		in(w, "a", "ls").Prints("")
	})
}

func TestADraftInUseIsNeitherAppliedNorDiscarded(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		s := w.Session("--draft", "a")
		s.Sh("echo a > f").OK()
		apply(w, "a").Exits(1).Says("in use")
		w.Guardfs("draft", "discard", "a").Exits(1).Says("in use")
		apply(w, "a", "-n").Prints("create   f\n")
		s.Sh("cat f").Prints("a\n")
		w.Lacks("f")
	})
}

func TestALostDraftIsReported(t *testing.T) {
	harness.Each(t, map[string]unix.Signal{"killed": unix.SIGKILL, "terminated": unix.SIGTERM}, func(w *harness.World, signal unix.Signal) {
		w.Write("f", "old\n")
		in(w, "a", "sed -i s/old/new/ f; echo x > x.o").OK()
		pid := w.Status().PID
		w.Must(unix.Kill(pid, signal))
		w.Eventually("the daemon to end", func() bool { return !alive(pid) })
		for range 2 { // without a daemon, and with the next
			lost := list(w)
			if len(lost) != 1 || !lost[0].Lost || (lost[0].Patch != "") != (signal == unix.SIGTERM) {
				w.Fatalf("%+v", lost)
			}
			apply(w, "a").Exits(1).Says("the draft a was lost")
			w.Guardfs("run", "--draft", "a", "--", "true").Exits(125).Says("the draft a was lost.*discard a")
		}
		if patch := list(w)[0].Patch; patch != "" {
			w.Sh("git apply " + harness.Quote(string(patch)) + "; cat f").Prints("new\n")
		}
		w.Guardfs("draft", "discard", "a").OK()
		in(w, "a", "ls").Prints("f\n")
	})
}

func TestADraftOutlastsAnUnmountFromOutside(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		in(w, "a", "echo a > f").OK()
		for _, mountpoint := range w.Mounts() {
			w.Sh("fusermount3 -uz " + harness.Quote(mountpoint)).OK()
		}
		w.Eventually("the daemon to notice", func() bool { return list(w)[0].Socket == "" && w.Guardfs("stat", "f").Stderr != "" })
		w.Guardfs("run", "--", "true").Exits(125).Says("stays only for its drafts")
		in(w, "a", "cat f").Prints("a\n")
		apply(w, "a").OK()
		w.Guardfs("run", "--", "cat", "f").Prints("a\n")
	})
}

func TestADraftOutlastsAMoveOfTheWorkspace(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		in(w, "a", "echo a > f").OK()
		w.Sh(`cd /; mv "$WORKSPACE" "$WORKSPACE.moved"; trap 'mv "$WORKSPACE.moved" "$WORKSPACE"' EXIT
			guardfs draft diff a -C "$WORKSPACE" | tail -1; guardfs draft apply a -C "$WORKSPACE"`).Exits(1).Says("moved or deleted. Move it back")
		w.Lacks("f")
		apply(w, "a").OK()
		w.Holds("f", "a\n")
	})
}

func TestADroppedDraftLeavesNothingBehind(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("mkdir d; echo old | tee f d/g > /dev/null").OK()
		w.Commit()
		cycle := func(i int) {
			in(w, "a", fmt.Sprintf("cat f > /dev/null; echo %d > f; mv d e; git status > /dev/null; head -c 1M /dev/zero > big; (exec 3> held; sleep 100 &)", i)).
				Exits(0).Says("ended what the command left running")
			w.Write("news", fmt.Sprint(i))
			w.Guardfs("draft", "discard", "a").OK()
		}
		cycle(0)
		pid := w.Status().PID
		// The sessions of the commands that ask come and go.
		held := func() string {
			kinds := slices.DeleteFunc(slices.Sorted(maps.Values(harness.Descriptors(pid))), func(target string) bool {
				return strings.HasSuffix(target, "/comm") || strings.Contains(target, "pidfd") || strings.HasPrefix(target, "pipe:")
			})
			return fmt.Sprint(len(kinds), len(w.Mounts()), w.Sh(fmt.Sprintf("cat /proc/%d/task/*/children | wc -w", pid)).Stdout)
		}
		time.Sleep(300 * time.Millisecond)
		before := held()
		for i := range 5 {
			cycle(i)
		}
		w.Eventually("descriptors, mounts and helpers to be as they were: "+before, func() bool { return held() <= before })
	})
}

func TestWhereNoDraftCanBeHadNothingRuns(t *testing.T) {
	refused := func(w *harness.World, r harness.Result, why string) {
		w.Helper()
		r.Exits(125).Says(why)
		w.Sh(`ls "$TMPDIR"`).Prints("")
		holdsDrafts(w, 0)
	}
	run := func(w *harness.World) harness.Result {
		return w.Guardfs("run", "--draft", "a", "--", "touch", w.Temp+"/ran")
	}
	t.Run("mounted in place", func(t *testing.T) {
		harness.Run(t, func(w *harness.World) {
			w.MountInPlace()
			refused(w, run(w), "mounted in place")
		})
	})
	t.Run("a mount inside", func(t *testing.T) {
		harness.RunAs(t, "root", func(w *harness.World) {
			inner := w.Mkdir(w.Workspace + "/inner")
			w.Must(unix.Mount("tmpfs", inner, "tmpfs", 0, ""))
			defer func() { w.Must(unix.Unmount(inner, unix.MNT_DETACH)) }()
			refused(w, run(w), "inner is another file system")
		})
	})
	t.Run("no namespaces", func(t *testing.T) {
		harness.RunAs(t, "user", func(w *harness.World) {
			// The limits are those of a user namespace of the test's own.
			refused(w, w.Sh(`unshare -Urm sh -c 'echo 0 > /proc/sys/user/max_mnt_namespaces; trap "guardfs unmount" EXIT
				guardfs run --draft a -- touch "$TMPDIR/ran"'`), "no draft can be made.*Drafts need overlayfs")
		})
	})
}

func TestDraftsBesideAPlainMount(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		mountpoint := w.Mount()
		w.Sh(`cd ` + harness.Quote(mountpoint) + `; guardfs run --draft a -- sh -c 'echo a > f' 2> /dev/null; ls; guardfs draft apply a > /dev/null; cat f`).Prints("a\n")
	})
}

func TestTheNumberOfDraftsIsBounded(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		w.Sh("for i in $(seq 32); do guardfs run --draft d$i -- touch f$i 2> /dev/null & done; wait").OK()
		holdsDrafts(w, 32)
		w.Guardfs("run", "--draft", "more", "--", "true").Exits(125).Says("has 32 drafts already")
	})
}

func TestARemovedCopyGivesItsMemoryBack(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("head -c 4M /dev/zero | tee removed > replaced").OK()
		in(w, "a", "touch removed replaced; rm removed; : > new; mv new replaced", "--gate", "off").OK()
		w.Eventually("the memory to be free", func() bool { return list(w)[0].Bytes < 1<<20 })
	})
}

func TestRunsThatRaceWithAppliesAllLand(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		// A run that loses the race many times over gives up, and runs nothing.
		w.Sh(`guardfs run -- true
			(until test -e "$TMPDIR/done"; do guardfs draft apply a > /dev/null 2>&1 || true; done) &
			for i in $(seq 10 30); do guardfs run --draft a -- sh -c "touch $i; echo $i" >> "$TMPDIR/ran" 2>> "$TMPDIR/said" || true; done
			touch "$TMPDIR/done"; wait; guardfs draft apply a > /dev/null 2>&1 || true
			! grep 'no draft' "$TMPDIR/said" && test -s "$TMPDIR/ran"`).Prints("")
		w.Sh("ls").Prints(w.Read(w.Temp + "/ran"))
	})
}
