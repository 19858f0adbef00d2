package undo

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/replace"
	"guardfs/internal/disk/tree"
	"guardfs/internal/history/journal"
)

// OutsideSession is the name under which changes outside the mount are shown.
const OutsideSession = "outside"

// removalTime is how long after its record a removal may set its directory's time,
// by which a removal outside is dated.
const removalTime = journal.ID(100 * time.Millisecond)

var errNoPlace = errors.New("a symlink or a file is where its directory was")

// Restoration is the plan of a restore. Its Session is "" if the versions are of several origins.
type Restoration struct {
	Plan
	// AsLeft is set if the versions are what Session left, and not what it found.
	AsLeft bool
	// Images has the record that each path is restored from.
	Images map[string]*journal.Record
}

// Restore plans to bring back a version of a file, or for "" what its last change
// replaced. For a directory it is the sessions' work there that was lost outside,
// and what the latest session to remove something there removed, unless that was earlier.
func Restore(b *journal.Reader, ws Workspace, file string, version api.KeptVersion) (Restoration, error) {
	o := &Outside{Reader: b, Root: ws.Root}
	r := restorer{Reader: b, Workspace: ws, dirs: map[string]error{".": nil}, linked: map[content]string{}}
	latest := findVersion(o, file, version)
	switch {
	case latest == nil && version != "":
		return Restoration{}, notFound("the history has no version %s of %s. See: guardfs log %s", string(version), file, file)
	case latest != nil && (latest.Op == journal.Snapshot || latest.Path == file && !latest.Before.IsDir()):
		r.Images = map[string]*journal.Record{file: latest}
	case version != "":
		r.Images = removedWith(b, file, latest)
	default:
		r.Images = lostBelow(o, file, latest)
	}
	if len(r.Images) == 0 {
		return Restoration{}, notFound("the history has nothing earlier of %s. See: guardfs log", file)
	}
	for i, below := range slices.Sorted(maps.Keys(r.Images)) {
		image := r.Images[below]
		session, asLeft := cmp.Or(image.Session, OutsideSession), image.Op == journal.Snapshot
		if i == 0 {
			r.Session, r.AsLeft = session, asLeft
		} else if r.Session != session || r.AsLeft != asLeft {
			r.Session, r.AsLeft = "", false
		}
		r.restore(below, image, asLeft || below == file && !image.Before.IsDir())
	}
	slices.Reverse(r.modes)
	r.Changes = append(r.Changes, r.modes...)
	return r.Restoration, nil
}

func findVersion(o *Outside, file string, version api.KeptVersion) *journal.Record {
	if version != "" {
		named := func(r *journal.Record) bool { return Restorable(r) && VersionOf(r) == version }
		if r := o.Latest(journal.PathKey(file), func(r *journal.Record) bool { return r.Path == file && named(r) }); r != nil {
			return r
		}
		// A snapshot is listed under the name that the file had last.
		for _, r := range o.MovedIn(file, 0) {
			if named(r) {
				if change, _ := o.Change(r); change.Path == file {
					return r
				}
			}
		}
		return nil
	}
	latest := o.Latest(journal.PathKey(file), func(r *journal.Record) bool {
		return r.Path == file && (r.Destroys() || r.Op == journal.Snapshot && r.Session == "") || r.Op == journal.Remove && covers(file, r.Path)
	})
	var after journal.ID
	if latest != nil {
		after = latest.ID
	}
	return cmp.Or(o.lossesAt(file, after)[file].snapshot, latest)
}

// removedWith returns what a session removed at or below dir, up to its record last.
func removedWith(b *journal.Reader, dir string, last *journal.Record) map[string]*journal.Record {
	images := map[string]*journal.Record{last.Path: last}
	for _, removal := range b.Matching(journal.PathKey(dir), 0, func(r *journal.Record) bool {
		return r.ID <= last.ID && r.Session == last.Session && r.Op == journal.Remove && covers(dir, r.Path)
	}) {
		images[removal.Path] = removal
	}
	return images
}

// lostBelow returns the images for a directory. Removal is the latest one there, or nil.
func lostBelow(o *Outside, dir string, removal *journal.Record) map[string]*journal.Record {
	images := map[string]*journal.Record{}
	var last journal.ID
	for file, l := range o.lossesAt(dir, 0) {
		if !l.Met && file != dir {
			images[file], last = l.snapshot, max(last, l.At)
		}
	}
	if removal == nil || removal.ID+removalTime < last {
		return images
	}
	removed := removedWith(o.Reader, dir, removal)
	maps.Copy(removed, images)
	return removed
}

// restorer plans a restore.
type restorer struct {
	*journal.Reader
	Workspace
	Restoration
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
		if r.isThere(file, image, now) {
			return
		}
		err = errNameTaken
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
	if !was.IsDir() {
		r.dirs[file] = errNoPlace
	}
	if r.Changes = append(r.Changes, c); was.IsFile() && now.IsFile() && now.Links > 1 && r.continues(file, was, now) {
		r.relink(c)
	}
}

// isThere reports whether a path has an image's content already.
func (r *restorer) isThere(file string, image *journal.Record, now filestate.State) bool {
	was := image.Before.State
	if was.Kind() != now.Kind() || !was.IsFile() {
		return was.Kind() == now.Kind() && was.Target == now.Target
	}
	return was.Size == now.Size && (now.Size == 0 || r.SumBefore(image, journal.Live{Root: r.Root, Path: file}).MatchesPath(r.Root, file, now.Size))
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
		err = errNoPlace
	default:
		if err = r.provide(path.Dir(dir)); err == nil {
			r.Changes = append(r.Changes, replace.Change{Path: dir, Want: plainDirectory()})
		}
	}
	r.dirs[dir] = err
	return err
}
