package journal

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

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

func open(t *testing.T, dir string) *Store {
	s := must(Open(dir, 0))
	t.Cleanup(s.Close)
	return s
}

// kept returns the content that the store has of the file that was at a path.
func kept(s *Store, path string) string {
	b := must(s.Read())
	defer b.Close()
	root := must(containment.OpenRoot("/"))
	defer root.Close()
	f := must(b.Extracted(b.Latest(PathKey(path), func(r *Record) bool { return r.Path == path }), Live{root, "."}))
	defer f.Close()
	return string(must(io.ReadAll(io.NewSectionReader(f, 0, 1<<30))))
}

func records(s *Store) []*Record {
	b := must(s.Read())
	defer b.Close()
	return b.All()
}

func segments(s *Store) []string { return must(filepath.Glob(s.path + "/journal/*")) }

// remove keeps a file with this content, as if a session had removed it.
func remove(t *testing.T, s *Store, name, content string) {
	t.Helper()
	keep(t, s, Remove, name, content)
}

func keep(t *testing.T, s *Store, op Op, name, content string) *Record {
	t.Helper()
	f := must(os.Create(filepath.Join(t.TempDir(), name)))
	defer f.Close()
	must(f.WriteString(content))
	r := &Record{Op: op, Session: "s", Path: name, Before: State{State: must(filestate.Describe(int(f.Fd())))}}
	must(s.Keep(r, Source{FD: int(f.Fd())}))
	s.Commit(r)
	return r
}

func TestAJournalCutAnywhereIsNotDamaged(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	var ends []int64
	for _, name := range []string{"a", "b", "c"} {
		// Content that is itself a journal must not pass for records.
		var journal []byte
		if s.segment != nil {
			journal = must(os.ReadFile(segments(s)[0]))
		}
		remove(t, s, name, name+string(journal))
		ends = append(ends, s.segment.size)
	}
	// A kill comes before the checkpoint.
	s.Close()
	must(0, os.RemoveAll(dir+"/"+checkpointDir))
	s = open(t, dir)
	for size := ends[2]; size >= 0; size-- {
		must(0, os.Truncate(segments(s)[0], size))
		if len(ends) > 0 && size < ends[len(ends)-1] {
			ends = ends[:len(ends)-1]
		}
		b := must(s.Read())
		records := b.All()
		if b.Close(); b.damage != nil || len(records) != len(ends) {
			t.Fatalf("%d bytes give %d records, not %d: %v", size, len(records), len(ends), b.damage)
		}
	}
}

func TestALinkLeftByAKillIsTakenBack(t *testing.T) {
	dir, workspace := t.TempDir(), t.TempDir()
	if err := os.WriteFile(workspace+"/f", make([]byte, 2*InlineLimit), 0o600); err != nil {
		t.Fatal(err)
	}
	parent, f := must(os.Open(workspace)), must(os.Open(workspace+"/f"))
	defer parent.Close()
	defer f.Close()
	r := &Record{Op: Replace, Session: "s", Path: "f", Before: State{State: must(filestate.Describe(int(f.Fd())))}}
	killed := open(t, dir)
	if must(killed.Keep(r, Source{FD: int(f.Fd()), Dir: int(parent.Fd()), Name: "f"})) != Linked {
		t.Fatal("it was not linked")
	}
	var st unix.Stat_t
	open(t, dir).adoptHeld()
	if err := unix.Stat(workspace+"/f", &st); err != nil || st.Nlink != 2 {
		t.Fatalf("a live writer's link was taken back: %v", err)
	}
	killed.Close()
	open(t, dir).Maintain()
	if err := unix.Stat(workspace+"/f", &st); err != nil || st.Nlink != 1 {
		t.Fatalf("f has %d links: %v", st.Nlink, err)
	}
}

func TestPruningSparesTheContentOfASegmentThatItCannotOpen(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	remove(t, s, "f", strings.Repeat("x", 2*InlineLimit))
	s.hashSome()
	// A link to itself stands for want of a descriptor.
	segment := segments(s)[0]
	must(0, os.Rename(segment, dir+"/aside"))
	must(0, os.Symlink(filepath.Base(segment), segment))
	if s.prune(&Limits{Bytes: 1 << 30, Age: time.Hour}) == nil {
		t.Error("it pruned all the same")
	}
	must(0, os.Rename(dir+"/aside", segment))
	if size := len(kept(s, "f")); size != 2*InlineLimit {
		t.Errorf("f has %d bytes", size)
	}
}
