package filestate

import (
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
)

// ID identifies an inode.
type ID struct{ Dev, Ino uint64 }

// Stamp changes whenever an inode's content or attributes do.
type Stamp struct{ Size, Mtime, Ctime int64 }

// IDOf returns the identity in a stat result.
func IDOf(st *unix.Stat_t) ID { return ID{st.Dev, st.Ino} }

// StampOf returns the stamp in a stat result.
func StampOf(st *unix.Stat_t) Stamp { return Stamp{st.Size, st.Mtim.Nano(), st.Ctim.Nano()} }

// State is what is at a path. With a zero Mode, nothing is.
type State struct {
	ID
	Stamp
	Mode, UID, GID, Links uint32
	// Holes is how many of its bytes take no room on the disk.
	Holes  int64
	Target string // of a symlink
	// Sum is of a regular file's content. It is zero until that has been read.
	Sum Sum
}

// Of describes the file behind fd, which st is a stat of.
func Of(fd int, st *unix.Stat_t) State {
	s := State{ID: IDOf(st), Stamp: StampOf(st), Mode: st.Mode, UID: st.Uid, GID: st.Gid, Links: uint32(st.Nlink)}
	switch s.Kind() {
	case unix.S_IFLNK:
		target, _ := Readlink(fd) // without it, the link is like no other
		s.Target = string(target)
	case unix.S_IFREG:
		s.Holes = max(st.Size-st.Blocks<<9, 0)
	}
	return s
}

// Describe is Of with a fresh stat.
func Describe(fd int) (State, error) {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return State{}, err
	}
	return Of(fd, &st), nil
}

// Look returns what is at a path now.
func Look(root *containment.Root, path string) (State, error) {
	fd, err := root.Open(path, unix.O_PATH)
	if Missing(err) {
		return State{}, nil
	} else if err != nil {
		return State{}, err
	}
	defer unix.Close(fd)
	return Describe(fd)
}

// Missing reports whether an error from opening a path means that nothing is there.
func Missing(err error) bool { return err == unix.ENOENT || err == unix.ENOTDIR || err == unix.ELOOP }

// Linkable reports whether the files behind two descriptors are on one mount and
// one device, as a hard link or a rename between them needs.
func Linkable(a, b int) bool {
	var x, y unix.Statx_t
	return unix.Statx(a, "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID, &x) == nil && unix.Statx(b, "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID, &y) == nil &&
		x.Mnt_id == y.Mnt_id && x.Dev_major == y.Dev_major && x.Dev_minor == y.Dev_minor
}

// Readlink returns the target of the symlink that fd is.
func Readlink(fd int) ([]byte, error) {
	buf := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(fd, "", buf)
	return buf[:max(n, 0)], err
}

// Exists reports whether anything is there.
func (s State) Exists() bool { return s.Mode != 0 }

// Kind returns the S_IFMT bits of the mode.
func (s State) Kind() uint32 { return s.Mode & unix.S_IFMT }

// IsDir reports a directory.
func (s State) IsDir() bool { return s.Kind() == unix.S_IFDIR }

// IsFile reports a regular file.
func (s State) IsFile() bool { return s.Kind() == unix.S_IFREG }

// IsSpecial reports a socket or a device, which means nothing elsewhere.
func (s State) IsSpecial() bool {
	return s.Kind() == unix.S_IFSOCK || s.Kind() == unix.S_IFCHR || s.Kind() == unix.S_IFBLK
}

// Type returns the word for its kind, or "" if nothing is there.
func (s State) Type() api.FileType {
	switch s.Kind() {
	case 0:
		return ""
	case unix.S_IFREG:
		return api.Regular
	case unix.S_IFDIR:
		return api.Directory
	case unix.S_IFLNK:
		return api.Symlink
	case unix.S_IFIFO:
		return api.FIFO
	}
	return api.Other
}

// Allocated returns the bytes that its content takes on the disk.
func (s State) Allocated() int64 { return s.Size - s.Holes }

// SameRights reports whether both have one mode and owner.
func (s State) SameRights(o State) bool { return s.Mode == o.Mode && s.UID == o.UID && s.GID == o.GID }

// SameInode reports whether both are one inode. A zero Dev is any device.
func (s State) SameInode(o State) bool {
	return s.Ino == o.Ino && (s.Dev == o.Dev || s.Dev == 0 || o.Dev == 0)
}

// Unmodified reports whether both are one inode, with no write between them.
func (s State) Unmodified(o State) bool {
	return s.SameInode(o) && s.Size == o.Size && s.Mtime == o.Mtime
}
