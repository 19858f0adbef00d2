package held

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"guardfs/containment"
	"guardfs/internal/statepath"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type bench struct {
	*testing.T
	real, files, records string
	store                *Store
}

func newBench(t *testing.T) bench {
	state, actual := t.TempDir(), t.TempDir()
	layer := filepath.Join(statepath.Held(state, actual), "rights")
	b := bench{t, actual, layer + "/files", layer + "/records", must(Open(state, actual))}
	t.Cleanup(b.store.Close)
	return b
}

func (b bench) load() (*Layer, error) {
	root := must(containment.OpenRoot(b.real))
	l, err := b.store.Load("rights", root)
	b.Cleanup(func() { l.Close(); root.Close() })
	return l, err
}

func (b bench) write(dir, file, content string) {
	check(b.T, os.MkdirAll(filepath.Dir(filepath.Join(dir, file)), 0o755))
	check(b.T, os.WriteFile(filepath.Join(dir, file), []byte(content), 0o644))
}

func (b bench) expect(want ...string) {
	b.Helper()
	var got []string
	for _, c := range must(b.load()).Changes(".") {
		line := string(c.Describe().Action) + " " + string(c.Path)
		if c.Conflicts() {
			line += " !"
		}
		got = append(got, line)
	}
	if !reflect.DeepEqual(got, want) {
		b.Fatalf("got %q, want %q", got, want)
	}
}

func TestAChangeCountsWhileItDiffers(t *testing.T) {
	b := newBench(t)
	b.write(b.real, "a/f", "real")
	b.write(b.real, "gone", "real")
	l := must(b.load())
	for _, file := range []string{"a/f", "gone", "new\xff"} {
		check(t, l.Hold(file, "s"))
	}
	b.expect()
	b.write(b.files, "a/f", "held")
	b.write(b.files, "new\xff", "")
	check(t, l.Erase("gone"))
	b.expect("change a/f", "remove gone", "create new\xff")
	b.write(b.real, "a/f", "other")
	b.expect("change a/f !", "remove gone", "create new\xff")
	b.write(b.real, "a/f", "held")
	check(t, l.Release("gone"))
	b.expect("create new\xff")
}

func TestACopyFollowsNoHeldSymlink(t *testing.T) {
	b := newBench(t)
	b.write(b.real, "dir/f", "real")
	l := must(b.load())
	check(t, l.Hold("kept/f", "s"))
	b.write(b.files, "kept/f", "held")
	check(t, os.Symlink("kept", b.files+"/dir"))
	check(t, l.Erase("dir/f"))
	check(t, l.Hold("dir/f", "s"))
	if got := string(must(os.ReadFile(b.files + "/kept/f"))); got != "held" {
		t.Fatalf("kept/f holds %q", got)
	}
}

func TestAMoveThatIsCutShortLosesNothing(t *testing.T) {
	b := newBench(t)
	l := must(b.load())
	for _, file := range []string{"old/a", "old/b"} {
		check(t, l.Hold(file, "s"))
		b.write(b.files, file, "held")
	}
	// The second record cannot be written.
	obstacle := filepath.Join(b.records, filepath.Base(l.recordFile("new/b"))+".new")
	check(t, os.Mkdir(obstacle, 0o700))
	if l.Move("old", "new") == nil {
		t.Fatal("the move was not cut short")
	}
	check(t, os.Remove(obstacle))
	b.expect("create new/a", "create new/b")

	// This one is killed before its files move.
	check(t, b.store.write(l.moveFile(), move{"new", "newer"}))
	b.expect("create new/a", "create new/b")
}

func TestFormat1Opens(t *testing.T) {
	b := newBench(t)
	b.write(b.real, ".envrc", "real\n")
	b.write(b.files, ".envrc", "held\n")
	b.write(b.records, filepath.Base(must(b.load()).recordFile(".envrc")),
		`{"format":1,"path":".envrc","base":{"mode":33188,"sum":"3f4dbfffcf92e0c2fb7455805f2f39cd"},"session":"run-1","time":"2027-01-02T10:00:00Z"}`)
	b.expect("change .envrc")
}

func TestARecordThatCannotBeReadIsNamed(t *testing.T) {
	for text, want := range map[string]string{`{"format":2}`: "Upgrade", `{"form`: "damaged", `{"format":1,"path":"../x"}`: "damaged"} {
		b := newBench(t)
		b.write(b.records, "x", text)
		if _, err := b.load(); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), b.records) {
			t.Errorf("%s: %v", text, err)
		}
	}
}
