package actors

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"testing"

	"guardfs/tests/harness"
)

const (
	quickRounds = 96
	longRounds  = 2000
	// roundsPerWorld bounds the log that one daemon carries.
	roundsPerWorld = 40
	// failuresPerWorld is how many failed rounds end a world.
	failuresPerWorld = 5
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == actorArgument {
		serve()
		return
	}
	harness.Main(m)
}

func TestActors(t *testing.T) {
	rounds := quickRounds
	if os.Getenv("GUARDFS_TEST_LONG") != "" {
		rounds = longRounds
	}
	first, rounds := harness.Setting(t, "GUARDFS_TEST_SEED", 1), harness.Setting(t, "GUARDFS_TEST_ROUNDS", rounds)
	seeds := map[setup][]int{}
	for seed := first; seed < first+rounds; seed++ {
		seeds[setupOf(seed)] = append(seeds[setupOf(seed)], seed)
	}
	covered := &coverage{counts: map[outcome]int{}}
	t.Cleanup(func() { covered.report(t) })
	for s, all := range seeds {
		for batch := range slices.Chunk(all, roundsPerWorld) {
			t.Run(fmt.Sprintf("%s-%d", s.layout, batch[0]), func(t *testing.T) {
				harness.RunAs(t, s.user, func(w *harness.World) { newSite(w, s.layout, covered).play(batch) })
			})
		}
	}
}

// outcome is a kind of check that a round made.
type outcome string

const (
	roundPlayed     outcome = "rounds"
	writeRefused    outcome = "refused changes"
	undoUndisturbed outcome = "undos that had to succeed"
	undoDisturbed   outcome = "other undos with exit 0"
	undoConflict    outcome = "undos with exit 1"
	undoOfUndo      outcome = "undos of an undo"
	restoreDone     outcome = "restores of a known version"
	applyDone       outcome = "applies with exit 0"
	applyConflict   outcome = "applies with exit 1"
	racingWrite     outcome = "writes acknowledged in a race"
	writeRestored   outcome = "writes found in the history"
)

// coverage counts outcomes, so that a run which checked nothing cannot pass.
type coverage struct {
	mu     sync.Mutex
	counts map[outcome]int // guarded by mu
}

func (c *coverage) add(o outcome) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts[o]++
}

func (c *coverage) report(t *testing.T) {
	for _, o := range slices.Sorted(maps.Keys(c.counts)) {
		t.Logf("%6d %s", c.counts[o], o)
	}
	if c.counts[roundPlayed] < quickRounds {
		return
	}
	for _, o := range []outcome{writeRefused, undoUndisturbed, undoDisturbed, undoConflict, undoOfUndo, restoreDone, applyDone, applyConflict, racingWrite, writeRestored} {
		if c.counts[o] == 0 {
			t.Errorf("there were no %s", o)
		}
	}
}
