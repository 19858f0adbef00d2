package gate

import (
	"cmp"
	"sync"
	"sync/atomic"
)

// Session holds everything that one session has observed.
type Session struct {
	Name string
	// Owner is set for a sub-agent. It has observations of its own, and its changes are the owner's work.
	Owner *Session
	// Several is set if more than one model acts as this observer. One's write informs no other.
	Several atomic.Bool
	began   atomic.Int64

	mu       sync.Mutex
	root     record
	removals []*record // the latest paths that it removed, oldest first
}

// Begin says when the session began.
func (s *Session) Begin(t Time) { s.began.Store(int64(t)) }

// Began returns when the session began.
func (s *Session) Began() Time { return Time(s.owner().began.Load()) }

func (s *Session) owner() *Session { return cmp.Or(s.Owner, s) }

// Reader is one process. What it observes also covers its descendants.
type Reader struct {
	Session *Session
	// Parent is the nearest ancestor in the same session, or nil.
	Parent *Reader
	// Provisional is set if no model sees its reads, however long ago they were.
	Provisional bool

	// Guarded by Session.mu.
	records map[*record]struct{} // those that mention it
	agent   bool                 // it has read as an Agent
}

// Role is how a program's reads and writes count.
type Role uint8

// An ordinary program has neither role.
const (
	// Viewer hands content on, so its reads are the whole session's.
	Viewer Role = 1 << iota
	// Searcher observes nothing (unless it is a Viewer too), and its writes
	// carry nothing forward.
	Searcher
	// Agent re-reads a file just before it writes: see provisional.go.
	Agent
	// Shell opens files on behalf of the programs that it starts.
	Shell
	// Builder is a build tool, or a program that one has started.
	Builder
	// InBuild is any program that a build tool has started. It only changes a refusal's advice.
	InBuild
)

// GitUse is what part a process has in a git command.
type GitUse uint8

// The parts.
const (
	NotGit GitUse = iota
	// Unstopped is a git or a hook that must run to its end. Cut short, it would lose work that it means to keep.
	Unstopped
	// Discarding is a git that discards this file's changes, and goes on if it cannot.
	Discarding
)

// Actor is a process at the moment of one request.
type Actor struct {
	*Reader
	Role Role
	Git  GitUse
	// Thread tells the kernel's automatic retry from a new attempt. It is
	// zero where nothing retries.
	Thread int32
	Now    Time
	// EditOnly marks a change allowed with no observation. It makes nobody current.
	EditOnly bool
}

// Forget drops what a process observed, once it and its descendants are gone.
func (r *Reader) Forget(now Time) {
	r.Session.mu.Lock()
	defer r.Session.mu.Unlock()
	r.forgetLocked(now, r.leadsLocked())
}

// Discard drops what a process has observed so far, and passes none of it on.
func (r *Reader) Discard() {
	r.Session.mu.Lock()
	defer r.Session.mu.Unlock()
	r.forgetLocked(0, false)
}

func (r *Reader) forgetLocked(now Time, leads bool) {
	for rec := range r.records {
		if leads && rec.removal == nil {
			rec.passToSessionLocked(*rec.ownOf(r), now)
		}
		rec.dropReader(r)
		if rec.removal != nil && rec.removal.by == r {
			rec.expireRemoval()
		}
		rec.prune()
	}
	r.records = nil
}

// Close drops all that the session observed.
func (s *Session) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.root, s.removals = record{}, nil
}

// Standing reports whether the session or any of its processes has observed
// the file, and whether one of those observations is current.
func (s *Session) Standing(f File) (observed, current bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	view := Actor{}.viewLocked(s, f)
	return view.observed, view.current
}

// HasObserved reports whether the session knows of any path.
func (s *Session) HasObserved() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.root.children) > 0
}

// Count returns how many paths Paths would list.
func (s *Session) Count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.root.count()
}

// Paths lists the paths that the session or its processes have observed.
func (s *Session) Paths() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var paths []string
	s.root.walk("", func(path string, rec *record) {
		if rec.listed() {
			paths = append(paths, path)
		}
	})
	return paths
}

func (r *Reader) descendsFrom(ancestor *Reader) bool {
	for ; r != nil; r = r.Parent {
		if r == ancestor {
			return true
		}
	}
	return false
}

func (r *Reader) remember(rec *record) {
	if r.records == nil {
		r.records = map[*record]struct{}{}
	}
	r.records[rec] = struct{}{}
}
