package journal

import (
	"bytes"
	"encoding/binary"
	"os"
	"slices"
)

const (
	windowSize = 64 << 10
	// maxBody is far more than the deepest path needs.
	maxBody = 16 << 20
)

// window reads a segment through a buffer.
type window struct {
	*os.File
	name string
	salt uint64
	home uint64 // the workspace's device
	size int64
	// next is where the parts that are known end.
	next int64

	start int64
	buf   []byte
}

func (w *window) at(offset, n int64) []byte {
	if offset < w.start || offset+n > w.start+int64(len(w.buf)) {
		size := int(min(max(n, windowSize), w.size-offset))
		w.buf = slices.Grow(w.buf[:0], size)[:size]
		got, _ := w.ReadAt(w.buf, offset)
		w.start, w.buf = offset, w.buf[:got]
	}
	rest := w.buf[offset-w.start:]
	return rest[:min(n, int64(len(rest)))]
}

// frameAt returns the record at offset, if one is there, and where its data
// starts and ends. Torn says that the file ends too early to tell.
func (w *window) frameAt(offset int64) (r *Record, data, end int64, torn bool) {
	header := w.at(offset, headerSize)
	if len(header) < headerSize {
		return nil, 0, 0, true
	}
	size := int64(binary.LittleEndian.Uint32(header[4:]))
	if string(header[:len(magic)]) != magic || size > maxBody {
		return nil, 0, 0, false
	}
	data = offset + headerSize + size
	if end = data + int64(binary.LittleEndian.Uint32(header[8:])); end > w.size {
		return nil, 0, 0, true
	}
	frame := w.at(offset, headerSize+size)
	if len(frame) < headerSize || binary.LittleEndian.Uint64(frame[12:]) != checksum(frame, w.salt, offset) {
		return nil, 0, 0, false
	}
	return body(frame[headerSize:]).record(w.home), data, end, false
}

// resume finds the first sound frame after offset.
func (w *window) resume(offset int64) (int64, bool) {
	for offset++; offset+headerSize <= w.size; offset++ {
		rest := w.at(offset, block)
		i := bytes.IndexByte(rest, magic[0])
		if i < 0 {
			offset += int64(max(len(rest)-1, 0))
			continue
		}
		offset += int64(i)
		if r, _, _, _ := w.frameAt(offset); r != nil {
			return offset, true
		}
	}
	return 0, false
}

// scan visits each sound record that starts between from and to, with the place
// of its data. It returns where it stopped, and where it first met damage, or -1.
// A torn last record is no damage.
func (w *window) scan(from, to int64, visit func(r *Record, data, end int64)) (next, damage int64) {
	for next, damage = from, -1; next < to; {
		r, data, end, torn := w.frameAt(next)
		if r != nil {
			visit(r, data, end)
			next = end
			continue
		}
		sound, found := w.resume(next)
		if damage < 0 && (found || !torn) {
			damage = next
		}
		if !found {
			break
		}
		next = sound
	}
	return next, damage
}
