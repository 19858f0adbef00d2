package workspace

import (
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
)

const (
	// partialPatience is how long after a file's first change another session's
	// open waits for it to be closed.
	partialPatience = 500 * time.Millisecond
	// releasePatience is how long any other request waits. The kernel holds the
	// file's lock meanwhile, which the writer needs, so the wait is only for a
	// release that is already on its way.
	releasePatience = 5 * time.Millisecond
)

// partial is a file from a handle's first change until its release. It is
// guarded by file.mu.
type partial struct {
	session *gate.Session // the last to write
	version *gate.Version
	began   gate.Time
	writers int
	done    chan struct{} // made when somebody waits

	// hasher has the file's first hashed bytes, while it is written in order.
	hasher *xxh3.Hasher
	hashed int64
}

// patience returns how much longer the request will wait for a partial file.
func (r *request) patience(d *partial) time.Duration {
	limit := releasePatience
	if r.opens {
		limit = partialPatience
	}
	return min(limit-r.waited, partialPatience-time.Duration(r.now-d.began))
}

func (r *request) mustWait(s subject) bool {
	return s.partial != nil && s.partial.session != r.actor().Session && !r.dry && r.patience(s.partial) > 0
}

func (r *request) waitFor(s subject) error {
	if s.partial.done == nil {
		s.partial.done = make(chan struct{})
	}
	done, patience := s.partial.done, r.patience(s.partial)
	return r.later(func() {
		began := time.Now()
		select {
		case <-done:
		case <-time.After(patience):
		}
		r.waited += time.Since(began)
	})
}

// continuesLocked reports whether the handle is adding to its own unfinished version.
func (h *Handle) continuesLocked() bool {
	f := h.file
	return h.writing && h.version == f.version && f.partial.version == f.version && f.partial.session == h.caller.Author.Session
}

// beginPartialLocked makes the handle a writer of the file, and returns the version
// that its changes go into.
func (h *Handle) beginPartialLocked(now gate.Time) *gate.Version {
	f, author := h.file, h.caller.Author
	if f.partial == nil {
		f.partial = &partial{began: now}
	}
	d := f.partial
	if !h.writing {
		h.writing = true
		d.writers++
	}
	if d.version != f.version || d.version == nil || d.session != author.Session {
		d.session, d.version = author.Session, &gate.Version{Author: author}
		d.dropHasher()
	}
	f.version, h.version, f.wantHash, f.observer = d.version, d.version, false, h.caller.Session
	return d.version
}

// advance records a change to the partial file. Data is what was written at offset,
// if the change was a plain write.
func (r *request) advance(s subject, offset int64, data []byte) {
	d, before := s.partial, s.stamp
	s.stamp, s.version.Made = filestate.StampOf(s.st), r.now
	if s.st.Nlink > 0 {
		s.changer = r.Session
	}
	s.renewToken(s.stamp == before)

	if s.st.Size == 0 || before.Size == 0 && d.hasher == nil {
		d.dropHasher()
		if r.actor().Role&gate.Searcher == 0 {
			d.hasher = newHasher()
		}
	}
	switch end := offset + int64(len(data)); {
	case d.hasher == nil || s.st.Size == 0:
	case len(data) > 0 && offset == d.hashed && end == s.st.Size && end <= hashLimit:
		_, _ = d.hasher.Write(data)
		d.hashed = end
	default:
		d.dropHasher()
	}
}

func (d *partial) dropHasher() {
	if d.hasher != nil {
		hashers.Put(d.hasher)
	}
	d.hasher, d.hashed = nil, 0
}

// finishPartialLocked ends the handle's writing. The last writer makes it a version.
func (h *Handle) finishPartialLocked() {
	w, f, d := h.w, h.file, h.file.partial
	s := subject{file: f, fd: h.FD, paths: w.tree.Paths(h.Node)}
	w.events.emit(api.Wrote, h.caller, s.paths[0], f.token)
	if d.writers--; d.writers > 0 {
		return
	}
	f.partial = nil
	if d.done != nil {
		close(d.done)
	}
	observed := h.caller.Actor(0).Role&gate.Searcher == 0 && !f.unlinked
	switch {
	case d.version != f.version:
	case d.hasher != nil:
		f.version.SetHash(gate.Hash(d.hasher.Sum128()))
	case observed:
		w.hashSoon(s, h.caller.Rights)
	}
	if d.version == f.version && observed && (!h.flags.has(unix.O_APPEND) || f.stamp.Size <= chunk) {
		w.keep(s, h.caller)
	}
	d.dropHasher()
}
