package journal

import (
	"errors"

	"golang.org/x/sys/unix"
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
	return int64(st.Bavail) * st.Bsize, min(int64(st.Blocks)*st.Bsize/5, 2<<30)
}

// DiskShare returns how much of its disk the store may take: what leaves the
// reserve free, or on a disk that is fuller than that a quarter of what is left.
func (s *Store) DiskShare() int64 {
	free, reserve := s.disk()
	room := free + s.used.Load()
	return max(room-reserve, room/4)
}

// HasRoomToCopy reports whether that many more bytes leave the reserve free.
func (s *Store) HasRoomToCopy(size int64) bool {
	free, reserve := s.disk()
	return size <= free-reserve
}
