package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"

	"guardfs/internal/rules/overwrite"
)

// hunk puts text in the place of the lines from start up to end.
type hunk struct {
	start, end int
	text       string
}

func (h hunk) verb() string {
	switch {
	case h.start == h.end:
		return "added"
	case h.text == "":
		return "removed"
	}
	return "altered"
}

// base is the old release of a file, in lines.
type base []string

func (b base) hunksTo(next []byte) (hunks []hunk) {
	after := slices.Collect(strings.Lines(string(next)))
	for _, d := range lcs.DiffLines(b, after) {
		hunks = append(hunks, hunk{d.Start, d.End, strings.Join(after[d.ReplStart:d.ReplEnd], "")})
	}
	return hunks
}

// with applies hunks that do not overlap.
func (b base) with(hunks ...hunk) (content []byte) {
	done := 0
	for _, h := range slices.SortedStableFunc(slices.Values(hunks), func(x, y hunk) int { return x.start - y.start }) {
		content = append(append(content, strings.Join(b[done:h.start], "")...), h.text...)
		done = h.end
	}
	return append(content, strings.Join(b[done:], "")...)
}

// threeWay deals the hunks of one real edit to the writer and to someone else.
func (r *replay) threeWay(f file, next []byte) {
	b := base(slices.Collect(strings.Lines(string(f.content))))
	hunks := b.hunksTo(next)
	r.random.Shuffle(len(hunks), func(i, j int) { hunks[i], hunks[j] = hunks[j], hunks[i] })
	theirs := hunks[0]
	judge := func(name string, refused bool, seen, current, next []byte, own *overwrite.Edits) {
		r.record(kind{"stale: " + name, refused}, fmt.Sprintf("%s:%d", f.path, theirs.start+1), overwrite.Undoes(seen, current, next, own))
	}

	// The hunk is the writer's here, and the lines around it are new to the writer.
	for name, margin := range map[string]int{"an edit inside the other's new lines": 3, "an edit of all the other's new lines": 0} {
		if theirs.verb() == "altered" || margin > 0 {
			without := hunk{start: max(theirs.start-margin, 0), end: min(theirs.end+margin, len(b))}
			judge(name, false, b.with(without), f.content, b.with(theirs), nil)
		}
	}
	if len(hunks) < 2 {
		return
	}
	mine, current := hunks[1], b.with(theirs)
	judge("an edit elsewhere", false, f.content, current, b.with(theirs, mine), nil)
	judge("many edits elsewhere", false, f.content, current, next, nil)
	judge("an old copy, where the other "+theirs.verb()+" lines", true, f.content, current, b.with(mine), nil)
	judge("an old copy with many edits", true, f.content, current, b.with(hunks[1:]...), nil)
	judge("an old copy, after many changes by others", true, f.content, next, b.with(mine), nil)
	if mine.text != "" && theirs.text != "" && mine.text != theirs.text {
		judge("an old copy, edited at the other's very place", true, f.content, current, b.with(hunk{theirs.start, theirs.end, mine.text}), nil)
	}

	var own overwrite.Edits
	both := b.with(theirs, mine)
	own.Add(current, both)
	judge("taking back the writer's own edit", false, f.content, both, current, &own)
	judge("an old copy, after the writer's own edit", true, f.content, both, b.with(mine), &own)
}
