package service

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"guardfs/tests/harness"
)

func TestOfConcurrentEditsFromOneVersionOneWins(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		python(w).Eval(`
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(4) as pool:
    for round in range(40):
        etag = call("PUT", f"files/f{round}", "0 1 2 3")[2]
        def edit(i):
            # Each spells the path in its own way. Half of the rounds go by scope, half by version.
            path = "files/" + "./" * i + f"f{round}" + ("" if round % 2 else f"?scope={i}")
            call("GET", path)
            ready.wait()
            return call("PATCH", path, {"old": str(i), "new": "won"}, {"If-Match": etag} if round % 2 else {})[0]
        ready = threading.Barrier(4)
        statuses = list(pool.map(edit, range(4)))
        assert sorted(statuses) == [200, 412, 412, 412], statuses
        assert open(f"f{round}").read() == "0 1 2 3".replace(str(statuses.index(200)), "won")`).OK()
	})
}

func TestSocketAndShellWritersLoseNoUpdate(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		const each = 25
		w.Write("f", "end\n")
		var writers []*harness.Interpreter
		for _, change := range []string{
			`call("PUT", "files/f", line.encode() + content)`,
			`call("PUT", "files/f?scope=s", line.encode() + content, {"If-Match": etag})`,
			`call("PATCH", "files/f", {"old": "end", "new": line + "end"})`,
		} {
			p := python(w)
			writers = append(writers, p)
			p.Eval(fmt.Sprintf(`
def work():
    done = 0
    while done < %d:
        line = "socket %d %%d\n" %% done
        _, content, etag = call("GET", "files/f")
        status, body, _ = %s
        assert status in (200, 412, 428), body
        done += status == 200`, each, len(writers), change)).OK()
		}
		for _, change := range []string{`> f`, `> $t && mv $t f`} {
			s := w.Session()
			writers = append(writers, s.Interpreter)
			s.Eval(fmt.Sprintf(`work() { t=t%d; for i in $(seq %d); do until old=$(cat f) && printf 'shell %%s\n%%s\n' $t.$i "$old" %s; do :; done; done 2>/dev/null; }`,
				len(writers), each, change)).OK()
		}
		for i, writer := range writers {
			writer.Send(map[bool]string{true: "work()", false: "work"}[i < 3])
		}
		for _, writer := range writers {
			writer.Finish().OK()
		}
		lines := each*len(writers) + 1
		w.Sh("wc -l < f; sort -u f | wc -l; ls -A").Prints(fmt.Sprintf("%d\n%d\nf\n", lines, lines))
	})
}

func TestACancelledRequestChangesNothing(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "old")
		p := python(w)
		p.Eval(`
def cancel(head):
    s = socket.socket(socket.AF_UNIX)
    s.connect(os.environ["GUARDFS_SOCKET"])
    s.sendall(head.replace("|", "\r\n").encode())
    s.shutdown(socket.SHUT_WR)
    return s
code = lambda s: json.loads(s.makefile().read().split("\n\n")[1])["code"]
print(code(cancel("PUT /v1/files/d/new HTTP/1.1|Host: x|Content-Length: 9||half")))`).Prints("FS_BAD_REQUEST\n")
		// The request waits for a half-written file, so it is surely cancelled in time.
		p.Eval(`
open("f").read()
with open("f", "w") as f:
    f.write("held"); f.flush()
    etag = json.loads(call("GET", "info/f")[1])["version"]
    s = cancel(f'PUT /v1/files/f?scope=s HTTP/1.1|Host: x|If-Match: "{etag}"|Content-Length: 3||new')
    time.sleep(0.1)
print(code(s))`).Prints("FS_ABORTED\n")
		w.Sh("ls -A; cat f").Prints("f\nheld")
	})
}

func TestAKilledDaemonLeavesAWholeFileAndNoOther(t *testing.T) {
	harness.Each(t, map[string]bool{"staged": false, "state on another file system": true}, func(w *harness.World, apart bool) {
		if apart {
			w.Setenv("XDG_STATE_HOME", w.ScratchIn("/dev/shm"))
		}
		const size = 1 << 18
		w.Write("f", strings.Repeat("a", size))
		p := python(w)
		daemon := w.Status().PID
		p.Send(fmt.Sprintf(`
try:
    call("GET", "files/f")
    for i in range(10**6):
        assert call("PUT", "files/f?show=none", "bc"[i %% 2] * %d)[0] == 200
except (OSError, http.client.HTTPException):
    pass`, size))
		seen := map[byte]bool{}
		whole := func() bool {
			content := w.Read("f")
			if len(content) != size || strings.Count(content, content[:1]) != size {
				w.Fatalf("a reader got %d bytes, or two versions", len(content))
			}
			seen[content[0]] = true
			return seen['b'] && seen['c']
		}
		w.Eventually("both versions", whole)
		w.Must(syscall.Kill(daemon, syscall.SIGKILL))
		w.Eventually("the daemon's end", func() bool { return len(harness.Descriptors(daemon)) == 0 })
		whole()
		if apart {
			w.Guardfs("run", "--", "true").Exits(0)
		}
		entries, err := os.ReadDir(w.Workspace)
		w.Must(err)
		same(w, "files", len(entries), 1)
	})
}

func TestTheNextDaemonRemovesATemporaryFile(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		a := newAgent(w)
		a.put("d/f", "1").created()
		a.put("d/f", "2").ok()
		a.End()
		w.Guardfs("unmount", w.Workspace).OK()
		// This is what a daemon leaves that is killed between the link and the rename.
		w.Sh(`touch d/.guardfs-LEFT d/.guardfs-MINE; ln -s d "$(echo "$XDG_STATE_HOME"/guardfs/stage/*)/.guardfs-LEFT"`).OK()
		w.Session().Sh("LC_ALL=C ls -A d").Prints(".guardfs-MINE\nf\n")
	})
}

func TestAFileIsFreeWhileTheAnswerToItsPutWaits(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		p := python(w)
		p.Eval(`
body = b"old\n" * 200_000
slow = socket.socket(socket.AF_UNIX)
slow.connect(os.environ["GUARDFS_SOCKET"])
slow.sendall(b"PUT /v1/files/big HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n" % len(body) + body)
print(slow.recv(12).decode())`).Prints("HTTP/1.1 201\n")
		w.Guardfs("run", "--", "sed", "-i", "1s/old/new/", "big").OK()
		w.Sh("head -n1 big").Prints("new\n")
	})
}
