package agents

import (
	"testing"

	"guardfs/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// run runs a script under guardfs, with no network.
func run(w *harness.World, script string, flags ...string) harness.Result {
	w.Helper()
	return w.Guardfs(append(append([]string{"run", "--no-net"}, flags...), "--", "bash", "-ec", script)...)
}

// refuses checks that each script starts under guardfs and fails there.
func refuses(w *harness.World, flags []string, scripts ...string) {
	w.Helper()
	s := w.Session(append([]string{"--no-net"}, flags...)...)
	for _, script := range scripts {
		s.Sh(script).Says("(?i)read-only|denied|busy|no such file|cross-device").Fails()
	}
	s.End()
}
