package gitrepo

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/internal/gitrepo/gittest"
)

// Recent kernels give every observed change a new stamp, so this test plays a
// file system whose clock ticks in seconds.
func TestRecentStampIsNotTrusted(t *testing.T) {
	f := open(gittest.Temp(t))
	for age, want := range map[int64]string{-1: "new", 60: "old"} {
		f.Write("file", "old")
		n, err := f.disk.lookup(f.At("file"))
		f.Must(err)
		n.stat.Ctim = unix.NsecToTimespec((time.Now().Unix() - age) * 1e9)
		f.pointers.of(&n, "", asText)
		f.Write("file", "new")
		if got := f.pointers.of(&n, "", asText); got != want {
			t.Errorf("a stamp %d s old: got %q, want %q", age, got, want)
		}
		n.close()
	}
}
