package draft

import (
	"path"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/versions"
)

// Real returns the directory that shows through the draft.
func (d *Draft) Real() *containment.Root { return d.real }

// Refresh makes the overlay forget what it has looked up, apart from what is
// open, so that it shows the real directory as it is now. Changed has the paths
// known to have changed there.
func (d *Draft) Refresh(changed map[string]bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for id, pin := range d.pins {
		// A pin would keep the old directories above it in view.
		for above := pin.path; len(changed) > 0 && above != "."; above = path.Dir(above) {
			if changed[above] {
				d.unpinLocked(id)
				break
			}
		}
	}
	d.refreshed = time.Now()
	// A reconfiguration that changes nothing still drops the unused dentries.
	_ = unix.FsconfigReconfigure(d.overlay[viewTap]) // if it fails, old bases give conflicts
}

// RefreshSince is Refresh, unless there has been one since that time.
func (d *Draft) RefreshSince(change time.Time) {
	d.mu.Lock()
	old := d.refreshed.Before(change.Add(clockTick))
	d.mu.Unlock()
	if old {
		d.Refresh(nil)
	}
}

// clockTick is the most that a file's times lag behind the clock.
const clockTick = 10 * time.Millisecond

// pin holds a copy in the kernel's cache. Its path is the real file's.
type pin struct {
	fd   int
	path string
	own  uint64 // its key in Draft.origins
}

// pinned counts the pins of all drafts. They get a quarter of the descriptors.
var pinned atomic.Int64

// copyUp brings the real file, which is at that path, into memory.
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

// unpin lets the kernel forget a copy. A removed one takes memory until then.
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

// hasRealInode reports whether the copy at a path still has the real file's inode number.
func (d *Draft) hasRealInode(file string, ino uint64) bool {
	own, _ := look(d.upper, file)
	return own.IsFile() && own.Ino != ino
}

// renumber lets such a copy take its own number, unless it is open.
func (d *Draft) renumber(id filestate.ID) {
	d.unpin(id)
	d.Refresh(nil)
}
