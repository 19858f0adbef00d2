package drafts

import (
	_ "embed"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"guardfs/tests/harness"
)

//go:embed testdata/churn.py
var churnProgram string

const (
	churn    = `python3 -IS "$HOME/churn.py" `
	describe = churn + "--links"
	// startOver fills the workspace from a seed, and copies it to $TMPDIR/bare.
	startOver = `find . -mindepth 1 -delete; rm -rf "$TMPDIR/bare"; ` + churn + `base-%d 120 > /dev/null; cp -a . "$TMPDIR/bare"`
	onBare    = `cd "$TMPDIR/bare"; `
)

func eachSeed(t *testing.T, round func(w *harness.World, seed int)) {
	harness.Run(t, func(w *harness.World) {
		rounds := 8
		if os.Getenv("GUARDFS_TEST_LONG") != "" {
			rounds = 200
		}
		w.Write(w.Home+"/churn.py", churnProgram)
		for i := range rounds {
			seed := 1000*min(w.UID, 1) + i
			w.Logf("seed %d", seed)
			w.Sh(fmt.Sprintf(startOver, seed)).OK()
			round(w, seed)
		}
	})
}

func TestADraftBehavesLikeACopyAndLandsAsOne(t *testing.T) {
	eachSeed(t, func(w *harness.World, seed int) {
		changes := fmt.Sprintf("%s%d 60; ", churn, seed)
		before, want := w.Sh(churn).OK().Stdout, w.Sh(onBare+changes+describe).OK().Stdout
		// Changes beside it make the draft look at the real directory again.
		noise := w.Start(w.Command("sh", "-c", "trap 'rm -f noise.o; exit' TERM; while :; do : > noise.o; rm noise.o; sleep 0.005; done"))
		errors := in(w, "a", changes, "--gate", "off").OK().Stdout
		noise.Signal(syscall.SIGTERM)
		noise.Wait()
		in(w, "a", "printf %s "+harness.Quote(errors)+"; "+describe).Prints(want)
		w.Sh(churn).Prints(before)

		apply(w, "a").OK()
		w.Sh(churn).Prints(w.Sh(onBare + churn).OK().Stdout)
		w.Guardfs("undo").OK()
		w.Sh(churn).Prints(before)
	})
}

func byPath(listing string) map[string]string {
	facts := map[string]string{}
	for line := range strings.Lines(listing) {
		fields := strings.Fields(line)
		// A mode is not part of a version, but the type is.
		facts[fields[0]] = fields[1][:len(fields[1])-3] + strings.Join(fields[2:], " ")
	}
	return facts
}

func TestApplyLosesNoChangeOfEitherSide(t *testing.T) {
	eachSeed(t, func(w *harness.World, seed int) {
		base := byPath(w.Sh(churn).OK().Stdout)
		in(w, "a", fmt.Sprintf("%s%d 6", churn, seed), "--gate", "off").OK()
		drafted := byPath(in(w, "a", churn).OK().Stdout)
		outside := w.Sh(fmt.Sprintf("%sreal-%d 6 > /dev/null; %[1]s", churn, seed)).OK().Stdout
		if r := apply(w, "a"); r.Status != 0 {
			r.Says("FS_STALE_VERSION: nothing was applied")
			w.Sh(churn).Prints(outside)
			w.Guardfs("draft", "discard", "a").OK()
			return
		}
		merged := byPath(w.Sh(churn).OK().Stdout)
		for _, side := range []map[string]string{drafted, byPath(outside)} {
			for _, paths := range []map[string]string{base, side} {
				for path := range paths {
					// A directory stays for the other side's files, and an edit follows the other side's move.
					stays := strings.HasPrefix(base[path], "40") && side[path] == "" && merged[path] == base[path]
					moved := side[path] != "" && (slices.Contains(slices.Collect(maps.Values(merged)), side[path]) ||
						merged[path] != "" && slices.Contains(slices.Collect(maps.Values(base)), side[path]))
					if side[path] != base[path] && merged[path] != side[path] && !stays && !moved {
						w.Fatalf("%s was %q, became %q on one side, and is %q", path, base[path], side[path], merged[path])
					}
				}
			}
		}
	})
}
