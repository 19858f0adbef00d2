package held

import (
	"errors"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// Layer is the changes that runs with one set of rights have made over a real
// directory. Its paths are relative to that.
type Layer struct {
	Name  string
	store *Store
	dir   string
	real  *containment.Root
	// tree and files are one directory, to change and to read. They are nil until it exists.
	tree  *os.Root
	files *containment.Root

	records map[string]Record
	// children has, by directory, the names that are held or lead to one that is.
	children map[string]map[string]struct{}
}

// Load reads a layer, which need not exist.
func (s *Store) Load(name string, actual *containment.Root) (*Layer, error) {
	l := &Layer{Name: name, store: s, dir: path.Join(s.dir, name), real: actual,
		records: map[string]Record{}, children: map[string]map[string]struct{}{}}
	err := l.readRecords()
	if err == nil && len(l.records) > 0 {
		if _, err = l.Files(); err == nil {
			err = l.resumeMove()
		}
	}
	return l, err
}

// Close releases the layer.
func (l *Layer) Close() {
	if l.tree != nil {
		l.tree.Close()
		l.files.Close()
		l.tree, l.files = nil, nil
	}
}

// Files returns the directory of held content, and makes it if need be. The layer owns it.
func (l *Layer) Files() (*containment.Root, error) {
	if l.tree != nil {
		return l.files, nil
	}
	name := path.Join(l.dir, "files")
	if err := l.store.state.MkdirAll(name, 0o700); err != nil {
		return nil, err
	}
	tree, err := l.store.state.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	top, err := tree.Open(".")
	if err == nil {
		defer top.Close()
		l.files, err = containment.OpenRoot(containment.ProcPath(int(top.Fd())) + "/.")
	}
	if err != nil {
		tree.Close()
		return nil, err
	}
	l.tree = tree
	return l.files, nil
}

// Len returns how many paths are held.
func (l *Layer) Len() int { return len(l.records) }

// Record returns a path's record, if it is held.
func (l *Layer) Record(file string) (Record, bool) {
	r, ok := l.records[file]
	return r, ok
}

// Has reports whether a path is held.
func (l *Layer) Has(file string) bool {
	_, ok := l.records[file]
	return ok
}

// Leads reports whether anything below a directory is held.
func (l *Layer) Leads(dir string) bool { return l.children[dir] != nil }

// Children returns the names in a directory that are held or lead to one that is, in order.
func (l *Layer) Children(dir string) []string { return slices.Sorted(l.EachChild(dir)) }

// EachChild is Children in no order.
func (l *Layer) EachChild(dir string) iter.Seq[string] { return maps.Keys(l.children[dir]) }

// Paths returns the held paths at and below one, each before those below it.
func (l *Layer) Paths(top string) (paths []string) {
	if l.Has(top) {
		paths = append(paths, top)
	}
	for _, name := range l.Children(top) {
		paths = append(paths, l.Paths(path.Join(top, name))...)
	}
	return paths
}

func (l *Layer) enter(r Record) {
	l.records[string(r.Path)] = r
	for file := string(r.Path); file != "."; file = path.Dir(file) {
		if dir := path.Dir(file); l.children[dir] == nil {
			l.children[dir] = map[string]struct{}{}
		}
		l.children[path.Dir(file)][path.Base(file)] = struct{}{}
	}
}

// Release makes a path the real one's again. Its copy stays for those who have found it, until Erase.
func (l *Layer) Release(file string) error {
	if err := l.store.state.Remove(l.recordFile(file)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	delete(l.records, file)
	for ; file != "." && !l.Has(file) && !l.Leads(file); file = path.Dir(file) {
		dir := path.Dir(file)
		if delete(l.children[dir], path.Base(file)); len(l.children[dir]) == 0 {
			delete(l.children, dir)
		}
	}
	return nil
}

// Erase removes what the layer has at a path, with all below it. If the path is held, that is a held removal.
func (l *Layer) Erase(file string) error {
	fd, err := l.files.Open(file, unix.O_PATH) // a held symlink must not be followed
	if err != nil {
		return nil //nolint:nilerr // Nothing is there.
	}
	unix.Close(fd)
	return l.tree.RemoveAll(file)
}

// Empty removes the copies in a directory, none of which is held.
func (l *Layer) Empty(dir string) error {
	f, err := l.files.OpenFile(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	names, err := f.Readdirnames(-1)
	for i := 0; i < len(names) && err == nil; i++ {
		err = l.Erase(path.Join(dir, names[i]))
	}
	return err
}

// Sweep removes a layer from the disk if it holds nothing. It is not in use.
func (l *Layer) Sweep() {
	if len(l.records) == 0 {
		l.Close()
		_ = l.store.state.RemoveAll(l.dir) // what is left means nothing
		_ = l.store.state.Remove(l.store.dir)
	}
}
