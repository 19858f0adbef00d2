package mount

import (
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/internal/control"
	"guardfs/internal/disk/locks"
	"guardfs/internal/held/view"
	"guardfs/internal/workspace"
)

// handle is an open file.
type handle struct {
	*workspace.Handle
	locker locks.Handle
}

func (m *mirror) handle(fh uint64) *handle {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.handles.Get(fh)
}

// opened replies with a new handle.
func (m *mirror) opened(file *workspace.Handle, flags uint32, out *fuse.OpenOut) {
	h := &handle{Handle: file, locker: locks.Handle{File: file.Node.File(), FD: file.FD}}
	// Any close drops fcntl locks, and only FLUSH reports one. A handle that is
	// unlikely to meet locks saves that round trip, and drops its own at RELEASE.
	h.locker.Flushes = flags&unix.O_ACCMODE == unix.O_RDWR || h.Flushes() || m.locks.Locked(h.locker.File)
	if !h.locker.Flushes {
		out.OpenFlags |= fuse.FOPEN_NOFLUSH
	}
	if h.Direct {
		out.OpenFlags |= fuse.FOPEN_DIRECT_IO
	}
	if h.KeepCache {
		out.OpenFlags |= fuse.FOPEN_KEEP_CACHE
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	out.Fh = uint64(m.handles.Add(h))
}

func (m *mirror) Open(_ <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	c := m.caller(&in.InHeader)
	defer c.Done()
	file, err := m.views.OpenFile(c, m.node(&in.InHeader), workspace.Flags(in.Flags), in.Mode&fuse.OPEN_KILL_SUIDGID != 0)
	if err == nil {
		m.opened(file, in.Flags, out)
	}
	return status(err)
}

func (m *mirror) Create(_ <-chan struct{}, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	return m.create(in, name, out, m.views.Create)
}

func (m *mirror) Tmpfile(_ <-chan struct{}, in *fuse.CreateIn, out *fuse.CreateOut) fuse.Status {
	if view.IsHeld(in.NodeId) {
		return fuse.ENOTSUP
	}
	return m.create(in, "", out, func(c workspace.Caller, file workspace.New, flags workspace.Flags, found *view.Found) (*workspace.Handle, error) {
		return m.ws.CreateUnnamed(c, file, flags, &found.Found)
	})
}

func (m *mirror) create(in *fuse.CreateIn, name string, out *fuse.CreateOut,
	create func(workspace.Caller, workspace.New, workspace.Flags, *view.Found) (*workspace.Handle, error),
) fuse.Status {
	return m.entering(&in.InHeader, workspace.New{Name: name, Mode: in.Mode, Umask: in.Umask}, &out.EntryOut,
		func(c workspace.Caller, file workspace.New, found *view.Found) error {
			h, err := create(c, file, workspace.Flags(in.Flags), found)
			if err == nil {
				m.opened(h, in.Flags, &out.OpenOut)
			}
			return err
		})
}

func (m *mirror) Read(_ <-chan struct{}, in *fuse.ReadIn, buf []byte) (fuse.ReadResult, fuse.Status) {
	n, err := m.handle(in.Fh).Read(thread(&in.InHeader), buf, int64(in.Offset))
	if err != nil {
		return nil, status(err)
	}
	return inPlace(n), fuse.OK
}

// inPlace is a read whose bytes are already in the reply.
type inPlace int

func (n inPlace) Bytes(buf []byte) ([]byte, fuse.Status) { return buf[:n], fuse.OK }
func (n inPlace) Size() int                              { return int(n) }
func (inPlace) Done()                                    {}

func (m *mirror) Write(_ <-chan struct{}, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	writeback := in.WriteFlags&fuse.WRITE_CACHE != 0
	h := m.handle(in.Fh)
	if err := m.views.MayGrow(thread(&in.InHeader), h.Node, in.Offset+uint64(len(data))); err != nil {
		return 0, status(err)
	}
	n, err := h.Write(workspace.Write{
		Thread: thread(&in.InHeader), Data: data, Offset: int64(in.Offset),
		Append: in.Flags&unix.O_APPEND != 0 && !writeback, Writeback: writeback,
		DropSetID: in.WriteFlags&fuse.WRITE_KILL_SUIDGID != 0,
	})
	if err == nil && view.IsHeld(in.NodeId) {
		m.views.Wrote(h.Handle, thread(&in.InHeader), data, int64(in.Offset))
	}
	return uint32(n), status(err)
}

func (m *mirror) Fallocate(_ <-chan struct{}, in *fuse.FallocateIn) fuse.Status {
	h := m.handle(in.Fh)
	if err := m.views.MayGrow(thread(&in.InHeader), h.Node, in.Offset+in.Length); err != nil {
		return status(err)
	}
	return status(h.Fallocate(thread(&in.InHeader), in.Mode, int64(in.Offset), int64(in.Length)))
}

func (m *mirror) CopyFileRange(_ <-chan struct{}, in *fuse.CopyFileRangeIn) (uint32, fuse.Status) {
	if view.IsHeld(in.NodeIdOut) || view.IsHeld(in.NodeId) {
		return 0, fuse.EXDEV // the kernel then reads and writes
	}
	n, err := m.handle(in.FhOut).CopyFrom(thread(&in.InHeader), m.handle(in.FhIn).Handle, int64(in.OffIn), int64(in.OffOut), in.Len)
	return uint32(n), status(err)
}

func (m *mirror) Lseek(_ <-chan struct{}, in *fuse.LseekIn, out *fuse.LseekOut) fuse.Status {
	offset, err := m.handle(in.Fh).Seek(int64(in.Offset), int(in.Whence))
	out.Offset = uint64(offset)
	return status(err)
}

func (m *mirror) Fsync(_ <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	const dataOnly = 1 // FUSE_FSYNC_FDATASYNC
	if in.FsyncFlags&dataOnly != 0 {
		return status(unix.Fdatasync(m.handle(in.Fh).FD))
	}
	return status(unix.Fsync(m.handle(in.Fh).FD))
}

func (m *mirror) Flush(_ <-chan struct{}, in *fuse.FlushIn) fuse.Status {
	h := m.handle(in.Fh)
	m.locks.Flush(&h.locker, locks.Owner(in.LockOwner))
	return status(h.Flush(thread(&in.InHeader)))
}

func (m *mirror) Release(_ <-chan struct{}, in *fuse.ReleaseIn) {
	m.mu.Lock()
	h := m.handles.Get(in.Fh)
	m.handles.Remove(uint32(in.Fh))
	m.mu.Unlock()
	m.release(h)
}

func (m *mirror) release(h *handle) {
	m.locks.Release(&h.locker)
	m.views.Release(h.Handle)
}

// Ioctl knows only guardfs's own. To others it says "no such ioctl", as a real file system does to isatty.
func (m *mirror) Ioctl(_ <-chan struct{}, in *fuse.IoctlIn, argument []byte, _ *fuse.IoctlOut, _ []byte) fuse.Status {
	if in.Cmd != control.OfferPipes {
		return fuse.Status(unix.ENOTTY)
	}
	c := m.caller(&in.InHeader)
	defer c.Done()
	return status(m.offer(c, argument))
}
