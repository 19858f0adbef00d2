package workspace

import (
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/asuser"
	"guardfs/internal/disk/tree"
	"guardfs/internal/git/guard"
	"guardfs/internal/rules/protect"
)

// New describes a file to be made.
type New struct {
	Dir  *Node
	Name string
	// Mode has the type and the permissions, before Umask.
	Mode, Umask uint32
	asuser.Owner
}

// Found is a node, with one reference for the kernel, and its attributes.
type Found struct {
	Node *Node
	Stat unix.Stat_t
}

// Create makes and opens a regular file.
func (w *Workspace) Create(c Caller, file New, flags Flags, found *Found) (h *Handle, err error) {
	r := w.changing(c, fromPath)
	if c.Git != nil {
		w.meet(c, guard.Step{Name: file.Name})
	}
	err = r.inParent(file, func(dir tree.Dir, path string) error {
		if err := r.permit(&intent{op: opAdd, path: path, kind: unix.S_IFREG}); err != nil {
			return err
		}
		fd, err := w.openNew(dir, file, flags.real()|unix.O_CREAT|unix.O_EXCL, &found.Stat)
		if err != nil {
			return err
		}
		if found.Node, err = dir.EnterLocked(file.Name, &found.Stat); err != nil {
			unix.Close(fd)
			return err
		}
		h = r.adopt(fd, found, path, flags)
		return nil
	})
	if err == unix.EEXIST && !flags.has(unix.O_EXCL) {
		return r.openInstead(file, flags, found)
	}
	return h, err
}

// openInstead opens a file that appeared outside just before it was to be made.
func (r *Request) openInstead(file New, flags Flags, found *Found) (*Handle, error) {
	w := r.w
	// The kernel repeats a call only once. On a shared mount it must see the file, to check its permissions.
	if retrying, _ := r.w.tree.Retrying(r.Thread, nil); !retrying || w.isShared() {
		return nil, r.w.tree.RetryWithESTALE(r.Thread, nil)
	}
	switch err := w.Lookup(r.Thread, file.Dir, file.Name, found); {
	case err == unix.ENOENT: // gone again
		return w.Create(r.Caller, file, flags, found)
	case err != nil:
		return nil, err
	case !found.Node.IsRegular():
		w.Forget(found.Node, 1)
		return nil, r.w.tree.RetryWithESTALE(r.Thread, nil)
	}
	h, err := w.OpenFile(r.Caller, found.Node, flags, true)
	if err != nil {
		w.Forget(found.Node, 1)
		return nil, err
	}
	_ = unix.Fstat(h.FD, &found.Stat) // it may have been truncated
	return h, nil
}

// CreateUnnamed makes and opens a file with no name, as O_TMPFILE does.
func (w *Workspace) CreateUnnamed(c Caller, file New, flags Flags, found *Found) (h *Handle, err error) {
	r := w.changing(c, fromPath)
	file.Name = "."
	err = r.inDir(file.Dir, unix.O_PATH, func(dir tree.Dir) error {
		if err := r.permit(&intent{op: opAdd, path: dir.Path}); err != nil {
			return err
		}
		fd, err := w.openNew(dir, file, flags.real()|unix.O_TMPFILE|int(flags)&unix.O_EXCL, &found.Stat)
		if err != nil {
			return err
		}
		found.Node = dir.Anonymous(&found.Stat)
		h = r.adopt(fd, found, "", flags)
		return nil
	})
	return h, err
}

func (w *Workspace) openNew(dir tree.Dir, file New, flags int, st *unix.Stat_t) (fd int, err error) {
	mode := dir.Mask(file.Mode, file.Umask) & 0o7777
	err = file.Create(w.isShared(), func() (err error) {
		fd, err = containment.OpenBeneath(dir.FD, file.Name, flags, mode)
		return err
	})
	if err == nil {
		if err = unix.Fstat(fd, st); err != nil {
			unix.Close(fd)
		}
	}
	return fd, err
}

// adopt returns a handle for a file that the caller has just made at path.
func (r *Request) adopt(fd int, found *Found, path string, flags Flags) *Handle {
	s := r.w.files.LockNew(found.Node.File(), fd, &found.Stat, []string{path})
	defer r.w.files.Unlock(s)
	h := r.newHandle(s, found.Node, flags)
	version := s.BeginNew(&h.Opener, path != "", r.now)
	r.built = r.Actor().Outputs(path, nil, true)
	version.Output = r.built
	r.author().Created(s, &h.Opener, found.Node)
	r.w.tree.SetKernelAttrs(found.Node, s.Stat)
	if path != "" {
		r.actorAt(path).Created(path, version)
	}
	if !flags.Writes() {
		h.finishWriteLocked()
	}
	r.register(s, h)
	return h
}

// Mkdir makes a directory.
func (w *Workspace) Mkdir(c Caller, file New, found *Found) error {
	r := w.changing(c, fromPath)
	return r.make(file, unix.S_IFDIR, "", found, func(dir tree.Dir) error {
		return unix.Mkdirat(dir.FD, file.Name, dir.Mask(file.Mode, file.Umask))
	})
}

// Symlink makes a symbolic link.
func (w *Workspace) Symlink(c Caller, file New, target string, found *Found) error {
	r := w.changing(c, fromPath)
	return r.make(file, unix.S_IFLNK, target, found, func(dir tree.Dir) error { return unix.Symlinkat(target, dir.FD, file.Name) })
}

// Mknod makes a FIFO, a socket, a device or an empty file.
func (w *Workspace) Mknod(c Caller, file New, device uint32, found *Found) error {
	if file.Mode&unix.S_IFMT == unix.S_IFREG {
		h, err := w.Create(c, file, unix.O_RDONLY|unix.O_EXCL, found)
		if err == nil {
			h.Release()
		}
		return err
	}
	r := w.changing(c, fromPath)
	return r.make(file, file.Mode&unix.S_IFMT, "", found, func(dir tree.Dir) error {
		return unix.Mknodat(dir.FD, file.Name, dir.Mask(file.Mode, file.Umask), int(device))
	})
}

// Link gives n another name.
func (w *Workspace) Link(c Caller, n *Node, file New, found *Found) error {
	r := w.changing(c, fromPath)
	return r.inParent(file, func(dir tree.Dir, path string) error {
		if err := r.contain(path); err != nil {
			return err
		}
		s, err := w.lockNode(n, &found.Stat)
		if err != nil {
			return err
		}
		defer w.unlockNode(s)
		if err := r.permit(&intent{op: opLink, subject: s, path: path, kind: n.Kind()}); err != nil {
			return err
		}
		if s.File != nil {
			if err := w.backing.WillLink(r.forBacking(), s, n); err != nil {
				return err
			}
			w.hidden.Remember(w.root, w.tree, s.Paths[0], unix.S_IFREG)
		}
		unnamed := found.Stat.Nlink == 0
		if err := unix.Linkat(unix.AT_FDCWD, containment.ProcPath(s.FD), dir.FD, file.Name, unix.AT_SYMLINK_FOLLOW); err != nil {
			return err
		}
		dir.LinkedLocked(file.Name, n)
		found.Node = n
		w.recorder.EndEdit(s)
		r.touched(s, n)
		r.author().Linked(path, s, n)
		if s.File == nil {
			return nil
		}
		if unnamed {
			r.Actor().Created(path, s.Version)
		} else {
			r.Actor().Linked(s.Paths[0], path, s.Version)
		}
		w.events.Emit(api.Wrote, c, path, s.Token)
		return nil
	})
}

// inParent runs step, which adds a name at path, with its directory locked.
func (r *Request) inParent(file New, step func(dir tree.Dir, path string) error) error {
	// Such a name changes what its neighbours are, as a rename does.
	if protect.MakesGitDir(file.Name) {
		r.pathLock = exclusive
	}
	return r.inDir(file.Dir, unix.O_PATH, func(dir tree.Dir) error {
		dir.Lock()
		defer dir.Unlock()
		err := step(dir, dir.Join(file.Name))
		if err == nil {
			dir.AddedLocked(file.Name)
		}
		return err
	})
}

// make adds anything but a regular file.
func (r *Request) make(file New, kind uint32, symlinkTo string, found *Found, create func(tree.Dir) error) error {
	return r.inParent(file, func(dir tree.Dir, path string) (err error) {
		r.built = r.Actor().Outputs(path, nil, true)
		if err := r.permit(&intent{op: opAdd, path: path, kind: kind, symlinkTo: symlinkTo}); err != nil {
			return err
		}
		if err := file.Create(r.w.isShared(), func() error { return create(dir) }); err != nil {
			return err
		}
		if found.Node, err = dir.LookupLocked(file.Name, &found.Stat); err == nil {
			r.author().Made(dir, file.Name, &found.Stat)
		}
		return err
	})
}
