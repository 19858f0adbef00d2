package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// stepLimit ends a step that hangs.
	stepLimit = 15 * time.Minute
	idleTime  = 3 * time.Second
	// starts is how many sessions make one timing of a start.
	starts = 21
)

// warmInput reads an input into the page cache.
const warmInput = `find . -type f -exec cat {} + >/dev/null`

type bench struct {
	work     *workDir
	patience time.Duration
}

// order returns the targets as one round takes them. Rotating moves each
// through the positions, and reversing changes whom it follows. The first round
// starts with the disk, whose output the others are checked against.
func order(targets []target, round int) []target {
	n := round % len(targets)
	rotated := slices.Concat(targets[n:], targets[:n])
	if round%2 == 1 {
		slices.Reverse(rotated[1:])
	}
	return rotated
}

func (b *bench) runSuite(ctx context.Context, s suite) (*results, error) {
	if s.operations != nil {
		return b.compare(ctx, s)
	}
	r := newResults(s)
	for round := range s.rounds {
		for i, sc := range s.scenarios {
			fmt.Fprintf(os.Stderr, "%s %d/%d: %s\n", s.name, round+1, s.rounds, strings.Join(sc.workloads(), ", "))
			if i == 0 || s.scenarios[i-1].input != sc.input {
				warm := command(ctx, shell(warmInput)...)
				warm.Dir = b.work.input(sc.input)
				if _, err := output(warm); err != nil {
					return nil, errors.Join(context.Cause(ctx), err)
				}
			}
			for _, t := range order(sc.targets, round) {
				err := b.visit(ctx, r, i, t)
				if ctx.Err() != nil {
					return nil, context.Cause(ctx)
				}
				if err != nil {
					fmt.Fprintf(os.Stderr, "%s: %v\n", t, err)
					r.failures = append(r.failures, fmt.Sprintf("%s, round %d: %v", t, round+1, err))
				}
			}
		}
	}
	return r, nil
}

// visit takes one target through one of the suite's scenarios.
func (b *bench) visit(ctx context.Context, r *results, index int, t target) (err error) {
	sc := r.suite.scenarios[index]
	slot, err := b.work.newSlot()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, emptySlot(slot)) }()
	s := site{work: b.work, input: b.work.input(sc.input), slot: slot, backing: filepath.Join(slot, "tree")}
	stage := sc.stage
	if stage == "" {
		// This refreshes the index, whatever the last target's git made of it.
		s.backing, stage = filepath.Join(s.input, "tree"), gitStatus
	}
	if _, err := s.script(ctx, stage); err != nil {
		return fmt.Errorf("staging: %w", err)
	}
	settled := settle(ctx, b.patience)
	v, err := t.open(ctx, s)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, v.close(ctx)) }()

	before := reading{settled: settled}
	for i, st := range sc.steps {
		got, after, err := b.runStep(ctx, s, v, st, before)
		if err == nil && (st.kind == work || st.kind == setUp) {
			err = r.verify(stepID{index, i}, t, got.output)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", cmp.Or(st.name, "before "+strings.Join(sc.workloads(), ", ")), err)
		}
		r.add(st.name, t, got)
		before = after
	}
	return nil
}

func (b *bench) runStep(ctx context.Context, s site, v view, st step, before reading) (got sample, after reading, err error) {
	ctx, cancel := context.WithTimeout(ctx, stepLimit)
	defer cancel()
	switch st.kind {
	case work:
		got.wall, got.output, err = runScripts(ctx, s, v, st.scripts)
	case setUp:
		began := time.Now()
		got.wall, got.output, err = runScripts(ctx, s, v, st.scripts)
		got.wall = time.Since(began) - got.wall
	case warmStart, coldStart:
		got.wall, err = timeStarts(ctx, v, st.kind == coldStart)
	case idle:
		// Asking for the daemon's status would itself cost it CPU.
		await(ctx, idleTime, func() bool { time.Sleep(window); return false })
		after = before
		after.usage, err = usageOf(before.PID)
		return got.charged(before, after), after, err
	}
	if err == nil && st.check != "" {
		var left string
		left, err = s.script(ctx, st.check)
		got.output += left
	}
	if err == nil {
		after, err = b.read(ctx, v)
	}
	return got.charged(before, after), after, err
}

// read takes the totals once the daemon and the machine have come to rest.
func (b *bench) read(ctx context.Context, v view) (now reading, err error) {
	if now.status, err = v.status(ctx); err != nil {
		return now, err
	}
	if err := drain(ctx, now.PID); err != nil {
		return now, err
	}
	if now.status, err = v.status(ctx); err != nil {
		return now, err
	}
	if n := now.Counters.Refusals; n > 0 {
		return now, fmt.Errorf("guardfs refused %d requests", n)
	}
	now.settled = settle(ctx, b.patience)
	now.usage, err = usageOf(now.PID)
	return now, err
}

func runScripts(ctx context.Context, s site, v view, scripts []string) (time.Duration, string, error) {
	timings := make([]timing, len(scripts))
	errs := make([]error, len(scripts))
	var running sync.WaitGroup
	for i, script := range scripts {
		running.Go(func() {
			var text string
			if text, errs[i] = output(v.enter(ctx, i, s.work.bench(), "time", script)); errs[i] == nil {
				errs[i] = json.Unmarshal([]byte(text), &timings[i])
			}
		})
	}
	running.Wait()
	var wall time.Duration
	var out []byte
	for _, t := range timings {
		wall, out = max(wall, t.Wall), append(out, t.Output...)
	}
	return wall, string(out), errors.Join(errs...)
}

// timeStarts returns the median time of a session that does nothing.
func timeStarts(ctx context.Context, v view, cold bool) (time.Duration, error) {
	var times []time.Duration
	for range starts {
		if cold {
			if err := v.close(ctx); err != nil {
				return 0, err
			}
		}
		// Tearing down the last session's namespaces goes on after it has ended.
		time.Sleep(window)
		cmd := v.enter(ctx, anonymous, "true")
		began := time.Now()
		if _, err := output(cmd); err != nil {
			return 0, err
		}
		times = append(times, time.Since(began))
	}
	return median(times), nil
}
