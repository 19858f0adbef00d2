package workspace

import (
	"path"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
)

// nearEntries is how many entries around a file are searched for its other names.
const nearEntries = 4096

// seekNames postpones the request, to look for a file's other names. A build's
// links lie close together, which spares listing the whole workspace.
func (r *request) seekNames(st *unix.Stat_t, known string) error {
	w, id, count := r.w, filestate.IDOf(st), int(st.Nlink)
	return r.later(func() {
		names := w.namesNear(id, count, known)
		if len(names) < count {
			r.scanned = true
			w.scanLinks()
			return
		}
		w.links.mu.Lock()
		defer w.links.mu.Unlock()
		if w.links.byInode == nil {
			w.links.byInode = map[uint64][]string{}
		}
		w.links.byInode[id.Ino] = names
	})
}

// namesNear searches below a name's directory, then below each one above it.
func (w *Workspace) namesNear(id filestate.ID, count int, known string) (names []string) {
	top, searched := path.Dir(known), ""
	for todo, left := []string{top}, nearEntries; len(todo) > 0 && left > 0 && len(names) < count; {
		dir := todo[0]
		todo = todo[1:]
		_ = tree.Walk(w.root, dir, func(name string, entry fuse.DirEntry) bool {
			switch left--; {
			case entry.Mode == unix.S_IFDIR && name != searched:
				todo = append(todo, name)
			case entry.Mode == unix.S_IFREG && entry.Ino == id.Ino && w.leadsTo(name, id):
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
