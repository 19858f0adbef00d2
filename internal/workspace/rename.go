package workspace

import (
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/asuser"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/replace"
	"guardfs/internal/disk/tree"
	"guardfs/internal/history/journal"
	"guardfs/internal/history/recorder"
)

// end is one end of a rename. Its entry is nil if nothing is there.
type end struct {
	subject
	dir        tree.Dir
	name, path string
	entry      *tree.Entry
	// emptied is set by the checks for a file that may move only without its content.
	emptied bool
}

func (e *end) mode() uint32 { return e.entry.Stat.Mode & unix.S_IFMT }
func (e *end) isDir() bool  { return e.entry != nil && e.entry.Node.IsDir() }

func (e *end) at() replace.At { return replace.At{Dir: e.dir.FD, DirPath: e.dir.Path, Name: e.name} }

func (e *end) recorded() recorder.End {
	if e.entry == nil {
		return recorder.End{Path: e.path}
	}
	return recorder.End{Locked: e.subject, Path: e.path, Node: e.entry.Node}
}

// id returns the zero ID unless a regular file is there.
func (e *end) id() filestate.ID {
	if e.File == nil {
		return filestate.ID{}
	}
	return e.ID
}

// version returns nil unless a regular file is there.
func (e *end) version() *gate.Version {
	if e.File == nil {
		return nil
	}
	return e.Version
}

// Rename is renameat2(2).
func (w *Workspace) Rename(c Caller, from, to Name, flags uint, owner asuser.Owner) error {
	r := w.changing(c, fromPath)
	r.pathLock = exclusive
	atEnds := func(step func(source, target *end) error) error {
		return w.withEnd(from, func(source *end) error {
			return w.withEnd(to, func(target *end) error { return step(source, target) })
		})
	}
	rename := func(source, target *end) error { return r.rename(source, target, flags, owner) }
	return r.withPathsLocked(from.Dir, func() error {
		err := atEnds(rename)
		if err != unix.EXDEV {
			return err
		}
		if err := atEnds(func(source, target *end) error {
			if err := w.backing.MakeMovable(r.forBacking(), source.entry); err != nil || flags&unix.RENAME_EXCHANGE == 0 {
				return err
			}
			return w.backing.MakeMovable(r.forBacking(), target.entry)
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
	e := &end{dir: dir, name: at.Name, path: dir.Join(at.Name)}
	if e.entry, err = dir.EntryLocked(at.Name); err == nil {
		defer e.entry.Close()
	} else if err != unix.ENOENT {
		return err
	}
	return step(e)
}

func (r *Request) rename(source, target *end, flags uint, owner asuser.Owner) (err error) {
	exchange := flags&unix.RENAME_EXCHANGE != 0
	in := intent{op: opMove, source: source, target: target, exchange: exchange}
	if err := r.checkContainment(&in); err != nil {
		return err
	}
	switch {
	case source.entry == nil || target.entry == nil && exchange:
		return unix.ENOENT
	case target.entry == nil:
	case flags&unix.RENAME_NOREPLACE != 0:
		return unix.EEXIST
	case target.entry.Node.File() == source.entry.Node.File():
		return nil
	}
	for _, e := range []*end{source, target} {
		if e.entry != nil {
			if e.subject, err = r.w.files.LockEntry(e.entry); err != nil {
				return err
			}
			defer r.w.files.Unlock(e.subject)
		}
	}
	if err := r.permit(&in); err != nil {
		return err
	}
	if exchange {
		if err := r.willMove(target); err != nil {
			return err
		}
	}
	if err := r.willMove(source); err != nil {
		return err
	}
	if flags&unix.RENAME_WHITEOUT == 0 {
		owner = asuser.Owner{} // nothing is made
	}
	r.built = source.File != nil && source.Version.Output && r.Actor().MovesOutput(target.path, target.version())
	kept := recorder.Pending{Author: r.author()}
	defer func() { kept.Finish(err) }()
	moves := [][2]recorder.End{{source.recorded(), target.recorded()}, {target.recorded(), source.recorded()}}
	if !exchange {
		if moves = moves[:1]; target.entry != nil {
			err = kept.WillRemove(journal.Replace, target.subject, target.at())
		}
	}
	if err == nil {
		err = kept.WillRename(r.w.files, moves...)
	}
	if err == nil {
		err = owner.Create(r.w.isShared(), func() error { return r.renameKept(&kept, source, target, flags) })
	}
	if err != nil {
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
	return nil
}

// willMove prepares what is at one end for its new name.
func (r *Request) willMove(e *end) error {
	r.w.hidden.Remember(r.w.root, r.w.tree, e.path, e.mode())
	if err := r.w.backing.WillAlter(r.forBacking(), e.subject, e.entry.Node); err != nil || !e.emptied {
		return err
	}
	return unix.Truncate(containment.ProcPath(e.FD), 0)
}

// moved tells the gate of a rename.
func (r *Request) moved(source, target *end, exchange bool) {
	if source.isDir() || exchange && target.isDir() {
		r.Actor().MovedDir(source.path, target.path, exchange)
		return
	}
	r.arrived(source, target)
	if exchange {
		r.arrived(target, source)
	} else if source.File != nil {
		r.removed(source.subject)
	}
}

// arrived records that what was at source is now at target.
func (r *Request) arrived(source, target *end) {
	switch {
	case source.File == nil && target.File != nil:
		r.removed(target.subject)
		return
	case source.File == nil:
		return
	case target.File != nil:
		replaced := target.View()
		replaced.Paths = replaced.Paths[:1]
		r.Actor().Wrote(replaced, source.Version)
	default:
		r.Actor().Linked(source.path, target.path, source.Version)
	}
	// At its new path, the content is this session's work.
	source.Version.Adopt(r.Author, r.now)
	source.Version.Output = r.built && source.Version.Output
	if r.Actor().Role&gate.Searcher == 0 {
		arrival := subject{File: source.File, FD: source.FD, Paths: []string{target.path}}
		r.w.files.HashSoon(arrival, r.Rights)
		r.w.seen.Keep(arrival, r.Caller)
	}
	r.w.events.Emit(api.Wrote, r.Caller, target.path, source.Token)
}
