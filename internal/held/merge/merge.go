// Package merge joins two changes to one version of a settings file.
package merge

import (
	"bytes"
	"maps"
	"slices"

	"guardfs/internal/held/keys"
)

// Files returns ours with the change from base to theirs. JSON objects are joined
// by key, and other text by lines. Where the two changes clash, ours wins and
// clean is false.
func Files(base, ours, theirs []byte) (merged []byte, clean bool) {
	switch {
	case bytes.Equal(base, theirs) || bytes.Equal(ours, theirs):
		return ours, true
	case bytes.Equal(base, ours):
		return theirs, true
	case keys.Parse(ours) != nil && keys.Parse(theirs) != nil:
		return values(base, ours, theirs)
	}
	return lines(base, ours, theirs)
}

// values takes nil for a key that is missing.
func values(base, ours, theirs []byte) ([]byte, bool) {
	switch {
	case keys.Equal(base, theirs) || keys.Equal(ours, theirs):
		return ours, true
	case keys.Equal(base, ours):
		return theirs, true
	}
	if our, their := keys.ParseList(ours), keys.ParseList(theirs); our != nil && their != nil {
		return lists(keys.ParseList(base), our, their).Encode(), true
	}
	old, our, their := keys.Parse(base), keys.Parse(ours), keys.Parse(theirs)
	if our == nil || their == nil {
		return ours, false
	}
	merged, clean := maps.Clone(their), true
	maps.Copy(merged, our)
	for name := range merged {
		value, joined := values(old[name], our[name], their[name])
		if merged[name], clean = value, clean && joined; value == nil {
			delete(merged, name)
		}
	}
	return merged.Encode(), clean
}

// lists takes lists for sets, as lists of permissions are.
func lists(base, ours, theirs keys.List) keys.List {
	merged := keys.List{}
	for _, item := range ours {
		if theirs.Has(item) || !base.Has(item) {
			merged = append(merged, item)
		}
	}
	for _, item := range theirs {
		if !ours.Has(item) && !base.Has(item) {
			merged = append(merged, item)
		}
	}
	return merged
}

// hunk replaces the lines from start up to end.
type hunk struct {
	start, end int
	lines      [][]byte
}

// change returns the one hunk that spans all differences.
func change(base [][]byte, text []byte) hunk {
	h := hunk{end: len(base), lines: slices.Collect(bytes.Lines(text))}
	for h.start < h.end && len(h.lines) > 0 && bytes.Equal(base[h.start], h.lines[0]) {
		h.start, h.lines = h.start+1, h.lines[1:]
	}
	for h.start < h.end && len(h.lines) > 0 && bytes.Equal(base[h.end-1], h.lines[len(h.lines)-1]) {
		h.end, h.lines = h.end-1, h.lines[:len(h.lines)-1]
	}
	return h
}

func lines(base, ours, theirs []byte) ([]byte, bool) {
	old := slices.Collect(bytes.Lines(base))
	first, second := change(old, theirs), change(old, ours)
	if first.end > second.start {
		first, second = second, first
	}
	// Two lines added in one place may set one key twice. At the end they are most likely two rules.
	samePlace := first.start == second.end && first.start < len(old)
	unfinished := len(first.lines) > 0 && !bytes.HasSuffix(first.lines[len(first.lines)-1], []byte("\n"))
	if first.end > second.start || samePlace || unfinished {
		return ours, false
	}
	return bytes.Join(slices.Concat(old[:first.start], first.lines, old[first.end:second.start], second.lines, old[second.end:]), nil), true
}
