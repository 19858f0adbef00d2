package tree

import (
	"cmp"
	"slices"
	"sync"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/zeebo/xxh3"
)

// An overlay's offsets shift when entries come and go, so `rm -r` would miss
// some. There an entry's offset is the hash of its name, and the order theirs.

// listingsKept bounds the listings that readers have left unfinished.
const listingsKept = 32

// listings holds each directory that is being read, so that it is sorted once.
type listings struct {
	mu    sync.Mutex
	byDir map[*Node][]fuse.DirEntry // guarded by mu
}

func (d Dir) listSorted(offset uint64, buf []byte, each func(fuse.DirEntry) bool) error {
	entries, err := d.t.listings.after(d, offset, buf)
	for _, entry := range entries {
		if !each(entry) {
			break
		}
	}
	return err
}

func (l *listings) after(d Dir, offset uint64, buf []byte) ([]fuse.DirEntry, error) {
	// Held while it reads, so that no older listing replaces a newer one.
	l.mu.Lock()
	defer l.mu.Unlock()
	entries, ok := l.byDir[d.Node]
	if !ok || offset == 0 {
		entries = nil
		if err := list(d.FD, buf, func(entry fuse.DirEntry) bool {
			if entry.Off = offsetOf(entry.Name); entry.Name == "." || entry.Name == ".." || !d.t.lower.Hides(d.Join(entry.Name)) {
				entries = append(entries, entry)
			}
			return true
		}); err != nil {
			return nil, err
		}
		slices.SortFunc(entries, func(a, b fuse.DirEntry) int { return cmp.Compare(a.Off, b.Off) })
		if l.byDir == nil || len(l.byDir) >= listingsKept {
			l.byDir = map[*Node][]fuse.DirEntry{}
		}
		l.byDir[d.Node] = entries
	}
	next, _ := slices.BinarySearchFunc(entries, offset+1, func(e fuse.DirEntry, off uint64) int { return cmp.Compare(e.Off, off) })
	if next == len(entries) {
		delete(l.byDir, d.Node)
	}
	return entries[next:], nil
}

func offsetOf(name string) uint64 {
	if name == "." || name == ".." {
		return uint64(len(name))
	}
	return xxh3.HashString(name)>>2 + 3
}
