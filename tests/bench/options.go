package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

type options struct {
	// suites hold only what the flags select.
	suites        []suite
	work, guardfs string
	scale         float64
	settle        time.Duration
	root, list    bool
}

func parseOptions(args []string) (options, error) {
	var o options
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	suiteNames := flags.String("suites", "core", "comma-separated `names`: core, io, build, caches, start, large, drafts, worktrees, commands, or all")
	targetNames := flags.String("targets", "", "comma-separated `names`: "+joinNames(allTargets)+", or all; the disk always runs (default: see -list)")
	workloads := flags.String("workloads", "*", "comma-separated `patterns`, such as 'first-*,untar'")
	rounds := flags.Int("rounds", 0, "timings of each workload on each target (default: see -list)")
	flags.Float64Var(&o.scale, "scale", 1, "multiplies the size of the trees, the I/O files and the branch switch")
	flags.StringVar(&o.work, "work", fmt.Sprintf("/var/tmp/guardfs-bench-%d", os.Getuid()), "`directory` on the disk to measure; inputs stay there between runs")
	flags.StringVar(&o.guardfs, "guardfs", "bin/guardfs", "the `binary` to measure")
	flags.DurationVar(&o.settle, "settle", 3*time.Second, "longest wait for an idle machine before a timing")
	flags.BoolVar(&o.root, "root", false, "when started as root, stay root instead of becoming nobody")
	flags.BoolVar(&o.list, "list", false, "print the selected workloads and exit")
	err := flags.Parse(args)
	if err != nil {
		return o, err
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("unexpected argument %q; see -help", flags.Arg(0))
	}
	if *rounds < 0 || !(o.scale >= 0.01 && o.scale <= 100) {
		return o, errors.New("give a positive -rounds, and a -scale from 0.01 to 100")
	}
	if o.work, err = filepath.Abs(o.work); err != nil {
		return o, err
	}
	if o.suites, err = pick(suites(o.scale), *suiteNames); err != nil {
		return o, err
	}
	var targets []target
	if *targetNames != "" {
		if targets, err = pick(allTargets, string(disk)+","+*targetNames); err != nil {
			return o, err
		}
	}
	o.suites, err = narrow(o.suites, strings.Split(*workloads, ","), targets, *rounds)
	return o, err
}

// pick returns the choices that a comma-separated list names, in their own order.
func pick[T fmt.Stringer](choices []T, list string) ([]T, error) {
	names := strings.Split(list, ",")
	for _, name := range names {
		if name != "all" && !slices.ContainsFunc(choices, func(c T) bool { return c.String() == name }) {
			return nil, fmt.Errorf("unknown name %q; choose from %s, or all", name, joinNames(choices))
		}
	}
	return slices.DeleteFunc(slices.Clone(choices), func(c T) bool {
		return !slices.Contains(names, "all") && !slices.Contains(names, c.String())
	}), nil
}

func joinNames[T fmt.Stringer](items []T) string {
	var names []string
	for _, item := range items {
		names = append(names, item.String())
	}
	return strings.Join(names, ", ")
}

// narrow keeps the workloads that match a pattern. Steps before one of them
// still run, unreported, so that it meets the same caches as in a full run.
func narrow(all []suite, patterns []string, targets []target, rounds int) ([]suite, error) {
	used := map[string]bool{}
	matches := func(name string) (found bool) {
		for _, pattern := range patterns {
			if ok, _ := path.Match(pattern, name); ok && name != "" {
				used[pattern], found = true, true
			}
		}
		return found
	}
	var kept []suite
	for _, s := range all {
		var scenarios []scenario
		for _, sc := range s.scenarios {
			end := 0
			for i := range sc.steps {
				if matches(sc.steps[i].name) {
					end = i + 1
				} else {
					sc.steps[i].name = ""
				}
			}
			sc.steps = sc.steps[:end]
			if targets != nil && !sc.fixedTargets {
				sc.targets = targets
			}
			if end > 0 {
				scenarios = append(scenarios, sc)
			}
		}
		if rounds > 0 {
			s.rounds = rounds
		}
		var operations []operation
		for _, op := range s.operations {
			if matches(op.name) {
				operations = append(operations, op)
			}
		}
		if s.scenarios, s.operations = scenarios, operations; len(scenarios)+len(operations) > 0 {
			kept = append(kept, s)
		}
	}
	for _, pattern := range patterns {
		if !used[pattern] {
			return nil, fmt.Errorf("no workload in these suites matches %q; see -suites all -list", pattern)
		}
	}
	return kept, nil
}

// leaveOut removes a target from every scenario, and reports whether any had it.
func leaveOut(selected []suite, unwanted target) (found bool) {
	for _, s := range selected {
		for i, sc := range s.scenarios {
			found = found || slices.Contains(sc.targets, unwanted)
			s.scenarios[i].targets = slices.DeleteFunc(slices.Clone(sc.targets), func(t target) bool { return t == unwanted })
		}
	}
	return found
}

func listWorkloads(w io.Writer, selected []suite) {
	for _, s := range selected {
		fmt.Fprintf(w, "%s (rounds: %d)\n", s.name, s.rounds)
		for _, sc := range s.scenarios {
			for _, name := range sc.workloads() {
				fmt.Fprintf(w, "  %-26s %s\n", name, joinNames(sc.targets))
			}
		}
		for _, op := range s.operations {
			fmt.Fprintf(w, "  %s\n", op.name)
		}
	}
}
