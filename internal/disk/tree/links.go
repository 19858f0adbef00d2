package tree

import (
	"maps"
	"path"
	"slices"
	"sync"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
)

// nearEntries is how many entries around a file are searched for its other names.
const nearEntries = 4096

// linkIndex has the names of the workspace's hard-linked files, as of the last
// scan. It only suggests names: each is checked before it counts.
type linkIndex struct {
	scanning sync.Mutex // one scan at a time

	mu    sync.Mutex // guards the rest
	names map[filestate.ID][]string
}

// LeadsTo reports whether the inode is at path now.
func (t *Tree) LeadsTo(path string, id filestate.ID) bool {
	return t.Identify(path, idAt(t.root, path)) == id
}

// idAt returns the zero ID for a path that cannot be looked at.
func idAt(root *containment.Root, path string) filestate.ID {
	state, _ := filestate.Look(root, path)
	return state.ID
}

// FindNames returns every name that the inodes have below root, in one walk. If
// a directory cannot be listed, it returns the rest along with the error.
func FindNames(root *containment.Root, ids []filestate.ID) (map[filestate.ID][]string, error) {
	wanted, numbers := map[filestate.ID]bool{}, map[uint64]bool{}
	for _, id := range ids {
		wanted[id], numbers[id.Ino] = true, true
	}
	names := map[filestate.ID][]string{}
	err := Walk(root, ".", func(path string, entry fuse.DirEntry) bool {
		if numbers[entry.Ino] {
			if id := idAt(root, path); wanted[id] {
				names[id] = append(names[id], path)
			}
		}
		return true
	})
	return names, err
}

// KnownLinks adds to paths the file's other names that the last scan found.
func (t *Tree) KnownLinks(id filestate.ID, st *unix.Stat_t, paths []string) []string {
	if len(paths) >= int(st.Nlink) {
		return paths
	}
	t.links.mu.Lock()
	suggested := t.links.names[id]
	t.links.mu.Unlock()
	for _, path := range suggested {
		if !slices.Contains(paths, path) && t.LeadsTo(path, id) {
			paths = append(slices.Clip(paths), path)
		}
	}
	return paths
}

// ScanLinks lists the whole workspace, for KnownLinks. A listing gives no
// device, so it also looks at each file whose inode number comes up twice.
func (t *Tree) ScanLinks() {
	t.links.scanning.Lock()
	defer t.links.scanning.Unlock()
	first, linked := map[uint64]string{}, map[filestate.ID][]string{}
	add := func(path string) {
		id := t.Identify(path, idAt(t.root, path))
		linked[id] = append(linked[id], path)
	}
	_ = Walk(t.root, ".", func(path string, entry fuse.DirEntry) bool {
		switch other, seen := first[entry.Ino]; {
		case entry.Mode != unix.S_IFREG:
		case !seen:
			first[entry.Ino] = path
		case other != "":
			first[entry.Ino] = ""
			add(other)
			fallthrough
		default:
			add(path)
		}
		return true
	})
	maps.DeleteFunc(linked, func(id filestate.ID, names []string) bool { return len(names) < 2 || id == filestate.ID{} })
	t.links.mu.Lock()
	defer t.links.mu.Unlock()
	t.links.names = linked
}

// SeekLinks postpones a request, to look for a file's other names. A build's
// links lie close together, which spares listing the whole workspace.
func (t *Tree) SeekLinks(a *Attempt, st *unix.Stat_t, known string) error {
	id, count := t.Identify(known, filestate.IDOf(st)), int(st.Nlink)
	return a.Later(func() {
		names := t.namesNear(id, count, known)
		if len(names) < count {
			a.Try(ScanForLinks)
			t.ScanLinks()
			return
		}
		t.links.mu.Lock()
		defer t.links.mu.Unlock()
		if t.links.names == nil {
			t.links.names = map[filestate.ID][]string{}
		}
		t.links.names[id] = names
	})
}

// namesNear searches below a name's directory, then below each one above it.
func (t *Tree) namesNear(id filestate.ID, count int, known string) (names []string) {
	top, searched := path.Dir(known), ""
	for todo, left := []string{top}, nearEntries; len(todo) > 0 && left > 0 && len(names) < count; {
		dir := todo[0]
		todo = todo[1:]
		_ = Walk(t.root, dir, func(name string, entry fuse.DirEntry) bool {
			switch left--; {
			case entry.Mode == unix.S_IFDIR && name != searched:
				todo = append(todo, name)
			case entry.Mode == unix.S_IFREG && entry.Ino == id.Ino && t.LeadsTo(name, id):
				names = append(names, name)
			}
			return false
		})
		if left--; len(todo) == 0 && top != "." {
			top, searched = path.Dir(top), top
			todo = append(todo, top)
		}
	}
	return names
}
