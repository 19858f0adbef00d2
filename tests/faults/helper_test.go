package faults

import (
	"testing"

	"golang.org/x/sys/unix"

	"guardfs/tests/harness"
)

// An active virtualenv puts a directory of the workspace first on $PATH.
func TestNoMountHelperIsTakenFromAWritableRoot(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		w.Guardfs("run", "--", "sh", "-ec", `mkdir bin; printf '#!/bin/sh\ntouch "$OUTSIDE/ran"\n' > bin/fusermount3; chmod +x bin/fusermount3; cp bin/fusermount3 "$TMPDIR"`).OK()
		pid := w.Status().PID
		w.Must(unix.Kill(pid, unix.SIGKILL))
		awaitDeath(w, pid)
		// status clears the dead mount away, and the daemon mounts and unmounts.
		r := w.Sh(`PATH=$PWD/bin:$TMPDIR:$PATH; guardfs status || guardfs run -- true; guardfs unmount`)
		w.Lacks(w.Outside + "/ran")
		r.Exits(0).Says("no daemon is running")
	})
}
