package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"guardfs/containment"
)

const (
	tmpfsFlags = unix.MS_NOSUID | unix.MS_NODEV
	readOnly   = unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NODEV
)

// attributes are added to a step's copy of its source.
var attributes = map[op]uint64{
	opBind:     unix.MOUNT_ATTR_NODEV,
	opReadOnly: readOnly,
	opBlank:    readOnly,
	opFreeze:   readOnly,
	opDevice:   unix.MOUNT_ATTR_RDONLY,
}

// isolateMounts stops mounts from propagating. It is the first use of a
// capability, so it is what fails where a security module denies them.
func isolateMounts(confine bool) error {
	propagation := uintptr(unix.MS_PRIVATE)
	if !confine {
		propagation = unix.MS_SLAVE // a disk plugged in later still appears
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|propagation, ""); err != nil {
		return forbiddenError{err}
	}
	return nil
}

// buildMounts carries out the plan's steps.
func buildMounts(p plan) error {
	// Sources are taken first, while all are visible and as writable as outside.
	sources := make([]int, len(p.Steps))
	for i, s := range p.Steps {
		if s.Source == "" {
			continue
		}
		fd, err := takeSource(s, p.Confine)
		if err != nil {
			return fmt.Errorf("cannot bind %s: %w", quote(s.Source), err)
		}
		defer unix.Close(fd)
		sources[i] = fd
	}
	// A writable root of / is the one mount that cannot be put on top.
	rootWritable := slices.ContainsFunc(p.Steps, func(s step) bool { return s.Target == "/" && s.Op == opBind })
	if p.Confine {
		attr := uint64(readOnly)
		if rootWritable {
			attr = unix.MOUNT_ATTR_NODEV
		}
		if err := setAttributes(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, attr); err != nil {
			return fmt.Errorf("cannot make / read-only (%w): guardfs needs Linux 5.12 or later", err)
		}
	}
	for i, s := range p.Steps {
		if s.Target == "/" && rootWritable {
			continue
		}
		if err := mountStep(s, sources[i], p.State); err != nil {
			return fmt.Errorf("cannot mount %s (%s): %w", quote(s.Target), s.Op, err)
		}
	}
	return nil
}

func takeSource(s step, confine bool) (int, error) {
	// The plan's paths are symlink-free, so a symlink here was planted since.
	fd, err := openPath(s.Source)
	if err != nil || s.Op == opOverlay {
		return fd, err
	}
	defer unix.Close(fd)
	if !confine {
		return cloneTree(fd, 0)
	}
	return cloneTree(fd, attributes[s.Op])
}

func openPath(path string) (int, error) {
	return unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{
		Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
}

// cloneTree returns a detached copy of the mounts at and below fd.
func cloneTree(fd int, attr uint64) (int, error) {
	tree, err := unix.OpenTree(fd, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_EMPTY_PATH)
	if err != nil || attr == 0 {
		return tree, err
	}
	return tree, setAttributes(tree, "", unix.AT_RECURSIVE|unix.AT_EMPTY_PATH, attr)
}

func setAttributes(fd int, path string, flags uint, attr uint64) error {
	return unix.MountSetattr(fd, path, flags, &unix.MountAttr{Attr_set: attr})
}

func mountStep(s step, source int, state []string) error {
	if s.Make {
		if err := makeTarget(s, source); err != nil {
			return err
		}
	}
	switch s.Op {
	case opProc:
		if err := unix.Mount("proc", s.Target, "proc", tmpfsFlags|unix.MS_NOEXEC, ""); err != nil {
			return forbiddenError{err} // a container that covers parts of /proc
		}
		return nil
	case opPts:
		return unix.Mount("devpts", s.Target, "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=620")
	case opDev:
		return mountDev(s.Target)
	case opEmpty:
		return mountTmpfs(s.Target, 0o700)
	case opTemp:
		return mountTmpfs(s.Target, 0o1777)
	case opShadow, opScratch:
		return mountShadow(s.Target, state)
	case opOverlay:
		return mountOverlay(s.Target, source)
	}
	target, err := openPath(s.Target)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	if s.Source == "" {
		if source, err = cloneTree(target, attributes[s.Op]); err != nil {
			return err
		}
		defer unix.Close(source)
	}
	return unix.MoveMount(source, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

// sealMounts makes the sandbox's own directories read-only, once they hold
// all their mountpoints.
func sealMounts(steps []step) error {
	for _, s := range steps {
		if s.Op == opEmpty || s.Op == opShadow || s.Op == opDev {
			if err := setAttributes(unix.AT_FDCWD, s.Target, 0, readOnly); err != nil {
				return fmt.Errorf("cannot make %s read-only: %w", quote(s.Target), err)
			}
		}
	}
	return nil
}

func makeTarget(s step, source int) error {
	dir := s.Op != opPin
	if s.Source != "" {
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
	return unix.Mount("guardfs", target, "tmpfs", tmpfsFlags, fmt.Sprintf("mode=%o", mode))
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

// mountShadow covers dir with a tmpfs into which each of its entries is bound,
// read-only as they are by now. State files are left out, to be copied in.
func mountShadow(dir string, state []string) error {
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
		if slices.Contains(state, path) {
			continue
		}
		tree, err := unix.OpenTree(int(under.Fd()), entry.Name(),
			unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT)
		if err == unix.ENOENT {
			continue
		} else if err != nil {
			return err
		}
		if err = makeMountpoint(path, entry.IsDir()); err == nil {
			err = unix.MoveMount(tree, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH)
		}
		unix.Close(tree)
		if err != nil {
			return err
		}
	}
	return nil
}

// mountOverlay keeps the upper layer in a tmpfs that the overlay itself covers.
func mountOverlay(target string, lower int) error {
	if err := mountTmpfs(target, 0o700); err != nil {
		return err
	}
	// Layers are named by descriptor: a path could hold a comma or a colon.
	options := "userxattr,lowerdir=" + containment.ProcPath(lower)
	for _, layer := range []string{"upperdir", "workdir"} {
		path := filepath.Join(target, layer)
		if err := unix.Mkdir(path, 0o755); err != nil {
			return err
		}
		fd, err := openPath(path)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		options += "," + layer + "=" + containment.ProcPath(fd)
	}
	return unix.Mount("guardfs", target, "overlay", tmpfsFlags, options)
}
