package view

import (
	"bytes"
	"maps"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/internal/disk/tree"
	"guardfs/internal/git/command"
	"guardfs/internal/patch"
	"guardfs/internal/workspace"
)

// OpenFile opens an existing regular file.
func (vs *Views) OpenFile(c Caller, n *Node, flags workspace.Flags, dropSetID bool) (h *workspace.Handle, err error) {
	if !IsHeld(n.ID()) {
		h, err = vs.real.OpenFile(c, n, flags, dropSetID)
		// The kernel repeats a call only once, so one repeat must serve both reasons for it.
		if holdable(err) != nil || err == unix.ESTALE && flags.Writes() && vs.real.Holds(c, vs.path(n), unix.S_IFREG) {
			return nil, vs.with(c, vs.path(n), func(r request) error { return r.redirect(n) })
		}
		return h, err
	}
	if !flags.Writes() {
		if c.Git != nil && (c.Git.Action == command.Adds || c.Git.Action == command.Commits) && c.Git.Scope&command.Unstaged != 0 {
			vs.announceStaging(c, vs.path(n))
		}
		return vs.Of(n.ID()).OpenFile(c, n, flags, dropSetID)
	}
	err = vs.withHeld(c, n, func(r request, file string) error {
		defer r.settle(file)
		maps.DeleteFunc(r.pins, func(p *pin, _ struct{}) bool { return p.thread == c.Thread })
		w, err := r.hold(file)
		if err != nil {
			return err
		}
		if h, err = w.OpenFile(c, n, flags, dropSetID); err == nil {
			r.writers[h] = false
		}
		return err
	})
	return h, err
}

// redirect holds a real file, and has the kernel look its name up again.
func (r request) redirect(n *Node) error {
	file, thread := r.real.Path(n), r.c.Thread
	w, err := r.holdInPlace(n, file)
	if err != nil {
		return err
	}
	p := &pin{file, thread}
	r.pins[p] = struct{}{}
	time.AfterFunc(retryPatience, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if _, waits := r.pins[p]; waits {
			delete(r.pins, p)
			r.settle(file)
		}
	})
	// A listing that is on its way to the kernel may bring the real file back.
	r.all.invalidate(r.real.Tree().Names(n))
	return w.Tree().RetryWithESTALE(thread, nil)
}

func (vs *Views) invalidate(names []tree.Name) {
	for _, name := range names {
		vs.real.Tree().InvalidateName(name)
	}
}

// withHeld runs step on a held node, for a caller in its view.
func (vs *Views) withHeld(c Caller, n *Node, step func(r request, file string) error) error {
	v := vs.holder(n.ID())
	if vs.of(c) != v {
		return unix.ESTALE
	}
	return v.with(c, func(r request) error { return step(r, vs.path(n)) })
}

// Truncate is truncate(2).
func (vs *Views) Truncate(c Caller, n *Node, size int64, dropSetID bool) error {
	_, err := vs.Alter(c, n, false, func(w *workspace.Workspace, n *Node) error {
		if err := vs.MayGrow(c.Thread, n, uint64(size)); err != nil {
			return err
		}
		return w.Truncate(c, n, size, dropSetID)
	})
	return err
}

// Alter makes a change of a node other than through a handle. With chmod it sets the mode.
// It reports whether the change went to a copy of n.
func (vs *Views) Alter(c Caller, n *Node, chmod bool, change func(*workspace.Workspace, *Node) error) (copied bool, err error) {
	in := func(r request, file string, step func(*workspace.Workspace) error) error {
		return r.change(file, func(w *workspace.Workspace) error {
			if record, _ := r.layer.Record(file); chmod && !record.Chmod {
				record.Chmod = true
				if err := r.layer.Update(record); err != nil {
					return err
				}
				r.publish(file)
			}
			return step(w)
		})
	}
	if IsHeld(n.ID()) {
		return false, vs.withHeld(c, n, func(r request, file string) error {
			return in(r, file, func(w *workspace.Workspace) error { return change(w, n) })
		})
	}
	if err = change(vs.real, n); holdable(err) == nil {
		return false, err
	}
	file, stays := vs.path(n), false
	err = vs.with(c, file, func(r request) error {
		defer func() { stays = r.layer.Has(file) }()
		if _, err := r.holdInPlace(n, file); err != nil {
			return err
		}
		return in(r, file, func(w *workspace.Workspace) error {
			return within(w, file, func(held *Node) error { return change(w, held) })
		})
	})
	if stays {
		// A call by descriptor cannot be repeated. The kernel holds no directory's lock for this one.
		vs.invalidate(vs.real.Tree().Names(n))
		vs.real.Tree().FlushInvalidations()
	}
	return true, err
}

// MayGrow refuses to let a held file reach a size at which it could be neither compared nor shown.
func (vs *Views) MayGrow(thread int32, n *Node, size uint64) error {
	if size <= patch.MaxSize || !IsHeld(n.ID()) {
		return nil
	}
	c := vs.real.Identify(int(thread))
	defer c.Done()
	return vs.cannotHold(c, vs.path(n), patch.ErrTooLarge)
}

// Wrote follows a write to a held file. Its writer is told as soon as it departs
// from the real file: by the time of its release, the process may be gone.
func (vs *Views) Wrote(h *workspace.Handle, thread int32, data []byte, offset int64) {
	c := h.Caller
	c.Thread = thread
	_ = vs.holder(h.Node.ID()).with(c, func(r request) error {
		file := vs.path(h.Node)
		if r.writers[h] || r.repeats(file, data, offset) || c.Git != nil && r.repeats(r.guard(file).Twin, data, offset) {
			return nil
		}
		r.writers[h] = true
		r.changed(file)
		return nil
	})
}

// repeats reports whether a real file has those bytes at that offset.
func (r request) repeats(file string, data []byte, offset int64) bool {
	f, err := r.real.Root().OpenFile(file)
	if err != nil {
		return false
	}
	defer f.Close()
	actual := make([]byte, len(data))
	n, _ := f.ReadAt(actual, offset)
	return data != nil && bytes.Equal(actual[:n], data)
}

// releasePatience is how long the kernel may take to report a close.
const releasePatience = time.Second

// awaitWriters waits for the files that some callers have closed: the kernel reports that late.
func (v *view) awaitWriters(closed func(writer Caller) bool) {
	waits := func() bool {
		v.mu.Lock()
		defer v.mu.Unlock()
		for h := range v.writers {
			if closed(h.Caller) {
				return true
			}
		}
		return false
	}
	for start := time.Now(); waits() && time.Since(start) < releasePatience; {
		time.Sleep(time.Millisecond)
	}
}

// Release closes a handle.
func (vs *Views) Release(h *workspace.Handle) {
	if !IsHeld(h.Node.ID()) {
		h.Release()
		return
	}
	c, v, file := h.Caller.Keep(), vs.holder(h.Node.ID()), vs.path(h.Node)
	defer c.Done()
	h.Release()
	v.mu.Lock()
	_, wrote := v.writers[h]
	v.mu.Unlock()
	if !wrote {
		return
	} else if c.Git != nil {
		v.landTwin(c, file)
	}
	_ = v.with(c, func(r request) error {
		delete(r.writers, h)
		r.changed(file)
		r.settle(file)
		return nil
	})
}
