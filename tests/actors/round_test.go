package actors

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"regexp"
	"strings"
	"time"

	"guardfs/internal/api"
	"guardfs/tests/harness"
)

const shownFaults = 10

// round is one seed's directory, sessions and story.
type round struct {
	*site
	*chooser
	seed     int
	dir      string
	sessions []*actor
	// draft is the one that waits to be applied, if any.
	draft  *draft
	drafts int

	now   tree
	steps []*step
	// writes has each acknowledged write that must not be lost.
	writes map[token]*write

	story, faults []string
}

func newRound(s *site, seed int) *round {
	dir := fmt.Sprint("r", seed)
	c := &chooser{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), volumes: []string{dir}}
	return &round{site: s, chooser: c, seed: seed, dir: dir, writes: map[token]*write{}}
}

// play reports whether the round held. It stops at the first step that fails.
func (r *round) play() (held bool) {
	// Deferred, because a command that hangs ends this goroutine.
	defer func() {
		if !held {
			r.report()
		}
	}()
	r.prepare()
	for turns := 8 + r.IntN(12); turns > 0 && r.sound(); turns-- {
		r.turn()
	}
	if r.draft != nil && r.sound() {
		r.apply()
	}
	// A race makes versions of its own, which could hide a loss in the turns, so
	// some rounds have none.
	if r.sound() && r.percent(75) {
		r.race()
	}
	for _, session := range r.sessions {
		r.checkOutput(session.finish())
	}
	if r.sound() {
		r.audit()
	}
	if pid := r.w.Status().PID; pid != r.daemon.PID {
		r.w.Fatalf("the daemon %d died, and %d took its place", r.daemon.PID, pid)
	}
	r.covered.Add(harness.Round)
	return r.sound()
}

func (r *round) prepare() {
	r.w.Mkdir(r.dir)
	if r.layout.subvolumes {
		// The inodes of two new subvolumes have the same numbers.
		r.volumes = append(r.volumes, r.dir+"/u", r.dir+"/v")
		r.w.Sh(fmt.Sprintf("btrfs subvolume create %s/u; btrfs subvolume create %[1]s/v", r.dir)).OK()
	}
	r.now = r.snapshot()
	for _, v := range []verb{mkdir, mkdir, create, create, create, create, create, pick(r.chooser, []verb{makeLink, create}), pick(r.chooser, []verb{makeSoft, mkdir})} {
		r.act(r.editor, r.op(r.now, editorName, v))
	}
	for _, letter := range "abc"[:2+r.IntN(2)] {
		name := fmt.Sprintf("%c%d", letter, r.seed)
		r.sessions = append(r.sessions, startActor(r.w, name, "guardfs", "run", "--gate", "enforce", "--session", name, "--"))
	}
	// An answer shows that a session has begun, which the gate's verdicts depend on.
	for _, session := range r.sessions {
		r.do(session, op{Verb: read, Path: r.dir})
	}
}

func (r *round) turn() {
	switch n := r.IntN(100); {
	case n < 42:
		session := pick(r.chooser, r.sessions)
		for ops := 1 + r.IntN(3); ops > 0 && r.sound(); ops-- {
			r.act(session, r.op(r.now, session.name, sessionVerbs...))
		}
	case n < 60:
		r.act(r.editor, r.op(r.now, editorName, editorVerbs...))
	case n < 65:
		r.act(r.client, r.op(r.now, r.client.name, put))
	case n < 85:
		r.undo()
	case n < 93:
		r.restore()
	case r.draft != nil:
		r.apply()
	default:
		r.draft = r.makeDraft(1+r.IntN(4), func(view tree) op { return r.op(view, draftName, sessionVerbs...) })
	}
}

// putSession is the session of the round's PUTs.
func (r *round) putSession() string { return fmt.Sprint("put", r.seed) }

// ask is [actor.do] with the round's socket and session.
func (r *round) ask(a *actor, o op) (result, error) {
	o.Socket, o.Session = r.daemon.Socket, r.putSession()
	return a.do(o)
}

func (r *round) do(a *actor, o op) result {
	res, err := r.ask(a, o)
	r.w.Must(err)
	return res
}

// act takes a turn with an op.
func (r *round) act(a *actor, o op) {
	var res result
	s := r.step(func() {
		res = r.do(a, o)
		r.note(a, o, res)
	})
	s.author, s.op = a.name, o
	if a == r.client {
		s.author = r.putSession()
	}
	if o.Verb != read {
		s.noteTouched(o.Path)
	}
	if a == r.editor {
		r.excuse(s.before.tokens().without(s.after.tokens()))
	}
}

// note puts an op into the story, and its write among those that must be kept.
func (r *round) note(a *actor, o op, res result) {
	r.tell("%s: %s: %s", a.name, o, res)
	r.checkOutput(res.Error)
	if strings.Contains(res.Error, "stale file handle") {
		r.covered.Add(writeRefused)
	}
	if o.Token != "" && res.Error == "" {
		r.writes[o.Token] = &write{author: a.name, path: o.Path, seen: res.Start}
	}
}

// step runs a turn, and reads the tree that it left.
func (r *round) step(run func()) *step {
	s := &step{before: r.now, start: time.Now()}
	run()
	s.end = time.Now()
	r.now = r.snapshot()
	s.after = r.now
	s.noteTouched()
	r.steps = append(r.steps, s)
	r.sight(s.end)
	return s
}

func (r *round) snapshot() tree {
	t, err := readTree(r.w.Workspace, r.dir)
	r.w.Must(err)
	top, err := os.ReadDir(r.w.Workspace)
	r.w.Must(err)
	paths := t.paths(regular, directory, symlink)
	for _, entry := range top {
		paths = append(paths, entry.Name())
	}
	for _, p := range paths {
		if strings.HasPrefix(path.Base(p), ".guardfs-") {
			r.fail("temporary name", "%s is in the workspace", p)
			r.w.Must(os.RemoveAll(path.Join(r.w.Workspace, p))) // Later rounds would find it again.
		}
	}
	return t
}

// guardfs runs a command that may fail with status 1.
func (r *round) guardfs(args ...string) harness.Result {
	res := r.w.Guardfs(args...)
	output := strings.TrimSpace(res.Stdout + res.Stderr)
	r.tell("guardfs %s: exit %d\n        %s", strings.Join(args, " "), res.Status, strings.ReplaceAll(output, "\n", "\n        "))
	r.checkOutput(output)
	if res.Status != 0 && res.Status != 1 {
		r.fail("crash", "%s", res)
	}
	return res
}

// command takes a turn with a command, whose session it learns from the advice
// on how to take it back.
func (r *round) command(args ...string) (s *step, res harness.Result) {
	s = r.step(func() { res = r.guardfs(args...) })
	if advice := undoAdvice.FindStringSubmatch(res.Stdout); advice != nil {
		s.author = advice[1]
	}
	return s, res
}

var (
	undoAdvice     = regexp.MustCompile(`guardfs undo --session (\S+)`)
	forbiddenWords = regexp.MustCompile(`.*(damaged|cross-device).*`)
)

func (r *round) checkOutput(output string) {
	if line := forbiddenWords.FindStringSubmatch(output); line != nil {
		r.fail(line[1], "%s", line[0])
	}
}

func (r *round) log() (entries []api.LogEntry) {
	res := r.w.Guardfs("log", "--json", r.dir)
	r.checkOutput(res.Stderr)
	for line := range strings.Lines(res.Exits(0).Stdout) {
		var e api.LogEntry
		r.w.Must(json.Unmarshal([]byte(line), &e))
		entries = append(entries, e)
	}
	return entries
}

func (r *round) tell(format string, args ...any) {
	r.story = append(r.story, fmt.Sprintf(format, args...))
}

func (r *round) fail(kind, format string, args ...any) {
	r.faults = append(r.faults, fmt.Sprintf("FAULT (%s): ", kind)+fmt.Sprintf(format, args...))
	if len(r.faults) == 1 {
		r.tell("^ The first fault is here.")
	}
}

func (r *round) sound() bool { return len(r.faults) == 0 }

func (r *round) report() {
	r.w.Errorf("seed %d on %s failed. To replay it: GUARDFS_TEST_SEED=%[1]d GUARDFS_TEST_ROUNDS=1 go test ./tests/actors -count=1\n%[3]s\n\nThe steps:\n%s",
		r.seed, r.layout, strings.Join(r.faults[:min(len(r.faults), shownFaults)], "\n"), strings.Join(r.story, "\n"))
	log := r.w.Guardfs("log", r.dir)
	r.w.Logf("The log of seed %d:\n%s%s", r.seed, log.Stdout, log.Stderr)
}
