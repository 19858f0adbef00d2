package work

import (
	"path"
	"time"

	"guardfs/gate"
	"guardfs/internal/history/journal"
	"guardfs/internal/versions"
	"guardfs/internal/work/blame"
)

// Where the history is off, as in a draft, a file's work is its last writer's.

// maxTouched bounds the paths that are remembered.
const maxTouched = 1 << 17

// Touch notes a change that neither the history nor a file's version will show, such as a removal.
func (l *Ledger) Touch(path string, by *gate.Author, at gate.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.touched == nil || len(l.touched) == maxTouched {
		l.touched = map[string]*gate.Version{}
	}
	l.touched[path] = &gate.Version{Author: by, Made: at}
}

// WillReplace notes whether a file that is about to be rewritten is committed, so that it leaves no work behind.
func (l *Ledger) WillReplace(s versions.Locked, by *gate.Author) {
	if s.Version.By(by.Session) || !l.Committed(s.Paths[0]) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.committed == nil || len(l.committed) == maxTouched {
		l.committed = map[string]gate.Time{}
	}
	l.committed[s.Paths[0]] = s.Version.Made
}

// lastTouch returns the latest at a path or above it, or nil.
func (l *Ledger) lastTouch(file string) (latest *gate.Version) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for ; file != "." && l.touched != nil; file = path.Dir(file) {
		if v := l.touched[file]; v != nil && (latest == nil || v.Made > latest.Made) {
			latest = v
		}
	}
	return latest
}

// remembered returns who made what is at a path, which has that change time, if the daemon knows that it was a
// session. Inherited is when someone else made a change that it still holds. Held is the file, if the caller has its lock.
func (l *Ledger) remembered(file string, ctime int64, held *versions.Locked) (by blame.Author, inherited gate.Time, known bool) {
	note := func(v *gate.Version) {
		by, known = authorOf(&journal.Record{
			ID: journal.ID(v.Made), Session: l.Recorder.LastingName(v.Author.Session.Name), Program: v.Author.Program, Built: v.Output,
		}), true
		l.mu.Lock()
		defer l.mu.Unlock()
		if !v.Output && v.Inherited > l.committed[file] {
			inherited = v.Inherited
		}
	}
	look := func(s versions.Locked) error {
		if s.File != nil && s.Version.Author != nil {
			note(s.Version)
		}
		return nil
	}
	if held != nil {
		_ = look(*held)
	} else {
		_ = l.Files.WithFileAt(file, nil, look) // or else it is not known
	}
	if v := l.lastTouch(file); !known && v != nil && ctime < int64(v.Made)+int64(100*time.Millisecond) {
		note(v)
	}
	return by, inherited, known
}
