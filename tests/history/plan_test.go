package history

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"guardfs/tests/harness"
)

func TestABlockedUndoLeavesNothingUnderATemporaryName(t *testing.T) {
	const moveOut = "mv src lib; mv lib/main.go ."
	type block struct{ session, outside string }
	withAndWithoutDaemon(t, map[string]block{
		"the directory is made again": {moveOut, "mkdir src"},
		"with the file in it":         {moveOut, "mkdir src; echo theirs > src/main.go"},
		"a file takes its name":       {moveOut, "echo theirs > src"},
		"the old parent is gone":      {"mv src/main.go .", "rm -r src"},
	}, func(w *harness.World, c block, pause func()) {
		w.Write("src/main.go", "precious\n")
		run(w, c.session, "--session", "a").OK()
		pause()
		w.Sh(c.outside).OK()
		const theirs = "grep -rl theirs . || true"
		before := w.Sh(theirs).OK().Stdout

		r := w.Guardfs("undo", "--session", "a")
		noTemporaryNames(w)
		w.Sh(theirs).Prints(before)
		if r.Status == 0 {
			w.Holds("src/main.go", "precious\n")
			return
		}
		r.Exits(1).Says("is left as it is")
		w.Sh("grep -rl precious . | xargs -n1 basename").Prints("main.go\n")

		r = w.Guardfs("undo", "--session", "a", "--force")
		noTemporaryNames(w)
		w.Sh("grep -rl precious . | xargs -n1 basename").Prints("main.go\n")
		if r.Status == 0 {
			w.Holds("src/main.go", "precious\n")
		}
	})
}

func TestUndoFollowsAMovedDirectoryOrReportsAConflict(t *testing.T) {
	type move struct {
		session string
		outside bool
	}
	cases := map[string]move{}
	for name, script := range map[string]string{
		"replaced": "sed -i s/old/new/ d/f",
		"written":  "cat d/f; echo new > d/f",
		"created":  "echo new > d/g",
		"removed":  "rm d/f",
	} {
		cases[name+", moved by a session"], cases[name+", moved outside"] = move{script, false}, move{script, true}
	}
	withAndWithoutDaemon(t, cases, func(w *harness.World, c move, pause func()) {
		const files = "grep -r . . | sort"
		w.Sh("mkdir d; echo old | tee d/f d/other").OK()
		run(w, c.session, "--session", "a").OK()
		if !c.outside {
			run(w, "mv d e", "--session", "b").OK()
		}
		pause()
		if c.outside {
			w.Sh("mv d e").OK()
		}
		before := w.Sh(files).OK().Stdout

		if r := w.Guardfs("undo", "--session", "a"); r.Status == 0 {
			w.Sh(files).Prints("./e/f:old\n./e/other:old\n")
		} else {
			r.Exits(1).Says("[de]/[fg] is left as it is: ")
			w.Sh(files).Prints(before)
		}
		w.Lacks("d")
	})
}

func TestHardLinksComeBackAsLinksToEachOther(t *testing.T) {
	withAndWithoutDaemon(t, map[string]string{
		"overwritten and removed":  "cat a; echo new > a; rm a",
		"appended to and replaced": "cat a; echo new >> a; sed -i s/new/newer/ a",
		"overwritten and renamed":  "cat a; echo new > a; mv a c",
		"overwritten":              "cat a; echo new > a",
		"removed":                  "rm a",
		"both removed":             "cat a; echo new > a; rm a d/b",
		"written by a third name":  "ln a c; cat c; echo new > c; rm c",
		"put":                      putFunction + "cat a; echo new | put a",
	}, func(w *harness.World, script string, pause func()) {
		w.Sh("echo old > a; mkdir d; ln a d/b").OK()
		before := snapshot(w)
		run(w, script).OK()
		pause()
		w.Guardfs("undo").OK()
		expect(w, before)
		w.Sh("test a -ef d/b").OK()
	})
}

func TestScratchInANewDirectoryDoesNotBlockTheOldOne(t *testing.T) {
	const fill = "; mkdir -p src/__pycache__; echo new | tee src/new.py src/__pycache__/new.pyc"
	type undo struct{ session, flags string }
	withAndWithoutDaemon(t, map[string]undo{
		"renamed away":     {"mv src old" + fill, ""},
		"forced":           {"mv src old" + fill, "--force"},
		"removed":          {"rm -r src" + fill, ""},
		"deeper":           {"mv src old; mkdir -p src/web/node_modules/m; echo new | tee src/web/a.js src/web/node_modules/m/i.js", ""},
		"in a file's name": {"rm src/main.py; mkdir -p src/main.py/__pycache__; echo new > src/main.py/__pycache__/a.pyc", ""},
	}, func(w *harness.World, c undo, pause func()) {
		w.Write("src/main.py", "old\n")
		run(w, c.session).OK()
		pause()
		w.Sh("guardfs undo " + c.flags).Exits(0)
		w.Sh("grep -r --exclude-dir=__pycache__ --exclude-dir=node_modules . .").Prints("./src/main.py:old\n")
		w.Lacks("old")
		noTemporaryNames(w)
	})
}

func TestUndoAcrossDevices(t *testing.T) {
	// Each makes x and y, on which files get the same inode numbers.
	devices := map[string]func(w *harness.World){
		"subvolumes": func(w *harness.World) {
			w.UseWorkspace(w.Disk("btrfs", 64) + "/ws")
			w.Sh("btrfs subvolume create x; btrfs subvolume create y").OK()
		},
		"mounts": func(w *harness.World) {
			for _, name := range []string{"/x", "/y"} {
				dir := w.Mkdir(w.Workspace + name)
				w.Must(unix.Mount(w.Disk("ext4", 16), dir, "", unix.MS_BIND, ""))
				w.Cleanup(func() { w.Must(unix.Unmount(dir, unix.MNT_DETACH)) })
			}
		},
	}
	type work struct {
		devices func(w *harness.World)
		script  string
	}
	cases := map[string]work{}
	for kind, make := range devices {
		for name, script := range map[string]string{
			"renames":  "mv x/f x/g; mv x/d x/e; mv y/f y/t; mv y/big y/f; mv y/t y/big",
			"writes":   "cat ?/f ?/big >/dev/null; for i in 1 2; do for f in ?/f ?/big; do echo $f >> $f; done; done",
			"removals": "rm x/f y/f x/big y/big x/d/link y/d/link",
			"puts":     putFunction + "cat ?/f; echo one | put x/f; echo two | put y/f; mv x/d y/moved",
		} {
			cases[kind+", "+name] = work{make, script}
		}
	}
	eachWithDisks(t, cases, func(w *harness.World, c work) {
		c.devices(w)
		w.Sh(`for d in x y; do echo $d > $d/f; yes $d | head -c 2M > $d/big; mkdir $d/d; ln $d/f $d/d/link; done
			touch -r x/f ?/f ?/big; test "$(stat -c %i x/f x/big)" = "$(stat -c %i y/f y/big)"`).OK()
		before := snapshot(w)
		run(w, c.script).OK()
		after := snapshot(w)
		w.Guardfs("undo").OK()
		expect(w, before)
		w.Guardfs("unmount").OK()
		w.Guardfs("undo").OK()
		expect(w, after)
	})
}

func TestATouchDoesNotBlockTheUndoOfAWriteToALargeFile(t *testing.T) {
	type write struct{ file, session, command string }
	const overwrite = "echo new | dd of=f bs=1K seek=900 conv=notrunc status=none"
	withAndWithoutDaemon(t, map[string]write{
		"an append":        {"f", "echo new >> f", "undo"},
		"an overwrite":     {"f", overwrite, "undo"},
		"an ignored file":  {"f.log", "echo new >> f.log", "undo"},
		"restored instead": {"f", "echo new >> f", "restore f"},
	}, func(w *harness.World, c write, pause func()) {
		w.Sh("git init -q --template=; echo '*.log' > .gitignore; seq 300000 > " + c.file).OK()
		before := snapshot(w)
		run(w, "head -1 "+c.file+"; "+c.session).OK()
		pause()
		w.Sh("touch -d tomorrow " + c.file).OK()
		w.Guardfs(strings.Fields(c.command)...).OK()
		expect(w, before)
	})
}
