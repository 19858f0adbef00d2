package mount

import (
	"bytes"
	"os"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/asuser"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/workspace"
)

func (m *mirror) GetAttr(_ <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	var st unix.Stat_t
	n := m.node(&in.InHeader)
	err := m.views.Of(in.NodeId).GetAttr(thread(&in.InHeader), n, &st)
	return m.attr(n, &st, err, out)
}

func (m *mirror) attr(n *workspace.Node, st *unix.Stat_t, err error, out *fuse.AttrOut) fuse.Status {
	if err == nil {
		out.SetTimeout(m.fillAttr(&out.Attr, n, st))
	}
	return status(err)
}

func (m *mirror) SetAttr(cancel <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	c, n := m.caller(&in.InHeader), m.node(&in.InHeader)
	defer c.Done()
	if size, ok := in.GetSize(); ok {
		var err error
		dropSetID := in.Valid&fuse.FATTR_KILL_SUIDGID != 0
		if fh, ok := in.GetFh(); !ok {
			err = m.views.Truncate(c, n, int64(size), dropSetID)
		} else if err = m.views.MayGrow(c.Thread, n, size); err == nil {
			err = m.handle(fh).Truncate(c.Thread, int64(size), dropSetID)
		}
		if err != nil {
			return status(err)
		}
		// The kernel sends nothing else with a truncation but the times of it.
		return m.GetAttr(cancel, &fuse.GetAttrIn{InHeader: in.InHeader}, out)
	}
	attrs := asuser.Attrs{By: in.InHeader.Uid, Mode: asuser.Unchanged, Times: [2]unix.Timespec{
		timeToSet(in.Valid, fuse.FATTR_ATIME, fuse.FATTR_ATIME_NOW, in.Atime, in.Atimensec),
		timeToSet(in.Valid, fuse.FATTR_MTIME, fuse.FATTR_MTIME_NOW, in.Mtime, in.Mtimensec),
	}}
	if mode, ok := in.GetMode(); ok {
		attrs.Mode = mode
	}
	attrs.UID, _ = in.GetUID()
	attrs.GID, _ = in.GetGID()
	// An empty request is chown(-1, -1), or the kernel clearing set-ID bits.
	attrs.Chown = in.Valid&(fuse.FATTR_UID|fuse.FATTR_GID) != 0 || in.Valid&(fuse.FATTR_MODE|fuse.FATTR_ATIME|fuse.FATTR_MTIME) == 0
	var st unix.Stat_t
	copied, err := m.views.Alter(c, n, attrs.Mode != asuser.Unchanged, func(w *workspace.Workspace, n *workspace.Node) error { return w.SetAttr(c, n, attrs, &st) })
	if copied && err == nil { // the node itself is as it was
		return m.GetAttr(cancel, &fuse.GetAttrIn{InHeader: in.InHeader}, out)
	}
	return m.attr(n, &st, err, out)
}

func timeToSet(valid, given, now uint32, sec uint64, nsec uint32) unix.Timespec {
	switch {
	case valid&now != 0:
		return unix.Timespec{Nsec: unix.UTIME_NOW}
	case valid&given != 0:
		return unix.Timespec{Sec: int64(sec), Nsec: int64(nsec)}
	}
	return unix.Timespec{Nsec: unix.UTIME_OMIT}
}

func (m *mirror) Access(_ <-chan struct{}, in *fuse.AccessIn) fuse.Status {
	return status(m.views.Of(in.NodeId).Access(thread(&in.InHeader), m.node(&in.InHeader), in.Mask))
}

func (m *mirror) inspect(in *fuse.InHeader, look func(fd int) error) fuse.Status {
	var st unix.Stat_t
	return status(m.views.Of(in.NodeId).Inspect(thread(in), m.node(in), &st, look))
}

func (m *mirror) alter(in *fuse.InHeader, change func(path string, st *unix.Stat_t) error) fuse.Status {
	c := m.caller(in)
	defer c.Done()
	var st unix.Stat_t
	_, err := m.views.Alter(c, m.node(in), false, func(w *workspace.Workspace, n *workspace.Node) error {
		return w.Alter(c, n, &st, func(fd int) error { return change(containment.ProcPath(fd), &st) })
	})
	return status(err)
}

func (m *mirror) Readlink(_ <-chan struct{}, in *fuse.InHeader) (target []byte, code fuse.Status) {
	code = m.inspect(in, func(fd int) (err error) {
		target, err = filestate.Readlink(fd)
		return err
	})
	return target, code
}

func (m *mirror) StatFs(_ <-chan struct{}, in *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	return m.inspect(in, func(fd int) error {
		var fs syscall.Statfs_t
		err := syscall.Fstatfs(fd, &fs)
		out.FromStatfsT(&fs)
		return err
	})
}

func (m *mirror) GetXAttr(_ <-chan struct{}, in *fuse.InHeader, name string, dest []byte) (uint32, fuse.Status) {
	if name == "security.capability" {
		// The kernel asks for this ahead of a truncation, and drops an ESTALE.
		// The truncation must not then pass for the thread's repeated call.
		in.Pid = 0
	}
	return m.readXAttr(in, func(path string) (int, error) { return unix.Getxattr(path, name, dest) })
}

func (m *mirror) ListXAttr(_ <-chan struct{}, in *fuse.InHeader, dest []byte) (uint32, fuse.Status) {
	return m.readXAttr(in, func(path string) (int, error) {
		if int(in.Uid) == os.Geteuid() {
			return unix.Listxattr(path, dest)
		}
		// A daemon that is root sees names that the caller may not.
		const longestList = 64 << 10
		all := make([]byte, longestList)
		n, err := unix.Listxattr(path, all)
		var shown []byte
		for name := range bytes.SplitAfterSeq(all[:max(n, 0)], []byte{0}) {
			if !bytes.HasPrefix(name, []byte("trusted.")) {
				shown = append(shown, name...)
			}
		}
		if copy(dest, shown) < len(shown) && len(dest) > 0 {
			return 0, unix.ERANGE
		}
		return len(shown), err
	})
}

func (m *mirror) readXAttr(in *fuse.InHeader, read func(path string) (int, error)) (uint32, fuse.Status) {
	var size int
	code := m.inspect(in, func(fd int) (err error) {
		size, err = read(containment.ProcPath(fd))
		return err
	})
	return uint32(max(size, 0)), code
}

func (m *mirror) SetXAttr(_ <-chan struct{}, in *fuse.SetXAttrIn, name string, value []byte) fuse.Status {
	return m.alter(&in.InHeader, func(path string, st *unix.Stat_t) error {
		err := unix.Setxattr(path, name, value, int(in.Flags))
		if err != nil || in.SetXAttrFlags&fuse.SETXATTR_ACL_KILL_SGID == 0 {
			return err
		}
		if err := unix.Stat(path, st); err != nil {
			return err
		}
		return unix.Chmod(path, st.Mode&0o7777&^unix.S_ISGID)
	})
}

func (m *mirror) RemoveXAttr(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return m.alter(in, func(path string, _ *unix.Stat_t) error { return unix.Removexattr(path, name) })
}
