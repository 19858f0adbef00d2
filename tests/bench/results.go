package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// reading is a daemon's running totals.
type reading struct {
	status
	usage
	// settled says that the machine was idle when they were taken.
	settled bool
}

// sample is one run of a step on one target.
type sample struct {
	usage
	wall     time.Duration
	output   string
	requests map[string]uint64
	settled  bool
}

// charged adds what the daemon did between two readings.
func (s sample) charged(before, after reading) sample {
	s.usage = usage{cpu: after.cpu - before.cpu, peakKiB: after.peakKiB}
	s.settled = before.settled
	s.requests = map[string]uint64{}
	for opcode, n := range after.Requests {
		s.requests[opcode] = n - before.Requests[opcode]
	}
	return s
}

type stepID struct{ scenario, step int }

type cell struct {
	workload string
	target   target
}

type results struct {
	suite   suite
	samples map[cell][]sample
	// expected holds the disk's first output of each step, as sorted lines.
	expected map[stepID][]string
	failures []string
}

func newResults(s suite) *results {
	return &results{suite: s, samples: map[cell][]sample{}, expected: map[stepID][]string{}}
}

func (r *results) add(workload string, t target, s sample) {
	if workload != "" {
		s.output = ""
		r.samples[cell{workload, t}] = append(r.samples[cell{workload, t}], s)
	}
}

// verify compares a step's output with the disk's. The order of lines is free,
// since directory order and rg's threads change it.
func (r *results) verify(id stepID, t target, out string) error {
	got := slices.Sorted(strings.Lines(out))
	if len(got) == 0 {
		return errors.New("no output to check")
	}
	if t == disk && r.expected[id] == nil {
		r.expected[id] = got
	}
	want := r.expected[id]
	if want == nil {
		return errors.New("no output from the disk to check against")
	}
	for i := range max(len(want), len(got)) {
		switch {
		case i == len(got) || i < len(want) && want[i] < got[i]:
			return fmt.Errorf("the output lacks the disk's line %q", want[i])
		case i == len(want) || want[i] > got[i]:
			return fmt.Errorf("the output has a line that the disk's lacks: %q", got[i])
		}
	}
	return nil
}
