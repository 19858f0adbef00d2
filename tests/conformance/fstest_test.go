package conformance

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"guardfs/tests/harness"
)

func TestScriptsOnTheBareDisk(t *testing.T) {
	harness.Run(t, func(w *harness.World) { bare(w).prove("posix", nil) })
}

func TestScriptsOnAMount(t *testing.T) {
	harness.Run(t, func(w *harness.World) { mounted(w).prove("posix", differences(w)) })
}

// Root has no capabilities in a sandbox, so it is not the root that the scripts expect.
func TestScriptsUnderRun(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) { underRun(w).prove("posix", differences(w)) })
}

func TestScriptsInADraft(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		inDraft(w).prove("posix", slices.Concat(differences(w), inADraft))
		w.Sh("ls -A").Prints("")
	})
}

func TestScriptsOfTheGuards(t *testing.T) {
	harness.Run(t, func(w *harness.World) { bare(w).prove("guard", nil) })
}

func TestScriptsOnAFullDisk(t *testing.T) {
	for name, open := range map[string]func(*harness.World) target{"bare": bare, "mount": mounted} {
		t.Run(name, func(t *testing.T) {
			harness.RunAs(t, "root", func(w *harness.World) {
				small := w.Mkdir(harness.Shared("small-" + name))
				w.Must(unix.Mount("tmpfs", small, "tmpfs", 0, "size=1m,nr_inodes=64,mode=755"))
				defer func() { w.Must(unix.Unmount(small, unix.MNT_DETACH)) }()
				w.UseWorkspace(small)
				defer w.Guardfs("unmount", small)
				open(w).prove("small", nil)
			})
		})
	}
}

var (
	passLine = regexp.MustCompile(`(?m)^ok \d+ - `)
	planLine = regexp.MustCompile(`(?m)^1\.\.\d+$`)
	// failLines captures the description, and the comment that names the script.
	failLines = regexp.MustCompile(`(?m)^not ok \d+ - (.*)\n# (.*)`)
)

// prove runs a directory of scripts. Exactly the known differences may fail.
func (t target) prove(suite string, known []difference) {
	w := t.w
	scripts, err := filepath.Glob(installed(w, "fstest/"+suite+"/*.t"))
	w.Must(err)
	w.Setenv("FSTEST_DIR", t.dir)
	w.Setenv("FSTEST_REAL_DIR", w.Workspace)
	w.Setenv(longVariable, os.Getenv(longVariable))
	r := t.run("sh", "-c", `PATH=$0:$PATH exec prove --verbose "$1"`, installed(w, ""), filepath.Dir(scripts[0]))

	failures := failLines.FindAllStringSubmatch(r.Stdout, -1)
	seen := make([]bool, len(known))
	for _, failure := range failures {
		line, explained := failure[1]+" # "+failure[2], false
		for i, d := range known {
			if d.explains(line) {
				seen[i], explained = true, true
			}
		}
		if !explained {
			w.Error(line)
		}
	}
	for i, d := range known {
		if !seen[i] {
			w.Errorf("no longer a difference, so take it off the list: %s", d.reason)
		}
	}
	// A script that cannot set up or clean up says so on stderr.
	if len(planLine.FindAllString(r.Stdout, -1)) != len(scripts) || r.Stderr != "" || (r.Status == 0) != (len(failures) == 0) {
		_, summary, _ := strings.Cut(r.Stdout, "Test Summary Report")
		w.Errorf("the scripts did not run cleanly (status %d):\n%s%s", r.Status, r.Stderr, summary)
	}
	w.Logf("%d assertions hold, and %d do not", len(passLine.FindAllString(r.Stdout, -1)), len(failures))
}
