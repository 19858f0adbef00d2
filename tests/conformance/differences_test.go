package conformance

import (
	"regexp"
	"slices"

	"guardfs/tests/harness"
)

// difference is a way in which a mount is not ext4. The scripts assert what
// ext4 does, and a difference that goes away fails the test too.
type difference struct {
	// pattern matches "DESCRIPTION # COMMENT" of the assertions that fail.
	pattern string
	reason  string
}

func (d difference) explains(failure string) bool {
	return regexp.MustCompile(d.pattern).MatchString(failure)
}

var onEveryMount = []difference{
	{`FALLOC_FL_(COLLAPSE|INSERT)_RANGE .* got ENOTSUP`, "the kernel does not pass these two modes of fallocate to FUSE"},
	{`times of p that moved # mkfifo.t.* want mc, got none`, "the kernel keeps a FIFO's traffic to itself, so a write does not move its times"},
	{`inodeflags .* got ENOTTY`, "ioctls are not passed on, so chattr and lsattr fail; flags on the real file still bind"},
}

// A mount that is not shared leaves permissions to the real file system. The
// kernel's own check would double the round trips of rm and tar.
var onAUsersMount = []difference{
	{`: open d O_RDONLY # permissions.t.* want EACCES, got 0`, "opening a directory never reaches the daemon; listing it does, and fails"},
	{`chmod p 0[24]66 : open p .* want EACCES, got 0`, "opening a FIFO never reaches the daemon"},
	{`: connect private # .* want EACCES, got 0`, "connecting to a socket never reaches the daemon"},
	{`chmod \.\. 0 : .* want 0, got EACCES`, "the daemon goes by path, so it must be able to search every directory above"},
	{`chmod sleep 0100 : spawn .* want 0, got EACCES`, "the daemon must read a program to serve it"},
}

// A draft's changes are under overlayfs.
var inADraft = []difference{
	{`RENAME_WHITEOUT .* got EINVAL|# rename.t, lines 65 (69 106|73 107):`, "overlayfs keeps whiteouts for itself"},
}

func differences(w *harness.World) []difference {
	if w.UID == 0 {
		return onEveryMount
	}
	return slices.Concat(onEveryMount, onAUsersMount)
}
