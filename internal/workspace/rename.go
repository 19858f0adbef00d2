package workspace

import (
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/tree"
)

// end is one end of a rename. Its entry is nil if nothing is there.
type end struct {
	subject
	dir   tree.Dir
	name  string
	entry *tree.Entry
}

func (e *end) path() string { return e.dir.Join(e.name) }
func (e *end) mode() uint32 { return e.entry.Stat.Mode & unix.S_IFMT }
func (e *end) isDir() bool  { return e.entry != nil && e.entry.Node.IsDir() }

// Rename is renameat2(2).
func (w *Workspace) Rename(c Caller, from, to Name, flags uint, owner Owner) error {
	r := w.changing(c)
	r.exclusive = true
	atEnds := func(step func(source, target *end) error) error {
		return w.withEnd(from, func(source *end) error {
			return w.withEnd(to, func(target *end) error { return step(source, target) })
		})
	}
	rename := func(source, target *end) error { return r.rename(source, target, flags, owner) }
	return r.withPathsLocked(from.Dir, func() error {
		err := atEnds(rename)
		if err != unix.EXDEV || w.draft == nil {
			return err
		}
		if err := atEnds(func(source, target *end) error {
			if err := r.rebuild(source); err != nil || flags&unix.RENAME_EXCHANGE == 0 {
				return err
			}
			return r.rebuild(target)
		}); err != nil {
			return err
		}
		r.notices = nil
		return atEnds(rename)
	})
}

func (w *Workspace) withEnd(at Name, step func(*end) error) error {
	dir, err := w.tree.OpenDir(at.Dir, unix.O_PATH)
	if err != nil {
		return err
	}
	defer dir.Close()
	e := &end{dir: dir, name: at.Name}
	if e.entry, err = dir.EntryLocked(at.Name); err == nil {
		defer e.entry.Close()
	} else if err != unix.ENOENT {
		return err
	}
	return step(e)
}

func (r *request) rename(source, target *end, flags uint, owner Owner) (err error) {
	if err := r.contain(source.path(), target.path()); err != nil {
		return err
	}
	for _, e := range []*end{source, target} {
		if err := r.spareState(e.path(), true); err != nil {
			return err
		}
	}
	exchange := flags&unix.RENAME_EXCHANGE != 0
	switch {
	case source.entry == nil || target.entry == nil && exchange:
		return unix.ENOENT
	case target.entry == nil:
	case flags&unix.RENAME_NOREPLACE != 0:
		return unix.EEXIST
	case target.entry.Node.File() == source.entry.Node.File():
		return nil
	}
	if err := r.mayRelocate(source, target, exchange); err != nil {
		return err
	}
	for _, e := range []*end{source, target} {
		if e.entry != nil {
			if e.subject, err = r.w.lockEntry(e.entry); err != nil {
				return err
			}
			defer r.w.unlock(e.subject)
		}
	}
	if err := r.mayMove(source, target, exchange); err != nil {
		return err
	}
	if exchange {
		if err := r.mayMove(target, source, true); err != nil {
			return err
		}
		if err := r.copyUp(target.subject, target.entry.Node); err != nil {
			return err
		}
	}
	if err := r.copyUp(source.subject, source.entry.Node); err != nil {
		return err
	}
	if flags&unix.RENAME_WHITEOUT == 0 {
		owner = Owner{} // nothing is made
	}
	var kept pendingRecords
	defer func() { r.commitOrAbort(&kept, err) }()
	arriving, err := r.willRename(&kept, source, target, exchange)
	if err != nil {
		return err
	}
	if err := r.w.asOwner(owner, func() error { return renameUnseen(source, target, flags) }); err != nil {
		return err
	}

	source.entry.Removed()
	if target.entry != nil {
		target.entry.Removed()
		r.touched(target.subject, target.entry.Node)
	}
	source.entry.Moved(target.dir, target.name)
	r.touched(source.subject, source.entry.Node)
	if exchange {
		target.entry.Moved(source.dir, source.name)
	}
	r.moved(source, target, exchange)
	for _, move := range arriving {
		r.appeared(move[1].path(), move[0].fd, move[0].st)
	}
	return nil
}

// mayRelocate applies the protected and hidden paths to a rename.
func (r *request) mayRelocate(source, target *end, exchange bool) error {
	err := r.mayRename(source.path(), target.path(), source.mode())
	if err == nil && exchange {
		err = r.mayRename(target.path(), source.path(), target.mode())
		r.w.rememberHidden(target.path(), target.mode())
	}
	if err == nil {
		r.w.rememberHidden(source.path(), source.mode())
	}
	return err
}

// renameUnseen does not replace a file that appeared outside after the check.
func renameUnseen(source, target *end, flags uint) error {
	if target.entry == nil && flags&unix.RENAME_NOREPLACE == 0 {
		switch err := unix.Renameat2(source.dir.FD, source.name, target.dir.FD, target.name, flags|unix.RENAME_NOREPLACE); err {
		case unix.EEXIST:
			return tree.ErrGone
		case unix.EINVAL: // the file system may not have the flag
		default:
			return err
		}
	}
	return unix.Renameat2(source.dir.FD, source.name, target.dir.FD, target.name, flags)
}

// mayMove judges taking source away and putting it at target.
func (r *request) mayMove(source, target *end, exchange bool) error {
	var err error
	if target.file != nil {
		err = r.mayReplace(target.subject, source.subject)
	}
	switch {
	case err != nil:
		return err
	case source.isDir():
		return r.mayMoveDir(source.path(), target)
	case source.file == nil || exchange:
		return nil
	}
	if err := r.mayRemove(source.subject); err != nil || target.entry != nil {
		return err
	}
	if err := r.mayCreate(target.dir, target.name); err != unix.EEXIST {
		return err
	}
	return tree.ErrGone
}

// mayMoveDir treats moving a directory out of the gate's reach as removing
// each file in it.
func (r *request) mayMoveDir(from string, to *end) (err error) {
	classifier := r.Rights.Classifier
	if r.Rights.Policy.Gate.Mode == gate.Off || !classifier.Holds(from) || classifier.Dir(to.path()).Class == gate.Guarded {
		return nil
	}
	_ = tree.Walk(r.w.root, from, func(path string, entry fuse.DirEntry) bool {
		if err == nil && entry.Mode == unix.S_IFREG {
			err = r.w.withFileAt(path, to.file, func(s subject) error {
				if s.file == nil {
					return nil // a hard link to the file at the other end of an exchange
				}
				return r.mayRemove(s)
			})
		}
		return err == nil && entry.Mode == unix.S_IFDIR && classifier.Holds(path)
	})
	return err
}

// moved tells the gate of a rename.
func (r *request) moved(source, target *end, exchange bool) {
	if source.isDir() || exchange && target.isDir() {
		r.actor().MovedDir(source.path(), target.path(), exchange)
		return
	}
	r.arrived(source, target)
	if exchange {
		r.arrived(target, source)
	} else if source.file != nil {
		r.removed(source.subject)
	}
}

// arrived records that what was at source is now at target.
func (r *request) arrived(source, target *end) {
	switch {
	case source.file == nil && target.file != nil:
		r.removed(target.subject)
		return
	case source.file == nil:
		return
	case target.file != nil:
		replaced := target.view()
		replaced.Paths = replaced.Paths[:1]
		r.actor().Wrote(replaced, source.version)
	default:
		r.actor().Linked(source.path(), target.path(), source.version)
	}
	// At its new path, the content is this session's work.
	source.version.Author, source.version.Made = r.Author, r.now
	if r.actor().Role&gate.Searcher == 0 {
		arrival := subject{file: source.file, fd: source.fd, paths: []string{target.path()}}
		r.w.hashSoon(arrival, r.Rights)
		r.w.keep(arrival, r.Caller)
	}
	r.w.events.emit(api.Wrote, r.Caller, target.path(), source.token)
}
