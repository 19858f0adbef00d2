package conformance

import (
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"guardfs/tests/harness"
)

const longVariable = "GUARDFS_TEST_LONG"

func TestMain(m *testing.M) {
	if os.Getenv(posixtestVariable) != "" {
		os.Exit(m.Run())
	}
	harness.Main(m)
}

// sized picks the quick or the long form.
func sized[T int | string](quick, long T) T {
	if os.Getenv(longVariable) != "" {
		return long
	}
	return quick
}

// install puts fscall, the scripts and this test binary where every user can
// reach them, which the checkout may not be.
var install = sync.OnceValues(func() ([]byte, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return exec.Command("sh", "-ec", `
		CGO_ENABLED=0 go build -o "$1/fscall" guardfs/tests/fstest/fscall
		cp -r ../fstest "$1/fstest"
		cp "$2" "$1/conformance.test"
		chmod -R a+rX "$1"`, "sh", harness.Shared("conformance"), self).CombinedOutput()
})

func installed(w *harness.World, name string) string {
	w.Helper()
	if output, err := install(); err != nil {
		w.Fatalf("%v: %s", err, output)
	}
	return harness.Shared("conformance") + "/" + name
}

// target is a directory under test.
type target struct {
	w   *harness.World
	dir string
	// launcher goes before each command.
	launcher []string
	draft    string
}

func bare(w *harness.World) target { return target{w: w, dir: w.Workspace} }

// mounted is shared between users if it is root's.
func mounted(w *harness.World) target {
	if w.UID == 0 {
		return target{w: w, dir: w.Mount("--allow-other")}
	}
	return target{w: w, dir: w.Mount()}
}

func underRun(w *harness.World) target {
	return target{w: w, dir: w.Workspace, launcher: []string{"guardfs", "run", "-C", w.Workspace, "--"}}
}

func inDraft(w *harness.World) target {
	t := underRun(w)
	t.draft = "scripts"
	t.launcher = slices.Insert(t.launcher, 2, "--draft", t.draft)
	return t
}

// run runs a program as one session. It starts in $TMPDIR, off the mount.
func (t target) run(argv ...string) harness.Result {
	t.w.Helper()
	t.w.Patience = time.Duration(sized(5, 15)) * time.Minute
	argv = slices.Concat(t.launcher, argv)
	cmd := t.w.Command(argv[0], argv[1:]...)
	cmd.Dir = t.w.Temp
	r := t.w.Start(cmd).Wait()
	if t.draft != "" {
		return r.Reminded(t.draft)
	}
	return r
}
