package daemon

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"guardfs/internal/api"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// tree makes a short-named scratch directory that holds dirs.
func tree(t *testing.T, dirs ...string) string {
	root := must(filepath.EvalSymlinks(must(os.MkdirTemp("", "g"))))
	t.Cleanup(func() { os.RemoveAll(root) })
	for _, dir := range dirs {
		must(0, os.MkdirAll(filepath.Join(root, dir), 0o700))
	}
	return root
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func TestFind(t *testing.T) {
	root := tree(t, "home/.git/objects", "home/loose", "home/repo/.git/objects", "home/repo/a/.git", "home/repo/a/b", "other")
	t.Setenv("HOME", root+"/home")
	must(0, os.Symlink("home/repo/a", root+"/link"))
	for _, c := range []struct{ cwd, flag, workspace, dir, err string }{
		{cwd: "home/repo/a/b", workspace: "home/repo", dir: "home/repo/a/b"},
		{cwd: "link/b", workspace: "home/repo", dir: "home/repo/a/b"},
		{cwd: "home/loose", workspace: "home/loose", dir: "home/loose"},
		{cwd: "other", flag: "../link/..", workspace: "home/repo", dir: "home/repo"},
		{cwd: "home/repo/a/b", flag: "..", workspace: "home/repo/a", dir: "home/repo/a/b"},
		{cwd: "other", flag: "../home", workspace: "home", dir: "home"},
		{cwd: "home", err: "-C DIR"},
		{cwd: ".", err: "-C DIR"},
		{cwd: "other", flag: "missing", err: "missing: no such file"},
		{cwd: "other", flag: "/dev/null", err: "not a directory"},
	} {
		t.Chdir(filepath.Join(root, c.cwd))
		got, err := Find(c.flag)
		if c.err != "" {
			wantError(t, err, c.err)
		} else if want := (Place{Workspace: root + "/" + c.workspace, Dir: root + "/" + c.dir}); err != nil || got != want {
			t.Errorf("%+v: got %+v, %v", c, got, err)
		}
	}
}

func TestRelative(t *testing.T) {
	root := tree(t, "ws/a/b", "ws2")
	must(0, os.Symlink("ws", root+"/alias"))
	must(0, os.Symlink("a/b", root+"/ws/deep"))
	place := Place{Workspace: root + "/ws", Dir: root + "/ws/a"}
	for given, want := range map[string]api.Path{
		"f": "a/f", ".": "a", "..": ".", "../deep/../f": "a/f", root + "/alias/new/f": "new/f", "\xff": "a/\xff",
	} {
		if got, err := place.Relative(given); err != nil || got != want {
			t.Errorf("%q: got %s, %v; want %s", given, got, err, want)
		}
	}
	for _, given := range []string{"../../f", root + "/ws2/f", "/"} {
		_, err := place.Relative(given)
		wantError(t, err, "outside the workspace")
	}
}

func TestTheSocketFitsWhateverTheRuntimeDirectory(t *testing.T) {
	root := tree(t)
	longest := root + "/" + strings.Repeat("x", maxRuntime-len(root+"//guardfs"))
	must(0, os.Mkdir(longest, 0o700))
	must(0, os.Mkdir(longest+"x", 0o700))

	t.Setenv("XDG_RUNTIME_DIR", longest)
	a := must(Locate(Place{Workspace: "/some/workspace"}))
	if a.Runtime != longest+"/guardfs" {
		t.Fatalf("the runtime directory is %s", a.Runtime)
	}
	must(0, a.prepare())
	must(net.Listen("unix", a.Socket())).Close()

	for _, unfit := range []string{longest + "x", "relative", root + "/missing", ""} {
		t.Setenv("XDG_RUNTIME_DIR", unfit)
		if dir := runtimeDir(); len(dir) > maxRuntime || !filepath.IsAbs(dir) || strings.HasPrefix(dir, root) {
			t.Errorf("%q gives %s", unfit, dir)
		}
	}
}

func TestTheRuntimeDirectoryMustBePrivate(t *testing.T) {
	root := tree(t, "open/guardfs", "linked", "target")
	must(0, os.Chmod(root+"/open/guardfs", 0o755))
	must(0, os.Symlink("../target", root+"/linked/guardfs"))
	for base, text := range map[string]string{"open": "chmod 700", "linked": "not a directory of yours"} {
		t.Setenv("XDG_RUNTIME_DIR", root+"/"+base)
		_, err := Locate(Place{Workspace: "/some/workspace"})
		wantError(t, err, text)
	}
	wantError(t, Address{Workspace: root, Runtime: root + "/run"}.prepare(), "overlaps")
	if exists(root + "/run") {
		t.Error("a directory was left in the workspace")
	}
}

func TestMountpointsThatWouldHang(t *testing.T) {
	for mountpoint, text := range map[api.Path]string{"/a/ws/sub": "inside the directory", "/a": "inside the mountpoint", "/r": "would cover"} {
		wantError(t, Config{Workspace: "/a/ws", Runtime: "/r/guardfs", Mountpoint: mountpoint}.Check(), text)
	}
}

func TestTheLockExcludesAndLeavesNothing(t *testing.T) {
	a := Address{Workspace: "/some/workspace", Runtime: tree(t)}
	var holders atomic.Int32
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			for range 20 {
				unlock := must(a.lock())
				if holders.Add(1) != 1 {
					t.Error("two hold the lock")
				}
				time.Sleep(100 * time.Microsecond)
				holders.Add(-1)
				unlock()
			}
		})
	}
	all.Wait()
	if left := must(os.ReadDir(a.Runtime)); len(left) != 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestTheLogKeepsItsLatestLinesWithinItsBound(t *testing.T) {
	path := tree(t) + "/state/daemon.log"
	log := must(openLog(path))
	defer log.Close()
	for i := range 3000 {
		must(fmt.Fprintf(log, "%0999d\n", i))
	}
	text := string(must(os.ReadFile(path)))
	if len(text) > maxLog || len(text) < maxLog/4 || len(text)%1000 != 0 || !strings.HasSuffix(text, "02999\n") {
		t.Errorf("the log has %d bytes, and ends %q", len(text), text[max(0, len(text)-10):])
	}
}
