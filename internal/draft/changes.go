package draft

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/replace"
	"guardfs/internal/disk/tree"
	"guardfs/internal/gitrepo"
)

// Change is one path at which the draft differs from its base, and from the
// real directory.
type Change struct {
	replace.Change
	// Conflict says why it cannot land, and continues a sentence about the path.
	Conflict string

	base base
}

// Changes lists the draft's changes by path. A time or an extended attribute
// alone is no change, and neither is a socket or a device. If a path cannot be
// read, it returns the rest along with the error.
func (d *Draft) Changes() (changes []Change, failed error) {
	bases := map[string]base{}
	d.mu.Lock()
	for file, b := range d.bases {
		bases[file] = *b
	}
	d.mu.Unlock()
	maps.DeleteFunc(bases, func(file string, _ base) bool { return !d.conceals(file) })
	unlisted := tree.Walk(d.upper, ".", func(file string, _ fuse.DirEntry) bool {
		if _, ok := bases[file]; !ok {
			bases[file] = base{}
		}
		return true
	})

	conflicts := map[string]string{} // of the directories that are to be made
	for _, file := range slices.Sorted(maps.Keys(bases)) {
		c, changed, err := d.compare(file, bases[file])
		if failed = cmp.Or(failed, err); !changed {
			continue
		}
		if c.Conflict == "" && !c.SameContent {
			c.Conflict = cmp.Or(d.lockedByGit(c), d.splitDatabase(c, bases))
		}
		if c.Want.Exists() && c.Found.Mode == 0 {
			above, made := conflicts[path.Dir(file)]
			if !made && !hasDir(d.real, path.Dir(file)) || above != "" {
				c.Conflict = cmp.Or(c.Conflict, "lies in a directory that has been removed or replaced")
			}
		}
		if c.Want.IsDir() {
			conflicts[file] = c.Conflict
		}
		if changes = append(changes, c); c.Conflict == "" && c.base.IsDir() && !c.Want.IsDir() {
			changes = append(changes, d.newcomers(file, bases)...)
		}
	}
	// A live run may have just removed a directory.
	if unlisted != nil && !filestate.Missing(unlisted) {
		failed = cmp.Or(failed, fmt.Errorf("part of the draft cannot be listed (%w). Retry", unlisted))
	}
	return changes, failed
}

func hasDir(root *containment.Root, dir string) bool {
	now, _ := look(root, dir)
	return now.IsDir()
}

func (d *Draft) unreadable(file string, err error) error {
	return fmt.Errorf("%s cannot be read in the draft (%w). Open it up with: guardfs run --draft %s -- chmod u+rX %[1]s", api.Path(file), err, d.Name)
}

// compare judges one path.
func (d *Draft) compare(file string, b base) (c Change, changed bool, err error) {
	want, err := d.own(file, b)
	if err != nil || want.IsSpecial() && b.IsSpecial() {
		return c, false, err
	} else if want.IsSpecial() {
		want = side{} // only what it took the place of goes
	}
	now, unseen := look(d.real, file)
	// One side's git gc cannot know which objects the other side has come to need.
	if store := gitrepo.ObjectStore(file); store != "" && !want.Exists() && hasDir(d.view, store) {
		return c, false, nil
	} else if store != "" && !now.Exists() {
		b = base{}
	}
	if sameContent(want, b.side) && want.SameRights(b.side) {
		return c, false, nil
	}
	if mayEqual(now, want, file) {
		if err := hash(&want, d.upper, file); err != nil {
			return c, false, d.unreadable(file, err)
		}
	}
	if mayEqual(now, want, file) || b.Sum.Known() && mayEqual(now, b.side, file) {
		_ = hash(&now, d.real, file) // one that cannot be read is like no other
	}
	// What the draft left as it was, the real directory decides.
	if want.Kind() == now.Kind() && (want.SameRights(b.side) || want.IsDir() && !b.IsDir()) {
		want.Mode, want.UID, want.GID = now.Mode, now.UID, now.GID
	} else if want.Kind() == now.Kind() && want.Kind() == b.Kind() {
		flipped := want.Mode ^ b.Mode
		want.Mode = want.Mode&flipped | now.Mode&^flipped
	}
	c = Change{Change: replace.Change{Path: file, Found: now, Want: want}, base: b}
	c.SameContent, c.Conflict = sameContent(want, now), b.conflict(now)
	if unseen != nil {
		c.SameContent, c.Conflict = false, "cannot be looked at in the real directory: "+unseen.Error()
	}
	changed = !c.SameContent || !want.SameRights(now)
	// A chmod would reach the file's other names, even outside the workspace.
	c.SameContent = c.SameContent && (!now.IsFile() || now.Links < 2)
	return c, changed, nil
}

// own returns what the draft has at a path that it covers, ready to be compared with the base.
func (d *Draft) own(file string, b base) (side, error) {
	want, err := look(d.upper, file)
	needs := map[uint32]uint32{unix.S_IFREG: unix.S_IRUSR, unix.S_IFDIR: unix.S_IRUSR | unix.S_IXUSR}[want.Kind()]
	if want.Mode&needs != needs && os.Geteuid() != 0 {
		err = unix.EACCES
	} else if err == nil && b.Sum.Known() && mayEqual(want, b.side, file) {
		err = hash(&want, d.upper, file)
	}
	if err != nil {
		return want, d.unreadable(file, err)
	}
	return want, nil
}

// conflict says how the real path differs from the base, or returns "".
func (b base) conflict(now side) string {
	sameStamp := now.IsFile() && b.IsFile() && now.Size == b.Size && now.Mtime == b.Mtime && now.Ctime == b.Ctime
	switch same := sameContent(now, b.side) || sameStamp && (!b.Sum.Known() || !now.Sum.Known()); {
	case same && b.blind:
		return "was changed after the draft began, and the draft replaced it unread"
	case same:
		return ""
	case !b.Exists():
		return "has been created in the real directory too"
	case !now.Exists():
		return "has been removed from the real directory"
	}
	return "has been changed in the real directory"
}

// newcomers returns a conflict for each name that a directory has gained, and
// that removing it would destroy.
func (d *Draft) newcomers(dir string, bases map[string]base) (found []Change) {
	_ = tree.Walk(d.real, dir, func(file string, _ fuse.DirEntry) bool {
		if !bases[file].Exists() {
			now, _ := look(d.real, file)
			found = append(found, Change{Change: replace.Change{Path: file, Found: now}, Conflict: "is new, in a directory that the draft removes"})
		}
		return false
	})
	return found
}

// Open opens the draft's file at a changed path.
func (d *Draft) Open(file string) (*os.File, error) {
	f, err := d.upper.OpenFile(file)
	if err != nil {
		return nil, d.unreadable(file, err)
	}
	return f, nil
}
