package workspace

import (
	"slices"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/history"
	"guardfs/internal/versions"
)

// pendingRecords is the records written for a change that is about to be made.
type pendingRecords struct {
	records []*history.Record
	// linked is the file whose own inode is now in the history.
	linked subject
}

// commitOrAbort says how the change went, after the file's new state is recorded.
func (r *request) commitOrAbort(f *pendingRecords, err error) {
	for _, record := range f.records {
		r.w.history.store.Conclude(record, err != nil)
	}
	switch s := f.linked; {
	case s.File == nil:
	case err == nil:
		s.Archived, s.Unlinked = true, true
	default:
		discountKeeping(s)
	}
}

// discountKeeping accepts a new ctime that came from the history's own link or
// chmod, which is nobody's change.
func discountKeeping(s subject) {
	var st unix.Stat_t
	if s.File != nil && unix.Fstat(s.FD, &st) == nil && st.Size == s.Stamp.Size && st.Mtim.Nano() == s.Stamp.Mtime {
		s.Stamp = filestate.StampOf(&st)
	}
}

// stateOf describes a file for a record. Reading a symlink moves its access
// time, which is put back.
func stateOf(fd int, st *unix.Stat_t) history.State {
	state := history.StateOf(fd, st)
	var now unix.Stat_t
	if state.Target != "" && unix.Fstat(fd, &now) == nil && now.Atim != st.Atim {
		if unix.UtimesNanoAt(fd, "", []unix.Timespec{st.Atim, {Nsec: unix.UTIME_OMIT}}, unix.AT_EMPTY_PATH) == nil {
			_ = unix.Fstat(fd, st)
		}
	}
	return state
}

// willRemove keeps what is about to leave the first of its paths. With a name in
// dir, the file goes for good, and not just out of the history's sight.
func (r *request) willRemove(f *pendingRecords, op history.Op, s subject, dir int, name string) error {
	r.w.endEdit(s.File)
	if !r.keeps(s.Paths[0], s.Stat.Mode) {
		return nil
	}
	// Keeping a file can move its ctime, so the usual failure is foreseen.
	if dir >= 0 && !isRoot && unix.Faccessat(dir, ".", unix.W_OK, 0) == unix.EACCES {
		return unix.EACCES
	}
	src := history.Source{FD: s.FD}
	if s.File != nil && s.Stat.Nlink == 1 && s.Readers == 0 && len(s.Writers) == 0 {
		src.Dir, src.Name = dir, name
	}
	record := r.record(op, s.Paths[0], stateOf(s.FD, s.Stat))
	linked, err := r.archive(s, record, src)
	if f.records = append(f.records, record); linked {
		f.linked = s
	}
	return err
}

var isRoot = unix.Geteuid() == 0

// willRename keeps what a rename destroys, and announces the rest. It returns
// the ends whose content comes out of scratch.
func (r *request) willRename(f *pendingRecords, source, target *end, exchange bool) (arriving [][2]*end, err error) {
	moves := [][2]*end{{source, target}}
	if exchange {
		moves = append(moves, [2]*end{target, source})
	} else if target.entry != nil {
		if err := r.willRemove(f, history.Replace, target.subject, target.dir.FD, target.name); err != nil {
			return nil, err
		}
	}
	var seen [][2]*end
	for _, move := range moves {
		from, to := move[0], move[1]
		r.w.endEdit(from.File)
		was, will := r.keeps(from.path, from.mode()), r.keeps(to.path, from.mode())
		switch {
		case was && will || will && from.isDir() && !exchange:
			seen = append(seen, move)
		case will:
			arriving = append(arriving, move)
		case was:
			err = r.willVanish(f, from, to.File)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(seen) > 0 {
		from, to := seen[0][0], seen[0][1]
		record := r.record(history.Rename, from.path, stateOf(from.FD, from.Stat))
		if record.To = to.path; len(seen) > 1 {
			record.Op, record.After = history.Exchange, stateOf(to.FD, to.Stat)
		}
		r.note(record)
		f.records = append(f.records, record)
	}
	if source.isDir() || target.isDir() {
		r.w.history.forgetClasses()
	}
	return arriving, nil
}

// willVanish keeps what moves into scratch, and all that is below it.
func (r *request) willVanish(f *pendingRecords, from *end, locked *versions.File) error {
	var below []string
	if from.isDir() {
		_ = tree.Walk(r.w.root, from.path, func(path string, entry fuse.DirEntry) bool {
			kept := r.keeps(path, entry.Mode)
			if kept {
				below = append(below, path)
			}
			return kept
		})
	}
	for _, path := range slices.Backward(below) {
		if err := r.w.files.WithFileAt(path, locked, func(s subject) error { return r.willRemove(f, history.Remove, s, -1, "") }); err != nil {
			return err
		}
	}
	return r.willRemove(f, history.Remove, from.subject, -1, "")
}

// appeared records a new name for what fd is, complete as it stands.
func (r *request) appeared(path string, fd int, st *unix.Stat_t) {
	if r.keeps(path, st.Mode) {
		record := r.record(history.Create, path, history.State{})
		record.After = stateOf(fd, st)
		r.note(record)
	}
}

// made records a new directory, symlink or FIFO.
func (r *request) made(dir tree.Dir, name string, st *unix.Stat_t) {
	fd := -1
	if st.Mode&unix.S_IFMT == unix.S_IFLNK {
		fd, _ = containment.OpenBeneath(dir.FD, name, unix.O_PATH, 0) // without its target, undo leaves it
		defer unix.Close(fd)
	}
	r.appeared(dir.Join(name), fd, st)
}

// discountKept leaves the history's own link out of a removed file's count.
func (w *Workspace) discountKept(n *Node, st *unix.Stat_t) {
	if !n.IsRegular() || st.Nlink != 1 || len(w.tree.Names(n)) > 0 {
		return
	}
	s := w.files.LockNew(n.File(), -1, st, nil)
	defer w.files.Unlock(s)
	if s.Archived {
		st.Nlink = 0
	}
}
