package workspace

import (
	"runtime"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/session"
)

// dropSetID clears the set-ID bits as a change by an unprivileged caller does.
// The real file system would not for a daemon that is root.
func (r *request) dropSetID(s subject) {
	mode := s.st.Mode
	drop := mode & unix.S_ISUID
	if mode&unix.S_ISGID != 0 && (mode&unix.S_IXGRP != 0 || !session.InGroup(r.Thread, s.st.Gid)) {
		drop |= unix.S_ISGID
	}
	if drop != 0 {
		_ = unix.Chmod(containment.ProcPath(s.fd), mode&0o7777&^drop)
	}
}

// chown changes the owner. With both ids Unchanged it only clears set-ID bits,
// which the kernel also asks for before a write by someone who is not the owner.
func (r *request) chown(s subject, attrs Attrs) error {
	shared := r.w.mount.Load().Shared && attrs.By != 0
	if attrs.UID == Unchanged && attrs.GID == Unchanged && attrs.By != 0 && attrs.By != s.st.Uid && s.file != nil {
		if len(s.writers) > 0 {
			r.dropSetID(s)
			return nil
		}
		if s.st.Mode&(unix.S_ISUID|unix.S_ISGID) != 0 {
			return unix.EPERM
		}
	}
	if shared && s.st.Mode&unix.S_IFMT != unix.S_IFDIR {
		r.dropSetID(s)
	}
	return unix.Fchownat(s.fd, "", int(int32(attrs.UID)), int(int32(attrs.GID)), unix.AT_EMPTY_PATH)
}

// Owner is the user and group on whose behalf something is made.
type Owner struct{ UID, GID uint32 }

// asOwner runs create so that what it makes belongs to the caller. It keeps
// root's powers: on a shared mount the kernel has checked the caller's rights.
func (w *Workspace) asOwner(owner Owner, create func() error) error {
	if !w.mount.Load().Shared || (owner == Owner{}) || unix.Geteuid() != 0 {
		return create()
	}
	const keepCapabilities = 1 << 2 // SECBIT_NO_SETUID_FIXUP
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_SECUREBITS, keepCapabilities, 0, 0, 0); err != nil {
		return err
	}
	gid, _ := unix.SetfsgidRetGid(int(owner.GID))
	uid, _ := unix.SetfsuidRetUid(int(owner.UID))
	defer func() {
		_ = unix.Setfsuid(uid)
		_ = unix.Setfsgid(gid)
	}()
	return create()
}
