package workspace

import (
	"golang.org/x/sys/unix"

	"guardfs/gate"
)

// Flush is one close of the handle, by thread.
func (h *Handle) Flush(thread int32) error {
	if h.redirects != nil {
		h.passOn(thread)
	}
	return h.refuseHeldBack(thread)
}

// Flushes reports whether Flush has anything to do.
func (h *Handle) Flushes() bool { return h.redirects != nil || h.holdsBack.Load() }

// passOn counts `cat < f` as cat's read. The shell opened the file, so only the
// close shows which program had it.
func (h *Handle) passOn(thread int32) {
	r := request{Caller: h.w.sessions.Identify(thread), w: h.w, now: now()}
	defer r.Done()
	if r.Session != h.caller.Session || r.actor().Role&gate.Viewer == 0 {
		return
	}
	h.w.tree.RLockPaths()
	defer h.w.tree.RUnlockPaths()
	s, err := h.lock(new(unix.Stat_t))
	if err != nil {
		return
	}
	defer s.mu.Unlock()
	if s.version == h.redirects {
		s.paths = h.w.tree.Paths(h.Node)
		r.observe(s)
	}
}
