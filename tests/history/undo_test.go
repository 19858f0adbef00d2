package history

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"guardfs/tests/harness"
)

func TestUndoGivesEverythingBack(t *testing.T) {
	harness.Each(t, map[string]string{
		"rm -rf":      "rm -rf ./* .git 2>/dev/null || true; test ! -e src -a ! -e .git/objects",
		"reset":       "guardfs observe .; git reset -q --hard",
		"clean":       "guardfs observe .; git clean -qfdx",
		"sed":         `find . -name .git -prune -o -type f -print0 | xargs -0 sed -i 's/[o1]/X/'`,
		"renames":     "mv src lib; mv lib/deep src; mv f t; mv run.sh f; mv t run.sh; mkdir n; mv docs n; rm n/docs/logo.bin; echo x > lib/new",
		"types":       "rm f link; mkdir f; echo x > f/x; rm -r src; ln -s docs src; echo x > link; rmdir empty; mkfifo empty; chmod 444 blank; chmod 500 docs",
		"in place":    "cat one big.txt blank >/dev/null; echo x > one; echo x >> big.txt; echo y | dd of=big.txt seek=9 bs=999 conv=notrunc status=none; truncate -s 99999 big.txt; echo x > blank",
		"via scratch": "mkdir -p node_modules; mv src big.txt node_modules; echo x > node_modules/y; mv node_modules/y y; rm -rf node_modules",
	}, func(w *harness.World, script string) {
		w.Sh(project).OK()
		w.Commit()
		w.Sh("echo unsaved >> f; seq 5 >> big.txt; rm blank; : > blank; mkdir dist; echo x > dist/out; echo KEY > .env; echo new > notes; echo x > ro/x; chmod 555 ro").OK()
		// git's own changes in .git are not kept.
		view := func() string {
			return w.Sh("rm -f .git/index .git/ORIG_HEAD; rm -rf .git/logs").OK().Stdout + snapshot(w)
		}
		w.Sh(`cp .git/index "$TMPDIR"`).OK()
		before := view()
		w.Sh(`cp "$TMPDIR/index" .git`).OK()
		if w.UID != 0 && !strings.HasPrefix(script, "rm -rf") {
			script = "chmod 755 ro; " + script
		}
		run(w, script).Exits(0)
		if strings.HasPrefix(script, "rm -rf") {
			w.Guardfs("unmount").OK()
			w.Guardfs("undo").OK()
			w.Sh("git fsck --strict; git status -s; git log --oneline").OK()
			view()
			expect(w, before)
			return
		}
		after := view()
		if after == before {
			w.Fatal("the script changed nothing")
		}
		w.Guardfs("undo", "--dry-run").OK()
		expect(w, after)
		w.Guardfs("undo").OK()
		expect(w, before)
		w.Guardfs("unmount").OK()
		w.Guardfs("undo").OK()
		expect(w, after)
		for range 2 {
			w.Guardfs("undo", "--session", "run-1").OK()
			expect(w, before)
		}
	})
}

const randomOperations = `
import ctypes, os, random, shutil, sys
rng = random.Random(int(sys.argv[1]))
def path():
    return "/".join(rng.choice("abcd") for _ in range(rng.choice([1, 1, 2, 2, 3])))
def data():
    return rng.randbytes(rng.choice([0, 9, 900, 40000])) if rng.random() < .97 else rng.randbytes(1200000)
def write(flags, then):
    fd = os.open(path(), flags | os.O_WRONLY | os.O_NOFOLLOW, 0o644)
    try:
        then(fd)
    finally:
        os.close(fd)
def moving(fd):
    os.write(fd, data()); os.rename(path(), path()); os.write(fd, data())
operations = [
    lambda: write(os.O_CREAT | os.O_TRUNC, lambda fd: os.write(fd, data())),
    lambda: write(os.O_CREAT | os.O_APPEND, lambda fd: os.write(fd, data())),
    lambda: write(0, lambda fd: os.pwrite(fd, data(), rng.randrange(50000))),
    lambda: write(0, lambda fd: os.ftruncate(fd, rng.randrange(50000))),
    lambda: write(os.O_CREAT, moving),
    lambda: os.mkdir(path()), lambda: os.mkdir(path()), lambda: os.rmdir(path()), lambda: os.unlink(path()),
    lambda: os.rename(path(), path()), lambda: os.rename(path(), path()),
    lambda: ctypes.CDLL(None).renameat2(-100, path().encode(), -100, path().encode(), 2),
    lambda: os.symlink("nowhere%d" % rng.randrange(9), path()),
    lambda: os.chmod(path(), rng.choice([0o700, 0o755, 0o750])),
    lambda: os.utime(path(), (5, rng.randrange(99999))),
    lambda: rng.random() < .2 and shutil.rmtree(path()),
]
for _ in range(int(sys.argv[2])):
    try:
        rng.choice(operations)()
    except OSError:
        pass
`

func TestUndoOfRandomOperations(t *testing.T) {
	rounds := 4
	if os.Getenv("GUARDFS_TEST_LONG") != "" {
		rounds = 100
	}
	harness.Run(t, func(w *harness.World) {
		w.Write(w.Temp+"/random.py", randomOperations)
		for round := range rounds {
			seed := w.UID + round
			w.Logf("seed %d", seed)
			script := `python3 -IS "$TMPDIR/random.py" %d %d`
			w.Sh(fmt.Sprintf(script, 1e6+seed, 150)).OK()
			before := snapshot(w)
			run(w, fmt.Sprintf(script, seed, 200), "--gate", "off").OK()
			after := snapshot(w)
			for _, want := range []string{before, after} {
				undone := w.Guardfs("undo")
				if undone.Status != 0 {
					w.Log(undone)
				}
				expect(w, want)
				undone.OK()
			}
		}
	})
}

func TestUndoLeavesTheWorkOfOthers(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("for f in mine later between outside gone; do echo old > $f; done").OK()
		run(w, "sed -i s/old/a/ mine later between outside; rm gone; mkdir d; echo a > d/a", "--session", "a").OK()
		run(w, "sed -i s/a/b/ later between; echo b > d/b; echo b > gone", "--session", "b").OK()
		run(w, "sed -i s/b/ba/ between", "--session", "a").OK()
		w.Sh(`cp -p outside "$TMPDIR"; echo u > outside; touch -r "$TMPDIR/outside" outside`).OK()

		w.Guardfs("undo", "--session", "a").Exits(1).Says("later is left as it is: someone else").Says("4 paths left alone")
		w.Sh("cat mine later between outside gone d/*").Prints("old\nb\nba\nu\nb\nb\n")
		w.Guardfs("undo", "--session", "a", "--force").OK()
		w.Sh("cat mine later between outside gone d/*").Prints("old\nold\nold\nold\nold\nb\n")
		w.Guardfs("restore", "outside").OK()
		w.Holds("outside", "u\n")
	})
}

func TestSessionsAreUndoneInTurnAcrossDaemons(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "0\n")
		for i := range 2 {
			run(w, "cat f; echo "+strconv.Itoa(i+1)+" > f").OK()
			w.Guardfs("unmount").OK()
		}
		log := entries(w, "f")
		if len(log) != 2 || log[0].Session == log[1].Session || !strings.HasPrefix(log[0].Session, "run-1@") {
			w.Fatalf("got %+v", log)
		}
		w.Guardfs("undo", "--session", log[0].Session).Exits(1)
		w.Guardfs("undo", "--session", "run-1").OK()
		w.Holds("f", "1\n")
		w.Guardfs("undo", "--session", log[0].Session).OK()
		w.Holds("f", "0\n")
		w.Guardfs("undo", "--session", "nobody").Exits(1).Says("no session nobody")
	})
}

func TestUndoBelowAMountInPlace(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("d/f", "old\n")
		shell := w.Terminal(w.MountInPlace())
		shell.Sh("rm -r d; guardfs undo >/dev/null; cat d/f").Prints("old\n")
	})
}

func TestUndoNeverFollowsASymlink(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("mkdir d; echo old > d/f; echo old > g").OK()
		run(w, "rm d/f g").OK()
		w.Sh(`rmdir d; ln -s "$OUTSIDE" d; echo decoy > "$OUTSIDE/g"; ln -s "$OUTSIDE/g" g`).OK()
		w.Guardfs("undo", "--session", "run-1").Exits(1)
		w.Guardfs("restore", "d/f").Exits(1).Says("symlink")
		w.Guardfs("restore", "g").OK()
		w.Guardfs("undo", "--session", "run-1", "--force").OK()
		w.Sh(`ls "$OUTSIDE"; cat "$OUTSIDE/g" g d/f`).Prints("g\ndecoy\nold\nold\n")
	})
}

const manyFiles = `for d in a b c; do mkdir $d; (cd $d; seq 60000 | split -l 200; for i in 1 2 3; do seq $i 20000 > big$i; done); done`

func TestAnInterruptedUndoIsResumed(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		w.Sh(manyFiles).OK()
		before := snapshot(w)
		run(w, "rm -r a; mv b z; rm z/x*; sed -i s/1/x/ c/big*; mv c b").OK()
		w.Guardfs("unmount").OK()
		// Nobody reads on, so the undo cannot finish before it is killed.
		w.Sh(`python3 -ISc 'if 1:
			import fcntl, os, subprocess
			for lines in 1, 50, 200, 100:
				r, w = os.pipe()
				fcntl.fcntl(w, fcntl.F_SETPIPE_SZ, 4096)
				undo = subprocess.Popen(["guardfs", "undo", "--json"], stdout=w)
				os.close(w)
				out = open(r, "rb", 0)
				assert all(out.readline() for _ in range(lines))
				undo.kill()
				assert undo.wait() == -9'`).OK()
		w.Guardfs("undo").OK()
		expect(w, before)
	})
}

func TestKillingTheDaemonLosesNothing(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		w.Sh(manyFiles).OK()
		before := snapshot(w)
		for _, cue := range []string{"a/big1", "a/xdd", "b/big2", "b/xkk"} {
			s := w.Session()
			pid := w.Status().PID
			s.Begin("rm a/* b/* c/* 2>/dev/null")
			w.Eventually("the removal to get that far", func() bool { return !w.Exists(cue) })
			w.Must(syscall.Kill(pid, syscall.SIGKILL))
			s.End()
			w.Guardfs("undo").OK()
			run(w, "true").OK() // the next daemon clears up
			expect(w, before)
		}
	})
}
