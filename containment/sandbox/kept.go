package sandbox

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// Kept is where changes to caches outlast the run. The zero Kept keeps nothing.
type Kept struct {
	Dir string // it exists, lies in a Hidden directory, and no other run is using it
	// Lock is what keeps other runs from Dir. The helper holds it too, since it
	// outlives a killed Run.
	Lock *os.File
}

// Each back end has its own part of Kept.Dir.
const keptOverlays, keptVariables = "overlays", "variables"

// part makes a directory in Dir, and returns its symlink-free path or "".
func (k Kept) part(h host, name string) string {
	if k.Dir == "" || os.MkdirAll(filepath.Join(k.Dir, name), 0o700) != nil {
		return ""
	}
	return h.locate(filepath.Join(k.Dir, name)).path
}

// markKept marks the caches, and says what in each must start afresh: protected
// paths, temp directories, and mountpoints, which an earlier run may have replaced.
func (l layout) markKept(a areas) {
	for _, cache := range a.caches {
		s := l[cache.path]
		if a.zoneOf(s, Namespaces) != ZoneCache {
			continue
		}
		s.Kept, s.Reset = true, nil
		if withinAny(a.protected, cache.path) || isAny(a.temp, cache.path) {
			s.Reset = []string{"."}
		}
		reset := func(path string) {
			if below(cache.path, path) {
				s.Reset = append(s.Reset, strings.TrimPrefix(path, cache.path+"/"))
			}
		}
		for target := range l {
			reset(target)
		}
		for _, p := range a.protected {
			for _, path := range append(slices.Clip(p.links), p.path) {
				reset(path)
			}
		}
		l[cache.path] = s
	}
}

// attachKept takes a detached mount of the kept directory. Before Linux 6.15 an
// overlay's layers must be mounted somewhere.
func (s *store) attachKept(tree int) {
	at, err := s.newDir()
	if err != nil {
		return
	}
	defer unix.Close(at)
	if unix.MoveMount(tree, "", at, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH) == nil {
		s.kept = containment.ProcPath(tree)
	}
}

// mountKept mounts a cache with its upper layer on the disk, and reports whether
// it could. A cache that is missing outside has an empty lower layer.
func (s *store) mountKept(st step, lower int) bool {
	if !st.Kept || s.kept == "" {
		return false
	}
	dir := fmt.Sprintf("%s/%.10x", s.kept, sha256.Sum256([]byte(st.Target)))
	upper, work := dir+"/upper", dir+"/work"
	err := refresh(dir, st, lower)
	if st.Op == opFresh && err == nil {
		if lower, err = s.newDir(); err != nil {
			return false
		}
		defer unix.Close(lower)
	}
	// Without volatile, each run would end by syncing the whole file system. With
	// index or xino, the real cache could not change between runs.
	if err != nil || mountOverlay(st.Target, lower, upper, work, "volatile", "index=off", "xino=off") != nil {
		return false
	}
	// The kernel makes these with mode 0, which would stop the user's rm -r and du.
	for _, made := range []string{"/work", "/work/incompat", "/work/incompat/volatile"} {
		_ = os.Chmod(work+made, 0o700)
	}
	// An overlay that cannot write its work directory is mounted read-only.
	var mounted unix.Statfs_t
	if unix.Statfs(st.Target, &mounted) == nil && mounted.Flags&unix.ST_RDONLY != 0 {
		return unix.Unmount(st.Target, unix.MNT_DETACH) != nil
	}
	return true
}

// refresh readies a cache's layers in dir for the next mount. Changes may refer
// to real files near them, so they go when those are cleaned out.
func refresh(dir string, st step, lower int) error {
	before, now := readOutline(dir+"/outline"), outline{}
	if st.Op == opOverlay && !slices.Contains(st.Reset, ".") {
		now = outlineOf(containment.ProcPath(lower), before)
	}
	for _, path := range append(now.cleanedSince(before), st.Reset...) {
		if err := resetPath(dir, filepath.Join("upper", path)); err != nil {
			return err
		}
	}
	// A volatile overlay leaves a mark in work, which refuses the next mount.
	return errors.Join(os.MkdirAll(dir+"/upper", 0o700), os.MkdirAll(dir+"/work", 0o700), os.RemoveAll(dir+"/work/work/incompat"),
		now.save(dir+"/outline", before))
}

// resetPath removes all that hides the lower layer at a path in the upper one.
func resetPath(at, path string) error {
	for name := range strings.SplitSeq(path, "/") {
		at += "/" + name
		info, err := os.Lstat(at)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		if _, err := unix.Lgetxattr(at, "user.overlay.opaque", nil); err == nil || !info.IsDir() {
			break
		}
	}
	return os.RemoveAll(at)
}
