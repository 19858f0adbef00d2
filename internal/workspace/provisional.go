package workspace

import (
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/rules/overwrite"
)

// The lost-update check. An agent that has only glanced at a file may edit it,
// but not replace it, so the new content decides.

// heldBack is a truncation that waits for the content that will follow it.
type heldBack struct {
	verdict gate.Verdict
	version *gate.Version
}

// errHeldBack ends an edit that is to be made later, with no error to its caller.
var errHeldBack = errors.New("held back")

// mayEditInto judges giving the file the content next, on a provisional read. If whole is
// not set, next may be only the start of it.
func (r *request) mayEditInto(s subject, verdict gate.Verdict, next []byte, whole bool) error {
	r.actor().SpendProvisionalRead(s.view())
	r.unseen = true
	if s.st.Size > seenLimit {
		return nil
	}
	current, err := readSmall(s.fd)
	if err != nil {
		return err
	}
	if !whole {
		// The rest is taken to be the agent's old copy, if it has one.
		rest := current
		if verdict.Last != nil {
			if seen := r.w.seen.find(verdict.Last); seen != nil {
				rest = seen.bytes
			}
		}
		next = slices.Concat(next, rest[min(len(next), len(rest)):])
	}
	if verdict.Last == nil && !overwrite.KeepsLittle(current, next) || verdict.Last != nil && r.keepsOthersWork(verdict.Last, current, next) {
		return nil
	}
	return r.enforceWrite(s, verdict)
}

// keepsOthersWork is false if the bytes that were seen are no longer known.
func (r *request) keepsOthersWork(last *gate.Version, current, next []byte) bool {
	seen := r.w.seen.find(last)
	if seen == nil {
		return false
	}
	r.w.seen.judging.Lock()
	defer r.w.seen.judging.Unlock()
	own := seen.edits[r.Author.Session]
	if overwrite.Undoes(seen.bytes, current, next, own) {
		return false
	}
	if own == nil {
		if own = new(overwrite.Edits); seen.edits == nil {
			seen.edits = map[*gate.Session]*overwrite.Edits{}
		}
		seen.edits[r.Author.Session] = own
	}
	own.Add(current, next)
	return true
}

// mayRenameProvisionally judges renaming source onto the file.
func (r *request) mayRenameProvisionally(s, source subject, verdict gate.Verdict) error {
	var next []byte
	if source.file != nil {
		var err error
		if next, err = readSmall(source.fd); err != nil {
			return err
		}
	}
	return r.mayEditInto(s, verdict, next, true)
}

// holdBack puts a truncation off. The kernel believes that it has happened.
func (r *request) holdBack(s subject, h *Handle, verdict gate.Verdict) {
	r.actor().SpendProvisionalRead(s.view())
	h.held = &heldBack{verdict, s.version}
	h.holdsBack.Store(true)
	r.w.tree.Stale(h.Node)
}

// mayChangeProvisionally judges a handle's first edit, and makes a truncation that
// was held back for it.
func (r *request) mayChangeProvisionally(s subject, h *Handle, verdict gate.Verdict, e edit) error {
	if h.held != nil && h.held.version != s.version {
		h.holdsBack.Store(false)
		if err := r.enforceWrite(s, gate.Verdict{Code: gate.StaleVersion, Reason: gate.NotCurrent, Seen: s.version.Made}); err != nil {
			return err
		}
	}
	var old []byte
	switch {
	case e.truncates && e.size == 0:
		r.holdBack(s, h, verdict)
		return errHeldBack
	case e.write == nil && !e.truncates:
		return unix.EOPNOTSUPP // the caller falls back on plain writes
	case h.held == nil:
		var err error
		if old, err = readSmall(s.fd); err != nil {
			return err
		}
	}
	// More is to come from a program that writes in blocks, and when the kernel
	// has cut a write at its limit.
	const block = 4096
	cut := MaxWrite - os.Getpagesize()
	whole := h.held == nil || e.write == nil || len(e.write.Data)%block != 0 && len(e.write.Data) < cut
	h.holdsBack.Store(false)
	if err := r.mayEditInto(s, verdict, e.result(old, seenLimit), whole); err != nil {
		r.w.mount.Load().Kernel.DropAttrs(h.Node.ID())
		return err
	}
	h.unseen = true
	if h.held == nil {
		return nil
	}
	h.held = nil
	r.w.mount.Load().Kernel.DropAttrs(h.Node.ID())
	s.spoilPages()
	return r.apply(s, h, truncation(s.fd, 0, e.dropSetID))
}

// refuseHeldBack reports a truncation that no write followed. It would have left
// nothing of the file, so it is refused.
func (h *Handle) refuseHeldBack(thread int32) error {
	if !h.holdsBack.Swap(false) {
		return nil
	}
	r := h.request(thread)
	return r.withPathsLocked(h.Node, func() error {
		s, err := h.lock(new(unix.Stat_t))
		if err != nil {
			return err
		}
		defer s.mu.Unlock()
		if h.held == nil {
			return nil
		}
		s.paths = h.w.tree.Paths(h.Node)
		if err := r.enforceWrite(s, h.held.verdict); err != nil {
			return err
		}
		h.held = nil
		return r.apply(s, h, truncation(s.fd, 0, false))
	})
}
