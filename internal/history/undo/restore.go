package undo

import (
	"errors"
	"maps"
	"path"
	"slices"

	"github.com/hanwen/go-fuse/v2/fuse"

	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/replace"
	"guardfs/internal/disk/tree"
	"guardfs/internal/history/journal"
)

// Restore plans to bring back a version of a file, or for "" what its last change
// replaced. For a directory it is what the latest session to remove something
// there removed.
func Restore(b *journal.Reader, ws Workspace, file string, version api.KeptVersion) (Plan, error) {
	latest := findVersion(&Outside{Reader: b, Root: ws.Root}, file, version)
	switch {
	case latest == nil && version != "":
		return Plan{}, notFound("the history has no version %s of %s. See: guardfs log %s", string(version), file, file)
	case latest == nil:
		return Plan{}, notFound("the history has nothing earlier of %s. See: guardfs log", file)
	}
	r := restorer{Reader: b, Workspace: ws, Plan: Plan{Session: latest.Session}, dirs: map[string]error{".": nil}, linked: map[content]string{}}
	if r.Session == "" {
		r.Session = OutsideSession
	}
	if latest.Op == journal.Snapshot || latest.Path == file && !latest.Before.IsDir() {
		r.restore(file, latest, true)
		return r.Plan, nil
	}
	images := map[string]*journal.Record{latest.Path: latest}
	for _, removal := range b.Matching(journal.PathKey(file), 0, func(other *journal.Record) bool {
		return other.ID <= latest.ID && other.Session == latest.Session && other.Op == journal.Remove && covers(file, other.Path)
	}) {
		images[removal.Path] = removal
	}
	for _, below := range slices.Sorted(maps.Keys(images)) {
		r.restore(below, images[below], false)
	}
	slices.Reverse(r.modes)
	r.Changes = append(r.Changes, r.modes...)
	return r.Plan, nil
}

// OutsideSession is the name under which changes outside the mount are shown.
const OutsideSession = "outside"

func findVersion(o *Outside, file string, version api.KeptVersion) *journal.Record {
	if version != "" {
		named := func(r *journal.Record) bool { return Restorable(r) && VersionOf(r) == version }
		if r := o.Latest(journal.PathKey(file), func(r *journal.Record) bool { return r.Path == file && named(r) }); r != nil {
			return r
		}
		// A snapshot is listed under the name that the file had last.
		return o.Latest(journal.Anything, func(r *journal.Record) bool { return r.Op == journal.Snapshot && named(r) })
	}
	latest := o.Latest(journal.PathKey(file), func(r *journal.Record) bool {
		return r.Path == file && (r.Destroys() || r.Op == journal.Snapshot && r.Session == "") || r.Op == journal.Remove && covers(file, r.Path)
	})
	snapshot := o.Latest(journal.PathKey(file), func(r *journal.Record) bool { return r.Path == file && r.Op == journal.Snapshot })
	// It may have come there with a directory.
	if moved := o.LastMoveOnto(file); moved != nil && (snapshot == nil || snapshot.ID < moved.ID) {
		snapshot = o.Latest(journal.Anything, func(r *journal.Record) bool {
			if r.Op != journal.Snapshot || path.Base(r.Path) != path.Base(file) {
				return false
			}
			change, changed := o.Change(r)
			return changed && change.Path == file
		})
	}
	if snapshot != nil && (latest == nil || snapshot.ID > latest.ID) {
		if change, changed := o.Change(snapshot); changed && change.Path == file {
			return snapshot
		}
	}
	return latest
}

// restorer plans a restore.
type restorer struct {
	*journal.Reader
	Workspace
	Plan
	// dirs has the directories that are there or planned, or why one cannot be.
	dirs  map[string]error
	modes []replace.Change
	// linked has the first name of each file that had several.
	linked map[content]string
}

// content is one inode at one time.
type content struct {
	filestate.ID
	filestate.Stamp
}

// restore plans for one path. Without overwrite, what is there stays.
func (r *restorer) restore(file string, image *journal.Record, overwrite bool) {
	was := image.Before.State
	now, err := filestate.Look(r.Root, file)
	found := &sighting{State: now, live: file}
	switch {
	case err != nil:
	case now.Exists() && !overwrite:
		return
	case now.IsDir():
		err = errors.New("a directory is there now")
	default:
		if err = inUse(r.Root, found, func(string) (_, _ bool) { return }); err == nil {
			err = r.provide(path.Dir(file))
		}
	}
	if err != nil {
		r.Left = append(r.Left, Skipped(file, was.Type(), err))
		return
	}
	c := replace.Change{Path: file, Found: found.expected(), Want: was}
	switch {
	case was.IsDir():
		if c.Want.Mode |= replace.OwnerAll; c.Want != was {
			r.modes = append(r.modes, replace.Change{Path: file, Found: c.Want, Want: was, SameContent: true})
		}
		r.dirs[file] = nil
	case !was.IsFile():
	case r.linked[content{was.ID, was.Stamp}] != "":
		c.LinkTo = r.linked[content{was.ID, was.Stamp}]
	default:
		c.Content = contentOf(r.Reader, image, journal.Live{Root: r.Root, Path: file})
		r.linked[content{was.ID, was.Stamp}] = file
	}
	if r.Changes = append(r.Changes, c); was.IsFile() && now.IsFile() && now.Links > 1 && r.continues(file, was, now) {
		r.relink(c)
	}
}

// continues reports whether the file at a path is the one that was there, or what
// guardfs put in its place under all its names.
func (r *restorer) continues(file string, was, now filestate.State) bool {
	made := r.Latest(journal.PathKey(file), func(other *journal.Record) bool { return other.Op == journal.Create && other.Path == file })
	return now.SameInode(was) || was.Links > 1 && made != nil && made.Program == journal.OwnProgram && made.After.SameInode(now)
}

// relink gives a file's other names the restored content too.
func (r *restorer) relink(c replace.Change) {
	_ = tree.Walk(r.Root, ".", func(file string, entry fuse.DirEntry) bool {
		if entry.Ino == c.Found.Ino && file != c.Path {
			if now, _ := filestate.Look(r.Root, file); now.ID == c.Found.ID {
				r.Changes = append(r.Changes, replace.Change{Path: file, Found: c.Found, Want: c.Want, LinkTo: c.Path})
			}
		}
		return true
	}) // what cannot be listed cannot be changed either
}

// provide plans to make a directory, and those above it, if they are missing.
func (r *restorer) provide(dir string) error {
	err, known := r.dirs[dir]
	if known {
		return err
	}
	switch now, unseen := filestate.Look(r.Root, dir); {
	case unseen != nil || now.IsDir():
		err = unseen
	case now.Exists():
		err = errors.New("a symlink or a file is where its directory was")
	default:
		if err = r.provide(path.Dir(dir)); err == nil {
			r.Changes = append(r.Changes, replace.Change{Path: dir, Want: plainDirectory()})
		}
	}
	r.dirs[dir] = err
	return err
}
