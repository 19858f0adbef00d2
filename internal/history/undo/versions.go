package undo

import (
	"encoding/binary"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/history/journal"
)

// VersionOf names what a record has kept.
func VersionOf(r *journal.Record) api.KeptVersion {
	return api.KeptVersion(fmt.Sprintf("%08x", uint32(xxh3.Hash(binary.LittleEndian.AppendUint64(nil, uint64(r.ID))))))
}

// Restorable reports whether a record has what was at its path.
func Restorable(r *journal.Record) bool {
	return (r.Destroys() || r.Op == journal.Snapshot) && (!r.Before.IsFile() || r.Before.Kept != journal.NotKept)
}

// Outside tells which of the sessions' snapshots were overwritten or removed
// outside the mount. No record says so, since no daemon need have been running.
type Outside struct {
	*journal.Reader
	Root *containment.Root
	// from has the changes that met each path. It is made when a file is first missed.
	from map[string][]*journal.Record
}

// Change is what happened outside to a snapshot's file.
type Change struct {
	// Path is where the file was by then, and At about when.
	Path    string
	At      journal.ID
	Removed bool
}

// Change returns what became of a snapshot, unless its content is still there or a
// session's change has kept it again.
func (o *Outside) Change(snapshot *journal.Record) (Change, bool) {
	left, file, since := snapshot.Before.State, snapshot.Path, snapshot.ID
	sum := sync.OnceValue(func() filestate.Sum { return o.SumBefore(snapshot, journal.Live{Root: o.Root, Path: file}) })
	same := func(s filestate.State) bool {
		if s.Sum.Known() && s.Size == left.Size && (left.Sum.Known() || !s.Unmodified(left)) {
			return s.Sum == sum()
		}
		return s.Unmodified(left)
	}
	for next := range o.Later(left.Ino, since) {
		switch {
		case !same(next.Before.State):
			continue
		case next.Before.Kept != journal.NotKept && next.Op == journal.Snapshot, next.Destroys():
			return Change{}, false
		case next.Op == journal.Alter:
			left.Mtime = next.After.Mtime
		case next.Moves():
			file, since = next.To, next.ID
		}
	}
	holds := func(file string, now filestate.State) bool {
		return now.IsFile() && now.Size == left.Size &&
			(now.Unmodified(left) && (now.Ctime <= int64(snapshot.ID) || !sum().Known() || now.Mode&0o400 == 0) || sum().MatchesPath(o.Root, file, now.Size))
	}
	if now, err := filestate.Look(o.Root, file); err != nil || now.Unmodified(left) && holds(file, now) {
		return Change{}, false
	}
	// The file may have moved with a directory, and a session may have met what took its place.
	for {
		next, above := o.nextAt(file, since)
		switch {
		case next == nil:
			now, _ := filestate.Look(o.Root, file)
			if !now.Exists() {
				dir, _ := filestate.Look(o.Root, path.Dir(file))
				now.Ctime = dir.Mtime
			}
			return Change{file, max(journal.ID(now.Ctime), since+1), !now.Exists()}, !holds(file, now)
		case above != file:
			if since = next.ID; next.Path == above {
				file = next.To + file[len(above):]
			} else {
				file = next.Path + file[len(above):]
			}
			continue
		}
		met := next.Before.State
		if next.Path != file {
			met = next.After.State // it is the target of a move
		}
		if next.Op == journal.Exchange && same(met) {
			file, since = next.Path, next.ID
			continue
		}
		return Change{file, min(max(journal.ID(met.Mtime), since+1), next.ID-1), !met.Exists()}, !same(met) || !next.Destroys()
	}
}

// LastMoveOnto returns the latest rename of a directory to a path, or to one above it.
func (o *Outside) LastMoveOnto(file string) *journal.Record {
	top, _, _ := strings.Cut(file, "/")
	return o.Latest(journal.PathKey(top), func(r *journal.Record) bool { return r.Op == journal.Rename && r.Before.IsDir() && covers(r.To, file) })
}

// nextAt returns the first change after a time that met a path, or moved a directory above it.
func (o *Outside) nextAt(file string, since journal.ID) (next *journal.Record, at string) {
	if o.from == nil {
		o.from = map[string][]*journal.Record{}
		for _, r := range o.Matching(journal.Anything, 0, (*journal.Record).Changes) {
			if o.from[r.Path] = append(o.from[r.Path], r); r.Moves() {
				o.from[r.To] = append(o.from[r.To], r)
			}
		}
	}
	for above := file; above != "."; above = path.Dir(above) {
		records := o.from[above]
		first, _ := slices.BinarySearchFunc(records, since+1, func(r *journal.Record, id journal.ID) int { return int(r.ID - id) })
		for _, r := range records[first:] {
			if next != nil && r.ID > next.ID {
				break
			} else if above == file && r.Op != journal.Alter || r.Op == journal.Rename && r.Path == above || r.Op == journal.Exchange {
				next, at = r, above
			}
		}
	}
	return next, at
}
