package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"slices"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
)

// Reader is the journal as it was at one moment. Each question reads the parts
// that bear on it, and no more.
type Reader struct {
	store  *Store
	files  map[string]*window
	parts  []*part
	unread []*part
	// damage is the first that was met.
	damage error
	// broken has the segments in which damage was met, and short those that have
	// been cut or deleted.
	broken map[string]bool
	short  []string
	// unopened is why a segment is missing from files.
	unopened error
	unlock   func()
	// lent has the files that Lend gave out, by their names in the store.
	lent map[string]*os.File
	// unchecked has the records for which Unchecked holds.
	unchecked map[ID]bool

	// These have what has been read so far. Lists of records are in order.
	refs   map[ID][]*Record
	inodes map[uint64][]*Record
	blobs  map[filestate.Sum][]blob
	// paths is nil until At is used.
	paths map[string][]*Record
}

// blob is where inline content is.
type blob struct {
	file         *os.File
	offset, size int64
}

// Read opens the journal. Close the reader afterwards.
func (s *Store) Read() (*Reader, error) { return s.read(nil) }

// ReadContents is Read for a reader that will extract contents. Until it is
// closed, none is moved or dropped.
func (s *Store) ReadContents() (*Reader, error) {
	unlock, err := s.lock(objectDir, unix.LOCK_SH)
	if err != nil {
		return nil, err
	}
	b, err := s.Read()
	if err != nil {
		unlock()
		return nil, err
	}
	b.unlock = unlock
	return b, nil
}

// read leaves out the segments in skip.
func (s *Store) read(skip map[string]bool) (*Reader, error) {
	b := &Reader{store: s, files: map[string]*window{}, broken: map[string]bool{}, unchecked: map[ID]bool{}}
	if err := b.reload(skip); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// Close releases the journal.
func (b *Reader) Close() {
	for _, f := range b.lent {
		f.Close()
	}
	if b.unlock != nil {
		b.unlock()
	}
	for _, w := range b.files {
		w.Close()
	}
}

// Reload drops what the reader has, and goes on to what has been written since.
func (b *Reader) Reload() error { return b.reload(nil) }

// Damage returns the first damage that has been met, or nil.
func (b *Reader) Damage() error { return b.damage }

func (b *Reader) reload(skip map[string]bool) error {
	for name, w := range b.files {
		if state, err := filestate.Describe(int(w.Fd())); err == nil && state.Links == 0 {
			w.Close()
			delete(b.files, name)
		}
	}
	names, err := b.openSegments(skip)
	b.parts, b.refs, b.inodes, b.blobs = nil, map[ID][]*Record{}, map[uint64][]*Record{}, map[filestate.Sum][]blob{}
	for _, name := range names {
		if w := b.files[name]; w != nil {
			parts, damage := b.store.survey(w)
			b.parts = append(b.parts, parts...)
			b.damaged(name, damage)
		}
	}
	b.unread, b.short, b.paths = slices.Clone(b.parts), nil, nil
	b.noticeLosses(skip)
	return err
}

func (b *Reader) openSegments(skip map[string]bool) ([]string, error) {
	names, err := b.store.list(journalDir)
	for _, name := range names {
		if _, ok := parseID(name); !ok || skip[name] || b.files[name] != nil {
			continue
		}
		f, err := b.store.root.Open(journalDir + "/" + name)
		if err == nil {
			b.files[name] = &window{File: f, name: name, salt: xxh3.HashString(name), home: b.store.home}
		} else if _, gone := b.store.root.Lstat(journalDir + "/" + name); errors.Is(gone, fs.ErrNotExist) {
			return b.openSegments(skip) // a pruning has just moved its records
		} else {
			b.unopened = err
			b.damaged(name, 0)
		}
	}
	return names, err
}

// damaged notes damage, unless the offset is negative.
func (b *Reader) damaged(name string, offset int64) {
	if offset < 0 {
		return
	}
	if b.broken[name] = true; b.damage == nil {
		b.damage = fmt.Errorf("the history is damaged at byte %d of %s, so some changes may be missing. Check the result yourself",
			offset, api.Path(b.store.path+"/"+journalDir+"/"+name))
	}
}

// load reads a part, unless that is done.
func (b *Reader) load(p *part) {
	if p.records != nil {
		return
	}
	p.records = []*Record{}
	next, damage := p.file.scan(p.start, p.end, func(r *Record, data, end int64) {
		if end > data {
			b.blobs[r.Before.Sum] = append(b.blobs[r.Before.Sum], blob{p.file.File, data, end - data})
		}
		if r.Ref != 0 {
			b.refs[r.Ref] = insert(b.refs[r.Ref], r)
			return
		}
		if p.records = append(p.records, r); r.meetsFile() {
			b.inodes[r.Before.Ino] = insert(b.inodes[r.Before.Ino], r)
		}
		b.listByPath(r)
	})
	if b.damaged(p.file.name, damage); next < p.end {
		b.damaged(p.file.name, next)
	}
}

func byID(x, y *Record) int { return cmp.Compare(x.ID, y.ID) }

// byIDAndOp puts a Missing record after the one whose ID it has.
func byIDAndOp(x, y *Record) int { return cmp.Or(byID(x, y), cmp.Compare(x.Op, y.Op)) }

func sortRecords(records []*Record) { slices.SortStableFunc(records, byIDAndOp) }

// insert keeps records in order. A pruning that was cut short leaves them twice.
func insert(records []*Record, r *Record) []*Record {
	i, twice := slices.BinarySearchFunc(records, r, byID)
	if twice {
		return records
	}
	return slices.Insert(records, i, r)
}

// Need reads each part that may have a later record with the key.
func (b *Reader) Need(k Key, after ID) {
	b.unread = slices.DeleteFunc(b.unread, func(p *part) bool {
		if p.mayHave(k, after) {
			b.load(p)
		}
		return p.records != nil
	})
}

// FollowUps returns the records that refer to id.
func (b *Reader) FollowUps(id ID) []*Record {
	b.Need(refKey(id), 0)
	return b.refs[id]
}

// FollowUp returns the last record of that kind which refers to id, if there is one.
func (b *Reader) FollowUp(id ID, op Op) *Record {
	for _, next := range slices.Backward(b.FollowUps(id)) {
		if next.Op == op {
			return next
		}
	}
	return nil
}

// stands reports whether r was not cancelled, and gives it its content's sum.
func (b *Reader) stands(r *Record) bool {
	if r.Before.Held != 0 {
		// A held file that was written to meanwhile stays without a sum: damaged.
		if held := b.FollowUp(r.Before.Held, Hashed); held != nil && held.After.Size == r.Before.Size && held.After.Mtime == r.Before.Mtime {
			r.Before.Sum = held.After.Sum
		}
	}
	return r.Op == Missing || b.FollowUp(r.ID, Cancel) == nil
}

// Matching returns the wanted records after a time, in order. It looks at those
// with the key, and at any others that have been read.
func (b *Reader) Matching(k Key, after ID, wanted func(*Record) bool) (records []*Record) {
	b.Need(k, after)
	for _, p := range b.parts {
		for _, r := range p.records {
			if r.ID > after && wanted(r) {
				records = append(records, r)
			}
		}
	}
	sortRecords(records)
	records = slices.CompactFunc(records, func(x, y *Record) bool { return byIDAndOp(x, y) == 0 })
	return slices.DeleteFunc(records, func(r *Record) bool { return !b.stands(r) })
}

// At returns the changes and snapshots that have exactly that path at either end, in
// order. For a directory above a file, MoveKey finds all that matter.
func (b *Reader) At(path string, k Key) []*Record {
	if b.paths == nil {
		b.paths = map[string][]*Record{}
		for _, p := range b.parts {
			for _, r := range p.records {
				b.listByPath(r)
			}
		}
	}
	b.Need(k, 0)
	return slices.DeleteFunc(slices.Clone(b.paths[path]), func(r *Record) bool { return !b.stands(r) })
}

func (b *Reader) listByPath(r *Record) {
	if b.paths == nil || !r.Changes() && r.Op != Snapshot {
		return
	}
	if b.paths[r.Path] = insert(b.paths[r.Path], r); r.Moves() {
		b.paths[r.To] = insert(b.paths[r.To], r)
	}
}

// All returns every record, and leaves nothing unread.
func (b *Reader) All() []*Record { return b.Matching(Anything, 0, func(*Record) bool { return true }) }

// Latest returns the last of what Matching would, or nil.
func (b *Reader) Latest(k Key, wanted func(*Record) bool) (found *Record) {
	var after ID
	for _, p := range slices.SortedFunc(slices.Values(b.parts), func(x, y *part) int { return cmp.Compare(y.last, x.last) }) {
		if !p.mayHave(k, after) {
			continue
		}
		b.load(p)
		for _, r := range slices.Backward(p.records) {
			if r.ID > after && wanted(r) && b.stands(r) {
				found, after = r, r.ID
			}
		}
	}
	return found
}

// Later yields the records after id that met the inode.
func (b *Reader) Later(ino uint64, id ID) iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		b.Need(inodeKey(ino), id)
		// Reading on may add earlier records to the list.
		for next := (Record{ID: id + 1}); ; {
			i, _ := slices.BinarySearchFunc(b.inodes[ino], &next, byID)
			if i == len(b.inodes[ino]) {
				return
			}
			r := b.inodes[ino][i]
			if next.ID = r.ID + 1; b.stands(r) && !yield(r) {
				return
			}
		}
	}
}
