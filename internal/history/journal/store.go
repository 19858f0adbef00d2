package journal

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
)

const (
	formatFile, formatText = "format", "guardfs history 2\n"
	// A store of format 1 is one of format 2 as it stands.
	format1Text                    = "guardfs history 1\n"
	journalDir, heldDir, objectDir = "journal", "held", "objects"
	indexDir, checkpointDir        = "index", "checkpoints"
	// unfinished ends the name of a file that is not complete yet.
	unfinished = ".part"
)

// Store is the history of one workspace. It is safe for concurrent use.
type Store struct {
	path string
	// The store is never opened again by name, which could lead through a mount.
	root *os.Root
	held *os.File
	// home is the workspace's device.
	home uint64
	// dev is the store's device. Apart is set once a file on it could not be moved in.
	dev   uint64
	apart atomic.Bool
	tag   string
	// opened is later than everything that earlier writers made.
	opened ID

	clock atomic.Int64
	// used is the bytes on the disk when they were last measured, and those added since.
	used     atomic.Int64
	measured sync.Once
	full     atomic.Bool // pruning could not get below the limit
	compactor

	// checkpointing is held to write a checkpoint, and to sync or end the segment.
	checkpointing sync.Mutex

	mu            sync.Mutex
	segment       *segment // made at the first record
	checkpointDue bool
	pending       []heldFile // those that are not hashed yet
	frame         []byte
}

// Open opens the store at dir, and makes it if need be.
// Home is the device of its workspace.
func Open(dir string, home uint64) (*Store, error) {
	s := &Store{home: home, path: dir, tag: NewTag()}
	if err := s.open(); err != nil {
		s.Close()
		return nil, fmt.Errorf("the history in %s cannot be used: %w. Move it away to start a new one, or set XDG_STATE_HOME", api.Path(dir), api.Cause(err))
	}
	return s, nil
}

func (s *Store) open() (err error) {
	if !filepath.IsAbs(s.path) {
		return errors.New("there is no home directory")
	}
	if err := os.MkdirAll(s.path, 0o700); err != nil {
		return err
	}
	if s.root, err = os.OpenRoot(s.path); err != nil {
		return err
	}
	// This fails for anyone but the owner.
	if err := s.root.Chmod(".", 0o700); err != nil {
		return err
	}
	switch text, err := s.root.ReadFile(formatFile); {
	case len(text) == 0 && (err == nil || errors.Is(err, fs.ErrNotExist)):
		if err := s.root.WriteFile(formatFile, []byte(formatText), 0o600); err != nil {
			return err
		}
	case string(text) == format1Text:
		// In place, which needs no room on a full disk.
		f, err := s.root.OpenFile(formatFile, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		_, err = f.WriteString(formatText)
		if err = errors.Join(err, f.Close()); err != nil {
			return err
		}
	case err != nil:
		return err
	case string(text) != formatText:
		return fmt.Errorf("its format is %.40q, which is damaged or from a later guardfs", text)
	}
	for _, dir := range []string{journalDir, heldDir, objectDir} {
		if err := s.root.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	_ = s.root.Mkdir(checkpointDir, 0o700) // a full disk must not keep a store of format 1 shut
	if s.held, err = s.root.OpenFile(heldDir, unix.O_DIRECTORY, 0); err != nil {
		return err
	}
	own, err := filestate.Describe(int(s.held.Fd()))
	if err != nil {
		return err
	}
	s.dev = own.Dev
	// Records stay in order even if the clock was set back.
	names, err := s.list(journalDir)
	for _, name := range names[max(0, len(names)-2):] {
		if info, err := s.root.Stat(journalDir + "/" + name); err == nil {
			s.clock.Store(max(s.clock.Load(), info.ModTime().UnixNano()))
		}
	}
	s.opened = s.next()
	return err
}

// Close stops the background work. A later record fails.
func (s *Store) Close() {
	s.stopCompacting()
	s.checkpointing.Lock()
	defer s.checkpointing.Unlock()
	s.endSegmentLocked(false)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.segment != nil { // a record has come meanwhile
		s.segment.Close()
	}
	if s.root != nil {
		s.root.Close()
		s.held.Close()
	}
}

// NewTag returns what follows the @ in a session's lasting name.
func NewTag() string { return strings.ToLower(rand.Text()[:5]) }

// Unique turns a name that another daemon may give out too into a lasting one.
func (s *Store) Unique(name string) string { return name + "@" + s.tag }

func (s *Store) next() ID {
	for {
		last := s.clock.Load()
		if now := max(time.Now().UnixNano(), last+1); s.clock.CompareAndSwap(last, now) {
			return ID(now)
		}
	}
}

func (s *Store) list(dir string) ([]string, error) {
	f, err := s.root.Open(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(-1)
	slices.Sort(names)
	return names, err
}

func parseID(name string) (ID, bool) {
	id, err := strconv.ParseInt(name, 16, 64)
	return ID(id), err == nil
}

// lock takes the flock on one of the store's files or directories.
func (s *Store) lock(name string, how int) (unlock func(), err error) {
	dir, err := s.root.Open(name)
	if err != nil {
		return nil, err
	}
	for err = unix.EINTR; err == unix.EINTR; {
		err = unix.Flock(int(dir.Fd()), how)
	}
	if err != nil {
		dir.Close()
		return nil, err
	}
	return func() { dir.Close() }, nil
}

// segment is a journal file. It is live while its writer holds a flock on it, and
// has all the inline content that its records want.
type segment struct {
	*os.File
	name   string
	salt   uint64
	size   int64
	inline map[filestate.Sum]struct{}
	// changes are those since the last checkpoint, which ends at checkpointed.
	changes      tally
	checkpointed int64
}

// newSegment makes one that is unfinished, so that nobody sees it without its flock.
func (s *Store) newSegment() (*segment, error) {
	name := s.next().name()
	f, err := s.root.OpenFile(journalDir+"/"+name+unfinished, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	_ = unix.Flock(int(f.Fd()), unix.LOCK_EX) // where there are no locks, nothing is pruned
	return &segment{File: f, name: name, salt: xxh3.HashString(name), inline: map[filestate.Sum]struct{}{}, changes: tally{}}, nil
}

// publish gives a new segment its name, or else deletes it.
func (s *Store) publish(seg *segment) error {
	name := journalDir + "/" + seg.name
	err := s.root.Rename(name+unfinished, name)
	if err != nil {
		s.discard(seg)
	}
	return err
}

func (s *Store) discard(seg *segment) {
	seg.Close()
	_ = s.root.Remove(journalDir + "/" + seg.name + unfinished) // or else a later pruning does
}

// endSegmentLocked has the next record start a new segment. The caller holds checkpointing.
func (s *Store) endSegmentLocked(sync bool) {
	s.mu.Lock()
	seg := s.segment
	s.segment = nil
	s.mu.Unlock()
	if seg == nil {
		return
	}
	if sync {
		_ = seg.Sync() // on behalf of a later Sync, which would not reach it
	}
	if len(seg.changes) > 0 {
		_ = s.writeCheckpoint(seg, seg.size, seg.changes) // as after a kill
	}
	seg.Close()
}

// closedSegments returns the names of those that have no writer, and how many have one.
func (s *Store) closedSegments() (closed map[string]bool, live int, err error) {
	names, err := s.list(journalDir)
	closed = map[string]bool{}
	for _, name := range names {
		if _, ok := parseID(name); !ok {
			continue
		}
		if unlock, err := s.lock(journalDir+"/"+name, unix.LOCK_SH|unix.LOCK_NB); err == nil {
			closed[name] = true
			unlock()
		} else {
			live++
		}
	}
	return closed, live, err
}

// Append gives the record its ID and writes it.
func (s *Store) Append(r *Record) error { return s.append(r, nil) }

func (s *Store) append(r *Record, data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.segment == nil {
		seg, err := s.newSegment()
		if err == nil {
			err = s.publish(seg)
		}
		if err != nil {
			return err
		}
		s.segment = seg
	}
	seg := s.segment
	if _, have := seg.inline[r.Before.Sum]; have {
		data = nil
	}
	r.ID = s.next()
	s.frame = appendFrame(s.frame[:0], r, data, seg.salt, seg.size, s.home)
	if _, err := seg.WriteAt(s.frame, seg.size); err != nil {
		_ = seg.Truncate(seg.size) // or else the next record covers it
		r.ID = 0
		return err
	}
	seg.size += int64(len(s.frame))
	s.used.Add(int64(len(s.frame)))
	s.unindexed.Add(1)
	if len(data) > 0 {
		seg.inline[r.Before.Sum] = struct{}{}
	}
	if seg.changes.note(r) {
		s.planCheckpointLocked()
	}
	if r.Op != Hashed {
		s.Stir()
	}
	return nil
}

// Commit says that the change which r announced has been made.
func (s *Store) Commit(r *Record) {
	switch {
	case r.ID == 0:
	case r.Moves() || r.Op == Undo:
		_ = s.Append(&Record{Op: Done, Ref: r.ID}) // undo looks at the real file too
	case r.Before.Held != 0:
		s.used.Add((r.Before.Allocated() + block - 1) &^ (block - 1))
		s.mu.Lock()
		defer s.mu.Unlock()
		s.pending = append(s.pending, heldFile{r.Before.Held, r.Path, r.Before.Size, r.Before.Mtime})
		s.Stir()
	}
}

// Abort says that it has not.
func (s *Store) Abort(r *Record) {
	if r.ID != 0 {
		_ = s.Append(&Record{Op: Cancel, Ref: r.ID}) // undo looks at the real file too
		s.dropHeld(&r.Before)
	}
}

// Sync puts the records so far on the disk.
func (s *Store) Sync() error {
	s.checkpointing.Lock()
	defer s.checkpointing.Unlock()
	s.checkpointLocked()
	s.mu.Lock()
	seg := s.segment
	s.mu.Unlock()
	if seg == nil {
		return nil
	}
	return seg.Sync()
}

// LockReverts waits until no other undo or restore is under way.
func (s *Store) LockReverts() (unlock func(), err error) { return s.lock(journalDir, unix.LOCK_EX) }
