package overwrite

import "bytes"

// change counts the lines that were added (above zero) and removed (below).
type change map[string]int

func between(before, after []byte) change {
	c := change{}
	for line := range bytes.Lines(before) {
		c[string(bytes.TrimSpace(line))]--
	}
	for line := range bytes.Lines(after) {
		c[string(bytes.TrimSpace(line))]++
	}
	return c
}

// KeepsLittle reports whether next, written over current by someone who has
// not seen it, keeps so little that it is a replacement and not an edit.
func KeepsLittle(current, next []byte) bool {
	lost, ends := 0, 0
	for line, n := range between(current, next) {
		lost += max(-n, 0) * (len(line) + 1)
	}
	for ends < min(len(current), len(next)) && current[ends] == next[ends] {
		ends++
	}
	return max(len(current)-lost, ends)*3 < len(current)
}

// Edits remembers the lines that a session itself added and removed since its
// last real observation. Its zero value is ready.
type Edits struct{ made change }

// Add records that the session turned current into next.
func (e *Edits) Add(current, next []byte) {
	if e.made == nil {
		e.made = change{}
	}
	for line, n := range between(current, next) {
		if n != 0 {
			e.made[line] += n
		}
	}
}

// Undoes reports whether next takes back a change that someone else made
// between seen and current. own may be nil.
func Undoes(seen, current, next []byte, own *Edits) bool {
	theirs, now := between(seen, current), between(current, next)
	total, undone := 0, 0
	for line, n := range theirs {
		if own != nil {
			n -= own.made[line]
		}
		total += max(n, -n) * len(line)
		if m := now[line]; n*m < 0 {
			undone += min(max(n, -n), max(m, -m)) * len(line)
		}
	}
	return undone > 0 && 2*undone >= total
}
