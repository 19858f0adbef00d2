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
	s := must(Open(dir))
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

// remove keeps a file with this content, as if a session had removed it.
func remove(t *testing.T, s *Store, name, content string) {
	t.Helper()
	f := must(os.Create(filepath.Join(t.TempDir(), name)))
	defer f.Close()
	must(f.WriteString(content))
	r := &Record{Op: Remove, Session: "s", Path: name, Before: State{State: must(filestate.Describe(int(f.Fd())))}}
	must(s.Keep(r, Source{FD: int(f.Fd())}))
	s.Commit(r)
}

func TestAJournalCutAnywhereIsNotDamaged(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	var ends []int64
	for _, name := range []string{"a", "b", "c"} {
		// Content that is itself a journal must not pass for records.
		var journal []byte
		if s.segment != nil {
			journal = must(os.ReadFile(s.segment.Name()))
		}
		remove(t, s, name, name+string(journal))
		ends = append(ends, s.segment.size)
	}
	for size := s.segment.size; size >= 0; size-- {
		if err := s.segment.Truncate(size); err != nil {
			t.Fatal(err)
		}
		if len(ends) > 0 && size < ends[len(ends)-1] {
			ends = ends[:len(ends)-1]
		}
		b := must(s.read(""))
		records := b.All()
		if b.Close(); b.damage != nil || len(records) != len(ends) {
			t.Fatalf("%d bytes give %d records, not %d: %v", size, len(records), len(ends), b.damage)
		}
	}
}

func TestPruningDropsWhatIsOldAndSparesRecentSource(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	large := strings.Repeat("x", 2*InlineLimit)
	for name, age := range map[string]time.Duration{"expired": 48 * time.Hour, "older": 2 * grace, "recent": 0} {
		remove(t, s, name, name+large)
		b := must(s.read(""))
		records := b.All()
		for _, r := range records {
			if r.Path == name {
				r.ID -= ID(age)
			}
		}
		must(s.rotate())
		if err := b.rewrite(records); err != nil {
			t.Fatal(err)
		}
		b.Close()
	}
	s.hashSome()
	for _, c := range []struct {
		bytes int64
		left  int
		full  bool
	}{{8 << 20, 2, false}, {3 * InlineLimit, 1, false}, {InlineLimit, 1, true}} {
		if err := s.prune(&Limits{Bytes: c.bytes, Age: 24 * time.Hour, Regenerable: func(string) bool { return false }}); err != nil {
			t.Fatal(err)
		}
		if log, objects := records(s), must(s.list(objectDir)); len(log) != c.left || len(objects) != c.left || s.Full() != c.full {
			t.Fatalf("%+v: %d records and %d objects are left; full: %v", c, len(log), len(objects), s.Full())
		}
	}
	if kept(s, "recent") != "recent"+large {
		t.Error("the recent file did not come back")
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
	if must(open(t, dir).Keep(r, Source{FD: int(f.Fd()), Dir: int(parent.Fd()), Name: "f"})) != Linked {
		t.Fatal("it was not linked")
	}
	next := open(t, dir)
	next.Maintain()
	var st unix.Stat_t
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
	segment := s.segment.Name()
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

func TestRecordsThatHaveOnlyJustExpiredCauseNoRewrite(t *testing.T) {
	const age = 100 * time.Hour
	for oldest, want := range map[time.Duration]int{105 * time.Hour: 3, 115 * time.Hour: 1} {
		s := open(t, t.TempDir())
		for _, ago := range []time.Duration{oldest, age + time.Hour, 0} {
			must(0, s.Append(&Record{Op: Create, Session: "s", Path: ago.String()}))
		}
		b := must(s.read(""))
		for _, r := range b.All() {
			r.ID -= ID(must(time.ParseDuration(r.Path)))
		}
		kept, _, dropped := b.choose(&Limits{Bytes: 1 << 30, Age: age})
		if b.Close(); len(kept) != want || dropped != (want < 3) {
			t.Errorf("from %v ago: %d are kept; dropped: %v", oldest, len(kept), dropped)
		}
	}
}
