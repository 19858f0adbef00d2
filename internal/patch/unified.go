package patch

import (
	"bytes"

	"github.com/aymanbagabas/go-udiff"
)

// Excerpt is the part of two contents that a diff needs: from the first line
// that differs to the last, and their context. Only that is split and compared,
// so a small edit of a large file stays cheap.
type Excerpt struct {
	Before, After []byte
	// skipped counts the lines that precede it.
	skipped int
}

// Changed returns the excerpt of a change. It is empty if there is none.
func Changed(before, after []byte) Excerpt {
	head := commonPrefix(before, after)
	if head == len(before) && head == len(after) {
		return Excerpt{}
	}
	tail := commonSuffix(before[head:], after[head:])
	// Widen it to whole lines, and by those of the context.
	for range udiff.DefaultContextLines + 1 {
		head = max(bytes.LastIndexByte(before[:head], '\n'), 0)
		_, rest, _ := bytes.Cut(before[len(before)-tail:], []byte("\n"))
		tail = len(rest)
	}
	if head > 0 {
		head++
	}
	return Excerpt{before[head : len(before)-tail], after[head : len(after)-tail], bytes.Count(before[:head], []byte("\n"))}
}

// Unified returns the unified diff, with these labels for its two sides.
func (e Excerpt) Unified(from, to string) string {
	old := string(e.Before)
	// It fails only for edits that do not fit the text.
	unified, _ := udiff.ToUnifiedDiff(from, to, old, udiff.Lines(old, string(e.After)), udiff.DefaultContextLines)
	for _, hunk := range unified.Hunks {
		hunk.FromLine += e.skipped
		hunk.ToLine += e.skipped
	}
	return unified.String()
}

// compareBlock is how much is compared at once, which is far faster than by byte.
const compareBlock = 1024

func commonPrefix(a, b []byte) (n int) {
	for _, step := range [...]int{compareBlock, 1} {
		for n+step <= min(len(a), len(b)) && bytes.Equal(a[n:n+step], b[n:n+step]) {
			n += step
		}
	}
	return n
}

func commonSuffix(a, b []byte) (n int) {
	for _, step := range [...]int{compareBlock, 1} {
		for n+step <= min(len(a), len(b)) && bytes.Equal(a[len(a)-n-step:len(a)-n], b[len(b)-n-step:len(b)-n]) {
			n += step
		}
	}
	return n
}
