package blame

import (
	"slices"
	"strings"

	"guardfs/gate"
)

// step is the making of one version. Later ones have higher numbers, and the first has 0.
type step struct {
	Author
	number int
}

// line is one that the file has, or has had.
type line struct {
	text  string
	added *step
	// removed is nil while the file has the line. removedBefore outlasts a putting back.
	removed, removedBefore *step
	replaces               *replacement
	// committed is set if some commit is known to have had it. Whoever brings it back does new work.
	committed bool
	// superseded is set if it was replaced where it stood.
	superseded bool
}

// replacement is the lines that gave way to one or more new ones.
type replacement struct {
	old []*line
	// cosmetic is set if the new lines have the same letters and digits.
	cosmetic bool
}

func (l *line) key() string { return key(l.text) }

// weave is all of a file's lines, in an order that agrees with each version.
type weave []*line

// add weaves in the next version. With restores, it may put back what was set aside.
func (w *weave) add(texts []string, by *step, restores bool, inBase map[string]bool) {
	var places []int // of the live lines
	var live []*line
	for i, l := range *w {
		if l.removed == nil {
			places, live = append(places, i), append(live, l)
		}
	}
	places = append(places, len(*w))
	old, now := each(live, (*line).key), each(texts, key)
	hunks := diff(old, now)
	for i := range hunks {
		slide(hunks, i, live, old, now)
	}

	var lost map[string]*line
	if restores && len(hunks) > 0 {
		lost = w.lost()
	}
	movedFrom := moves(hunks, old, now)
	inserted, revived, done := map[int][]*line{}, map[*line]bool{}, pair{}
	for _, h := range append(hunks, hunk{Start: len(old), End: len(old), ReplStart: len(now), ReplEnd: len(now)}) {
		for ; done.a < h.Start; done = (pair{done.a + 1, done.b + 1}) {
			live[done.a].text = texts[done.b]
		}
		done = pair{h.End, h.ReplEnd}
		gone := live[h.Start:h.End]
		// A pop removes only lines that its stash put back. To replace other committed lines is to go back on a commit.
		reverts := slices.ContainsFunc(gone, func(l *line) bool { return l.removedBefore == nil && inBase[l.key()] })
		mayReturn := func(l *line) bool {
			return l != nil && l.removed != nil && !revived[l] && (inBase[l.key()] && (restores || l.added.number == 0) || restores && !reverts && !l.committed)
		}
		lines := w.takeBack(h, places, old, now, restores, mayReturn)
		for _, l := range lines {
			if l != nil {
				revived[l] = true
			}
		}
		for _, l := range gone {
			if l.removed = by; restores && l.removedBefore != nil {
				l.removed = l.removedBefore
			}
		}
		replaced := pairUp(gone, texts[h.ReplStart:h.ReplEnd])
		for i, text := range texts[h.ReplStart:h.ReplEnd] {
			if l := lost[key(text)]; lines[i] == nil && mayReturn(l) {
				lines[i], revived[l] = l, true
			} else if lines[i] == nil {
				lines[i] = &line{added: by, replaces: replaced[i]}
				if from, moved := movedFrom[h.ReplStart+i]; moved && (replaced[i] == nil || !slices.Contains(replaced[i].old, live[from])) {
					lines[i].replaces = &replacement{old: live[from : from+1], cosmetic: true}
				} else if replaced[i] != nil && !replaced[i].old[0].superseded {
					for _, l := range replaced[i].old {
						l.superseded = true
					}
				}
			}
			lines[i].text = text
		}
		// New lines come straight after those that they replace, and else before the next live one.
		at := places[h.End]
		if len(gone) > 0 {
			at = places[h.End-1] + 1
		}
		inserted[at] = append(inserted[at], lines...)
	}
	next := make(weave, 0, len(*w)+len(texts)-len(live)/2)
	for i, l := range *w {
		if next = append(next, inserted[i]...); !revived[l] {
			next = append(next, l)
		}
	}
	for l := range revived {
		l.removed, l.removedBefore, l.superseded = nil, l.removed, false
	}
	*w = append(next, inserted[len(*w)]...)
}

// moves returns where each line that has only moved, as in a sorted list, came from. Those that
// their gists tell apart are found first, and bring along the lines around them.
func moves(hunks []hunk, old, now []string) map[int]int {
	const several = -1
	gone, added, byGist := map[int]bool{}, map[int]bool{}, map[string]int{"": several}
	for _, h := range hunks {
		for i := h.Start; i < h.End; i++ {
			text, at := gist(old[i]), i
			if _, again := byGist[text]; again {
				at = several
			}
			gone[i], byGist[text] = true, at
		}
		for j := h.ReplStart; j < h.ReplEnd; j++ {
			added[j] = true
		}
	}
	from := map[int]int{}
	take := func(i, j int) { from[j], gone[i], added[j] = i, false, false }
	for _, h := range hunks {
		for j := h.ReplStart; j < h.ReplEnd && len(gone) > 0; j++ {
			i, found := byGist[gist(now[j])]
			if !found || !gone[i] || !added[j] {
				continue
			}
			take(i, j)
			for _, step := range [...]int{1, -1} {
				for a, b := i+step, j+step; gone[a] && added[b] && old[a] == now[b]; a, b = a+step, b+step {
					take(a, b)
				}
			}
		}
	}
	return from
}

// noteCommitted marks what a committed version tells of its lines, of the first version's, and of those that git brought.
func (w weave) noteCommitted() {
	has := map[string]bool{}
	for _, l := range w {
		if l.removed == nil {
			l.committed, has[l.key()] = true, true
		}
	}
	for _, l := range w {
		// One that an edit took away before this commit was most likely in the commit before.
		found := l.added.number == 0 && l.added.Kind != Moved || l.added.Kind == Restored
		l.committed = l.committed || found && (has[l.key()] || l.removed.Kind != Restored)
	}
}

// maxSlide bounds the search among many equal lines.
const maxSlide = 100

// slide moves a pure insertion or removal along equal lines: to where it cuts fewest
// blocks that were added as one, and else to where it starts or ends with a blank line.
func slide(hunks []hunk, n int, live []*line, old, now []string) {
	h, low, high := hunks[n], 0, len(old)
	if h.Start < h.End && h.ReplStart < h.ReplEnd {
		return
	}
	if n > 0 {
		low = hunks[n-1].End
	}
	if n+1 < len(hunks) {
		high = hunks[n+1].Start
	}
	slid := func(by int) hunk { return moved(h, by, by) }
	cost := func(h hunk) (cost int) {
		for _, i := range [...]int{h.Start, h.End} {
			if i > 0 && i < len(live) && live[i-1].added == live[i].added && live[i].added.number > 0 {
				cost += 3
			}
		}
		lines := old[h.Start:h.End]
		if len(lines) == 0 {
			lines = now[h.ReplStart:h.ReplEnd]
		}
		switch {
		case strings.TrimSpace(lines[0]) == "":
			return cost
		case strings.TrimSpace(lines[len(lines)-1]) == "":
			return cost + 1
		}
		return cost + 2
	}
	consider := func(h hunk) {
		if cost(h) < cost(hunks[n]) {
			hunks[n] = h
		}
	}
	for by := -1; by > -maxSlide && slid(by).Start >= low && old[slid(by).End] == now[slid(by).ReplEnd]; by-- {
		consider(slid(by))
	}
	for by := 1; by < maxSlide && slid(by).End <= high && old[slid(by-1).Start] == now[slid(by-1).ReplStart]; by++ {
		consider(slid(by))
	}
}

// takeBack returns, for each line that a hunk adds, the removed one that it puts
// back, or nil. Most of the hunk must be such lines, or a new block would take an
// old one's closing brace. Unless it restores, all must be.
func (w weave) takeBack(h hunk, places []int, old, now []string, restores bool, mayReturn func(*line) bool) []*line {
	added := now[h.ReplStart:h.ReplEnd]
	has := make(map[string]bool, len(added))
	for _, text := range added {
		has[text] = true
	}
	// The hunk may have slid past lines that are like its own.
	from, to := h.Start, h.End
	for from > max(0, h.Start-len(added)) && has[old[from-1]] {
		from--
	}
	for to < min(len(old), h.End+len(added)) && has[old[to]] {
		to++
	}
	first := 0
	if from > 0 {
		first = places[from-1]
	}
	removed := map[string][]*line{}
	for _, l := range w[first:places[to]] {
		if has[l.key()] && mayReturn(l) {
			removed[l.key()] = append(removed[l.key()], l)
		}
	}
	lines, found, total := make([]*line, len(added)), 0, 0
	for i, text := range slices.Backward(added) {
		if total += len(text); len(removed[text]) > 0 {
			last := len(removed[text]) - 1
			lines[i], removed[text], found = removed[text][last], removed[text][:last], found+len(text)
		}
	}
	if found < total && (!restores || 2*found < total) {
		clear(lines)
	}
	return lines
}

// lost returns the removed lines that can be known again anywhere, as between the marks of a conflict.
func (w weave) lost() map[string]*line {
	lines := map[string]*line{}
	for _, l := range w {
		if _, again := lines[l.key()]; again || l.removed == nil || gist(l.text) == "" {
			lines[l.key()] = nil
		} else {
			lines[l.key()] = l
		}
	}
	return lines
}

// pairUp says what each new line of a hunk replaces.
func pairUp(gone []*line, texts []string) []*replacement {
	replaced := make([]*replacement, len(texts))
	if len(gone) == 0 {
		return replaced
	}
	old, now := each(gone, func(l *line) string { return gist(l.text) }), each(texts, gist)
	one := func(i, j int) { replaced[j] = &replacement{gone[i : i+1], old[i] == now[j]} }
	matches(old, now, one, func(h hunk) {
		switch {
		case h.End-h.Start == h.ReplEnd-h.ReplStart:
			for n := range h.End - h.Start {
				one(h.Start+n, h.ReplStart+n)
			}
		case h.Start < h.End:
			all := &replacement{gone[h.Start:h.End], strings.Join(old[h.Start:h.End], "") == strings.Join(now[h.ReplStart:h.ReplEnd], "")}
			for j := h.ReplStart; j < h.ReplEnd; j++ {
				replaced[j] = all
			}
		}
	})
	return replaced
}

// Author is who made a version, and how.
type Author struct {
	gate.Owner
	Kind Kind
}

// Kind is how a version was made.
type Kind uint8

// The kinds.
const (
	Edited Kind = iota
	// Restored may put back what was set aside, as git does.
	Restored
	// Built is build output, which is nobody's work.
	Built
	// Moved is committed content at a new path. It is the mover's work, until someone changes it.
	Moved
)
