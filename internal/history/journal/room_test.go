package journal

import (
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"guardfs/internal/api"
)

// onSmallDisk runs a test with a store on a disk of 16 MiB. Only root can mount
// one, so started by anyone else the test has no subtest.
func onSmallDisk(t *testing.T, test func(t *testing.T, s *Store)) {
	if os.Geteuid() != 0 {
		return
	}
	t.Run("root", func(t *testing.T) {
		dir := t.TempDir()
		must(0, unix.Mount("tmpfs", dir, "tmpfs", 0, "size=16m"))
		t.Cleanup(func() { must(0, unix.Unmount(dir, unix.MNT_DETACH)) })
		s := open(t, dir+"/store")
		s.SetLimits(limits(1 << 30))
		test(t, s)
	})
}

// fill leaves that many bytes free on the store's disk.
func fill(s *Store, leave int64) {
	s.Checkpoint()
	free, _ := s.disk()
	f := must(os.CreateTemp(s.path+"/..", ""))
	defer f.Close()
	must(f.Write(make([]byte, free-leave)))
}

func TestUsedIsRightFromTheStart(t *testing.T) {
	s := open(t, t.TempDir())
	removeSized(t, s, "f", mib)
	if used := open(t, s.path).Used(); used < mib || used > mib+32*kib {
		t.Errorf("it takes %d bytes", used)
	}
}

func TestTheCompactorPrunesInTheMiddleOfABurst(t *testing.T) {
	s := open(t, t.TempDir())
	s.Maintain()
	s.SetLimits(limits(mib))
	removeSized(t, s, "f.o", 2*mib)
	eventually(t, "a pruning", func() bool { s.Stir(); return s.Used() < mib })
}

func TestTheStoreGivesWayWhenOthersFillTheDisk(t *testing.T) {
	onSmallDisk(t, func(t *testing.T, s *Store) {
		s.Maintain()
		removeSized(t, s, "small", 900*kib)
		removeSized(t, s, "large", 4*mib)
		eventually(t, "the first survey", func() bool { return s.pruned.Load() != nil })
		expect(t, s, "small large")
		first := s.pruned.Load()
		fill(s, 64*kib)
		s.Stir()
		eventually(t, "a pruning", func() bool { return s.pruned.Load() != first })
		expect(t, s, "small (large)")
		fill(s, 64*kib)
		must(0, s.exclusively(briefly, func() error { return s.prune(s.currentLimits()) }))
		if expect(t, s, "small (large)"); s.Full() || s.Used() < s.DiskShare() || s.over() {
			t.Errorf("full: %v; %d of %d bytes; to be pruned again: %v", s.Full(), s.Used(), s.DiskShare(), s.over())
		}
	})
}

func TestMakeRoomGivesUpHalfInOrder(t *testing.T) {
	s := open(t, t.TempDir())
	s.SetLimits(limits(1 << 30))
	earlier(s, removedAt(s, 2*grace, "a", "old", 4*mib))
	removeSized(t, s, "f.o", 8*mib)
	removeSized(t, s, "large", mib)
	removeSized(t, s, "larger", 2*mib)
	remove(t, s, "small", "small")
	for _, want := range []string{"old (f.o) large larger small", "a-1 (f.o) large larger small", "a-1 (f.o) large (larger) small", "a-1 (f.o) (large) (larger) small"} {
		if !s.MakeRoom() {
			t.Fatalf("nothing was freed for %q", want)
		}
		expect(t, s, want)
	}
	if s.MakeRoom() {
		t.Fatal("small source was freed")
	}
	// Reading the store again would end the segment.
	if remove(t, s, "more", "more"); s.MakeRoom() || s.segment == nil {
		t.Error("it looked again")
	}
	if removeSized(t, s, "new", mib); !s.MakeRoom() {
		t.Error("it did not look again")
	}
}

func TestMakeRoomGivesUpBehindAReader(t *testing.T) {
	s := open(t, t.TempDir())
	removeSized(t, s, "f", mib)
	b := must(s.ReadContents())
	if s.MakeRoom() {
		t.Error("content was dropped under a reader")
	}
	if b.Close(); !s.MakeRoom() {
		t.Error("nothing was freed afterwards")
	}
}

func TestAFullDiskIsRelievedEvenIfTheJournalCannotBeRewritten(t *testing.T) {
	onSmallDisk(t, func(t *testing.T, s *Store) {
		for i := range 100 {
			removeSized(t, s, fmt.Sprint(i), 30*kib)
		}
		removeSized(t, s, "large", mib)
		fill(s, 0)
		if !s.MakeRoom() || len(records(s)) != 101 || len(segments(s)) != 1 || kept(s, "7") != filled("7", 30*kib) {
			t.Fatalf("%d records are left, in %q", len(records(s)), segments(s))
		}
		expectFiles(t, s, 0)
		fill(s, 0)
		if pruned := must(s.Prune(api.PruneRequest{All: true})); pruned.Bytes > 32*kib {
			t.Errorf("it did %+v", pruned)
		}
		expect(t, s, "s-101")
	})
}
