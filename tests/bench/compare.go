package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// tidying is longer than a daemon waits before its background work.
const tidying = 3 * time.Second

// project is a workspace of the commands suite, with its daemon.
type project struct {
	guardedView
	size
	socket string
	serial int
}

// expand fills in the variables of an operation's text.
func (p *project) expand(text string) string {
	return strings.NewReplacer(
		"$N", strconv.Itoa(p.serial), "$MOUNT", p.path("mount"),
		"$FILES", strconv.Itoa(p.files), "$OBSERVED", strconv.Itoa(p.observed), "$ENTRIES", strconv.Itoa(p.entries),
	).Replace(text)
}

// open gives the input's own tree a daemon, a session and a history.
func (p *project) open(ctx context.Context, work *workDir) (err error) {
	p.work, p.input = work, work.input(generatedTree(p.files))
	p.backing = filepath.Join(p.input, "tree")
	if p.slot, err = work.newSlot(); err != nil {
		return err
	}
	if _, err := p.script(ctx, "rm -rf work; "+warmInput+"\n"+p.expand(ageWorkspace)); err != nil {
		return err
	}
	daemon, err := p.status(ctx)
	if err != nil {
		return err
	}
	p.socket = daemon.Socket
	time.Sleep(tidying)
	return drain(ctx, daemon.PID)
}

func (p *project) remove(ctx context.Context) error {
	if p.slot == "" {
		return nil
	}
	p.daemon = nil // some operations replace it
	return errors.Join(p.close(ctx), os.RemoveAll(filepath.Join(p.backing, "work")), emptySlot(p.slot))
}

// time carries out an operation once, and checks its result.
func (p *project) time(ctx context.Context, op operation) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, stepLimit)
	defer cancel()
	p.serial++
	if _, err := p.script(ctx, p.expand(op.before)); err != nil {
		return 0, err
	}
	// Tearing down the last session's namespaces goes on after it has ended.
	time.Sleep(window / 2)
	got, err := op.action(ctx, p)
	if err != nil {
		return 0, err
	}
	left, err := p.script(ctx, p.expand(op.after))
	if err != nil {
		return 0, err
	}
	return got.Wall, check(string(got.Output)+left, p.expand(op.want))
}

func check(out, want string) error {
	if ok, err := regexp.MatchString(want, out); err != nil || ok && want != "" {
		return err
	}
	return fmt.Errorf("the output does not match %q: %q", want, tail(out))
}

// compare runs the commands suite: each operation, on both workspaces in turn.
func (b *bench) compare(ctx context.Context, s suite) (r *results, err error) {
	var projects [2]project
	for i := range projects {
		p := &projects[i]
		p.size = s.sizes[i]
		fmt.Fprintf(os.Stderr, "%s: ageing a workspace of %d files\n", s.name, p.files)
		defer func() { err = errors.Join(err, p.remove(ctx)) }()
		if err := p.open(ctx, b.work); err != nil {
			return nil, errors.Join(context.Cause(ctx), err)
		}
	}
	r = newResults(s)
	for _, op := range s.operations {
		fmt.Fprintf(os.Stderr, "%s: %s\n", s.name, op.name)
		settled := settle(ctx, b.patience/10)
		for turn := range 2 * op.rounds(s) {
			// Each goes first in every other round.
			i := (turn + turn/2) % 2
			wall, err := projects[i].time(ctx, op)
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			} else if err != nil {
				r.failures = append(r.failures, fmt.Sprintf("%s, %s: %v", op.name, columns[i], err))
				break
			}
			r.add(op.name, columns[i], sample{wall: wall, settled: settled})
		}
	}
	return r, nil
}

// columns stand for the two workspaces in the results.
var columns = [2]target{"small", "large"}

func (op operation) rounds(s suite) int {
	if op.once {
		return 1
	}
	return s.rounds
}

// comparison is the commands suite's table.
func (r *results) comparison() string {
	var rows [][]string
	for _, op := range r.suite.operations {
		row := []string{op.name, blank, blank, blank}
		small, large := walls(r.samples[cell{op.name, columns[0]}]), walls(r.samples[cell{op.name, columns[1]}])
		if len(small)+len(large) == 2*op.rounds(r.suite) {
			a, b := median(small), median(large)
			row = []string{op.name, milliseconds(a), milliseconds(b), fmt.Sprintf("%.1f", float64(b)/float64(a))}
		}
		rows = append(rows, row)
	}
	header := []string{"operation"}
	for i, s := range r.suite.sizes {
		header = append(header, fmt.Sprintf("%s: %d files, %d observed, %d log entries", columns[i], s.files, s.observed, s.entries))
	}
	return table("Wall time, ms: medians", append(header, "ratio"), rows)
}
