package history

import (
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/tests/harness"
)

func TestScratchAndGitsOwnChangesAreNotKept(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("mkdir -p node_modules/m target; echo x | tee f tracked.o >/dev/null").OK()
		w.Commit()
		w.Sh("echo x | tee node_modules/m/x plain.o target/x; echo 'Signature: 8a477f597d28d172789f06886806bc55' > target/CACHEDIR.TAG").OK()
		run(w, "git commit -q --allow-empty -m x; rm -r node_modules plain.o target/x tracked.o .git/COMMIT_EDITMSG").OK()
		w.Sh("guardfs log --json | jq -r .path").Prints("tracked.o\n.git/COMMIT_EDITMSG\n")
	})
}

func TestFilesWrittenInPlaceAreNotCopiedAgainAndAgain(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		w.Sh(`seq 600000 > app.log; echo '*.log' > .gitignore; git init -q --template=
			sqlite3 app.db 'create table t(n, b); insert into t select value, randomblob(1000) from generate_series(1, 4000)'`).OK()
		before := w.Sh("md5sum app.*").Stdout
		a, b := w.Session("--session", "a"), w.Session("--session", "b")
		for range 8 {
			for _, s := range []harness.Session{a, b} {
				s.Sh("echo line >> app.log; sqlite3 app.db 'pragma synchronous=0; update t set b = randomblob(1000) where n = abs(random()) % 4000'").OK()
			}
		}
		if !storeBelow(w, "1500") {
			w.Fatal("the store holds a whole copy")
		}
		a.Sh("rm app.log").OK()
		for _, file := range []string{"app.db", "app.log"} {
			w.Guardfs("restore", file, "--version", string(entries(w, file)[0].Version)).OK()
		}
		w.Sh("md5sum app.*").Prints(before)
	})
}

func TestAWriterThatOutlivesARemovalCannotSpoilWhatWasKept(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("seq 50000 | tee inside outside >/dev/null").OK()
		before := snapshot(w)
		outsider, s := w.Terminal(w.Workspace), w.Session()
		outsider.Eval("exec 3<>outside").OK()
		s.Sh("cat inside >/dev/null; exec 3<>inside; rm inside outside; echo spoilt >&3").OK()
		outsider.Eval("echo spoilt >&3").OK()
		w.Guardfs("undo").OK()
		expect(w, before)
	})
}

func TestAnUnreadableFileIsKept(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		w.Sh("echo old | tee f g >/dev/null; chmod 200 f g").OK()
		run(w, "echo newer > f; rm g", "--gate", "off").OK()
		w.Guardfs("undo").OK()
		w.Sh("stat -c %a f g; chmod 600 f g; cat f g").Prints("200\n200\nold\nold\n")
	})
}

func TestEqualContentIsKeptOnceAndPruningDropsBuildOutputFirst(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		limit(w, "max_mib = 2")
		w.Sh(`git init -q --template=; echo dist > .gitignore; mkdir dist; head -c 900000 /dev/urandom | tee a b c >/dev/null
			head -c 9000 /dev/urandom | tee s{1..200} >/dev/null; head -c 3000000 /dev/urandom > dist/out`).OK()
		want := w.Sh("md5sum a b c s*").Stdout
		run(w, "rm a b c s*; rm dist/out").OK()
		w.Eventually("the store to shrink", func() bool { return storeBelow(w, "1100") })
		w.Guardfs("undo").Exits(1).Says("dist/out is left as it is: .*pruned")
		w.Sh("md5sum a b c s*").Prints(want)
		w.Sh("find " + store(w) + " -perm /077").Prints("")
	})
}

func TestUnreadContentThatCannotBeKeptIsNotDestroyed(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		limit(w, "max_file_mib = 1")
		w.Sh("head -c 2000000 /dev/zero | tee big big.db big.o >/dev/null").OK()
		s := w.Session()
		w.Untouched("big", func() {
			s.Sh("rm big").FailsWith(syscall.EFBIG).Explains(gate.TooLarge, "big").Says("max_file_mib")
		})
		w.Untouched("big.db", func() { s.Sh(": > big.db").FailsWith(syscall.EFBIG) })
		s.Sh("rm big.o; head -c1 big >/dev/null; rm big; head -c 2000000 /dev/zero > own; rm own").OK()
		contains(w, w.Guardfs("log", "big").OK().Stdout, "refuse", "FS_TOO_LARGE", "not kept")
	})
}

func TestAFullDiskRefusesUnreadContent(t *testing.T) {
	harness.RunAs(t, "root", func(w *harness.World) {
		state := w.Mkdir(w.Dir + "/state")
		w.Must(unix.Mount("tmpfs", state, "tmpfs", 0, "size=512k"))
		defer unix.Unmount(state, unix.MNT_DETACH) //nolint:errcheck // The harness reports a leftover mount.
		w.Setenv("XDG_STATE_HOME", state)
		w.Sh("seq 200000 > big; seq 20000 > fits").OK()
		s := w.Session()
		s.Sh("rm big").FailsWith(syscall.ENOSPC).Explains(gate.IOError, "big").Says("disk .* is full")
		s.Sh("rm fits").OK()
		w.Guardfs("undo").OK()
		w.Sh("seq 20000 | cmp - fits; test -e big").OK()
	})
}

func TestDamageIsReportedAndBlocksNothing(t *testing.T) {
	harness.Each(t, map[string]struct{ damage, says, lost string }{
		"inline content": {"sed -i s/precious/Precious/ journal/*", "small is left as it is: .*damaged", "small"},
		"held content":   {"echo x | dd of=$(find held objects -type f -size +99k) conv=notrunc", "big is left as it is: .*damaged", "big"},
		"record":         {"sed -i s/small/smell/ journal/*", "history is damaged at byte", "small"},
		"format":         {"echo junk > format", "format .* Move it away", "big"},
	}, func(w *harness.World, c struct{ damage, says, lost string }) {
		w.Sh("echo precious > small; seq 50000 > big; echo x | tee f g").OK()
		run(w, "rm big f; cat small; : > small; rm small").OK()
		w.Guardfs("unmount").OK()
		w.Sh("cd " + store(w) + "; " + c.damage).Exits(0)
		w.Guardfs("undo").Exits(1).Says(c.says)
		w.Lacks(c.lost)
		w.Lacks("smell")
		run(w, "rm g; echo x > new").Exits(0)
		w.Lacks("g")
	})
}

func TestASessionCannotReachTheStore(t *testing.T) {
	harness.Each(t, map[string]func(*harness.World) string{
		"home":      func(w *harness.World) string { return w.Home + "/.local/state" },
		"tmp":       func(w *harness.World) string { return w.ScratchIn("/tmp") + "/up/state" },
		"workspace": func(w *harness.World) string { return w.Workspace + "/up/state" },
	}, func(w *harness.World, place func(*harness.World) string) {
		state := place(w)
		w.Setenv("XDG_STATE_HOME", state)
		w.Write("f", "precious\n")
		s := w.Session()
		s.Sh("rm f").OK()
		s.Sh(`grep -rqs precious "$XDG_STATE_HOME"`).Fails()
		s.Sh("mv " + filepath.Dir(state) + "{,.moved}").Fails()
		s.Sh(`rm -rf "$XDG_STATE_HOME"`).Fails()
		w.Sh(`grep -rq precious "$XDG_STATE_HOME"`).OK()
		w.Guardfs("undo").OK()
		w.Holds("f", "precious\n")
		// Its open state files would pass for a leak.
		s.End()
		w.Guardfs("unmount").OK()
	})
}

func TestOnlyTheUserCanWeakenHistory(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		for _, key := range []string{"enabled = false", "max_mib = 1", "max_file_mib = 1", "max_days = 1"} {
			w.Write(".guardfs.toml", "[history]\n"+key)
			run(w, "true").Exits(125).Says("may not")
		}
		w.Sh(`mv .guardfs.toml f; printf '[history]\nenabled = false' > "$TMPDIR/off.toml"; touch g`).OK()
		run(w, "rm g", "--policy", w.Temp+"/off.toml").OK()
		run(w, `guardfs run --policy "$TMPDIR/off.toml" -- rm f`).OK()
		w.Sh("guardfs log --json | jq -r .path").Prints("f\n")
	})
}
