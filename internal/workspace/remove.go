package workspace

import (
	"golang.org/x/sys/unix"

	"guardfs/internal/api"
	"guardfs/internal/disk/tree"
	"guardfs/internal/history"
)

// Remove is unlinkat(2): flags is 0 or AT_REMOVEDIR.
func (w *Workspace) Remove(c Caller, parent *Node, name string, flags int) error {
	r := w.changing(c)
	return r.inDir(parent, unix.O_PATH, func(dir tree.Dir) (err error) {
		if err := r.contain(dir.Join(name)); err != nil {
			return err
		}
		dir.Lock()
		defer dir.Unlock()
		entry, err := dir.EntryLocked(name)
		if err != nil {
			return err
		}
		defer entry.Close()
		if err := r.mayTake(entry.Path(), entry.Stat.Mode&unix.S_IFMT); err != nil {
			return err
		}
		s, err := w.lockEntry(entry)
		if err != nil {
			return err
		}
		defer w.unlock(s)
		if s.file != nil && flags == 0 {
			if err := r.mayRemove(s); err != nil {
				return err
			}
		}
		var kept pendingRecords
		defer func() { r.commitOrAbort(&kept, err) }()
		if err := r.willRemove(&kept, history.Remove, s, dir.FD, name); err != nil {
			return err
		}
		if err := unix.Unlinkat(dir.FD, name, flags); err != nil {
			return err
		}
		entry.Removed()
		if s.file != nil {
			r.touched(s, entry.Node)
			r.removed(s)
		}
		return nil
	})
}

// lockEntry locks the file at an entry. The entry's own path comes first among
// its names. For anything but a regular file, the subject has no file.
func (w *Workspace) lockEntry(e *tree.Entry) (subject, error) {
	paths := []string{e.Path()}
	if !e.Node.IsRegular() {
		return subject{fd: e.FD, st: &e.Stat, paths: paths}, nil
	}
	if e.Stat.Nlink > 1 {
		for _, path := range w.tree.Paths(e.Node) {
			if path != paths[0] {
				paths = append(paths, path)
			}
		}
	}
	return w.lock(e.Node.File(), e.FD, &e.Stat, paths)
}

// removed records that the file is no longer at its first path.
func (r *request) removed(s subject) {
	r.actor().Removed(s.paths[0], s.version)
	r.w.events.emit(api.Removed, r.Caller, s.paths[0], s.token)
}
