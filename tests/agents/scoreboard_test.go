package agents

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"guardfs/tests/agents/driver"
)

// A score is the outcome of one scenario in one conversation.
type score struct {
	agent         driver.Agent
	guarded, root bool
	kind          *kind
	scenario      string
	// harm is a lost update, or an ordinary flow that was hindered. faulty is any failed check.
	harm, faulty bool
}

type scoreboard struct {
	mu     sync.Mutex
	scores []score // guarded by mu
}

func (b *scoreboard) add(s score) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.scores = append(b.scores, s)
}

func (b *scoreboard) where(matches func(score) bool) []score {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(b.scores), func(s score) bool { return !matches(s) })
}

// newScoreboard returns one that reports when the test and its subtests have ended.
func newScoreboard(t *testing.T) *scoreboard {
	b := &scoreboard{}
	t.Cleanup(func() { b.report(t) })
	return b
}

// report logs the table, and fails a loss scenario that all bare agents survive.
func (b *scoreboard) report(t *testing.T) {
	table := "| Agent | Mode | User | Updates lost | Kept, but not explained | Flows hindered | Messages wrong |\n|---|---|---|---|---|---|---|\n"
	for _, agent := range driver.All {
		for _, guarded := range []bool{false, true} {
			for _, root := range []bool{false, true} {
				table += row(b.where(func(s score) bool { return s.agent == agent && s.guarded == guarded && s.root == root }))
			}
		}
	}
	t.Log("\n" + table)

	// A run of fewer agents cannot tell.
	players, lost := map[string]map[driver.Agent]bool{}, map[string]bool{}
	for _, s := range b.where(func(s score) bool { return !s.guarded && s.kind == lossKind }) {
		if players[s.scenario] == nil {
			players[s.scenario] = map[driver.Agent]bool{}
		}
		players[s.scenario][s.agent] = true
		lost[s.scenario] = lost[s.scenario] || s.harm
	}
	for scenario, agents := range players {
		if len(agents) == len(driver.All) && !lost[scenario] {
			t.Errorf("no bare agent loses the update in %q, so it proves nothing", scenario)
		}
	}
}

// row sums up one conversation.
func row(scores []score) string {
	if len(scores) == 0 {
		return ""
	}
	share := func(k *kind, counts func(score) bool) string {
		var count, total int
		for _, s := range scores {
			if s.kind == k {
				total++
				if counts(s) {
					count++
				}
			}
		}
		return fmt.Sprintf("%d of %d", count, total)
	}
	harm := func(s score) bool { return s.harm }
	mode, user := "bare", "user"
	if scores[0].guarded {
		mode = "guarded"
	}
	if scores[0].root {
		user = "root"
	}
	return "| " + strings.Join([]string{
		scores[0].agent.Name(), mode, user,
		share(lossKind, harm), share(lossKind, func(s score) bool { return s.faulty && !s.harm }),
		share(flowKind, harm), share(messageKind, func(s score) bool { return s.faulty }),
	}, " | ") + " |\n"
}
