package workspace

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
	// hashLimit is the largest file whose observations survive a touch.
	hashLimit = 16 << 20
	// hashAtOnce is a size that takes less time to hash than to hand over.
	hashAtOnce = 64 << 10
	// hashQueue bounds the descriptors that wait for a hash.
	hashQueue = 64
	// chunk is how much of a file is read at once.
	chunk = 256 << 10
)

var (
	chunks  = sync.Pool{New: func() any { return new([chunk]byte) }}
	hashers = sync.Pool{New: func() any { return xxh3.New() }}
)

func newHasher() *xxh3.Hasher {
	hasher := hashers.Get().(*xxh3.Hasher)
	hasher.Reset()
	return hasher
}

// unchanged reports whether the real file still has the version's stamp.
func (s subject) unchanged() bool {
	var st unix.Stat_t
	return unix.Fstat(s.fd, &st) == nil && filestate.StampOf(&st) == s.stamp
}

// hash gives the version its hash now. It reports whether it has one.
func (s subject) hash() bool {
	s.wantHash = false
	if _, ok := s.version.Hash(); ok {
		return true
	}
	// A version that is still being written does not have its bytes yet.
	if s.partial != nil && s.partial.version == s.version {
		return false
	}
	sum, ok := s.sum()
	if ok {
		s.version.SetHash(sum)
	}
	return ok
}

func (s subject) sum() (gate.Hash, bool) {
	if s.stamp.Size > hashLimit {
		return gate.Hash{}, false
	}
	fd := s.fd
	buf, hasher := chunks.Get().(*[chunk]byte), newHasher()
	defer chunks.Put(buf)
	defer hashers.Put(hasher)
	for done := int64(0); done < s.stamp.Size; {
		n, err := unix.Pread(fd, buf[:], done)
		if err == unix.EBADF && fd == s.fd { // it is not open for reading
			if fd, err = containment.Reopen(s.fd, unix.O_RDONLY|unix.O_NONBLOCK); err == nil {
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
	return gate.Hash(hasher.Sum128()), s.unchanged()
}

// verify reads the file again before it is overwritten. A stamp misses an
// outside write through a mapping, or within one tick of a coarse clock.
func (s subject) verify() {
	if _, ok := s.version.Hash(); !ok || s.version.Author != nil {
		return
	}
	if sum, ok := s.sum(); ok {
		s.isOf(sum)
	}
}

// isOf records the hash of the file's bytes. Another than the known one means a new version.
func (s subject) isOf(sum gate.Hash) {
	if known, ok := s.version.Hash(); ok && known != sum {
		s.changedOutside()
		s.renewToken(true)
	}
	s.version.SetHash(sum)
}

// hashJob is a version that was observed and has no hash yet.
type hashJob struct {
	subject
	rights *session.Rights
}

// hashSoon has the version hashed off the request's path.
func (w *Workspace) hashSoon(s subject, rights *session.Rights) {
	if _, ok := s.version.Hash(); ok || s.wantHash || s.partial != nil || s.stamp.Size > hashLimit {
		return
	}
	if s.stamp.Size <= hashAtOnce {
		s.hash()
		return
	}
	fd, err := unix.FcntlInt(uintptr(s.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return
	}
	job := hashJob{subject{file: w.files.acquire(s.id), fd: fd, paths: s.paths}, rights}
	select {
	case w.hashes <- job:
		s.wantHash = true
	default:
		unix.Close(fd)
		w.files.release(job.file)
		if guarded(rights, s.paths) {
			s.hash()
		}
	}
}

func (w *Workspace) hashInBackground() {
	for {
		select {
		case <-w.closing:
			return
		case job := <-w.hashes:
			wanted := guarded(job.rights, job.paths)
			job.mu.Lock()
			if job.wantHash && wanted {
				job.hash()
			}
			job.wantHash = false
			w.unlock(job.subject)
			unix.Close(job.fd)
			w.forgotten(job.id)
		}
	}
}
