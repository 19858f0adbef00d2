package replay

import (
	"sync/atomic"

	"guardfs/internal/disk/tree"
)

// Op is a system call that the replayer makes.
type Op uint8

// The calls, and the events that they raise.
const (
	Create Op = iota // IN_CREATE
	Remove           // IN_DELETE, and IN_DELETE_SELF for the node
	Rename           // IN_MOVED_FROM and IN_MOVED_TO
	Write            // IN_MODIFY and IN_CLOSE_WRITE
	Alter            // IN_ATTRIB
)

// Offstage is a directory that nobody can watch, for the end of a call that is not to be
// heard. It is the first stand-in: a node that exists only for the replayer, with an ID
// above the tree's.
const Offstage = tree.MaxID

// IsStandIn reports whether a node ID is that of a stand-in.
func IsStandIn(node uint64) bool { return node >= Offstage }

// place is a name for a call. Without a directory it is offstage.
type place struct {
	tree.Name
	dirPath string
}

var offstage = place{Name: tree.Name{Name: "file"}}

func (p place) is(dir uint64, name string) bool {
	return name == p.Name.Name && (p.Dir == nil && dir == Offstage || p.Dir != nil && dir == p.Dir.ID())
}

// Call is a call in progress.
type Call struct {
	Op Op
	// Thread makes the call. No other has this id while the call is in progress.
	Thread uint32
	// IsDir says which kind of stand-in it needs.
	IsDir bool
	// Old, if set, is the node to remove, in preference to a stand-in.
	Old *tree.Node

	from, to place // the name that goes, and the one that comes or stays
	r        *Replayer
	shown    atomic.Bool // the kernel was last shown a stand-in at from
}

// Sight is what a lookup shows the replayer.
type Sight uint8

// The answers to a lookup. None but Truth may be cached.
const (
	Truth Sight = iota
	Nothing
	StandIn
	OffstageDir
)

// Look says how to answer the replayer's lookup.
func (c *Call) Look(dir uint64, name string) Sight {
	switch {
	case dir == c.r.tree.Root().ID() && name == c.r.offstage:
		return OffstageDir
	case c.from.is(dir, name):
		if c.shown.Store(!c.fromIsHeld()); !c.shown.Load() {
			return Truth
		}
		return StandIn
	case !c.to.is(dir, name):
		return Truth
	}
	// To deny a name detaches it from whoever holds it: getcwd would fail.
	switch known, held := c.r.tree.Use(c.to.Name); {
	case held || known && c.Op >= Write:
		return Truth
	case c.Op >= Write:
		return StandIn
	}
	return Nothing
}

// fromIsHeld reports whether the name that is to go has a successor that is in use.
func (c *Call) fromIsHeld() (held bool) {
	if c.from.Dir != nil {
		_, held = c.r.tree.Use(c.from.Name)
	}
	return held
}

// Allows reports whether a request of this kind on this node, or on a name in it, is the
// call itself. A name that the kernel took from its cache may be that of a live file.
func (c *Call) Allows(op Op, node uint64, name string) bool {
	switch {
	case op == Create:
		return c.Op == op && c.to.is(node, name)
	case op >= Write:
		return c.Op >= Write
	}
	return c.Op == op && c.from.is(node, name) && c.shown.Load()
}

// Uncached reports whether names in dir must stay out of the kernel's cache for now.
func (c *Call) Uncached(dir *tree.Node) bool { return c != nil && c.from.Dir == dir }
