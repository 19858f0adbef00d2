package history

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/zeebo/xxh3"

	"guardfs/internal/report"
)

const (
	windowSize = 64 << 10
	// maxBody is far more than the deepest path needs.
	maxBody = 16 << 20
)

// book is the journal, read into memory without its contents.
type book struct {
	store   *Store
	records []*Record // in order, without those that were cancelled
	follows map[ID][]*Record
	blobs   map[Sum][]blob
	hashed  map[ID]State // held files, as they were hashed
	inodes  map[uint64][]*Record
	files   map[string]*window
	damage  error
}

// blob is where inline content is.
type blob struct {
	file   *os.File
	offset int64
}

// window reads a segment through a buffer.
type window struct {
	*os.File
	size, next int64 // next is where reading goes on
	start      int64
	buf        []byte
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
func (w *window) frameAt(offset int64, salt uint64) (r *Record, data, end int64, torn bool) {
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
	if len(frame) < headerSize || binary.LittleEndian.Uint64(frame[12:]) != checksum(frame, salt, offset) {
		return nil, 0, 0, false
	}
	return body(frame[headerSize:]).record(), data, end, false
}

// resume finds the first sound frame after offset.
func (w *window) resume(offset int64, salt uint64) (int64, bool) {
	for offset++; offset+headerSize <= w.size; offset++ {
		rest := w.at(offset, block)
		i := bytes.IndexByte(rest, magic[0])
		if i < 0 {
			offset += int64(max(len(rest)-1, 0))
			continue
		}
		offset += int64(i)
		if r, _, _, _ := w.frameAt(offset, salt); r != nil {
			return offset, true
		}
	}
	return 0, false
}

func (s *Store) newBook() *book {
	return &book{store: s, follows: map[ID][]*Record{}, blobs: map[Sum][]blob{}, hashed: map[ID]State{}, files: map[string]*window{}}
}

// read reads the whole journal. Close the book afterwards.
func (s *Store) read() (*book, error) {
	b := s.newBook()
	if err := b.refresh(""); err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

func (b *book) close() {
	for _, w := range b.files {
		w.Close()
	}
}

// refresh reads what is new in every segment but one.
func (b *book) refresh(except string) error {
	names, err := b.store.list(journalDir)
	if err != nil {
		return err
	}
	var fresh []*Record
	for _, name := range names {
		if _, ok := parseID(name); !ok || name == except {
			continue
		}
		if b.files[name] == nil {
			f, err := b.store.root.Open(journalDir + "/" + name)
			if err != nil {
				if !errors.Is(err, fs.ErrNotExist) {
					b.damaged(name, 0)
				}
				continue
			}
			b.files[name] = &window{File: f}
		}
		fresh = b.scan(name, fresh)
	}
	// A pruning that was cut short leaves records twice.
	slices.SortStableFunc(fresh, func(x, y *Record) int { return cmp.Compare(x.ID, y.ID) })
	fresh = slices.CompactFunc(fresh, func(x, y *Record) bool { return x.ID == y.ID })
	for _, r := range fresh {
		if r.Op == Hashed {
			b.hashed[r.Ref] = r.After
		} else if r.Ref != 0 {
			b.follows[r.Ref] = append(b.follows[r.Ref], r)
		}
	}
	for _, r := range fresh {
		// A held file that was written to meanwhile stays without a sum: damaged.
		if held, ok := b.hashed[r.Before.Held]; ok && held.Size == r.Before.Size && held.Mtime == r.Before.Mtime {
			r.Before.Sum = held.Sum
		}
		if r.Ref == 0 && b.sequel(r, Cancel) == nil {
			b.records = append(b.records, r)
		}
	}
	return nil
}

func (b *book) scan(name string, records []*Record) []*Record {
	w, salt := b.files[name], xxh3.HashString(name)
	info, err := w.Stat()
	if err != nil {
		b.damaged(name, 0)
		return records
	}
	for w.size, w.buf = info.Size(), w.buf[:0]; w.next < w.size; {
		r, data, end, torn := w.frameAt(w.next, salt)
		if r == nil {
			next, found := w.resume(w.next, salt)
			if found || !torn {
				b.damaged(name, w.next)
			}
			if !found {
				break
			}
			w.next = next
			continue
		}
		if end > data {
			b.blobs[r.Before.Sum] = append(b.blobs[r.Before.Sum], blob{w.File, data})
		}
		records, w.next = append(records, r), end
	}
	return records
}

func (b *book) damaged(name string, offset int64) {
	b.damage = cmp.Or(b.damage, fmt.Errorf("the history is damaged at byte %d of %s, so some changes may be missing. Check the result yourself",
		offset, report.Path(b.store.path+"/"+journalDir+"/"+name)))
}

// sequel returns the record of that kind which refers to r, if there is one.
func (b *book) sequel(r *Record, op Op) *Record {
	for _, next := range slices.Backward(b.follows[r.ID]) {
		if next.Op == op {
			return next
		}
	}
	return nil
}

// later returns the records after id that met the inode.
func (b *book) later(ino uint64, id ID) []*Record {
	if b.inodes == nil {
		b.inodes = map[uint64][]*Record{}
		for _, r := range b.records {
			if r.changes() && r.Before.isFile() {
				b.inodes[r.Before.Ino] = append(b.inodes[r.Before.Ino], r)
			}
		}
	}
	all := b.inodes[ino]
	i, _ := slices.BinarySearchFunc(all, id+1, func(r *Record, id ID) int { return cmp.Compare(r.ID, id) })
	return all[i:]
}
