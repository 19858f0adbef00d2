// Package subtree measures and removes directories of guardfs's own, whose content a run has made.
package subtree

import (
	"context"
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// BlockSize is the unit in which stat and getrusage count.
const BlockSize = 512

// Measure returns the disk space that a tree takes. A run may be changing it.
func Measure(ctx context.Context, path string) (bytes int64, err error) {
	return measure(ctx, path, unix.S_IRUSR|unix.S_IXUSR)
}

// Size is Measure for a tree whose modes must stay. It stops at a directory that it may not read.
func Size(ctx context.Context, path string) (bytes int64, err error) { return measure(ctx, path, 0) }

func measure(ctx context.Context, path string, need uint32) (bytes int64, err error) {
	linked := map[uint64]bool{}
	err = walk(unix.AT_FDCWD, path, need, func(_ int, _ string, st *unix.Stat_t) error {
		if !linked[st.Ino] {
			bytes += st.Blocks * BlockSize
		}
		if st.Mode&unix.S_IFMT == unix.S_IFREG && st.Nlink > 1 {
			linked[st.Ino] = true
		}
		return ctx.Err()
	})
	return bytes, err
}

// Remove also removes read-only directories, of which Go's module cache is made.
func Remove(path string) error {
	return walk(unix.AT_FDCWD, path, unix.S_IRWXU, func(parent int, name string, st *unix.Stat_t) error {
		if st.Mode&unix.S_IFMT == unix.S_IFDIR {
			return unix.Unlinkat(parent, name, unix.AT_REMOVEDIR)
		}
		return unix.Unlinkat(parent, name, 0)
	})
}

// walk visits name and all below it, each directory after its entries. It adds
// the permissions in need to a directory that lacks them.
func walk(parent int, name string, need uint32, visit func(parent int, name string, st *unix.Stat_t) error) error {
	var st unix.Stat_t
	if err := unix.Fstatat(parent, name, &st, unix.AT_SYMLINK_NOFOLLOW); err == unix.ENOENT {
		return nil
	} else if err != nil {
		return err
	}
	if st.Mode&unix.S_IFMT != unix.S_IFDIR {
		return visit(parent, name, &st)
	}
	if st.Mode&need != need {
		if err := chmodDir(parent, name, st.Mode&^unix.S_IFMT|need); err != nil {
			return err
		}
	}
	fd, err := unix.Openat(parent, name, openDir, 0)
	if err != nil {
		return err
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	if err != nil {
		return err
	}
	for _, child := range names {
		// A live run may remove or replace it meanwhile.
		if err := walk(fd, child, need, visit); err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENOTDIR) {
			return err
		}
	}
	return visit(parent, name, &st)
}

const openDir = unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC

func chmodDir(parent int, name string, mode uint32) error {
	fd, err := unix.Openat(parent, name, openDir|unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Chmod(containment.ProcPath(fd), mode)
}
