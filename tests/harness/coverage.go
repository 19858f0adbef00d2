package harness

import (
	"maps"
	"slices"
	"sync"
	"testing"
)

// Outcome is a kind of check that a round of a random test has made.
type Outcome string

// Round is counted once for each round that is played.
const Round Outcome = "rounds"

// Coverage counts outcomes, so that a random test which checked nothing cannot pass.
type Coverage struct {
	mu     sync.Mutex
	counts map[Outcome]int // guarded by mu
}

// Cover returns a count that is logged as the test ends. The test fails if it
// has played the rounds that are given for an outcome, and has not met it.
func Cover(t *testing.T, within map[Outcome]int) *Coverage {
	c := &Coverage{counts: map[Outcome]int{}}
	t.Cleanup(func() {
		for _, o := range slices.Sorted(maps.Keys(c.counts)) {
			t.Logf("%6d %s", c.counts[o], o)
		}
		for o, rounds := range within {
			if c.counts[Round] >= rounds && c.counts[o] == 0 {
				t.Errorf("there were no %s", o)
			}
		}
	})
	return c
}

// Add counts one.
func (c *Coverage) Add(o Outcome) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts[o]++
}
