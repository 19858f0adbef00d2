package journal

import (
	"bufio"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"guardfs/internal/disk/filestate"

	"golang.org/x/sys/unix"
)

const (
	// grace is how long source is kept even in a store that is over its limit.
	grace = time.Hour
	// recordCost is about what a record takes besides its paths.
	recordCost = 100
	// maxSegments is how many journal files are left unmerged.
	maxSegments = 64
)

// prune brings the store within its limits. The caller holds the flock on objects.
func (s *Store) prune(limits *Limits) error {
	live, err := s.rotate()
	if err != nil {
		return err
	}
	b, err := s.read(live)
	if err != nil {
		return err
	}
	defer b.Close()
	if b.unopened != nil {
		return b.unopened // the content that its records want would be swept
	}
	var journal int64
	for _, w := range b.files {
		if unix.Flock(int(w.Fd()), unix.LOCK_SH|unix.LOCK_NB) != nil {
			return errors.New("another daemon is writing to it")
		}
		journal += w.size
	}
	kept, size, dropped := b.choose(limits)
	var twice int64
	for _, places := range b.blobs {
		twice += int64(len(places) - 1)
	}
	if dropped || len(b.files) > maxSegments || twice > int64(len(b.blobs))/8 || journal > size+limits.Bytes/8 {
		if b.damage != nil {
			kept = append(kept, &Record{ID: s.next(), Op: Refuse, Path: ".", To: "FS_IO_ERROR: damaged records were dropped from the history"})
		}
		if err := b.rewrite(kept); err != nil {
			return err
		}
	}
	b.sweep(kept)
	// Later records may rely on the content that stays, if it is sound.
	sound := map[filestate.Sum]struct{}{}
	for _, r := range kept {
		if _, seen := sound[r.Before.Sum]; !seen && r.Before.Kept == Whole {
			if _, ok := b.Inlined(r.Before.State); ok {
				sound[r.Before.Sum] = struct{}{}
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.Copy(sound, s.inline)
	s.inline = sound
	s.used.Store(size + s.segment.size)
	s.full.Store(size > limits.Bytes)
	return nil
}

// rotate starts a segment that relies on no other, and returns its name.
func (s *Store) rotate() (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.segment != nil && s.segment.size == 0 {
		clear(s.inline)
		return s.segment.name, nil
	}
	fresh, err := s.newSegment("")
	if err != nil {
		return "", err
	}
	if s.segment != nil {
		s.segment.Close()
	}
	s.segment, s.inline = fresh, map[filestate.Sum]struct{}{}
	return fresh.name, nil
}

// choose drops what is too old, then regenerable content, then the oldest
// records. It returns the rest and its size.
func (b *Reader) choose(limits *Limits) (kept []*Record, size int64, dropped bool) {
	users := map[filestate.Sum]int{}
	count := func(r *Record, delta int) {
		for _, piece := range b.withFollowUps(r) {
			size += int64(delta * (recordCost + len(piece.Path) + len(piece.To)))
			if content := piece.Before; content.Kept == Whole {
				before := users[content.Sum]
				if users[content.Sum] += delta; !content.Sum.Known() || before == 0 || users[content.Sum] == 0 {
					size += int64(delta) * content.Size
				}
			}
		}
	}
	olderThan := func(age time.Duration) bool {
		return len(kept) > 0 && time.Since(time.Unix(0, int64(kept[0].ID))) > age
	}
	// Dropping anything rewrites the journal, so it waits until that is worth it.
	if kept = b.All(); olderThan(limits.Age + limits.Age/10) {
		for dropped = true; olderThan(limits.Age); {
			kept = kept[1:]
		}
	}
	for _, r := range kept {
		count(r, 1)
	}
	if size <= limits.Bytes {
		return kept, size, dropped
	}
	goal := limits.Bytes / 4 * 3 // so that the next pruning is some way off
	for _, r := range kept {
		if size > goal && r.Before.Kept != NotKept && limits.Regenerable(r.Path) {
			count(r, -1)
			r.Before.Kept, dropped = NotKept, true
			b.refs[r.ID] = slices.DeleteFunc(b.refs[r.ID], func(piece *Record) bool { return piece.Op == Patch })
			count(r, 1)
		}
	}
	for ; size > goal && olderThan(grace); kept, dropped = kept[1:], true {
		count(kept[0], -1)
	}
	return kept, size, dropped
}

func (b *Reader) withFollowUps(r *Record) []*Record {
	return append([]*Record{r}, b.FollowUps(r.ID)...)
}

// rewrite puts one segment with these records in the place of those read.
func (b *Reader) rewrite(records []*Record) error {
	s := b.store
	seg, err := s.newSegment(unfinished)
	if err != nil {
		return err
	}
	defer seg.Close()
	name := journalDir + "/" + seg.name
	defer s.root.Remove(name + unfinished) //nolint:errcheck // It is gone, if all went well.
	out, written := bufio.NewWriterSize(seg, windowSize), map[filestate.Sum]bool{}
	var frame []byte
	for _, r := range records {
		for _, piece := range b.withFollowUps(r) {
			var data []byte
			if content := piece.Before; content.Kept == Whole && !written[content.Sum] {
				data, written[content.Sum] = b.Inlined(content.State)
			}
			frame = appendFrame(frame[:0], piece, data, seg.salt, seg.size)
			seg.size += int64(len(frame))
			_, _ = out.Write(frame) // Flush reports it
		}
	}
	if err := errors.Join(out.Flush(), seg.Sync()); err != nil {
		return err
	}
	if err := s.root.Rename(name+unfinished, name); err != nil {
		return err
	}
	s.unindexed.Add(int64(len(records)))
	for old := range b.files {
		err = errors.Join(err, s.root.Remove(journalDir+"/"+old))
	}
	return err
}

// sweep deletes the objects that no record wants, what killed writers left, and
// the indexes of segments that have gone.
func (b *Reader) sweep(records []*Record) {
	wanted := map[string]bool{}
	for _, r := range records {
		for _, piece := range b.withFollowUps(r) {
			if piece.Before.Kept == Whole {
				wanted[piece.Before.Sum.String()] = true
			}
		}
	}
	for _, dir := range []string{objectDir, heldDir, journalDir} {
		names, _ := b.store.list(dir)
		for _, name := range names {
			stem, partial := strings.CutSuffix(name, unfinished)
			if id, _ := parseID(stem); dir == objectDir && !wanted[name] || partial && id < b.store.opened {
				_ = b.store.root.Remove(dir + "/" + name) // the next pruning tries again
			}
		}
	}
	indexes, _ := b.store.list(indexDir)
	for _, name := range indexes {
		if _, err := b.store.root.Lstat(journalDir + "/" + name); err != nil {
			_ = b.store.root.Remove(indexDir + "/" + name)
		}
	}
}
