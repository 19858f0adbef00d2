package asuser

import (
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/session"
	"guardfs/internal/versions"
)

// Unchanged is the mode or id that changes nothing.
const Unchanged = ^uint32(0)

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

// Harmless reports whether the change only makes the file executable, as package
// managers do to files linked from their store, or touches it, as git does to
// objects that it shares with a clone.
func (a Attrs) Harmless(st *unix.Stat_t) bool {
	old := st.Mode & 0o7777
	return !a.Chown && (!a.setsTimes() || a.Times[0].Nsec == unix.UTIME_NOW && a.Times[1].Nsec == unix.UTIME_NOW) &&
		(a.Mode == Unchanged || a.Mode&old == old && a.Mode&^old&^0o111 == 0)
}

// OnlyTouches reports whether the change leaves the owner and the mode alone.
func (a Attrs) OnlyTouches() bool { return !a.Chown && a.Mode == Unchanged }

// Apply makes the change for a thread. Shared is set if the mount serves several users.
func (a Attrs) Apply(s versions.Locked, thread int32, shared bool) error {
	if a.Chown {
		if err := a.chown(s, thread, shared); err != nil {
			return err
		}
	}
	if a.Mode != Unchanged {
		if err := unix.Chmod(containment.ProcPath(s.FD), a.Mode); err != nil {
			return err
		}
	}
	if !a.setsTimes() {
		return nil
	}
	return unix.UtimesNanoAt(s.FD, "", a.Times[:], unix.AT_EMPTY_PATH)
}

// chown changes the owner. With both ids Unchanged it only clears set-ID bits,
// which the kernel also asks for before a write by someone who is not the owner.
func (a Attrs) chown(s versions.Locked, thread int32, shared bool) error {
	if a.UID == Unchanged && a.GID == Unchanged && a.By != 0 && a.By != s.Stat.Uid && s.File != nil {
		if len(s.Writers) > 0 {
			DropSetID(s, thread)
			return nil
		}
		if s.Stat.Mode&(unix.S_ISUID|unix.S_ISGID) != 0 {
			return unix.EPERM
		}
	}
	if shared && a.By != 0 && s.Stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		DropSetID(s, thread)
	}
	return unix.Fchownat(s.FD, "", int(int32(a.UID)), int(int32(a.GID)), unix.AT_EMPTY_PATH)
}

// DropSetID clears the set-ID bits as a change by an unprivileged caller does.
// The real file system would not for a daemon that is root.
func DropSetID(s versions.Locked, thread int32) {
	mode := s.Stat.Mode
	drop := mode & unix.S_ISUID
	if mode&unix.S_ISGID != 0 && (mode&unix.S_IXGRP != 0 || !session.InGroup(thread, s.Stat.Gid)) {
		drop |= unix.S_ISGID
	}
	if drop != 0 {
		_ = unix.Chmod(containment.ProcPath(s.FD), mode&0o7777&^drop)
	}
}
