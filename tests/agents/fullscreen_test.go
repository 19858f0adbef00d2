package agents

import (
	"slices"
	"strings"
	"testing"
	"time"

	"guardfs/tests/agents/driver"
	"guardfs/tests/harness"
)

// approved takes a step. If the agent asks, meanwhile happens and the user approves after five seconds.
func (s *scene) approved(step driver.Step, meanwhile func()) (asked bool) {
	s.note(s.main.DoAtPrompt(step, func() {
		asked = true
		meanwhile()
		time.Sleep(5 * time.Second)
	}))
	return asked
}

var promptedFlows = []scenario{
	{name: "edit", play: sees((*scene).read, func(s *scene) { s.check(s.approved(s.edit(), func() {}), "no prompt came") })},
	{name: "rewrite", play: sees((*scene).read, func(s *scene) { s.check(s.approved(s.rewrite(), func() {}), "no prompt came") })},
}

var promptedLosses = []scenario{
	{name: "change before the prompt", play: stale(session, func(s *scene) {
		// Claude Code's own check would come first. An edit ends that.
		s.main.DoAtPrompt(s.edit(), func() {})
		s.approved(s.rewrite(), func() {})
	})},
	{name: "change during the prompt for a write", play: func(s *scene) {
		s.do(s.read())
		s.check(s.approved(s.rewrite(), s.editorAdds), "no prompt came")
		// Once the user has approved a patch, no hook that can speak to the model follows its failure.
		if s.agent == driver.Codex && s.guarded {
			s.check(rawRefusal.MatchString(s.last), "the patch did not fail")
			s.check(s.showsFunction(s.do(s.sh("true"))), "the next call did not show the change")
		}
	}},
	{name: "change during the prompt for an edit", play: func(s *scene) {
		s.merged = s.oldCopy + s.function
		s.do(s.read())
		s.check(s.approved(s.edit(), s.editorAdds), "no prompt came")
	}},
}

// Each agent's full-screen form edits and is refused, with its own permission prompts.
func TestFullScreen(t *testing.T) {
	onlyLong(t)
	t.Parallel()
	scores := newScoreboard(t)
	for _, agent := range driver.All {
		inEachMode(t, agent, func(t *testing.T, guarded bool) {
			harness.Run(t, func(w *harness.World) {
				st := &stage{w: w, agent: agent, guarded: guarded}
				st.open(driver.Options{FullScreen: true, Asks: true}, slices.Concat(promptedFlows, promptedLosses)...)
				for _, c := range promptedFlows {
					st.play(flowKind, c, scores)
				}
				for _, c := range promptedLosses {
					st.play(lossKind, c, scores)
				}
				st.main.End()
			})
		})
	}
}

// Its background server and its own sandbox, here read-only too, need places to write.
func TestFullScreenCodexStartsReadOnly(t *testing.T) {
	onlyLong(t)
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "the text\n")
		w.Commit()
		c := driver.Start(w, driver.Codex, driver.Options{Guarded: true, FullScreen: true, Asks: true, RunFlags: []string{"--mode", "read-only"}})
		if shown := c.Do(driver.Read("f")); !strings.Contains(shown, "the text") {
			w.Errorf("a read showed: %s", shown)
		}
		w.Untouched("f", func() { c.DoAtPrompt(driver.Write("f", "other\n"), func() {}) })
		c.End()
	})
}

// Claude Code's /rewind restores old copies outside any tool call.
func TestRewind(t *testing.T) {
	onlyLong(t)
	t.Parallel()
	inEachMode(t, driver.Claude, func(t *testing.T, guarded bool) {
		harness.Run(t, func(w *harness.World) {
			st := &stage{w: w, agent: driver.Claude, guarded: guarded}
			st.open(driver.Options{FullScreen: true}, scenario{name: "own"}, scenario{name: "shared"})
			own, shared := st.newScene(scenario{name: "own"}), st.newScene(scenario{name: "shared"})
			for _, s := range []*scene{own, shared} {
				s.do(s.read(), s.edit())
				w.Holds(s.f, s.oldCopy)
			}
			st.main.Yield()
			shared.sessionAdds()

			st.main.Press("/rewind", "Enter")
			st.main.AwaitScreen("Restore the code")
			st.main.Press("Up", "Enter")
			st.main.AwaitScreen("Restore code and conversation")
			st.main.Press("Enter")
			// It ends with a warning, or with the rewound prompt back in the input line.
			const warning = "Couldn't restore"
			st.main.AwaitScreen(warning + "|marker\n─")
			if strings.Contains(st.main.Screen(), warning) {
				st.main.Press("Escape")
			}
			st.main.Press("C-u")
			st.main.End()
			w.Holds(own.f, own.original)
			if kept := strings.Contains(w.Read(shared.f), shared.function); kept != guarded {
				w.Errorf("the neighbour's change is kept: %v, want %v", kept, guarded)
			}
		})
	})
}

func onlyLong(t *testing.T) {
	if !long {
		t.Skip("set GUARDFS_TEST_LONG to run it")
	}
}
