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

// replaced is what was known of a version that has been replaced.
type replaced struct {
	// committed is when the path's last committed version was made.
	committed gate.Time
	// stashed is the last uncommitted one that git took away.
	stashed *gate.Version
}

// WillReplace notes a file that is about to be rewritten. If it is committed, it leaves no work behind.
func (l *Ledger) WillReplace(s versions.Locked, by *gate.Author) {
	isGit := by.Program == "git"
	if s.Version.By(by.Session) && !isGit {
		return
	}
	committed := l.Committed(s.Paths[0])
	stashed := isGit && !committed && s.Hash()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.replaced == nil || len(l.replaced) == maxTouched {
		l.replaced = map[string]replaced{}
	}
	known := l.replaced[s.Paths[0]]
	if committed && !s.Version.By(by.Session) {
		known.committed = s.Version.Made
	} else if stashed && (s.Version.Author == nil || s.Version.Author.Program != "git") {
		known.stashed = s.Version
	}
	l.replaced[s.Paths[0]] = known
}

func (l *Ledger) replacedAt(file string) replaced {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.replaced[file]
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
		if !v.Output && v.Inherited > l.replacedAt(file).committed {
			inherited = v.Inherited
		}
	}
	look := func(s versions.Locked) error {
		if s.File == nil {
			return nil
		}
		v := s.Version
		if stashed := l.replacedAt(file).stashed; stashed != nil && s.Hash() && stashed.Same(v) {
			v = stashed
		}
		if v.Author != nil {
			note(v)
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
