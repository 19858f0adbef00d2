package workspace

import (
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/refusal"
)

// maxEntries is the largest directory that is listed.
const maxEntries = 100_000

// place is where a path leads: to an entry, or to names that are missing below
// the walker's directory.
type place struct {
	tree.Walker
	entry *tree.Entry
	path  string
}

// atPlace runs step on where a path leads. Nothing is locked, nor need be there.
func (r *request) atPlace(target string, step func(*place) error) error {
	return r.withPathsLocked(nil, func() error {
		// What follows a missing name is cleaned as text, and ".." there may lead
		// back to names that exist. So it is resolved again, until it stays.
		next := target
		for range tree.MaxSymlinks {
			at := place{Walker: r.w.tree.Walker()}
			var err error
			at.entry, err = at.Resolve(next)
			switch missing, isAbsent := errors.AsType[tree.Absent](err); {
			case isAbsent && missing.Path != next:
				at.Close()
				next = missing.Path
				continue
			case isAbsent:
				at.path = next
				err = step(&at)
			case err == nil:
				at.path = at.entry.Path()
				err = step(&at)
			}
			at.Close()
			return err
		}
		return unix.ELOOP
	})
}

// Resolve returns the path free of symlinks, and a key that its aliases share.
// The key is made from a name, since each write gives the file a new inode.
func (w *Workspace) Resolve(c Caller, target string) (resolved api.Resolved, err error) {
	r := w.byService(c)
	err = r.atPlace(target, func(at *place) (err error) {
		names := []string{at.path}
		if at.entry != nil && at.entry.Node.IsRegular() {
			if names, err = r.everyName(&at.entry.Stat, names); err != nil {
				return err
			}
		}
		key := xxh3.HashString128(path.Join(w.dir, slices.Min(names)))
		resolved = api.Resolved{Key: fmt.Sprintf("%x", key.Bytes()), Path: api.Path(at.path)}
		return nil
	})
	return resolved, refusal.Coded(target, err)
}

// everyName returns all the names that a file has inside the workspace.
func (r *request) everyName(st *unix.Stat_t, known []string) ([]string, error) {
	names := r.w.tree.KnownLinks(st, known)
	if len(names) < int(st.Nlink) && !r.Tried(tree.ScanForLinks) {
		return nil, r.w.tree.SeekLinks(&r.Attempt, st, known[0])
	}
	return names, nil
}

// Contains reports whether child leads to parent, or below it.
func (w *Workspace) Contains(c Caller, parent, child string) (bool, error) {
	var paths [2]string
	for i, target := range [...]string{parent, child} {
		r := w.byService(c)
		err := r.atPlace(target, func(at *place) error {
			paths[i] = at.path
			return nil
		})
		if err == tree.ErrOutside && i == 1 {
			return false, nil
		} else if err != nil {
			return false, refusal.Coded(target, err)
		}
	}
	return containment.Within(paths[0], paths[1]), nil
}

// Info describes what is at a path, if anything. It observes nothing.
func (w *Workspace) Info(c Caller, target string, follow bool) (info api.Info, err error) {
	r := w.byService(c)
	start, last := target, ""
	if dir, name := path.Split(target); !follow && name != "" && name != "." && name != ".." && target != w.dir {
		start, last = dir+".", name
	}
	err = r.atPlace(start, func(at *place) (err error) {
		info = api.Info{Path: api.Path(path.Join(at.path, last))}
		entry := at.entry
		if entry != nil && last != "" {
			dir := entry.AsDir()
			dir.Lock()
			entry, err = dir.EntryLocked(last)
			dir.Unlock()
			if err == nil {
				defer entry.Close()
			} else if err != unix.ENOENT {
				return err
			}
		}
		if entry == nil {
			return nil
		}
		return w.fillInfo(&info, entry)
	})
	return info, refusal.Coded(target, err)
}

func (w *Workspace) fillInfo(info *api.Info, entry *tree.Entry) error {
	s, err := w.files.LockEntry(entry)
	if err != nil {
		return err
	}
	defer w.files.Unlock(s)
	info.Exists, info.Type, info.Size = true, typeOf(s.Stat), s.Stat.Size
	info.Mode, info.Modified = s.Stat.Mode&0o7777, time.Unix(s.Stat.Mtim.Unix())
	switch info.Type {
	case api.Regular:
		info.Version = s.Token.Text()
	case api.Symlink:
		target, err := filestate.Readlink(s.FD)
		info.Target = api.Path(target)
		return err
	}
	return nil
}

func typeOf(st *unix.Stat_t) api.FileType {
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return api.Regular
	case unix.S_IFDIR:
		return api.Directory
	case unix.S_IFLNK:
		return api.Symlink
	}
	return api.Other
}

// Entries lists a directory, sorted by name. It observes nothing.
func (w *Workspace) Entries(c Caller, target string) ([]api.Entry, error) {
	r := w.byService(c)
	var dir tree.Dir
	err := r.atPlace(target, func(at *place) (err error) {
		switch {
		case at.entry == nil:
			return unix.ENOENT
		case !at.entry.Node.IsDir():
			return refusal.At(gate.NotDirectory, target, "is not a directory. Name a directory, or read the file.")
		}
		if err := r.spareState(at.path, false); err != nil {
			return err
		}
		dir, err = w.tree.OpenDir(at.entry.Node, unix.O_RDONLY)
		return err
	})
	if err != nil {
		return nil, refusal.Coded(target, err)
	}
	defer dir.Close()
	// The descriptor alone is used from here on, so no rename has to wait.
	var names []string
	err = dir.ListSome(0, math.MaxInt, func(entry fuse.DirEntry) bool {
		if entry.Name != "." && entry.Name != ".." {
			names = append(names, entry.Name)
		}
		return len(names) <= maxEntries
	})
	if len(names) > maxEntries {
		err = refusal.At(gate.TooLarge, target, fmt.Sprintf("has over %d entries. List it through the mount.", maxEntries))
	}
	slices.Sort(names)
	entries := make([]api.Entry, 0, len(names))
	for i := 0; i < len(names) && err == nil; i++ {
		var st unix.Stat_t
		if failed := unix.Fstatat(dir.FD, names[i], &st, unix.AT_SYMLINK_NOFOLLOW); failed == nil {
			entries = append(entries, api.Entry{Name: api.Path(names[i]), Type: typeOf(&st), Size: st.Size})
		} else if failed != unix.ENOENT {
			err = failed
		}
	}
	return entries, refusal.Coded(target, err)
}
