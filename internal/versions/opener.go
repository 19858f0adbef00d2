package versions

import (
	"slices"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/session"
)

// Standing is how the gate applies to a writer's changes.
type Standing uint8

// The standings. An opener's only ever advances.
const (
	// Gated changes need a current observation, and carry it forward.
	Gated Standing = iota
	// EditOnly changes were allowed on a provisional read, and make nobody current.
	EditOnly
	// Ungated changes are to a file that the gate does not apply to.
	Ungated
)

// Opener is what a file knows of one open handle.
type Opener struct {
	Caller session.Caller
	// Direct is set if its reads and writes must bypass the page cache.
	Direct bool

	// Guarded by File.mu.
	Standing Standing
	writing  bool          // it is one of the Partial's writers
	Version  *gate.Version // the last that it was allowed to change
}

// ShowsRefused reports whether the page cache could show a session bytes that are
// about to be refused. The kernel copies a write there before it asks.
func (s Locked) ShowsRefused(to *session.Session) bool {
	return slices.ContainsFunc(s.Writers, func(o *Opener) bool {
		return !o.Direct && o.Standing != Ungated && o.Version != s.Version && o.Caller.Session != to &&
			o.Caller.Rights.Policy.Gate.Mode == gate.Enforce && Guarded(o.Caller.Rights, s.Paths)
	})
}

// clockTick is the longest that two changes can share a timestamp on a local
// file system.
const clockTick = gate.Time(20 * time.Millisecond)

// PreparePages makes the page cache true for a new handle, and reports whether
// the kernel may keep it. With fill, a small file goes in at once, which saves its READ.
func (t *Table) PreparePages(s Locked, n *tree.Node, fill bool, now gate.Time) (keep bool) {
	keep, empty := t.tree.PreparePages(&s.Pages, n, s.Readers > 0)
	if !empty {
		return keep
	}
	if fill && s.Readers == 0 && s.Stat.Size <= Chunk {
		t.storePages(s, n)
	}
	if s.Version.Author == nil && now-gate.Time(s.Stamp.Ctime) < clockTick {
		s.Pages.MarkStale()
	}
	return keep
}

func (t *Table) storePages(s Locked, n *tree.Node) {
	buf := chunks.Get().(*[Chunk]byte)
	defer chunks.Put(buf)
	content := buf[:s.Stat.Size]
	if len(content) > 0 {
		if got, _ := unix.Pread(s.FD, content, 0); got != len(content) || !s.Unchanged() {
			return
		}
		t.tree.StorePages(n, content)
	}
	if s.Partial == nil {
		s.Version.SetHash(gate.Hash(xxh3.Hash128(content)))
	}
}
