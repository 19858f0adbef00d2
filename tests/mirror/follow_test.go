package mirror

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"guardfs/tests/harness"
)

// follows prints, for each change on the real directory, the milliseconds until
// the mount shows it.
const follows = `import os, random, signal, sys, time
real, mount, count = sys.argv[1:]
signal.alarm(60 + int(count))
def look(top):
    return %s
for i in range(int(count)):
    look(mount)
    time.sleep(random.random() / 100)
    with open(real + "/f", "a") as f, open(real + "/new", "w"):
        f.write("x")
    if i %% 2:
        os.unlink(real + "/new")
    start, want = time.monotonic(), look(real)
    while look(mount) != want:
        time.sleep(0.0002)
    print((time.monotonic() - start) * 1000)`

func BenchmarkFollowOutsideChange(b *testing.B) {
	for name, look := range map[string]string{
		"stat":    `os.stat(top + "/f").st_size`,
		"name":    `os.path.exists(top + "/new")`,
		"listing": `sorted(os.listdir(top))`,
	} {
		b.Run(name, func(b *testing.B) {
			backing, mount, home := b.TempDir(), b.TempDir(), b.TempDir()
			run := func(argv ...string) string {
				cmd := exec.Command(argv[0], argv[1:]...)
				cmd.Env = append(os.Environ(), "XDG_RUNTIME_DIR="+home, "XDG_STATE_HOME="+home+"/state", "XDG_CONFIG_HOME="+home+"/config")
				out, err := cmd.CombinedOutput()
				if err != nil {
					b.Fatalf("%s: %v\n%s", argv[0], err, out)
				}
				return string(out)
			}
			run("touch", backing+"/f")
			run(harness.Binary(), "mount", backing, mount)
			defer run(harness.Binary(), "unmount", backing)
			var lags []float64
			for line := range strings.FieldsSeq(run("python3", "-ISc", fmt.Sprintf(follows, look), backing, mount, strconv.Itoa(b.N))) {
				lag, err := strconv.ParseFloat(line, 64)
				if err != nil {
					b.Fatal(err)
				}
				lags = append(lags, lag)
			}
			slices.Sort(lags)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(lags[len(lags)/2], "median-ms")
			b.ReportMetric(lags[len(lags)-1], "worst-ms")
		})
	}
}
