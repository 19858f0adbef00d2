package actors

import (
	"fmt"
	"os"
	"slices"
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
	covered := harness.Cover(t, map[harness.Outcome]int{
		writeRefused: quickRounds, undoUndisturbed: quickRounds, undoDisturbed: quickRounds, undoConflict: quickRounds, undoOfUndo: quickRounds,
		restoreDone: quickRounds, applyDone: quickRounds, applyConflict: quickRounds, racingWrite: quickRounds, writeRestored: quickRounds,
	})
	for s, all := range seeds {
		for batch := range slices.Chunk(all, roundsPerWorld) {
			t.Run(fmt.Sprintf("%s-%d", s.layout, batch[0]), func(t *testing.T) {
				harness.RunAs(t, s.user, func(w *harness.World) { newSite(w, s.layout, covered).play(batch) })
			})
		}
	}
}

// The kinds of check that a round makes.
const (
	writeRefused    harness.Outcome = "refused changes"
	undoUndisturbed harness.Outcome = "undos that had to succeed"
	undoDisturbed   harness.Outcome = "other undos with exit 0"
	undoConflict    harness.Outcome = "undos with exit 1"
	undoOfUndo      harness.Outcome = "undos of an undo"
	restoreDone     harness.Outcome = "restores of a known version"
	applyDone       harness.Outcome = "applies with exit 0"
	applyConflict   harness.Outcome = "applies with exit 1"
	racingWrite     harness.Outcome = "writes acknowledged in a race"
	writeRestored   harness.Outcome = "writes found in the history"
)
