package sandbox

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// rights is a set of Landlock's file access rights.
type rights uint64

const (
	rightRead    rights = unix.LANDLOCK_ACCESS_FS_READ_FILE
	rightConnect rights = unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	rightIoctl   rights = unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	rightRefer   rights = unix.LANDLOCK_ACCESS_FS_REFER
	rightsEdit   rights = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	rightsDevice        = rightRead | rightsEdit | rightIoctl
	// rightsFile are those that a rule may give to something other than a directory.
	rightsFile  = rightsDevice | rightConnect
	rightsWrite = rightsEdit | rightRefer | rightConnect |
		unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE |
		unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SYM |
		unix.LANDLOCK_ACCESS_FS_MAKE_SOCK | unix.LANDLOCK_ACCESS_FS_MAKE_FIFO
)

// rule grants rights at and below a path.
type rule struct {
	Path   string
	Rights rights
}

func landlockABI() int {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(version)
}

// handled returns the rights that are denied unless a rule grants them.
func handled(abi int) rights {
	r := rightsWrite | rightsFile | unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK
	if abi < abiIoctl {
		r &^= rightIoctl
	}
	if abi < abiSockets {
		r &^= rightConnect
	}
	return r
}

// applyLandlock restricts the calling thread. With namespaces it is there for
// its scopes: any file rule would forbid the command to mount.
func applyLandlock(p plan) error {
	var attr unix.LandlockRulesetAttr
	if p.Landlock >= abiScopes {
		attr.Scoped = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL
	}
	if p.Backend == Landlock {
		attr.Handled_access_fs = uint64(handled(p.Landlock))
	} else if attr.Scoped == 0 {
		return nil
	} else if len(p.Rules) > 0 {
		attr.Handled_access_fs = uint64(rightRefer)
	}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return errno
	}
	defer unix.Close(int(ruleset))
	for _, r := range p.Rules {
		if err := addRule(ruleset, r.Path, r.Rights&rights(attr.Handled_access_fs)); err != nil {
			return fmt.Errorf("%s: %w", quote(r.Path), err)
		}
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func addRule(ruleset uintptr, path string, granted rights) error {
	var st unix.Stat_t
	fd, err := openPath(path)
	if err == nil {
		defer unix.Close(fd)
		err = unix.Fstat(fd, &st)
	}
	if err != nil {
		return nil //nolint:nilerr // what has gone or cannot be reached is granted nothing
	}
	if st.Mode&unix.S_IFMT != unix.S_IFDIR {
		granted &= rightsFile
	}
	if granted == 0 {
		return nil
	}
	attr := unix.LandlockPathBeneathAttr{Allowed_access: uint64(granted), Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&attr)), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}
