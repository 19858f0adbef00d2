package draft

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/replace"
	"guardfs/internal/disk/tree"
)

// Opener opens a regular file.
type Opener func() (*os.File, error)

// Change is one path at which one side differs from the base, and from the other side.
type Change struct {
	replace.Change
	// Conflict says why it cannot be made as it is, and continues a sentence about the path.
	Conflict string
	// Mergeable is set if only the content is in conflict, and that of the base is at hand.
	Mergeable bool
	// Open opens the wanted file.
	Open Opener

	base     base
	openBase Opener
}

// Base returns what both sides started from.
func (c Change) Base() filestate.State { return c.base.side }

// OpenBase opens that file.
func (c Change) OpenBase() (*os.File, error) {
	if c.openBase == nil {
		return nil, errNotKept
	}
	return c.openBase()
}

// RemovedByBoth reports a source file that neither side has any more. It changes nothing, but a merge must know of it: one side may have moved it.
func (c Change) RemovedByBoth() bool {
	return c.base.inLayer && c.base.IsFile() && c.SameContent && !c.Want.Exists()
}

// Built reports whether a build tool made the change, to a path that shows through.
func (c Change) Built() bool { return c.base.built }

// FromFile returns a change that puts a file of guardfs's own at a path.
func FromFile(file string, found, want filestate.State, source string) Change {
	return Change{Change: replace.Change{Path: file, Found: found, Want: want}, Open: func() (*os.File, error) { return os.Open(source) }}
}

// FromBase returns a change that puts a source in the draft back as it is in the base.
func (d *Draft) FromBase(file string) Change { return copying(d.base, d.view, file) }

// Across returns a change that makes the real path like the draft's, or with toDraft the draft's like the real one.
func (d *Draft) Across(file string, toDraft bool) Change {
	if toDraft {
		return copying(d.real, d.view, file)
	}
	return copying(d.view, d.real, file)
}

func copying(from, to *containment.Root, file string) Change {
	c := Change{Change: replace.Change{Path: file}, Open: opener(from, file)}
	c.Want, _ = look(from, file)
	c.Found, _ = look(to, file)
	return c
}

// With returns the change with another result: a file with that content, or a symlink to it.
func (c Change) With(mode uint32, content []byte) Change {
	like := cmp.Or(c.Found, c.Want)
	c.Want = side{Mode: mode, UID: like.UID, GID: like.GID, Stamp: filestate.Stamp{Size: int64(len(content))}}
	if c.Want.Kind() == unix.S_IFLNK {
		c.Want.Target = string(content)
	}
	c.Conflict, c.SameContent, c.Open = "", false, func() (*os.File, error) { return inMemory(content) }
	return c
}

// flow takes one side's changes to the other.
type flow struct {
	*Draft
	from, to *containment.Root
}

// Changes lists the draft's changes by path. A time or an extended attribute alone is
// no change, and neither is a socket or a device. Of the git directories that the draft
// began with, it has only the settings, the hooks, and new submodules and worktrees. If a
// path cannot be read, it returns the rest along with the error.
func (d *Draft) Changes() ([]Change, error) {
	files := map[string]bool{".": true}
	add := func(file string, _ fuse.DirEntry) bool {
		_, name, inGit := d.InGitDir(file)
		if inGit && !isPlainInGit(name) {
			return name == "" || name == "info"
		}
		files[file] = true
		return true
	}
	unlisted := tree.Walk(d.upper, ".", func(file string, entry fuse.DirEntry) bool {
		enter := add(file, entry)
		if was, _ := look(d.base, file); enter && was.IsDir() && (entry.Mode != unix.S_IFDIR || isOpaque(d.upper, file)) {
			_ = tree.Walk(d.base, file, add) // it could be read when it was copied
		}
		return enter
	})
	for _, file := range d.notedPaths() {
		add(file, fuse.DirEntry{})
	}
	changes, failed := flow{d, d.upper, d.real}.list(slices.Sorted(maps.Keys(files)))
	// A live run may have just removed a directory.
	if unlisted != nil && !filestate.Missing(unlisted) {
		failed = cmp.Or(failed, fmt.Errorf("part of the draft cannot be listed (%w). Retry", unlisted))
	}
	return changes, failed
}

// isPlainInGit reports whether a name in a git directory is no part of the repository's state.
func isPlainInGit(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	return name == "config" || name == "info/exclude" || top == "hooks" || top == "modules" || top == "worktrees"
}

// notedPaths returns those that no longer show through.
func (d *Draft) notedPaths() []string {
	d.mu.Lock()
	files := slices.Collect(maps.Keys(d.bases))
	d.mu.Unlock()
	return slices.DeleteFunc(files, func(file string) bool { return !d.conceals(file) })
}

// list compares the paths, which are in order.
func (f flow) list(files []string) (changes []Change, failed error) {
	conflicts := map[string]string{} // of the directories that are to be made
	var makeDir func(dir string) (conflict string)
	makeDir = func(dir string) string {
		const replaced = "lies in a directory that has been replaced"
		now, _ := look(f.to, dir)
		switch conflict, made := conflicts[dir]; {
		case conflict != "" || !made && now.Exists() && !now.IsDir():
			return replaced
		case made || now.IsDir():
			return ""
		}
		if conflicts[dir] = makeDir(path.Dir(dir)); conflicts[dir] == "" {
			want, _ := look(f.from, dir)
			changes = append(changes, Change{Change: replace.Change{Path: dir, Want: want}})
		}
		return conflicts[dir]
	}
	for _, file := range files {
		c, changed, err := f.compare(file)
		if failed = cmp.Or(failed, err); !changed {
			continue
		}
		if reason := f.obstacle(c, files, makeDir); reason != "" {
			c.Conflict, c.Mergeable = reason, false
		}
		if c.Want.IsDir() && (!c.Found.IsDir() || c.Conflict != "") {
			conflicts[file] = c.Conflict
		}
		changes = append(changes, c)
	}
	return changes, failed
}

// obstacle returns a conflict that lies in another path, or "".
func (f flow) obstacle(c Change, files []string, makeDir func(string) string) (conflict string) {
	switch {
	case c.SameContent:
	case !c.Found.Exists() && c.Conflict == "":
		conflict = makeDir(path.Dir(c.Path))
	case c.Found.IsDir() && c.Want.Exists() && !c.Want.IsDir():
		_ = tree.Walk(f.to, c.Path, func(file string, _ fuse.DirEntry) bool {
			if _, listed := slices.BinarySearch(files, file); !listed || !f.baseOf(file).Exists() {
				conflict = "is a directory with new files in it, and would be replaced"
			}
			return true
		})
	}
	if conflict == "" && !c.SameContent && f.to == f.real {
		return f.splitDatabase(c)
	}
	return conflict
}

func (d *Draft) unreadable(file string, err error) error {
	return fmt.Errorf("%s cannot be read in the draft (%w). Open it up with: guardfs run --draft %s -- chmod u+rX %[1]s", api.Path(file), err, d.Name)
}

// compare judges one path.
func (f flow) compare(file string) (c Change, changed bool, err error) {
	want, err := look(f.from, file)
	needs := map[uint32]uint32{unix.S_IFREG: unix.S_IRUSR, unix.S_IFDIR: unix.S_IRUSR | unix.S_IXUSR}[want.Kind()]
	if want.Mode&needs != needs && os.Geteuid() != 0 {
		err = unix.EACCES
	}
	now, unseen := look(f.to, file)
	b := f.baseOf(file, want, now)
	if err == nil && (b.Sum.Known() && mayEqual(want, b.side) || mayEqual(now, want)) {
		err = hash(&want, f.from, file)
	}
	if err != nil {
		return c, false, f.unreadable(file, err)
	} else if want.IsSpecial() && b.IsSpecial() {
		return c, false, nil
	} else if want.IsSpecial() {
		want = side{} // only what it took the place of goes
	}
	if sameContent(want, b.side) && want.SameRights(b.side) {
		return c, false, nil
	}
	if mayEqual(now, want) || b.Sum.Known() && mayEqual(now, b.side) {
		_ = hash(&now, f.to, file) // one that cannot be read is like no other
	}
	// What one side left as it was, the other decides.
	if want.Kind() == now.Kind() && (want.SameRights(b.side) || want.IsDir() && !b.IsDir()) {
		want.Mode, want.UID, want.GID = now.Mode, now.UID, now.GID
	} else if want.Kind() == now.Kind() && want.Kind() == b.Kind() {
		flipped := want.Mode ^ b.Mode
		if want.Mode = want.Mode&flipped | now.Mode&^flipped; want.UID == b.UID && want.GID == b.GID {
			want.UID, want.GID = now.UID, now.GID
		}
	}
	c = Change{Change: replace.Change{Path: file, Found: now, Want: want}, Open: opener(f.from, file), base: b}
	c.SameContent, c.Conflict = sameContent(want, now), b.conflict(now)
	if b.IsFile() {
		c.openBase = f.opener(file, b)
	}
	if c.SameContent {
		c.Conflict = ""
	} else if c.Conflict == "" && !want.Exists() && b.inLayer && now.IsFile() && (now.Mode^b.Mode)&unix.S_IXUSR != 0 {
		c.Conflict = changedInReal // the new mode may have to follow a move
	}
	c.Mergeable = c.Conflict != "" && !b.blind && (!b.IsFile() || c.openBase != nil) &&
		!slices.ContainsFunc([]side{b.side, want, now}, func(s side) bool { return s.Exists() && !s.IsFile() && s.Kind() != unix.S_IFLNK })
	if unseen != nil {
		c.SameContent, c.Mergeable, c.Conflict = false, false, "cannot be looked at in the real directory: "+unseen.Error()
	}
	changed = !c.SameContent || !want.SameRights(now) || c.RemovedByBoth()
	// A chmod would reach the file's other names, even outside the workspace.
	c.SameContent = c.SameContent && (!now.IsFile() || now.Links < 2)
	return c, changed, nil
}

// Copies lists the sources of which the draft has its own copy, changed or not.
func (d *Draft) Copies() (files []string) {
	_ = tree.Walk(d.upper, ".", func(file string, entry fuse.DirEntry) bool { // Changes has reported that
		if entry.Mode == unix.S_IFREG && has(d.base, file) {
			files = append(files, file)
		}
		return entry.Name != ".git" && has(d.base, file)
	})
	return files
}
