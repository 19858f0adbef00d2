package journal

import (
	"encoding/binary"
	"strings"

	"guardfs/internal/disk/filestate"

	"github.com/zeebo/xxh3"
)

// A Key is something by which records are looked up. A change to any key, or to
// the filter, needs a new indexVersion.
type Key uint64

const (
	// Anything is a key of every record.
	Anything Key = 0
	// UndoKey finds the Undo records.
	UndoKey Key = 0x9e3779b97f4a7c15
	// SetAsideKey finds the SetAside records.
	SetAsideKey Key = 0xc2b2ae3d27d4eb4f
)

// SessionKey finds a session's records.
func SessionKey(name string) Key { return Key(xxh3.HashStringSeed(name, 1)) }

// StemKey finds the sessions that have this name before a tag.
func StemKey(name string) Key { return Key(xxh3.HashStringSeed(name, 2)) }

// PathKey finds what happened at a path, or below it.
func PathKey(path string) Key {
	if path == "" || path == "." {
		return Anything
	}
	return Key(xxh3.HashStringSeed(path, 3))
}

// MoveKey finds the moves of a directory from or to exactly that path.
// Format 1 lacks it, and has no snapshot for which a move would be looked up.
func MoveKey(path string) Key { return Key(xxh3.HashStringSeed(path, 7)) }

func refKey(id ID) Key        { return numberKey(uint64(id), 4) }
func inodeKey(ino uint64) Key { return numberKey(ino, 5) }

// sumKey finds the records that have this content inline.
func sumKey(sum filestate.Sum) Key { return numberKey(sum.Lo, 6) }

func numberKey(n, seed uint64) Key {
	var text [8]byte
	binary.LittleEndian.PutUint64(text[:], n)
	return Key(xxh3.HashSeed(text[:], seed))
}

// keys calls each with every key of r but that of its data.
func (r *Record) keys(each func(Key)) {
	if r.Ref != 0 {
		each(refKey(r.Ref))
		return
	}
	each(SessionKey(r.Session))
	prefixes(r.Session, '@', StemKey, each)
	prefixes(r.Path+"/", '/', PathKey, each)
	if r.Moves() {
		prefixes(r.To+"/", '/', PathKey, each)
		if r.Before.IsDir() || r.After.IsDir() {
			each(MoveKey(r.Path))
			each(MoveKey(r.To))
		}
	}
	if r.meetsFile() {
		each(inodeKey(r.Before.Ino))
	}
	switch r.Op {
	case Undo:
		each(UndoKey)
	case SetAside:
		each(SetAsideKey)
	}
}

// prefixes calls each with the key of the text before each separator.
func prefixes(text string, separator byte, keyOf func(string) Key, each func(Key)) {
	for end := strings.LastIndexByte(text, separator); end >= 0; end = strings.LastIndexByte(text[:end], separator) {
		each(keyOf(text[:end]))
	}
}

// A filter with filterKeys keys claims about one in 15,000 others.
const filterSize, filterKeys, filterProbes = 2048, 600, 6

// filter is a Bloom filter.
type filter [filterSize]byte

func (k Key) bit(probe uint32) (index uint32, mask byte) {
	n := (uint32(k) + probe*(uint32(k>>32)|1)) * 0x9e3779b1 >> 16 % (8 * filterSize)
	return n / 8, 1 << (n % 8)
}

func (f *filter) add(k Key) {
	for probe := range uint32(filterProbes) {
		i, mask := k.bit(probe)
		f[i] |= mask
	}
}

func (f *filter) mayHave(k Key) bool {
	for probe := range uint32(filterProbes) {
		if i, mask := k.bit(probe); f[i]&mask == 0 {
			return k == Anything
		}
	}
	return true
}
