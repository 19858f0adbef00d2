package blame

import (
	"slices"
	"strings"
	"unicode"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// hunk replaces a[Start:End] by b[ReplStart:ReplEnd].
type hunk = lcs.Diff

// diff cuts at the lines that each side has once, since lcs gives up after a hundred edits.
func diff(a, b []string) (hunks []hunk) {
	head, tail := 0, 0
	for head < min(len(a), len(b)) && a[head] == b[head] {
		head++
	}
	for head+tail < min(len(a), len(b)) && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	a, b = a[head:len(a)-tail], b[head:len(b)-tail]
	if len(a)+len(b) == 0 {
		return nil
	} else if len(a) == 0 || len(b) == 0 {
		return []hunk{moved(hunk{End: len(a), ReplEnd: len(b)}, head, head)}
	}
	cuts := anchors(a, b)
	if cuts == nil {
		hunks = lcs.DiffLines(a, b)
	} else {
		var from pair
		for _, to := range append(cuts, pair{len(a), len(b)}) {
			for _, h := range diff(a[from.a:to.a], b[from.b:to.b]) {
				hunks = append(hunks, moved(h, from.a, from.b))
			}
			from = pair{to.a + 1, to.b + 1}
		}
	}
	for i, h := range hunks {
		hunks[i] = moved(h, head, head)
	}
	return hunks
}

func moved(h hunk, inA, inB int) hunk {
	return hunk{Start: h.Start + inA, End: h.End + inA, ReplStart: h.ReplStart + inB, ReplEnd: h.ReplEnd + inB}
}

// pair is a line's place on each side.
type pair struct{ a, b int }

// anchors returns the longest run, in order on both sides, of lines that each has once.
func anchors(a, b []string) (run []pair) {
	const several = -1
	once := func(lines []string) map[string]int {
		places := make(map[string]int, len(lines))
		for i, text := range lines {
			if _, again := places[text]; again {
				i = several
			}
			places[text] = i
		}
		return places
	}
	inA, inB := once(a), once(b)
	type link struct {
		pair
		before *link
	}
	var ends []*link // the run of each length that ends earliest
	for i, text := range a {
		j, ok := inB[text]
		if !ok || j == several || inA[text] == several || gist(text) == "" {
			continue
		}
		n, _ := slices.BinarySearchFunc(ends, j, func(end *link, j int) int { return end.b - j })
		next := &link{pair: pair{i, j}}
		if n > 0 {
			next.before = ends[n-1]
		}
		if n == len(ends) {
			ends = append(ends, nil)
		}
		ends[n] = next
	}
	if len(ends) > 0 {
		for l := ends[len(ends)-1]; l != nil; l = l.before {
			run = append(run, l.pair)
		}
	}
	slices.Reverse(run)
	return run
}

// matches calls each for the lines that a and b share, and gap for what lies between.
func matches(a, b []string, each func(i, j int), gap func(hunk)) {
	var at pair
	for _, h := range append(diff(a, b), hunk{Start: len(a), End: len(a), ReplStart: len(b), ReplEnd: len(b)}) {
		for ; at.a < h.Start; at = (pair{at.a + 1, at.b + 1}) {
			each(at.a, at.b)
		}
		if at = (pair{h.End, h.ReplEnd}); h.Start < h.End || h.ReplStart < h.ReplEnd {
			gap(h)
		}
	}
}

// gist is what a formatter leaves of a text: its letters, in one case, and its digits.
func gist(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, text)
}

// key is a line as it is compared. git may check out CRLF where a commit has LF.
func key(text string) string {
	if rest, ok := strings.CutSuffix(text, "\r\n"); ok {
		return rest + "\n"
	}
	return text
}

func each[T any](items []T, text func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return texts
}

func keysOf(lines []string) map[string]bool {
	keys := make(map[string]bool, len(lines))
	for _, text := range lines {
		keys[key(text)] = true
	}
	return keys
}
