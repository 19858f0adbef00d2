package faults

import (
	"strings"
	"syscall"
	"testing"

	"guardfs/gate"
	"guardfs/tests/faults/userns"
	"guardfs/tests/harness"
)

func TestAFullDisk(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		// The daemon's log is on the same disk.
		disk := w.Mkdir(w.Dir + "/disk")
		w.UseWorkspace(disk + "/ws")
		w.Setenv("XDG_STATE_HOME", disk+"/state")
		ns := userns.Enter(w)
		ns.Sh(`mount -t tmpfs -o size=1m,nr_inodes=64 tmpfs "${WORKSPACE%/*}"; mkdir "$WORKSPACE"; cd "$WORKSPACE"
			echo old | tee f unread; truncate -s 4096 sparse`).OK()

		writer, shell := w.Python(), w.Session()
		shell.Sh("cat f").OK()
		writer.Eval(`fd, written = os.open("big", os.O_WRONLY | os.O_CREAT, 0o644), 0
while True:
    written += os.write(fd, b"x" * 100_000)`).FailsWith(syscall.ENOSPC)
		// The write that crossed the limit must have been acknowledged only in part.
		written := writer.Eval("os.close(fd); print(written)").OK().Stdout
		ns.Sh("wc -c < big; tr -d x < big").Prints(written)
		shell.Sh("wc -c < big").Prints(written)

		shell.Sh("echo new > g").FailsWith(syscall.ENOSPC)
		shell.Sh("fallocate -l 1M g").FailsWith(syscall.ENOSPC)
		shell.Sh("cp big g").FailsWith(syscall.ENOSPC)
		shell.Sh("sed -i s/old/new/ f").FailsWith(syscall.ENOSPC)
		writer.Eval(`import mmap
open("sparse").read()
with open("sparse", "r+b") as f, mmap.mmap(f.fileno(), 0) as pages:
    pages[:3] = b"new"
    pages.flush()`).FailsWith(syscall.ENOSPC)
		shell.Sh("mkdir {1..64}").FailsWith(syscall.ENOSPC)
		shell.Sh("echo blind > unread").Refused(gate.NotObserved, "unread")
		// What failed is not served from the cache either.
		ns.Sh("cat f g unread").Prints("old\nold\n")
		shell.Sh("cat f g").Prints("old\n")
		shell.Sh(`tr -d '\0' < sparse`).Prints("")
		writer.End().OK()
		shell.End().OK()

		// A new daemon starts on the full disk, and room can be made through it.
		w.Guardfs("unmount", w.Workspace).OK()
		// The history has no room either, so what is to go must be read first.
		w.Guardfs("run", "--", "rm", "big").FailsWith(syscall.ENOSPC).Explains(gate.IOError, "big")
		w.Guardfs("run", "--", "sh", "-ec", "head -c1 big; rm big; rmdir 1 2 3; cat f; echo new > f; echo made > h").Exits(0).Says("not being kept for undo")
		ns.Sh("cat f h").Prints("new\nmade\n")
	})
}

func TestFsyncReachesTheRealFile(t *testing.T) {
	type sync struct{ open, call, path string }
	harness.Each(t, map[string]sync{
		"written file": {`fd = os.open("d/new", os.O_WRONLY | os.O_CREAT); os.write(fd, b"x")`, "fsync", "/d/new"},
		"data only":    {`fd = os.open("d/new", os.O_WRONLY | os.O_CREAT); os.write(fd, b"x")`, "fdatasync", "/d/new"},
		"read handle":  {`fd = os.open("d/f", os.O_RDONLY)`, "fsync", "/d/f"},
		"directory":    {`fd = os.open("d", os.O_RDONLY)`, "fsync", "/d"},
		"root":         {`fd = os.open(".", os.O_RDONLY)`, "fsync", ""},
	}, func(w *harness.World, c sync) {
		w.Write("d/f", "old\n")
		ns := userns.Enter(w)
		python := w.Python()
		python.Eval(c.open).OK()
		call := "os." + c.call + "(fd)"
		python.Eval(call).OK()

		// The error shows that the caller waits for the real call, and gets its result.
		strace := trace(w, ns, "-e trace=fsync,fdatasync -e inject=fsync,fdatasync:error=EIO")
		python.Eval(call).FailsWith(syscall.EIO)
		strace.Signal(syscall.SIGINT)
		if calls := strace.Wait().Stdout; !strings.Contains(calls, c.call+"(") || !strings.Contains(calls, "<"+w.Workspace+c.path+">") {
			w.Errorf("want %s of the real %q in:\n%s", c.call, c.path, calls)
		}
		python.Eval(call).OK()
	})
}
