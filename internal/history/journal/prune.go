package journal

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
)

const (
	// maxSegments is how many journal files are left unmerged.
	maxSegments = 64
	// slack is how much waste in the journal is never worth a rewrite.
	slack = 64 << 10
	// userPatience is how long Prune waits for readers to leave.
	userPatience = 5 * time.Second
)

// Prune frees space on request. Set the limits first.
func (s *Store) Prune(q api.PruneRequest) (pruned api.Pruned, err error) {
	if !q.DryRun {
		s.adoptHeld()
	}
	if !q.DryRun && !q.All {
		err = s.hashPending(userPatience, s.stopping)
	}
	choose := func(p *plan) {
		switch {
		case q.All:
			p.dropOldest(p.changes, math.MaxInt64, 0)
			p.erase = true
		case q.OlderThan > 0:
			p.dropOldest(p.changes, ago(time.Duration(q.OlderThan)), 0)
		default:
			p.emptyLargest(0, 0, p.regenerable)
			p.emptyLargest(0, 0, p.large)
			p.applyLimits(s.DiskShare())
		}
	}
	if err == nil {
		err = s.exclusively(userPatience, func() (err error) {
			pruned, err = s.pruneBy(q.DryRun, choose)
			return err
		})
	}
	if errors.Is(err, unix.ENOSPC) {
		err = fmt.Errorf("its disk has no room to rewrite the journal. Free some space, or run: guardfs prune --all (%w)", unix.ENOSPC)
	}
	if err != nil {
		return pruned, fmt.Errorf("the history was not fully pruned: %w", err)
	}
	return pruned, nil
}

// prune brings the store within its limits. The caller works exclusively.
func (s *Store) prune(limits *Limits) error {
	share, oldest := s.DiskShare(), ago(0)
	_, err := s.pruneBy(false, func(p *plan) {
		p.limits = limits
		p.applyLimits(share)
		oldest = p.oldest()
		s.full.Store(p.full())
	})
	s.pruned.Store(&attempt{at: time.Now(), used: s.Used(), limit: min(limits.Bytes, share), graceEnds: time.Unix(0, int64(oldest)).Add(grace)})
	return err
}

// pruning carries out a plan.
type pruning struct {
	*plan
	s *Store
	// closed has the segments to replace, and alone says that there are no others.
	closed map[string]bool
	alone  bool
	// files has the size of each of the store's files, by directory.
	files map[string]map[string]int64
}

// pruneBy drops what choose says. It deletes content first, which needs no room on
// the disk. If the journal then stays as it was, it reads as pruned all the same.
func (s *Store) pruneBy(dryRun bool, choose func(*plan)) (pruned api.Pruned, err error) {
	s.Used()
	p, err := s.startPruning()
	if err != nil {
		return pruned, err
	}
	defer p.b.Close()
	choose(p.plan)
	kept, differs := p.result()
	unwanted, err := p.unwanted()
	if err != nil {
		return pruned, err
	}
	for r := range p.gone {
		if r.Changes() {
			pruned.Changes++
		}
	}
	for _, r := range p.emptied {
		if !p.gone[r] {
			pruned.Contents++
		}
	}
	for name, size := range unwanted {
		if dryRun || s.root.Remove(name) == nil {
			pruned.Freed += size
		}
	}
	before, after := p.journalSize(), p.rewrittenSize(kept)
	if differs || len(p.closed) > maxSegments || before > after+after/4+slack || slices.ContainsFunc(p.b.short, p.replaces) {
		if !dryRun {
			after, err = p.rewrite(kept, after)
		}
		if err == nil {
			pruned.Freed += max(before-after, 0)
		}
	}
	s.measure()
	if pruned.Bytes, pruned.DryRun = s.Used(), dryRun; dryRun {
		pruned.Bytes = max(pruned.Bytes-pruned.Freed, 0)
		return pruned, nil
	}
	s.freed.Add(pruned.Freed)
	if s.Full() && !p.full() {
		s.full.Store(false)
	}
	return pruned, err
}

// startPruning ends this writer's segment, and reads the store.
func (s *Store) startPruning() (*pruning, error) {
	s.checkpointing.Lock()
	s.endSegmentLocked(true)
	s.checkpointing.Unlock()
	closed, live, err := s.closedSegments()
	if err != nil {
		return nil, err
	}
	p := &pruning{s: s, closed: closed, alone: live == 0, files: map[string]map[string]int64{}}
	b, err := s.read(nil)
	if err != nil {
		return nil, err
	}
	if b.unopened != nil {
		b.Close()
		return nil, b.unopened // the content that its records want would be swept
	}
	for _, name := range b.short {
		if b.files[name] == nil {
			closed[name] = true // only its checkpoints are left
		}
	}
	sizes := map[content]int64{}
	for _, dir := range []string{journalDir, checkpointDir, indexDir, heldDir, objectDir} {
		p.files[dir] = s.sizesOnDisk(dir)
		for name, size := range p.files[dir] {
			if c, ok := contentAt(dir, name); ok {
				sizes[c] = size
			}
		}
	}
	p.plan = newPlan(b, s.currentLimits(), func(name string) bool { return !closed[name] }, sizes)
	for name := range b.broken {
		if closed[name] && !slices.Contains(b.short, name) {
			p.markers = append(p.markers, b.lostToDamage(b.files[name])...)
		}
	}
	return p, nil
}

// contentAt returns what a file of the store is the content of.
func contentAt(dir, name string) (content, bool) {
	switch {
	case dir == heldDir:
		id, ok := parseID(name)
		return content{held: id}, ok
	case dir == objectDir && len(name) == 32:
		hi, errHi := strconv.ParseUint(name[:16], 16, 64)
		lo, errLo := strconv.ParseUint(name[16:], 16, 64)
		return content{sum: filestate.Sum{Hi: hi, Lo: lo}}, errHi == nil && errLo == nil
	}
	return content{}, false
}

func (p *pruning) replaces(segment string) bool { return p.closed[segment] }

// unwanted returns, with their sizes, the contents that no record wants, what
// killed writers left, and the indexes of segments that have gone.
func (p *pruning) unwanted() (map[string]int64, error) {
	// Records have been written while the plan was made.
	latest, err := p.s.read(p.closed)
	if err != nil {
		return nil, err
	}
	defer latest.Close()
	if latest.unopened != nil {
		return nil, latest.unopened
	}
	wanted := map[content]bool{}
	for _, r := range latest.All() {
		for _, c := range latest.contents(r) {
			wanted[c] = true
		}
	}
	unwanted := map[string]int64{}
	for dir, files := range p.files {
		for name, size := range files {
			stem, partial := strings.CutSuffix(name, unfinished)
			// A file is made before its record, so a new one may be about to get one.
			id, _ := parseID(stem)
			abandoned := p.alone && id < p.s.opened || id < ago(grace)
			c, isContent := contentAt(dir, name)
			users, known := p.users[c]
			_, hasSegment := p.files[journalDir][name]
			if isContent && users == 0 && !wanted[c] && (known || dir == objectDir || abandoned) || partial && abandoned || dir == indexDir && !hasSegment {
				unwanted[dir+"/"+name] = size
			}
		}
	}
	return unwanted, nil
}

// segmentDirs hold a segment's files, in the order in which they are deleted.
var segmentDirs = [...]string{checkpointDir, journalDir, indexDir}

// journalSize returns what the closed segments take.
func (p *pruning) journalSize() (size int64) {
	for name := range p.closed {
		for _, dir := range segmentDirs {
			size += p.files[dir][name]
		}
	}
	return size
}

// rewrittenSize returns about what a segment with these records takes.
func (p *pruning) rewrittenSize(records []*Record) (size int64) {
	seen := map[content]bool{}
	for _, r := range records {
		size += p.framed(r)
		for _, c := range p.b.contents(r) {
			if places := p.b.blobs[c.sum]; len(places) > 0 && !seen[c] {
				size, seen[c] = size+places[0].size, true
			}
		}
	}
	if size > 0 {
		size = (size+block-1)&^(block-1) + block // with its checkpoint
	}
	return size
}

// rewrite puts one segment with these records, of about that size, in the place
// of the closed ones. It returns what that takes.
func (p *pruning) rewrite(records []*Record, size int64) (int64, error) {
	s, olds := p.s, slices.Sorted(maps.Keys(p.closed))
	if free, _ := s.disk(); free < size {
		if !p.erase || !p.alone {
			return 0, unix.ENOSPC
		}
		// Only markers are left to write. Until then the checkpoints stand for them.
		for _, name := range olds {
			_ = s.root.Remove(journalDir + "/" + name) // or else below
			if w := p.b.files[name]; w != nil {
				w.Close()
			}
		}
	}
	if slices.ContainsFunc(olds, func(name string) bool { return p.b.broken[name] }) && !p.erase {
		records = append(records, &Record{ID: s.next(), Op: Refuse, Path: ".", To: "FS_IO_ERROR: damaged records were dropped from the history"})
	}
	size, err := p.b.writeSegment(records)
	if err != nil {
		return 0, err
	}
	for _, name := range olds {
		for _, dir := range segmentDirs {
			if err := s.root.Remove(dir + "/" + name); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return 0, err
			}
		}
	}
	return size, nil
}

// writeSegment puts records on the disk as a closed segment, and returns what that takes.
func (b *Reader) writeSegment(records []*Record) (int64, error) {
	s := b.store
	if len(records) == 0 {
		return 0, nil
	}
	seg, err := s.newSegment()
	if err != nil {
		return 0, err
	}
	defer seg.Close()
	out := bufio.NewWriterSize(seg, windowSize)
	var frame []byte
	for _, r := range records {
		seg.changes.note(r)
		for _, piece := range b.pieces(r) {
			var data []byte
			if _, written := seg.inline[piece.Before.Sum]; !written && piece.Before.Kept == Whole {
				if data, written = b.Inlined(piece.Before.State); written {
					seg.inline[piece.Before.Sum] = struct{}{}
				}
			}
			frame = appendFrame(frame[:0], piece, data, seg.salt, seg.size, s.home)
			seg.size += int64(len(frame))
			_, _ = out.Write(frame) // Flush reports it
		}
	}
	if err := errors.Join(out.Flush(), seg.Sync()); err != nil {
		s.discard(seg)
		return 0, err
	}
	if err := s.publish(seg); err != nil {
		return 0, err
	}
	// The name must reach the disk before the old segments leave it.
	dir, err := s.root.Open(journalDir)
	if err != nil {
		return 0, err
	}
	defer dir.Close()
	if len(seg.changes) > 0 {
		_ = s.writeCheckpoint(seg, seg.size, seg.changes) // as after a kill
	}
	s.unindexed.Add(int64(len(records)))
	return s.sizeOnDisk(journalDir+"/"+seg.name) + s.sizeOnDisk(checkpointDir+"/"+seg.name), dir.Sync()
}
