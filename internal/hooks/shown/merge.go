package shown

import (
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

const (
	// contextLines is how far a change is widened to make it unique in its file.
	contextLines = 3
)

// Merge returns what a reader knows of a file who had seen old, and is now shown
// this much of current: old, with each change whose lines are in the text.
func (t Text) Merge(old, current []byte) []byte {
	if t.HasAll(current) {
		return current
	}
	before, after := string(old), string(current)
	edits := udiff.Lines(before, after)
	whole, shift, tries := squeeze(after), 0, 0
	var known []udiff.Edit
	for _, edit := range joinAdjacent(edits) {
		start := edit.Start + shift
		shift += len(edit.New) - (edit.End - edit.Start)
		above, below := after[:start], after[start+len(edit.New):]
		// Most changes are nowhere near the text, and cost no search.
		if near := [...]string{firstLines(edit.New, 1), lastLines(edit.New, 1), lastLines(above, 1), firstLines(below, 1)}; tries == maxTries ||
			!slices.ContainsFunc(near[:], func(line string) bool { return line != "" && t.lines[line] }) {
			continue
		}
		if tries++; t.hasChange(whole, change{above: above, added: edit.New, below: below}, before[edit.Start:edit.End]) {
			known = append(known, edit)
		} else {
			known = append(known, t.ends(whole, edit)...)
		}
	}
	merged, err := udiff.ApplyBytes(old, known)
	if err != nil {
		return old
	}
	return merged
}

// ends returns the lines at either end of a long change that the text has, as
// additions. The next window can then go on from there.
func (t Text) ends(whole string, edit udiff.Edit) (parts []udiff.Edit) {
	lines := slices.Collect(strings.Lines(edit.New))
	first := slices.IndexFunc(lines, t.lacks)
	if first < 0 {
		return nil
	}
	last := len(lines)
	for !t.lacks(lines[last-1]) {
		last--
	}
	for i, run := range [...][]string{lines[:first], lines[last:]} {
		at, text := [...]int{edit.Start, edit.End}[i], strings.Join(run, "")
		if len(run) >= excerptLines && t.hasChange(whole, change{added: text}, "") {
			parts = append(parts, udiff.Edit{Start: at, End: at, New: text})
		}
	}
	return parts
}

func (t Text) lacks(line string) bool {
	squeezed := squeeze(line)
	return squeezed != "" && !t.lines[squeezed]
}

// joinAdjacent makes one change of a removal and the addition that replaces it.
func joinAdjacent(edits []udiff.Edit) (joined []udiff.Edit) {
	for _, edit := range edits {
		if last := len(joined) - 1; last >= 0 && joined[last].End == edit.Start {
			joined[last].End, joined[last].New = edit.End, joined[last].New+edit.New
		} else {
			joined = append(joined, edit)
		}
	}
	return joined
}

// change is added lines in their file, with a number of lines up and down from them.
type change struct {
	above, added, below string
	up, down            int
}

func (c change) place() string {
	return lastLines(c.above, c.up) + c.added + firstLines(c.below, c.down)
}

// hasChange reports whether the text has the added lines, with as much around them
// as tells them from any others in the file. A removal takes the lines on both sides.
func (t Text) hasChange(whole string, c change, removed string) bool {
	for line := range strings.Lines(c.added) {
		if t.lacks(line) {
			return false
		}
	}
	c.added = squeeze(c.added)
	least := 0
	if c.added == "" {
		if least = 1; !t.showsEdge(c, removed) {
			return false
		}
	}
	for c.up = least; c.up <= contextLines; c.up++ {
		for c.down = least; c.down <= contextLines; c.down++ {
			place := c.place()
			if place != "" && t.has(place) && strings.Index(whole, place) == strings.LastIndex(whole, place) && t.isOwn(c) {
				return true
			}
		}
	}
	return false
}

// firstLines returns the first n lines that are not blank, squeezed.
func firstLines(text string, n int) (lines string) {
	for line := range strings.Lines(text) {
		if n == 0 {
			break
		} else if squeezed := squeeze(line); squeezed != "" {
			lines, n = lines+squeezed, n-1
		}
	}
	return lines
}

func lastLines(text string, n int) (lines string) {
	for n > 0 && text != "" {
		start := strings.LastIndexByte(text[:len(text)-1], '\n') + 1
		if squeezed := squeeze(text[start:]); squeezed != "" {
			lines, n = squeezed+lines, n-1
		}
		text = text[:start]
	}
	return lines
}
