package journal

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/zeebo/xxh3"

	"guardfs/internal/disk/filestate"
)

// A segment's checkpoints say how long it has been, and whose changes it had. Each
// is written after the records that it counts, so a kill never leaves a segment
// shorter than its last checkpoint. Truncation and deletion do.
//
// A checkpoint is a tally of the changes since the one before, the tally's
// checksum, and a trailer: the segment's size and that number's checksum.
const (
	checkpointDelay = 100 * time.Millisecond
	trailerSize     = 16
)

// tally counts changes by session.
type tally map[string]count

type count struct {
	changes int64
	last    ID
}

func (t tally) add(session string, c count) {
	t[session] = count{t[session].changes + c.changes, max(t[session].last, c.last)}
}

// note counts r if its loss would make an undo partial, and reports whether it did.
func (t tally) note(r *Record) bool {
	switch {
	case r.Changes():
		t.add(r.Session, count{1, r.ID})
	case r.Op == Missing:
		t.add(r.Session, count{max(r.Offset, 1), r.ID})
	default:
		return false
	}
	return true
}

func appendSummed(buf, data []byte, salt uint64) []byte {
	return binary.LittleEndian.AppendUint64(append(buf, data...), xxh3.HashSeed(data, salt))
}

// summed returns the data that appendSummed wrote, if it is sound.
func summed(buf []byte, salt uint64) ([]byte, bool) {
	data := buf[:len(buf)-8]
	return data, binary.LittleEndian.Uint64(buf[len(data):]) == xxh3.HashSeed(data, salt)
}

// writeCheckpoint appends one to the segment's side file.
func (s *Store) writeCheckpoint(seg *segment, size int64, changes tally) error {
	var text []byte
	for session, c := range changes {
		text = appendNumbers(appendText(text, session), uint64(c.changes), uint64(c.last))
	}
	entry := appendSummed(appendNumbers(nil, uint64(len(text))), text, seg.salt)
	entry = appendSummed(entry, binary.LittleEndian.AppendUint64(nil, uint64(size)), seg.salt)
	f, err := s.root.OpenFile(checkpointDir+"/"+seg.name, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := f.WriteAt(entry, seg.checkpointed); err != nil {
		return err // the next one covers what was written
	}
	seg.checkpointed += int64(len(entry))
	s.used.Add(int64(len(entry)))
	return nil
}

// Checkpoint notes the records so far, so that their loss would be noticed.
func (s *Store) Checkpoint() {
	s.checkpointing.Lock()
	defer s.checkpointing.Unlock()
	s.checkpointLocked()
}

func (s *Store) checkpointLocked() {
	s.mu.Lock()
	seg := s.segment
	if s.checkpointDue = false; seg == nil {
		s.mu.Unlock()
		return
	}
	size, changes := seg.size, seg.changes
	seg.changes = tally{}
	s.mu.Unlock()
	if len(changes) > 0 && s.writeCheckpoint(seg, size, changes) != nil {
		s.mu.Lock()
		for session, c := range changes {
			seg.changes.add(session, c)
		}
		s.mu.Unlock()
	}
	// More records would be lost in a segment that has been deleted or cut.
	if now, err := filestate.Describe(int(seg.Fd())); err == nil && (now.Links == 0 || now.Size < size) {
		s.endSegmentLocked(false)
	}
}

// planCheckpointLocked has one made soon. The caller holds mu.
func (s *Store) planCheckpointLocked() {
	if !s.checkpointDue {
		s.checkpointDue = true
		time.AfterFunc(checkpointDelay, s.Checkpoint)
	}
}

// checkpoints returns the size of a segment at its last sound checkpoint, and the
// changes that it had by then.
func (s *Store) checkpoints(name string) (size int64, changes tally) {
	data, _ := s.root.ReadFile(checkpointDir + "/" + name)
	salt, changes := xxh3.HashString(name), tally{}
	for rest := body(data); ; {
		length := rest.number()
		if length == 0 || length > uint64(len(rest)) || length+8+trailerSize > uint64(len(rest)) {
			return size, changes
		}
		text, sound := summed(rest[:length+8], salt)
		number, whole := summed(rest[length+8:][:trailerSize], salt)
		if !sound || !whole {
			return size, changes
		}
		for entry := body(text); len(entry) > 0; {
			changes.add(entry.text(), count{int64(entry.number()), ID(entry.number())})
		}
		size, rest = int64(binary.LittleEndian.Uint64(number)), rest[length+8+trailerSize:]
	}
}

// checkpointedSize is the size that checkpoints returns, from the last bytes alone
// if they are sound.
func (s *Store) checkpointedSize(name string) int64 {
	f, err := s.root.Open(checkpointDir + "/" + name)
	if err != nil {
		return 0
	}
	defer f.Close()
	var trailer [trailerSize]byte
	if info, err := f.Stat(); err == nil {
		_, _ = f.ReadAt(trailer[:], info.Size()-trailerSize) // the checksum tells
	}
	if number, sound := summed(trailer[:], xxh3.HashString(name)); sound {
		return int64(binary.LittleEndian.Uint64(number))
	}
	size, _ := s.checkpoints(name)
	return size
}

// noticeLosses adds a part with Missing records for each segment that is shorter
// than it was. A pruning removes a segment's checkpoints before the segment, so
// they are read again afterwards.
func (b *Reader) noticeLosses(skip map[string]bool) {
	names, _ := b.store.list(checkpointDir) // a store of format 1 on a full disk has none
	for _, name := range names {
		if skip[name] {
			continue
		}
		size := b.store.checkpointedSize(name)
		info, err := b.store.root.Lstat(journalDir + "/" + name)
		if err == nil && info.Size() >= size || err != nil && !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		p := &part{file: &window{name: name}, keys: new(filter), records: b.lostFrom(name)}
		for _, r := range p.records {
			r.keys(p.keys.add)
			p.last = max(p.last, r.ID)
		}
		b.parts = append(b.parts, p)
		b.short = append(b.short, name)
	}
}

// lostFrom returns a Missing record for each session that has fewer changes in a
// segment than its checkpoints counted. It has the ID of the last that was counted.
func (b *Reader) lostFrom(name string) []*Record {
	size, counted := b.store.checkpoints(name)
	found, markers := tally{}, []*Record{}
	if w := b.files[name]; w != nil {
		w.scan(0, min(size, w.size), func(r *Record, _, _ int64) { found.note(r) })
	}
	for session, c := range counted {
		if n := c.changes - found[session].changes; n > 0 {
			markers = append(markers, loss{count: count{n, c.last}, damaged: true}.marker(session))
		}
	}
	sortRecords(markers)
	return markers
}

// lostToDamage is lostFrom for a segment with damaged records. Past the last
// checkpoint they may have been any of its sessions'.
func (b *Reader) lostToDamage(w *window) []*Record {
	markers := b.lostFrom(w.name)
	size, _ := b.store.checkpoints(w.name)
	if _, damage := w.scan(size, w.size, func(*Record, int64, int64) {}); damage < 0 {
		return markers
	}
	suspects := tally{}
	w.scan(0, w.size, func(r *Record, _, _ int64) { suspects.note(r) })
	for _, r := range markers {
		delete(suspects, r.Session)
	}
	for session, c := range suspects {
		markers = append(markers, loss{count: count{last: c.last}, damaged: true}.marker(session))
	}
	return markers
}
