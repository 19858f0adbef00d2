package overwrite

import (
	"iter"
	"slices"
)

// text is some lines of a region. It counts equal ones once, to stay small.
type text map[digest]repeated

type repeated struct {
	line  []byte
	times int32
}

func join(lines iter.Seq[[]byte]) text {
	t := text{}
	for line := range lines {
		d := digestOf(line)
		t[d] = repeated{line, t[d].times + 1}
	}
	return t
}

// among returns the share of t that is among lines. Lines weigh what their
// words do, since blank lines and brackets are part of anyone's edit.
func (t text) among(lines iter.Seq[[]byte]) (found share) {
	offered := count(lines)
	for d, r := range t {
		for word := range words(r.line) {
			found.add(float64(len(word)), r.times, offered[d])
		}
	}
	return found
}

// worded returns how many different lines have a word.
func (t text) worded() (n int) {
	for _, r := range t {
		if slices.ContainsFunc(r.line, inWord) {
			n++
		}
	}
	return n
}

func (t text) words() counts {
	c := counts{}
	for _, r := range t {
		for word := range words(r.line) {
			c[digestOf(word)] += r.times
		}
	}
	return c
}
