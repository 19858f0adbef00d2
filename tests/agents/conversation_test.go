package agents

import (
	"strings"
	"testing"

	"guardfs/tests/agents/driver"
	"guardfs/tests/harness"
)

// Each kind of step does its job under each agent.
func TestConversation(t *testing.T) {
	t.Parallel()
	for _, agent := range driver.All {
		inEachMode(t, agent, func(t *testing.T, guarded bool) {
			harness.RunAs(t, "user", func(w *harness.World) { converse(w, agent, guarded) })
		})
	}
}

func converse(w *harness.World, agent driver.Agent, guarded bool) {
	shows := func(shown, want string) {
		w.Helper()
		if !strings.Contains(shown, want) {
			w.Errorf("want %q in what the model was shown:\n%s", want, shown)
		}
	}
	w.Write("f", "one\ntwo\nthree\n")
	w.Commit()
	c := driver.Start(w, agent, driver.Options{Guarded: guarded})
	shows(c.Do(driver.Window("f", 2, 1)), "two")
	shows(c.Do(driver.Grep("thr", "f")), "three")

	// The agent waits for the model, so a neighbour can act here.
	w.Write("f", "one\ntwo\nthree\nfour\n")
	shows(c.Do(driver.Read("f")), "four")
	w.Untouched("f", func() { c.Do(driver.FailingEdit("f")) })
	c.Do(driver.Edit("f", "two", "2"), driver.Write("g", "new\n"))
	w.Holds("f", "one\n2\nthree\nfour\n")
	w.Holds("g", "new\n")

	subs := c.Spawn(2)
	subs[0].Do(driver.Write("h", "the first one's\n"))
	shows(subs[1].Do(driver.Shell("cat h")), "the first one's")
	c.Join(subs...)
	shows(c.Do(driver.Shell("echo $((6 * 7))")), "42")
	c.End()
}
