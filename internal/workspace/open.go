package workspace

import (
	"time"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/tree"
)

// Flags are the flags of open(2).
type Flags int

// execFlag is the kernel's __FMODE_EXEC: the open comes from execve.
const execFlag = 0x20

func (f Flags) has(bits int) bool { return int(f)&bits != 0 }
func (f Flags) access() int       { return int(f) & unix.O_ACCMODE }
func (f Flags) writes() bool      { return f.access() != unix.O_RDONLY || f.has(unix.O_TRUNC) }

// real returns the flags for the real file. Truncating waits for the gate, and
// each write says for itself whether it appends.
func (f Flags) real() int {
	access := f.access()
	if access == unix.O_RDONLY && f.has(unix.O_TRUNC) {
		access = unix.O_RDWR
	}
	return access | int(f)&(unix.O_SYNC|unix.O_DSYNC)
}

// OpenFile opens an existing regular file. With dropSetID, truncating it clears
// its set-user-ID and set-group-ID bits.
func (w *Workspace) OpenFile(c Caller, n *Node, flags Flags, dropSetID bool) (*Handle, error) {
	r := w.byPath(c)
	if flags.writes() {
		r = w.changing(c)
	}
	r.opens = true
	// git compares cached attributes with an index that it reads afresh. Just
	// after a commit outside, old ones would pass for local changes.
	if r.isGit() && w.settled.allow(c.PID, 1, time.Second) {
		w.tree.SyncKernel()
	}
	return r.openFile(n, flags, dropSetID)
}

func (r *request) openFile(n *Node, flags Flags, dropSetID bool) (h *Handle, err error) {
	err = r.withPathsLocked(n, func() (err error) {
		h, err = r.open(n, flags, dropSetID)
		return err
	})
	if err != unix.ESTALE {
		r.w.endRetry(r.Thread)
	}
	return h, err
}

func (r *request) open(n *Node, flags Flags, dropSetID bool) (h *Handle, err error) {
	if flags.writes() {
		if err := r.contain(r.w.tree.Paths(n)...); err != nil {
			return nil, err
		}
		if err := r.copyUpToWrite(n); err != nil {
			return nil, err
		}
	}
	st := new(unix.Stat_t)
	fd, paths, err := r.w.tree.Open(n, flags.real(), st)
	if err == unix.EPERM && flags.has(unix.O_APPEND) { // an append-only file
		fd, paths, err = r.w.tree.Open(n, flags.real()|unix.O_APPEND, st)
	}
	retrying, same := r.repeating(n)
	if err == unix.EACCES && !retrying && r.w.tree.MovedLately(n, time.Now()) {
		return nil, r.retryWithESTALE(n) // the name may lead to another file now
	}
	if err == tree.ErrGone && same {
		fd, err = r.w.tree.OpenHeld(n, flags.real(), st)
	}
	if err != nil {
		return nil, err
	}
	defer func() {
		if h == nil {
			unix.Close(fd)
		}
	}()
	if flags.has(execFlag) && !r.w.mount.Load().Shared {
		if err := unix.Access(containment.ProcPath(fd), unix.X_OK); err != nil {
			return nil, err
		}
	}
	if err := r.mayOpen(fd, st, paths); err != nil {
		return nil, err
	}
	if len(paths) > 0 {
		if err := r.spareState(paths[0], false); err != nil {
			return nil, err
		}
	}
	s, err := r.w.lock(n.File(), fd, st, paths)
	if err != nil {
		return nil, err
	}
	defer r.w.unlock(s)
	if s.archived && len(r.w.tree.Names(n)) == 0 {
		// Its one link is the history's.
		if st.Nlink = 0; flags.writes() {
			return nil, tree.ErrGone
		}
	}

	// An open does not say by which name it came. It may be one that the file
	// has just lost to another.
	if !retrying && s.changer != r.Session && r.w.tree.MovedLately(n, time.Unix(0, int64(r.now))) {
		return nil, r.retryWithESTALE(n)
	}
	if !r.w.tree.UpToDate(n, s.stamp) {
		// The kernel has an old length, which only a lookup is sure to replace.
		if !retrying {
			return nil, r.retryWithESTALE(n)
		}
		r.w.tree.SetKernelAttrs(n, st)
		r.w.mount.Load().Kernel.DropAttrs(n.ID())
	}
	if flags.writes() {
		if s.paths, err = r.containLinks(s); err != nil {
			return nil, err
		}
	}
	if r.mustWait(s) && r.gated(s.paths) {
		return nil, r.waitFor(s)
	}
	opened := r.newHandle(s, n, flags)
	if same {
		opened.names = r.lostName(n)
	}
	lostName := opened.names != nil
	if flags.writes() {
		if err := r.openToWrite(s, opened, dropSetID); err != nil {
			return nil, err
		}
	}
	r.register(s, opened)
	if !flags.writes() && !flags.has(execFlag) && !lostName {
		r.observe(s)
		if r.actor().Role&gate.Shell != 0 {
			opened.redirects = s.version
		}
	}
	return opened, nil
}

// openToWrite refuses an open that means to change the file. Any other is
// judged at its first write: touch and lock files open files and write nothing.
func (r *request) openToWrite(s subject, h *Handle, dropSetID bool) error {
	// For any other access mode the kernel has checked this already.
	if h.flags.access() == unix.O_RDONLY && s.executing > 0 {
		return unix.ETXTBSY
	}
	if err := r.recheck(s, h); err != nil {
		return err
	}
	appends := h.flags.has(unix.O_APPEND) && !h.flags.has(unix.O_TRUNC)
	if !appends {
		s.verify()
	}
	ruling, err := r.ruleWrite(s)
	if err != nil {
		return err
	}
	if h.names != nil && s.st.Nlink > 0 && r.gated(s.paths) {
		ruling.Verdict = gate.Verdict{Code: gate.StaleVersion, Reason: gate.Deleted}
	}
	changes := h.flags.has(unix.O_TRUNC) || appends && h.flags.access() == unix.O_WRONLY
	switch {
	case ruling.Allowed():
		h.version, h.ungated = s.version, ruling.ungated
	case ruling.Reason == gate.Provisional:
		if h.Direct = true; h.flags.has(unix.O_TRUNC) {
			r.holdBack(s, h, ruling.Verdict)
		}
		return nil
	case changes && (s.st.Size > 0 || ruling.Reason == gate.Unfinished || r.Rights.Policy.Gate.Mode == gate.Warn):
		if err := r.enforceWrite(s, ruling.Verdict); err != nil {
			return err
		}
		h.version = s.version
	default:
		// Its reads must reach the daemon, to count as observations. Direct I/O
		// also keeps it from writing through a mapping, which warn mode allows.
		h.unread.Store(true)
		if h.flags.has(unix.O_TRUNC) {
			h.touches = s.stamp
		}
		h.Direct = h.Direct || r.Rights.Policy.Gate.Mode == gate.Enforce
		return nil
	}
	if !h.flags.has(unix.O_TRUNC) {
		return nil
	}
	return r.apply(s, h, truncation(s.fd, 0, dropSetID))
}

func (r *request) newHandle(s subject, n *Node, flags Flags) *Handle {
	return &Handle{
		Held: tree.Held{FD: s.fd}, Node: n, w: r.w, file: s.file, caller: r.Caller, flags: flags,
		// Copying a write into the page cache costs more than it saves.
		Direct: flags.access() == unix.O_WRONLY || r.showsRefused(s),
	}
}

// register makes the handle one of the file's users, until Release.
func (r *request) register(s subject, h *Handle) {
	if h.reads() {
		h.KeepCache = r.preparePages(s, h.Node, !h.Direct && !h.flags.has(unix.O_TRUNC|unix.O_DIRECT)) && !h.unread.Load()
	} else {
		h.KeepCache = true
	}
	if h.flags.writes() {
		h.names = append(h.names, r.w.tree.Names(h.Node)...)
	}
	h.countLocked(1)
	r.w.files.acquire(s.id)
	h.caller = r.Keep()
	r.w.tree.Hold(h.Node, &h.Held)
	r.w.openFiles.Add(1)
}

// observe records that the caller reads the file.
func (r *request) observe(s subject) {
	if s.st.Nlink == 0 {
		return // its old path is not what was read
	}
	scope := r.actor().Read(s.view())
	if scope == gate.WholeSession {
		s.uncounted = nil
	} else {
		s.uncounted = r.Author
	}
	if scope != gate.Nobody {
		s.observer = r.Session
		if scope == gate.WholeSession || r.actor().Role&gate.Agent != 0 {
			r.w.keep(s, r.Caller)
		}
		r.w.hashSoon(s, r.Rights)
		r.w.events.emit(api.Observed, r.Caller, s.paths[0], s.token)
	}
}
