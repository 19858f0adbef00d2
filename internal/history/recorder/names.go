package recorder

import (
	"slices"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/replace"
	"guardfs/internal/disk/tree"
	"guardfs/internal/history/journal"
	"guardfs/internal/versions"
)

// Pending is the records written for a change of names that is about to be made.
// Finish follows, once the files' new states are noted.
type Pending struct {
	Author
	records []*journal.Record
	// Displaced is the valuable file, if any, that loses its name for good.
	Displaced Displaced
	after     []func()
}

// Displaced is a regular file that is about to lose a name.
type Displaced struct {
	versions.Locked
	// Old has no Unshared descriptor if the file has a writer already, or that cannot be told.
	Old replace.Old
	// MoveTo, if it has a name, is where in the store the file is to be moved.
	MoveTo replace.At

	readable int
	taken    journal.Taken
}

// closeUnlessLocal lets go of a file on NFS or FUSE, which would keep it under a hidden name.
func (d *Displaced) closeUnlessLocal() {
	if d.readable >= 0 && !filestate.IsLocal(d.readable) {
		unix.Close(d.readable)
		d.readable, d.Old.Unshared = -1, -1
	}
}

// Finish commits the records, or after an error aborts them.
func (p *Pending) Finish(err error) {
	for _, r := range p.records {
		if err == nil {
			p.store.Commit(r)
		} else {
			p.store.Abort(r)
			p.snapshots.dropBase(r)
		}
	}
	for i := 0; i < len(p.after) && err == nil; i++ {
		p.after[i]()
	}
	d := p.Displaced
	if *p = (Pending{Author: p.Author}); d.File == nil {
		return
	}
	if err != nil {
		d.DiscountCtime()
	} else if d.taken != journal.Copied {
		d.Archived, d.Unlinked = true, true
	}
	watched := err == nil && d.Old.Links == 1 && d.readable >= 0 && (d.Old.Unshared >= 0 || p.refusesWriters(d)) && p.Author.records() && p.watch(d)
	if !watched && d.readable >= 0 {
		unix.Close(d.readable)
	}
}

// refusesWriters reports whether a file is open for writing on the mount only by
// sessions whose writes the gate now refuses. Any later write is then from outside.
func (p *Pending) refusesWriters(d Displaced) bool {
	own := func(o *versions.Opener) bool { return o.Caller.Session == p.Caller.Session }
	return len(d.Writers) > 0 && !slices.ContainsFunc(d.Writers, own) && versions.Guarded(p.Caller.Rights, d.Paths)
}

// WillRemove keeps what is about to leave the first of its paths, for good, by a
// Remove or a Replace. With a name in at, the store may take the file itself.
func (p *Pending) WillRemove(op journal.Op, s versions.Locked, at replace.At) (err error) {
	p.EndEdit(s)
	if !p.Valuable(s.Paths[0], s.Stat.Mode) {
		return nil
	}
	// Keeping a file can move its change time, so the usual failure is foreseen.
	movesCtime := op == journal.Replace || s.Stat.Mode&unix.S_IRUSR == 0
	if movesCtime && at.Name != "" && !isRoot && unix.Faccessat(at.Dir, ".", unix.W_OK, 0) == unix.EACCES {
		return unix.EACCES
	}
	src, state, alone := journal.Source{FD: -1}, StateOf(s.FD, s.Stat), false
	if s.File != nil {
		if src.FD, err = openToKeep(s); err != nil {
			return p.Judge.MayLose(s, s.Paths[0], err)
		}
		p.Displaced = Displaced{Locked: s, Old: replace.Old{State: state, Unshared: -1}, readable: src.FD}
		defer p.Displaced.closeUnlessLocal()
		writer := error(unix.EAGAIN)
		if len(s.Writers) == 0 {
			writer = filestate.Unwritten(src.FD)
		}
		if alone = writer == nil || src.FD < 0 && len(s.Writers) == 0; writer == nil {
			p.Displaced.Old.Unshared = src.FD
		} else if writer == unix.EAGAIN {
			if err := p.Judge.MayOrphanWriter(s, op == journal.Replace); err != nil {
				return err
			}
		}
	}
	if !p.Author.records() {
		return nil
	}
	if alone && state.Links == 1 && s.Readers == 0 && p.store.Takes(op, state, src.FD) {
		src.Dir, src.Name = at.Dir, at.Name
	}
	r, taken, err := p.keep(op, s, state, src)
	if p.Displaced.taken = taken; taken == journal.ToBeMoved {
		p.Displaced.MoveTo.Dir, p.Displaced.MoveTo.Name = p.store.HeldName(r)
	}
	return err
}

var isRoot = unix.Geteuid() == 0

// CannotMove notes that MoveTo is on another mount.
func (p *Pending) CannotMove() { p.store.CannotMove() }

func (p *Pending) keep(op journal.Op, s versions.Locked, state filestate.State, src journal.Source) (*journal.Record, journal.Taken, error) {
	r := p.record(op, s.Paths[0], state)
	if s.File != nil && !s.Version.By(p.Caller.Author.Session) {
		r.Offset = journal.Foreign
	}
	if p.Committed {
		r.Offset |= journal.Committed
	}
	p.records = append(p.records, r)
	taken, err := p.archive(s, r, src)
	return r, taken, err
}

// End is one end of a rename.
type End struct {
	versions.Locked
	Path string
	Node *tree.Node
}

// WillRename announces that each first end moves to the second. A move into
// scratch is a removal, and one out of it a creation.
func (p *Pending) WillRename(files *versions.Table, moves ...[2]End) error {
	var seen [][2]End
	for _, move := range moves {
		from, to := move[0], move[1]
		p.EndEdit(from.Locked)
		isDir := from.Stat.Mode&unix.S_IFMT == unix.S_IFDIR
		was, will := p.keeps(from.Path, from.Stat.Mode), p.keeps(to.Path, from.Stat.Mode)
		var err error
		switch {
		case was && will || will && isDir && len(moves) == 1:
			seen = append(seen, move)
		case will:
			err = p.WillAppear(to.Path, StateOf(from.FD, from.Stat))
		case was:
			err = p.willVanish(files, from, to.File)
		}
		if err != nil {
			return err
		} else if isDir {
			p.forgetClasses()
		}
	}
	if len(seen) > 0 {
		from, to := seen[0][0], seen[0][1]
		r := p.record(journal.Rename, from.Path, StateOf(from.FD, from.Stat))
		if r.To = to.Path; len(seen) > 1 {
			r.Op, r.After.State = journal.Exchange, StateOf(to.FD, to.Stat)
		}
		p.records = append(p.records, r)
		if err := p.note(r); err != nil {
			return err
		}
	}
	for _, move := range moves {
		if from := move[0]; p.As == "" && from.File != nil && from.Partial == nil && from.Version.By(p.Caller.Author.Session) {
			state := filestate.Of(from.FD, from.Stat)
			state.Sum = sumOf(from.File)
			p.WillLeave(move[1].Path, from.Node, from.FD, state, move[1].File != nil)
		}
	}
	return nil
}

// willVanish keeps what moves into scratch, and all that is below it.
func (p *Pending) willVanish(files *versions.Table, from End, locked *versions.File) error {
	var below []string
	if from.Stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		_ = tree.Walk(p.root, from.Path, func(path string, entry fuse.DirEntry) bool {
			kept := p.keeps(path, entry.Mode)
			if kept {
				below = append(below, path)
			}
			return kept
		})
	}
	vanish := func(s versions.Locked) (err error) {
		p.EndEdit(s)
		src := journal.Source{FD: -1}
		if s.Stat.Mode&unix.S_IFMT == unix.S_IFREG {
			if src.FD, err = openToKeep(s); err != nil {
				return p.Judge.MayLose(s, s.Paths[0], err)
			}
			defer unix.Close(src.FD)
		}
		_, _, err = p.keep(journal.Remove, s, StateOf(s.FD, s.Stat), src)
		return err
	}
	for _, path := range slices.Backward(below) {
		if err := files.WithFileAt(path, locked, vanish); err != nil {
			return err
		}
	}
	return vanish(from.Locked)
}

// WillAppear announces a new name for something that is complete as it stands.
func (p *Pending) WillAppear(path string, state filestate.State) error {
	if !p.keeps(path, state.Mode) {
		return nil
	}
	r := p.record(journal.Create, path, filestate.State{})
	r.After.State, p.records = state, append(p.records, r)
	return p.note(r)
}

// Linked records a new name of a file.
func (a Author) Linked(path string, s versions.Locked, n *tree.Node) {
	p, state := Pending{Author: a}, StateOf(s.FD, s.Stat)
	err := p.WillAppear(path, state)
	if s.File != nil && state.Links == 1 { // it was written with no name
		p.WillLeave(path, n, s.FD, state, false)
	}
	p.Finish(err)
}

// Made records a new directory, symlink or FIFO.
func (a Author) Made(dir tree.Dir, name string, st *unix.Stat_t) {
	fd := -1
	if st.Mode&unix.S_IFMT == unix.S_IFLNK {
		fd, _ = containment.OpenBeneath(dir.FD, name, unix.O_PATH, 0) // without its target, undo leaves it
		defer unix.Close(fd)
	}
	p := Pending{Author: a}
	p.Finish(p.WillAppear(dir.Join(name), StateOf(fd, st)))
}

// Altering returns what records a change of attributes, once it is made.
func (a Author) Altering(s versions.Locked) (done func()) {
	if s.File != nil && s.Editing != nil && s.Editing.Opener.Caller.Session == a.Caller.Session && a.As == "" {
		return func() { noteLeft(s) }
	}
	a.EndEdit(s)
	before := StateOf(s.FD, s.Stat)
	return func() {
		after := StateOf(s.FD, s.Stat)
		if after.Ctime = before.Ctime; s.File == nil {
			after.Mtime = before.Mtime // only a file is known again by its time
		}
		if after != before && s.Stat.Nlink > 0 && a.keeps(s.Paths[0], s.Stat.Mode) {
			r := a.record(journal.Alter, s.Paths[0], before)
			r.After.State = after
			_ = a.note(r) // the change has been made
		}
	}
}

// sumOf returns the sum of a file's version, if that is known.
func sumOf(f *versions.File) filestate.Sum {
	hash, _ := f.Version.Hash()
	return filestate.Sum(hash)
}
