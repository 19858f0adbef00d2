package journal

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
)

const (
	kib, mib = 1 << 10, 1 << 20
	day      = 24 * time.Hour
)

// limits take files that end in .o for regenerable.
func limits(bytes int64) *Limits {
	return &Limits{Bytes: bytes, Age: day, Regenerable: func(path string) bool { return strings.HasSuffix(path, ".o") }}
}

// filled returns content of that size which only this name has.
func filled(name string, size int) string { return name + strings.Repeat("x", size-len(name)) }

func removeSized(t *testing.T, s *Store, name string, size int) {
	remove(t, s, name, filled(name, size))
}

func at(age time.Duration, op Op, session, path, to string) *Record {
	return &Record{ID: ago(age), Op: op, Session: session, Path: path, To: to}
}

// removedAt returns an earlier removal, and puts its content in the store.
func removedAt(s *Store, age time.Duration, session, path string, size int) *Record {
	r, data := at(age, Remove, session, path, ""), []byte(filled(path, size))
	r.Before.Kept, r.Before.Mode, r.Before.Size, r.Before.Sum = Whole, unix.S_IFREG, int64(size), filestate.SumOf(data)
	must(0, s.root.WriteFile(objectDir+"/"+r.Before.Sum.String(), data, 0o600))
	return r
}

// earlier writes a segment as a writer that has gone did.
func earlier(s *Store, records ...*Record) {
	b := must(s.Read())
	defer b.Close()
	sortRecords(records)
	must(b.writeSegment(records))
}

// expect compares the journal with a list of paths. Content that is not kept is in
// brackets, and a marker is "session-count".
func expect(t *testing.T, s *Store, want string) {
	t.Helper()
	var words []string
	for _, r := range records(s) {
		switch {
		case r.Op == Missing:
			words = append(words, fmt.Sprintf("%s-%d", r.Session, r.Offset))
		case r.Before.IsFile() && r.Before.Kept == NotKept:
			words = append(words, "("+r.Path+")")
		default:
			words = append(words, r.Path)
		}
	}
	if got := strings.Join(words, " "); got != want {
		t.Fatalf("the journal has %q, not %q", got, want)
	}
}

func expectFiles(t *testing.T, s *Store, want int) {
	t.Helper()
	if files := append(must(s.list(heldDir)), must(s.list(objectDir))...); len(files) != want {
		t.Fatalf("the store has the files %q, not %d", files, want)
	}
}

func TestPruningDropsWhatIsOldAndSparesRecentSource(t *testing.T) {
	s := open(t, t.TempDir())
	earlier(s, removedAt(s, 30*time.Hour, "a", "expired", 512*kib), removedAt(s, 2*grace, "b", "older", 512*kib))
	removeSized(t, s, "recent", 512*kib)
	for _, c := range []struct {
		bytes int64
		left  string
		files int
		full  bool
	}{{8 * mib, "a-1 older recent", 2, false}, {768 * kib, "a-1 b-1 recent", 1, false}, {256 * kib, "a-1 b-1 recent", 1, true}} {
		must(0, s.prune(limits(c.bytes)))
		expect(t, s, c.left)
		if expectFiles(t, s, c.files); s.Full() != c.full {
			t.Fatalf("%+v: full: %v", c, s.Full())
		}
	}
	if kept(s, "recent") != filled("recent", 512*kib) {
		t.Error("the recent file did not come back")
	}
}

func TestRecordsThatHaveOnlyJustExpiredCauseNoRewrite(t *testing.T) {
	for oldest, want := range map[time.Duration]string{26 * time.Hour: "a b c", 27 * time.Hour: "s-2 c"} {
		s := open(t, t.TempDir())
		earlier(s, at(oldest, Create, "s", "a", ""), at(day+time.Minute, Create, "s", "b", ""), at(0, Create, "s", "c", ""))
		must(0, s.prune(limits(mib)))
		expect(t, s, want)
	}
}

func TestHolesCostNothing(t *testing.T) {
	s := open(t, t.TempDir())
	for i := range 5 {
		f := must(os.Create(t.TempDir() + "/f"))
		defer f.Close()
		must(f.WriteAt([]byte{1 + byte(i)}, 1<<30))
		r := &Record{Op: Remove, Session: "s", Path: "f.o", Before: State{State: must(filestate.Describe(int(f.Fd())))}}
		must(s.Keep(r, Source{FD: int(f.Fd())}))
		s.Commit(r)
	}
	must(0, s.prune(limits(mib)))
	if expect(t, s, "f.o f.o f.o f.o f.o"); s.Full() || s.Used() > mib {
		t.Errorf("it takes %d bytes", s.Used())
	}
}

func TestContentThatHasLeftCostsNothing(t *testing.T) {
	s := open(t, t.TempDir())
	lent := keep(t, s, Remove, "lent", filled("lent", 2*mib))
	must(0, s.root.Remove(heldDir+"/"+lent.Before.Held.name()))
	removeSized(t, s, "f.o", 512*kib)
	must(0, s.prune(limits(mib)))
	if expect(t, s, "lent f.o"); s.Full() {
		t.Error("it is full")
	}
}

func TestAHeldFileIsSweptUnlessARecordWantsItOrIsAboutTo(t *testing.T) {
	s := open(t, t.TempDir())
	orphan, coming := heldDir+"/"+(s.opened-1).name(), heldDir+"/"+s.next().name()
	must(0, s.root.WriteFile(orphan, []byte("x"), 0o600))
	must(0, s.root.WriteFile(coming, []byte("x"), 0o600))
	removeSized(t, s, "unhashed", 512*kib)
	removeSized(t, s, "unhashed.o", 2*mib)
	must(0, s.prune(limits(mib)))
	expect(t, s, "unhashed (unhashed.o)")
	if expectFiles(t, s, 2); s.sizeOnDisk(coming) == 0 || kept(s, "unhashed") != filled("unhashed", 512*kib) {
		t.Error("the wrong files were swept")
	}
}

func TestRegenerableContentGoesLargestFirst(t *testing.T) {
	s := open(t, t.TempDir())
	remove(t, s, "tiny.o", "12345")
	removeSized(t, s, "medium.o", 400*kib)
	removeSized(t, s, "large.o", 2*mib)
	must(0, s.prune(limits(mib)))
	expect(t, s, "tiny.o medium.o (large.o)")
	removeSized(t, s, "source", 900*kib)
	must(0, s.prune(limits(mib)))
	expect(t, s, "tiny.o (medium.o) (large.o) source")
	if kept(s, "tiny.o") != "12345" {
		t.Error("the small file did not come back")
	}
}

func TestContentThatSourceSharesIsNotDroppedInVain(t *testing.T) {
	s := open(t, t.TempDir())
	remove(t, s, "copy.o", filled("a", 600*kib))
	remove(t, s, "source", filled("a", 600*kib))
	removeSized(t, s, "other.o", 500*kib)
	s.hashSome()
	must(0, s.prune(limits(mib)))
	expect(t, s, "copy.o source (other.o)")
}

func TestSnapshotsGoLastAndNeverFillTheStore(t *testing.T) {
	s := open(t, t.TempDir())
	earlier(s, removedAt(s, 2*grace, "a", "old", 512*kib))
	keep(t, s, Snapshot, "small", "small")
	keep(t, s, Snapshot, "large", filled("large", 600*kib))
	must(0, s.prune(limits(mib)))
	expect(t, s, "a-1 small large")
	must(0, s.prune(limits(512*kib)))
	expect(t, s, "a-1 small (large)")
	for range 100 {
		keep(t, s, Snapshot, "empty", "")
	}
	if must(0, s.prune(limits(kib))); s.Full() {
		t.Error("snapshots filled it")
	}
}

func TestDeltasLastAsLongAsTheirBase(t *testing.T) {
	s := open(t, t.TempDir())
	want := filled("log", 600*kib)
	base := keep(t, s, Snapshot, "log", want)
	for _, tail := range []string{"one", "two"} {
		r := &Record{Op: Snapshot, Session: "s", Path: "log", Before: State{State: base.Before.State}}
		r.Before.Size, r.Before.Sum = int64(len(want+tail)), filestate.SumOf([]byte(want+tail))
		must(0, s.KeepDelta(r, base.ID, int64(len(want)), []byte(tail)))
		base, want = r, want+tail
	}
	write := &Record{Op: Write, Session: "s", Path: "appended"}
	must(0, s.Append(write))
	var tail State
	tail.Size, tail.Sum = 3, filestate.SumOf([]byte("one"))
	must(0, s.Append(&Record{Op: Closed, Ref: write.ID, Before: tail}))
	removeSized(t, s, "f.o", 2*mib)

	must(0, s.prune(limits(mib)))
	if expect(t, s, "log log log appended (f.o)"); kept(s, "log") != want {
		t.Error("the last version did not come back")
	}
	must(0, s.prune(limits(512*kib)))
	expect(t, s, "(log) (log) (log) appended (f.o)")
	b := must(s.Read())
	defer b.Close()
	if closed := b.FollowUp(write.ID, Closed); b.FollowUp(base.ID, Patch) != nil || closed == nil || closed.Before != tail {
		t.Errorf("a patch was carried, or the append became %+v", closed)
	}
}

func TestAChangeIsNeverCut(t *testing.T) {
	const before, after = day + time.Minute, day - time.Minute
	for name, change := range map[string]func() []*Record{
		"by a temporary file": func() []*Record {
			return []*Record{at(before, Create, "s", "tmp", ""), at(after, Replace, "s", "f", ""), at(after-time.Minute, Rename, "s", "tmp", "f")}
		},
		"replace and rename": func() []*Record {
			return []*Record{at(before, Replace, "s", "f", ""), at(after, Rename, "s", "g", "f")}
		},
		"replace and create": func() []*Record { return []*Record{at(before, Replace, "s", "f", ""), at(after, Create, "s", "f", "")} },
		"remove and create, with another between": func() []*Record {
			return []*Record{at(before+time.Minute, Remove, "s", "f", ""), at(before, Write, "s", "g", ""), at(after, Create, "s", "f", "")}
		},
		"an undo": func() []*Record {
			return []*Record{at(before+time.Minute, Remove, "t", "f", ""), at(before, Undo, "u", "undo", "t"), at(after, Write, "u", "g", "")}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, change := open(t, t.TempDir()), change()
			want := "s-1"
			for _, r := range change {
				want += " " + r.Path
			}
			earlier(s, append(change, at(day+5*time.Minute, Write, "s", "first", ""))...)
			must(s.Prune(api.PruneRequest{OlderThan: api.Age(day)}))
			expect(t, s, want)
		})
	}
}

func TestWholeSessionsGoBeforeOneIsCut(t *testing.T) {
	s := open(t, t.TempDir())
	earlier(s,
		removedAt(s, 100*time.Minute, "going", "a", 400*kib), removedAt(s, 50*time.Minute, "going", "b", 100*kib),
		removedAt(s, 90*time.Minute, "ended", "c", 600*kib), removedAt(s, 80*time.Minute, "ended", "d", 8*kib))
	must(0, s.prune(limits(mib)))
	expect(t, s, "a ended-2 b")
	must(0, s.prune(limits(256*kib)))
	expect(t, s, "going-1 ended-2 b")
}

func TestOldContentThatARecentUndoHoldsBackDoesNotFillTheStore(t *testing.T) {
	s := open(t, t.TempDir())
	earlier(s, removedAt(s, 2*grace, "s", "f", 2*mib), at(0, Undo, "u", "undo", "s"))
	must(0, s.prune(limits(mib)))
	if expect(t, s, "(f) undo"); s.Full() {
		t.Error("it is full")
	}
}

func TestAMarkerSaysWhatWentAndMergesAndExpires(t *testing.T) {
	s := open(t, t.TempDir())
	var old []*Record
	for _, path := range []string{"a\x1b", "b", "b", "c", "d"} {
		old = append(old, at(30*time.Hour, Write, "s", path, ""))
	}
	earlier(s, append(slices.Clone(old), at(10*time.Hour, Write, "s", "e", ""), at(3*day, Write, "ancient", "f", ""))...)
	says := func(pattern string) {
		t.Helper()
		if r := records(s)[0]; r.Path != "" || !regexp.MustCompile(pattern).MatchString(r.To) {
			t.Fatalf("the marker is %+v", r)
		}
	}
	must(0, s.prune(limits(mib)))
	expect(t, s, "s-5 e")
	says(`^5 changes up to \d{4}-\d\d-\d\d \d\d:\d\d were pruned, at "a\\x1b", b and 2 more paths$`)
	if id := records(s)[0].ID; id != old[4].ID {
		t.Errorf("the marker has the ID %d", id)
	}
	must(0, s.prune(&Limits{Bytes: mib, Age: 12 * time.Hour}))
	expect(t, s, "s-5 e")
	must(0, s.prune(&Limits{Bytes: mib, Age: 6 * time.Hour}))
	expect(t, s, "s-6")
	says(`^6 changes .* pruned, at e and perhaps other paths$`)
	must(0, s.prune(&Limits{Bytes: mib, Age: 4 * time.Hour}))
	expect(t, s, "")
}

func TestAnotherWritersSegmentAndWhatItWantsAreLeftAlone(t *testing.T) {
	dir := t.TempDir()
	s, other := open(t, dir), open(t, dir)
	removeSized(t, other, "hashed.o", 2*mib)
	other.hashSome()
	removeSized(t, other, "held.o", 2*mib)
	removeSized(t, s, "own.o", 2*mib)
	live := segments(s)[0]
	s.pending = append(s.pending, other.pending...)
	s.hashSome()
	must(0, s.prune(limits(mib)))
	remove(t, other, "later", "later")
	expect(t, s, "hashed.o held.o (own.o) later")
	if !slices.Contains(segments(s), live) || len(kept(s, "hashed.o")) != 2*mib || len(kept(s, "held.o")) != 2*mib {
		t.Error("the other's work was touched")
	}
}

func TestPruneOnRequest(t *testing.T) {
	for _, c := range []struct {
		q                 api.PruneRequest
		left              string
		changes, contents int
		freed             int64
	}{
		{api.PruneRequest{}, "old small (tiny.o) (large)", 0, 2, mib},
		{api.PruneRequest{OlderThan: api.Age(time.Hour)}, "a-1 small tiny.o large", 1, 0, 512 * kib},
		{api.PruneRequest{All: true}, "a-1 s-3", 4, 0, mib + 512*kib},
	} {
		dir := t.TempDir()
		s := open(t, dir)
		earlier(s, removedAt(s, 2*grace, "a", "old", 512*kib))
		remove(t, s, "small", "small")
		remove(t, s, "tiny.o", "tiny")
		removeSized(t, s, "large", mib)
		s.Close()
		s = open(t, dir)
		s.SetLimits(limits(8 * mib))
		for _, c.q.DryRun = range []bool{true, false} {
			expect(t, s, "old small tiny.o large")
			got := must(s.Prune(c.q))
			near := func(got, want int64) bool { return got >= want && got < want+32*kib }
			if got.Changes != c.changes || got.Contents != c.contents || !near(got.Freed, c.freed) || !near(got.Bytes, mib+512*kib-c.freed) {
				t.Errorf("%+v gives %+v", c.q, got)
			}
		}
		if expect(t, s, c.left); c.q.All && strings.Contains(records(s)[1].To, "small") {
			t.Error("a path is still named")
		}
	}
}

func TestCompactHashesAndPrunesOnlyPastALimit(t *testing.T) {
	s := open(t, t.TempDir())
	s.SetLimits(limits(mib))
	removeSized(t, s, "a.o", 512*kib)
	if s.Compact(); s.pruned.Load() != nil || len(must(s.list(objectDir))) != 1 {
		t.Fatal("it pruned, or did not hash")
	}
	earlier(s, at(30*time.Hour, Create, "a", "old", ""))
	s.Compact()
	expect(t, s, "a-1 a.o")
	removeSized(t, s, "b.o", mib)
	s.Compact()
	expect(t, s, "a-1 a.o (b.o)")
}
