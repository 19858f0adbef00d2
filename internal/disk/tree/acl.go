package tree

import (
	"golang.org/x/sys/unix"

	"guardfs/containment"
)

const (
	aclUnknown = iota
	aclAbsent
	aclPresent
)

// Mask applies a process's umask, unless the directory has a default ACL,
// which takes its place.
func (d Dir) Mask(mode, umask uint32) uint32 {
	acl := &d.Node.dir.acl
	state := acl.Load()
	if state == aclUnknown {
		state = aclAbsent
		if _, err := unix.Getxattr(containment.ProcPath(d.FD), "system.posix_acl_default", nil); err == nil {
			state = aclPresent
		}
		if d.Node.dir.watch.Load() != 0 {
			acl.Store(state)
		}
	}
	if state == aclPresent {
		return mode
	}
	return mode &^ umask
}

// ACLChanged makes Mask look at the node again.
func (n *Node) ACLChanged() {
	if n.dir != nil {
		n.dir.acl.Store(aclUnknown)
	}
}
