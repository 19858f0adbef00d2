package workspace

import (
	"encoding/binary"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/session"
)

// file is what is known of a regular file's content. Hard links share one.
type file struct {
	id filestate.ID
	// reader is the thread that has read since the last cached write, or -1 for several.
	reader atomic.Int32

	// Guarded by mu.
	mu       sync.Mutex
	stamp    filestate.Stamp // at which the real file held version
	version  *gate.Version
	token    uint64
	partial  *partial
	editing  *editing
	changer  *session.Session // the last to change its stamp
	observer *session.Session // the last to observe or write it
	// uncounted is the last read that did not inform the reader's session.
	uncounted *gate.Author
	pagesOf   *Node     // the node whose page cache pages describes
	writers   []*Handle // open handles that can write
	readers   int32     // open handles that can use the page cache
	executing int32     // open handles of running programs
	pages     pageState
	unlinked  bool // changer took its last name, or made it without one
	wantHash  bool
	copied    bool // the history has had it whole
	archived  bool // its inode went into the history when it was removed

	// Guarded by files.mu.
	kept  bool
	users int32
}

// subject is an open, locked file whose version is up to date.
type subject struct {
	*file
	fd    int
	st    *unix.Stat_t
	paths []string
}

// lock locks the file behind fd and fills in st. Call unlock when finished.
func (w *Workspace) lock(id filestate.ID, fd int, st *unix.Stat_t, paths []string) (subject, error) {
	s := subject{file: w.files.acquire(id), fd: fd, st: st, paths: paths}
	s.mu.Lock()
	unknown := s.version == nil
	if err := s.refresh(); err != nil {
		w.unlock(s)
		return subject{}, err
	}
	if unknown {
		w.recognizeCopy(s)
	}
	return s, nil
}

func (w *Workspace) unlock(s subject) {
	if s.file != nil {
		s.mu.Unlock()
		w.files.release(s.file)
	}
}

// withFileAt runs step on what is at a path, if anything is, without making a
// node. A regular file is locked, unless it is the one that the caller has locked.
func (w *Workspace) withFileAt(path string, locked *file, step func(subject) error) error {
	fd, err := w.root.Open(path, unix.O_PATH)
	if err == unix.ENOENT {
		return nil
	} else if err != nil {
		return err
	}
	defer unix.Close(fd)
	s := subject{fd: fd, st: new(unix.Stat_t), paths: []string{path}}
	if err := unix.Fstat(fd, s.st); err != nil {
		return err
	}
	if id := filestate.IDOf(s.st); s.st.Mode&unix.S_IFMT == unix.S_IFREG && (locked == nil || id != locked.id) {
		if s, err = w.lock(id, fd, s.st, s.paths); err != nil {
			return err
		}
		defer w.forgotten(id)
		defer w.unlock(s)
	}
	return step(s)
}

// refresh looks at the real file, and notices a change made outside.
func (s subject) refresh() error {
	// A stat taken before the lock will do if nothing has moved since.
	if s.version != nil && s.st.Mode != 0 && filestate.StampOf(s.st) == s.stamp {
		return nil
	}
	if err := unix.Fstat(s.fd, s.st); err != nil {
		return err
	}
	stamp, old := filestate.StampOf(s.st), s.version
	if old != nil && stamp == s.stamp {
		return nil
	}
	before := s.stamp
	s.stamp, s.changer, s.unlinked = stamp, nil, false
	s.changedOutside()
	if old == nil || before.Size != stamp.Size {
		return nil
	}
	if known, ok := old.Hash(); ok {
		if s.hash() {
			if fresh, _ := s.version.Hash(); fresh == known {
				s.version = old
			}
		}
	} else if before.Mtime == stamp.Mtime {
		// Most likely a chmod. It is a new version, but not someone's new work.
		s.version.Author, s.version.Made = old.Author, old.Made
	}
	return nil
}

func (s subject) changedOutside() {
	s.version, s.wantHash = &gate.Version{Made: gate.Time(s.stamp.Ctime)}, false
	s.renewToken(false)
	s.spoilPages()
}

// renewToken derives the token from the stamp, so that it outlives the daemon.
// A change that left the stamp as it was (a coarse clock) chains it instead.
func (f *file) renewToken(sameStamp bool) {
	words := [...]uint64{f.id.Dev, f.id.Ino, uint64(f.stamp.Size), uint64(f.stamp.Mtime), uint64(f.stamp.Ctime), 0}
	if sameStamp {
		words[len(words)-1] = f.token
	}
	var buf [8 * len(words)]byte
	for i, word := range words {
		binary.LittleEndian.PutUint64(buf[8*i:], word)
	}
	f.token = xxh3.Hash(buf[:])
}

func tokenText(token uint64) gate.Token { return gate.Token(fmt.Sprintf("%016x", token)) }

// view returns the file as the gate sees it.
func (s subject) view() gate.File {
	view := gate.File{Paths: s.paths, Version: s.version}
	if s.partial != nil {
		view.Writer = s.partial.session
	}
	return view
}

// touched records a change that left the content as it was.
func (r *request) touched(s subject, n *Node) {
	_ = unix.Fstat(s.fd, s.st) // if it fails, the next look takes this for an outside change
	r.w.tree.Changed(n, s.st)
	r.w.releaseCopy(s)
	if s.file != nil && s.st.Size == s.stamp.Size {
		s.stamp, s.changer, s.unlinked = filestate.StampOf(s.st), r.Session, s.st.Nlink == 0
	}
}
