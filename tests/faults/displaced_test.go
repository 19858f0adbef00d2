package faults

import (
	"testing"

	"guardfs/gate"
	"guardfs/tests/harness"
)

const (
	moveWorkspace   = `mv "$WORKSPACE" "$WORKSPACE.moved"`
	deleteWorkspace = `rm -r "$WORKSPACE"`
)

// spareSuccessor puts a new directory at the workspace's path, and checks that
// a session of the old one cannot overwrite its files unread.
func spareSuccessor(w *harness.World, old harness.Session) {
	w.Helper()
	w.UseWorkspace(w.Workspace)
	w.Write("successor", "old\n")
	spared := func() {
		w.Helper()
		// It may also end up in the old directory, or fail.
		w.Untouched("successor", func() { old.Eval(`echo blind > "$WORKSPACE/successor"`) })
	}
	spared()
	nextRunWorks(w)
	spared()
}

func TestTheWorkspaceIsMoved(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("unread", "old\n")
		moved := w.Workspace + ".moved"
		s := w.Session()
		s.Eval("exec 3> held; echo before >&3").OK()
		w.Sh(moveWorkspace).OK()

		s.Eval("echo after >&3; exec 3>&-; echo new > new").OK()
		w.Holds(moved+"/held", "before\nafter\n")
		w.Holds(moved+"/new", "new\n")
		s.Eval("echo blind > unread").Refused(gate.NotObserved, "unread")
		w.Holds(moved+"/unread", "old\n")
		spareSuccessor(w, s)
	})
}

func TestTheWorkspaceIsDeleted(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("d/f", "old\n")
		s := w.Session()
		s.Eval("cat d/f; exec 3> held").OK()
		w.Sh(deleteWorkspace).OK()

		// A write that nobody could ever read is not acknowledged.
		s.Eval("echo after >&3").Refused(gate.StaleVersion, "held")
		s.Eval("exec 3>&-").OK()
		s.Eval("cat d/f").Fails()
		s.Eval("echo new > new").Fails()
		w.Lacks(w.Workspace)
		spareSuccessor(w, s)
	})
}

// Below a writable root, a run could write whatever took the workspace's place.
func TestARunEndsWithAWorkspaceBelowAWritableRoot(t *testing.T) {
	harness.Each(t, map[string]string{
		"moved":        moveWorkspace,
		"deleted":      deleteWorkspace,
		"parent moved": `mv "$TMPDIR/parent" "$TMPDIR/moved"`,
	}, func(w *harness.World, displace string) {
		w.UseWorkspace(w.Temp + "/parent/ws")
		s := w.Session()
		s.Sh("echo mine > f").OK()
		w.Sh(displace).OK()
		s.Wait().Exits(125).Says("guardfs: .* was moved or deleted")
		w.UseWorkspace(w.Workspace)
		nextRunWorks(w)
	})
}

func TestTheDirectoryOfAPlainMountIsReplaced(t *testing.T) {
	harness.Each(t, map[string]string{"moved": moveWorkspace, "deleted": deleteWorkspace}, func(w *harness.World, displace string) {
		terminal := w.Terminal(w.Mount())
		terminal.Sh("echo mine > successor").OK()
		w.Sh(displace).OK()
		w.UseWorkspace(w.Workspace)
		w.Write("successor", "old\n")
		w.Untouched("successor", func() { terminal.Eval("echo blind > successor") })
		nextRunWorks(w)
	})
}
