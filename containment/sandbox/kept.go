package sandbox

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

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

// keptOverlay waits for a cache's detached overlay. It is false if there is none.
type keptOverlay func() (tree int, ok bool)

// startKept starts to make the overlay of each step that is Kept, all at once,
// since each takes several changes on the disk. kept is a detached mount of the
// plan's KeptDir.
func (s *store) startKept(kept int, steps []step, sources []int) map[string]keptOverlay {
	at, err := s.newDir()
	if err != nil {
		return nil
	}
	defer unix.Close(at)
	// A cache that is missing outside has an empty lower layer.
	empty, err := s.newDir()
	// Before Linux 6.15 an overlay's layers must be mounted somewhere.
	if err != nil || attach(kept, at) != nil {
		return nil
	}
	overlays := map[string]keptOverlay{}
	for i, st := range steps {
		if !st.Kept {
			continue
		}
		overlay := sync.OnceValues(func() (int, bool) {
			dir := fmt.Sprintf("%s/%.10x", containment.ProcPath(kept), sha256.Sum256([]byte(st.Target)))
			return s.overlayOnDisk(dir, st, cmp.Or(sources[i], empty))
		})
		overlays[st.Target] = overlay
		go overlay()
	}
	return overlays
}

// volatileMark is what a volatile overlay leaves in the kernel's part of its work
// directory, to refuse the next mount.
const volatileMark = "incompat"

func (s *store) overlayOnDisk(dir string, st step, lower int) (tree int, ok bool) {
	if refresh(dir, st, lower) != nil {
		return -1, false
	}
	// Without volatile, each run would end by syncing the whole file system. With
	// index or xino, the real cache could not change between runs.
	tree, err := newOverlay(lower, dir+"/upper", dir+"/work", "volatile", "index=off", "xino=off")
	if err != nil {
		return -1, false
	}
	// An overlay that cannot write its work directory is read-only.
	var made unix.Statfs_t
	if unix.Fstatfs(tree, &made) != nil || made.Flags&unix.ST_RDONLY != 0 {
		unix.Close(tree)
		return -1, false
	}
	// The kernel makes this with mode 0, which would stop the user's rm -r and du.
	_ = os.Chmod(dir+"/work/work", 0o700)
	if work, err := unix.Open(dir+"/work/work", unix.O_PATH|unix.O_CLOEXEC, 0); err == nil {
		// The next start would have to wait for this. It finishes what fails here.
		s.tidying.Go(func() {
			defer unix.Close(work)
			_ = unix.Unlinkat(work, volatileMark+"/volatile/dirty", 0)
			_ = unix.Unlinkat(work, volatileMark+"/volatile", unix.AT_REMOVEDIR)
			_ = unix.Unlinkat(work, volatileMark, unix.AT_REMOVEDIR)
		})
	}
	return tree, true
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
	return errors.Join(os.MkdirAll(dir+"/upper", 0o700), os.MkdirAll(dir+"/work", 0o700), os.RemoveAll(dir+"/work/work/"+volatileMark),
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
