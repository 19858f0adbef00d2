package workspace

import (
	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// Attrs is a change of attributes. Use Unchanged for what stays.
type Attrs struct {
	Mode, UID, GID uint32
	// Times are the access and modification times, or UTIME_OMIT or UTIME_NOW.
	Times [2]unix.Timespec
	// Chown is set even if both ids are Unchanged: it clears set-ID bits.
	Chown bool
	// By is the caller's user id.
	By uint32
}

func (a Attrs) setsTimes() bool {
	return a.Times[0].Nsec != unix.UTIME_OMIT || a.Times[1].Nsec != unix.UTIME_OMIT
}

// harmless reports whether the change only makes the file executable, as package
// managers do to files linked from their store, or touches it, as git does to
// objects that it shares with a clone.
func (a Attrs) harmless(st *unix.Stat_t) bool {
	old := st.Mode & 0o7777
	return !a.Chown && (!a.setsTimes() || a.Times[0].Nsec == unix.UTIME_NOW && a.Times[1].Nsec == unix.UTIME_NOW) &&
		(a.Mode == Unchanged || a.Mode&old == old && a.Mode&^old&^0o111 == 0)
}

// Unchanged is the mode or id that changes nothing.
const Unchanged = ^uint32(0)

// Inspect runs look on a descriptor of n that is good for attributes alone,
// and fills in st. It observes nothing.
func (w *Workspace) Inspect(thread int32, n *Node, st *unix.Stat_t, look func(fd int) error) error {
	r := w.anonymous(thread)
	return r.withPathsLocked(n, func() error {
		fd, _, err := w.tree.OpenForAttrs(n, st)
		if err != nil {
			return err
		}
		defer w.closeSoon(fd)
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
	r := request{Caller: w.sessions.Identify(thread), w: w, dry: true}
	defer r.Done()
	return r.contain(w.tree.Paths(n)...)
}

// Alter runs change, which leaves the content alone, on a descriptor of n, and
// fills in st. The gate has no say in it.
func (w *Workspace) Alter(c Caller, n *Node, st *unix.Stat_t, change func(fd int) error) error {
	r := w.changing(c)
	return r.alter(n, st, nil, func(s subject) error { return change(s.fd) })
}

// alter is Alter. Harmless, if given, allows a change to a file that is linked
// from outside.
func (r *request) alter(n *Node, st *unix.Stat_t, harmless func(*unix.Stat_t) bool, change func(subject) error) error {
	w := r.w
	err := r.withPathsLocked(n, func() error {
		s, err := r.reach(n, st)
		if err != nil {
			return err
		}
		defer r.leave(s)
		// An open for writing has already shown that a file's one name is inside.
		if s.file != nil && (st.Nlink > 1 || len(s.writers) == 0) && (harmless == nil || !harmless(st)) {
			if s.paths, err = r.containLinks(s); err != nil {
				return err
			}
		}
		if err := r.mayAlter(s.paths, st.Mode&unix.S_IFMT); err != nil {
			return err
		}
		if err := r.copyUp(s, n); err != nil {
			return err
		}
		defer r.altering(s)()
		w.tree.Changing(n)
		defer r.touched(s, n)
		defer n.ACLChanged()
		return change(s)
	})
	// The kernel checks no permissions unless the mount is shared.
	const listAndEnter = unix.S_IRUSR | unix.S_IXUSR
	if err == nil && n.IsDir() && st.Mode&listAndEnter != listAndEnter && !w.mount.Load().Shared && unix.Geteuid() != 0 {
		w.tree.InvalidateChildren(n)
	}
	return err
}

// SetAttr changes the node's owner, mode and times, and fills in st.
func (w *Workspace) SetAttr(c Caller, n *Node, attrs Attrs, st *unix.Stat_t) error {
	r := w.changing(c)
	if r.freshens(n, attrs) {
		return unix.EPERM
	}
	return r.alter(n, st, attrs.harmless, func(s subject) error {
		if attrs.Chown {
			if err := r.chown(s, attrs); err != nil {
				return err
			}
		}
		if attrs.Mode != Unchanged {
			if err := unix.Chmod(containment.ProcPath(s.fd), attrs.Mode); err != nil {
				return err
			}
		}
		if !attrs.setsTimes() {
			return nil
		}
		return unix.UtimesNanoAt(s.fd, "", attrs.Times[:], unix.AT_EMPTY_PATH)
	})
}

// Truncate is truncate(2), by path.
func (w *Workspace) Truncate(c Caller, n *Node, size int64, dropSetID bool) error {
	r := w.changing(c)
	h, err := r.openFile(n, unix.O_WRONLY, false)
	if err != nil {
		return err
	}
	defer h.Release()
	h.byPath = true
	return h.Truncate(c.Thread, size, dropSetID)
}

// reach opens a node whose attributes the caller may change, and locks it if
// it is a regular file. Call leave when finished.
func (r *request) reach(n *Node, st *unix.Stat_t) (subject, error) {
	fd, paths, err := r.w.tree.OpenForAttrs(n, st)
	if err != nil {
		return subject{}, err
	}
	s := subject{fd: fd, st: st, paths: paths}
	if err = r.contain(paths...); err == nil && n.IsRegular() {
		s, err = r.w.lock(n.File(), fd, st, paths)
	}
	if err != nil {
		unix.Close(fd)
		return subject{}, err
	}
	r.w.tree.NoteBackingAttrs(n, st)
	return s, nil
}

func (r *request) leave(s subject) {
	r.w.unlock(s)
	r.w.closeSoon(s.fd)
}
