package workspace

import (
	"os"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/seen"
	"guardfs/internal/versions"
)

// The lost-update check. An agent whose read of a file is provisional may edit
// it, but not replace it, so the new content decides.

// mayEditInto judges giving the file the proposed content, which in a rename is that of source.
func (r *Request) mayEditInto(s subject, verdict gate.Verdict, proposal seen.Proposal, source string) error {
	r.Actor().SpendProvisionalRead(s.View())
	r.standing = versions.EditOnly
	proposal.Writer, proposal.Last = r.Author.Session, verdict.Last
	current, err := seen.Read(s.FD)
	if err != nil || r.Hooked != nil && r.isDerived(s, current, proposal, source) || r.Hooked == nil && r.w.seen.IsEdit(s, current, proposal) {
		return err
	}
	return r.enforceWrite(s, verdict)
}

// mayRenameProvisionally judges renaming source onto the file.
func (r *Request) mayRenameProvisionally(s, source subject, verdict gate.Verdict) error {
	if source.File == nil {
		return r.mayEditInto(s, verdict, seen.Proposal{}, "")
	}
	next, err := seen.Read(source.FD)
	if err != nil {
		return err
	}
	return r.mayEditInto(s, verdict, seen.Proposal{Next: next}, source.Paths[0])
}

// mayEditProvisionally judges a handle's first edit, along with a truncation that
// was deferred for it.
func (r *Request) mayEditProvisionally(in *intent, verdict gate.Verdict) error {
	s, h, e := in.subject, in.handle, in.edit
	// A shell goes on after a refused line, and a later one alone could pass for an edit.
	if r.Hooked != nil && h.content == contentRefused {
		if err := r.enforceWrite(s, verdict); err != nil {
			return err
		}
	}
	if h.truncation != nil && h.truncation.version != s.Version {
		h.judged()
		if err := r.enforceWrite(s, gate.Verdict{Code: gate.StaleVersion, Reason: gate.NotCurrent, Seen: s.Version.Made}); err != nil {
			return err
		}
	}
	// A write from the start may be followed by a truncation, so it is taken for the whole.
	var old []byte
	whole := h.truncation != nil || e.kind == plainWrite && e.write.Offset == 0 && !e.write.Append
	switch {
	case e.kind == truncate && e.size == 0:
		in.grant, in.verdict = untilWritten, verdict
		return nil
	case !e.hasResult():
		return unix.EOPNOTSUPP // the caller falls back on plain writes
	case !whole:
		var err error
		if old, err = seen.Read(s.FD); err != nil {
			return err
		}
	}
	// More is to come from a program that writes in blocks, and when the kernel
	// has cut a write at its limit.
	const block = 4096
	prefix := whole && e.kind == plainWrite && (len(e.write.Data)%block == 0 || len(e.write.Data) >= MaxWrite-os.Getpagesize())
	h.judged()
	err := r.mayEditInto(s, verdict, seen.Proposal{Next: e.result(old, seen.Limit), Prefix: prefix, Appends: e.write.Append && !whole}, "")
	if in.grant = asEdit; err != nil {
		h.content = contentRefused
		r.w.tree.DropAttrs(h.Node)
	} else if whole {
		h.content = wholeAllowed
	}
	return err
}

// deferTruncation waits for the content that will follow. The kernel believes
// that the truncation has happened.
func (r *Request) deferTruncation(s subject, h *Handle, verdict gate.Verdict) {
	r.Actor().SpendProvisionalRead(s.View())
	h.truncation = &deferredTruncation{verdict, s.Version}
	if h.deferred.Store(uint32(truncationDeferred)); r.Actor().Role&gate.Shell != 0 {
		h.deferred.Store(uint32(truncationRedirected))
	}
	r.w.tree.Stale(h.Node)
}

// makeTruncation makes the deferred truncation.
func (r *Request) makeTruncation(s subject, h *Handle, dropSetID bool) error {
	err := r.apply(s, h, truncation(0, dropSetID), nil)
	if err != tree.ErrLater {
		h.truncation = nil
		h.deferred.Store(uint32(nothingDeferred))
	}
	return err
}

// refuseTruncation reports a deferred truncation that no write followed. It would
// have left nothing of the file, so it is refused.
func (h *Handle) refuseTruncation(thread int32) error {
	if h.advance(truncationRedirected, truncationDeferred) || !h.advance(truncationDeferred, truncationJudged) {
		return nil
	}
	r := h.request(thread)
	return r.withFile(h, func(s subject) error {
		if h.truncation == nil {
			return nil
		}
		s.Paths = h.w.tree.Paths(h.Node)
		if err := r.enforceWrite(s, h.truncation.verdict); err != nil {
			return err
		}
		return r.makeTruncation(s, h, false)
	})
}
