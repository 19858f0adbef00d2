package undo

import (
	"encoding/binary"
	"fmt"
	"maps"
	"path"
	"slices"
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
	// from has the changes that met each path, as far as the missed files need them.
	from   map[string][]*journal.Record
	missed int
}

// Change is what happened outside to a snapshot's file.
type Change struct {
	// Path is where the file was by then, and At about when.
	Path    string
	At      journal.ID
	Removed bool
	// Since is when the file came to Path. Met is set if a session has changed Path after that.
	Since journal.ID
	Met   bool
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
		if !same(next.Before.State) {
			if next.Destroys() && next.Before.SameInode(left) {
				break // the content had gone by then
			}
			continue
		}
		switch {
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
			for above := file; now.Ctime == 0 && above != "."; {
				above = path.Dir(above)
				dir, _ := filestate.Look(o.Root, above)
				now.Ctime = dir.Mtime
			}
			return Change{Path: file, At: max(journal.ID(now.Ctime), since+1), Removed: !now.Exists(), Since: since}, !holds(file, now)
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
		at := min(max(journal.ID(met.Mtime), since+1), next.ID-1)
		return Change{Path: file, At: at, Removed: !met.Exists(), Since: since, Met: true}, !same(met) || !next.Destroys()
	}
}

func bySession(r *journal.Record) bool { return r.Op == journal.Snapshot && r.Session != "" }

// MovedIn returns the snapshots of other paths whose files a move after a time may
// have brought to a path, or below it.
func (o *Outside) MovedIn(dir string, after journal.ID) (snapshots []*journal.Record) {
	elsewhere := func(r *journal.Record) bool { return bySession(r) && !covers(dir, r.Path) }
	arrives := func(at string) bool { return covers(dir, at) || covers(at, dir) }
	inodes := map[uint64]bool{}
	for _, move := range o.around(dir, after, func(r *journal.Record) bool {
		return r.Moves() && arrives(r.To) || r.Op == journal.Exchange && arrives(r.Path)
	}) {
		if move.Before.IsDir() || move.Op == journal.Exchange {
			return o.Matching(journal.Anything, 0, elsewhere)
		}
		inodes[move.Before.Ino] = true
	}
	for _, ino := range slices.Sorted(maps.Keys(inodes)) {
		for r := range o.Later(ino, 0) {
			if elsewhere(r) {
				snapshots = append(snapshots, r)
			}
		}
	}
	return snapshots
}

// around is Matching for the records at or below a path, and the moves of the directories above it.
func (o *Outside) around(file string, after journal.ID, match func(*journal.Record) bool) []*journal.Record {
	for above := path.Dir(file); above != "."; above = path.Dir(above) {
		o.Need(journal.MoveKey(above), after)
	}
	return o.Matching(journal.PathKey(file), after, match)
}

// loss is a snapshot that was overwritten or removed outside.
type loss struct {
	snapshot *journal.Record
	Change
}

// lossesAt returns the latest loss at each path at or below dir, of what came there after a time.
func (o *Outside) lossesAt(dir string, after journal.ID) map[string]loss {
	snapshots := o.Matching(journal.PathKey(dir), after, func(r *journal.Record) bool { return bySession(r) && covers(dir, r.Path) })
	losses := o.losses(append(snapshots, o.MovedIn(dir, after)...))
	maps.DeleteFunc(losses, func(file string, l loss) bool { return !covers(dir, file) || l.Since <= after })
	return losses
}

// losses returns the latest loss among the snapshots, for each path.
func (o *Outside) losses(snapshots []*journal.Record) map[string]loss {
	losses := map[string]loss{}
	for _, r := range snapshots {
		if change, changed := o.Change(r); changed && change.Since >= losses[change.Path].Since {
			losses[change.Path] = loss{r, change}
		}
	}
	return losses
}

// nextAt returns the first change after a time that met a path, or moved a directory above it.
func (o *Outside) nextAt(file string, since journal.ID) (next *journal.Record, at string) {
	// A few files are looked up one by one. For more, it is quicker to read all once.
	const few = 8
	if o.missed++; o.missed <= few+1 {
		scope := file
		if o.missed > few {
			scope = "."
		}
		o.from = map[string][]*journal.Record{}
		for _, r := range o.around(scope, 0, (*journal.Record).Changes) {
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
