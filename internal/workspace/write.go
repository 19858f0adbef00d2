package workspace

import (
	"math"

	"golang.org/x/sys/unix"

	"guardfs/internal/asuser"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/history/journal"
	"guardfs/internal/history/recorder"
	"guardfs/internal/rules/protect"
	"guardfs/internal/versions"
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

// editKind is how an edit changes a file.
type editKind uint8

const (
	noEdit editKind = iota
	plainWrite
	truncate
	otherEdit
)

// edit describes one change to a file's content. It holds no pointer to its
// maker's variables, which would move them to the heap.
type edit struct {
	kind      editKind
	write     Write // of a plainWrite
	size      int64 // of a truncate
	from, to  int64 // what an otherEdit may destroy
	dropSetID bool
}

// editor makes an edit other than a truncation. It returns what a plain write wrote, and where.
type editor func() (offset int64, data []byte, err error)

func truncation(size int64, dropSetID bool) edit {
	return edit{kind: truncate, size: size, dropSetID: dropSetID}
}

// span returns what the edit may destroy.
func (e edit) span() recorder.Span {
	switch {
	case e.kind == truncate:
		return recorder.Span{From: e.size, To: math.MaxInt64, Empties: e.size == 0}
	case e.kind == plainWrite && !e.write.Append:
		return recorder.Span{From: e.write.Offset, To: e.write.Offset + int64(len(e.write.Data)), Writeback: e.write.Writeback}
	}
	return recorder.Span{From: e.from, To: e.to}
}

// hasResult reports whether result can tell what the edit would give.
func (e edit) hasResult() bool { return e.kind != otherEdit }

// check judges an edit of a watched file by what it would hold afterwards.
func (e edit) check(c protect.Checker, h *Handle) error {
	if !e.hasResult() {
		return unix.EOPNOTSUPP // the caller falls back on plain writes
	}
	return c.Edit(h.watch, h.FD, e.result)
}

// result returns what a write or a truncation would make of old, up to just
// past limit.
func (e edit) result(old []byte, limit int64) []byte {
	offset, data, size := e.size, []byte(nil), e.size
	if e.kind == plainWrite {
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
	err := h.change(write.Thread, edit{kind: plainWrite, write: write, dropSetID: write.DropSetID}, func() (int64, []byte, error) {
		flags := 0
		if write.Append {
			flags, write.Offset = unix.RWF_APPEND, h.file.Stamp.Size
		}
		if past := write.Offset + int64(len(write.Data)) - h.file.Stamp.Size; write.Writeback && past > 0 {
			// A mapping cannot extend a file: this one was truncated meanwhile.
			cut := int(min(past, int64(len(write.Data))))
			write.Data, clipped = write.Data[:len(write.Data)-cut], clipped+cut
		}
		n, err := unix.Pwritev2(h.FD, [][]byte{write.Data}, write.Offset, flags)
		if err == nil {
			write.Data = write.Data[:n]
		}
		if h.Direct {
			h.file.Pages.MarkStale()
			cached = h.file.Readers > 0
		} else if !write.Writeback && h.file.Pages.ReadByOthers(write.Thread) {
			h.file.Pages.MarkStale()
			h.w.tree.Stale(h.Node)
		}
		return write.Offset, write.Data, err
	})
	if !h.Direct && (err != nil || len(write.Data)+clipped < asked) {
		// The kernel keeps the pages, with bytes that the file does not have.
		h.file.Lock()
		h.file.Pages.MarkStale()
		h.file.Unlock()
		h.w.tree.Stale(h.Node)
	}
	if err != nil {
		return 0, err
	}
	if cached {
		// Not every kernel drops them itself after a direct write.
		h.w.tree.DropPages(h.Node, write.Offset, int64(len(write.Data)))
	}
	return len(write.Data) + clipped, nil
}

// Truncate sets the file's length.
func (h *Handle) Truncate(thread int32, size int64, dropSetID bool) error {
	return h.change(thread, truncation(size, dropSetID), nil)
}

// Fallocate is fallocate(2).
func (h *Handle) Fallocate(thread int32, mode uint32, offset, length int64) error {
	e := edit{kind: otherEdit}
	if mode&(unix.FALLOC_FL_COLLAPSE_RANGE|unix.FALLOC_FL_INSERT_RANGE) != 0 {
		e.from, e.to = offset, math.MaxInt64
	} else if mode&^unix.FALLOC_FL_KEEP_SIZE != 0 {
		e.from, e.to = offset, offset+length
	}
	return h.change(thread, e, func() (int64, []byte, error) { return 0, nil, unix.Fallocate(h.FD, mode, offset, length) })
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
	err = h.change(thread, edit{kind: otherEdit, from: to, to: to + int64(min(length, copyLimit))}, func() (_ int64, _ []byte, err error) {
		n, err = unix.CopyFileRange(source.FD, &from, h.FD, &to, int(min(length, copyLimit)), 0)
		if n == 0 && err == nil {
			err = h.w.backing.EmptyCopy()
		}
		return 0, nil, err
	})
	return max(n, 0), err
}

// change checks and makes one edit, as one step.
func (h *Handle) change(thread int32, e edit, do editor) error {
	r := h.request(thread)
	var st unix.Stat_t
	return r.do(h.Node, func() error {
		// The usual case needs no path, so it keeps no rename waiting.
		s, err := h.lock(&st)
		if err != nil {
			return err
		}
		if s.Continues(&h.Opener) && h.unmoved(s) && h.covers(e) && (h.Standing == versions.Ungated || !s.OrphanedFor(r.Session)) {
			defer s.Unlock()
			return r.apply(s, h, e, do)
		}
		s.Unlock()

		h.w.tree.RLockPaths()
		defer h.w.tree.RUnlockPaths()
		if s, err = h.lock(&st); err != nil {
			return err
		}
		defer s.Unlock()
		s.Paths = h.w.tree.AllPaths(h.Node)
		return r.beginChange(s, h, e, do)
	})
}

// unmoved reports whether the paths at which the handle was last checked still hold.
func (h *Handle) unmoved(s subject) bool { return h.moves == h.w.tree.Moves() || s.Stat.Nlink == 0 }

// beginChange is change for an edit that does not just continue the handle's last.
func (r *Request) beginChange(s subject, h *Handle, e edit, do editor) error {
	if !e.write.Writeback {
		h.advance(touchDeferred, nothingDeferred)
	}
	in := intent{op: opWrite, subject: s, handle: h, edit: e, unmoved: h.unmoved(s)}
	if err := r.permit(&in); err != nil {
		return err
	}
	h.granted(&in)
	switch {
	case in.grant == untilWritten:
		if r.deferTruncation(s, h, in.verdict); h.origin != fromPath {
			return nil
		}
		// No write can follow truncate(2).
		if err := r.enforceWrite(s, in.verdict); err != nil {
			return err
		}
	case in.grant == asEdit && h.truncation != nil:
		r.w.tree.DropAttrs(h.Node)
		s.Pages.MarkStale()
		if err := r.makeTruncation(s, h, e.dropSetID); err != nil {
			return err
		}
	}
	return r.apply(s, h, e, do)
}

// granted records what the checks have allowed the handle.
func (h *Handle) granted(in *intent) {
	if !in.unmoved {
		h.watch, h.moves = in.watch, h.w.tree.Moves()
	}
	switch in.grant {
	case asUngated:
		h.Standing = versions.Ungated
	case asEdit:
		h.Standing = versions.EditOnly
	}
}

// apply makes an allowed edit, and records the version that it gives.
func (r *Request) apply(s subject, h *Handle, e edit, do editor) error {
	if err := r.check(&intent{op: opFill, subject: s, handle: h, edit: e}); err != nil {
		return err
	}
	if !e.write.Append {
		s.HashIfQueued() // the last chance: these bytes may come back
	}
	if !s.Continues(&h.Opener) {
		r.built = len(s.Paths) > 0 && r.Actor().Outputs(s.Paths[0], s.Version, e.span().Empties || s.Stat.Size == 0)
	}
	if err := r.author().WillEdit(s, &h.Opener, h.Node, e.span()); err != nil {
		return err
	}
	if excluded, err := r.excludeOutside(s, h, e); err != nil {
		return err
	} else if excluded {
		defer filestate.Admit(s.FD)
	}
	mode := s.Stat.Mode
	r.w.tree.Changing(h.Node)
	defer r.w.tree.Changed(h.Node, s.Stat)
	if e.dropSetID {
		asuser.DropSetID(s, r.Thread)
	}
	if e.kind == truncate {
		do = func() (int64, []byte, error) { return 0, nil, unix.Ftruncate(h.FD, e.size) }
	}
	offset, data, err := do()
	if statErr := unix.Fstat(s.FD, s.Stat); statErr != nil {
		return statErr
	}
	if err != nil && filestate.StampOf(s.Stat) == s.Stamp {
		return err
	}
	if !s.Continues(&h.Opener) {
		old := s.View()
		if next := s.BeginWrite(&h.Opener, r.now); s.Stat.Nlink > 0 {
			r.standing, next.Output = h.Standing, r.built
			r.Actor().Wrote(old, next)
		}
	}
	s.Advance(&h.Opener, r.now, offset, data)
	if e.kind == truncate && err == nil {
		offset = e.size
	} else if len(data) == 0 {
		offset = journal.Unplaced
	}
	recorder.Edited(s, offset, data)
	if s.Stat.Mode != mode {
		r.w.tree.DropAttrs(h.Node)
	}
	return err
}
