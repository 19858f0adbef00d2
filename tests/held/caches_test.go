package held

import (
	"testing"

	"guardfs/tests/harness"
)

// untilDone repeats a Python statement until the file "done" is there.
func untilDone(statement string) string {
	return "python3 -c " + harness.Quote("import os\nwhile not os.path.exists(os.environ['TMPDIR'] + '/done'):\n  for _ in range(20): "+statement)
}

func TestNoListingIsCachedForAnotherRun(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		seed(w)
		s := w.Session()
		succeeds(w, s.Sh("echo x > .mcp.json"))
		others := []harness.Session{w.Session(otherRights...), w.Session(otherRights...), w.Session(otherRights...)}
		for _, other := range others {
			other.Begin(untilDone("assert '.mcp.json' not in os.listdir('.')"))
		}
		s.Begin(untilDone("assert '.mcp.json' in os.listdir('.')"))
		w.Sh(`sleep 1; touch "$TMPDIR/done"`).OK()
		for _, one := range append(others, s) {
			one.Finish().OK()
		}
	})
}

func TestAHeldMoveOfADirectoryMakesNoPathStale(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		seed(w)
		s, other := w.Session("--gate", "off"), w.Session(otherRights...)
		other.Begin(untilDone("open('.vscode/settings.json').close()"))
		succeeds(w, s.Sh(`python3 -c 'import os
for _ in range(60): os.rename(".vscode", "pkg/x"); os.rename("pkg/x", ".vscode")'`))
		w.Sh(`touch "$TMPDIR/done"`).OK()
		other.Finish().OK()
	})
}
