package workspace

import (
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/asuser"
)

// Inspect runs look on a descriptor of n that is good for attributes alone,
// and fills in st. It observes nothing.
func (w *Workspace) Inspect(thread int32, n *Node, st *unix.Stat_t, look func(fd int) error) error {
	r := w.anonymous(thread)
	return r.withPathsLocked(n, func() error {
		fd, _, err := w.tree.OpenForAttrs(n, st)
		if err != nil {
			return err
		}
		defer w.tree.CloseAfterReply(fd)
		return look(fd)
	})
}

// GetAttr fills in the node's attributes, for the kernel to cache.
func (w *Workspace) GetAttr(thread int32, n *Node, st *unix.Stat_t) error {
	return w.Inspect(thread, n, st, func(int) error {
		w.discountKept(n, st)
		w.tree.SetKernelAttrs(n, st)
		return nil
	})
}

// Access is access(2). A path that the caller may not write gives EROFS.
func (w *Workspace) Access(thread int32, n *Node, mask uint32) error {
	var st unix.Stat_t
	err := w.Inspect(thread, n, &st, func(fd int) error { return unix.Access(containment.ProcPath(fd), mask) })
	if err != nil || mask&unix.W_OK == 0 {
		return err
	}
	r := Request{Caller: w.sessions.Identify(thread), w: w, origin: fromAccess}
	defer r.Done()
	return r.Contain(w.tree.Paths(n))
}

// Alter runs change, which leaves the content alone, on a descriptor of n, and
// fills in st. The gate has no say in it.
func (w *Workspace) Alter(c Caller, n *Node, st *unix.Stat_t, change func(fd int) error) error {
	r := w.changing(c, fromPath)
	return r.alter(n, st, nil, func(s subject) error { return change(s.FD) })
}

// alter is Alter. Attrs, if given, are what change sets.
func (r *Request) alter(n *Node, st *unix.Stat_t, attrs *asuser.Attrs, change func(subject) error) error {
	w := r.w
	err := r.withPathsLocked(n, func() error {
		s, err := w.lockNode(n, st)
		if err != nil {
			return err
		}
		defer w.unlockNode(s)
		in := intent{op: opAlter, subject: s, kind: n.Kind(), harmless: attrs != nil && attrs.Harmless(st)}
		if err := r.permit(&in); err != nil {
			return err
		}
		s = in.subject
		if err := w.backing.WillAlter(r.forBacking(), s, n); err != nil {
			return err
		}
		defer r.author().Altering(s)()
		w.tree.Changing(n)
		defer r.touched(s, n)
		defer n.ACLChanged()
		return change(s)
	})
	// The kernel checks no permissions unless the mount is shared.
	const listAndEnter = unix.S_IRUSR | unix.S_IXUSR
	if err == nil && n.IsDir() && st.Mode&listAndEnter != listAndEnter && !w.isShared() && unix.Geteuid() != 0 {
		w.tree.InvalidateChildren(n)
	}
	return err
}

// SetAttr changes the node's owner, mode and times, and fills in st.
func (w *Workspace) SetAttr(c Caller, n *Node, attrs asuser.Attrs, st *unix.Stat_t) error {
	r := w.changing(c, fromPath)
	if r.isGit() && attrs.OnlyTouches() && !w.backing.MayGitTouch(n) {
		return unix.EPERM
	}
	return r.alter(n, st, &attrs, func(s subject) error { return attrs.Apply(s, c.Thread, w.isShared()) })
}

// Truncate is truncate(2), by path.
func (w *Workspace) Truncate(c Caller, n *Node, size int64, dropSetID bool) error {
	r := w.changing(c, fromPath)
	h, err := r.openFile(n, unix.O_WRONLY, false)
	if err != nil {
		return err
	}
	defer h.Release()
	h.origin = fromPath
	return h.Truncate(c.Thread, size, dropSetID)
}

// lockNode opens a node for its attributes, and locks it if it is a regular file.
// Call unlockNode when finished.
func (w *Workspace) lockNode(n *Node, st *unix.Stat_t) (subject, error) {
	fd, paths, err := w.tree.OpenForAttrs(n, st)
	if err != nil {
		return subject{}, err
	}
	s := subject{FD: fd, Stat: st, Paths: paths}
	if n.IsRegular() {
		s, err = w.files.Lock(n.File(), fd, st, paths)
	}
	if err != nil {
		unix.Close(fd)
		return subject{}, err
	}
	w.tree.NoteBackingAttrs(n, st)
	return s, nil
}

func (w *Workspace) unlockNode(s subject) {
	w.files.Unlock(s)
	w.tree.CloseAfterReply(s.FD)
}

// touched records a change that left the content as it was.
func (r *Request) touched(s subject, n *Node) {
	_ = unix.Fstat(s.FD, s.Stat) // if it fails, the next look takes this for an outside change
	r.w.tree.Changed(n, s.Stat)
	r.w.backing.Touched(s)
	s.Touched(r.Session)
}
