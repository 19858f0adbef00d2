package history

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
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

// do carries out a command, and returns its messages.
func do(t *testing.T, s *Store, workspace string, command api.HistoryCommand, q api.HistoryRequest) (all []api.Message) {
	t.Helper()
	root := must(containment.OpenRoot(workspace))
	defer root.Close()
	err := s.Do(context.Background(), root, command, q, func(m api.Message) error {
		if all = append(all, m); m.Problem != "" || m.Step != nil && m.Step.Reason != "" {
			t.Errorf("%s: %s %+v", command, m.Problem, m.Step)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

// remove keeps a file with this content, as if a session had removed it.
func remove(t *testing.T, s *Store, name, content string) {
	t.Helper()
	f := must(os.Create(filepath.Join(t.TempDir(), name)))
	defer f.Close()
	must(f.WriteString(content))
	must(s.Keep(&Record{Op: Remove, Session: "s", Path: name, Before: must(describe(int(f.Fd())))}, Source{FD: int(f.Fd())}))
}

// The fixture is never made again: every later release must read it as it is.
func TestFormat1(t *testing.T) {
	dir, workspace := t.TempDir(), t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	s := open(t, dir)
	var log []string
	var patched api.KeptVersion
	for _, m := range do(t, s, workspace, api.LogCommand, api.HistoryRequest{}) {
		log = append(log, string(m.Entry.Action)+" "+string(m.Entry.Path))
		if m.Entry.Action == "write" {
			patched = m.Entry.Version
		}
	}
	want := "refuse notes, write data, write data, remove data, chmod notes, rename notes, remove moved, " +
		"create made, remove made, remove dir/link, remove dir"
	if got := strings.Join(log, ", "); got != want {
		t.Errorf("the log is %s", got)
	}
	holds := func(name, want string) {
		t.Helper()
		if got := string(must(os.ReadFile(workspace + "/" + name))); got != want {
			t.Errorf("%s holds %.40q", name, got)
		}
	}
	data := strings.Repeat("0123456789", 3500)
	do(t, s, workspace, api.UndoCommand, api.HistoryRequest{Session: "fixture"})
	holds("data", data)
	holds("dir/link", "first notes\n")
	if mode := must(os.Stat(workspace + "/notes")).Mode(); mode != 0o640 {
		t.Errorf("notes has the mode %v", mode)
	}
	do(t, s, workspace, api.RestoreCommand, api.HistoryRequest{Path: "data", Version: patched})
	holds("data", "A"+data[1:])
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
		records := b.all()
		if b.close(); b.damage != nil || len(records) != len(ends) {
			t.Fatalf("%d bytes give %d records, not %d: %v", size, len(records), len(ends), b.damage)
		}
	}
}

func TestPruningDropsWhatIsOldAndSparesRecentSource(t *testing.T) {
	dir, workspace := t.TempDir(), t.TempDir()
	s := open(t, dir)
	large := strings.Repeat("x", 2*inlineLimit)
	for name, age := range map[string]time.Duration{"expired": 48 * time.Hour, "older": 2 * grace, "recent": 0} {
		remove(t, s, name, name+large)
		b := must(s.read(""))
		records := b.all()
		for _, r := range records {
			if r.Path == name {
				r.ID -= ID(age)
			}
		}
		must(s.rotate())
		if err := b.rewrite(records); err != nil {
			t.Fatal(err)
		}
		b.close()
	}
	s.hashSome()
	for _, c := range []struct {
		bytes int64
		left  int
		full  bool
	}{{1 << 20, 2, false}, {3 * inlineLimit, 1, false}, {inlineLimit, 1, true}} {
		if err := s.prune(&Limits{Bytes: c.bytes, Age: 24 * time.Hour, Regenerable: func(string) bool { return false }}); err != nil {
			t.Fatal(err)
		}
		if log, objects := do(t, s, workspace, api.LogCommand, api.HistoryRequest{}), must(s.list(objectDir)); len(log) != c.left || len(objects) != c.left || s.Full() != c.full {
			t.Fatalf("%+v: %d records and %d objects are left; full: %v", c, len(log), len(objects), s.Full())
		}
	}
	do(t, s, workspace, api.UndoCommand, api.HistoryRequest{})
	if string(must(os.ReadFile(workspace+"/recent"))) != "recent"+large {
		t.Error("the recent file did not come back")
	}
}

func TestALinkLeftByAKillIsTakenBack(t *testing.T) {
	dir, workspace := t.TempDir(), t.TempDir()
	if err := os.WriteFile(workspace+"/f", make([]byte, 2*inlineLimit), 0o600); err != nil {
		t.Fatal(err)
	}
	parent, f := must(os.Open(workspace)), must(os.Open(workspace+"/f"))
	defer parent.Close()
	defer f.Close()
	r := &Record{Op: Remove, Session: "s", Path: "f", Before: must(describe(int(f.Fd())))}
	if !must(open(t, dir).Keep(r, Source{FD: int(f.Fd()), Dir: int(parent.Fd()), Name: "f"})) {
		t.Fatal("it was not linked")
	}
	next := open(t, dir)
	next.Maintain()
	var st unix.Stat_t
	if err := unix.Stat(workspace+"/f", &st); err != nil || st.Nlink != 1 {
		t.Fatalf("f has %d links: %v", st.Nlink, err)
	}
	do(t, next, workspace, api.UndoCommand, api.HistoryRequest{})
}

func TestPruningSparesTheContentOfASegmentThatItCannotOpen(t *testing.T) {
	dir, workspace := t.TempDir(), t.TempDir()
	s := open(t, dir)
	remove(t, s, "f", strings.Repeat("x", 2*inlineLimit))
	s.hashSome()
	// A link to itself stands for want of a descriptor.
	segment := s.segment.Name()
	must(0, os.Rename(segment, dir+"/aside"))
	must(0, os.Symlink(filepath.Base(segment), segment))
	if s.prune(&Limits{Bytes: 1 << 30, Age: time.Hour}) == nil {
		t.Error("it pruned all the same")
	}
	must(0, os.Rename(dir+"/aside", segment))
	do(t, s, workspace, api.UndoCommand, api.HistoryRequest{})
	if size := must(os.Stat(workspace + "/f")).Size(); size != 2*inlineLimit {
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
		for _, r := range b.all() {
			r.ID -= ID(must(time.ParseDuration(r.Path)))
		}
		kept, _, dropped := b.choose(&Limits{Bytes: 1 << 30, Age: age})
		if b.close(); len(kept) != want || dropped != (want < 3) {
			t.Errorf("from %v ago: %d are kept; dropped: %v", oldest, len(kept), dropped)
		}
	}
}
