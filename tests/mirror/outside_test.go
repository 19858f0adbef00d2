package mirror

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"guardfs/tests/harness"
)

func TestNextOpenReadsAnOutsideChangeExactly(t *testing.T) {
	harness.Each(t, map[string]func(w *harness.World, content string){
		"in place": func(w *harness.World, content string) { w.Write("f", content) },
		"replaced": func(w *harness.World, content string) {
			w.Write("new", content)
			w.Must(os.Rename(w.Workspace+"/new", w.Workspace+"/f"))
		},
		"removed and made again": func(w *harness.World, content string) {
			w.Must(os.Remove(w.Workspace + "/f"))
			w.Write("f", content)
		},
		"mtime restored": func(w *harness.World, content string) {
			mtime := w.Stat("f").ModTime()
			w.Write("f", content)
			w.Must(os.Chtimes(w.Workspace+"/f", mtime, mtime))
		},
	}, func(w *harness.World, save func(*harness.World, string)) {
		w.Write("f", "first")
		s := w.Python()
		s.Eval(`import mmap; held = open("f"); held.read()`).OK()
		for i, size := range []int{5, 9000, 9000, 4096, 3, 0, 300_000, 300_000, 299_999, 1} {
			if i == 5 {
				s.Eval("held.close()").OK()
			}
			letter := string(rune('a' + i))
			save(w, strings.Repeat(letter, size))
			s.Eval(fmt.Sprintf(`want = b"%s" * %d
with open("f", "rb") as f:
    assert os.fstat(f.fileno()).st_size == len(want), os.fstat(f.fileno())
    assert f.read() == want
    assert not want or mmap.mmap(f.fileno(), 0, prot=mmap.PROT_READ)[:] == want`, letter, size)).OK()
		}
	})
}

func TestStatAndListingsFollowTheOutside(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("d/f", "old")
		s := w.Session()
		const look = `stat -c '%n %s %a %h %Y' d/f d/g d/l 2>&1 || true; ls d; readlink d/l || true`
		for _, change := range []string{
			":", "echo more >> d/f", "truncate -s 1 d/f", "chmod 600 d/f", "touch -d @5 d/f", "ln d/f d/g",
			"ln -s f d/l", "ln -sfn g d/l", "rm d/f", "mv d/g d/f", "rm -r d; mkdir d; echo new > d/g",
		} {
			w.Sh(change).OK()
			comesToPrint(w, s, look, w.Sh(look).OK().Stdout)
		}
	})
}

func TestDirectoryRenamedOutside(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("old/sub/f", "content\n")
		s := w.Session()
		s.Eval("cat old/sub/f; cd old/sub").OK()
		w.Sh("mv old new").OK()
		comesToPrint(w, s, `ls "$WORKSPACE"; test -e "$WORKSPACE/old" || cat "$WORKSPACE/new/sub/f"`, "new\ncontent\n")
		// A shell that was in it goes along.
		s.Sh("echo made > g; cat f; pwd -P").Prints("content\n" + w.Workspace + "/new/sub\n")
		w.Holds("new/sub/g", "made\n")
		w.Lacks("old")
	})
}

func TestDaemonNeverWritesThroughASwappedDirectory(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("d/f", "ours\n")
		w.Write(w.Outside+"/f", "decoy\n")
		s := w.Python("--gate", "off")
		s.Eval(`held = os.open("d", os.O_DIRECTORY)
def write():
    for path, at in ("d/f", None), ("d/g", None), ("f", held), ("g", held):
        try:
            fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, dir_fd=at)
            os.write(fd, b"written")
            os.close(fd)
        except OSError:
            pass
write()`).OK()
		w.Holds("d/g", "written")
		w.Must(os.Symlink(w.Outside, w.Workspace+"/link"))
		w.Untouched(w.Outside+"/f", func() {
			for range 101 {
				s.Send("write(); write()")
				w.Must(unix.Renameat2(unix.AT_FDCWD, w.Workspace+"/d", unix.AT_FDCWD, w.Workspace+"/link", unix.RENAME_EXCHANGE))
				s.Finish().Exits(0)
			}
		})
		w.Lacks(w.Outside + "/g")
		w.Eventually("the symlink to show", func() bool { return s.Eval(`print(os.readlink("d"))`).Stdout == w.Outside+"\n" })
	})
}

// watcher prints the names in inotify's events, up to the one for "marker".
const watcher = `import ctypes, struct
libc = ctypes.CDLL(None)
inotify, modify, moved_to = libc.inotify_init(), 0x2, 0x80
assert libc.inotify_add_watch(inotify, b"src", modify | moved_to) > 0
def saved():
    with open("src/marker", "a") as f:
        f.write("x")
    names = set()
    while b"marker" not in names:
        events = os.read(inotify, 4096)
        while events:
            end = 16 + struct.unpack_from("I", events, 12)[0]
            names.add(events[16:end].rstrip(b"\0"))
            events = events[end:]
    print(b"f" in names)
open("src/f").read()`

var saves = map[string]string{"in place": "cat src/f; echo saved > src/f", "by rename": "cat src/f; echo saved > t; mv t src/f"}

func TestWatcherHearsAnotherSessionSave(t *testing.T) {
	harness.Each(t, saves, func(w *harness.World, save string) {
		w.Write("src/f", "old\n")
		server := w.Python()
		server.Eval(watcher).OK()
		w.Session().Sh(save).OK()
		server.Eval("saved()").Prints("True\n")
	})
}

func TestWatcherOutsideHearsASaveInside(t *testing.T) {
	harness.Each(t, saves, func(w *harness.World, save string) {
		w.Write("src/f", "old\n")
		outside.python(w, "import os, subprocess\n"+watcher+
			fmt.Sprintf("\nsubprocess.run(['guardfs', 'run', '--', 'sh', '-c', %q])\nsaved()", save)).Wait().Prints("old\nTrue\n")
	})
}

func TestGitIndexHoldsOnBothSides(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		// Older than the index, or git would distrust their stat data anyway.
		w.Sh("mkdir d; for i in {1..20}; do echo $i > d/f$i; done; ln -s d/f1 l; touch -hd @1000000 d/* l").OK()
		w.Commit()
		s := w.Session()
		// diff-files lists each file whose stat data is not the index's.
		const status = "git diff-files --name-only; git status --porcelain"
		w.Untouched(".git/index", func() {
			w.Sh(status).Prints("")
			s.Sh(status).Prints("")
			w.Sh(status).Prints("")
		})
		s.Sh("touch -d @2000000 d/f1; " + status).Prints("d/f1\n")
		w.Sh(status).Prints("")
	})
}

// The daemon learns where the old file went before the kernel hears that the
// name has changed. No open in between may reach the old file.
func TestNoOpenFollowsAFileRenamedAwayOutside(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "0")
		outside.start(w, "python3", "-ISc", `import os, sys, time
for i in range(1, 60):
    with open("new", "w") as f:
        f.write(str(i))
    time.sleep(0.015)
    os.rename("f", "f~")
    os.rename("new", "f")
    for _ in range(50):
        with open(sys.argv[1] + "/f") as f:
            assert (got := f.read()) == str(i), f"read {got} after {i} was saved"`, w.Mount()).Wait().OK()
	})
}

// SQLite's side files come and go like this when both sides use a database.
func TestCreatingAFileThatComesAndGoesOutside(t *testing.T) {
	const program = `import contextlib, os, random, time
for _ in range(4000):
    os.close(os.open("app.db-wal", os.O_RDWR | os.O_CREAT, 0o644))
    time.sleep(random.random() / 2000)
    with contextlib.suppress(FileNotFoundError):
        random.random() < 0.5 and os.unlink("app.db-wal")`
	harness.Run(t, func(w *harness.World) {
		for _, p := range []*harness.Process{inside.python(w, program), outside.python(w, program)} {
			p.Wait().OK()
		}
	})
}
