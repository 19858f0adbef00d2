package tree

import (
	"encoding/binary"
	"testing"

	"golang.org/x/sys/unix"
)

func TestARenameIsWholeWhenItsEventsAreReadApart(t *testing.T) {
	// Each read of this socket returns one event.
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_NONBLOCK, 0)
	must(t, err)
	defer unix.Close(pair[0])
	defer unix.Close(pair[1])
	send := func(mask uint32, name string) {
		event, err := binary.Append(nil, binary.NativeEndian, unix.InotifyEvent{Wd: 1, Mask: mask, Cookie: 7, Len: uint32(len(name))})
		must(t, err)
		_, err = unix.Write(pair[1], append(event, name...))
		must(t, err)
	}
	send(unix.IN_MOVED_FROM, "old")
	send(unix.IN_MOVED_TO, "new")

	tree, dir := &Tree{}, &Node{}
	tree.inotify, tree.wake, tree.events = pair[0], -1, make([]byte, 4096)
	tree.watches.Set(1, dir)
	changed, _ := tree.readEventsLocked()
	if got := changed[dir]["old"].To; got != (Name{dir, "new"}) {
		t.Errorf("old was moved to %q, want new", got.Name)
	}
}
