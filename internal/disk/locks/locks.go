package locks

import (
	"sync"
	"sync/atomic"
	"time"

	"guardfs/internal/disk/filestate"

	"golang.org/x/sys/unix"
)

// Table holds the locks of one mount.
type Table struct {
	mu      sync.Mutex
	files   map[filestate.ID]*file
	count   atomic.Int32    // len(files)
	waits   map[Owner]Owner // who waits for whom
	changed chan struct{}   // closed when a lock is released; made by waiters
}

// Handle is an open file that takes locks.
type Handle struct {
	File filestate.ID
	FD   int
	// Flushes is set if the kernel reports each close, not only the last.
	Flushes bool

	used    atomic.Bool
	flocked bool
}

const (
	// firstRetry and lastRetry bound the pause between tries for a lock that
	// may be held outside.
	firstRetry, lastRetry = time.Millisecond, 50 * time.Millisecond
	// releaseLag is how long after close(2) returns its release may arrive.
	releaseLag = 2 * time.Millisecond
)

// Locked reports whether the file has fcntl locks taken through the mount.
func (t *Table) Locked(id filestate.ID) bool {
	if t.count.Load() == 0 {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.files[id] != nil
}

// Flock is flock(2). It waits if wait is set, until cancel is closed.
func (t *Table) Flock(h *Handle, how int, wait bool, cancel <-chan struct{}) error {
	h.used.Store(true)
	return t.acquire(wait, cancel, func() (lagging bool, err error) {
		if err = unix.Flock(h.FD, how|unix.LOCK_NB); err == nil {
			h.flocked = how != unix.LOCK_UN
			if how != unix.LOCK_EX {
				t.wakeLocked()
			}
		}
		return true, err
	})
}

// acquire repeats try until it does not conflict. Even without wait, it gives
// a lagging release time to arrive: its holder may have closed the file already.
func (t *Table) acquire(wait bool, cancel <-chan struct{}, try func() (lagging bool, err error)) error {
	patience := time.Now().Add(releaseLag)
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		t.mu.Lock()
		lagging, err := try()
		if err != unix.EAGAIN || !wait && (!lagging || time.Now().After(patience)) {
			t.mu.Unlock()
			return err
		}
		if t.changed == nil {
			t.changed = make(chan struct{})
		}
		changed := t.changed
		t.mu.Unlock()
		select {
		case <-changed:
		case <-time.After(pause):
		case <-cancel:
			if wait {
				return unix.EINTR
			}
			cancel = nil
		}
	}
}

// wakeLocked has every waiter try again, and say again whom it waits for.
func (t *Table) wakeLocked() {
	clear(t.waits)
	if t.changed != nil {
		close(t.changed)
		t.changed = nil
	}
}

// Flush drops an owner's fcntl locks on the file, as any close does.
func (t *Table) Flush(h *Handle, id Owner) {
	if t.count.Load() == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if f := t.files[h.File]; f != nil {
		t.dropLocked(f, id)
	}
}

// Release drops the locks that were taken through the handle alone.
func (t *Table) Release(h *Handle) {
	if !h.used.Load() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if h.flocked {
		_ = unix.Flock(h.FD, unix.LOCK_UN)
		t.wakeLocked()
	}
	if f := t.files[h.File]; f != nil {
		for id, o := range f.owners {
			if delete(o.handles, h); len(o.handles) == 0 {
				t.dropLocked(f, id)
			}
		}
	}
}
