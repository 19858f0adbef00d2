package versions

import (
	"sync"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/session"
	"guardfs/internal/table"
)

// Table holds the state of each regular file that has been opened or changed.
// A file is dropped when the kernel forgets it, unless a live session changed
// it: that session's own work would then look like a change from outside.
type Table struct {
	root      *containment.Root
	tree      *tree.Tree
	firstSeen func(Locked)
	hashes    chan hashJob
	closing   chan struct{}
	hasher    sync.WaitGroup

	mu   sync.Mutex // guards the rest
	byID table.Map[filestate.ID, *File]
	kept map[*session.Session][]*File
}

// NewTable returns the table of the files below root. It calls firstSeen for each
// version that it finds in a file that it did not know.
func NewTable(root *containment.Root, nodes *tree.Tree, firstSeen func(Locked)) *Table {
	t := &Table{root: root, tree: nodes, firstSeen: firstSeen, kept: map[*session.Session][]*File{},
		hashes: make(chan hashJob, hashQueue), closing: make(chan struct{})}
	t.hasher.Go(t.hashInBackground)
	return t
}

// Close ends the hashing. No file is in use.
func (t *Table) Close() {
	close(t.closing)
	t.hasher.Wait()
	for len(t.hashes) > 0 {
		unix.Close((<-t.hashes).FD)
	}
}

// Acquire keeps a file in the table, until Release or Closed.
func (t *Table) Acquire(id filestate.ID) *File {
	t.mu.Lock()
	defer t.mu.Unlock()
	f := t.byID.Get(id)
	if f == nil {
		f = &File{ID: id}
		t.byID.Set(id, f)
	}
	f.users++
	return f
}

// Release ends Acquire.
func (t *Table) Release(f *File) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f.users--
}

// searchedFiles is how many files are remembered in full that were only searched.
const searchedFiles = 16 << 10

// Closed releases a handle's file. In a large tree, one that nobody observed or
// changed shrinks to a note in its node.
func (t *Table) Closed(f *File) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if f.users--; t.byID.Len() > searchedFiles && f.plainLocked() {
		t.shrinkLocked(f)
	}
}

// plainLocked reports whether nothing is known of the file that the real one cannot
// tell again. A live session's hash finds its version again.
func (f *File) plainLocked() bool {
	if f.users > 0 || f.kept || f.Changer != nil && !f.Changer.Ended() {
		return false
	}
	if f.Observer == nil {
		return true
	}
	_, hashed := f.Version.Hash()
	return hashed && f.Observer.Ended()
}

func (t *Table) shrinkLocked(f *File) {
	t.tree.ParkPages(&f.Pages, f.Stamp)
	t.byID.Delete(f.ID, f)
}

// Shrink does as Closed does, for files whose sessions have ended since.
func (t *Table) Shrink() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byID.Len() <= searchedFiles {
		return
	}
	var plain []*File
	for _, f := range t.byID.All() {
		if f.plainLocked() {
			plain = append(plain, f)
		}
	}
	for _, f := range plain {
		t.shrinkLocked(f)
	}
}

// Forgotten drops a file that has no node any more.
func (t *Table) Forgotten(id filestate.ID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if f := t.byID.Get(id); f != nil {
		t.dropLocked(f)
	}
}

// dropLocked reads a file's fields without its lock: it has no users.
func (t *Table) dropLocked(f *File) {
	if f.users > 0 || t.tree.Knows(f.ID) {
		return
	}
	keeper := f.Changer
	if f.Stamp.Size > filestate.HashLimit && f.Observer != nil && (keeper == nil || keeper.Ended()) {
		keeper = f.Observer // no hash could find its version again
	}
	if keeper == nil || keeper.Ended() || f.Unlinked {
		t.byID.Delete(f.ID, f)
		return
	}
	f.Pages.Detach()
	if !f.kept {
		if t.kept[keeper] == nil {
			t.sweepLocked()
		}
		f.kept, t.kept[keeper] = true, append(t.kept[keeper], f)
	}
}

// Sweep drops the files that were kept for sessions that have ended.
func (t *Table) Sweep() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sweepLocked()
}

func (t *Table) sweepLocked() {
	for s, list := range t.kept {
		if s.Ended() {
			delete(t.kept, s)
			for _, f := range list {
				f.kept = false
				t.dropLocked(f)
			}
		}
	}
}
