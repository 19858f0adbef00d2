package agents

import (
	"testing"

	"guardfs/tests/agents/driver"
	"guardfs/tests/harness"
)

// A conversation goes on in a new run, with what it saw under guardfs, or after a start outside.
func TestResume(t *testing.T) {
	if !long {
		t.Skip("set GUARDFS_TEST_LONG to run it")
	}
	t.Parallel()
	for _, agent := range driver.All {
		for name, guarded := range map[string]bool{"from a run": true, "from outside": false} {
			t.Run(agent.Name()+"/"+name, func(t *testing.T) {
				harness.RunAs(t, "user", func(w *harness.World) { resume(w, agent, guarded) })
			})
		}
	}
}

func resume(w *harness.World, agent driver.Agent, firstGuarded bool) {
	const old, theirs = "one\ntwo\nthree\nfour\n", "theirs\n"
	w.Write("changed", old)
	w.Write("same", "as it was\n")
	w.Write("later", "first\nsecond\n")
	w.Commit()
	c := driver.Start(w, agent, driver.Options{Guarded: firstGuarded})
	c.Do(driver.Read("changed"), driver.Read("same"))
	c.End()
	w.Write("changed", old+theirs)

	c = driver.Start(w, agent, driver.Options{Guarded: true, Resumes: true})
	c.Do(driver.Shell("head -3 changed"))
	if shown := c.Do(driver.Shell("printf '" + old + "' > changed")); !guardfsRefusal.MatchString(shown) {
		w.Errorf("the model was shown no refusal:\n%s", shown)
	}
	w.Holds("changed", old+theirs)
	if firstGuarded {
		c.Do(driver.Shell("head -1 later"))
	} else {
		c.Do(driver.Shell("cat same later"))
	}
	c.Do(driver.Shell("echo mine | tee same later"))
	w.Holds("same", "mine\n")
	w.Holds("later", "mine\n")
	c.End()
}
