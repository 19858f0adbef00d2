package versions

import (
	"slices"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
)

// Lock locks the file behind fd and fills in st. Call Unlock when finished.
func (t *Table) Lock(id filestate.ID, fd int, st *unix.Stat_t, paths []string) (Locked, error) {
	s := t.LockNew(id, fd, st, paths)
	unknown := s.Version == nil
	if err := s.Refresh(); err != nil {
		t.Unlock(s)
		return Locked{}, err
	}
	if unknown {
		t.firstSeen(s)
	}
	return s, nil
}

// Unlock unlocks and releases the file, if s has one.
func (t *Table) Unlock(s Locked) {
	if s.File != nil {
		s.mu.Unlock()
		t.Release(s.File)
	}
}

// WithFileAt runs step on what is at a path, if anything is, without making a
// node. A regular file is locked, unless it is the one that the caller has locked.
func (t *Table) WithFileAt(path string, locked *File, step func(Locked) error) error {
	fd, err := t.root.Open(path, unix.O_PATH)
	if err == unix.ENOENT {
		return nil
	} else if err != nil {
		return err
	}
	return t.withFile(fd, path, locked, step)
}

// WithFileIn is WithFileAt for a name in an open directory, which has that path.
// If nothing is there, step gets a zero Stat.
func (t *Table) WithFileIn(dir int, name, path string, step func(Locked) error) error {
	fd, err := containment.OpenBeneath(dir, name, unix.O_PATH, 0)
	if err == unix.ENOENT {
		return step(Locked{FD: -1, Stat: new(unix.Stat_t), Paths: []string{path}})
	} else if err != nil {
		return err
	}
	return t.withFile(fd, path, nil, step)
}

// withFile takes over the descriptor.
func (t *Table) withFile(fd int, path string, locked *File, step func(Locked) error) (err error) {
	defer unix.Close(fd)
	s := Locked{FD: fd, Stat: new(unix.Stat_t), Paths: []string{path}}
	if err := unix.Fstat(fd, s.Stat); err != nil {
		return err
	}
	if id := t.tree.Identify(path, filestate.IDOf(s.Stat)); s.Stat.Mode&unix.S_IFMT == unix.S_IFREG && (locked == nil || id != locked.ID) {
		if s, err = t.Lock(id, fd, s.Stat, s.Paths); err != nil {
			return err
		}
		defer t.Forgotten(id)
		defer t.Unlock(s)
	}
	return step(s)
}

// LockEntry locks the file at an entry. The entry's own path comes first among
// its names.
func (t *Table) LockEntry(e *tree.Entry) (Locked, error) {
	paths := []string{e.Path()}
	if !e.Node.IsRegular() {
		return Locked{FD: e.FD, Stat: &e.Stat, Paths: paths}, nil
	}
	if e.Stat.Nlink > 1 {
		for _, path := range t.tree.Paths(e.Node) {
			if path != paths[0] {
				paths = append(paths, path)
			}
		}
	}
	return t.Lock(e.Node.File(), e.FD, &e.Stat, paths)
}

// LockNew is Lock without a look at the real file, for a caller that has just
// made it and will record its version.
func (t *Table) LockNew(id filestate.ID, fd int, st *unix.Stat_t, paths []string) Locked {
	s := Locked{File: t.Acquire(id), FD: fd, Stat: st, Paths: paths}
	s.mu.Lock()
	return s
}

// AwaitWrite returns once no change to the file at path is under way. The caller
// holds the locks of the files in locked.
func (t *Table) AwaitWrite(path string, id filestate.ID, locked []filestate.ID) {
	if id = t.tree.Identify(path, id); slices.Contains(locked, id) {
		return
	}
	t.mu.Lock()
	f := t.byID.Get(id)
	t.mu.Unlock()
	if f != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
	}
}
