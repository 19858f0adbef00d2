package workspace

import (
	"math"
	"slices"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
)

// copyLimit bounds one copy, which holds the file's lock. The caller goes on.
const copyLimit = 64 << 20

// MaxWrite is the most that one write request carries. The kernel cuts a longer one.
const MaxWrite = 1 << 20

// Write is one write request.
type Write struct {
	Thread int32
	Data   []byte
	Offset int64
	Append bool
	// Writeback is data from a shared mapping. It has no owner to refuse.
	Writeback bool
	DropSetID bool
}

// edit is one change to a file's content.
type edit struct {
	do        func() error
	write     *Write // if it is a plain write, which do keeps up to date
	truncates bool   // to size
	size      int64
	from, to  int64 // what any other edit may destroy
	dropSetID bool
}

func truncation(fd int, size int64, dropSetID bool) edit {
	return edit{truncates: true, size: size, dropSetID: dropSetID, do: func() error { return unix.Ftruncate(fd, size) }}
}

// result returns what a write or a truncation would make of old, up to just
// past limit.
func (e edit) result(old []byte, limit int64) []byte {
	offset, data, size := e.size, []byte(nil), e.size
	if e.write != nil {
		if offset, data = e.write.Offset, e.write.Data; e.write.Append {
			offset = int64(len(old))
		}
		size = max(int64(len(old)), offset+int64(len(data)))
	}
	content := make([]byte, min(size, limit+1))
	copy(content, old)
	copy(content[min(offset, int64(len(content))):], data)
	return content
}

// Write writes to the file, and returns how much it wrote.
func (h *Handle) Write(write Write) (int, error) {
	var cached bool
	var clipped int
	asked := len(write.Data)
	err := h.change(write.Thread, edit{write: &write, dropSetID: write.DropSetID, do: func() error {
		flags := 0
		if write.Append {
			flags, write.Offset = unix.RWF_APPEND, h.file.stamp.Size
		}
		if past := write.Offset + int64(len(write.Data)) - h.file.stamp.Size; write.Writeback && past > 0 {
			// A mapping cannot extend a file: this one was truncated meanwhile.
			cut := int(min(past, int64(len(write.Data))))
			write.Data, clipped = write.Data[:len(write.Data)-cut], clipped+cut
		}
		n, err := unix.Pwritev2(h.FD, [][]byte{write.Data}, write.Offset, flags)
		if err == nil {
			write.Data = write.Data[:n]
		}
		if h.Direct {
			h.file.spoilPages()
			cached = h.file.readers > 0
		} else if !write.Writeback && h.file.readByOthers(write.Thread) {
			h.file.spoilPages()
			h.w.tree.Stale(h.Node)
		}
		return err
	}})
	if !h.Direct && (err != nil || len(write.Data)+clipped < asked) {
		// The kernel keeps the pages, with bytes that the file does not have.
		h.file.mu.Lock()
		h.file.spoilPages()
		h.file.mu.Unlock()
		h.w.tree.Stale(h.Node)
	}
	if err != nil {
		return 0, err
	}
	if cached {
		// Not every kernel drops them itself after a direct write.
		h.w.mount.Load().Kernel.DropPages(h.Node.ID(), write.Offset, int64(len(write.Data)))
	}
	return len(write.Data) + clipped, nil
}

// Truncate sets the file's length.
func (h *Handle) Truncate(thread int32, size int64, dropSetID bool) error {
	return h.change(thread, truncation(h.FD, size, dropSetID))
}

// Fallocate is fallocate(2).
func (h *Handle) Fallocate(thread int32, mode uint32, offset, length int64) error {
	e := edit{do: func() error { return unix.Fallocate(h.FD, mode, offset, length) }}
	if mode&(unix.FALLOC_FL_COLLAPSE_RANGE|unix.FALLOC_FL_INSERT_RANGE) != 0 {
		e.from, e.to = offset, math.MaxInt64
	} else if mode&^unix.FALLOC_FL_KEEP_SIZE != 0 {
		e.from, e.to = offset, offset+length
	}
	return h.change(thread, e)
}

// CopyFrom is copy_file_range(2).
func (h *Handle) CopyFrom(thread int32, source *Handle, from, to int64, length uint64) (n int, err error) {
	if err := source.WillRead(thread, from); err != nil {
		return 0, err
	}
	// Every copy ends with one that finds nothing, which is no change.
	var st unix.Stat_t
	if err := unix.Fstat(source.FD, &st); err != nil || from >= st.Size {
		return 0, err
	}
	err = h.change(thread, edit{from: to, to: to + int64(min(length, copyLimit)), do: func() (err error) {
		n, err = unix.CopyFileRange(source.FD, &from, h.FD, &to, int(min(length, copyLimit)), 0)
		if n == 0 && err == nil && h.w.draft != nil {
			return unix.EXDEV // the overlay has an old length; the kernel then copies by reading
		}
		return err
	}})
	return max(n, 0), err
}

// change checks and makes one edit, as one step.
func (h *Handle) change(thread int32, e edit) error {
	r := h.request(thread)
	var st unix.Stat_t
	return r.do(h.Node, func() error {
		// The usual case needs no path, so it keeps no rename waiting.
		s, err := h.lock(&st)
		if err != nil {
			return err
		}
		if h.continuesLocked() && (h.moves == h.w.tree.Moves() || st.Nlink == 0) && (h.ungated || !r.orphaned(s)) {
			defer s.mu.Unlock()
			return r.apply(s, h, e)
		}
		s.mu.Unlock()

		h.w.tree.RLockPaths()
		defer h.w.tree.RUnlockPaths()
		if s, err = h.lock(&st); err != nil {
			return err
		}
		defer s.mu.Unlock()
		s.paths = h.w.tree.AllPaths(h.Node)
		if h.moves != h.w.tree.Moves() && st.Nlink > 0 {
			if err := r.recheck(s, h); err != nil {
				return err
			}
		}
		if e.write == nil || !e.write.Writeback {
			if err := r.mayChange(s, h, e); err == errHeldBack && !h.byPath {
				return nil
			} else if err == errHeldBack {
				if err := r.enforceWrite(s, h.held.verdict); err != nil {
					return err
				}
			} else if err != nil {
				return err
			}
		}
		return r.apply(s, h, e)
	})
}

// recheck applies containment to a handle. A rename may have moved its file.
func (r *request) recheck(s subject, h *Handle) (err error) {
	if err = r.contain(s.paths...); err == nil {
		h.watch, err = r.mayEdit(s.paths)
	}
	if err == nil {
		h.moves = r.w.tree.Moves()
	}
	return err
}

// mayChange judges a change through an open handle.
func (r *request) mayChange(s subject, h *Handle, e edit) error {
	h.touches = filestate.Stamp{}
	// The watcher may not have seen a rename outside yet.
	if !h.ungated && s.changer == nil && !r.caughtUp && !r.w.leadsTo(s.paths[0], s.id) {
		return tree.ErrGone
	}
	if !h.ungated && r.movedAway(s, h) && r.gated(s.paths) {
		return r.refuse(r.explain(s, gate.Verdict{Code: gate.StaleVersion, Reason: gate.Deleted}))
	}
	if h.ungated || h.version == s.version && !r.orphaned(s) {
		return nil
	}
	if h.held != nil {
		return r.mayChangeProvisionally(s, h, h.held.verdict, e)
	}
	ruling, err := r.ruleWrite(s)
	if err != nil {
		return err
	}
	if ruling.Reason == gate.Provisional {
		return r.mayChangeProvisionally(s, h, ruling.Verdict, e)
	}
	h.ungated = ruling.ungated
	if err = r.enforceWrite(s, ruling.Verdict); err != nil && h.reads() {
		// Reading again through this descriptor must be seen, and cure it.
		h.unread.Store(true)
	}
	return err
}

// movedAway reports whether someone else has put another file, or none, at a
// name that the handle was opened by. Its holder would write to the wrong one.
func (r *request) movedAway(s subject, h *Handle) bool {
	now := r.w.tree.Names(h.Node)
	if s.changer == r.Session || r.Rights.Policy.Gate.Mode != gate.Enforce {
		h.names = now
	}
	return slices.ContainsFunc(h.names, func(name Name) bool { return !slices.Contains(now, name) })
}

// apply makes an allowed edit, and records the version that it gives.
func (r *request) apply(s subject, h *Handle, e edit) error {
	if len(h.watch) > 0 {
		if err := r.mayResultIn(s, h.watch, e); err != nil {
			return err
		}
	}
	if s.wantHash && (e.write == nil || !e.write.Append) {
		s.hash() // the last chance: these bytes may come back
	}
	if err := r.willEdit(s, h, e); err != nil {
		return err
	}
	defer s.edited()
	mode := s.st.Mode
	r.w.tree.Changing(h.Node)
	defer r.w.tree.Changed(h.Node, s.st)
	if e.dropSetID {
		r.dropSetID(s)
	}
	err := e.do()
	if statErr := unix.Fstat(s.fd, s.st); statErr != nil {
		return statErr
	}
	if err != nil && filestate.StampOf(s.st) == s.stamp {
		return err
	}
	if !h.continuesLocked() {
		old := s.view()
		if next := h.beginPartialLocked(r.now); s.st.Nlink > 0 {
			r.unseen = h.unseen
			r.actor().Wrote(old, next)
		}
	}
	if e.write != nil {
		r.advance(s, e.write.Offset, e.write.Data)
	} else {
		r.advance(s, 0, nil)
	}
	if s.st.Mode != mode {
		r.w.mount.Load().Kernel.DropAttrs(h.Node.ID())
	}
	return err
}
