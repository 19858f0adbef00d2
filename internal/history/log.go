package history

import (
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"guardfs/internal/api"
)

// followPause is how often a followed journal is looked at.
const followPause = 100 * time.Millisecond

func (r *Record) version() api.KeptVersion {
	return api.KeptVersion(fmt.Sprintf("%08x", uint32(xxh3.Hash(binary.LittleEndian.AppendUint64(nil, uint64(r.ID))))))
}

// restorable reports whether the record has what was at its path before.
func (r *Record) restorable() bool {
	return r.destroys() && (!r.Before.isFile() || r.Before.Kept != NotKept)
}

// shown leaves out a change of time alone, which is recorded only to know the
// file again.
func (r *Record) shown() bool {
	b, a := r.Before, r.After
	return r.Op != Alter || b.Mode != a.Mode || b.UID != a.UID || b.GID != a.GID
}

func (r *Record) entry() *api.LogEntry {
	actions := [...]api.Action{
		Create: "create", Write: "write", Remove: api.Delete, Replace: "replace", Alter: api.Chmod,
		Rename: api.Move, Exchange: "exchange", Refuse: "refuse", Undo: "undo",
	}
	e := &api.LogEntry{Time: time.Unix(0, int64(r.ID)), Session: r.Session, Program: api.Path(r.Program), Path: api.Path(r.Path)}
	if int(r.Op) < len(actions) {
		e.Action = actions[r.Op]
	}
	state := r.Before
	switch r.Op {
	case Create:
		state = r.After
	case Rename, Exchange:
		e.To = api.Path(r.To)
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

func (s State) fileType() api.FileType {
	switch s.kind() {
	case unix.S_IFREG:
		return api.Regular
	case unix.S_IFDIR:
		return api.Directory
	case unix.S_IFLNK:
		return api.Symlink
	case unix.S_IFIFO:
		return "fifo"
	}
	return ""
}

func lists(q api.HistoryRequest, r *Record) bool {
	return r.shown() && touches(q, r) &&
		(q.Session == "" || r.Session == q.Session || q.Follow && r.hasStem(q.Session)) &&
		(q.Hides == nil || !q.Hides(r.Path) && (!r.moves() || !q.Hides(r.To)))
}

func (b *book) log(ctx context.Context, q api.HistoryRequest, answer api.Answer) (err error) {
	k := pathKey(string(q.Path))
	if q.Session != "" && !q.Follow {
		if q.Session, err = b.session(q); err != nil {
			return err
		}
		k = sessionKey(q.Session)
	}
	for after := ID(q.After.Sub(time.Unix(0, 0))); ; {
		for _, r := range b.matching(k, after, func(r *Record) bool { return lists(q, r) }) {
			if err := answer(api.Message{Entry: r.entry()}); err != nil {
				return err
			}
			after = r.ID
		}
		if err := b.reportDamage(answer); err != nil || !q.Follow {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(followPause):
		}
		if err := b.turn(""); err != nil {
			return err
		}
	}
}
