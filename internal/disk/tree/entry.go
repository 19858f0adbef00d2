package tree

import (
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
)

// Entry is an open name, about to be removed or renamed.
type Entry struct {
	Dir  Dir
	Name string
	Node *Node
	FD   int // opened with O_PATH
	Stat unix.Stat_t
}

// EntryLocked opens what is at name. Close it once the change is recorded.
func (d Dir) EntryLocked(name string) (*Entry, error) {
	fd, err := containment.OpenBeneath(d.FD, name, unix.O_PATH, 0)
	if err != nil {
		return nil, err
	}
	e := &Entry{Dir: d, Name: name, FD: fd}
	if err = unix.Fstat(fd, &e.Stat); err == nil {
		e.Node, err = d.EnterLocked(name, &e.Stat)
	}
	if err != nil {
		unix.Close(fd)
		return nil, err
	}
	return e, nil
}

// Path returns the entry's path.
func (e *Entry) Path() string { return e.Dir.Join(e.Name) }

// AsDir returns the entry, a directory, as one. Only the entry needs closing.
func (e *Entry) AsDir() Dir { return Dir{FD: e.FD, Path: e.Path(), Node: e.Node, t: e.Dir.t} }

// Close releases the entry.
func (e *Entry) Close() {
	t := e.Dir.t
	t.mu.Lock()
	pinned := t.pinLocked(e.Node, e.FD, &e.Stat)
	t.mu.Unlock()
	if !pinned {
		unix.Close(e.FD)
	}
	t.Forget(e.Node, 1)
}

// Removed records that the entry's name is gone.
func (e *Entry) Removed() {
	t := e.Dir.t
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ownNameLocked(Name{e.Dir.Node, e.Name}, filestate.ID{})
	if e.Dir.Node.dir.children[e.Name] == e.Node {
		e.Node.dropLinkLocked(Name{e.Dir.Node, e.Name})
	}
}

// Moved records that the entry, already Removed, is now at name in dir.
func (e *Entry) Moved(dir Dir, name string) {
	dir.t.mu.Lock()
	defer dir.t.mu.Unlock()
	dir.t.placeLocked(e.Node, Name{dir.Node, name})
	dir.t.ownNameLocked(Name{dir.Node, name}, e.Node.file)
}
