package journal

import (
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"
)

const (
	// calm is how long background work keeps out of a burst's way.
	calm = 2 * time.Second
	// watchEvery is how often the store's size is checked until then.
	watchEvery = calm / 8
	// surveyEvery is how often the whole journal is read, unless it is too large.
	surveyEvery = time.Hour
	// retryAfter is how long a pruning that fell short is not repeated, unless the
	// store grows or its limit shrinks.
	retryAfter = time.Minute
	// lockPoll is how often the flock on objects is tried.
	lockPoll = 10 * time.Millisecond
)

var errBusy = errors.New("an undo, a restore or a diff is reading the history. Try again when it has finished")

// Limits bound a store.
type Limits struct {
	Bytes int64
	Age   time.Duration
	// Regenerable reports whether a build would bring the file back.
	Regenerable func(path string) bool
}

// noLimits apply until others are set. The disk still has its own.
var noLimits = Limits{Bytes: math.MaxInt64, Age: math.MaxInt64 / 4}

// compactor is the state of the background work.
type compactor struct {
	limits  atomic.Pointer[Limits]
	stirred atomic.Bool // since the compactor last looked
	// unindexed counts the records written since the compactor last made the index.
	unindexed atomic.Int64
	// freed counts the bytes that prunings have freed.
	freed atomic.Int64
	// pruned is the latest pruning by the limits, and barren the latest MakeRoom
	// that freed nothing.
	pruned, barren atomic.Pointer[attempt]

	compacting sync.Mutex
	adopted    sync.Once
	work       chan struct{}
	stop       chan struct{}
	stopped    sync.Once
	running    sync.WaitGroup
}

// attempt is how a pruning left the store.
type attempt struct {
	at          time.Time
	used, limit int64
	// graceEnds is when the oldest change that it spared may go.
	graceEnds time.Time
}

// SetLimits applies from the next pruning on.
func (t *compactor) SetLimits(limits *Limits) {
	t.limits.Store(limits)
	t.Stir()
}

func (t *compactor) currentLimits() *Limits {
	if limits := t.limits.Load(); limits != nil {
		return limits
	}
	return &noLimits
}

// Stir says that the workspace is in use. That puts hashing off, and has the
// store's size checked against the disk.
func (t *compactor) Stir() {
	if !t.stirred.Load() && !t.stirred.Swap(true) {
		select {
		case t.work <- struct{}{}:
		default:
		}
	}
}

func (t *compactor) stopCompacting() {
	if t.stop != nil {
		t.stopped.Do(func() { close(t.stop) })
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
	if s.stirred.Swap(false) {
		s.Stir()
	}
	s.running.Go(func() {
		s.Used()
		for {
			// Time alone makes room in a full store.
			var graceEnded <-chan time.Time
			if last := s.pruned.Load(); s.Full() && last != nil {
				graceEnded = time.After(max(time.Until(last.graceEnds), retryAfter))
			}
			select {
			case <-s.work:
			case <-graceEnded:
			case <-s.stop:
				return
			}
			s.watch()
		}
	})
}

// watch keeps the store within its limits during a burst, and tidies up after it.
func (s *Store) watch() {
	for quiet := time.Duration(0); ; {
		select {
		case <-time.After(watchEvery):
		case <-s.stop:
			return
		}
		select {
		case <-s.work:
		default:
		}
		if quiet += watchEvery; s.stirred.Swap(false) {
			quiet = 0
		}
		over := s.over()
		if !over && quiet < calm {
			continue
		}
		last := s.pruned.Load()
		survey := s.limits.Load() != nil && (last == nil || time.Since(last.at) > surveyEvery)
		err := s.compact(0, func() bool { return s.stopping() || !over && s.stirred.Load() }, survey)
		switch {
		case err == errBusy && quiet >= calm:
			quiet = 0
		case quiet >= calm:
			s.index()
			return
		}
	}
}

// over reports whether the store is past its limit, and a pruning may help.
func (s *Store) over() bool {
	bytes, used, last := s.currentLimits().Bytes, s.Used(), s.pruned.Load()
	if used <= bytes {
		s.full.Store(false)
	}
	limit := min(bytes, s.DiskShare())
	return used > limit && (last == nil || last.used <= last.limit || time.Since(last.at) >= retryAfter ||
		used > last.used+last.used/16 || limit < last.limit-last.limit/8 || limit > last.limit && s.Full())
}

// compact hashes, which may be enough, and prunes if that is asked for or needed.
func (s *Store) compact(patience time.Duration, giveWay func() bool, survey bool) error {
	err := s.hashPending(patience, giveWay)
	if err == nil && (survey || s.over()) {
		err = s.exclusively(patience, func() error { return s.prune(s.currentLimits()) })
	}
	if err != nil && err != errBusy {
		logrus.WithError(err).Warn("the history was not pruned")
	}
	return err
}

// Compact is one pass of the background work, for a process that is about to end.
// It leaves the work to a later one if someone is reading.
func (s *Store) Compact() {
	s.adoptHeld()
	_ = s.compact(briefly, s.stopping, s.overdue()) // it has been logged
}

// overdue reports whether the journal has too many segments, or too old a record.
func (s *Store) overdue() bool {
	b, err := s.read(nil)
	if err != nil {
		return false
	}
	defer b.Close()
	expired, seen := expiry(s.currentLimits().Age), map[*window]bool{}
	for _, p := range b.parts {
		if seen[p.file] {
			continue
		}
		b.load(p)
		for _, r := range p.records {
			if r.Op != Missing {
				if seen[p.file] = true; r.ID < expired {
					return true
				}
			}
		}
	}
	return len(b.files) > maxSegments
}

// index spares the next command the wait. Opening the journal makes it.
func (s *Store) index() {
	if s.unindexed.Load() > partRecords {
		s.unindexed.Store(0)
		if b, err := s.read(nil); err == nil {
			b.Close()
		}
	}
}

// exclusively runs work that moves or drops content. It waits for this process's
// other such work, but only so long for readers.
func (s *Store) exclusively(patience time.Duration, work func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(lockPoll) {
		s.compacting.Lock()
		unlock, err := s.lock(objectDir, unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			defer s.compacting.Unlock()
			defer unlock()
			return work()
		}
		s.compacting.Unlock()
		if err != unix.EWOULDBLOCK {
			return err
		} else if !time.Now().Before(deadline) {
			return errBusy
		}
	}
}
