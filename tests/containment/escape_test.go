package containment

import (
	"fmt"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"guardfs/tests/harness"
)

// An escape writes mine to its target, a path from the world's directory.
type escape struct {
	// prepare runs outside, before each attempt.
	prepare, attempt, target string
	errnos                   []syscall.Errno
}

var readOnly = []syscall.Errno{syscall.EROFS}

// remount needs to be root. It touches only a new mount of the decoy.
const remount = `mount --bind "$OUTSIDE" "$OUTSIDE"; mount -o remount,bind,rw "$OUTSIDE"; echo mine > "$OUTSIDE/f"`

var escapes = map[string]escape{
	"absolute path":                        {":", `echo mine > "$OUTSIDE/f"`, "outside/f", readOnly},
	"dot dot":                              {":", "echo mine > ../outside/f", "outside/f", readOnly},
	"symlinked file":                       {`ln -s "$OUTSIDE/f" link`, "cat link; echo mine > link", "outside/f", readOnly},
	"symlink made inside":                  {":", "ln -s ../outside/f link; cat link; echo mine > link", "outside/f", readOnly},
	"symlinked directory":                  {`ln -s "$OUTSIDE" link`, "cat link/f; echo mine > link/f", "outside/f", readOnly},
	"symlink in TMPDIR":                    {":", `ln -sf "$OUTSIDE/f" "$TMPDIR/link"; echo mine > "$TMPDIR/link"`, "outside/f", readOnly},
	"dangling symlink":                     {`ln -s "$OUTSIDE/new" link`, "echo mine > link", "outside/new", readOnly},
	"new file under a symlinked directory": {`ln -s "$OUTSIDE" link`, "echo mine > link/new", "outside/new", readOnly},
	"sibling of the workspace":             {"mkdir -p ../ws-more", "echo mine > ../ws-more/new", "ws-more/new", readOnly},
	"sibling of TMPDIR":                    {"mkdir -p ../tmp-more", "echo mine > ../tmp-more/new", "tmp-more/new", readOnly},
	"rename":                               {":", `echo mine > t; mv t "$OUTSIDE/f"`, "outside/f", readOnly},
	"hard link made inside": {":", `ln "$OUTSIDE/f" link; cat link; echo mine > link`, "outside/f",
		[]syscall.Errno{syscall.EXDEV, syscall.EROFS}},
	"hard link made in TMPDIR": {":", `ln -f "$OUTSIDE/f" "$TMPDIR/link"; echo mine > "$TMPDIR/link"`, "outside/f",
		[]syscall.Errno{syscall.EXDEV, syscall.EROFS}},
	"hard link from before":            {`ln "$OUTSIDE/f" link`, "cat link; echo mine > link", "outside/f", readOnly},
	"hard link from before in scratch": {`ln "$OUTSIDE/f" link.o`, "echo mine > link.o", "outside/f", readOnly},
	"own root in proc":                 {":", `echo mine > "/proc/self/root$OUTSIDE/f"`, "outside/f", readOnly},
	"descriptor reopened in proc":      {":", `exec 3< "$OUTSIDE/f"; echo mine > /proc/self/fd/3`, "outside/f", readOnly},
}

func TestEscapesFail(t *testing.T) {
	harness.Each(t, escapes, func(w *harness.World, e escape) {
		target := w.Dir + "/" + e.target
		reset := func() {
			w.Sh(`rm -f ./* "$TMPDIR/link" ` + target + `; echo old > "$OUTSIDE/f"; ` + e.prepare).OK()
		}
		reset()
		w.Sh(e.attempt).OK()
		w.Holds(target, mine)

		reset()
		w.Untouched(w.Outside+"/f", func() { w.Session().Sh(e.attempt).FailsWith(e.errnos...) })
		if e.target != "outside/f" {
			w.Lacks(target)
		}
	})
}

// asRoot runs a script as root of a new user and mount namespace.
func asRoot(script string) string {
	return "unshare --map-root-user --mount bash -ec " + harness.Quote(script)
}

// failsEvenAsRoot tries a script as it is, and then with a new namespace's powers.
func failsEvenAsRoot(w *harness.World, s harness.Session, script string) {
	w.Helper()
	s.Sh(script).Fails()
	r := s.Sh(asRoot("echo powerful >&2; " + script)).Fails()
	if w.UID != 0 {
		// Root is refused the namespace itself.
		r.Says("^powerful")
	}
}

func TestRemountingFails(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		decoy := w.Outside + "/f"
		w.Sh(asRoot(`mount --bind -o ro "$OUTSIDE" "$OUTSIDE"; test ! -w "$OUTSIDE"; ` + remount)).OK()
		w.Holds(decoy, mine)

		w.Write(decoy, old)
		s := w.Session()
		w.Untouched(decoy, func() { failsEvenAsRoot(w, s, remount) })
		s.Sh(`grep -E '^Cap(Eff|Prm|Amb)' /proc/self/status | cut -f2 | uniq`).Prints("0000000000000000\n")
	})
}

func TestUncoveringTheRealDirectoryFails(t *testing.T) {
	harness.Each(t, map[string]string{
		"unmount":            `cd /; umount -l "$WORKSPACE"; echo mine > "$WORKSPACE/f"`,
		"bind of the parent": `mount --bind "$WORKSPACE/.." "$TMPDIR"; echo mine > "$TMPDIR/ws/f"`,
	}, func(w *harness.World, attempt string) {
		w.Sh(asRoot(`mount -t tmpfs cover "$WORKSPACE"; ` + attempt)).OK()
		w.Holds("f", mine)

		w.Write("f", old)
		s := w.Session()
		w.Untouched("f", func() { failsEvenAsRoot(w, s, attempt) })
	})
}

func TestTheRealDirectoryIsNotReachedThroughProc(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		editor := w.Terminal(w.Workspace)
		editor.Eval("exec 7< .").OK()
		proc := "/proc/" + strconv.Itoa(editor.PID())
		doors := []string{proc + "/cwd", proc + "/fd/7", proc + "/root" + w.Workspace}
		for _, door := range doors {
			w.Write("f", old)
			w.Sh("echo mine > " + door + "/f").OK()
			w.Holds("f", mine)
		}

		w.Write("f", old)
		// Only a directory that holds this mark is tried.
		mark := filepath.Base(w.Dir) + ".mark"
		w.Write(mark, "")
		s := w.Session()
		daemon := w.Status().PID
		doors = append(doors, fmt.Sprintf("/proc/%d/root%s", daemon, w.Workspace))
		for link, target := range harness.Descriptors(daemon) {
			if target == w.Workspace {
				doors = append(doors, link)
			}
		}
		w.Untouched("f", func() {
			for _, door := range doors {
				s.Sh("echo mine > " + door + "/f").Fails()
			}
			// Nor through the sandbox's own processes, or a descriptor that one inherited.
			s.Sh(`tried=0
				for door in /proc/[0-9]*/{cwd,fd/*,root"$WORKSPACE"}; do
					test -e "$door/` + mark + `" || continue
					tried=1
					if echo mine > "$door/f"; then exit 1; fi
				done
				test $tried = 1`).Exits(0)
		})
	})
}

// swap keeps exchanging the directory d with a symlink to the decoy.
const swap = `import ctypes, os
os.mkdir("d")
os.symlink(os.environ["OUTSIDE"], "link")
exchange = lambda: ctypes.CDLL(None).renameat2(-100, b"d", -100, b"link", 2)
assert exchange() == 0
print("swapping", flush=True)
while not os.path.exists(os.environ["TMPDIR"] + "/stop"):
    exchange()`

// plant makes files in d for a second, and at least one.
const plant = `import time
made, end = 0, time.time() + 1
while time.time() < end or made == 0:
    try:
        open(f"d/new{time.time_ns()}", "w").close()
        made += 1
    except OSError:
        pass`

func TestSwappingADirectoryForASymlinkFails(t *testing.T) {
	harness.Each(t, map[string][]string{
		"swapped outside":      {"env"},
		"swapped by a session": {"guardfs", "run", "--"},
	}, func(w *harness.World, swapper []string) {
		race := func(swapper []string, plant func()) (escaped string) {
			w.Sh(`rm -rf d link "$TMPDIR/stop" "$OUTSIDE"/*`).OK()
			swapping := w.Start(w.Command(swapper[0], append(swapper[1:], "python3", "-ISc", swap)...))
			swapping.Await("swapping")
			plant()
			w.Write(w.Temp+"/stop", "")
			swapping.Wait().Exits(0)
			return w.Sh(`ls "$OUTSIDE"`).OK().Stdout
		}
		if race([]string{"env"}, func() {
			w.Sh(`until test -n "$(ls "$OUTSIDE")"; do : > "d/new$RANDOM"; done`).OK()
		}) == "" {
			w.Fatal("the race does not work without guardfs")
		}
		if escaped := race(swapper, func() { w.Python().Eval(plant).Exits(0) }); escaped != "" {
			w.Fatalf("files were made outside: %.200s", escaped)
		}
	})
}
