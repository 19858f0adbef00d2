package agents

import (
	"testing"

	"guardfs/tests/agents/driver"
	"guardfs/tests/harness"
)

// Each agent's full-screen form does an edit and meets a refusal.
func TestFullScreen(t *testing.T) {
	if !long {
		t.Skip("set GUARDFS_TEST_LONG")
	}
	t.Parallel()
	for _, agent := range driver.All {
		inEachMode(t, agent, func(t *testing.T, guarded bool) {
			harness.Run(t, func(w *harness.World) {
				st := &stage{w: w, agent: agent, guarded: guarded}
				edit := scenario{name: "edit", play: sees((*scene).read, func(s *scene) { s.do(s.edit()) })}
				// Claude Code's own check would come first. An edit ends that.
				refusal := scenario{name: "refusal", play: stale(session, after((*scene).edit))}
				st.open(driver.Options{FullScreen: true}, edit, refusal)
				st.play(flowKind, edit, &scoreboard{})
				st.play(lossKind, refusal, &scoreboard{})
				st.main.End()
			})
		})
	}
}
