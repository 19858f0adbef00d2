package versions

import (
	"sync"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/session"
)

const (
	// hashAtOnce is a size that takes less time to hash than to hand over.
	hashAtOnce = 64 << 10
	// hashQueue bounds the descriptors that wait for a hash.
	hashQueue = 64
	// Chunk is how much of a file is read at once.
	Chunk = 256 << 10
)

var (
	chunks  = sync.Pool{New: func() any { return new([Chunk]byte) }}
	hashers = sync.Pool{New: func() any { return xxh3.New() }}
)

func newHasher() *xxh3.Hasher {
	hasher := hashers.Get().(*xxh3.Hasher)
	hasher.Reset()
	return hasher
}

// Unchanged reports whether the real file still has the version's stamp.
func (s Locked) Unchanged() bool {
	var st unix.Stat_t
	return unix.Fstat(s.FD, &st) == nil && filestate.StampOf(&st) == s.Stamp
}

// Hash gives the version its hash now. It reports whether it has one.
func (s Locked) Hash() bool {
	s.wantHash = false
	if _, ok := s.Version.Hash(); ok {
		return true
	}
	// A version that is still being written does not have its bytes yet.
	if s.Partial != nil && s.Partial.version == s.Version {
		return false
	}
	sum, ok := s.sum()
	if ok {
		s.Version.SetHash(sum)
	}
	return ok
}

// sum reads in larger pieces than filestate.Hash does, since an open may wait for it.
func (s Locked) sum() (gate.Hash, bool) {
	if s.Stamp.Size > filestate.HashLimit {
		return gate.Hash{}, false
	}
	fd := s.FD
	buf, hasher := chunks.Get().(*[Chunk]byte), newHasher()
	defer chunks.Put(buf)
	defer hashers.Put(hasher)
	for done := int64(0); done < s.Stamp.Size; {
		n, err := unix.Pread(fd, buf[:], done)
		if err == unix.EBADF && fd == s.FD { // it is not open for reading
			if fd, err = containment.Reopen(s.FD, unix.O_RDONLY|unix.O_NONBLOCK); err == nil {
				defer unix.Close(fd)
				continue
			}
		}
		if n <= 0 {
			return gate.Hash{}, false
		}
		_, _ = hasher.Write(buf[:n])
		done += int64(n)
	}
	return gate.Hash(hasher.Sum128()), s.Unchanged()
}

// Verify reads the file again before it is overwritten. A stamp misses an
// outside write through a mapping, or within one tick of a coarse clock.
func (s Locked) Verify() {
	if _, ok := s.Version.Hash(); !ok || s.Version.Author != nil {
		return
	}
	if sum, ok := s.sum(); ok {
		s.NoteHash(sum)
	}
}

// NoteHash records the hash of the file's bytes. Another than the known one means a new version.
func (s Locked) NoteHash(sum gate.Hash) {
	if known, ok := s.Version.Hash(); ok && known != sum {
		s.changedOutside()
		s.renewToken(true)
	}
	s.Version.SetHash(sum)
}

// hashJob is a version that was observed and has no hash yet.
type hashJob struct {
	Locked
	rights *session.Rights
}

// HashSoon has the version hashed off the request's path.
func (t *Table) HashSoon(s Locked, rights *session.Rights) {
	if _, ok := s.Version.Hash(); ok || s.wantHash || s.Partial != nil || s.Stamp.Size > filestate.HashLimit {
		return
	}
	if s.Stamp.Size <= hashAtOnce {
		s.Hash()
		return
	}
	fd, err := unix.FcntlInt(uintptr(s.FD), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return
	}
	job := hashJob{Locked{File: t.Acquire(s.ID), FD: fd, Paths: s.Paths}, rights}
	select {
	case t.hashes <- job:
		s.wantHash = true
	default:
		unix.Close(fd)
		t.Release(job.File)
		if Guarded(rights, s.Paths) {
			s.Hash()
		}
	}
}

func (t *Table) hashInBackground() {
	for {
		select {
		case <-t.closing:
			return
		case job := <-t.hashes:
			wanted := Guarded(job.rights, job.Paths)
			job.mu.Lock()
			if job.wantHash && wanted {
				job.Hash()
			}
			job.wantHash = false
			t.Unlock(job.Locked)
			unix.Close(job.FD)
			t.Forgotten(job.ID)
		}
	}
}

// HashIfQueued hashes now a version that was waiting for it, ahead of an overwrite.
func (s Locked) HashIfQueued() {
	if s.wantHash {
		s.Hash()
	}
}

// IsCurrent reports whether the actor has observed the file as it is. The same bytes may be another version.
func (s Locked) IsCurrent(actor gate.Actor) bool {
	return actor.IsCurrent(s.View()) || actor.LastSeen(s.View()) != nil && s.Hash() && actor.IsCurrent(s.View())
}
