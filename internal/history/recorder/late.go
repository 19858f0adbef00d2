package recorder

import (
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/internal/disk/filestate"
	"guardfs/internal/history/journal"
)

// An open outside the mount may have found a file's name just before a session
// took it, and still be on its way. Nothing shows that, and its write then goes to
// a file that has no name. So such a file is held for a moment, and kept if it changes.
const (
	lateWait = 500 * time.Millisecond
	// lateLongest is how long a file is held for a writer that has it open.
	lateLongest = time.Minute
	maxLate     = 128
)

type lateWatch struct {
	mu    sync.Mutex // guards the rest
	files []lateFile
	timer *time.Timer
}

type lateFile struct {
	fd    int
	path  string
	state filestate.State
	since time.Time
	// stored is set if the store has taken the file itself.
	stored bool
}

// watch reports whether it has taken over the descriptor.
func (rec *Recorder) watch(d Displaced) bool {
	if d.Old.Size > filestate.HashLimit {
		return false
	}
	l := &rec.late
	l.mu.Lock()
	defer l.mu.Unlock()
	// They take a small share of the daemon's descriptors.
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	for len(l.files) > int(min(maxLate-1, limit.Cur/32)) {
		rec.keepLate(&l.files[0])
		unix.Close(l.files[0].fd)
		l.files = l.files[1:]
	}
	l.files = append(l.files, lateFile{d.readable, d.Paths[0], d.Old.State, time.Now(), d.taken != journal.Copied})
	if l.timer == nil {
		l.timer = time.AfterFunc(lateWait, rec.checkLate)
	}
	return true
}

// checkLate keeps each replaced file that has been written to since.
func (rec *Recorder) checkLate() {
	l := &rec.late
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range l.files {
		f := &l.files[i]
		age, written := time.Since(f.since), filestate.Unwritten(f.fd) == unix.EAGAIN
		if done := age >= lateLongest || age >= lateWait && !written; done || !written {
			if rec.keepLate(f); done {
				unix.Close(f.fd)
				f.fd = -1
			}
		}
	}
	l.files = slices.DeleteFunc(l.files, func(f lateFile) bool { return f.fd < 0 })
	if l.timer != nil && len(l.files) > 0 {
		l.timer.Reset(lateWait)
	} else {
		l.timer = nil
	}
}

func (rec *Recorder) keepLate(f *lateFile) {
	if now, err := filestate.Describe(f.fd); err == nil && !now.Unmodified(f.state) && now.Size <= filestate.HashLimit {
		f.state = now
		rec.copyIn(&journal.Record{Op: journal.Snapshot, Path: f.path, Before: journal.State{State: now}}, f.fd)
	}
}

// endLate ends the watch early for the files that the store has taken, or for
// all. It reports whether there were any.
func (rec *Recorder) endLate(all bool) bool {
	l := &rec.late
	l.mu.Lock()
	defer l.mu.Unlock()
	before := len(l.files)
	l.files = slices.DeleteFunc(l.files, func(f lateFile) bool {
		if all || f.stored {
			rec.keepLate(&f)
			unix.Close(f.fd)
		}
		return all || f.stored
	})
	return len(l.files) < before
}

func (l *lateWatch) holdsFiles() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.files) > 0
}
