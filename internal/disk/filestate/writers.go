package filestate

import (
	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// Unwritten returns nil if no process has the file open or mapped for writing,
// and EAGAIN if one has: the kernel then grants no read lease. After any other
// error it is not known. The descriptor is open for reading alone.
func Unwritten(fd int) error {
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK); err != nil {
		if !IsLocal(fd) {
			return unix.EOPNOTSUPP // there a lease is the server's to give
		}
		return err
	}
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK)
	return err
}

// IsLocal reports whether the file is known to be on a Local file system.
func IsLocal(fd int) bool {
	var fs unix.Statfs_t
	return unix.Fstatfs(fd, &fs) == nil && Local(&fs)
}

// HasWriter reports whether a process is known to have the regular file behind
// fd open for writing. The descriptor may be O_PATH.
func HasWriter(fd int) bool {
	readable, err := containment.Reopen(fd, unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return false
	}
	defer unix.Close(readable)
	return Unwritten(readable) == unix.EAGAIN
}

// Exclude keeps every other open of a file waiting, until Admit. It fails with
// EAGAIN if the file is open anywhere but through fd, which is open for writing.
func Exclude(fd int) error {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_WRLCK)
	return err
}

// Admit ends Exclude.
func Admit(fd int) { _, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK) }

// Local reports whether all changes to a file system pass through this kernel.
func Local(fs *unix.Statfs_t) bool {
	switch fs.Type {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.SMB_SUPER_MAGIC, unix.V9FS_MAGIC,
		unix.CEPH_SUPER_MAGIC, unix.AFS_FS_MAGIC, unix.AFS_SUPER_MAGIC, unix.OCFS2_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC,
		unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC:
		return false
	}
	return true
}
