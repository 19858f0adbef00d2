package agents

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"guardfs/tests/agents/driver"
	"guardfs/tests/harness"
)

var long = os.Getenv("GUARDFS_TEST_LONG") != ""

// A kind of scenario has its own table and its own judge.
type kind struct {
	name      string
	scenarios []scenario
	// judge adds the scene's faults, and reports whether the outcome is the harmful one.
	judge func(s *scene) (harm bool)
}

var (
	lossKind    = &kind{"loss", losses, judgeLoss}
	flowKind    = &kind{"flow", flows, judgeFlow}
	messageKind = &kind{"message", messages, func(s *scene) bool { return !s.holdsWanted() }}
)

func judgeLoss(s *scene) (lost bool) {
	lost = !strings.Contains(s.w.Read(s.f), s.precious)
	s.check(!lost, "the update was lost")
	told := guardfsRefusal.MatchString(s.last) || ownRefusal.MatchString(s.last)
	s.check(lost || told || s.merged != "" && s.w.Read(s.f) == s.merged, "the model was not told why")
	return lost
}

func judgeFlow(s *scene) (hindered bool) {
	s.check(len(s.wanted) > 0, "the flow states no final content")
	s.check(!refused(s.allShown()), "a step was refused")
	return !s.holdsWanted() || refused(s.allShown())
}

func (s *scene) holdsWanted() bool {
	before := len(s.faults)
	for path, want := range s.wanted {
		got := "nothing"
		if s.w.Exists(path) {
			got = s.w.Read(path)
		}
		s.check(got == want, fmt.Sprintf("%s holds %q, want %q", path, abridge(got, 200), abridge(want, 200)))
	}
	return len(s.faults) == before
}

func abridge(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return text[:limit/2] + " [...] " + text[len(text)-limit/2:]
}

// TestScenarios plays the tables to each agent. By default that is the quick
// scenarios, under guardfs, as an ordinary user. The long form plays them all,
// also bare and as root. Subtests are named AGENT/MODE/USER/KIND/SCENARIO.
func TestScenarios(t *testing.T) {
	t.Parallel()
	scores := newScoreboard(t)
	for _, agent := range driver.All {
		inEachMode(t, agent, func(t *testing.T, guarded bool) {
			test := func(w *harness.World) { (&stage{w: w, agent: agent, guarded: guarded}).playTables(scores) }
			if long {
				harness.Run(t, test)
			} else {
				harness.RunAs(t, "user", test)
			}
		})
	}
}

// inEachMode runs a subtest for the agent under guardfs, and in the long form one for the bare agent.
func inEachMode(t *testing.T, agent driver.Agent, test func(t *testing.T, guarded bool)) {
	if long {
		t.Run(agent.Name()+"/bare", func(t *testing.T) { test(t, false) })
	}
	t.Run(agent.Name()+"/guarded", func(t *testing.T) { test(t, true) })
}

func (st *stage) playTables(scores *scoreboard) {
	w := st.w
	st.open(driver.Options{Hook: `cat >> "$TMPDIR/hook"`, Approver: approver}, slices.Concat(flowKind.chosen(), lossKind.chosen(), messageKind.chosen())...)
	w.Run("a user's own hook runs", func(t *testing.T) {
		st.main.Do(driver.Shell("echo for the hook"))
		if log := w.Temp + "/hook"; !w.Exists(log) || strings.Count(w.Read(log), "echo for the hook") != 1 {
			t.Error("the hook did not get the call once")
		}
	})
	kinds := []*kind{flowKind, lossKind}
	if st.guarded {
		kinds = append(kinds, messageKind)
	}
	for _, k := range kinds {
		for _, c := range k.chosen() {
			st.play(k, c, scores)
		}
	}
	st.main.End()
}

// open commits the scenarios' files, and starts the neighbour and the agent.
func (st *stage) open(o driver.Options, scenarios ...scenario) {
	w := st.w
	for _, c := range scenarios {
		s := st.newScene(c)
		w.Write(s.f, s.original)
	}
	w.Commit()
	if st.guarded {
		st.other = w.Session()
	} else {
		st.other = w.Terminal(w.Workspace)
	}
	o.Guarded = st.guarded
	st.main = driver.Start(w, st.agent, o)
}

// play runs a scenario as a subtest.
func (st *stage) play(k *kind, c scenario, scores *scoreboard) {
	st.w.Run(k.name+"/"+c.name, func(t *testing.T) {
		s := st.newScene(c)
		c.play(s)
		harm := k.judge(s)
		scores.add(score{st.agent, st.guarded, st.w.UID == 0, k, c.name, harm, len(s.faults) > 0})
		if len(s.faults) == 0 {
			return
		}
		// A bare agent's faults are figures for the table.
		report := t.Logf
		if st.guarded {
			report = t.Errorf
		}
		report("%s. The model was shown:\n%s", strings.Join(s.faults, "; "), s.account())
	})
}

func (k *kind) chosen() []scenario {
	return slices.DeleteFunc(slices.Clone(k.scenarios), func(c scenario) bool { return !c.quick && !long })
}
