package draft

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/replace"
	"guardfs/internal/disk/tree"
	"guardfs/internal/draft/snapshot"
	"guardfs/internal/rules/classify"
)

const opaqueMark = "user.overlay.opaque"

// makeOpaque keeps the layers below from showing through a directory.
func makeOpaque(layer *containment.Root, dir string) error {
	return within(layer, dir, func(fd int) error {
		defer replace.OpenUp(fd)()
		return unix.Setxattr(containment.ProcPath(fd), opaqueMark, []byte("y"), 0)
	})
}

func isOpaque(layer *containment.Root, dir string) bool {
	var mark [1]byte
	return within(layer, dir, func(fd int) error {
		_, err := unix.Getxattr(containment.ProcPath(fd), opaqueMark, mark[:])
		return err
	}) == nil && mark[0] == 'y'
}

// has reports whether a layer has its own say on a path, if only that nothing is there.
func has(layer *containment.Root, file string) bool {
	fd, err := layer.Open(file, unix.O_PATH)
	if err == nil {
		unix.Close(fd)
	}
	return err != unix.ENOENT
}

// Covers reports whether the draft has changed a path.
func (d *Draft) Covers(file string) bool { return has(d.upper, file) }

// Owns reports whether the real directory has no say on what is at a path.
func (d *Draft) Owns(file string) bool {
	if _, _, inGit := d.InGitDir(file); inGit && !d.InMemory() {
		return true
	} else if has(d.base, file) {
		return true
	}
	own, _ := look(d.upper, file)
	return !own.IsDir() && d.Covers(file)
}

// InGitDir returns the innermost of the draft's first repositories in whose git directory a path is, and its name there.
func (d *Draft) InGitDir(file string) (in Repo, name string, found bool) {
	if classify.InGit(file) {
		for _, repo := range slices.Backward(d.Repos()) {
			if containment.Within(string(repo.GitDir), file) {
				return repo, strings.TrimPrefix(file[len(repo.GitDir):], "/"), true
			}
		}
	}
	return in, "", false
}

func (d *Draft) isSource(classes *classify.Classifier, file string, isDir bool) bool {
	if _, name, inGit := d.InGitDir(file); inGit {
		return name != "objects" && name != "lfs" // in memory, the base may lack these
	}
	return classes.IsSource(file, isDir)
}

// isSourceDir reports whether a real directory may gain a source that would show through.
func (d *Draft) isSourceDir(dir string) bool {
	if known, ok := d.sourceDirs.Load(dir); ok || dir == "." {
		return known == true || dir == "."
	}
	_, _, inGit := d.InGitDir(dir)
	base, _ := look(d.base, dir)
	is := (!inGit || d.InMemory()) && (base.IsDir() || !has(d.base, dir) && d.isSourceDir(path.Dir(dir)) && d.isSource(d.sources, dir, true))
	d.sourceDirs.Store(dir, is)
	return is
}

// Hides reports whether a path is a source that the real directory has gained, and keeps it from showing.
func (d *Draft) Hides(file string) bool {
	if !d.isSourceDir(path.Dir(file)) {
		return false
	}
	var base unix.Stat_t
	if err := d.base.Lstat(file, &base); err != unix.ENOENT {
		return base.Mode == unix.S_IFCHR && !d.Covers(file)
	}
	now, _ := look(d.real, file)
	if !now.Exists() || d.Covers(file) || !d.isSource(d.sources, file, now.IsDir()) {
		return false
	}
	// What could not have been copied shows through.
	if within(d.real, path.Dir(file), func(dir int) error {
		if !snapshot.CanCopy(dir, path.Base(file), now.Kind()) {
			return unix.EACCES
		}
		return nil
	}) != nil {
		return false
	}
	d.cutOff(file)
	return true
}

// cutOff puts a whiteout in the base, as far up as that lacks the path.
func (d *Draft) cutOff(file string) {
	if within(d.base, path.Dir(file), func(dir int) error {
		defer replace.OpenUp(dir)()
		_ = unix.Mknodat(dir, path.Base(file), unix.S_IFCHR, 0) // or else it is still left out of each answer
		return nil
	}) == unix.ENOENT {
		d.cutOff(path.Dir(file))
		return
	}
	d.Refresh(nil)
}

// hideAt comes before a change of a path, which must meet no such source there or in it.
func (d *Draft) hideAt(file string) {
	if !d.isSourceDir(path.Dir(file)) || d.Hides(file) {
		return
	} else if now, _ := look(d.real, file); now.IsDir() && d.isSourceDir(file) {
		_ = tree.Walk(d.real, file, func(below string, _ fuse.DirEntry) bool { // what cannot be listed shows through
			d.Hides(below)
			return false
		})
	}
}

// age is how much older than it is a later file looks.
const age = 40 * 365 * 24 * 3600

// ShownTime returns the time that a regular file is to show. One that shows through, and is
// newer than the base, may have been built from other sources. It looks old, so a build makes it again.
func (d *Draft) ShownTime(mtime unix.Timespec, file func() string) unix.Timespec {
	if mtime.Nano() > d.Based().UnixNano() {
		var now unix.Stat_t
		if name := file(); d.real.Lstat(name, &now) == nil && now.Mtim == mtime && !d.Owns(name) && !classify.InGit(name) {
			mtime.Sec -= age
		}
	}
	return mtime
}

// Refresh makes the overlay forget what it has looked up, apart from what is
// open. Changed has the paths known to have changed in the real directory.
func (d *Draft) Refresh(changed map[string]bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for id, pin := range d.pins {
		// A pin would keep the old directories above it in view.
		for above := pin.path; len(changed) > 0 && above != "."; above = path.Dir(above) {
			if changed[above] {
				d.unpinLocked(id)
				break
			}
		}
	}
	d.refreshed = time.Now()
	// A reconfiguration that changes nothing still drops the unused dentries.
	_ = unix.FsconfigReconfigure(d.overlay[viewTap]) // if it fails, old bases give conflicts
}

// RefreshSince is Refresh, unless there has been one since that time.
func (d *Draft) RefreshSince(change time.Time) {
	d.mu.Lock()
	old := d.refreshed.Before(change.Add(clockTick))
	d.mu.Unlock()
	if old {
		d.Refresh(nil)
	}
}

// clockTick is the most that a file's times lag behind the clock.
const clockTick = 10 * time.Millisecond
