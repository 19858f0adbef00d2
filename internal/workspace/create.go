package workspace

import (
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/disk/tree"
	"guardfs/internal/rules/protect"
)

// New describes a file to be made.
type New struct {
	Dir  *Node
	Name string
	// Mode has the type and the permissions, before Umask.
	Mode, Umask uint32
	Owner
}

// Found is a node, with one reference for the kernel, and its attributes.
type Found struct {
	Node *Node
	Stat unix.Stat_t
}

// Create makes and opens a regular file.
func (w *Workspace) Create(c Caller, file New, flags Flags, found *Found) (h *Handle, err error) {
	r := w.changing(c)
	err = r.add(file, unix.S_IFREG, func(dir tree.Dir) error {
		if err := r.mayCreate(dir, file.Name); err != nil {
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
		h = r.adopt(fd, found, dir.Join(file.Name), flags)
		return nil
	})
	if err == unix.EEXIST && !flags.has(unix.O_EXCL) {
		return r.openInstead(file, flags, found)
	}
	return h, err
}

// openInstead opens a file that appeared outside just before it was to be made.
func (r *request) openInstead(file New, flags Flags, found *Found) (*Handle, error) {
	w := r.w
	// The kernel repeats a call only once. On a shared mount it must see the file, to check its permissions.
	if retrying, _ := r.repeating(nil); !retrying || w.mount.Load().Shared {
		return nil, r.retryWithESTALE(nil)
	}
	switch err := w.Lookup(r.Thread, file.Dir, file.Name, found); {
	case err == unix.ENOENT: // gone again
		return w.Create(r.Caller, file, flags, found)
	case err != nil:
		return nil, err
	case !found.Node.IsRegular():
		w.Forget(found.Node, 1)
		return nil, r.retryWithESTALE(nil)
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
	r := w.changing(c)
	file.Name = "."
	err = r.inDir(file.Dir, unix.O_PATH, func(dir tree.Dir) error {
		if err := r.contain(dir.Path); err != nil {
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
	err = w.asOwner(file.Owner, func() (err error) {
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
func (r *request) adopt(fd int, found *Found, path string, flags Flags) *Handle {
	s := subject{file: r.w.files.acquire(found.Node.File()), fd: fd, st: &found.Stat, paths: []string{path}}
	s.mu.Lock()
	defer r.w.unlock(s)
	h := r.newHandle(s, found.Node, flags)
	// The inode number may have been another file's.
	s.version, s.uncounted, s.changer, s.unlinked = nil, nil, r.Session, path == ""
	s.spoilPages()
	version := h.beginPartialLocked(r.now)
	r.advance(s, 0, nil)
	r.beginNew(s, h)
	r.w.tree.SetKernelAttrs(found.Node, s.st)
	if path != "" {
		r.actor().Created(path, version)
	}
	if !flags.writes() {
		h.finishPartialLocked()
		h.writing = false
	}
	r.register(s, h)
	return h
}

// Mkdir makes a directory.
func (w *Workspace) Mkdir(c Caller, file New, found *Found) error {
	r := w.changing(c)
	return r.make(file, unix.S_IFDIR, found, func(dir tree.Dir) error {
		return unix.Mkdirat(dir.FD, file.Name, dir.Mask(file.Mode, file.Umask))
	})
}

// Symlink makes a symbolic link.
func (w *Workspace) Symlink(c Caller, file New, target string, found *Found) error {
	r := w.changing(c)
	r.target = target
	return r.make(file, unix.S_IFLNK, found, func(dir tree.Dir) error { return unix.Symlinkat(target, dir.FD, file.Name) })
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
	r := w.changing(c)
	return r.make(file, file.Mode&unix.S_IFMT, found, func(dir tree.Dir) error {
		return unix.Mknodat(dir.FD, file.Name, dir.Mask(file.Mode, file.Umask), int(device))
	})
}

// Link gives n another name.
func (w *Workspace) Link(c Caller, n *Node, file New, found *Found) error {
	r := w.changing(c)
	return r.add(file, n.Kind(), func(dir tree.Dir) error {
		s, err := r.reach(n, &found.Stat)
		if err != nil {
			return err
		}
		defer r.leave(s)
		if err := r.mayLink(s.paths, dir.Join(file.Name), n.Kind()); err != nil {
			return err
		}
		if s.file != nil {
			if err := r.mayOpen(s.fd, s.st, s.paths); err != nil {
				return err
			}
			if err := r.mayCreate(dir, file.Name); err != nil {
				return err
			}
			if err := r.copyUpToLink(s, n); err != nil {
				return err
			}
			w.rememberHidden(s.paths[0], unix.S_IFREG)
		}
		unnamed := found.Stat.Nlink == 0
		if err := unix.Linkat(unix.AT_FDCWD, containment.ProcPath(s.fd), dir.FD, file.Name, unix.AT_SYMLINK_FOLLOW); err != nil {
			return err
		}
		dir.LinkedLocked(file.Name, n)
		found.Node = n
		w.endEdit(s.file)
		r.touched(s, n)
		r.appeared(dir.Join(file.Name), s.fd, s.st)
		if s.file == nil {
			return nil
		}
		if path := dir.Join(file.Name); unnamed {
			r.actor().Created(path, s.version)
		} else {
			r.actor().Linked(s.paths[0], path, s.version)
		}
		w.events.emit(api.Wrote, c, dir.Join(file.Name), s.token)
		return nil
	})
}

// add runs step, which adds a name to a directory, with the directory locked.
func (r *request) add(file New, mode uint32, step func(tree.Dir) error) error {
	// Such a name changes what its neighbours are, as a rename does.
	r.exclusive = protect.MakesGitDir(file.Name)
	return r.inDir(file.Dir, unix.O_PATH, func(dir tree.Dir) error {
		if err := r.mayAdd(dir.Join(file.Name), mode); err != nil {
			return err
		}
		dir.Lock()
		defer dir.Unlock()
		return step(dir)
	})
}

// mayAdd applies containment to a new name.
func (r *request) mayAdd(path string, mode uint32) error {
	if err := r.contain(path); err != nil {
		return err
	}
	if err := r.mayReveal(path, mode); err != nil {
		return err
	}
	return r.mayPlace(path, mode)
}

// make adds anything but a regular file.
func (r *request) make(file New, mode uint32, found *Found, create func(tree.Dir) error) error {
	return r.add(file, mode, func(dir tree.Dir) (err error) {
		if err := r.w.asOwner(file.Owner, func() error { return create(dir) }); err != nil {
			return err
		}
		if found.Node, err = dir.LookupLocked(file.Name, &found.Stat); err == nil {
			r.made(dir, file.Name, &found.Stat)
		}
		return err
	})
}
