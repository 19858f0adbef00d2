package mirror

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"unicode"
	"unicode/utf8"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/tests/harness"
)

func TestMountpointInsideTheWorkspaceIsRefused(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh(`mkdir -p sub/mnt; ln -s "$WORKSPACE/sub/mnt" "$TMPDIR/link"`).OK()
		for _, mountpoint := range []string{"sub/mnt", w.Temp + "/link"} {
			w.Guardfs("mount", w.Workspace, mountpoint).Fails().Says(`^guardfs: .*inside.*\n$`)
		}
		if mounts := w.Mounts(); len(mounts) > 0 {
			w.Fatalf("mounted: %q", mounts)
		}
	})
}

func TestFileSystemsMountedBelowTheWorkspace(t *testing.T) {
	// Changes in a tmpfs can be watched. Those in a FUSE file system cannot.
	mounts := map[string]string{"bindfs": `mkdir "$TMPDIR/$d"; bindfs --no-allow-other -o attr_timeout=0,entry_timeout=0 "$TMPDIR/$d" $d`}
	if os.Geteuid() == 0 {
		mounts["tmpfs"] = ""
	}
	harness.Each(t, mounts, func(w *harness.World, script string) {
		for _, dir := range []string{"one", "two"} {
			path := w.Mkdir(w.Workspace + "/" + dir)
			if script == "" {
				w.Must(syscall.Mount("tmpfs", path, "tmpfs", 0, "mode=777"))
				w.Cleanup(func() { w.Must(syscall.Unmount(path, syscall.MNT_DETACH)) })
			} else {
				w.Sh("d=" + dir + "; " + script).OK()
				w.Cleanup(func() { w.Sh("fusermount3 -uz " + dir).OK() })
			}
			w.Sh("echo " + dir + " > " + dir + "/f").OK()
		}
		s := w.Session()
		s.Sh("echo blind > one/f").Refused(gate.NotObserved, "one/f")
		// Two new tmpfs give their first files the same inode number.
		s.Sh("cat one/f two/f; find . -printf '%i\\n' | sort | uniq -d").Prints("one\ntwo\n")
		s.Sh("echo new > one/f; mkdir one/d; echo top > g; mv g one/d/; mv one/d two/; cp one/f copy").OK()
		w.Sh("cat one/f two/f two/d/g copy; ls one").Prints("new\ntwo\ntop\nnew\nf\n")
		s.Sh("ln one/f hard").Fails().Says("cross-device")
		s.Sh("stat -fc %b one").Prints(w.Sh("stat -fc %b one").OK().Stdout)

		w.Sh("echo from outside > two/f; touch two/h").OK()
		s.Sh("cat two/f").Prints("from outside\n")
		comesToPrint(w, s, "ls two", "d\nf\nh\n")
	})
}

func TestPathsDeeperThanPathMax(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		const descend = `import os
for _ in range(50):
    os.makedirs("d" * 200, exist_ok=True)
    os.chdir("d" * 200)
`
		s := w.Python()
		s.Eval(descend + `open("f", "w").write("deep"); os.rename("f", "g"); os.link("g", "h"); os.symlink("h", "l"); os.chmod("l", 0o600)
print(open("l").read(), sorted(os.listdir()))`).Prints("deep ['g', 'h', 'l']\n")
		outside.python(w, descend+`print(open("g").read()); open("g", "w").write("changed"); open("new", "w")`).Wait().Prints("deep\n")
		s.Eval(`open("g", "w")`).FailsWith(syscall.ESTALE).Says(string(gate.StaleVersion))
		s.Eval(`print(open("g").read())`).Prints("changed\n")
		w.Eventually("the new name", func() bool { return s.Eval(`assert "new" in os.listdir()`).Status == 0 })
		s.End()
		w.Session().Sh("find . -name new -printf '%d\\n'; rm -r d*; ls -A").Prints("51\n")
		w.Sh("ls -A").Prints("")
	})
}

var oddNames = []string{
	"two\nlines", "\x1b[2J\x1b]0;title\a", "caf\xe9", "\xff\xfe", "c1\u009b31m", "back\u202eward", "tab\tand\rreturn",
	`quote" back\slash`, "100%2F?#", "$(touch ran)", strings.Repeat("\xe9", 255),
}

// inert ends the test if a terminal would act on anything in text but a newline.
func inert(w *harness.World, text string) {
	w.Helper()
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) ||
		strings.Contains(text, oddNames[0]) {
		w.Fatalf("not inert: %q", text)
	}
}

func TestOddNamesAreInertInMessages(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		for _, name := range oddNames {
			w.Write(name, "old\n")
		}
		for _, name := range oddNames {
			// A session each, because refusal lines are rate-limited.
			r := inside.start(w, "python3", "-ISc", `import os, sys
try: os.open(sys.argv[1], os.O_WRONLY | os.O_TRUNC)
except OSError as e: sys.exit(e.errno)`, name).Wait().Exits(int(syscall.ESTALE))
			if strings.Count(r.Stderr, "\n") != 1 || !strings.Contains(r.Stderr, api.Path(name).String()) {
				w.Fatalf("want one line that names %q, got %q", name, r.Stderr)
			}
			inert(w, r.Stderr)
			w.Holds(name, "old\n")
			for _, args := range [][]string{{"stat", name}, {"why", name}, {"observe", "--session", "s", name}, {"stat", "--json", name}, {"stat", name + "/missing"}} {
				r := w.Guardfs(args...)
				inert(w, r.Stdout+r.Stderr)
			}
		}
		inert(w, w.Guardfs("why").Exits(0).Stdout)
		w.Sh("ls -A | grep -x ran").Fails()
		inert(w, w.Read(w.Home+"/.local/state/guardfs/daemon.log"))
	})
}

// The client is Python, whose idea of the encoding is independent of ours.
const client = `import http.client, json, socket, urllib.parse
def ask(method, path, body=None):
    connection = http.client.HTTPConnection("guardfs")
    connection.sock = socket.socket(socket.AF_UNIX)
    connection.sock.connect(os.environ["GUARDFS_SOCKET"])
    connection.request(method, "/v1/" + urllib.parse.quote(path), body and json.dumps(body))
    return json.load(connection.getresponse())`

func TestOddNamesRoundTripThroughTheSocket(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		for _, name := range oddNames {
			w.Write(name, "old\n")
		}
		s := w.Python()
		events := w.Events()
		s.Eval(client).OK()
		for _, name := range oddNames {
			s.Eval(fmt.Sprintf(`name = bytes.fromhex("%x")
assert name in os.listdir(b".")
text = ask("GET", b"stat/" + name)["path"]
assert text.encode(errors="surrogateescape") == name, ascii(text)
assert [f["path"] for f in ask("POST", "observe", {"paths": [text]})] == [text]
assert text in [f["path"] for f in ask("GET", "versions")]
with open(name, "w") as f:
    f.write("new\n")`, name)).OK()
			w.Holds(name, "new\n")
			events.Until(api.Wrote, api.Path(name))
		}
	})
}
