package undo

import (
	"slices"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/history/journal"
)

// withoutUnmade leaves out each file that an undo announced, and was killed before it could make.
func withoutUnmade(b *journal.Reader, root *containment.Root, records []*journal.Record) []*journal.Record {
	// starts has, for each undo, the records with which it began or was resumed.
	starts := map[string][]*journal.Record{}
	for _, r := range b.Matching(journal.UndoKey, 0, func(r *journal.Record) bool { return r.Op == journal.Undo }) {
		starts[r.Session] = append(starts[r.Session], r)
	}
	last, replaced := map[*journal.Record]*journal.Record{}, map[*journal.Record]bool{}
	for i, r := range records {
		for _, start := range slices.Backward(starts[r.Session]) {
			if start.ID < r.ID {
				last[start], replaced[start] = r, i > 0 && records[i-1].Op == journal.Replace && records[i-1].Path == r.Path
				break
			}
		}
	}
	unmade := map[*journal.Record]bool{}
	for start, r := range last {
		// A replacement that never happened shows in the old file, which is still there.
		if r.Op == journal.Create && !replaced[start] && !finished(b, start) {
			there, _ := filestate.Look(root, r.Path)
			unmade[r] = !there.Exists() || r.After.IsFile() && !there.SameInode(r.After.State)
		}
	}
	return slices.DeleteFunc(slices.Clone(records), func(r *journal.Record) bool { return unmade[r] })
}
