package overwrite

import (
	"bytes"
	"iter"
	"slices"
)

const (
	// leastKept is the share of a file's phrases below which nothing is an edit.
	leastKept = 0.1
	// overlap is what an edit reaches when the share of the old phrases that is
	// kept is added to the share of the new ones that is old. So a file may grow
	// or shrink a lot, but not both.
	overlap = 0.6
	// In a small file a few customary lines are a large share, so it needs more.
	small, smallOverlap = 512, 0.8
	// tiny is the size of a file that may hold only a version or a counter.
	tiny = 64
)

// KeepsLittle reports whether next, written over current by someone who has
// not seen it, keeps so little that it is a replacement and not an edit.
func KeepsLittle(current, next []byte) bool {
	current, next = bytes.TrimSpace(current), bytes.TrimSpace(next)
	if body := withoutNotice(current); len(body) > 0 {
		// Every file of the project has the notice, so keeping it proves nothing.
		current, next = body, withoutNotice(next)
	}
	if 2*commonEnds(current, next) >= len(current) || onlyNumbersDiffer(current, next) {
		return false
	}
	offered, written := counts{}, 0
	for phrase, size := range phrases(next) {
		offered[phrase]++
		written += size
	}
	var kept share
	for phrase, size := range phrases(current) {
		kept.add(float64(size), 1, offered[phrase])
		offered.take(phrase)
	}
	needed := overlap
	if len(current) <= small {
		needed = smallOverlap
	}
	return !kept.reaches(leastKept) || kept.part/kept.whole+kept.part/float64(written) < needed
}

// phrases yields each word with the one before it, and the word's size. Single
// words are common to unrelated files; lines do not survive a reformatting.
func phrases(content []byte) iter.Seq2[digest, int] {
	return func(yield func(digest, int) bool) {
		var previous digest
		for word := range words(content) {
			d := digestOf(word)
			if !yield(previous.then(d), len(word)) {
				return
			}
			previous = d
		}
	}
}

// withoutNotice drops the comment at the top of content, up to the first empty
// line, if it speaks of a copyright or licence.
func withoutNotice(content []byte) []byte {
	size := 0
	for line := range bytes.Lines(content) {
		text := bytes.TrimSpace(line)
		if len(text) == 0 || bytes.IndexByte([]byte("/*#;-"), text[0]) < 0 {
			break
		}
		size += len(line)
	}
	if top := bytes.ToLower(content[:size]); bytes.Contains(top, []byte("copyright")) || bytes.Contains(top, []byte("license")) {
		return bytes.TrimSpace(content[size:])
	}
	return content
}

// commonEnds returns how many bytes a and b share at their starts and ends.
func commonEnds(a, b []byte) int {
	limit := min(len(a), len(b))
	head, tail := 0, 0
	for head < limit && a[head] == b[head] {
		head++
	}
	for head+tail < limit && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	return head + tail
}

// onlyNumbersDiffer recognises the edit of a tiny file, such as 1.9.9 to
// 2.0.0, that keeps nothing but its form.
func onlyNumbersDiffer(a, b []byte) bool {
	return max(len(a), len(b)) <= tiny && bytes.Equal(withoutNumbers(a), withoutNumbers(b))
}

func withoutNumbers(text []byte) []byte {
	text = bytes.Clone(text)
	for i, b := range text {
		if isDigit(b) {
			text[i] = '0'
		}
	}
	return slices.CompactFunc(text, func(a, b byte) bool { return a == '0' && b == '0' })
}
