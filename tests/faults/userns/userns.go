package userns

import (
	"fmt"
	"os"

	"guardfs/tests/harness"
)

// Namespace is a user and mount namespace whose root is the world's user.
type Namespace struct {
	w *harness.World
	// prefix runs the rest of a shell command inside.
	prefix string
}

// Enter makes a namespace. For the rest of the test, guardfs runs inside it.
func Enter(w *harness.World) Namespace {
	w.Helper()
	holder := w.Start(w.Command("unshare", "--user", "--map-root-user", "--mount", "sh", "-c", "echo ready; exec sleep infinity"))
	holder.Await("ready")
	n := Namespace{w, fmt.Sprintf(`nsenter --target %d --user --mount --preserve-credentials env -C "$PWD"`, holder.PID())}

	path, bin := w.Sh(`printf %s "$PATH"`).OK().Stdout, w.Dir+"/userns"
	w.Write(bin+"/guardfs", fmt.Sprintf("#!/bin/sh\nPATH=%s exec %s guardfs \"$@\"\n", harness.Quote(path), n.prefix))
	w.Must(os.Chmod(bin+"/guardfs", 0o755))
	w.Setenv("PATH", bin+":"+path)
	w.Cleanup(func() { w.Setenv("PATH", path) })
	return n
}

// Start starts a script with `bash -e` in the namespace, outside guardfs.
func (n Namespace) Start(script string) *harness.Process {
	n.w.Helper()
	return n.w.Start(n.w.Command("sh", "-c", "exec "+n.prefix+` bash -ec "$0"`, script))
}

// Sh is [Namespace.Start], and waits.
func (n Namespace) Sh(script string) harness.Result {
	n.w.Helper()
	return n.Start(script).Wait()
}
