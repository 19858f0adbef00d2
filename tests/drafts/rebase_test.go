package drafts

import (
	_ "embed"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"guardfs/tests/harness"
)

//go:embed testdata/rebase.sh
var rebaseSteps string

const (
	quickRebases, longRebases = 3, 300
	// withSteps begins a script that uses the functions of rebase.sh.
	withSteps = `. "$HOME/rebase.sh"; `
	// gitConflicts is the status of its rebase.
	gitConflicts = 3

	draftLanded   harness.Outcome = "a draft that landed"
	draftRefused  harness.Outcome = "a draft that conflicted"
	draftUpdated  harness.Outcome = "an update"
	applyRedone   harness.Outcome = "an apply that was undone and redone"
	earlyWorkLeft harness.Outcome = "uncommitted work at the start"
)

func TestDraftsAgreeWithWorktreesAndRebase(t *testing.T) {
	t.Parallel()
	rounds := quickRebases
	if harness.Long() {
		rounds = longRebases
	}
	first, rounds := harness.Setting(t, "GUARDFS_TEST_SEED", 1), harness.Setting(t, "GUARDFS_TEST_ROUNDS", rounds)
	covered := harness.Cover(t, map[harness.Outcome]int{
		draftLanded: quickRebases, draftRefused: 10, draftUpdated: 10, applyRedone: 10, earlyWorkLeft: 10,
	})
	for seed := first; seed < first+rounds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			harness.RunAs(t, "user", func(w *harness.World) {
				// The rounds take turns: the system's git, a recent one, and that with reftable.
				if seed%3 > 0 {
					w.UseRecentGit()
				}
				if seed%3 == 2 {
					w.Setenv("GIT_DEFAULT_REF_FORMAT", "reftable")
				}
				defer func() {
					if w.Failed() {
						w.Logf("replay: GUARDFS_TEST_SEED=%d GUARDFS_TEST_ROUNDS=1 go test ./tests/drafts -count=1 -run Worktrees", seed)
					}
				}()
				rebaseRound{w, rand.New(rand.NewPCG(uint64(seed), 0)), covered}.play()
			})
		})
	}
}

// rebaseRound takes each step twice: with drafts, and in a reference repository with worktrees.
type rebaseRound struct {
	*harness.World
	random  *rand.Rand
	covered *harness.Coverage
}

// realSide stands for the real directory among the drafts' names.
const realSide = "real"

func (r rebaseRound) sometimes() bool { return r.random.IntN(3) == 0 }

func (r rebaseRound) play() {
	r.Write(r.Home+"/rebase.sh", rebaseSteps)
	reference := r.ScratchIn("/dev/shm")
	r.Setenv("REFERENCE", reference)
	r.Mkdir(reference + "/" + realSide)
	r.both(realSide, "begin")
	r.reference(realSide, "git worktree add -q --detach ../spare").OK()
	if r.sometimes() {
		r.both(realSide, fmt.Sprint("early ", r.random.Int32()))
		r.covered.Add(earlyWorkLeft)
	}
	names := []string{"a", "b", "c"}[:2+r.random.IntN(2)]
	for _, name := range names {
		in(r.World, name, "true").OK()
		r.reference(realSide, fmt.Sprintf("git worktree add -q ../%s; copy real %[1]s", name)).OK()
	}
	r.work(realSide)
	for _, name := range names {
		r.work(name)
	}
	for _, name := range names {
		r.land(name)
	}
	holdsDrafts(r.World, 0)
	r.Sh("git fsck --no-dangling").Prints("")
	r.covered.Add(harness.Round)
}

func (r rebaseRound) land(name string) {
	clean := r.rebases(name)
	if r.sometimes() {
		r.Logf("update %s", name)
		if !clean {
			leftAlone(r.World, func() { update(r.World, name).Says("has a conflict|are left uncommitted") })
			r.Guardfs("draft", "discard", name).OK()
			return
		}
		leftAlone(r.World, func() { update(r.World, name).OK() })
		r.covered.Add(draftUpdated)
		r.both(name, ":")
		r.work(name)
		// Git cannot tell the uncommitted work that an update brought from the draft's own. With some, the real side rests.
		if r.reference(realSide, "git status --short").OK().Stdout == "" {
			r.work(realSide)
			clean = r.rebases(name)
		}
	}
	r.Logf("apply %s", name)
	if !clean {
		leftAlone(r.World, func() { apply(r.World, name).Exits(1).Says("FS_STALE_VERSION: nothing was applied") })
		r.Guardfs("draft", "discard", name).OK()
		r.covered.Add(draftRefused)
		return
	}
	apply(r.World, name).OK()
	if r.sometimes() && r.reference(name, "show").OK().Stdout != r.reference(realSide, "show").OK().Stdout {
		r.Log("undo and redo")
		r.Guardfs("undo").OK()
		r.both(realSide, ":")
		r.Guardfs("undo").OK()
		r.covered.Add(applyRedone)
	}
	r.reference(realSide, "copy "+name+" real").OK()
	r.both(realSide, ":")
	r.covered.Add(draftLanded)
}

// rebases puts a worktree's work on top of the reference's own, unless git meets a conflict.
func (r rebaseRound) rebases(name string) bool {
	result := r.reference(name, "rebase "+name)
	if result.Status == gitConflicts {
		r.Log(result.Says("CONFLICT").Stderr)
		return false
	}
	result.OK()
	return true
}

func (r rebaseRound) work(side string) {
	r.both(side, fmt.Sprintf("work %s %d >&2", side, r.random.Int32()))
	if r.sometimes() {
		r.both(side, "git add -A; git commit -q --allow-empty -m 'the rest' --date='@1000000000 -0700'")
	}
}

func (r rebaseRound) reference(side, script string) harness.Result {
	r.Helper()
	return r.Sh(withSteps + `cd "$REFERENCE/` + side + `"; ` + script)
}

// both runs a script on one side and in its reference, which must be alike afterwards.
func (r rebaseRound) both(side, script string) {
	r.Helper()
	want := r.reference(side, script+"; show").OK()
	r.Log(strings.TrimSpace(side + ": " + script + "\n" + want.Stderr))
	var got harness.Result
	if script = withSteps + script + "; show"; side == realSide {
		got = r.Sh(script)
	} else {
		got = in(r.World, side, script, "--gate", "off")
	}
	if got.Exits(0).Stdout != want.Stdout {
		r.Write(r.Temp+"/want", want.Stdout)
		r.Write(r.Temp+"/got", got.Stdout)
		r.Fatalf("%s differs from git's:\n%s", side, r.Sh(`cd "$TMPDIR"; diff -U1 want got`).Stdout)
	}
}
