package workspace

import (
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/tree"
	"guardfs/internal/rules/protect"
	"guardfs/internal/versions"
)

// Handle is an open regular file. Requests on it belong to whoever opened it.
type Handle struct {
	tree.Held
	versions.Opener
	Node *Node
	// KeepCache is set if the pages that the kernel has are still true.
	KeepCache bool

	w    *Workspace
	file *versions.File
	// redirects is the version that a shell opened, perhaps for another program.
	redirects *gate.Version
	flags     Flags
	origin    Origin // fromPath if it stands in for a call that named a path
	// needsRead is set while the opener has not read this version.
	needsRead atomic.Bool
	deferred  atomic.Uint32 // a deferral

	// Guarded by the file's lock.
	truncation *deferredTruncation // in the states that have one
	content    contentVerdict
	touchedAt  int64 // in touchDeferred, the file's modification time at the open
	// watch has the paths at which content decides, as of that many moves in the tree.
	watch []protect.Watched
	moves uint64
	names []Name // those of a file opened for writing
}

// deferral is what a handle's truncation is waiting for.
type deferral uint32

const (
	nothingDeferred deferral = iota
	// touchDeferred: it truncated an empty file that it had not read. The release
	// gives the file its new time, unless a write is tried first.
	touchDeferred
	// truncationDeferred: it truncated a file on a provisional read. The next write
	// decides, and without one Flush refuses.
	truncationDeferred
	// truncationRedirected: the same by a shell, whose first close only follows its dup2.
	truncationRedirected
	// truncationJudged: that has had its answer, so Flush adds none. A write that is
	// allowed still makes the truncation.
	truncationJudged
)

// contentVerdict is what became of a handle's write that its content had to decide.
type contentVerdict uint8

const (
	wholeAllowed contentVerdict = iota + 1 // it passed as the file's whole content
	contentRefused
)

// judged notes that a deferred truncation has had its answer.
func (h *Handle) judged() {
	h.advance(truncationRedirected, truncationJudged)
	h.advance(truncationDeferred, truncationJudged)
}

// deferredTruncation is the gate's verdict on the version that it would empty.
type deferredTruncation struct {
	verdict gate.Verdict
	version *gate.Version
}

// advance moves from one state to another, and reports whether it was in the first.
func (h *Handle) advance(from, to deferral) bool {
	return h.deferred.CompareAndSwap(uint32(from), uint32(to))
}

// covers reports whether what the handle was allowed extends to the edit. Leave to
// add a part is no leave to change the rest.
func (h *Handle) covers(e edit) bool {
	return h.Standing != versions.EditOnly || h.content == wholeAllowed || e.write.Append
}

func (h *Handle) reads() bool { return h.flags.access() != unix.O_WRONLY }

// sharesFile reports whether its file has another handle. The caller holds the file's lock.
func (h *Handle) sharesFile() bool {
	others, registered := int(h.file.Readers)+len(h.file.Writers), slices.Contains(h.file.Writers, &h.Opener)
	if registered && h.reads() {
		return others > 2
	}
	return others > 1 || others == 1 && !registered
}

// countLocked adds the handle to its file's totals, or takes it out.
func (h *Handle) countLocked(delta int32) {
	if h.reads() {
		h.file.Readers += delta
	}
	if h.flags.Writes() && delta > 0 {
		h.file.Writers = append(h.file.Writers, &h.Opener)
	} else if i := slices.Index(h.file.Writers, &h.Opener); i >= 0 {
		h.file.Writers = slices.Concat(h.file.Writers[:i], h.file.Writers[i+1:])
	}
	if h.flags.has(execFlag) {
		h.file.Executing += delta
	}
}

// request returns a request on the handle, made by thread.
func (h *Handle) request(thread int32) Request {
	c := h.Caller
	c.Thread = thread
	return Request{Caller: c, w: h.w, origin: h.origin}
}

// lock locks the handle's file. The caller unlocks it.
func (h *Handle) lock(st *unix.Stat_t) (subject, error) {
	s := subject{File: h.file, FD: h.FD, Stat: st}
	s.Lock()
	*st = unix.Stat_t{}
	if err := s.Refresh(); err != nil {
		s.Unlock()
		return subject{}, err
	}
	h.w.tree.NoteBackingAttrs(h.Node, st)
	return s, nil
}

// withFile runs step with the paths and the handle's file locked.
func (r *Request) withFile(h *Handle, step func(subject) error) error {
	return r.withPathsLocked(h.Node, func() error {
		s, err := h.lock(new(unix.Stat_t))
		if err != nil {
			return err
		}
		defer s.Unlock()
		return step(s)
	})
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
	h.file.Pages.NoteRead(thread)
	if h.flags.access() != unix.O_RDWR || !h.Direct && !h.needsRead.Load() {
		return nil
	}
	r := h.request(0)
	return r.withFile(h, func(s subject) error {
		if h.needsRead.Swap(false) || offset == 0 {
			s.Paths = h.w.tree.Paths(h.Node)
			r.observe(s)
		}
		return nil
	})
}

// Seek is lseek(2), for holes and data.
func (h *Handle) Seek(offset int64, whence int) (int64, error) {
	h.file.Lock()
	mapped := slices.ContainsFunc(h.file.Writers, func(o *versions.Opener) bool { return !o.Direct })
	h.file.Unlock()
	if mapped {
		// What a mapping wrote into a hole is data, but only the kernel has it.
		h.w.tree.DropPages(h.Node, offset, 0)
	}
	return unix.Seek(h.FD, offset, whence)
}

// Revalidate makes the handle's next read see every outside change made so
// far. A program that takes a lock relies on that.
func (h *Handle) Revalidate() {
	s, err := h.lock(new(unix.Stat_t))
	if err != nil {
		return
	}
	stale, token := s.Pages.IsStale() && s.Readers > 0, s.Token
	s.Unlock()
	if !stale {
		return
	}
	h.w.tree.DropPages(h.Node, 0, 0)
	s.Lock()
	defer s.Unlock()
	if s.Token == token {
		s.Pages.MarkDropped(h.Node)
	}
}

// Flush is one close of the handle, by thread.
func (h *Handle) Flush(thread int32) error {
	if h.redirects != nil {
		h.observeRedirect(thread)
	}
	return h.refuseTruncation(thread)
}

// Flushes reports whether Flush has anything to do.
func (h *Handle) Flushes() bool {
	state := deferral(h.deferred.Load())
	return h.redirects != nil || state == truncationDeferred || state == truncationRedirected
}

// observeRedirect counts `cat < f` as cat's read. The shell opened the file, so only the
// close shows which program had it.
func (h *Handle) observeRedirect(thread int32) {
	r := Request{Caller: h.w.sessions.Identify(thread), w: h.w, now: now()}
	defer r.Done()
	if r.Session != h.Caller.Session || !r.IsViewer() {
		return
	}
	h.w.tree.RLockPaths()
	defer h.w.tree.RUnlockPaths()
	s, err := h.lock(new(unix.Stat_t))
	if err != nil {
		return
	}
	defer s.Unlock()
	if s.Version == h.redirects {
		s.Paths = h.w.tree.Paths(h.Node)
		r.observe(s)
	}
}

// finishWriteLocked ends the handle's writing.
func (h *Handle) finishWriteLocked() {
	w := h.w
	s := subject{File: h.file, FD: h.FD, Paths: w.tree.Paths(h.Node)}
	w.events.Emit(api.Wrote, h.Caller, s.Paths[0], s.Token)
	if w.files.FinishWrite(s, &h.Opener) && (!h.flags.has(unix.O_APPEND) || s.Stamp.Size <= versions.Chunk) {
		w.seen.Keep(s, h.Caller)
	}
}

// touchLocked gives `: > stamp` its new time. It waited, in case a write was refused.
func (h *Handle) touchLocked() {
	r, s := h.request(0), subject{File: h.file, FD: h.FD, Stat: new(unix.Stat_t)}
	if s.Refresh() == nil && s.Stamp.Mtime == h.touchedAt && unix.Futimes(h.FD, nil) == nil {
		r.touched(s, h.Node)
		h.w.tree.DropAttrs(h.Node)
	}
}

// Release closes the handle.
func (h *Handle) Release() {
	f := h.file
	f.Lock()
	if h.Writing() {
		h.finishWriteLocked()
	}
	if h.advance(touchDeferred, nothingDeferred) {
		h.touchLocked()
	}
	h.countLocked(-1)
	h.w.recorder.LeaveEdit(subject{File: f, FD: h.FD})
	f.Unlock()
	h.w.tree.Unhold(h.Node, &h.Held)
	unix.Close(h.FD)
	h.w.files.Closed(f)
	h.Caller.Done()
	h.w.openFiles.Add(-1)
}
