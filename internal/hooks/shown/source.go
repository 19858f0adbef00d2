package shown

import "strings"

// Edges are the start and the end of a file.
type Edges uint8

// The edges.
const (
	Start Edges = 1 << iota
	End
)

// maxWidening is how many lines on each side may tell a change from another file's.
const maxWidening = 128

// Rival is another file that the same call read. Some of the text may be its own.
type Rival struct {
	Path     string
	squeezed string
}

// Rival prepares a file's content. It reports false if the text has none of it.
func (t Text) Rival(path string, content []byte) (Rival, bool) {
	if !t.HasLine(content) {
		return Rival{}, false
	}
	return Rival{path, squeeze(string(content))}, true
}

// Excerpt returns the text as a part of one file. It is known to reach only those
// edges, and is no evidence where a rival explains it too.
func (t Text) Excerpt(reaches Edges, rivals []Rival) Text {
	t.short, t.rivals = (Start|End)&^reaches, rivals
	return t
}

func (t Text) inRivals(squeezed string) (count int) {
	for _, r := range t.rivals {
		count += strings.Count(r.squeezed, squeezed)
	}
	return count
}

// outnumbersRivals reports whether the text has more copies than the rivals could have supplied.
func (t Text) outnumbersRivals(squeezed string) bool {
	count := t.inRivals(squeezed)
	return squeezed == "" || count == 0 || max(strings.Count(t.forms[0], squeezed), strings.Count(t.forms[1], squeezed)) > count
}

// isOwn reports whether the text has a change in this file, and not only the same one in a rival.
func (t Text) isOwn(c change) bool {
	if t.inRivals(c.place()) == 0 {
		return true
	}
	// A rival's copy may reach further on one side than this file's does.
	for _, wide := range [...]change{t.widen(t.widen(c, Start), End), t.widen(t.widen(c, End), Start)} {
		if t.inRivals(wide.place()) == 0 || wide.up+wide.down >= contextLines && t.outnumbersRivals(wide.place()) {
			return true
		}
	}
	return false
}

// widen takes in as many lines towards an edge as the text has.
func (t Text) widen(c change, towards Edges) change {
	for step := maxWidening / 2; step > 0; step /= 2 {
		wider := c
		if towards == Start {
			wider.up += step
		} else {
			wider.down += step
		}
		if place := wider.place(); place != c.place() && t.has(place) {
			c = wider
		}
	}
	return c
}

// showsEdge reports whether the text shows that nothing is left beyond a removal
// at the file's start or end. Any other removal lies between two lines.
func (t Text) showsEdge(c change, removed string) bool {
	first := firstLines(c.below, 1)
	atStart := t.short&Start != 0 && lastLines(c.above, 1) == "" && !t.firsts[first]
	if atEnd := t.short&End != 0 && first == ""; !atStart && !atEnd {
		return true
	}
	for line := range strings.Lines(removed) {
		if line = squeeze(line); line != "" && !t.removed[line] {
			return false
		}
	}
	return true
}
