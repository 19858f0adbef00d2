package conformance

import (
	"cmp"
	"maps"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/hanwen/go-fuse/v2/posixtest"

	"guardfs/tests/harness"
)

// posixtestVariable makes this binary run posixtest on the directory it names.
// The test process proper never touches a mount, so it starts a copy of itself.
const posixtestVariable = "GUARDFS_TEST_POSIXTEST_DIR"

// notPassedByExt4 are the outcomes that a mount must share with the bare disk.
var notPassedByExt4 = map[string]string{
	// It expects a process's own fcntl locks to conflict, which POSIX rules out.
	"FcntlFlockLocksFile": "FAIL",
	// ext4 keeps a file's attributes in one block.
	"XAttrLarge": "SKIP",
}

var posixtestOutcome = regexp.MustCompile(`--- (\w+): TestPosixtest/(\w+) `)

func TestPosixtest(t *testing.T) {
	if dir := os.Getenv(posixtestVariable); dir != "" {
		posixtestIn(t, dir)
		return
	}
	targets := map[string]func(*harness.World) target{"bare": bare, "mount": mounted, "run": underRun, "draft": inDraft}
	harness.Each(t, targets, func(w *harness.World, open func(*harness.World) target) {
		target := open(w)
		w.Setenv(posixtestVariable, target.dir)
		argv := []string{installed(w, "conformance.test"), "-test.v", "-test.run=^TestPosixtest$"}
		want := maps.Clone(notPassedByExt4)
		if len(w.Mounts()) == 0 && target.launcher == nil {
			// It tells the kernel's following of a symlink from a daemon's by the device.
			argv, want["OpenSymlinkRace"] = append(argv, "-test.skip=/OpenSymlinkRace"), "absent"
		}
		r := target.run(argv...)
		got := map[string]string{}
		for _, match := range posixtestOutcome.FindAllStringSubmatch(r.Stdout, -1) {
			got[match[2]] = match[1]
		}
		// posixtest skips what a file system lacks, so a skip is no pass.
		for name := range posixtest.All {
			if got, want := cmp.Or(got[name], "absent"), cmp.Or(want[name], "PASS"); got != want {
				w.Errorf("%s: %s, want %s", name, got, want)
			}
		}
		if w.Failed() || r.Stderr != "" {
			w.Error(r.Stdout, r.Stderr)
		}
		w.Logf("%d of %d tests pass", strings.Count(r.Stdout, "--- PASS: TestPosixtest/"), len(posixtest.All))
	})
}

func posixtestIn(t *testing.T, parent string) {
	for name, test := range posixtest.All {
		t.Run(name, func(t *testing.T) {
			dir := parent + "/" + name
			if err := os.Mkdir(dir, 0o755); err != nil {
				t.Fatal(err)
			}
			test(t, dir)
		})
	}
}
