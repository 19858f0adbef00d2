package journal

import (
	"errors"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"guardfs/internal/disk/filestate"

	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"
)

const (
	// calm is how long background work keeps out of a burst's way.
	calm = 2 * time.Second
	// surveyEvery is how often the whole journal is read, unless it is too large.
	surveyEvery = time.Hour
	// hashBatch is how many files are hashed before a waiting undo gets its turn.
	hashBatch = 64
	// inFlight is more links than a killed daemon can have been making.
	inFlight = 256
)

// Limits bound a store.
type Limits struct {
	Bytes int64
	Age   time.Duration
	// Regenerable reports whether a build would bring the file back.
	Regenerable func(path string) bool
}

// compactor is the state of the background work.
type compactor struct {
	limits  atomic.Pointer[Limits]
	stirred atomic.Bool // since the compactor last looked
	// unindexed counts the records written since the compactor last made the index.
	unindexed atomic.Int64
	work      chan struct{}
	stop      chan struct{}
	running   sync.WaitGroup
}

// SetLimits applies from the next pruning on.
func (t *compactor) SetLimits(limits *Limits) { t.limits.Store(limits) }

// Stir puts background work off: the workspace is in use.
func (t *compactor) Stir() { t.stirred.Store(true) }

func (t *compactor) wake() {
	if !t.stirred.Swap(true) || len(t.work) == 0 {
		select {
		case t.work <- struct{}{}:
		default:
		}
	}
}

func (t *compactor) stopCompacting() {
	if t.stop != nil {
		close(t.stop)
		t.running.Wait()
	}
}

func (t *compactor) stopping() bool {
	select {
	case <-t.stop:
		return true
	default:
		return false
	}
}

// Maintain hashes and prunes in the background, until Close. Call it before the
// first record.
func (s *Store) Maintain() {
	s.work, s.stop = make(chan struct{}, 1), make(chan struct{})
	s.adoptHeld()
	s.running.Go(func() {
		var surveyed time.Time
		for {
			select {
			case <-s.work:
			case <-s.stop:
				return
			}
			for again := true; again; {
				s.stirred.Store(false)
				select {
				case <-time.After(calm):
				case <-s.stop:
					return
				}
				again = !s.compact(&surveyed)
			}
		}
	})
}

// compact does what is due, and reports whether nothing is left to do.
func (s *Store) compact(surveyed *time.Time) bool {
	limits := s.limits.Load()
	if limits == nil {
		return true
	}
	// A store that is over its limit cannot wait for calm.
	over := s.used.Load() > limits.Bytes
	for left := true; left; {
		if s.stopping() || s.stirred.Load() && !over {
			return false
		}
		unlock, err := s.lock(objectDir, unix.LOCK_EX|unix.LOCK_NB)
		if err != nil {
			return err != unix.EWOULDBLOCK
		}
		wait := surveyEvery
		if s.Full() {
			wait = time.Minute
		}
		if left = s.hashSome(); !left && (over && !s.Full() || time.Since(*surveyed) > wait || s.Full() && !over) {
			if err := s.prune(limits); err != nil {
				logrus.WithError(err).Warn("the history was not pruned")
			}
			*surveyed = time.Now()
		}
		unlock()
	}
	// Opening the journal indexes it, which spares the next command the wait.
	if s.unindexed.Load() > partRecords {
		s.unindexed.Store(0)
		if b, err := s.read(""); err == nil {
			b.Close()
		}
	}
	return !s.Full()
}

// adoptHeld takes over what an earlier daemon had not hashed. One that was killed
// between a link and its unlink left a file that the workspace still has.
func (s *Store) adoptHeld() {
	names, _ := s.list(heldDir)
	for i, name := range names {
		id, ok := parseID(name)
		if !ok {
			continue
		}
		s.pending = append(s.pending, heldFile{id: id})
		var st unix.Stat_t
		if len(names)-i > inFlight || unix.Fstatat(int(s.held.Fd()), name, &st, unix.AT_SYMLINK_NOFOLLOW) != nil || st.Nlink == 1 {
			continue
		}
		_ = s.root.Remove(heldDir + "/" + name)
	}
}

// hashSome moves a batch from held to objects, and reports whether more wait.
func (s *Store) hashSome() bool {
	s.mu.Lock()
	batch := slices.Clone(s.pending[:min(len(s.pending), hashBatch)])
	s.pending = s.pending[len(batch):]
	left := len(s.pending) > 0
	s.mu.Unlock()
	for _, held := range batch {
		if err := s.hash(held); err != nil && !errors.Is(err, fs.ErrNotExist) {
			logrus.WithError(err).Warn("a kept file was not hashed")
		}
	}
	return left
}

// heldFile is a file in held. If its record is known, it has that path and stamp.
type heldFile struct {
	id          ID
	path        string
	size, mtime int64
}

func (s *Store) hash(held heldFile) error {
	name := heldDir + "/" + held.id.name()
	f, err := s.openKept(name)
	if err != nil {
		return err
	}
	defer f.Close()
	state, err := filestate.Describe(int(f.Fd()))
	if err != nil || state.Links > 1 { // the workspace has it too
		return err
	}
	if state.Sum, err = filestate.Hash(int(f.Fd()), state.Size); err != nil {
		return err
	}
	r := &Record{Op: Hashed, Ref: held.id, After: State{State: state}}
	if held.path != "" && (state.Size != held.size || state.Mtime != held.mtime) {
		// An open that was on its way has written to it since.
		r = &Record{Op: Snapshot, Path: held.path, Before: State{State: state, Kept: Whole}}
	}
	if err := s.Append(r); err != nil {
		return err
	}
	_ = f.Chmod(0o600) // it may be another user's
	// Replacing an equal object also mends a damaged one.
	return s.root.Rename(name, objectDir+"/"+state.Sum.String())
}
