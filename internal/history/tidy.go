package history

import (
	"errors"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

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

// tidier is the state of the background work.
type tidier struct {
	limits  atomic.Pointer[Limits]
	stirred atomic.Bool // since the tidier last looked
	// unindexed counts the records written since the tidier last made the index.
	unindexed atomic.Int64
	work      chan struct{}
	stop      chan struct{}
	running   sync.WaitGroup
}

// SetLimits applies from the next pruning on.
func (t *tidier) SetLimits(limits *Limits) { t.limits.Store(limits) }

// Stir puts background work off: the workspace is in use.
func (t *tidier) Stir() { t.stirred.Store(true) }

func (t *tidier) wake() {
	if !t.stirred.Swap(true) || len(t.work) == 0 {
		select {
		case t.work <- struct{}{}:
		default:
		}
	}
}

func (t *tidier) stopTidying() {
	if t.stop != nil {
		close(t.stop)
		t.running.Wait()
	}
}

func (t *tidier) stopping() bool {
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
				again = !s.tidy(&surveyed)
			}
		}
	})
}

// tidy does what is due, and reports whether nothing is left to do.
func (s *Store) tidy(surveyed *time.Time) bool {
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
			b.close()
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
		s.pending = append(s.pending, id)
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
	for _, id := range batch {
		if err := s.hash(id); err != nil && !errors.Is(err, fs.ErrNotExist) {
			logrus.WithError(err).Warn("a kept file was not hashed")
		}
	}
	return left
}

func (s *Store) hash(id ID) error {
	name := heldDir + "/" + id.name()
	f, err := s.openKept(name)
	if err != nil {
		return err
	}
	defer f.Close()
	state, err := describe(int(f.Fd()))
	if err != nil || state.Links > 1 { // its removal is still under way
		return err
	}
	if state.Sum, err = sumOf(f, state.Size); err != nil {
		return err
	}
	if err := s.Append(&Record{Op: Hashed, Ref: id, After: state}); err != nil {
		return err
	}
	_ = f.Chmod(0o600) // it may be another user's
	// Replacing an equal object also mends a damaged one.
	return s.root.Rename(name, objectDir+"/"+state.Sum.name())
}
