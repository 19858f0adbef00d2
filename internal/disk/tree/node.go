package tree

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"guardfs/internal/disk/filestate"

	"golang.org/x/sys/unix"
)

// Node is an inode that the kernel, or a request in progress, refers to.
type Node struct {
	file  filestate.ID // changes only in FollowNewInodes, for a directory
	id    uint32
	kind  uint16     // the S_IFMT bits
	layer uint16     // its tree's
	dir   *directory // nil for anything else

	// Guarded by Tree.mu.
	nameless            bool // it has no name left; first is the last that it had
	changing            bool // the mount itself is changing it
	behind              bool // it changed outside, and the kernel has not asked since
	followed            bool // it was moved outside, and the kernel has not asked since
	hasPages, pagesTrue bool
	moved               uint32 // when it last lost a name, in Unix seconds
	dropped             uint32 // marks the stamp for which its pages were last dropped
	first               Name
	more                *[]Name // its other names, for hard links
	refs                uint64
	kernelAttrs         filestate.Stamp // the attributes that the kernel was last given
	held                *Held
}

// Name is a name in a directory.
type Name struct {
	Dir  *Node
	Name string
}

type directory struct {
	mu sync.RWMutex
	// watch is the inotify descriptor, or 0 if changes go unreported.
	watch atomic.Int32
	acl   atomic.Uint32 // aclUnknown, aclAbsent or aclPresent

	children map[string]*Node // guarded by Tree.mu
}

// Held is an open descriptor of a node. It reaches the node when no name does.
type Held struct {
	FD         int
	prev, next *Held // guarded by Tree.mu
}

// ID returns the node's number, as the kernel knows it.
func (n *Node) ID() uint64 { return uint64(n.layer)<<32 | uint64(n.id) }

// MaxID is above the ID of every node.
const MaxID uint64 = 1 << 48

// LayerOf returns the layer of the tree that has a node ID.
func LayerOf(id uint64) uint16 { return uint16(id >> 32) }

// File returns the node's inode.
func (n *Node) File() filestate.ID { return n.file }

// Kind returns the S_IFMT bits of the node's mode.
func (n *Node) Kind() uint32 { return uint32(n.kind) }

// IsRegular reports whether the node is a regular file.
func (n *Node) IsRegular() bool { return n.kind == unix.S_IFREG }

// IsDir reports whether the node is a directory.
func (n *Node) IsDir() bool { return n.dir != nil }

func (n *Node) matches(id filestate.ID, st *unix.Stat_t) bool {
	return n.file == id && uint32(n.kind) == st.Mode&unix.S_IFMT
}

func (n *Node) linksLocked() []Name {
	switch {
	case n.nameless || n.first.Dir == nil:
		return nil
	case n.more == nil:
		return []Name{n.first}
	}
	return append([]Name{n.first}, *n.more...)
}

func (n *Node) addLinkLocked(l Name) {
	switch {
	case n.nameless:
		n.first, n.nameless = l, false
	case n.more == nil:
		n.more = &[]Name{l}
	default:
		*n.more = append(*n.more, l)
	}
	if l.Dir.dir.children == nil {
		l.Dir.dir.children = map[string]*Node{}
	}
	l.Dir.dir.children[l.Name] = n
}

func (n *Node) dropLinkLocked(l Name) {
	n.moved = uint32(time.Now().Unix())
	dir := l.Dir.dir
	if delete(dir.children, l.Name); len(dir.children) == 0 {
		dir.children = nil
	}
	if n.more == nil {
		n.nameless = true
		return
	}
	more := *n.more
	last := len(more) - 1
	if l == n.first {
		n.first = more[last]
	} else {
		more[slices.Index(more, l)] = more[last]
	}
	if *n.more = slices.Delete(more, last, last+1); last == 0 {
		n.more = nil
	}
}

// pathLocked spells the link out, and reports whether all of it still holds.
func (l Name) pathLocked() (path string, whole bool) {
	if l.Dir == nil {
		return ".", true
	}
	var buf [256]byte
	spelled, whole := l.appendPathLocked(buf[:0])
	return string(spelled), whole
}

func (l Name) appendPathLocked(buf []byte) (path []byte, whole bool) {
	whole = !l.Dir.nameless
	if l.Dir.first.Dir != nil {
		var above bool
		buf, above = l.Dir.first.appendPathLocked(buf)
		buf, whole = append(buf, '/'), whole && above
	}
	return append(buf, l.Name...), whole
}

func (n *Node) containsLocked(other *Node) bool {
	for ; other != nil; other = other.first.Dir {
		if other == n {
			return true
		}
	}
	return false
}
