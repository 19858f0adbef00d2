package work

import (
	"slices"
	"time"

	"guardfs/gate"
	"guardfs/internal/gitrepo"
	"guardfs/internal/history/journal"
)

// Knows reports whether a session may ever have made or changed a path.
func (r *Reading) Knows(path string) bool {
	b := r.records(0)
	if b != nil && len(events(b, path, journal.Latest, 0)) > 0 {
		return true
	}
	_, _, known := r.remembered(path, 0, nil)
	return known
}

// Destroyed returns the records of what a session has replaced or removed at a path since a time, and that can be had again.
func (r *Reading) Destroyed(path, session string, since gate.Time) []*journal.Record {
	b := r.records(0)
	if b == nil {
		return nil
	}
	return slices.DeleteFunc(b.At(path, journal.PathKey(path)), func(r *journal.Record) bool {
		return r.Session != session || gate.Time(r.ID) < since || !r.Destroys() || r.Before.Kept == journal.NotKept
	})
}

// Gone is the record of a file that git took away, and where HEAD was then.
type Gone struct {
	*journal.Record
	Head gitrepo.Commit
}

// SetAside returns the records that have been reported as set aside since a time.
func (r *Reading) SetAside(since time.Time) (list []Gone) {
	b := r.records(0)
	if b == nil {
		return nil
	}
	for _, report := range b.Matching(journal.SetAsideKey, journal.ID(since.UnixNano()), func(r *journal.Record) bool { return r.Op == journal.SetAside }) {
		for _, gone := range r.Destroyed(report.Path, report.Session, gate.Time(report.Offset)) {
			if gone.ID == journal.ID(report.Offset) {
				list = append(list, Gone{gone, gitrepo.Commit(report.After.Target)})
			}
		}
	}
	return list
}
