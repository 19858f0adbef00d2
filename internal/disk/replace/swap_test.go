package replace

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Each of these happens outside after the check, and leaves "theirs" in f.
var latecomers = map[string]struct {
	act  func(t *testing.T, f string)
	want error
}{
	"a save by rename": {func(_ *testing.T, f string) {
		must(0, os.WriteFile(f+".new", []byte("theirs"), 0o600))
		must(0, os.Rename(f+".new", f))
	}, ErrChanged},
	"a save in place": {func(_ *testing.T, f string) { must(0, os.WriteFile(f, []byte("theirs"), 0o600)) }, ErrChanged},
	"a writer that stays": {func(t *testing.T, f string) {
		writer := must(os.OpenFile(f, os.O_WRONLY, 0))
		t.Cleanup(func() { writer.Close() })
		must(writer.WriteString("theirs"))
	}, ErrOpen},
}

func TestWhatComesAfterTheCheckIsPutBack(t *testing.T) {
	ways := map[string]func(s *Stage, f, ours At, old Old) error{
		"over":      func(_ *Stage, f, ours At, old Old) error { return Over(ours, f, old) },
		"remove":    func(s *Stage, f, _ At, old Old) error { return s.Remove(f, old) },
		"remove to": func(_ *Stage, f, _ At, old Old) error { return RemoveTo(f, At{Dir: f.Dir, Name: "kept"}, old) },
	}
	for way, take := range ways {
		for what, late := range latecomers {
			t.Run(way+", "+what, func(t *testing.T) {
				dir := t.TempDir()
				must(0, os.WriteFile(dir+"/f", []byte("old"), 0o600))
				must(0, os.WriteFile(dir+"/ours", []byte("ours"), 0o600))
				parent, checked := must(os.Open(dir)), must(os.Open(dir+"/f"))
				defer parent.Close()
				defer checked.Close()
				old := Old{State: must(filestate.Describe(int(checked.Fd()))), Unshared: int(checked.Fd())}
				late.act(t, dir+"/f")

				at := func(name string) At { return At{Dir: int(parent.Fd()), DirPath: ".", Name: name} }
				if err := take(new(Stage), at("f"), at("ours"), old); err != late.want {
					t.Errorf("got %v, want %v", err, late.want)
				}
				names := must(parent.Readdirnames(-1))
				if slices.Sort(names); !slices.Equal(names, []string{"f", "ours"}) ||
					string(must(os.ReadFile(dir+"/f"))) != "theirs" || string(must(os.ReadFile(dir+"/ours"))) != "ours" {
					t.Errorf("the directory has %q, and f holds %q", names, must(os.ReadFile(dir+"/f")))
				}
			})
		}
	}
}

func TestOnlyTheNamesOfAStageThatWasAbandonedAreClearedAway(t *testing.T) {
	dir, path := t.TempDir(), t.TempDir()+"/stage"
	root := must(containment.OpenRoot(dir))
	defer root.Close()
	fd := must(root.Open(".", unix.O_PATH))
	defer unix.Close(fd)
	first := OpenStage(path, root)
	must(first.nameBeside(At{Dir: fd, DirPath: "."}, func(at At) error { return unix.Mkfifoat(at.Dir, at.Name, 0o600) }))
	left := func() int {
		OpenStage(path, root).Close()
		return len(must(filepath.Glob(dir + "/" + TempPrefix + "*")))
	}
	if left() != 1 {
		t.Error("a name that is in use was removed")
	}
	if first.dir.Close(); left() != 0 {
		t.Error("an abandoned name stays")
	}
}
