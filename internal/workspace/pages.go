package workspace

import (
	"slices"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/disk/tree"
)

// Kernel is the mount's cache.
type Kernel interface {
	tree.Kernel
	// DropAttrs drops a node's attributes. It never waits.
	DropAttrs(node uint64)
	// DropPages writes back and drops a range of pages (length 0: all). It may wait for a read.
	DropPages(node uint64, offset, length int64)
	// DropIdlePages and StorePages are for a file that nobody is reading, so
	// they never wait.
	DropIdlePages(node uint64)
	StorePages(node uint64, content []byte)
}

// pageState is what the kernel's page cache holds of a file.
type pageState uint8

const (
	noPages pageState = iota
	truePages
	stalePages
)

// clockTick is the longest that two changes can share a timestamp on a local
// file system.
const clockTick = gate.Time(20 * time.Millisecond)

func (f *file) spoilPages() {
	if f.pages == truePages {
		f.pages = stalePages
	}
}

func (f *file) noteRead(thread int32) {
	if thread == 0 || !f.reader.CompareAndSwap(0, thread) && f.reader.Load() != thread {
		f.reader.Store(-1)
	}
}

// readByOthers reports whether a cached write may have been undone in the page
// cache. Between the kernel's copy and its request, the page can be dropped and
// read again from the real file.
func (f *file) readByOthers(writer int32) bool {
	reader := f.reader.Swap(0)
	return reader != 0 && reader != writer
}

// showsRefused reports whether the page cache could show bytes that are about
// to be refused. The kernel copies a write there before it asks.
func (r *request) showsRefused(s subject) bool {
	return slices.ContainsFunc(s.writers, func(h *Handle) bool {
		return !h.Direct && !h.ungated && h.version != s.version && h.caller.Session != r.Session &&
			h.caller.Rights.Policy.Gate.Mode == gate.Enforce && guarded(h.caller.Rights, s.paths)
	})
}

// Seek is lseek(2), for holes and data.
func (h *Handle) Seek(offset int64, whence int) (int64, error) {
	h.file.mu.Lock()
	mapped := slices.ContainsFunc(h.file.writers, func(h *Handle) bool { return !h.Direct })
	h.file.mu.Unlock()
	if mapped {
		// What a mapping wrote into a hole is data, but only the kernel has it.
		h.w.mount.Load().Kernel.DropPages(h.Node.ID(), offset, 0)
	}
	return unix.Seek(h.FD, offset, whence)
}

// preparePages makes the page cache true for a new handle, and reports whether
// the kernel may keep it. A small file goes in at once, which saves its READ.
func (r *request) preparePages(s subject, n *Node, fill bool) (keep bool) {
	if s.pagesOf != n {
		s.pagesOf, s.pages = n, noPages
		if has, areTrue := r.w.tree.ParkedPages(n); areTrue {
			s.pages = truePages
		} else if has {
			s.pages = stalePages
		}
	}
	kernel := r.w.mount.Load().Kernel
	if s.pages == stalePages {
		if s.readers > 0 {
			// The kernel drops them as it opens. They stay marked, or a second
			// open could overtake this one and read them.
			return false
		}
		kernel.DropIdlePages(n.ID())
		s.pages = noPages
	}
	if s.pages == truePages {
		return true
	}
	s.pages = truePages
	if fill && s.readers == 0 && s.st.Size <= chunk {
		s.store(kernel, n)
	}
	if s.version.Author == nil && r.now-gate.Time(s.stamp.Ctime) < clockTick {
		s.spoilPages()
	}
	return true
}

func (s subject) store(kernel Kernel, n *Node) {
	buf := chunks.Get().(*[chunk]byte)
	defer chunks.Put(buf)
	content := buf[:s.st.Size]
	if len(content) > 0 {
		if got, _ := unix.Pread(s.fd, content, 0); got != len(content) || !s.unchanged() {
			return
		}
		kernel.StorePages(n.ID(), content)
	}
	if s.partial == nil {
		s.version.SetHash(gate.Hash(xxh3.Hash128(content)))
	}
}

// Revalidate makes the handle's next read see every outside change made so
// far. A program that takes a lock relies on that.
func (h *Handle) Revalidate() {
	s, err := h.lock(new(unix.Stat_t))
	if err != nil {
		return
	}
	stale, token := s.pages == stalePages && s.readers > 0, s.token
	s.mu.Unlock()
	if !stale {
		return
	}
	h.w.mount.Load().Kernel.DropPages(h.Node.ID(), 0, 0)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.token == token && s.pagesOf == h.Node {
		s.pages = truePages
	}
}
