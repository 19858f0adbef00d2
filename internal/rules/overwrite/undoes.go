package overwrite

import (
	"bytes"
	"slices"
	"sync"
)

// The shares of someone else's change at one place that an old copy takes back.
const (
	// restoredLines is a share of the lines that they removed.
	restoredLines = 0.5
	// droppedLines is a share of the lines that they added.
	droppedLines = 0.5
	// droppedWords is a share of the words that they brought. It is above a
	// half, so that a new setting's value can be edited.
	droppedWords = 0.55
)

// Undoes reports whether next takes back a change that someone else made
// between seen and current. own may be nil.
func Undoes(seen, current, next []byte, own *Edits) bool {
	regions, credit := align(seen, current, next), own.since(seen)
	regions = slices.DeleteFunc(regions, func(r region) bool { return bytes.Equal(r.seen, r.current) || own.none() && !r.rewritten() })
	slices.SortStableFunc(regions, func(a, b region) int { return credit.rank(a) - credit.rank(b) })
	vocabulary := sync.OnceValue(func() counts { return count(words(seen)) })
	for _, r := range regions {
		removed, added := credit.theirs(r)
		// Lines that only changed places are in neither text.
		changed := own.none() || len(removed)+len(added) > 0
		if changed && r.rewritten() && r.undoes(removed, added, vocabulary) {
			return true
		}
	}
	return false
}

// undoes judges a region from which others removed, and to which they added, these lines.
func (r region) undoes(removed, added text, vocabulary func() counts) bool {
	if bytes.Equal(r.next, r.seen) {
		return true
	}
	dropped := added.among(linesOnlyIn(r.current, r.next))
	if dropped.whole > 0 && !dropped.reaches(droppedLines) {
		return false
	}
	if removed.among(linesOnlyIn(r.next, r.current)).reaches(restoredLines) {
		return true
	}
	lost := r.lostWords(removed, added, vocabulary())
	// Two writers who each add a function at one place use many of the same
	// words, but an edit seldom touches every line.
	return lost.reaches(droppedWords) || dropped.reaches(1) && added.worded() > 1 && lost.part > 0
}

// lostWords returns the share of the words that the others brought to r which
// next takes away. An edit inside their lines keeps most.
func (r region) lostWords(removed, added text, vocabulary counts) (lost share) {
	replaced, before, after := removed.words(), count(words(r.current)), count(words(r.next))
	for d, times := range added.words() {
		if brought := times - replaced[d]; brought > 0 {
			// Anyone might write a word that the file was already full of.
			lost.add(1/(1+4*float64(vocabulary[d])), brought, max(before[d]-after[d], 0))
		}
	}
	return lost
}
