package agents

import (
	"strings"
	"testing"

	"guardfs/tests/agents/driver"
	"guardfs/tests/harness"
)

func TestAnAgentWorksInASecondRepository(t *testing.T) {
	t.Parallel()
	for _, agent := range driver.All {
		t.Run(agent.Name(), func(t *testing.T) {
			harness.RunAs(t, "user", func(w *harness.World) {
				other := w.AlsoWorkspace(w.Dir + "/other")
				f := other + "/f.txt"
				w.Commit()
				w.Write(f, "old\n")
				w.Sh("git init -q ../other").OK()
				resident := w.Session("-C", other)
				// The agent's own permissions must allow the directory too.
				o := map[string]driver.Options{
					"claude":   {Flags: []string{"--add-dir", other}},
					"codex":    {Flags: []string{"--add-dir", other}},
					"gemini":   {Flags: []string{"--include-directories", other}},
					"opencode": {Prefix: []string{"env", `OPENCODE_PERMISSION={"external_directory": "allow"}`}},
				}[agent.Name()]
				o.Guarded, o.RunFlags = true, []string{"--writable", other}
				c := driver.Start(w, agent, o)

				c.Do(driver.Read(f))
				if shown := c.Do(driver.Write(f, "mine\n")); w.Read(f) != "mine\n" {
					w.Fatalf("the read did not count: %s", shown)
				}
				resident.Sh("cat f.txt; echo theirs >> f.txt").OK()
				if shown := c.Do(driver.Shell("echo again > " + f)); !strings.Contains(shown, "in "+other+": FS_STALE_VERSION") || !strings.Contains(shown, "+theirs") {
					w.Fatalf("want a refusal with the change, and have: %s", shown)
				}
				w.Holds(f, "mine\ntheirs\n")
				c.End()
			})
		})
	}
}
