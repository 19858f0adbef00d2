package journal

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"guardfs/internal/api"
)

func create(s *Store, session, path string) (end int64) {
	must(0, s.Append(&Record{Op: Create, Session: session, Path: path}))
	return s.segment.size
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

// rewritten makes a pruning replace every segment.
func rewritten(t *testing.T, s *Store) {
	t.Helper()
	earlier(s, at(3*day, Create, "ancient", "f", ""))
	must(0, s.prune(limits(mib)))
	if names := must(s.list(checkpointDir)); len(names) != 1 || len(segments(s)) != 1 {
		t.Fatalf("the checkpoints are %q, and the segments %q", names, segments(s))
	}
}

func TestACutOrDeletedSegmentMarksTheSessionsThatLostChanges(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	create(s, "whole@1", "a")
	end := create(s, "cut@1", "b")
	create(s, "cut@1", "c")
	s.Checkpoint()
	create(s, "lost@1", "d")
	create(s, "cut@1", "e")
	s.Close()
	s = open(t, dir)
	expect(t, s, "a b c d e")

	must(0, os.Truncate(segments(s)[0], end+3))
	expect(t, s, "a b lost@1-1 cut@1-2")
	for _, k := range []Key{SessionKey("cut@1"), StemKey("cut")} {
		b, own := must(s.Read()), func(r *Record) bool { return r.HasStem("cut") }
		latest, all := b.Latest(k, own), b.Matching(k, 0, own)
		if b.Close(); len(all) != 2 || all[1] != latest || !strings.HasSuffix(latest.To, "were lost from a damaged journal") || b.Damage() != nil {
			t.Fatalf("the latest of %d is %+v; damage: %v", len(all), latest, b.Damage())
		}
	}
	rewritten(t, s)
	expect(t, s, "a b lost@1-1 cut@1-2")

	must(0, os.Remove(segments(s)[0]))
	expect(t, s, "whole@1-1 lost@1-1 cut@1-3")
	rewritten(t, s)
	expect(t, s, "whole@1-1 lost@1-1 cut@1-3")
}

func TestACheckpointFollowsARecordUnaskedAndMayBeTorn(t *testing.T) {
	s := open(t, t.TempDir())
	for _, path := range []string{"a", "b"} {
		end := create(s, "s", path)
		eventually(t, "a checkpoint", func() bool { return s.checkpointedSize(filepath.Base(segments(s)[0])) == end })
	}
	s.Close()
	s = open(t, s.path)
	side := must(filepath.Glob(s.path + "/checkpoints/*"))[0]
	whole := must(os.ReadFile(side))
	for size := range whole {
		must(0, os.WriteFile(side, whole[:size], 0o600))
		expect(t, s, "a b")
	}
	must(0, os.Remove(segments(s)[0]))
	expect(t, s, "s-1")
}

func TestAWriterLeavesASegmentThatWasDeleted(t *testing.T) {
	s := open(t, t.TempDir())
	remove(t, s, "a", "equal")
	must(0, os.Remove(segments(s)[0]))
	s.Checkpoint()
	remove(t, s, "b", "equal")
	if expect(t, s, "s-1 b"); kept(s, "b") != "equal" {
		t.Error("the content did not come back")
	}
}

func TestDamageBecomesMarkersWhenItIsPruned(t *testing.T) {
	for checkpoints, want := range map[bool]string{true: "a c hit-1 .", false: "a whole-0 c hit-0 ."} {
		s := open(t, t.TempDir())
		end := create(s, "whole", "a")
		create(s, "hit", "b")
		create(s, "hit", "c")
		must(s.segment.WriteAt([]byte("junk"), end+headerSize))
		if s.Close(); !checkpoints {
			must(0, os.RemoveAll(s.path+"/"+checkpointDir))
		}
		s = open(t, s.path)
		expect(t, s, "a c")
		rewritten(t, s)
		expect(t, s, want)
	}
}

func TestAReaderNeverTakesAPruningForALoss(t *testing.T) {
	s := open(t, t.TempDir())
	s.SetLimits(limits(mib))
	done := make(chan struct{})
	go func() {
		defer close(done)
		for range 40 {
			remove(t, s, "f.o", "content")
			must(s.Prune(api.PruneRequest{}))
		}
	}()
	for seen := 0; ; {
		select {
		case <-done:
			return
		default:
		}
		all := records(s)
		if n := len(ids(all, (*Record).Changes)); n < seen || n != len(all) {
			t.Errorf("%d of %d records are changes, after %d", n, len(all), seen)
		}
		seen = len(all)
	}
}
