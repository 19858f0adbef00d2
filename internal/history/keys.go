package history

import (
	"encoding/binary"
	"strings"

	"github.com/zeebo/xxh3"
)

// A key is something by which records are looked up. A change to any key, or to
// the filter, needs a new indexVersion.
type key uint64

const (
	// anything is a key of every record.
	anything key = 0
	undoKey  key = 0x9e3779b97f4a7c15
)

func sessionKey(name string) key { return key(xxh3.HashStringSeed(name, 1)) }

// stemKey finds the sessions that have this name before a tag.
func stemKey(name string) key { return key(xxh3.HashStringSeed(name, 2)) }

// pathKey finds what happened at a path, or below it.
func pathKey(path string) key {
	if path == "" || path == "." {
		return anything
	}
	return key(xxh3.HashStringSeed(path, 3))
}

func refKey(id ID) key        { return numberKey(uint64(id), 4) }
func inodeKey(ino uint64) key { return numberKey(ino, 5) }

// sumKey finds the records that have this content inline.
func sumKey(sum Sum) key { return numberKey(sum.Lo, 6) }

func numberKey(n, seed uint64) key {
	var text [8]byte
	binary.LittleEndian.PutUint64(text[:], n)
	return key(xxh3.HashSeed(text[:], seed))
}

// keys calls each with every key of r but that of its data.
func (r *Record) keys(each func(key)) {
	if r.Ref != 0 {
		each(refKey(r.Ref))
		return
	}
	each(sessionKey(r.Session))
	prefixes(r.Session, '@', stemKey, each)
	prefixes(r.Path+"/", '/', pathKey, each)
	if r.moves() {
		prefixes(r.To+"/", '/', pathKey, each)
	}
	if r.meetsFile() {
		each(inodeKey(r.Before.Ino))
	}
	if r.Op == Undo {
		each(undoKey)
	}
}

// prefixes calls each with the key of the text before each separator.
func prefixes(text string, separator byte, keyOf func(string) key, each func(key)) {
	for end := strings.LastIndexByte(text, separator); end >= 0; end = strings.LastIndexByte(text[:end], separator) {
		each(keyOf(text[:end]))
	}
}

// A filter with filterKeys keys claims about one in 15,000 others.
const filterSize, filterKeys, filterProbes = 2048, 600, 6

// filter is a Bloom filter.
type filter [filterSize]byte

func (k key) bit(probe uint32) (index uint32, mask byte) {
	n := (uint32(k) + probe*(uint32(k>>32)|1)) * 0x9e3779b1 >> 16 % (8 * filterSize)
	return n / 8, 1 << (n % 8)
}

func (f *filter) add(k key) {
	for probe := range uint32(filterProbes) {
		i, mask := k.bit(probe)
		f[i] |= mask
	}
}

func (f *filter) mayHave(k key) bool {
	for probe := range uint32(filterProbes) {
		if i, mask := k.bit(probe); f[i]&mask == 0 {
			return k == anything
		}
	}
	return true
}
