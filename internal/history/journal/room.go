package journal

import (
	"errors"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// briefly is how long a write that needs room waits for readers to leave.
	briefly = 200 * time.Millisecond
	// worthALook is how much a store with nothing to give must grow to be read again.
	worthALook = 64 << 10
)

// ErrFull means that the store is at its limit with recent work alone.
var ErrFull = errors.New("history is full")

// Full reports whether nothing more should be kept for now.
func (s *Store) Full() bool { return s.full.Load() }

// disk returns the free bytes on the store's disk, and how many should stay free.
func (s *Store) disk() (free, reserve int64) {
	var st unix.Statfs_t
	if unix.Fstatfs(int(s.held.Fd()), &st) != nil || st.Blocks == 0 {
		return 1 << 60, 0
	}
	return int64(st.Bavail) * st.Bsize, min(int64(st.Blocks)*st.Bsize/8, 2<<30)
}

// DiskShare returns how much of its disk the store may take: what leaves the
// reserve free, or on a disk that is fuller than that a quarter of what is left.
func (s *Store) DiskShare() int64 { return s.DiskShareAfter(0) }

// DiskShareAfter is DiskShare once a file of that size has left the workspace on the same disk.
func (s *Store) DiskShareAfter(freed int64) int64 {
	free, reserve := s.disk()
	room := free + freed + s.Used()
	return max(room-reserve, room/4)
}

// DiskIsFull reports whether so little is free that a write may have failed for it.
func (s *Store) DiskIsFull() bool {
	free, reserve := s.disk()
	return free < min(reserve, 64<<20)
}

// HasRoomToCopy reports whether that many more bytes leave the reserve free.
func (s *Store) HasRoomToCopy(size int64) bool {
	free, reserve := s.disk()
	return size <= free-reserve
}

// Used returns the bytes that the store takes on its disk.
func (s *Store) Used() int64 {
	s.measured.Do(s.measure)
	return s.used.Load()
}

// measure may count twice what is added meanwhile, but misses nothing.
func (s *Store) measure() {
	total := -s.used.Load()
	for _, dir := range []string{journalDir, checkpointDir, indexDir, heldDir, objectDir} {
		for _, size := range s.sizesOnDisk(dir) {
			total += size
		}
	}
	s.used.Add(total)
}

// sizesOnDisk returns what each file in one of the store's directories takes.
func (s *Store) sizesOnDisk(dir string) map[string]int64 {
	f, err := s.root.Open(dir)
	if err != nil {
		return nil
	}
	defer f.Close()
	names, _ := f.Readdirnames(-1) // what is not listed is neither counted nor swept
	sizes := make(map[string]int64, len(names))
	for _, name := range names {
		var st unix.Stat_t
		if unix.Fstatat(int(f.Fd()), name, &st, unix.AT_SYMLINK_NOFOLLOW) == nil {
			sizes[name] = st.Blocks << 9
		}
	}
	return sizes
}

func (s *Store) sizeOnDisk(name string) int64 {
	info, err := s.root.Lstat(name)
	if err != nil {
		return 0
	}
	return info.Sys().(*syscall.Stat_t).Blocks << 9
}

// MakeRoom gives up half of the store, or as much of that as may go, for a write
// that found the store's disk full. It reports whether anything was freed since
// the call, by it or by another. Hold no lock.
func (s *Store) MakeRoom() bool {
	before := s.freed.Load()
	barren := func() bool {
		last := s.barren.Load()
		return s.Used() == 0 || last != nil && time.Since(last.at) < retryAfter && s.Used() < last.used+worthALook
	}
	if barren() {
		return false
	}
	// An error leaves the write to fail as it would have.
	_ = s.exclusively(briefly, func() error {
		if s.freed.Load() > before || barren() {
			return nil
		}
		_, err := s.pruneBy(false, func(p *plan) { p.giveWay(p.size/2, p.size/2) })
		if s.freed.Load() == before {
			s.barren.Store(&attempt{at: time.Now(), used: s.Used()})
		}
		return err
	})
	return s.freed.Load() > before
}
