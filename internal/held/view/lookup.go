package view

import (
	"cmp"
	"math"
	"os"
	"path"
	"slices"
	"strconv"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/rules/policy"
	"guardfs/internal/workspace"
)

// Found is what a name leads to, for one caller.
type Found struct {
	workspace.Found
	// Varies is set if others may find something else there, or nothing.
	Varies bool
}

// Lookup finds a name in a directory.
func (vs *Views) Lookup(thread int32, dir *Node, name string, found *Found) error {
	file, s := vs.standing(dir, name)
	if !s.marked && !IsHeld(dir.ID()) {
		err := vs.real.Lookup(thread, dir, name, &found.Found)
		if !s.leads || err == nil && found.Node.IsDir() {
			return err
		} else if err == nil {
			vs.real.Forget(found.Node, 1)
		}
	}
	found.Varies = true
	v := vs.seenBy(thread, name)
	v.mu.Lock()
	defer v.mu.Unlock()
	v.settle(file)
	w, err := v.source(file)
	if err == nil {
		err = at(w, file, func(at workspace.Name) error { return w.Lookup(thread, at.Dir, at.Name, &found.Found) })
	}
	if err == unix.ENOTDIR {
		return unix.ENOENT
	}
	return err
}

// seenBy returns a thread's view. A guardfs inside a run reads the real policy.
func (vs *Views) seenBy(thread int32, name string) *view {
	c := vs.real.Identify(int(thread))
	defer c.Done()
	if name == policy.WorkspaceFile && isGuardfs(c) {
		return vs.bare
	}
	return vs.of(c)
}

func isGuardfs(c Caller) bool {
	theirs, _ := os.Stat("/proc/" + strconv.Itoa(c.PID) + "/exe")
	ours, _ := os.Stat("/proc/self/exe")
	return c.Identified() && c.Author.Program == "guardfs" || os.SameFile(theirs, ours)
}

// ShownID returns what a node with that identity goes by.
func (vs *Views) ShownID(n *Node, id filestate.ID) filestate.ID {
	if !IsHeld(n.ID()) {
		return id
	}
	return vs.holder(n.ID()).shownID(vs.path(n), id)
}

// heldOffset marks a place among the names that only a layer has. They come
// first, in the order of their hashes, so that each keeps its place.
const heldOffset = 1 << 63

// endOffset marks the end of a listing, and the bits below it number the listings. The kernel
// completes its cached listing when any reader meets the end at the offset that the cache has
// reached. With an end of its own, no reader can complete what another has just put there.
const endOffset = heldOffset | 1<<62

// ListingVaries reports whether a directory must be listed by List, and never cached.
func (vs *Views) ListingVaries(dir *Node, offset uint64) bool {
	_, s := vs.standing(dir, ".")
	return s.varies() || offset&heldOffset != 0
}

// List calls each for the entries that a thread sees after offset, until it returns false.
func (vs *Views) List(thread int32, dir *Node, offset uint64, size int, each func(fuse.DirEntry, filestate.ID) bool) error {
	if offset >= endOffset {
		return nil
	}
	v := vs.seenBy(thread, "")
	v.mu.Lock()
	defer v.mu.Unlock()
	// Each entry waits for the next, so that the last is known.
	var last fuse.DirEntry
	var lastID filestate.ID
	fits := true
	err := v.list(vs.path(dir), offset, size, func(entry fuse.DirEntry, id filestate.ID) bool {
		fits = last.Name == "" || each(last, lastID)
		last, lastID = entry, id
		return fits
	})
	if err == nil && fits && last.Name != "" {
		last.Off = endOffset | vs.listings.Add(1)
		each(last, lastID)
	}
	return err
}

func (v *view) list(dir string, offset uint64, size int, each func(fuse.DirEntry, filestate.ID) bool) error {
	isReal := v.realState(dir).IsDir()
	if offset == 0 || offset&heldOffset != 0 {
		if !v.listHeld(dir, isReal, offset, each) {
			return nil
		}
		offset = 0
	}
	if !isReal {
		return nil
	}
	return v.listReal(dir, offset, size, each)
}

// listReal lists the names that the real directory has, and the view too.
func (v *view) listReal(dir string, offset uint64, size int, each func(fuse.DirEntry, filestate.ID) bool) error {
	return within(v.all.real, dir, func(n *Node) error {
		return v.all.real.List(n, offset, size, func(in tree.Dir, entry fuse.DirEntry) bool {
			file, id := in.Join(entry.Name), in.Listed(entry.Ino)
			if v.covers(file) {
				state := v.heldState(file)
				if entry.Mode, id = state.Kind(), v.shownID(file, state.ID); !state.Exists() {
					return true
				}
			}
			return each(entry, id)
		})
	})
}

// listHeld lists the names that the real directory lacks, and reports whether it got to the end.
func (v *view) listHeld(dir string, isReal bool, offset uint64, each func(fuse.DirEntry, filestate.ID) bool) bool {
	names := v.layer.Children(dir)
	if !isReal {
		names = append(names, ".", "..")
	}
	entries := make([]fuse.DirEntry, len(names))
	for i, name := range names {
		entries[i] = fuse.DirEntry{Name: name, Off: heldOffset | xxh3.HashString(name)>>2}
	}
	slices.SortFunc(entries, func(a, b fuse.DirEntry) int { return cmp.Compare(a.Off, b.Off) })
	for _, entry := range entries {
		file := path.Join(dir, entry.Name)
		if entry.Off <= offset || isReal && v.realState(file).Exists() {
			continue
		}
		state := v.state(file)
		if entry.Mode = state.Kind(); state.Exists() && !each(entry, v.shownID(file, state.ID)) {
			return false
		}
	}
	return true
}

// isEmpty stops at the first name that it finds: git tries to remove a directory after each file in it.
func (v *view) isEmpty(dir string) (empty bool, err error) {
	if empty = true; v.realState(dir).IsDir() {
		err = v.listReal(dir, 0, 0, func(entry fuse.DirEntry, _ filestate.ID) bool {
			empty = entry.Name == "." || entry.Name == ".."
			return empty
		})
	}
	for name := range v.layer.EachChild(dir) {
		if !empty || v.state(path.Join(dir, name)).Exists() {
			return false, err
		}
	}
	return empty, err
}

// names returns what the view has in a directory.
func (v *view) names(dir string) (names []string, err error) {
	err = v.list(dir, 0, math.MaxInt, func(entry fuse.DirEntry, _ filestate.ID) bool {
		if entry.Name != "." && entry.Name != ".." {
			names = append(names, entry.Name)
		}
		return true
	})
	return names, err
}
