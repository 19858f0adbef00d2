package workspace

import (
	"slices"
	"sync"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
)

// linkIndex has the names of the workspace's hard-linked files, as of the last
// scan. It only suggests names: each is checked before it counts.
type linkIndex struct {
	scanning sync.Mutex // one scan at a time

	mu      sync.Mutex // guards the rest
	byInode map[uint64][]string
}

// containLinks keeps a confined session from changing a file that also has a
// name outside the workspace. It returns all the file's names. They are counted
// under the file's lock, which a link or an unlink through the mount needs.
func (r *request) containLinks(s subject) ([]string, error) {
	if r.Run == nil || !r.protects() {
		return s.paths, nil
	}
	var st unix.Stat_t
	if err := unix.Fstat(s.fd, &st); err != nil || st.Nlink == 0 {
		return s.paths, err
	}
	paths := slices.DeleteFunc(slices.Clone(s.paths), func(path string) bool { return !r.w.leadsTo(path, s.id) })
	paths = r.w.allNames(&st, paths)
	switch {
	case len(paths) == 0 && r.w.draft != nil:
		return s.paths, nil // a real file keeps its count when a draft removes it
	// No write in a draft reaches a real file.
	case len(paths) >= int(st.Nlink), r.scanned && r.w.draft != nil:
		return paths, r.contain(paths...)
	case !r.scanned:
		return nil, r.seekNames(&st, s.paths[0])
	}
	return nil, r.refuse(linkedOutside(s.paths[0]))
}

// allNames adds to paths the file's other names that the last scan found.
func (w *Workspace) allNames(st *unix.Stat_t, paths []string) []string {
	if len(paths) >= int(st.Nlink) {
		return paths
	}
	w.links.mu.Lock()
	suggested := w.links.byInode[st.Ino]
	w.links.mu.Unlock()
	for _, path := range suggested {
		if !slices.Contains(paths, path) && w.leadsTo(path, filestate.IDOf(st)) {
			paths = append(slices.Clip(paths), path)
		}
	}
	return paths
}

// scanLinks lists the whole workspace. It reads directories only.
func (w *Workspace) scanLinks() {
	w.links.scanning.Lock()
	defer w.links.scanning.Unlock()
	first, linked := map[uint64]string{}, map[uint64][]string{}
	_ = tree.Walk(w.root, ".", func(path string, entry fuse.DirEntry) bool {
		switch other, seen := first[entry.Ino]; {
		case entry.Mode != unix.S_IFREG:
		case !seen:
			first[entry.Ino] = path
		case linked[entry.Ino] == nil:
			linked[entry.Ino] = []string{other, path}
		default:
			linked[entry.Ino] = append(linked[entry.Ino], path)
		}
		return true
	})
	w.links.mu.Lock()
	defer w.links.mu.Unlock()
	w.links.byInode = linked
}
