package workspace

import (
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
)

// Handle is an open regular file. Requests on it belong to whoever opened it.
type Handle struct {
	tree.Held
	Node *Node
	// Direct is set if its reads and writes must bypass the page cache.
	Direct bool
	// KeepCache is set if the pages that the kernel has are still true.
	KeepCache bool

	w      *Workspace
	file   *file
	caller Caller
	flags  Flags
	byPath bool // it stands in for a call that named a path
	// redirects is the version that a shell opened, perhaps for another program.
	redirects *gate.Version
	// holdsBack is set while Flush has a truncation to answer for.
	holdsBack atomic.Bool
	// unread is set while its holder is known not to be current, until it reads.
	unread atomic.Bool

	// Guarded by file.mu.
	version *gate.Version // the last that its holder was allowed to change
	ungated bool
	// watch is from when the tree had had that many moves.
	watch   []watched
	moves   uint64
	touches filestate.Stamp // of an unread, empty file that it truncated, until it tries a write
	writing bool
	held    *heldBack
	unseen  bool   // its changes were allowed on a provisional read
	names   []Name // those of a file opened for writing
}

func (h *Handle) reads() bool { return h.flags.access() != unix.O_WRONLY }

// countLocked adds the handle to its file's totals, or takes it out.
func (h *Handle) countLocked(delta int32) {
	if h.reads() {
		h.file.readers += delta
	}
	if h.flags.writes() && delta > 0 {
		h.file.writers = append(h.file.writers, h)
	} else if i := slices.Index(h.file.writers, h); i >= 0 {
		h.file.writers = slices.Concat(h.file.writers[:i], h.file.writers[i+1:])
	}
	if h.flags.has(execFlag) {
		h.file.executing += delta
	}
}

// request returns a request on the handle, made by thread.
func (h *Handle) request(thread int32) request {
	c := h.caller
	c.Thread = thread
	return request{Caller: c, w: h.w, retried: h.byPath}
}

// lock locks the handle's file. The caller unlocks file.mu.
func (h *Handle) lock(st *unix.Stat_t) (subject, error) {
	s := subject{file: h.file, fd: h.FD, st: st}
	s.mu.Lock()
	*st = unix.Stat_t{}
	if err := s.refresh(); err != nil {
		s.mu.Unlock()
		return subject{}, err
	}
	h.w.tree.NoteBackingAttrs(h.Node, st)
	return s, nil
}

// Read reads from the file.
func (h *Handle) Read(thread int32, buf []byte, offset int64) (int, error) {
	if err := h.WillRead(thread, offset); err != nil {
		return 0, err
	}
	return unix.Pread(h.FD, buf, offset)
}

// WillRead comes before any read. It observes the file for a read-write handle,
// whose open did not: at its first read, from the start again, and after a refusal.
func (h *Handle) WillRead(thread int32, offset int64) error {
	h.file.noteRead(thread)
	if h.flags.access() != unix.O_RDWR || !h.Direct && !h.unread.Load() {
		return nil
	}
	r := h.request(0)
	return r.withPathsLocked(h.Node, func() error {
		s, err := h.lock(new(unix.Stat_t))
		if err != nil {
			return err
		}
		defer s.mu.Unlock()
		if h.unread.Swap(false) || offset == 0 {
			s.paths = h.w.tree.Paths(h.Node)
			r.observe(s)
		}
		return nil
	})
}

// touchLocked gives `: > stamp` its new time. It waited, in case a write was refused.
func (h *Handle) touchLocked() {
	r, s := h.request(0), subject{file: h.file, fd: h.FD, st: new(unix.Stat_t)}
	if s.refresh() == nil && s.stamp.Mtime == h.touches.Mtime && unix.Futimes(h.FD, nil) == nil {
		r.touched(s, h.Node)
		h.w.mount.Load().Kernel.DropAttrs(h.Node.ID())
	}
}

// Release closes the handle.
func (h *Handle) Release() {
	f := h.file
	f.mu.Lock()
	if h.writing {
		h.finishPartialLocked()
	}
	if h.touches != (filestate.Stamp{}) {
		h.touchLocked()
	}
	h.countLocked(-1)
	h.leaveEdit()
	f.mu.Unlock()
	h.w.tree.Unhold(h.Node, &h.Held)
	unix.Close(h.FD)
	h.w.closed(f)
	h.caller.Done()
	h.w.openFiles.Add(-1)
}
