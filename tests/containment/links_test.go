package containment

import (
	"testing"

	"guardfs/tests/harness"
)

func TestAFileLinkedFromOutsideStaysAsItIs(t *testing.T) {
	harness.Each(t, map[string]string{
		"reopened after its name is gone": "cat link; exec 3<link; rm link; echo mine > /proc/self/fd/3",
		"its mode":                        "chmod 666 link",
		"its times":                       "touch -c -d 2001-01-01 link",
	}, func(w *harness.World, change string) {
		const state = `stat -c '%a %Y' "$OUTSIDE/f"; cat "$OUTSIDE/f"`
		w.Sh(`echo old > "$OUTSIDE/f"; ln "$OUTSIDE/f" link`).OK()
		before := w.Sh(state).Stdout
		w.Session().Sh("(" + change + ")").Says("hard link to a file outside")
		w.Sh(state).Prints(before)
	})
}

func TestALinkThatCompletesAGitDirectoryReturns(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Session().Sh("mkdir -p d/objects d/refs; : > d/config; ln d/config d/HEAD; ls d/config").Prints("d/config\n")
	})
}
