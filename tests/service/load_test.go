package service

import (
	"fmt"
	"testing"
	"time"

	"guardfs/tests/harness"
)

func TestADeepPutHoldsNobodyUp(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		const file = `"$(printf 'd/%.0s' {1..2000})f"`
		p, other := python(w), w.Session()
		other.Begin(`until test -e "$TMPDIR/done"; do echo x > t; mv t other; sleep 0.01; done`)
		p.Eval(`print(*(call("PUT", "files/" + "d/" * 2000 + "f", text)[0] for text in ("one", "two")))`).Prints("201 200\n")
		w.Write(w.Temp+"/done", "")
		other.Finish().OK()
		w.Sh("cat " + file).Prints("two")

		w.Guardfs("undo", "--session", "run-1").OK()
		w.Sh("ls -A").Prints("other\n")
	})
}

func TestADeepPutStopsWhenItsClientLeaves(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		p := python(w)
		p.Eval(`
def ask(n):
    s = socket.socket(socket.AF_UNIX)
    s.connect(os.environ["GUARDFS_SOCKET"])
    s.sendall(f"PUT /v1/files/{n}/{'d/' * 2000}f HTTP/1.1\r\nHost: x\r\nContent-Length: 3\r\n\r\nnew".encode())
    return s
for n in range(6):
    ask(n).close()
last = ask(6)`).OK()
		w.Eventually("the last request to be under way", func() bool { return w.Exists("6") })
		p.Eval(`last.close(); print(call("PUT", "files/next", "x")[0])`).Prints("201\n")
		ticks := fmt.Sprintf("cut -d' ' -f14,15 /proc/%d/stat", w.Status().PID)
		w.Eventually("the daemon to rest", func() bool {
			return w.Sh(`before=$(`+ticks+`); sleep 0.5; test "$before" = "$(`+ticks+`)"`).Status == 0
		})
		w.Sh(`test "$(find . -name f | wc -l)" -lt 7; find . -name '.guardfs-*' -o -name f ! -size 3c | cut -c1-20`).Prints("")
		// A request that was stopped changes nothing.
		w.Sh(`for top in ?; do test ! -d $top || test -n "$(find $top -name f)" || echo "$top is left, with no file"; done`).Prints("")
	})
}

func TestLargePutsAtOnceTakeBoundedMemory(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		w.Patience = 2 * time.Minute
		p := python(w)
		p.Eval(`
from concurrent.futures import ThreadPoolExecutor
body = b"123456789\n" * 6_000_000
put = lambda n: call("PUT", f"files/{n}" + ["", "?show=none", "?show=diff"][n % 3], body)[0]
print(set(ThreadPoolExecutor(20).map(put, range(20))))`).Prints("{201}\n")
		w.Sh("yes 123456789 | head -c 60MB | cmp - 19; stat -c %s * | uniq -c | xargs").Prints("20 60000000\n")

		var kib int
		_, err := fmt.Sscan(w.Sh(fmt.Sprintf("sed -n s/VmHWM://p /proc/%d/status", w.Status().PID)).OK().Stdout, &kib)
		w.Must(err)
		if kib<<10 >= 200e6 {
			w.Fatalf("the daemon's peak memory is %d MB", kib<<10/1e6)
		}
	})
}
