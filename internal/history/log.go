package history

import (
	"context"
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"guardfs/internal/report"
)

// followPause is how often a followed journal is looked at.
const followPause = 100 * time.Millisecond

// Version names what one change replaced.
type Version string

func (r *Record) version() Version {
	return Version(fmt.Sprintf("%08x", uint32(xxh3.Hash(binary.LittleEndian.AppendUint64(nil, uint64(r.ID))))))
}

// restorable reports whether the record has what was at its path before.
func (r *Record) restorable() bool {
	return (r.Op == Write || r.Op == Remove || r.Op == Replace) && (!r.Before.isFile() || r.Before.Kept != NotKept)
}

// Entry is one line of the log.
type Entry struct {
	Time    time.Time   `json:"time"`
	Session string      `json:"session"`
	Program report.Path `json:"program"`
	Action  Action      `json:"action"`
	Path    report.Path `json:"path,omitempty"`
	// Type is "file", "directory", "symlink" or "fifo".
	Type report.FileType `json:"type,omitempty"`
	To   report.Path     `json:"to,omitempty"`
	// Version is set if what the change replaced can be restored.
	Version Version `json:"version,omitempty"`
	Detail  string  `json:"detail,omitempty"`
}

// Action is a word for a change, in the log and in an undo.
type Action string

// The actions of an undo. The log has one for each Op that it shows.
const (
	Restore Action = "restore"
	Delete  Action = "remove"
	Move    Action = "rename"
	Chmod   Action = "chmod"
	Skip    Action = "skip"
	Leave   Action = "leave" // a directory that the session made has other files
	park    Action = "park"
)

func (r *Record) entry() *Entry {
	actions := [...]Action{
		Create: "create", Write: "write", Remove: Delete, Replace: "replace", Alter: Chmod,
		Rename: Move, Exchange: "exchange", Refuse: "refuse", Undo: "undo",
	}
	e := &Entry{Time: time.Unix(0, int64(r.ID)), Session: r.Session, Program: report.Path(r.Program), Path: report.Path(r.Path)}
	if int(r.Op) < len(actions) {
		e.Action = actions[r.Op]
	}
	state := r.Before
	switch r.Op {
	case Create:
		state = r.After
	case Rename, Exchange:
		e.To = report.Path(r.To)
	case Refuse, Undo:
		e.Detail = r.To
	case Alter:
		if e.Detail = fmt.Sprintf("%04o to %04o", r.Before.Mode&0o7777, r.After.Mode&0o7777); r.Before.Mode == r.After.Mode {
			e.Action, e.Detail = "chown", fmt.Sprintf("%d:%d to %d:%d", r.Before.UID, r.Before.GID, r.After.UID, r.After.GID)
		}
	default:
		if r.restorable() {
			e.Version = r.version()
		} else {
			e.Detail = "not kept"
		}
	}
	e.Type = state.fileType()
	return e
}

func (s State) fileType() report.FileType {
	switch s.kind() {
	case unix.S_IFREG:
		return report.Regular
	case unix.S_IFDIR:
		return report.Directory
	case unix.S_IFLNK:
		return "symlink"
	case unix.S_IFIFO:
		return "fifo"
	}
	return ""
}

func (q Request) lists(r *Record) bool {
	moves := r.Op == Rename || r.Op == Exchange
	return r.shown() && time.Unix(0, int64(r.ID)).After(q.After) &&
		(q.Session == "" || r.Session == q.Session || strings.HasPrefix(r.Session, q.Session+"@")) &&
		(q.covers(r.Path) || moves && q.covers(r.To)) &&
		(q.Hides == nil || !q.Hides(r.Path) && (!moves || !q.Hides(r.To)))
}

func (s *Store) log(ctx context.Context, q Request, answer Answer) error {
	b, err := s.read()
	if err != nil {
		return err
	}
	defer b.close()
	if q.Session != "" && !q.Follow {
		if q.Session, err = b.session(q); err != nil {
			return err
		}
	}
	if err := b.reportDamage(answer); err != nil {
		return err
	}
	for {
		for _, r := range b.records {
			if q.lists(r) {
				e := r.entry()
				if err := answer(Message{Entry: e}); err != nil {
					return err
				}
				q.After = e.Time
			}
		}
		if !q.Follow {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(followPause):
		}
		b.forget()
		if err := b.refresh(""); err != nil {
			return err
		}
	}
}

// forget drops all that was read, and the segments that have been pruned.
func (b *book) forget() {
	b.records = nil
	clear(b.follows)
	clear(b.blobs)
	clear(b.hashed)
	for name, w := range b.files {
		if state, err := describe(int(w.Fd())); err == nil && state.Links == 0 {
			w.Close()
			delete(b.files, name)
		}
	}
}
