package draft

import (
	"sync/atomic"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/versions"
)

// pin holds a copy in the kernel's cache. Its path is the original's.
type pin struct {
	fd   int
	path string
	own  uint64 // its key in Draft.origins
}

// pinned counts the pins of all drafts. They get a quarter of the descriptors.
var pinned atomic.Int64

// copyUp brings the file at that path into the upper layer.
//
// The copy keeps its inode number only while the kernel has it cached, so it is
// pinned there. One that loses its number looks replaced by the same bytes.
func (d *Draft) copyUp(file string, s versions.Locked) error {
	if err := unix.Chmod(containment.ProcPath(s.FD), s.Stat.Mode&^unix.S_IFMT); err != nil {
		return err
	}
	var limit unix.Rlimit
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, ok := d.pins[s.ID]; ok || s.Stat.Nlink > 1 || unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil || uint64(pinned.Load()) > limit.Cur/4 {
		return nil
	}
	if held, err := containment.Reopen(s.FD, unix.O_PATH); err == nil {
		d.pins[s.ID] = pin{held, file, d.noteOriginLocked(file, s.ID)}
		pinned.Add(1)
	}
	return nil
}

// unpin lets the kernel forget a copy. A removed one takes room until then.
func (d *Draft) unpin(id filestate.ID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.unpinLocked(id)
}

func (d *Draft) unpinLocked(id filestate.ID) {
	if pin, ok := d.pins[id]; ok {
		unix.Close(pin.fd)
		delete(d.pins, id)
		delete(d.origins, pin.own)
		pinned.Add(-1)
	}
}

// hasRealInode reports whether the copy at a path still has its original's inode number.
func (d *Draft) hasRealInode(file string, ino uint64) bool {
	own, _ := look(d.upper, file)
	return own.IsFile() && own.Ino != ino
}

// renumber lets such a copy take its own number, unless it is open.
func (d *Draft) renumber(id filestate.ID) {
	d.unpin(id)
	d.Refresh(nil)
}
