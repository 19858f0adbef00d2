package history

import (
	"os"
	"testing"

	"guardfs/tests/harness"
)

// withAndWithoutDaemon runs each case twice. The test calls pause once its
// sessions have ended, and in one of the two runs that ends the daemon.
func withAndWithoutDaemon[Case any](t *testing.T, cases map[string]Case, test func(w *harness.World, c Case, pause func())) {
	t.Helper()
	t.Parallel()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			harness.Each(t, map[string]bool{"daemon": false, "no daemon": true}, func(w *harness.World, unmount bool) {
				test(w, c, func() {
					if unmount {
						w.Guardfs("unmount").OK()
					}
				})
			})
		})
	}
}

// eachWithDisks is [harness.Each] for tests that mount disks.
func eachWithDisks[Case any](t *testing.T, cases map[string]Case, test func(w *harness.World, c Case)) {
	t.Helper()
	if os.Geteuid() == 0 {
		harness.Each(t, cases, test)
	}
}

// quickOrLong chooses a test's size.
func quickOrLong(quick, long int) int {
	if os.Getenv("GUARDFS_TEST_LONG") != "" {
		return long
	}
	return quick
}

// putFunction defines `put PATH`, which sends its input to the file service of a run.
const putFunction = `put() { curl -sSf -o /dev/null --unix-socket "$GUARDFS_SOCKET" -X PUT --data-binary @- "http://guardfs/v1/files/$1?show=none"; }
`

func noTemporaryNames(w *harness.World) {
	w.Helper()
	w.Sh("find . -name '.guardfs-*'").Prints("")
}
