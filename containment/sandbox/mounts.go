package sandbox

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	ownSource  = "guardfs" // names the sandbox's own file systems in mountinfo
	tmpfsFlags = unix.MS_NOSUID | unix.MS_NODEV
	readOnly   = unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NODEV
)

// attributes are added to a step's copy of its source.
var attributes = map[op]uint64{
	opBind:     unix.MOUNT_ATTR_NODEV,
	opFilter:   unix.MOUNT_ATTR_NODEV,
	opReadOnly: readOnly,
	opBlank:    readOnly,
	opFreeze:   readOnly,
	opCopy:     readOnly,
	opDevice:   unix.MOUNT_ATTR_RDONLY,
	// Bubblewrap would remount one that lacks these, and fail on the symlink.
	opLink: readOnly | unix.MOUNT_ATTR_NOSUID,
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
func buildMounts(p plan) (*store, error) {
	// Sources are taken first, while all are visible and as writable as outside.
	sources := make([]int, len(p.Steps))
	for i, s := range p.Steps {
		if s.Source == "" {
			continue
		}
		fd, err := takeSource(s, p.Confine)
		if err != nil {
			return nil, fmt.Errorf("cannot bind %s: %w", quote(s.Source), err)
		}
		defer unix.Close(fd)
		sources[i] = fd
	}
	// Without it, the caches are held in memory.
	kept, keptErr := takeSource(step{Op: opBind, Source: p.KeptDir}, true)
	if keptErr == nil {
		defer unix.Close(kept)
	}
	filterDevices, err := openFilterDevices(p.Steps)
	if err != nil {
		return nil, err
	}
	// A writable root of / is the one mount that cannot be put on top.
	rootWritable := slices.ContainsFunc(p.Steps, func(s step) bool { return s.Target == "/" && s.Op == opBind })
	if p.Confine {
		attr := uint64(readOnly)
		if rootWritable {
			attr = unix.MOUNT_ATTR_NODEV
		}
		if err := setAttributes(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, attr); err != nil {
			return nil, fmt.Errorf("cannot make / read-only (%w): guardfs needs Linux 5.12 or later", err)
		}
	}
	private, err := openStore(p.StoreLimit)
	if err != nil {
		return nil, err
	}
	if keptErr == nil {
		private.kept = private.startKept(kept, p.Steps, sources)
		// After a failure too, the descriptors must outlast their use.
		defer func() {
			for _, wait := range private.kept {
				wait()
			}
		}()
	}
	for i, s := range p.Steps {
		if s.Target == "/" && rootWritable {
			continue
		}
		if s.Op == opFilter {
			err = mountFilter(s, sources[i], filterDevices[s.Target])
		} else {
			err = mountStep(s, sources[i], p.State, private)
		}
		// A socket that has gone since the plan was made needs no cover.
		if err != nil && (err != unix.ENOENT || s.Op != opBlank) {
			return nil, fmt.Errorf("cannot mount %s (%s): %w", quote(s.Target), s.Op, err)
		}
	}
	return private, nil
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

func mountStep(s step, source int, state []statePlan, private *store) (err error) {
	if s.Op == opFresh || s.Op == opCopy || s.Op == opLink {
		if source, err = private.source(s); err != nil {
			return err
		}
		defer unix.Close(source)
	}
	if s.Make {
		if err := makeTarget(s, source); err != nil {
			return err
		}
	}
	if s.Kept && private.kept != nil {
		if tree, ok := private.kept[s.Target](); ok {
			defer unix.Close(tree)
			return mountTree(tree, s.Target)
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
		return mountShadow(s, state)
	case opOverlay:
		return private.mountInMemory(s.Target, source)
	}
	target, err := openPath(s.Target)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	if source == 0 {
		if source, err = cloneTree(target, attributes[s.Op]); err != nil {
			return err
		}
		defer unix.Close(source)
	}
	return attach(source, target)
}

func mountTree(tree int, path string) error {
	target, err := openPath(path)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	return attach(tree, target)
}

func attach(tree, target int) error {
	return unix.MoveMount(tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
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
