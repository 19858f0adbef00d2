package git

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"guardfs/tests/harness"
)

const (
	quickRounds   = 4
	longRounds    = 500
	stepsPerRound = 40
	// One step in this many is a race.
	stepsPerRace = 7
)

func TestRandomCommands(t *testing.T) {
	t.Parallel()
	rounds := quickRounds
	if harness.Long() {
		rounds = longRounds
	}
	first, rounds := harness.Setting(t, "GUARDFS_TEST_SEED", 1), harness.Setting(t, "GUARDFS_TEST_ROUNDS", rounds)
	covered := harness.Cover(t, map[harness.Outcome]int{
		racePlayed: quickRounds, commandRefused: quickRounds, tokenCommitted: quickRounds,
		tokenDiscarded: quickRounds, tokenStashed: quickRounds, tokenRestored: longRounds,
	})
	for seed := first; seed < first+rounds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			all := variants()
			all[seed%len(all)].run(t, layout{}, func(s *scene) { newRound(s, seed, covered).play() })
		})
	}
}

// round is one seed's game.
type round struct {
	*scene
	seed     int
	random   *rand.Rand
	covered  *harness.Coverage
	sessions map[string]harness.Session
	ledger
	// steps tell what has happened so far.
	steps []string
}

var sessionNames = []string{"alice", "bob", "carol"}

func newRound(s *scene, seed int, covered *harness.Coverage) *round {
	r := &round{scene: s, seed: seed, random: rand.New(rand.NewPCG(uint64(seed), 0)), covered: covered, sessions: map[string]harness.Session{}}
	r.ledger = ledger{tokens: map[string]*token{}, audited: strings.Fields(s.outside("git rev-list --all"))}
	for _, name := range sessionNames {
		r.sessions[name] = s.start(name)
	}
	return r
}

func (r *round) play() {
	defer func() {
		if !r.Failed() {
			return
		}
		long := ""
		if harness.Long() {
			long = "GUARDFS_TEST_LONG=1 "
		}
		r.Logf("steps:\n%s\nreplay: %sGUARDFS_TEST_SEED=%d GUARDFS_TEST_ROUNDS=1 go test ./tests/git -count=1 -run Random", strings.Join(r.steps, "\n"), long, r.seed)
	}()
	for range stepsPerRound {
		if r.random.IntN(stepsPerRace) == 0 {
			r.race()
		} else {
			r.turn(r.choose(pick(r, append(sessionNames, user))))
		}
	}
	r.finish()
	r.covered.Add(harness.Round)
}

// turn makes one move, and checks what came of it.
func (r *round) turn(m move) harness.Result {
	var before state
	if m.whole {
		before = r.state()
	}
	result := r.perform(m)[0]
	if m.whole && len(refusals(result)) > 0 {
		r.unchangedSince(before, result)
		r.covered.Add(commandRefused)
	}
	return result
}

// race has every session move at once, while the editor saves a new file.
func (r *round) race() {
	moves := []move{r.create(user)}
	for _, name := range sessionNames {
		m := r.choose(name)
		// Plain git can drop the wrong stash when two commands use the list at once.
		for m.stashes && slices.ContainsFunc(moves, func(other move) bool { return other.stashes }) {
			m = r.choose(name)
		}
		moves = append(moves, m)
	}
	r.steps = append(r.steps, "the next four at once:")
	results := r.perform(moves...)
	// Plain git leaves this if the tree changes or is locked just after its autostash.
	if r.inProgress() == "rebase" && !r.Exists(".git/rebase-merge/head-name") {
		for i, m := range moves {
			if strings.HasPrefix(m.script, "git rebase") {
				r.unrefused(results[i])
			}
		}
		r.turn(move{actor: "alice", script: "git rebase --quit", aborts: true}).Exits(0)
	}
	r.covered.Add(racePlayed)
}

// perform makes the moves at the same time, and audits the result.
func (r *round) perform(moves ...move) (results []harness.Result) {
	autostash := r.mergeAutostash()
	var waits []func() harness.Result
	for _, m := range moves {
		if m.actor == user {
			waits = append(waits, r.Start(r.Command("bash", "-ec", m.script)).Wait)
		} else {
			r.sessions[m.actor].Begin(m.script)
			waits = append(waits, r.sessions[m.actor].Finish)
		}
	}
	for i, m := range moves {
		result := waits[i]()
		results = append(results, result)
		r.steps = append(r.steps, fmt.Sprintf("%s: %s → %d", m.actor, m.script, result.Status))
		for _, line := range result.Notices() {
			r.steps = append(r.steps, "    "+line)
			if strings.Contains(line, "the daemon") {
				r.Fatalf("the daemon is gone after: %s", result)
			}
		}
		if m.aborts {
			r.unrefused(result)
		}
		if m.aborts && result.Status != 0 && autostash != "" && r.mergeAutostash() == "" {
			r.forgotten = append(r.forgotten, autostash)
		}
		r.record(m, result, len(moves) > 1)
	}
	r.unlocked()
	r.audit(moves)
	return results
}

// finish checks that git can go on, and that what was reported can be restored.
func (r *round) finish() {
	for r.inProgress() != "" {
		abort := r.abort("alice")
		if r.turn(abort).Status == 0 {
			continue
		}
		// Plain git does not abort over some edits, so they go first.
		if r.Sh(abort.script).Status == 0 {
			r.Fatalf("%s works outside, but not in a session", abort.script)
		}
		r.turn(move{actor: "alice", script: "guardfs observe .; git add -A", observes: "."}).Exits(0)
		if r.turn(abort).Status != 0 {
			r.Fatalf("%s keeps failing", abort.script)
		}
	}
	commit := move{actor: "bob", script: "guardfs observe .; git add -A; git commit -q --allow-empty -m last", observes: "."}
	if r.turn(commit).Status != 0 {
		// The first try may have told of a switch.
		r.turn(commit).Exits(0)
	}
	r.dirty()
	r.idle()
	r.outside("git fsck --no-dangling --no-progress")
	r.auditRestores()
}

// The kinds of check that a round makes.
const (
	racePlayed     harness.Outcome = "races"
	commandRefused harness.Outcome = "refused commands"
	tokenCommitted harness.Outcome = "tokens committed"
	tokenDiscarded harness.Outcome = "tokens discarded by right"
	tokenStashed   harness.Outcome = "times that a token was in a stash alone"
	tokenRestored  harness.Outcome = "tokens restored after a report"
)
