package server

import (
	"bytes"

	"github.com/aymanbagabas/go-udiff"

	"guardfs/internal/api"
)

// maxCompared is the most that is compared of each side, from the first line
// that differs to the last.
const maxCompared = 1 << 20

// diff returns a unified diff. It is not ok for too large a change, or one that
// is not text. Only the lines around the change are split and compared, so a
// small edit of a large file stays cheap.
func diff(path api.Path, before, after []byte) (text string, ok bool) {
	head := commonPrefix(before, after)
	if head == len(before) && head == len(after) {
		return "", true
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
	from, to := before[head:len(before)-tail], after[head:len(after)-tail]
	if max(len(from), len(to)) > maxCompared || !api.IsText(from) || !api.IsText(to) {
		return "", false
	}
	old := string(from)
	unified, err := udiff.ToUnifiedDiff(("a/" + path).String(), ("b/" + path).String(), old, udiff.Lines(old, string(to)), udiff.DefaultContextLines)
	skipped := bytes.Count(before[:head], []byte("\n"))
	for _, hunk := range unified.Hunks {
		hunk.FromLine += skipped
		hunk.ToLine += skipped
	}
	return unified.String(), err == nil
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
