package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/history/journal"
	"guardfs/internal/history/undo"
)

const (
	// followPause is how often a followed journal is looked at.
	followPause = 100 * time.Millisecond
	// followedFiles is how many of the sessions' latest files are watched meanwhile for a change outside.
	followedFiles = 256
)

var actions = [...]api.Action{
	journal.Create: "create", journal.Write: "write", journal.Remove: api.Delete, journal.Replace: "replace", journal.Alter: api.Chmod,
	journal.Rename: api.Move, journal.Exchange: "exchange", journal.Refuse: "refuse", journal.Undo: "undo",
	journal.Snapshot: "write", journal.Missing: "missing", journal.SetAside: "set-aside", journal.Branch: api.Branch,
}

func entryOf(r *journal.Record) *api.LogEntry {
	e := &api.LogEntry{Time: time.Unix(0, int64(r.ID)), Session: r.Session, Program: api.Path(r.Program), Path: api.Path(r.Path), Type: r.Before.Type()}
	if int(r.Op) < len(actions) {
		e.Action = actions[r.Op]
	}
	switch r.Op {
	case journal.Create:
		e.Type = r.After.Type()
	case journal.Rename, journal.Exchange:
		e.To = api.Path(r.To)
	case journal.Refuse, journal.Undo, journal.Missing, journal.SetAside, journal.Branch:
		e.Detail = r.To
	case journal.Alter:
		if e.Detail = fmt.Sprintf("%04o to %04o", r.Before.Mode&0o7777, r.After.Mode&0o7777); r.Before.Mode == r.After.Mode {
			e.Action, e.Detail = "chown", fmt.Sprintf("%d:%d to %d:%d", r.Before.UID, r.Before.GID, r.After.UID, r.After.GID)
		}
	default:
		if undo.Restorable(r) {
			e.Version = undo.VersionOf(r)
		} else {
			e.Detail = "not kept"
		}
	}
	if r.Op == journal.Snapshot {
		if e.Session, e.Program = undo.OutsideSession, ""; r.Session == "" {
			e.Action, e.Detail = api.LateSave, "it was saved just as a session replaced the file"
		}
	}
	return e
}

// outsideEntry returns the entry for a snapshot that was overwritten or removed outside, or nil.
func outsideEntry(o *undo.Outside, snapshot *journal.Record) *api.LogEntry {
	change, changed := o.Change(snapshot)
	if !changed {
		return nil
	}
	e := entryOf(snapshot)
	if e.Time, e.Path = time.Unix(0, int64(change.At)), api.Path(change.Path); change.Removed {
		e.Action = api.Delete
	}
	return e
}

func lists(q api.HistoryRequest, r *journal.Record) bool {
	switch hidden := q.Hides != nil && (q.Hides(r.Path) || r.Moves() && q.Hides(r.To)); {
	case hidden || !undo.Shown(r) || !undo.Touches(r, string(q.Path)):
		return false
	case r.Op == journal.Snapshot:
		return q.Session == ""
	}
	return q.Session == "" || r.Session == q.Session || q.Follow && r.HasStem(q.Session)
}

// watched is a snapshot whose file is as it was left, as of a look that found that change time.
type watched struct {
	*journal.Record
	ctime int64
}

func (x *execution) log(ctx context.Context, q api.HistoryRequest) (err error) {
	key := journal.PathKey(string(q.Path))
	if q.Session != "" && !q.Follow {
		if q.Session, err = undo.Session(x.Reader, q.Session, ""); err != nil {
			return err
		}
		key = journal.SessionKey(q.Session)
	}
	var standing []watched
	outside := &undo.Outside{Reader: x.Reader, Root: x.w.Root()}
	for after := journal.ID(q.After.Sub(time.Unix(0, 0))); ; {
		var entries []*api.LogEntry
		records := x.Matching(key, after, func(r *journal.Record) bool { return lists(q, r) })
		for _, r := range records {
			if after = r.ID; r.Op != journal.Snapshot || r.Session == "" {
				entries = append(entries, x.withoutHidden(q, entryOf(r)))
			} else {
				standing = append(standing, watched{Record: r})
			}
		}
		if outside != nil {
			for _, r := range x.movedIn(q, outside) {
				standing = append(standing, watched{Record: r})
			}
		}
		changes, err := x.outsideChanges(outside, &standing)
		if err != nil {
			return err
		}
		for _, e := range changes {
			if undo.Touches(&journal.Record{Path: string(e.Path)}, string(q.Path)) && (q.Hides == nil || !q.Hides(string(e.Path))) && e.Time.After(q.After) {
				entries = append(entries, e)
			}
		}
		slices.SortStableFunc(entries, func(a, b *api.LogEntry) int { return cmp.Compare(a.Time.UnixNano(), b.Time.UnixNano()) })
		for _, e := range entries {
			if err := x.answer(api.Message{Entry: e}); err != nil {
				return err
			}
		}
		if err := x.reportDamage(); err != nil || !q.Follow {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(followPause):
		}
		outside, standing = nil, standing[max(0, len(standing)-followedFiles):]
		if err := x.Reload(); err != nil {
			return err
		}
	}
}

// withoutHidden keeps the names in a marker from a caller that has hidden files.
func (x *execution) withoutHidden(q api.HistoryRequest, e *api.LogEntry) *api.LogEntry {
	if q.Hides != nil && e.Action == actions[journal.Missing] && x.caller.Rights.Protection().Hides() {
		e.Detail = "some changes are no longer in the history"
	}
	return e
}

// movedIn returns the snapshots of other paths whose files may have been moved to q's.
func (x *execution) movedIn(q api.HistoryRequest, o *undo.Outside) []*journal.Record {
	if q.Path == "" || q.Session != "" {
		return nil
	}
	return slices.DeleteFunc(o.MovedIn(string(q.Path), 0), func(r *journal.Record) bool { return q.Hides != nil && q.Hides(r.Path) })
}

// outsideChanges takes those that have been changed outside from the snapshots.
// Without o, the reader has only the latest records, so it opens another if need be.
func (x *execution) outsideChanges(o *undo.Outside, snapshots *[]watched) (entries []*api.LogEntry, err error) {
	following := o == nil
	var rest []watched
	for _, r := range *snapshots {
		// An editor may be in the middle of a save.
		now, _ := filestate.Look(x.w.Root(), r.Path)
		if now.Unmodified(r.Before.State) && now.Ctime <= max(r.ctime, int64(r.ID)) || following && time.Since(time.Unix(0, now.Ctime)) < followPause {
			rest = append(rest, r)
			continue
		}
		if o == nil {
			b, err := x.store.Read()
			if err != nil {
				return nil, err
			}
			defer b.Close()
			o = &undo.Outside{Reader: b, Root: x.w.Root()}
		}
		if e := outsideEntry(o, r.Record); e != nil {
			entries = append(entries, e)
		} else if now.Unmodified(r.Before.State) {
			rest = append(rest, watched{r.Record, now.Ctime})
		}
	}
	*snapshots = rest
	return entries, nil
}
