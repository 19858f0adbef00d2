package draft

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
)

const (
	// summedUpTo is the largest file whose noted base survives a touch outside.
	summedUpTo = filestate.HashLimit
	// A noted base's content is kept for a merge, in case the real file changes.
	keptOfOne, keptInAll = 1 << 20, 64 << 20
	// basesName is the log of the noted bases, with one JSON object a line. A path's last one counts.
	basesName = "bases"
)

// base is what the draft started from at a path. That of a source is in the base layer.
// That of any other path is noted just before the draft first changes it.
type base struct {
	side
	inLayer bool
	content []byte // nil if it was not kept
	// blind is set if the gate would have refused to replace it, had it applied.
	blind bool
	// built is set if a build tool made the first change.
	built bool
}

// noted is a base as it is stored.
type noted struct {
	Path    api.Path `json:"path"`
	Mode    uint32   `json:"mode,omitempty"`
	UID     uint32   `json:"uid,omitempty"`
	GID     uint32   `json:"gid,omitempty"`
	Size    int64    `json:"size,omitempty"`
	Mtime   int64    `json:"mtime,omitempty"`
	Ctime   int64    `json:"ctime,omitempty"`
	Target  api.Path `json:"target,omitempty"`
	Sum     []uint64 `json:"sum,omitempty"`
	Content []byte   `json:"content,omitzero"`
	Blind   bool     `json:"blind,omitempty"`
	Built   bool     `json:"built,omitempty"`
}

func (d *Draft) readBases() (err error) {
	if d.log, err = d.files.OpenFile(basesName, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return err
	}
	text, err := io.ReadAll(d.log)
	for line := range bytes.Lines(text) {
		var n noted
		if json.Unmarshal(line, &n) != nil { // a power cut has torn it, so its path conflicts
			continue
		}
		b := &base{content: n.Content, blind: n.Blind, built: n.Built, side: side{
			Mode: n.Mode, UID: n.UID, GID: n.GID, Target: string(n.Target), Stamp: filestate.Stamp{Size: n.Size, Mtime: n.Mtime, Ctime: n.Ctime},
		}}
		if len(n.Sum) == 2 {
			b.Sum = filestate.Sum{Hi: n.Sum[0], Lo: n.Sum[1]}
		}
		d.keepLocked(string(n.Path), b)
	}
	return err
}

func (d *Draft) keepLocked(file string, b *base) {
	if old := d.bases[file]; old != nil {
		d.spare += int64(len(old.content))
	}
	d.bases[file], d.spare = b, d.spare-int64(len(b.content))
}

func (d *Draft) storeLocked(file string, b *base) {
	d.keepLocked(file, b)
	n := noted{api.Path(file), b.Mode, b.UID, b.GID, b.Size, b.Mtime, b.Ctime, api.Path(b.Target), nil, b.content, b.blind, b.built}
	if b.Sum.Known() {
		n.Sum = []uint64{b.Sum.Hi, b.Sum.Lo}
	}
	if line, err := json.Marshal(n); err == nil && !d.InMemory() {
		_, _ = d.log.Write(append([]byte("\n"), line...)) // or else the path conflicts after a restart
	}
}

// conceals is Covers, and also true below a directory that was removed and made again.
func (d *Draft) conceals(file string) bool {
	if d.Covers(file) {
		return true
	}
	for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
		if isOpaque(d.upper, dir) {
			return true
		}
	}
	return false
}

// noteBase comes before each change of a path. It notes the base, unless the path is a
// source, or the draft has changed it before. Scratch is not worth reading for that.
func (d *Draft) noteBase(file string, isScratch func(string) bool, built bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	// The overlay copies the directories above it too.
	for ; file != "." && file != "" && !d.Covers(file) && !has(d.base, file); file = path.Dir(file) {
		old := d.bases[file]
		// What cannot be looked at gets no base, and would conflict.
		now, _ := look(d.view, file)
		switch {
		case old != nil && (old.Stamp == now.Stamp && old.SameRights(now) || d.conceals(file)):
		case now.Exists() || old != nil || built && !isScratch(file):
			b := d.newBaseLocked(d.view, file, now, now.IsFile() && isScratch(file))
			b.built = built
			d.storeLocked(file, b)
		}
	}
}

func (d *Draft) newBaseLocked(root *containment.Root, file string, now side, isScratch bool) *base {
	b := &base{side: now}
	switch {
	case !now.IsFile() || now.Size > summedUpTo || isScratch:
	case now.Size > min(keptOfOne, d.spare):
		_ = hash(&b.side, root, file) // its stamp will do
	default:
		if content, err := filestate.ReadPath(root, file, now.Size+1); err == nil {
			b.content, b.Sum = content, filestate.SumOf(content)
		}
	}
	// Written to meanwhile, it has no one content. Its stamp gives a conflict.
	if b.Sum.Known() {
		if again, _ := look(root, file); again.Ctime != now.Ctime {
			return &base{side: now}
		}
	}
	return b
}

// markUnread notes that a file, described by st, is about to be replaced by a
// session that has not read it. If that is a version which the real directory
// got after the draft began, the draft did not start from it.
func (d *Draft) markUnread(file string, st *unix.Stat_t) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if b := d.bases[file]; b != nil && !b.blind && b.Size == st.Size && b.Mtime == st.Mtim.Nano() && b.Ctime > d.Based().UnixNano() {
		marked := *b
		marked.blind = true
		d.storeLocked(file, &marked)
	}
}

// baseOf returns a path's base, ready to be compared with those files.
func (d *Draft) baseOf(file string, others ...side) base {
	if in, _ := look(d.base, file); in.Exists() {
		for _, other := range others {
			if mayEqual(in, other) {
				_ = hash(&in, d.base, file) // one that cannot be read is like no other
			}
		}
		return base{side: in, inLayer: true}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if b := d.bases[file]; b != nil {
		return *b
	}
	return base{}
}

var errNotKept = errors.New("the real file has changed, and the version that the draft started from was not kept")

// opener returns the way to a base's content, or nil if there is none any more.
func (d *Draft) opener(file string, b base) Opener {
	switch now, _ := look(d.real, file); {
	case b.inLayer:
		return opener(d.base, file)
	case b.content != nil:
		return func() (*os.File, error) { return inMemory(b.content) }
	case b.conflict(now) == "":
		return opener(d.real, file)
	}
	return nil
}

func opener(root *containment.Root, file string) Opener {
	return func() (*os.File, error) { return root.OpenFile(file) }
}

func inMemory(content []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("content", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fd), "content")
	if _, err := f.WriteAt(content, 0); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

const changedInReal = "has been changed in the real directory"

// conflict says how a path on the other side differs from the base, or returns "".
func (b base) conflict(now side) string {
	sameStamp := now.IsFile() && b.IsFile() && now.Stamp == b.Stamp
	switch same := sameContent(now, b.side) || sameStamp && (!b.Sum.Known() || !now.Sum.Known()); {
	case same && b.blind:
		return "was changed after the draft began, and the draft replaced it unread"
	case same:
		return ""
	case !b.Exists():
		return "has been created in the real directory too"
	case !now.Exists():
		return "has been removed from the real directory"
	}
	return changedInReal
}
