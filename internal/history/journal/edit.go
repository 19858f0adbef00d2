package journal

import (
	"golang.org/x/sys/unix"

	"guardfs/internal/disk/filestate"
)

const (
	// block is the unit in which overwritten bytes are kept.
	block = 4 << 10
	// patchLimit is the most that one patch of an edit holds.
	patchLimit = 32 << 10
	// markedHole is the longest hole whose blocks an edit remembers one by one.
	markedHole = 1 << 20
)

// Edit is one session's changes to one file in place, until it closes the file
// or someone else writes to it. The caller serialises its use.
type Edit struct {
	// Found is the file as it was, and Left as the latest change left it.
	Found, Left filestate.State
	written

	id      ID
	patched int64 // how much of the file may still need patches
	saved   map[int64]struct{}
	patches int64
}

// Editing returns the edit that a written Create or Write record begins. With
// buffer, it remembers the bytes that are written, for a snapshot.
func Editing(r *Record, buffer bool) *Edit {
	e := &Edit{id: r.ID, Found: r.Before.State, Left: r.Before.State}
	e.buffers, e.inRun, e.placed, e.appends = buffer, buffer, e.Found.Size == 0, e.Found.Size > 0
	if r.Before.Kept == Patched {
		e.patched, e.saved = e.Found.Size, map[int64]struct{}{}
	}
	return e
}

// Overwrites reports whether a change between from and to needs Save, and at most
// how many bytes that would keep.
func (e *Edit) Overwrites(from, to int64) (most int64, needed bool) {
	length := min(to, e.patched) - from
	return min(length, e.Found.Allocated()), length > 0
}

// Forgo gives up the patches, and with them the file's earlier content.
func (e *Edit) Forgo() { e.patched, e.patches = 0, -1 }

// Save keeps the blocks between from and to that the edit has not touched yet.
// The descriptor may have been opened in any way.
func (s *Store) Save(e *Edit, from, to int64, fd int) error {
	from, to = from&^(block-1), min((min(to, e.patched)+block-1)&^(block-1), e.patched)
	for from < to && e.has(from) {
		from += block
	}
	if from >= to {
		return nil
	}
	fd, err := OpenToKeep(fd)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if e.Found.Holes == 0 && to-from <= markedHole {
		return s.saveBlocks(e, fd, from, to)
	}
	err = filestate.Extents(fd, from, to, func(start, end int64) error {
		start, end = max(from, start&^(block-1)), min((end+block-1)&^(block-1), to)
		if err := s.saveHole(e, from, start); err != nil {
			return err
		}
		from = end
		return s.saveBlocks(e, fd, start, end)
	})
	if err != nil {
		return err
	}
	return s.saveHole(e, from, to)
}

func (e *Edit) has(offset int64) bool {
	_, ok := e.saved[offset]
	return ok
}

func (e *Edit) mark(from, to int64) {
	for ; from < to; from += block {
		e.saved[from] = struct{}{}
	}
}

func (s *Store) saveBlocks(e *Edit, fd int, from, to int64) error {
	buf := buffers.Get().(*[InlineLimit + 1]byte)
	defer buffers.Put(buf)
	for from < to {
		end := from
		for end < to && end-from < patchLimit && !e.has(end) {
			end += block
		}
		if end == from {
			from += block
			continue
		}
		data := buf[:min(end, to)-from]
		if err := filestate.ReadFull(fd, data, from); err != nil {
			return err
		}
		if err := s.appendPatch(e.id, from, data); err != nil {
			return err
		}
		e.patches++
		e.mark(from, end)
		from = end
	}
	return nil
}

// saveHole may save a stretch twice. The earlier patch is the one that counts.
func (s *Store) saveHole(e *Edit, from, to int64) error {
	if from >= to {
		return nil
	}
	hole := &Record{Op: Patch, Ref: e.id, Offset: from}
	hole.Before.Size = to - from
	if err := s.Append(hole); err != nil {
		return err
	}
	if e.patches++; to-from <= markedHole {
		e.mark(from, to)
	}
	return nil
}

func (s *Store) appendPatch(ref ID, offset int64, data []byte) error {
	patch := &Record{Op: Patch, Ref: ref, Offset: offset, Before: State{Kept: Whole}}
	patch.Before.Size, patch.Before.Sum = int64(len(data)), filestate.SumOf(data)
	return s.append(patch, data)
}

// Finish records what the edit left.
func (s *Store) Finish(e *Edit) {
	if e.id != 0 {
		// As after a kill, if it fails.
		_ = s.Append(&Record{Op: Closed, Ref: e.id, Offset: e.patches, Before: State{State: e.appended()}, After: State{State: e.Left}})
	}
}

// KeepDelta writes the snapshot r, whose content is that of the record base with
// data, of up to InlineLimit bytes, at offset.
func (s *Store) KeepDelta(r *Record, base ID, offset int64, data []byte) error {
	if len(data) == 0 {
		return unix.EINVAL
	}
	r.Before.Kept, r.Offset = Delta, int64(base)
	if err := s.Append(r); err != nil {
		return err
	}
	return s.appendPatch(r.ID, offset, data)
}
