package mount

import (
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/internal/disk/locks"
)

func (m *mirror) lockRequest(h *handle, in *fuse.LkIn) locks.Request {
	var lock syscall.Flock_t
	in.Lk.ToFlockT(&lock)
	return locks.Request{
		Handle: &h.locker, Path: m.views.Of(h.Node.ID()).Path(h.Node), Owner: locks.Owner(in.Owner), PID: int32(in.Lk.Pid),
		Lock: unix.Flock_t{Type: lock.Type, Start: lock.Start, Len: lock.Len},
	}
}

func (m *mirror) GetLk(_ <-chan struct{}, in *fuse.LkIn, out *fuse.LkOut) fuse.Status {
	found, err := m.locks.Test(m.lockRequest(m.handle(in.Fh), in))
	out.Lk.FromFlockT(&syscall.Flock_t{Type: found.Type, Start: found.Start, Len: found.Len, Pid: found.Pid})
	return status(err)
}

func (m *mirror) SetLk(cancel <-chan struct{}, in *fuse.LkIn) fuse.Status {
	return m.setLock(cancel, in, false)
}

func (m *mirror) SetLkw(cancel <-chan struct{}, in *fuse.LkIn) fuse.Status {
	return m.setLock(cancel, in, true)
}

var flockOperation = map[uint32]int{unix.F_RDLCK: unix.LOCK_SH, unix.F_WRLCK: unix.LOCK_EX, unix.F_UNLCK: unix.LOCK_UN}

func (m *mirror) setLock(cancel <-chan struct{}, in *fuse.LkIn, wait bool) fuse.Status {
	h := m.handle(in.Fh)
	var err error
	if in.LkFlags&fuse.LK_FLOCK != 0 {
		err = m.locks.Flock(&h.locker, flockOperation[in.Lk.Typ], wait, cancel)
	} else {
		err = m.locks.Set(m.lockRequest(h, in), wait, cancel)
	}
	if err == nil && in.Lk.Typ != unix.F_UNLCK {
		// The last holder may have been outside, and have changed other files too, such as a database's journal.
		m.ws.SyncKernel()
		h.Revalidate()
	}
	return status(err)
}
