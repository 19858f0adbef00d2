package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"guardfs/containment"
)

func makeTarget(s step, source int) error {
	dir := s.Op != opPin
	if source != 0 {
		var st unix.Stat_t
		if err := unix.Fstat(source, &st); err != nil {
			return err
		}
		dir = st.Mode&unix.S_IFMT == unix.S_IFDIR
	}
	return makeMountpoint(s.Target, dir)
}

func makeMountpoint(path string, dir bool) error {
	var err error
	if dir {
		err = unix.Mkdir(path, 0o700)
	} else {
		err = unix.Mknod(path, unix.S_IFREG, 0)
	}
	switch err {
	case unix.EEXIST:
		return nil
	case unix.ENOENT:
		if err := makeMountpoint(filepath.Dir(path), true); err != nil {
			return err
		}
		return makeMountpoint(path, dir)
	}
	return err
}

func mountTmpfs(target string, mode uint32) error {
	return unix.Mount(ownSource, target, "tmpfs", tmpfsFlags, fmt.Sprintf("mode=%o", mode))
}

func mountDev(target string) error {
	if err := mountTmpfs(target, 0o755); err != nil {
		return err
	}
	for name, to := range map[string]string{
		"fd": "/proc/self/fd", "stdin": "/proc/self/fd/0", "stdout": "/proc/self/fd/1", "stderr": "/proc/self/fd/2", "ptmx": "pts/ptmx",
	} {
		if err := unix.Symlink(to, filepath.Join(target, name)); err != nil {
			return err
		}
	}
	return nil
}

// mountShadow covers a directory with a tmpfs into which each of its entries is
// bound, read-only. State files are left out, to be copied in.
func mountShadow(s step, state []statePlan) error {
	dir := s.Target
	under, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer under.Close()
	entries, err := under.ReadDir(-1)
	if err != nil {
		return err
	}
	info, err := under.Stat()
	if err != nil {
		return err
	}
	if err := mountTmpfs(dir, uint32(info.Mode().Perm())); err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if slices.ContainsFunc(state, func(file statePlan) bool { return file.Path == path }) {
			continue
		}
		// Only a scratch directory needs a mount to keep a symlink in place.
		if entry.Type() == fs.ModeSymlink && s.Op == opShadow {
			to, err := os.Readlink(containment.ProcPath(int(under.Fd())) + "/" + entry.Name())
			if err == nil {
				err = os.Symlink(to, path)
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			continue
		}
		tree, err := unix.OpenTree(int(under.Fd()), entry.Name(),
			unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT)
		if err == unix.ENOENT {
			continue
		} else if err != nil {
			return err
		}
		attr := attributes[opReadOnly]
		if entry.Type() == fs.ModeSymlink {
			attr = attributes[opLink]
		}
		err = errors.Join(setAttributes(tree, "", unix.AT_RECURSIVE|unix.AT_EMPTY_PATH, attr), makeMountpoint(path, entry.IsDir()))
		if err == nil {
			err = unix.MoveMount(tree, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH)
		}
		unix.Close(tree)
		if err != nil {
			return err
		}
	}
	return nil
}
