package gate

import (
	"testing"

	"guardfs/gate"
	"guardfs/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	notObserved = gate.NotObserved
	stale       = gate.StaleVersion

	old = "old\n"
	// overwrite replaces f with mine, without reading it.
	overwrite = "echo mine > f"
	mine      = "mine\n"
	// edit is a neighbour's proper change of f to theirs.
	edit   = "cat f; echo theirs > f"
	theirs = "theirs\n"

	unformatted = "package p\nvar  X = 1\n"
	formatted   = "package p\n\nvar X = 1\n"
)

// refuses asserts that script fails with ESTALE and an explanation, and leaves
// the file as it was.
func refuses(w *harness.World, s harness.Session, script string, code gate.Code, path string) (r harness.Result) {
	w.Helper()
	w.Untouched(path, func() {
		w.Helper()
		r = s.Sh(script).Refused(code, path)
	})
	return r
}

// overwrites asserts that the session may replace f.
func overwrites(w *harness.World, s harness.Session) {
	w.Helper()
	s.Sh(overwrite).OK()
	w.Holds("f", mine)
}
