package workspace

import (
	"sync"

	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/session"
	"guardfs/internal/table"
)

// files holds the state of each regular file that has been opened or changed.
// A file is dropped when the kernel forgets it, unless a live session changed
// it: that session's own work would then look like a change from outside.
type files struct {
	mu   sync.Mutex // guards the rest
	byID table.Map[filestate.ID, *file]
	kept map[*session.Session][]*file
}

func (fs *files) acquire(id filestate.ID) *file {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	f := fs.byID.Get(id)
	if f == nil {
		f = &file{id: id}
		fs.byID.Set(id, f)
	}
	f.users++
	return f
}

func (fs *files) release(f *file) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	f.users--
}

// searchedFiles is how many files are remembered in full that were only searched.
const searchedFiles = 16 << 10

// closed releases a handle's file. In a large tree, one that nobody observed or
// changed shrinks to a note in its node.
func (w *Workspace) closed(f *file) {
	w.files.mu.Lock()
	defer w.files.mu.Unlock()
	if f.users--; w.files.byID.Len() > searchedFiles && f.plainLocked() {
		w.shrinkLocked(f)
	}
}

// plainLocked reports whether nothing is known of the file that the real one cannot
// tell again. A live session's hash finds its version again.
func (f *file) plainLocked() bool {
	if f.users > 0 || f.kept || f.changer != nil && !f.changer.Ended() {
		return false
	}
	if f.observer == nil {
		return true
	}
	_, hashed := f.version.Hash()
	return hashed && f.observer.Ended()
}

func (w *Workspace) shrinkLocked(f *file) {
	if n := f.pagesOf; n != nil {
		w.tree.ParkPages(n, f.pages == truePages && w.tree.UpToDate(n, f.stamp))
	}
	w.files.byID.Delete(f.id, f)
}

// shrinkFiles does as closed does, for files whose sessions have ended since.
func (w *Workspace) shrinkFiles() {
	w.files.mu.Lock()
	defer w.files.mu.Unlock()
	if w.files.byID.Len() <= searchedFiles {
		return
	}
	var plain []*file
	for _, f := range w.files.byID.All() {
		if f.plainLocked() {
			plain = append(plain, f)
		}
	}
	for _, f := range plain {
		w.shrinkLocked(f)
	}
}

// forgotten drops a file that has no node any more.
func (w *Workspace) forgotten(id filestate.ID) {
	w.files.mu.Lock()
	defer w.files.mu.Unlock()
	if f := w.files.byID.Get(id); f != nil {
		w.files.dropLocked(f, w.tree)
	}
}

// dropLocked reads a file's fields without its lock: it has no users.
func (fs *files) dropLocked(f *file, t *tree.Tree) {
	if f.users > 0 || t.Knows(f.id) {
		return
	}
	keeper := f.changer
	if f.stamp.Size > hashLimit && f.observer != nil && (keeper == nil || keeper.Ended()) {
		keeper = f.observer // no hash could find its version again
	}
	if keeper == nil || keeper.Ended() || f.unlinked {
		fs.byID.Delete(f.id, f)
		return
	}
	f.pagesOf = nil
	if !f.kept {
		if fs.kept[keeper] == nil {
			fs.sweepLocked(t)
		}
		f.kept, fs.kept[keeper] = true, append(fs.kept[keeper], f)
	}
}

// sweep drops the files that were kept for sessions that have ended.
func (fs *files) sweep(t *tree.Tree) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.sweepLocked(t)
}

func (fs *files) sweepLocked(t *tree.Tree) {
	if fs.kept == nil {
		fs.kept = map[*session.Session][]*file{}
	}
	for s, list := range fs.kept {
		if s.Ended() {
			delete(fs.kept, s)
			for _, f := range list {
				f.kept = false
				fs.dropLocked(f, t)
			}
		}
	}
}
