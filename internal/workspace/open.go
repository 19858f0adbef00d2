package workspace

import (
	"time"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/tree"
	"guardfs/internal/git/guard"
	"guardfs/internal/versions"
)

// Flags are the flags of open(2).
type Flags int

// execFlag is the kernel's __FMODE_EXEC: the open comes from execve.
const execFlag = 0x20

func (f Flags) has(bits int) bool { return int(f)&bits != 0 }
func (f Flags) access() int       { return int(f) & unix.O_ACCMODE }

// Writes reports whether the open may change the file.
func (f Flags) Writes() bool { return f.access() != unix.O_RDONLY || f.has(unix.O_TRUNC) }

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
	r := Request{Caller: c, w: w, origin: fromOpen}
	if flags.Writes() {
		r = w.changing(c, fromOpen)
	} else {
		w.meet(c, guard.Step{})
	}
	// git compares cached attributes with an index that it reads afresh. Just
	// after a commit outside, old ones would pass for local changes.
	if r.isGit() && w.gitSyncs.Allow(c.PID, 1, time.Second) {
		w.tree.SyncKernel()
	}
	return r.openFile(n, flags, dropSetID)
}

func (r *Request) openFile(n *Node, flags Flags, dropSetID bool) (h *Handle, err error) {
	err = r.withPathsLocked(n, func() (err error) {
		h, err = r.open(n, flags, dropSetID)
		return err
	})
	if err != unix.ESTALE {
		r.w.tree.EndRetry(r.Thread)
	}
	return h, err
}

func (r *Request) open(n *Node, flags Flags, dropSetID bool) (h *Handle, err error) {
	if flags.Writes() {
		paths := r.w.tree.Paths(n)
		if err := r.Contain(paths); err != nil {
			return nil, err
		}
		if r.w.backing.WouldFreeze(paths) {
			if err := r.checkAhead(n, flags); err != nil {
				return nil, err
			}
		}
		if err := r.w.backing.WillOpen(r.forBacking(), n, paths); err != nil {
			return nil, err
		}
	}
	st := new(unix.Stat_t)
	fd, paths, err := r.w.tree.Open(n, flags.real(), st)
	if err == unix.EPERM && flags.has(unix.O_APPEND) { // an append-only file
		fd, paths, err = r.w.tree.Open(n, flags.real()|unix.O_APPEND, st)
	}
	retrying, same := r.w.tree.Retrying(r.Thread, n)
	if err == unix.EACCES && !retrying && r.w.tree.MovedLately(n, time.Now()) {
		return nil, r.w.tree.RetryWithESTALE(r.Thread, n) // the name may lead to another file now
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
	if flags.has(execFlag) && !r.w.isShared() {
		if err := unix.Access(containment.ProcPath(fd), unix.X_OK); err != nil {
			return nil, err
		}
	}
	if err := r.deny(r.mayOpen(subject{FD: fd, Stat: st, Paths: paths})); err != nil {
		return nil, err
	}
	if len(paths) > 0 {
		if err := r.SpareState(paths[0], false); err != nil {
			return nil, err
		}
	}
	s, err := r.w.files.Lock(n.File(), fd, st, paths)
	if err != nil {
		return nil, err
	}
	defer r.w.files.Unlock(s)
	if s.Archived && len(r.w.tree.Names(n)) == 0 {
		// Its one link is the history's.
		if st.Nlink = 0; flags.Writes() {
			return nil, tree.ErrGone
		}
	}

	// An open does not say by which name it came. It may be one that the file
	// has just lost to another.
	if !retrying && s.Changer != r.Session && r.w.tree.MovedLately(n, time.Unix(0, int64(r.now))) {
		return nil, r.w.tree.RetryWithESTALE(r.Thread, n)
	}
	if !r.w.tree.UpToDate(n, s.Stamp) {
		// The kernel has an old length, which only a lookup is sure to replace.
		if !retrying {
			return nil, r.w.tree.RetryWithESTALE(r.Thread, n)
		}
		r.w.tree.SetKernelAttrs(n, st)
		r.w.tree.DropAttrs(n)
	}
	if r.mustWait(s) && r.Gated(s.Paths) {
		return nil, r.waitFor(s)
	}
	if refused := r.w.git.MayTake(r.Caller, s.Paths, s.Version); refused != nil && r.refuse(refused) != nil {
		return nil, refused
	}
	opened := r.newHandle(s, n, flags)
	if same {
		opened.names = r.w.tree.LostName(r.Thread, n)
	}
	lostName := opened.names != nil
	if flags.Writes() {
		if err := r.openToWrite(s, opened, dropSetID); err != nil {
			return nil, err
		}
	}
	r.register(s, opened)
	if !flags.Writes() && !flags.has(execFlag) && !lostName {
		r.observe(s)
		if r.Actor().Role&gate.Shell != 0 {
			opened.redirects = s.Version
		}
	}
	return opened, nil
}

// checkAhead gives the verdict on an open for writing before the file is opened so.
func (r *Request) checkAhead(n *Node, flags Flags) error {
	st := new(unix.Stat_t)
	fd, paths, err := r.w.tree.Open(n, unix.O_RDONLY, st)
	if err != nil {
		return nil //nolint:nilerr // The open itself deals with that.
	}
	defer unix.Close(fd)
	s, err := r.w.files.Lock(n.File(), fd, st, paths)
	if err != nil {
		return err
	}
	defer r.w.files.Unlock(s)
	if r.Rights.Policy.Gate.Mode == gate.Warn { // which would warn twice
		return nil
	}
	return r.check(&intent{op: opWrite, subject: s, handle: r.newHandle(s, n, flags)})
}

// openToWrite checks an open for writing, and makes or defers its truncation.
func (r *Request) openToWrite(s subject, h *Handle, dropSetID bool) error {
	// For any other access mode the kernel has checked this already.
	if h.flags.access() == unix.O_RDONLY && s.Executing > 0 {
		return unix.ETXTBSY
	}
	in := intent{op: opWrite, subject: s, handle: h}
	if err := r.permit(&in); err != nil {
		return err
	}
	h.granted(&in)
	switch truncates := h.flags.has(unix.O_TRUNC); in.grant {
	case untilWritten:
		if h.Direct = true; truncates {
			r.deferTruncation(in.subject, h, in.verdict)
		}
	case toOpenOnly:
		// Its reads must reach the daemon, to count as observations. Direct I/O
		// also keeps it from writing through a mapping, which warn mode allows.
		h.needsRead.Store(true)
		h.Direct = h.Direct || r.Rights.Policy.Gate.Mode == gate.Enforce
		if truncates {
			h.touchedAt = s.Stamp.Mtime
			h.advance(nothingDeferred, touchDeferred)
		}
	default:
		if h.Version = s.Version; truncates {
			return r.apply(in.subject, h, truncation(0, dropSetID), nil)
		}
	}
	return nil
}

func (r *Request) newHandle(s subject, n *Node, flags Flags) *Handle {
	return &Handle{
		Held: tree.Held{FD: s.FD}, Node: n, w: r.w, file: s.File, flags: flags,
		// Copying a write into the page cache costs more than it saves.
		Opener: versions.Opener{Caller: r.Caller, Direct: flags.access() == unix.O_WRONLY || s.ShowsRefused(r.Session)},
	}
}

// register makes the handle one of the file's users, until Release.
func (r *Request) register(s subject, h *Handle) {
	if h.reads() {
		h.KeepCache = r.w.files.PreparePages(s, h.Node, !h.Direct && !h.flags.has(unix.O_TRUNC|unix.O_DIRECT), r.now) && !h.needsRead.Load()
	} else {
		h.KeepCache = true
	}
	if h.flags.Writes() {
		h.names = append(h.names, r.w.tree.Names(h.Node)...)
	}
	h.countLocked(1)
	r.w.files.Acquire(s.ID)
	h.Caller = r.Keep()
	r.w.tree.Hold(h.Node, &h.Held)
	r.w.openFiles.Add(1)
}

// observe records that the caller reads the file.
func (r *Request) observe(s subject) {
	if s.Stat.Nlink == 0 {
		return // its old path is not what was read
	}
	if r.Hooked != nil {
		if r.Hooked.Command != nil && r.Actor().Role&gate.Searcher == 0 {
			s.Observer = r.Session
			r.w.files.HashSoon(s, r.Rights)
		}
		if r.Hooked.Read(r.Actor(), s.View()) {
			r.w.seen.Keep(s, r.Caller)
		}
		return
	}
	scope := r.Actor().Read(s.View())
	if scope == gate.WholeSession {
		s.UncountedReader = nil
	} else {
		s.UncountedReader = r.Author
	}
	if scope != gate.Nobody {
		s.Observer = r.Session
		if scope == gate.WholeSession || r.Actor().Role&gate.Agent != 0 {
			r.w.seen.Keep(s, r.Caller)
		}
		r.w.files.HashSoon(s, r.Rights)
		r.w.events.Emit(api.Observed, r.Caller, s.Paths[0], s.Token)
	}
}
