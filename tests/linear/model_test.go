package linear

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

// way is how a session reaches a file: by which name, and with which calls.
type way struct {
	File  string `json:"file"`
	Name  string `json:"name"`
	Route string `json:"route"`
}

// call is one line of a session's log. Times are those of CLOCK_MONOTONIC.
type call struct {
	way
	Session    int
	Start, End int64
	// Seen is what a read returned, or what a writer had last read.
	Seen string
	// Wrote is what an acknowledged write leaves in a file that held Seen.
	Wrote string
	// Record is the bytes given to a write, which no other write has.
	Record  string
	Refused bool
}

func (c call) String() string {
	text := fmt.Sprintf("%d..%d session %d, %s by %s:", c.Start/1000, c.End/1000, c.Session, c.Name, c.Route)
	switch {
	case c.Refused:
		return fmt.Sprintf("%s refused %q after %q", text, c.Record, c.Seen)
	case c.Wrote != "":
		return fmt.Sprintf("%s wrote %q after %q", text, c.Wrote, c.Seen)
	}
	return fmt.Sprintf("%s read %q", text, c.Seen)
}

const initial = "the first\n"

var register = porcupine.Model{
	Init: func() any { return initial },
	Step: func(state, input, _ any) (bool, any) {
		c := input.(call)
		if c.Wrote != "" {
			return state == c.Seen, c.Wrote
		}
		return state == c.Seen, state
	},
}

// check returns the verdict on one file's calls and, for an illegal history,
// the calls around the point that no order gets past.
func check(calls []call) (porcupine.CheckResult, string) {
	slices.SortFunc(calls, func(a, b call) int { return int(a.Start - b.Start) })
	for i := range calls {
		calls[i] = overtaking(calls[i], calls)
	}
	var history []porcupine.Operation
	for _, c := range calls {
		if binds(c, calls) {
			history = append(history, porcupine.Operation{ClientId: c.Session, Input: c, Call: c.Start, Return: c.End})
		}
	}
	verdict, info := porcupine.CheckOperationsVerbose(register, history, time.Minute)
	if verdict != porcupine.Illegal {
		return verdict, ""
	}
	var longest []porcupine.Operation
	for _, order := range slices.Concat(info.PartialLinearizationsOperations()...) {
		if len(order) > len(longest) {
			longest = order
		}
	}
	stuck := func(c call) bool {
		return binds(c, calls) && !slices.ContainsFunc(longest, func(op porcupine.Operation) bool { return op.Input == c })
	}
	first := slices.IndexFunc(calls, stuck)
	var text strings.Builder
	for _, c := range calls[max(0, first-12):min(len(calls), first+8)] {
		fmt.Fprintln(&text, map[bool]string{true: "!", false: " "}[stuck(c)], c)
	}
	return verdict, text.String()
}

// binds reports whether the call must have a place in the order.
func binds(c call, calls []call) bool {
	return !c.Refused && !torn(c, calls) && !glimpsed(c, calls)
}

// glimpsed reports whether c is the dirty read that docs/guarantees.md lists: it
// met the bytes of a write through a read-write descriptor while that was being
// judged. If the write was refused, the read began before the acknowledged write
// that made it stale had ended. A write made on a glimpse is judged like any other.
func glimpsed(c call, calls []call) bool {
	during := func(w call) bool { return w.Start < c.End && c.Start < w.End }
	return c.Wrote == "" && slices.ContainsFunc(calls, func(cached call) bool {
		if !cached.isCached() || !during(cached) {
			return false
		}
		return cached.Wrote != "" && cached.Wrote == c.Seen || cached.Refused && strings.Contains(c.Seen, cached.Record) &&
			slices.ContainsFunc(calls, func(w call) bool { return w.Wrote != "" && during(w) })
	})
}

func (c call) isCached() bool { return c.Route == "pwrite" || c.Route == "held to read too" }

// overtaking restates the other dirty read, and a write made on it: it met a write that was still
// sound, and then got ahead of it. Both are held to the version that the refused write was made on.
func overtaking(c call, calls []call) call {
	i := slices.IndexFunc(calls, func(cached call) bool {
		return cached.Refused && cached.isCached() && cached.Start < c.End && (c.Record != "" || c.Start < cached.End) &&
			c.Seen == cached.Record+cached.Seen[min(len(cached.Record), len(cached.Seen)):]
	})
	if i < 0 || glimpsed(c, calls) && c.Record == "" {
		return c
	}
	if c.Seen = calls[i].Seen; c.Wrote != "" && c.Route == "append" {
		c.Wrote = c.Seen + c.Record
	}
	return c
}

// torn reports whether c is a read that met a write in place, and returned no
// version at all, as it may on the disk. A write made on it is still illegal.
func torn(c call, calls []call) bool {
	return c.Wrote == "" && c.Seen != initial &&
		!slices.ContainsFunc(calls, func(w call) bool { return w.Refused && strings.Contains(c.Seen, w.Record) }) &&
		!slices.ContainsFunc(calls, func(w call) bool { return w.Wrote != "" && w.Wrote == c.Seen }) &&
		slices.ContainsFunc(calls, func(w call) bool {
			return w.Wrote != "" && w.Route != "rename" && w.Route != "exchange" && w.Start < c.End && c.Start < w.End
		})
}
