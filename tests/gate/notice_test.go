package gate

import (
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/internal/api"
	"guardfs/tests/harness"
)

func TestTheLineSaysWhatToDo(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("src/api.go", old)
		w.Write(".env", old)
		w.Write("f", old)
		a, b := w.Session(), w.Session("--session", "tests")
		a.Sh("cat src/api.go").OK()
		b.Sh("sed -i s/old/theirs/ src/api.go").OK()
		a.Sh("echo mine > src/api.go").Says(`(?m)^guardfs: FS_STALE_VERSION: src/api\.go was changed by session "tests" \(sed\) \S+ after you read it\. Read it again, then retry\. To see the change: guardfs diff src/api\.go$`)
		a.Sh("echo mine > .env").Says(`(?m)^guardfs: FS_NOT_OBSERVED: \.env exists and you have not read it\. Read it first \(cat \.env\), then retry\.$`)
		a.Sh("grep old f; " + overwrite).Says(`guardfs: FS_NOT_OBSERVED: .*\bgrep\b`)
	})
}

// The kernel retries a call that fails with ESTALE.
func TestARefusalIsReportedOnce(t *testing.T) {
	harness.Each(t, map[string]string{
		"open":     `os.open("f", os.O_WRONLY | os.O_TRUNC)`,
		"truncate": `os.truncate("f", 0)`,
		"rename":   `os.rename("new", "f")`,
	}, func(w *harness.World, call string) {
		a := withNew(w)
		events := w.Events()
		if r := refuses(w, a, python(call), notObserved, "f"); len(r.Notices()) != 1 {
			w.Errorf("want one line from: %s", r)
		}
		a.Sh("echo > last").OK()
		refusals := 0
		for _, event := range events.Until(api.Wrote, "last") {
			if event.Kind == api.Refused {
				refusals++
			}
		}
		if counted := w.Status().Counters.Refusals; refusals != 1 || counted != 1 {
			w.Errorf("%d events and a count of %d, want 1 of each", refusals, counted)
		}
	})
}

// Node gives its children sockets, which cannot be reopened through /proc.
func TestTheLineReachesASocket(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", old)
		fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		w.Must(err)
		w.Must(unix.SetNonblock(fds[0], true))
		ours, stderr := os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "stderr")
		defer ours.Close()
		cmd := w.Command("guardfs", "run", "--", "sh", "-c", overwrite)
		cmd.Stderr = stderr
		r := w.Start(cmd).Wait()
		w.Must(stderr.Close())
		w.Must(ours.SetReadDeadline(time.Now().Add(w.Patience)))
		text, err := io.ReadAll(ours)
		w.Must(err)
		r.Stderr = string(text)
		r.Refused(notObserved, "f")
	})
}

func TestTheLineGoesToTheRefusedProcess(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", old)
		r := w.Session().Sh(`echo first > "$TMPDIR/log"; sh -c 'echo mine > f; echo last >&2' 2>> "$TMPDIR/log"`).OK()
		r.Stderr = w.Read(w.Temp + "/log")
		r.Says(`^first\nguardfs: FS_NOT_OBSERVED: .*\n.*Stale file handle\nlast\n$`)
	})
}

func TestTheLineNeverLandsInAWorkspaceFile(t *testing.T) {
	harness.Each(t, map[string]func(w *harness.World){
		"opened inside": func(w *harness.World) { w.Session().Sh("sh -c 'echo mine > f' 2> log").Fails() },
		"opened before the run": func(w *harness.World) {
			w.Sh("guardfs run -- sh -c 'echo mine > f' 2> log").Fails()
		},
		"on a plain mount": func(w *harness.World) { w.Terminal(w.Mount()).Sh("sh -c 'echo mine > f' 2> log").Fails() },
	}, func(w *harness.World, refuse func(*harness.World)) {
		w.Write("f", old)
		w.Untouched("f", func() { refuse(w) })
		if log := w.Read("log"); strings.Contains(log, "guardfs") || !strings.Contains(log, "Stale file handle") {
			w.Errorf("want only the shell's complaint in the log: %q", log)
		}
	})
}

func TestAFullStderrBlocksNobody(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", old)
		a := w.Python()
		a.Eval(`import fcntl
unread, full = os.pipe()
os.write(full, bytes(fcntl.fcntl(full, fcntl.F_GETPIPE_SZ)))
stderr = os.dup(2)
os.dup2(full, 2)
try:
    open("f", "w")
finally:
    os.dup2(stderr, 2)`).FailsWith(syscall.ESTALE)
		a.Eval(`print(open("f").read(), end="")`).Exits(0)
	})
}

func TestTheLineDoesNotDrawOverAFullScreenProgram(t *testing.T) {
	harness.Each(t, map[string]bool{"line mode": false, "raw mode": true}, func(w *harness.World, raw bool) {
		w.Write("f", old)
		a := w.Python()
		a.Eval("import tty; screen, terminal = os.openpty()").OK()
		if raw {
			a.Eval("tty.setraw(terminal)").OK()
		}
		a.Eval(`stderr = os.dup(2)
os.dup2(terminal, 2)
try:
    open("f", "w")
finally:
    os.dup2(stderr, 2)`).FailsWith(syscall.ESTALE)
		shown := a.Eval(`os.write(terminal, b"$")
while (c := os.read(screen, 1)) != b"$":
    print(c.decode(), end="")`).OK().Stdout
		if strings.Contains(shown, string(notObserved)) == raw {
			w.Errorf("the terminal shows %q", shown)
		}
	})
}

func TestTheLineIsRateLimited(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("for i in {1..500}; do echo old > f$i; done").OK()
		r := w.Session().Sh("truncate -s 0 f*").FailsWith(syscall.ESTALE)
		if n := len(r.Notices()); n == 0 || n > 100 {
			w.Errorf("500 refusals gave %d lines", n)
		}
		w.Sh("cat f* | wc -l").Prints("500\n")
	})
}

func TestAFileNameStaysText(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		const name = "a\nb\x1b[2J\xff"
		w.Write(name, old)
		r := w.Session().Sh("truncate -s 0 a*").FailsWith(syscall.ESTALE)
		if lines := r.Notices(); len(lines) != 1 || strings.Contains(lines[0], "\x1b") || !strings.HasSuffix(lines[0], "retry.") {
			w.Errorf("want one whole, inert line: %q", lines)
		}
		w.Holds(name, old)
	})
}
