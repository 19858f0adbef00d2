package main

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestStatistics(t *testing.T) {
	if got := median([]int{90, 10, 20}); got != 20 {
		t.Errorf("median of three = %d", got)
	}
	if got := median([]int{90, 10, 40, 20}); got != 30 {
		t.Errorf("median of four = %d", got)
	}
	if got := geometricMean([]float64{0.5, 8, 2}); math.Abs(got-2) > 1e-9 {
		t.Errorf("geometric mean = %v", got)
	}
}

func TestOrderPutsEachTargetFirstOnce(t *testing.T) {
	for round, first := range allTargets {
		got := order(allTargets, round)
		if got[0] != first || !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(allTargets))) {
			t.Errorf("round %d: %v", round, got)
		}
	}
}

func TestVerify(t *testing.T) {
	r := newResults(suite{})
	if r.verify(stepID{}, guardfs, "b\nd\n") == nil {
		t.Error("an output passed with nothing to compare it with")
	}
	if err := r.verify(stepID{}, disk, "b\nd\n"); err != nil {
		t.Fatal(err)
	}
	if err := r.verify(stepID{}, guardfs, "d\nb\n"); err != nil {
		t.Errorf("another order: %v", err)
	}
	for out, want := range map[string]string{
		"":          "no output",
		"b\n":       `lacks the disk's line "d\n"`,
		"c\nd\n":    `lacks the disk's line "b\n"`,
		"a\nb\nd\n": `the disk's lacks: "a\n"`,
		"b\nd\nd\n": `the disk's lacks: "d\n"`,
	} {
		for _, who := range []target{disk, guardfs} {
			if err := r.verify(stepID{}, who, out); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s, %q: got %v, want %q", who, out, err, want)
			}
		}
	}
}

func TestSelectionKeepsEarlierStepsUnreported(t *testing.T) {
	opts, err := parseOptions([]string{"-workloads", "rm-*", "-targets", "guardfs", "-rounds", "2"})
	if err != nil {
		t.Fatal(err)
	}
	s := opts.suites[0]
	sc := s.scenarios[0]
	if s.rounds != 2 || len(s.scenarios) != 1 || len(sc.steps) != 2 ||
		!slices.Equal(sc.workloads(), []string{"rm-rf"}) || !slices.Equal(sc.targets, []target{disk, guardfs}) {
		t.Errorf("got %+v", s)
	}
	for _, flag := range []string{"-suites", "-targets", "-workloads"} {
		if _, err := parseOptions([]string{flag, "typo"}); err == nil {
			t.Errorf("%s typo was accepted", flag)
		}
	}
}

func TestMarkdown(t *testing.T) {
	r := newResults(suite{name: "core", rounds: 3, scenarios: []scenario{{
		targets: []target{disk, bindfs, loopback, guardfs},
		steps:   []step{{name: "a"}, {name: "b"}},
	}}})
	before := reading{status: status{Requests: map[string]uint64{"OPEN": 5, "INIT": 1}}, usage: usage{cpu: time.Millisecond}}
	after := reading{status: status{Requests: map[string]uint64{"OPEN": 7, "INIT": 1, "READ": 9}}, usage: usage{4 * time.Millisecond, 2048}}
	for c, times := range map[cell][]time.Duration{
		{"a", disk}: {10, 10, 10}, {"a", bindfs}: {40, 90, 30}, {"a", loopback}: {60, 60, 60}, {"a", guardfs}: {20, 20, 20},
		{"b", disk}: {10, 10, 10}, {"b", bindfs}: {80, 80, 80}, {"b", loopback}: {1, 1}, {"b", guardfs}: {10, 10, 10},
	} {
		for _, ms := range times {
			r.add(c.workload, c.target, sample{wall: ms * time.Millisecond}.charged(before, after))
		}
	}
	text := r.markdown(0)
	for _, want := range []string{
		"| 40.0 (30.0 to 90.0) |",
		"| a | 1.00 | 4.00 | 6.00 | 2.00 |",
		"| b | 1.00 | 8.00 | - | 1.00 |", // The loopback missed a round.
		"| geometric mean | **4.00** | 3.00 (1 of 2 workloads) |",
		"| 3.0 / 2 |",
		"| a | 11 | READ 9, OPEN 2 |",
		"began on a busy machine",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func TestEachOperationCanBeSelectedAndCanFail(t *testing.T) {
	for _, op := range operations() {
		opts, err := parseOptions([]string{"-suites", "commands", "-workloads", op.name})
		if err != nil || len(opts.suites[0].operations) != 1 {
			t.Errorf("%s is not one row: %v", op.name, err)
		}
		if want := new(project).expand(op.want); check("", want) == nil || check("junk\n", want) == nil {
			t.Errorf("%s accepts any output", op.name)
		}
	}
}

func TestComparison(t *testing.T) {
	r := newResults(suite{rounds: 2, operations: []operation{{name: "a"}, {name: "failed"}, {name: "once", once: true}}})
	for c, times := range map[cell][]time.Duration{
		{"a", "small"}: {1, 3}, {"a", "large"}: {5, 5}, {"failed", "small"}: {1, 1}, {"failed", "large"}: {1},
		{"once", "small"}: {2}, {"once", "large"}: {1},
	} {
		for _, ms := range times {
			r.add(c.workload, c.target, sample{wall: ms * time.Millisecond})
		}
	}
	if text := r.markdown(0); !strings.HasSuffix(text, "| a | 2.0 | 5.0 | 2.5 |\n| failed | - | - | - |\n| once | 2.0 | 1.0 | 0.5 |\n") {
		t.Error(text)
	}
}
