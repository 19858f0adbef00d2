package gitrepo

import (
	"os"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"guardfs/internal/gitrepo/gittest"
)

// Nobody serves this mount during the test, so a lookup in it waits, as it would
// in a daemon that is busy with the request that asked.
func TestNeverEntersAGuardfsMount(t *testing.T) {
	gittest.Home(t)
	f := open(repository(t))
	f.want("before the mount", f.ignored("x"), false)

	mountpoint, link := gittest.Temp(t), gittest.Temp(t).At("link")
	server, err := fuse.NewServer(fuse.NewDefaultRawFileSystem(), mountpoint.Path,
		&fuse.MountOptions{Name: "guardfs", FsName: f.Path, DirectMount: true})
	f.Must(err)
	defer func() {
		go server.Serve()
		f.Must(server.Unmount())
	}()
	f.Must(os.Symlink(mountpoint.Path, link))
	f.Write("added/.git", "gitdir: "+mountpoint.At(".git")+"\n")
	f.Write("dir/sub/.git", "gitdir: "+link+"/.git\n")
	f.Write(".git/config", "[core]\nexcludesFile = "+link+"/ignore\n")

	answer := make(chan bool, 1)
	go func() { answer <- f.tracked("dir/sub/c") && f.tracked("added/a") && !f.ignored("x") }()
	select {
	case got := <-answer:
		f.want("the real repository decides", got, true)
	case <-time.After(10 * time.Second):
		t.Error("waited on the mount")
	}
}
