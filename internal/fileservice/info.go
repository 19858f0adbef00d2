package fileservice

import (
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
	"guardfs/internal/workspace"
)

// maxEntries is the largest directory that is listed.
const maxEntries = 100_000

// Resolve returns the path free of symlinks, and a key that its aliases share.
// The key is made from a name, since each write gives the file a new inode.
func (sv *Service) Resolve(c Caller, target string) (resolved api.Resolved, err error) {
	r := begin(sv.w, c, workspace.FromService)
	err = r.atPlace(target, func(at *place) (err error) {
		names := []string{at.path}
		if at.entry != nil && at.entry.Node.IsRegular() {
			if names, err = r.everyName(at.entry.Node.File(), &at.entry.Stat, names); err != nil {
				return err
			}
		}
		key := xxh3.HashString128(path.Join(sv.w.Dir(), slices.Min(names)))
		resolved = api.Resolved{Key: fmt.Sprintf("%x", key.Bytes()), Path: api.Path(at.path)}
		return nil
	})
	return resolved, refusal.Coded(target, err)
}

// everyName returns all the names that a file has inside the workspace.
func (r request) everyName(id filestate.ID, st *unix.Stat_t, known []string) ([]string, error) {
	names := r.w.Tree().KnownLinks(id, st, known)
	if len(names) < int(st.Nlink) && !r.Tried(tree.ScanForLinks) {
		return nil, r.w.Tree().SeekLinks(&r.Attempt, st, known[0])
	}
	return names, nil
}

// Contains reports whether child leads to parent, or below it.
func (sv *Service) Contains(c Caller, parent, child string) (bool, error) {
	var paths [2]string
	for i, target := range [...]string{parent, child} {
		r := begin(sv.w, c, workspace.FromService)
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
func (sv *Service) Info(c Caller, target string, follow bool) (info api.Info, err error) {
	if held, file := sv.at(c, target); held != sv {
		return held.Info(c, file, follow)
	}
	r := begin(sv.w, c, workspace.FromService)
	start, last := target, ""
	if dir, name := path.Split(target); !follow && name != "" && name != "." && name != ".." && target != sv.w.Dir() {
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
		return sv.fillInfo(&info, entry)
	})
	return info, refusal.Coded(target, err)
}

func (sv *Service) fillInfo(info *api.Info, entry *tree.Entry) error {
	s, err := sv.w.Files().LockEntry(entry)
	if err != nil {
		return err
	}
	defer sv.w.Files().Unlock(s)
	info.Exists, info.Type, info.Size = true, typeOf(s.Stat.Mode), s.Stat.Size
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

// typeOf is the socket's word for a kind of file, which has none for a FIFO.
func typeOf(mode uint32) api.FileType {
	if kind := (filestate.State{Mode: mode}).Type(); kind != api.FIFO {
		return kind
	}
	return api.Other
}

// Entries lists a directory, sorted by name. It observes nothing.
func (sv *Service) Entries(c Caller, target string) ([]api.Entry, error) {
	if entries, err := sv.heldEntries(c, target); entries != nil || err != nil {
		return entries, refusal.Coded(target, err)
	}
	sv, target = sv.at(c, target)
	r := begin(sv.w, c, workspace.FromService)
	var dir tree.Dir
	err := r.atPlace(target, func(at *place) (err error) {
		switch {
		case at.entry == nil:
			return unix.ENOENT
		case !at.entry.Node.IsDir():
			return refusal.At(gate.NotDirectory, target, "is not a directory. Name a directory, or read the file.")
		}
		if err := r.SpareState(at.path, false); err != nil {
			return err
		}
		dir, err = sv.w.Tree().OpenDir(at.entry.Node, unix.O_RDONLY)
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
			entries = append(entries, api.Entry{Name: api.Path(names[i]), Type: typeOf(st.Mode), Size: st.Size})
		} else if failed != unix.ENOENT {
			err = failed
		}
	}
	return entries, refusal.Coded(target, err)
}
