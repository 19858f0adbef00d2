package draft

import (
	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"guardfs/internal/disk/filestate"
)

// Each btrfs subvolume numbers its inodes alike, and only the device tells them
// apart. The overlay passes the numbers on, but gives all files one device.

const (
	// realNumber is the bit that xino sets in a number from the real directory.
	realNumber = 1 << 63
	// madeUp is set in a device that stands for one file alone. No real one has it.
	madeUp = 1 << 63
	// standIn is the number of every empty directory that a snapshot has in place of a subvolume.
	standIn = 2
)

// volumes has the device of the view, which stands for the layers too.
type volumes struct {
	view uint64
	// marked is set if only the real directory's numbers can be alike. Otherwise the layers are on btrfs too.
	marked bool
}

func onBtrfs(dir int) bool {
	var fs unix.Statfs_t
	return unix.Fstatfs(dir, &fs) == nil && uint32(fs.Type) == unix.BTRFS_SUPER_MAGIC
}

// volumesBelow returns nil if all that is below the real directory has one device.
func volumesBelow(realDir int, o overlay) *volumes {
	var above unix.Stat_t
	if !onBtrfs(realDir) || unix.Fstat(o[viewFD], &above) != nil {
		return nil
	}
	return &volumes{above.Dev, !onBtrfs(o[storageFD])}
}

// Ambiguous reports whether two files may have this inode number.
func (d *Draft) Ambiguous(ino uint64) bool {
	return d.volumes != nil && (ino&realNumber != 0 || !d.volumes.marked)
}

// Device returns the device of the subvolume that an ambiguous number at a path
// comes from. If that is no longer known, it makes one up.
func (d *Draft) Device(file string, ino uint64) (dev uint64, known bool) {
	own, _ := look(d.upper, file)
	// A copy may have been moved, even to where the real file has the same number.
	if own.Exists() && !own.IsDir() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if origin, ok := d.origins[own.Ino]; ok {
			return origin, true
		} else if own.Ino != ino {
			return madeUp | own.Ino, false
		}
	}
	base, _ := look(d.base, file)
	switch now, _ := look(d.real, file); {
	case ino&realNumber == 0 && (own.Ino == ino || base.Ino == ino):
		return d.volumes.view, true
	case now.Ino != ino&^realNumber: // the overlay still shows what was there
		return madeUp | xxh3.HashString(file), false
	case now.Ino == standIn:
		return madeUp | xxh3.HashString(file), true
	default:
		return now.Dev, true
	}
}

// noteOriginLocked remembers the device of the file just copied to a path. It
// returns the copy's key in origins, or 0 if there is no need.
func (d *Draft) noteOriginLocked(file string, id filestate.ID) uint64 {
	if !d.Ambiguous(id.Ino) {
		return 0
	}
	own, _ := look(d.upper, file)
	if own.Exists() {
		d.origins[own.Ino] = id.Dev
	}
	return own.Ino
}
