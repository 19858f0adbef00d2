package containment

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// newRoot makes base/ws/dir/file, holding "inside", and base/out/file.
func newRoot(t *testing.T) (root *Root, base string) {
	base, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err, os.MkdirAll(base+"/ws/dir", 0o755), os.Mkdir(base+"/out", 0o755),
		os.WriteFile(base+"/ws/dir/file", []byte("inside"), 0o644), os.WriteFile(base+"/out/file", []byte("outside"), 0o644))
	root, err = OpenRoot(base + "/ws")
	check(t, err)
	t.Cleanup(func() { check(t, root.Close()) })
	return root, base
}

func content(fd int, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	buffer := make([]byte, 16)
	n, err := unix.Read(fd, buffer)
	return string(buffer[:max(n, 0)]), err
}

func TestOpenStaysBeneath(t *testing.T) {
	root, base := newRoot(t)
	check(t, os.Symlink("../out", base+"/ws/out"), os.Symlink("dir", base+"/ws/in"), os.Symlink("dir/file", base+"/ws/link"))
	for path, want := range map[string]error{
		"dir/file":           nil,
		"missing":            unix.ENOENT,
		"../out/file":        unix.EXDEV,
		"dir/../../out/file": unix.EXDEV,
		base + "/out/file":   unix.EXDEV,
		"out/file":           unix.ELOOP,
		"in/file":            unix.ELOOP,
		"link":               unix.ELOOP,
	} {
		if _, err := content(root.Open(path, unix.O_RDONLY)); err != want {
			t.Errorf("%s: got %v, want %v", path, err, want)
		}
	}
	fd, err := root.Open("link", unix.O_PATH)
	check(t, err)
	defer unix.Close(fd)
	var st unix.Stat_t
	check(t, unix.Fstat(fd, &st))
	if st.Mode&unix.S_IFMT != unix.S_IFLNK {
		t.Errorf("O_PATH followed the link: mode %o", st.Mode)
	}
}

func TestRootFollowsItsDirectory(t *testing.T) {
	root, base := newRoot(t)
	check(t, os.Rename(base+"/ws", base+"/moved"), os.Symlink("out", base+"/ws"))
	if got, err := content(root.Open("dir/file", unix.O_RDONLY)); got != "inside" {
		t.Errorf("read %q, %v", got, err)
	}
	if got, err := root.Path(); got != base+"/moved" {
		t.Errorf("path %q, %v", got, err)
	}
	if _, err := OpenRoot(base + "/missing"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestReopenWithoutName(t *testing.T) {
	root, base := newRoot(t)
	fd, err := root.Open("dir/file", unix.O_PATH)
	check(t, err, os.Remove(base+"/ws/dir/file"))
	defer unix.Close(fd)
	if got, err := content(Reopen(fd, unix.O_RDONLY)); got != "inside" {
		t.Errorf("read %q, %v", got, err)
	}
}

func TestDirectorySwappedForSymlink(t *testing.T) {
	root, base := newRoot(t)
	check(t, os.Symlink("../out", base+"/ws/swap"))
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		var err error
		for err == nil {
			select {
			case <-stop:
				close(stopped)
				return
			default:
				err = unix.Renameat2(unix.AT_FDCWD, base+"/ws/dir", unix.AT_FDCWD, base+"/ws/swap", unix.RENAME_EXCHANGE)
			}
		}
		panic(err)
	}()
	defer func() { close(stop); <-stopped }()
	// Both outcomes must turn up often, or there was no race.
	for opened, refused := 0, 0; opened < 5000 || refused < 5000; {
		switch got, err := content(root.Open("dir/file", unix.O_RDONLY)); {
		case got == "inside":
			opened++
		case err == unix.ELOOP:
			refused++
		default:
			t.Fatalf("read %q, %v", got, err)
		}
	}
}

func TestPathDeeperThanPathMax(t *testing.T) {
	root, base := newRoot(t)
	name, path := strings.Repeat("d", 200), "dir"
	for len(path) < 3*unix.PathMax {
		dir, err := root.Open(path, unix.O_PATH)
		check(t, err, unix.Mkdirat(dir, name, 0o755), unix.Symlinkat(base+"/out", dir, "out"), unix.Close(dir))
		if _, err := root.Open(path+"/out/file", unix.O_RDONLY); err != unix.ELOOP {
			t.Fatalf("a symlink at depth %d: %v", len(path), err)
		}
		path += "/" + name
	}
	before, err := os.ReadDir("/proc/self/fd")
	check(t, err)
	if _, err := content(root.Open(path+"/file", unix.O_RDWR|unix.O_CREAT)); err != nil {
		t.Error(err)
	}
	if after, _ := os.ReadDir("/proc/self/fd"); len(after) != len(before) {
		t.Errorf("%d descriptors became %d", len(before), len(after))
	}
	if _, err := root.Open(strings.Repeat("x", unix.PathMax), unix.O_PATH); err != unix.ENAMETOOLONG {
		t.Errorf("one long name: %v", err)
	}
}
