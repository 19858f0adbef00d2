package conformance

import (
	"regexp"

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
}

func differences(_ *harness.World) []difference {
	return onEveryMount
}
