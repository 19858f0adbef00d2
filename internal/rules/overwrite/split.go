package overwrite

import (
	"bytes"
	"hash/maphash"
	"iter"
	"math/bits"
)

const (
	// longLine is the length above which a line is cut into pieces.
	longLine = 256
	// shortestPiece bounds the number of pieces in a long line.
	shortestPiece = 16
	// mixer is an odd number with evenly spread bits.
	mixer = 0x9e3779b97f4a7c15
)

// digest stands for a line, a word or a phrase.
type digest uint64

var seed = maphash.MakeSeed()

func digestOf(text []byte) digest { return digest(maphash.Bytes(seed, text)) }

// then returns the digest of d followed by next.
func (d digest) then(next digest) digest {
	return digest(bits.RotateLeft64(uint64(d)*mixer, 31)) + next
}

// lines yields the lines of content, and a long line (minified text, binary
// data) in pieces. Content decides the cuts, so an edit moves only those near it.
func lines(content []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for line := range bytes.Lines(content) {
			start := 0
			if len(line) > longLine {
				var recent uint64 // the last eight bytes
				for i, b := range line[:len(line)-1] {
					recent = recent<<8 | uint64(b)
					if i-start >= shortestPiece && (recent*mixer)>>60 == 1 {
						if !yield(line[start : i+1]) {
							return
						}
						start = i + 1
					}
				}
			}
			if !yield(line[start:]) {
				return
			}
		}
	}
}

// words yields the runs of letters, digits and underscores in content. Any byte above ASCII
// counts as a letter.
func words(content []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for line := range lines(content) {
			start := 0
			for i := 0; i <= len(line); i++ {
				if i < len(line) && inWord(line[i]) {
					continue
				}
				if i > start && !yield(line[start:i]) {
					return
				}
				start = i + 1
			}
		}
	}
}

func inWord(b byte) bool {
	return isDigit(b) || 'a' <= b|0x20 && b|0x20 <= 'z' || b == '_' || b >= 0x80
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }
