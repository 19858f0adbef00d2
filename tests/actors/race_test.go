package actors

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// racingOps bounds each actor's part in a race.
	racingOps = 120
	// racingReplaces keeps a session within its first 64 new files, after which
	// the history takes its copies in the background.
	racingReplaces = 24
	// shortestRace gives the actors time to meet if the commands end early.
	shortestRace = 30 * time.Millisecond
)

// racer is an actor and the ops that it performs until the race ends.
type racer struct {
	*actor
	ops []op
}

// lap is an op that a racer performed.
type lap struct {
	*actor
	op
	result
}

// race has sessions write one or two files in a loop, while commands, PUTs or
// the editor change them too. Everything is chosen first, so timing changes no choice.
func (r *round) race() {
	hot := r.chooseHotFiles()
	if len(hot) == 0 {
		return
	}
	commands, d := r.chooseCommands(hot)
	racers := r.chooseRacers(hot, len(commands) == 0)
	if !r.sound() {
		return
	}

	r.tell("The race begins. Its commands are listed first, then its ops by their start.")
	start, applied := time.Now(), false
	laps := r.run(racers, func() {
		for _, args := range commands {
			began := time.Now()
			if res := r.guardfs(args...); args[0] == "draft" {
				applied = res.Status == 0
			}
			r.tellTime(began.Sub(start), time.Since(start))
		}
		time.Sleep(time.Until(start.Add(shortestRace)))
	})
	for _, l := range laps {
		r.note(l.actor, l.op, l.result)
		r.tellTime(l.Start.Sub(start), l.End.Sub(start))
		if r.writes[l.Token] != nil {
			r.covered.Add(racingWrite)
		}
	}
	r.excuseRace(laps)
	r.now = r.snapshot()
	if d == nil {
		return
	}
	r.settle(d, applied, start)
	// An editor could have read a file before a failed apply took it back.
	if !applied && !slices.ContainsFunc(racers, func(x racer) bool { return x.actor == r.editor }) {
		for _, tok := range d.tokens.sorted() {
			if paths := r.now.holders(tok); len(paths) > 0 {
				r.fail("apply in part", "exit 1, but %s is in %v", tok, paths.sorted())
			}
		}
	}
}

// tellTime adds to the story's last line when in the race it happened.
func (r *round) tellTime(from, to time.Duration) {
	r.story[len(r.story)-1] += fmt.Sprintf(" (%v to %v)", from.Round(time.Microsecond), to.Round(time.Microsecond))
}

// chooseHotFiles has the first session write the files, so that undo and restore
// have something to do there.
func (r *round) chooseHotFiles() (hot []string) {
	first := r.sessions[0]
	for range 1 + r.IntN(2) {
		if o := r.op(r.now, first.name, overwrite, replace); o.Verb != read {
			o.Blind = false
			r.act(first, o)
			hot = append(hot, o.Path)
		}
	}
	return hot
}

func (r *round) chooseCommands(hot []string) (commands [][]string, d *draft) {
	for range r.IntN(4) {
		switch n := r.IntN(100); {
		case n < 25:
			commands = append(commands, undoArguments(r.sessions[0].name, r.percent(50)))
		case n < 40:
			commands = append(commands, undoArguments(cmp.Or(pick(r.chooser, r.undoable()), r.sessions[0].name), r.percent(50)))
		case n < 70 || d != nil:
			commands = append(commands, []string{"restore", pick(r.chooser, hot)})
		default:
			d = r.makeDraft(2, func(tree) op { return r.hotWrite(draftName, hot, appendTo, replace) })
			// Only the first command can find the files as the draft did.
			commands = slices.Insert(commands, 0, []string{"draft", "apply", d.name})
		}
	}
	return commands, d
}

func (r *round) chooseRacers(hot []string, needsEditor bool) (racers []racer) {
	add := func(a *actor, ops int, pause time.Duration, choose func() op) {
		x := racer{actor: a}
		for range ops {
			o := choose()
			o.Pause = time.Duration(r.Int64N(int64(pause)))
			x.ops = append(x.ops, o)
		}
		// A late start lets the first write fall between a command's check and its change.
		x.ops[0].Pause = time.Duration(r.Int64N(int64(15 * time.Millisecond)))
		racers = append(racers, x)
	}
	for i, a := range r.sessions {
		switch n := r.IntN(100); {
		case n < 40:
			add(a, racingOps, time.Millisecond, func() op { return r.hotWrite(a.name, hot, appendTo) })
		case n < 65 || i == 0:
			verbs := pick(r.chooser, [][]verb{{replace}, {replace, overwrite, appendTo}})
			add(a, racingReplaces, 2*time.Millisecond, func() op { return r.hotWrite(a.name, hot, verbs...) })
		case n < 80:
			add(a, 6, 10*time.Millisecond, func() op { return r.op(r.now, a.name, move, exchange, remove, makeLink, chmod, create) })
		}
	}
	if needsEditor || r.percent(25) {
		verbs := pick(r.chooser, [][]verb{{saveOver}, {saveBeside}, {saveOver, saveBeside}})
		add(r.editor, racingOps, 6*time.Millisecond, func() op { return r.hotWrite(editorName, hot, verbs...) })
	}
	if r.percent(25) {
		add(r.client, racingReplaces, 6*time.Millisecond, func() op { return r.hotWrite(r.client.name, hot, put) })
	}
	return racers
}

// hotWrite mostly keeps what the file has, so that few tokens need a restore.
func (r *round) hotWrite(author string, hot []string, verbs ...verb) op {
	o := op{Verb: pick(r.chooser, verbs), Path: pick(r.chooser, hot), Token: r.token(author), Cells: 1 + r.IntN(4)}
	if o.Verb != appendTo && r.percent(90) {
		o.Base = current
	}
	if author == editorName && r.percent(15) {
		o.Base = oldBuffer
	}
	return o
}

// run lets the racers work for as long as meanwhile takes.
func (r *round) run(racers []racer, meanwhile func()) []lap {
	var over atomic.Bool
	var running sync.WaitGroup
	laps, failures := make([][]lap, len(racers)), make([]error, len(racers))
	for i, x := range racers {
		running.Go(func() {
			for _, o := range x.ops {
				var res result
				if res, failures[i] = r.ask(x.actor, o); failures[i] != nil {
					return
				}
				if laps[i] = append(laps[i], lap{x.actor, o, res}); over.Load() {
					return
				}
			}
		})
	}
	meanwhile()
	over.Store(true)
	running.Wait()
	r.w.Must(cmp.Or(failures...))
	return slices.SortedFunc(slices.Values(slices.Concat(laps...)), func(a, b lap) int { return a.Start.Compare(b.Start) })
}

// excuseRace excuses what the editor destroyed where guardfs has no say: its own
// saves, and a session's write to a file that both had open at once.
func (r *round) excuseRace(laps []lap) {
	for _, save := range laps {
		r.excuse(save.Destroyed)
		if save.Verb != saveOver {
			continue
		}
		for _, l := range laps {
			if l.actor != r.editor && l.Inode != 0 && l.Start.Before(save.End) && save.Start.Before(l.End) && (l.Inode == save.Inode || l.Path == save.Path) {
				delete(r.writes, l.Token)
			}
		}
	}
}
