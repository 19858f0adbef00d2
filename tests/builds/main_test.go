package builds

import (
	"strings"
	"testing"

	"guardfs/gate"
	"guardfs/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	// compile writes out/n.s, and recompile writes other bytes there.
	compile   = "mkdir -p out; cc -S n.c -o out/n.s"
	recompile = "cc -g -S n.c -o out/n.s"
	output    = "out/n.s"
)

// project commits n.c with whatever else the workspace holds, and starts two sessions.
func project(w *harness.World, flags ...string) (alice, bob harness.Session) {
	w.Helper()
	w.Write("n.c", "int n;\n")
	w.Commit()
	return w.Session(append(flags, "--session", "alice")...), w.Session(append(flags, "--session", "bob")...)
}

// policy returns the flags for a policy with this line under [gate].
func policy(w *harness.World, line string) []string {
	w.Write(w.Home+"/policy.toml", "[gate]\n"+line+"\n")
	return []string{"--policy", w.Home + "/policy.toml"}
}

// refuses asserts that the gate refuses a script, and that the file is as it
// was. It returns what guardfs said.
func refuses(w *harness.World, s harness.Session, script string, code gate.Code, path string) (said string) {
	w.Helper()
	w.Untouched(path, func() {
		w.Helper()
		said = strings.Join(s.Sh(script).Fails().Explains(code, path).Notices(), "\n")
	})
	return said
}

// replaces asserts that a script succeeds and changes the file's content.
func replaces(w *harness.World, s harness.Session, script, path string) {
	w.Helper()
	before := w.Read(path)
	s.Sh(script).OK()
	if w.Read(path) == before {
		w.Fatalf("%s left %s as it was", script, path)
	}
}
