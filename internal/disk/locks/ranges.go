package locks

import (
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
)

// Owner is the kernel's name for a process or an open file that holds locks.
type Owner uint64

// file is a file with fcntl locks on it.
type file struct {
	id     filestate.ID
	owners map[Owner]*owner
	// For a WAL index, claim holds the real file and standIn takes the locks.
	// Otherwise both are -1.
	claim, standIn int
}

type owner struct {
	fd      int
	pid     int32
	handles map[*Handle]struct{} // those that it locked through
}

// Request is one fcntl lock or unlock.
type Request struct {
	Handle *Handle
	Path   string
	Owner  Owner
	PID    int32
	Lock   unix.Flock_t
}

// sharedByMapping reports whether the file at path is a WAL index.
func sharedByMapping(path string) bool { return strings.HasSuffix(path, "-shm") }

// Set is F_SETLK or, with wait, F_SETLKW.
func (t *Table) Set(req Request, wait bool, cancel <-chan struct{}) error {
	req.Handle.used.Store(true)
	if wait {
		defer func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			delete(t.waits, req.Owner)
		}()
	}
	return t.acquire(wait, cancel, func() (lagging bool, err error) {
		f := t.files[req.Handle.File]
		if req.Lock.Type == unix.F_UNLCK && (f == nil || f.owners[req.Owner] == nil) {
			return false, nil
		}
		f, o, err := t.ownerLocked(req)
		if err != nil {
			return false, err
		}
		if err = unix.FcntlFlock(uintptr(o.fd), unix.F_OFD_SETLK, &req.Lock); err == nil {
			o.handles[req.Handle] = struct{}{}
			if req.Lock.Type != unix.F_WRLCK {
				t.wakeLocked()
			}
			return false, nil
		}
		if wait && err == unix.EAGAIN && t.deadlocksLocked(f, o, req) {
			err = unix.EDEADLK
		}
		t.dropIfIdleLocked(f, req.Owner)
		return t.sweepLocked(f), err
	})
}

// Test is F_GETLK: it returns a lock that is in the way, or one of type F_UNLCK.
func (t *Table) Test(req Request) (unix.Flock_t, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f, o, err := t.ownerLocked(req)
	if err == unix.EAGAIN {
		return unix.Flock_t{Type: unix.F_WRLCK}, nil
	} else if err != nil {
		return unix.Flock_t{}, err
	}
	defer t.dropIfIdleLocked(f, req.Owner)
	found := req.Lock
	if err := unix.FcntlFlock(uintptr(o.fd), unix.F_OFD_GETLK, &found); err != nil {
		return unix.Flock_t{}, err
	}
	if found.Pid < 0 {
		found.Pid = 0
		if id, _ := f.holder(found, req.Owner); f.owners[id] != nil {
			found.Pid = f.owners[id].pid
		}
	}
	return found, nil
}

// holder finds whose lock that is: the owner whom it is not in the way of. If
// several share the range it names one of the others, and is not sure.
func (f *file) holder(lock unix.Flock_t, asker Owner) (holder Owner, sure bool) {
	for id, o := range f.owners {
		probe := unix.Flock_t{Type: unix.F_WRLCK, Start: lock.Start, Len: lock.Len}
		if id == asker || unix.FcntlFlock(uintptr(o.fd), unix.F_OFD_GETLK, &probe) != nil {
			continue
		}
		if holder = id; probe.Type == unix.F_UNLCK {
			return holder, true
		}
	}
	return holder, false
}

// deadlocksLocked notes whom the request waits for, and reports whether that
// closes a circle. The kernel does not look for one among these locks.
func (t *Table) deadlocksLocked(f *file, o *owner, req Request) bool {
	inTheWay := req.Lock
	if unix.FcntlFlock(uintptr(o.fd), unix.F_OFD_GETLK, &inTheWay) != nil || inTheWay.Type == unix.F_UNLCK {
		return false
	}
	holder, waiting := f.holder(inTheWay, req.Owner)
	if !waiting {
		return false
	}
	if t.waits == nil {
		t.waits = map[Owner]Owner{}
	}
	t.waits[req.Owner] = holder
	for range t.waits {
		if holder, waiting = t.waits[holder]; !waiting || holder == req.Owner {
			break
		}
	}
	if waiting && holder == req.Owner {
		delete(t.waits, req.Owner)
		return true
	}
	return false
}

// sweepLocked deals with owners whose closes go unreported. It drops those that
// have exited, and reports whether a release may be on its way.
func (t *Table) sweepLocked(f *file) (lagging bool) {
	for id, o := range f.owners {
		for h := range o.handles {
			if !h.Flushes {
				lagging = true
				if o.pid > 0 && unix.Kill(int(o.pid), 0) == unix.ESRCH {
					t.dropLocked(f, id)
				}
			}
		}
	}
	return lagging
}

func (t *Table) ownerLocked(req Request) (*file, *owner, error) {
	f := t.files[req.Handle.File]
	if f == nil {
		f = &file{id: req.Handle.File, owners: map[Owner]*owner{}, claim: -1, standIn: -1}
		if sharedByMapping(req.Path) {
			if err := f.claimAll(req.Handle.FD); err != nil {
				f.close()
				return nil, nil, err
			}
		}
		if t.files == nil {
			t.files = map[filestate.ID]*file{}
		}
		t.files[f.id] = f
		t.count.Add(1)
	}
	o := f.owners[req.Owner]
	if o == nil {
		target := req.Handle.FD
		if f.standIn >= 0 {
			target = f.standIn
		}
		fd, err := reopen(target)
		if err != nil {
			t.dropLocked(f, req.Owner)
			return nil, nil, unix.ENOLCK
		}
		o = &owner{fd: fd, pid: req.PID, handles: map[*Handle]struct{}{}}
		f.owners[req.Owner] = o
	}
	return f, o, nil
}

// reopen returns a new open file description that can take both kinds of lock,
// or as many as the file's mode allows.
func reopen(fd int) (int, error) {
	if both, err := containment.Reopen(fd, unix.O_RDWR); err == nil {
		return both, nil
	}
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err != nil {
		return -1, err
	}
	if same, err := containment.Reopen(fd, flags&unix.O_ACCMODE); err != unix.EACCES {
		return same, err
	}
	return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
}

func (f *file) claimAll(fd int) (err error) {
	if f.claim, err = reopen(fd); err != nil {
		return unix.ENOLCK
	}
	if err = unix.FcntlFlock(uintptr(f.claim), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		return err
	}
	f.standIn, err = unix.MemfdCreate("locks", unix.MFD_CLOEXEC)
	return err
}

func (f *file) close() {
	unix.Close(f.claim)
	unix.Close(f.standIn)
}

func (t *Table) dropIfIdleLocked(f *file, id Owner) {
	if len(f.owners[id].handles) == 0 {
		t.dropLocked(f, id)
	}
}

func (t *Table) dropLocked(f *file, id Owner) {
	if o := f.owners[id]; o != nil {
		delete(f.owners, id)
		if len(o.handles) > 0 {
			_ = unix.FcntlFlock(uintptr(o.fd), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK})
			t.wakeLocked()
		}
		unix.Close(o.fd)
	}
	if len(f.owners) == 0 && t.files[f.id] == f {
		f.close()
		delete(t.files, f.id)
		t.count.Add(-1)
	}
}
