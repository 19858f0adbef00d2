package workspace

import (
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/internal/api"
	"guardfs/internal/disk/replace"
	"guardfs/internal/disk/tree"
	"guardfs/internal/history/recorder"
)

// Remove is unlinkat(2): flags is 0 or AT_REMOVEDIR.
func (w *Workspace) Remove(c Caller, parent *Node, name string, flags int) error {
	r := w.changing(c, fromPath)
	return r.remove(parent, name, flags)
}

func (r *Request) remove(parent *Node, name string, flags int) error {
	c, w := r.Caller, r.w
	return r.inDir(parent, unix.O_PATH, func(dir tree.Dir) (err error) {
		path := dir.Join(name)
		if err := r.contain(path); err != nil {
			return err
		}
		if strings.Contains(path, "/.git") && (c.Git == nil || c.Git.Verb == "clean") {
			w.ledger.WillRemove(c.PID, path)
		}
		dir.Lock()
		defer dir.Unlock()
		entry, err := dir.EntryLocked(name)
		if err != nil {
			return err
		}
		defer entry.Close()
		s, err := w.files.LockEntry(entry)
		if err != nil {
			return err
		}
		defer w.files.Unlock(s)
		in := intent{op: opRemove, subject: s, path: path, kind: entry.Node.Kind()}
		if flags != 0 {
			in.File = nil // rmdir removes no file, so the gate has no say
		}
		if r.dry {
			return r.check(&in)
		} else if err := r.permit(&in); err != nil {
			return err
		}
		r.built = s.File != nil && s.Version.Output
		kept := recorder.Pending{Author: r.author()}
		defer func() { kept.Finish(err) }()
		if err := r.unlink(&kept, s, replace.At{Dir: dir.FD, DirPath: dir.Path, Name: name}, flags); err != nil {
			return r.raced(err)
		}
		entry.Removed()
		if s.File != nil {
			r.touched(s, entry.Node)
			r.removed(s)
		}
		return nil
	})
}

// removed records that the file is no longer at its first path.
func (r *Request) removed(s subject) {
	r.Actor().Removed(s.Paths[0], s.Version)
	r.w.events.Emit(api.Removed, r.Caller, s.Paths[0], s.Token)
}
