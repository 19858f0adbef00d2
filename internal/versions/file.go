package versions

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/history/journal"
	"guardfs/internal/session"
)

// Token names a version on the socket.
type Token uint64

// Text returns the token as it is sent.
func (t Token) Text() gate.Token { return gate.Token(fmt.Sprintf("%016x", uint64(t))) }

// File is what is known of a regular file's content. Hard links share one.
type File struct {
	ID filestate.ID

	// Guarded by mu.
	mu       sync.Mutex
	Stamp    filestate.Stamp // at which the real file held Version
	Version  *gate.Version
	Token    Token
	Partial  *Partial
	Editing  *Editing
	Changer  *session.Session // the last to change its stamp
	Observer *session.Session // the last to observe or write it
	// UncountedReader made the last read that did not inform its session.
	UncountedReader *gate.Author
	Pages           tree.Pages
	Writers         []*Opener // open handles that can write
	Readers         int32     // open handles that can use the page cache
	Executing       int32     // open handles of running programs
	Unlinked        bool      // Changer took its last name, or made it without one
	Born            bool      // it was made through the mount
	Archived        bool      // its inode went into the history when it was removed
	Rewritten       bool      // it has been changed outside since it was first met
	wantHash        bool
	outsideAt       uint32 // when it was last changed outside, in Unix seconds

	// Guarded by Table.mu.
	kept  bool
	users int32
}

// Editing is a session's run of changes to a file in place.
type Editing struct {
	// Edit is nil if the changes are not recorded.
	*journal.Edit
	// Opener made the first of them, on that node.
	Opener *Opener
	Node   *tree.Node
	// New is set if it made the file, and Guarded if it found a guarded one.
	New, Guarded bool
	// Shared is set once the file has been found to be open elsewhere too.
	Shared bool
}

// Lock takes the file's lock, for one who has acquired it.
func (f *File) Lock() { f.mu.Lock() }

// Unlock ends Lock.
func (f *File) Unlock() { f.mu.Unlock() }

// Locked is an open, locked file whose version is up to date. For anything but a
// regular file, File is nil.
type Locked struct {
	*File
	FD    int
	Stat  *unix.Stat_t
	Paths []string
}

// Contended reports whether a program outside has changed the file so lately that it may be at it again.
func (f *File) Contended() bool { return uint32(time.Now().Unix())-f.outsideAt <= 2 }

func (s Locked) changedOutside() {
	s.outsideAt = uint32(s.Stamp.Ctime / 1e9)
	s.Rewritten = s.Version != nil
	s.Version, s.wantHash = &gate.Version{Made: gate.Time(s.Stamp.Ctime)}, false
	s.renewToken(false)
	s.Pages.MarkStale()
}

// renewToken derives the token from the stamp, so that it outlives the daemon.
// A change that left the stamp as it was (a coarse clock) chains it instead.
func (f *File) renewToken(sameStamp bool) {
	words := [...]uint64{f.ID.Dev, f.ID.Ino, uint64(f.Stamp.Size), uint64(f.Stamp.Mtime), uint64(f.Stamp.Ctime), 0}
	if sameStamp {
		words[len(words)-1] = uint64(f.Token)
	}
	var buf [8 * len(words)]byte
	for i, word := range words {
		binary.LittleEndian.PutUint64(buf[8*i:], word)
	}
	f.Token = Token(xxh3.Hash(buf[:]))
}

// Refresh looks at the real file, and notices a change made outside.
func (s Locked) Refresh() error {
	// A stat taken before the lock will do if nothing has moved since.
	if s.Version != nil && s.Stat.Mode != 0 && filestate.StampOf(s.Stat) == s.Stamp {
		return nil
	}
	if err := unix.Fstat(s.FD, s.Stat); err != nil {
		return err
	}
	stamp, old := filestate.StampOf(s.Stat), s.Version
	if old != nil && stamp == s.Stamp {
		return nil
	}
	before := s.Stamp
	s.Stamp, s.Changer, s.Unlinked = stamp, nil, false
	s.changedOutside()
	if old == nil || before.Size != stamp.Size {
		return nil
	}
	if known, ok := old.Hash(); ok {
		if s.Hash() {
			if fresh, _ := s.Version.Hash(); fresh == known {
				s.Version = old
			}
		}
	} else if before.Mtime == stamp.Mtime {
		// Most likely a chmod. It is a new version, but not someone's new work.
		s.Version.Author, s.Version.Made = old.Author, old.Made
	}
	return nil
}

// View returns the file as the gate sees it.
func (s Locked) View() gate.File {
	view := gate.File{Paths: s.Paths, Version: s.Version}
	if s.Partial != nil {
		view.Writer = s.Partial.Session
	}
	return view
}

// Touched records a session's change that left the content as it was. Stat is
// from after the change.
func (s Locked) Touched(by *session.Session) {
	if s.File != nil && s.Stat.Size == s.Stamp.Size {
		s.Stamp, s.Changer, s.Unlinked = filestate.StampOf(s.Stat), by, s.Stat.Nlink == 0
	}
}

// DiscountCtime accepts a new change time that came from guardfs's own link, chmod
// or rename, which is nobody's change.
func (s Locked) DiscountCtime() {
	var st unix.Stat_t
	if s.File != nil && unix.Fstat(s.FD, &st) == nil && st.Size == s.Stamp.Size && st.Mtim.Nano() == s.Stamp.Mtime {
		s.Stamp = filestate.StampOf(&st)
	}
}

// Installed records a new, complete file that a session has put in place.
func (s Locked) Installed(by *session.Session, version *gate.Version) {
	// The inode number may have been another file's.
	s.UncountedReader, s.Unlinked, s.wantHash, s.Born, s.Archived = nil, false, false, false, false
	s.Stamp, s.Version, s.Changer, s.Observer = filestate.StampOf(s.Stat), version, by, by
	s.renewToken(false)
	s.Pages.MarkStale()
}

// OrphanedFor reports whether someone other than the session has removed or
// replaced the file, so that a write to it would be lost.
func (s Locked) OrphanedFor(writer *session.Session) bool {
	return s.Stat.Nlink == 0 && (!s.Unlinked || s.Changer != writer)
}

// Guarded reports whether any of a file's names is Guarded.
func Guarded(rights *session.Rights, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return rights.Classifier.File(path).Class == gate.Guarded })
}
