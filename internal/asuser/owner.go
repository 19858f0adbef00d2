package asuser

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// Owner is the user and group on whose behalf something is made.
type Owner struct{ UID, GID uint32 }

// Create runs create so that what it makes belongs to the owner. It keeps
// root's powers: on a shared mount the kernel has checked the caller's rights.
func (owner Owner) Create(shared bool, create func() error) error {
	if !shared || (owner == Owner{}) || unix.Geteuid() != 0 {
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
