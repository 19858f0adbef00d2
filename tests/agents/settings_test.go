package agents

import (
	"strings"
	"testing"

	"guardfs/internal/api"
	"guardfs/tests/agents/driver"
	"guardfs/tests/harness"
)

// eachBackend gives the words that go before `guardfs run`. Only root can forbid namespaces.
func eachBackend(t *testing.T, test func(w *harness.World, prefix []string)) {
	t.Run("namespaces", func(t *testing.T) { harness.RunAs(t, "user", func(w *harness.World) { test(w, nil) }) })
	t.Run("landlock", func(t *testing.T) {
		harness.RunAs(t, "root", func(w *harness.World) { test(w, []string{"python3", "-c", withoutNamespaces}) })
	})
}

func onlyHeld(w *harness.World, path string) {
	w.Helper()
	if list := harness.Decode[[]api.Held](w.Guardfs("held", "list", "--json")); len(list) != 1 || string(list[0].Path) != path {
		w.Fatalf("want only %s to be held: %+v", path, list)
	}
}

func TestClaudesChoiceOfModelIsHeld(t *testing.T) {
	eachBackend(t, func(w *harness.World, prefix []string) {
		settings := w.Home + "/.claude/settings.json"
		asksForHaiku := func(o driver.Options) bool {
			c := driver.Start(w, driver.Claude, o)
			defer c.End()
			return strings.Contains(c.Model(), "haiku")
		}
		if prefix != nil {
			w.MountInPlace() // so that the project has the path that is trusted
		}
		c := driver.Start(w, driver.Claude, driver.Options{Guarded: true, Prefix: prefix, FullScreen: true})
		c.Yield()
		w.Untouched(settings, func() {
			c.Press("/model haiku", "Enter")
			w.Eventually("the choice to be held", func() bool {
				if strings.Contains(c.Screen(), "Switch model?") {
					c.Press("Enter")
				}
				return strings.Contains(w.Guardfs("held", "diff").Stdout, "haiku")
			})
			c.Quit()
		})
		onlyHeld(w, settings)
		if !asksForHaiku(driver.Options{Guarded: true, Prefix: prefix}) {
			w.Error("the next run has not kept the model")
		}
		if asksForHaiku(driver.Options{}) {
			w.Error("the held model is used outside")
		}
		w.Guardfs("held", "apply").OK()
		w.Sh("jq -r .model " + settings).Prints("haiku\n")
	})
}

func TestAnAgentsNewServerIsHeld(t *testing.T) {
	for name, a := range map[string]struct{ add, list, file string }{
		"claude": {"claude mcp add -s user decoy -- true", "claude mcp get decoy", ".claude.json"},
		"codex":  {"codex mcp add decoy -- true", "codex mcp get decoy", ".codex/config.toml"},
		"gemini": {"gemini mcp add -s user decoy true", "gemini mcp list", ".gemini/settings.json"},
	} {
		t.Run(name, func(t *testing.T) {
			eachBackend(t, func(w *harness.World, prefix []string) {
				driver.Install(w)
				run(w, "true").OK() // The daemon has to mount first.
				if prefix != nil {
					w.Write(w.Home+"/.config/guardfs/policy.toml", "[preset.gemini]\nreserved = ['!~/.gemini/tmp/bin/']\n")
				}
				guarded := func(line string) harness.Result {
					words := append(append(prefix[:len(prefix):len(prefix)], "guardfs", "run", "--"), strings.Fields(line)...)
					p, listener := w.StartOffline(w.Command(words[0], words[1:]...))
					w.Must(listener.Close())
					return p.Wait().Exits(0)
				}
				actual := w.Home + "/" + a.file
				guarded(a.add).Says("held: " + actual)
				onlyHeld(w, actual)
				w.Sh("! grep -s decoy " + actual).OK()
				if r := guarded(a.list); !strings.Contains(r.Stdout+r.Stderr, "decoy") {
					w.Errorf("want the server from %s", r)
				}
				w.Guardfs("held", "apply").OK()
				w.Sh("grep decoy " + actual).OK()
			})
		})
	}
}
