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

func TestADraftOutlivesItsDaemon(t *testing.T) {
	harness.Each(t, map[string]func(*harness.World, int){
		"idle":       func(*harness.World, int) {},
		"unmounted":  func(w *harness.World, _ int) { w.Guardfs("unmount", "--force").OK() },
		"killed":     func(w *harness.World, pid int) { w.Must(unix.Kill(pid, unix.SIGKILL)) },
		"terminated": func(w *harness.World, pid int) { w.Must(unix.Kill(pid, unix.SIGTERM)) },
	}, func(w *harness.World, end func(*harness.World, int)) {
		w.Setenv("GUARDFS_IDLE", "700ms")
		project(w)
		w.Sh("mkdir out; echo old | tee out/gone out/kept").OK()
		s := w.Session("--draft", "a")
		s.Sh("sed -i s/^2$/draft/ f; git commit -qam one; cat d/g out/gone; rm -r d out/gone; echo loose > u").OK()
		pid := w.Status().PID
		time.Sleep(time.Second) // a live run keeps it
		const all = "git log -1 --format=%s; git status --short; ls out"
		want := s.Sh(all).OK().Stdout
		s.End()
		end(w, pid)
		w.Eventually("the daemon to end", func() bool { return !alive(pid) })
		w.Write("later", "")
		if drafts := list(w); len(drafts) != 1 || drafts[0].Lost || drafts[0].InMemory {
			w.Fatalf("%+v", drafts)
		}
		w.Sh("guardfs draft diff a 2> /dev/null | grep -c '^+loose'").Prints("1\n")
		in(w, "a", all).Prints(want)
		w.Sh("rm later; guardfs unmount").OK()
		apply(w, "a").OK()
		w.Sh(all).Prints(want)
		w.Sh(`guardfs unmount; find "$HOME/.local/state/guardfs/drafts" -mindepth 2`).Prints("")
	})
}

func TestADraftOutlivesAPowerCut(t *testing.T) {
	harness.RunWithDisks(t, func(w *harness.World) {
		disk := w.Disk("ext4", 64)
		w.Setenv("XDG_STATE_HOME", disk+"/state")
		project(w)
		in(w, "a", "sed -i s/^2$/draft/ f; git commit -qam one").OK()
		w.Eventually("the draft to be on the disk", func() bool {
			return w.Sh(`grep -q unsynced "$XDG_STATE_HOME"/guardfs/drafts/*/a/draft.json`).Status == 1
		})
		w.Sh("sync -f " + disk).OK()
		after := w.AfterPowerCut(disk)
		w.Guardfs("unmount").OK()
		w.Setenv("XDG_STATE_HOME", after+"/state")
		in(w, "a", "git log -1 --format=%s; git status --short; git fsck --no-dangling").Prints("one\n")
		w.Guardfs("unmount").OK()

		// One that was not on the disk yet must not pass for whole.
		w.Sh(`sed -i 's/^{/{"unsynced":"an earlier boot",/' "$XDG_STATE_HOME"/guardfs/drafts/*/a/draft.json`).OK()
		apply(w, "a").Exits(1).Says("the machine went down just as the draft a began")
		w.Guardfs("draft", "discard", "a").OK()
	})
}

func TestTheDaemonStaysForADraftInMemory(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Setenv("GUARDFS_IDLE", "200ms")
		in(w, "a", "echo a > f", "--in-memory").OK()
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
		in(w, "a", "echo a > f", "--in-memory").OK()
		s := w.Session("--draft", "b", "--in-memory")
		w.Guardfs("unmount", "--force").Exits(0).Says(`dropped 2 unapplied drafts \(a, b\)`)
		s.End().Says("unless it was in memory")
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
		in(w, "a", "sed -i s/old/new/ f; echo x > x.o", "--in-memory").OK()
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
		in(w, "a", "echo a > f", "--in-memory").OK()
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
			guardfs draft list -C "$WORKSPACE"; guardfs draft apply a -C "$WORKSPACE"`).Exits(1).Says("moved or deleted. Move it back")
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
		w.Write("news", "") // to ask git about it opens the mount table, for good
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
	t.Run("the state directory inside", func(t *testing.T) {
		harness.Run(t, func(w *harness.World) {
			w.Setenv("XDG_STATE_HOME", w.Mkdir(w.Workspace+"/state"))
			refused(w, run(w), "cannot hold a draft.*--in-memory")
			in(w, "a", "true", "--in-memory").OK()
			w.Guardfs("run", "--in-memory", "--", "true").Exits(125).Says("Add --draft")
			w.Guardfs("unmount", "--force").Exits(0)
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
		in(w, "a", "touch removed replaced; rm removed; : > new; mv new replaced", "--gate", "off", "--in-memory").OK()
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
