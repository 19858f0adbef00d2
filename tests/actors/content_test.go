package actors

import (
	"bytes"
	"encoding/hex"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"slices"
)

const (
	// cell is the length of each line, so that a write in the middle cuts no token.
	cell = 8
	// largest keeps files below 256 KiB, over which the history takes its copy of
	// a session's work in the background.
	largest = 250 << 10
)

// token marks one write: its author's letter and a number, as in <a0017>.
type token string

type set[T ~string] map[T]bool

func (s set[T]) sorted() []T { return slices.Sorted(maps.Keys(s)) }

func (s set[T]) add(other set[T]) { maps.Copy(s, other) }

func (s set[T]) without(other set[T]) set[T] {
	rest := set[T]{}
	for member := range s {
		if !other[member] {
			rest[member] = true
		}
	}
	return rest
}

// text returns the token's line, and after it lines that no other write has.
func (t token) text(cells int) []byte {
	data := append(make([]byte, 0, cells*cell), t+"\n"...)
	noise := rand.NewPCG(uint64(crc32.ChecksumIEEE(data)), 0)
	for range cells - 1 {
		n := noise.Uint64()
		data = append(hex.AppendEncode(data, []byte{byte(n), byte(n >> 8), byte(n >> 16)}), ".\n"...)
	}
	return data
}

func tokensIn(data []byte) set[token] {
	found := set[token]{}
	for {
		at := bytes.IndexByte(data, '<')
		if at < 0 || len(data) < at+cell-1 {
			return found
		}
		found[token(data[at:at+cell-1])] = true
		data = data[at+1:]
	}
}
