package journal

import (
	"encoding/binary"
	"os"
	"time"

	"github.com/zeebo/xxh3"
)

// A segment's index is a list of entries, one for each part: its start, end and
// latest ID, its filter, and a checksum. Any reader adds what is missing. Nothing
// relies on that, so it needs no lock, and a fault in it only costs time.
const (
	indexVersion = 1
	entrySize    = 3*8 + filterSize + 8
	// partRecords ends a part whose filter is slow to fill.
	partRecords = 1024
	// resting is how long a segment is left alone before its last part is indexed.
	resting = time.Minute
)

// part is a stretch of a segment, which is read when a key may be in it.
type part struct {
	file       *window
	start, end int64
	last       ID
	keys       *filter
	// records is nil until it is read. It lacks those that refer to another.
	records []*Record
}

// mayHave reports whether a record after that time may have the key.
func (p *part) mayHave(k Key, after ID) bool { return p.last > after && p.keys.mayHave(k) }

func (w *window) entrySum(entry []byte) uint64 {
	return xxh3.HashSeed(entry[:entrySize-8], w.salt+indexVersion)
}

func (p *part) appendEntry(index []byte) []byte {
	start := len(index)
	for _, n := range [...]int64{p.start, p.end, int64(p.last)} {
		index = binary.LittleEndian.AppendUint64(index, uint64(n))
	}
	index = append(index, p.keys[:]...)
	return binary.LittleEndian.AppendUint64(index, p.file.entrySum(index[start:]))
}

// indexed returns a segment's first parts, as far as its index is sound.
func (s *Store) indexed(w *window) (parts []*part) {
	index, _ := s.root.ReadFile(indexDir + "/" + w.name)
	for ; len(index) >= entrySize; index = index[entrySize:] {
		number := func(at int) int64 { return int64(binary.LittleEndian.Uint64(index[at:])) }
		p := &part{file: w, start: number(0), end: number(8), last: ID(number(16)), keys: (*filter)(index[24:])}
		if p.start != w.next || p.end > w.size || uint64(number(entrySize-8)) != w.entrySum(index) {
			break
		}
		parts, w.next = append(parts, p), p.end
	}
	return parts
}

// divide reads the rest of a segment, and returns it as parts.
func (w *window) divide() (parts []*part, damage int64) {
	var p *part
	var keys, records int
	add := func(k Key) {
		if !p.keys.mayHave(k) {
			p.keys.add(k)
			keys++
		}
	}
	start := w.next
	w.next, damage = w.scan(start, w.size, func(r *Record, data, end int64) {
		if p == nil || keys >= filterKeys || records == partRecords {
			p, keys, records = &part{file: w, start: start, keys: new(filter)}, 0, 0
			parts = append(parts, p)
		}
		if r.keys(add); end > data {
			add(sumKey(r.Before.Sum))
		}
		p.end, p.last, start, records = end, max(p.last, r.ID), end, records+1
	})
	return parts, damage
}

// survey returns the parts of a segment that are new to w.
func (s *Store) survey(w *window) (parts []*part, damage int64) {
	info, err := w.Stat()
	if err != nil {
		return nil, w.next
	}
	w.size, w.buf = info.Size(), w.buf[:0]
	if w.next > 0 || w.size == 0 {
		return w.divide()
	}
	known := s.indexed(w)
	parts, damage = w.divide()
	var entries []byte
	for i, p := range parts {
		// Damage stays outside the index, so that every reader meets it.
		if (damage < 0 || p.end <= damage) && (i < len(parts)-1 || time.Since(info.ModTime()) > resting) {
			entries = p.appendEntry(entries)
		}
	}
	if entries != nil {
		_ = s.root.Mkdir(indexDir, 0o700)
		if f, err := s.root.OpenFile(indexDir+"/"+w.name, os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
			_, _ = f.WriteAt(entries, int64(len(known))*entrySize)
			f.Close()
		}
	}
	return append(known, parts...), damage
}
