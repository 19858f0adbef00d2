package cachestore

import (
	"context"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/internal/disk/subtree"
)

const (
	maxSets = 200
	// A disk's last room is left to the workspace and its history.
	minFreeBytes, minFreeInodes = 256 << 20, 1024
	// The limits are checked each time a set may have grown by this part of them.
	checksPerLimit = 64
	tick           = 500 * time.Millisecond
	// A live run measures its set this often in any case, since removals elsewhere
	// can hide its growth. It spends at most one part in restsPerWalk on that.
	walkInterval, restsPerWalk = time.Minute, 100
)

// Lease is one run's use of a set.
type Lease struct {
	*set
	store Store
	limit int64
	isNew bool
	// free and written are the last readings, and lost is what the disk has lost in this run.
	free, written, lost int64
	stop                func()
}

// Take lends a set of the owner's. The store must exist. All kept sets together
// may take limit bytes.
func (s Store) Take(owner Owner, limit int64) (l *Lease, err error) {
	free, nearlyFull := s.room()
	if nearlyFull {
		return nil, unix.ENOSPC
	}
	l = &Lease{set: s.lockUsed(owner), store: s, limit: limit, free: free, written: writtenByChildren(), stop: func() {}}
	if l.isNew = l.set == nil; l.isNew {
		if l.set, err = s.lockNew(owner); err != nil {
			return nil, err
		}
	}
	if err := l.open(owner); err != nil {
		l.lock.Close()
		return nil, err
	}
	return l, nil
}

// Lock holds the set for as long as any copy of its descriptor is open.
func (l *Lease) Lock() *os.File { return l.lock }

// Keeps reports whether a set of this size is kept. The other half of the limit
// is the room that each run is sure to have.
func (l *Lease) Keeps(size int64) bool { return size <= l.limit/2 }

// Watch makes room for the set as it grows, and reports its last measured size
// at each tick, until Release.
func (l *Lease) Watch(report func(size int64)) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	l.stop = func() { cancel(); <-done }
	go func() {
		defer close(done)
		for nextWalk := time.Now().Add(walkInterval); ; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(tick):
			}
			l.noteGrowth()
			// A check that fails is made again by Release.
			if began := time.Now(); began.After(nextWalk) {
				_ = l.measure(ctx)
				nextWalk = time.Now().Add(max(walkInterval, restsPerWalk*time.Since(began)))
				_ = l.check(ctx)
			} else if l.due() {
				_ = l.check(ctx)
			}
			report(l.Bytes)
		}
	}()
}

// Release gives the set back, and returns its last measured size. It is removed
// if it is too large, cannot be measured, or has left the disk nearly full.
func (l *Lease) Release() (size int64) {
	l.stop()
	defer l.store.SweepDrafts()
	defer l.lock.Close()
	nearlyFull := l.noteGrowth()
	l.Growth += max(0, writtenByChildren()-l.written-l.lost)
	var err error
	if l.isNew || l.due() || !l.Keeps(l.Bytes) {
		err = l.check(context.Background())
	}
	if err != nil || nearlyFull || !l.Keeps(l.Bytes) || l.close() != nil {
		_ = l.remove() // the next sweep tries again
	}
	return l.Bytes
}

func (l *Lease) noteGrowth() (nearlyFull bool) {
	free, nearlyFull := l.store.room()
	lost := max(0, l.free-free)
	l.free, l.lost, l.Growth = free, l.lost+lost, l.Growth+lost
	return nearlyFull
}

func (l *Lease) due() bool { return l.Growth-l.Checked > l.limit/checksPerLimit }

// check measures the set if it may have passed a limit, and makes room for it.
func (l *Lease) check(ctx context.Context) error {
	others := slices.DeleteFunc(l.store.sweep(""), func(e entry) bool { return e.dir == l.dir })
	if !l.Keeps(l.estimate()) || total(others)+l.estimate() > l.limit {
		if err := l.measure(ctx); err != nil {
			return err
		}
	}
	if l.Keeps(l.Bytes) {
		evict(ctx, others, l.limit-l.estimate())
	}
	l.Checked = l.Growth
	return l.save()
}

// evict removes free sets, the longest unused first, unless they fit in room. It
// frees an eighth more, so that the next checks need no walk.
func evict(ctx context.Context, sets []entry, room int64) {
	if total(sets) > room {
		for i, e := range sets {
			if e.Growth > 0 {
				_ = e.withLock(func(s *set) error { // the estimate stands for one that is in use
					defer func() { sets[i] = s.entry }()
					return s.measure(ctx)
				})
			}
		}
	}
	size, count := total(sets), len(sets)
	if size > room {
		room -= room / 8
	}
	for _, e := range slices.Backward(sets) {
		if size <= room && count < maxSets || ctx.Err() != nil {
			return
		}
		if e.withLock((*set).remove) == nil {
			size, count = size-e.estimate(), count-1
		}
	}
}

func total(sets []entry) (size int64) {
	for _, e := range sets {
		size += e.estimate()
	}
	return size
}

// room returns the free bytes on the store's disk.
func (s Store) room() (free int64, nearlyFull bool) {
	var st unix.Statfs_t
	_ = unix.Statfs(string(s), &st)           // a failure reads as a file system with no limits, whose totals are 0
	free = int64(st.Bavail) * int64(st.Bsize) //nolint:unconvert // narrower on some machines
	return free, st.Blocks > 0 && free < minFreeBytes || st.Files > 0 && st.Ffree < minFreeInodes
}

// writtenByChildren counts the bytes that ended descendants have written to any disk.
func writtenByChildren() int64 {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_CHILDREN, &usage) // it fails only on a bad argument
	return int64(usage.Oublock) * subtree.BlockSize  //nolint:unconvert // narrower on some machines
}
