package filterfs

import (
	"os"
	"path"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// fixedTimeout is how long the kernel may remember a directory that cannot be changed.
const fixedTimeout = time.Second

// node is one real file under one name. A file that is replaced or renamed gets
// a new node, so an open file never changes its content or its rights.
type node struct {
	id      uint64
	fd      int // O_PATH
	path    string
	ino     uint64
	kind    uint32 // the S_IFMT bits
	lookups uint64
}

func (n *node) child(name string) string { return path.Join(n.path, name) }

func (s *server) mayChange(n *node) bool {
	return n.kind == unix.S_IFREG && s.rules.AllowsFile(n.path) || n.kind == unix.S_IFDIR && s.rules.AllowsDir(n.path)
}

func (s *server) timeout(n *node) time.Duration {
	if n.kind == unix.S_IFDIR && !s.mayChange(n) {
		return fixedTimeout
	}
	return 0
}

func (s *server) stat(n *node, out *fuse.Attr) error {
	var st syscall.Stat_t
	err := syscall.Fstat(n.fd, &st)
	out.FromStat(&st)
	// An ordinary user's namespace has no other ids, and the kernel would let
	// nobody replace a file that shows one.
	if s.owner.Uid != 0 {
		out.Owner = s.owner
	}
	return err
}

// add makes a node of an O_PATH descriptor, which it takes over.
func (s *server) add(name string, fd int, out *fuse.EntryOut) error {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		unix.Close(fd)
		return err
	}
	s.lastID++
	n := &node{id: s.lastID, fd: fd, path: name, ino: st.Ino, kind: st.Mode & unix.S_IFMT}
	s.nodes[n.id], s.newest[name] = n, n
	return s.enter(n, out)
}

func (s *server) enter(n *node, out *fuse.EntryOut) error {
	n.lookups++
	out.NodeId = n.id
	out.SetEntryTimeout(s.timeout(n))
	out.SetAttrTimeout(s.timeout(n))
	return s.stat(n, &out.Attr)
}

func (s *server) lookup(dir *node, name string, out *fuse.EntryOut) error {
	var st unix.Stat_t
	if err := unix.Fstatat(dir.fd, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	// The kernel drops the mounts on a name whose lookup fails or gives another
	// node, so a known file must need no new descriptor.
	if n := s.newest[dir.child(name)]; n != nil && n.ino == st.Ino {
		return s.enter(n, out)
	}
	fd, err := containment.OpenBeneath(dir.fd, name, unix.O_PATH, 0)
	if err != nil {
		return err
	}
	return s.add(dir.child(name), fd, out)
}

func (s *server) Lookup(_ <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	return s.with(in.NodeId, func(dir *node) error { return s.lookup(dir, name, out) })
}

func (s *server) Forget(id, lookups uint64) {
	s.with(id, func(n *node) error {
		if n.lookups -= lookups; n.lookups > 0 {
			return nil
		}
		if delete(s.nodes, id); s.newest[n.path] == n {
			delete(s.newest, n.path)
		}
		return unix.Close(n.fd)
	})
}

func (s *server) GetAttr(_ <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	return s.with(in.NodeId, func(n *node) error {
		out.SetTimeout(s.timeout(n))
		return s.stat(n, &out.Attr)
	})
}

func (s *server) SetAttr(_ <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	return s.with(in.NodeId, func(n *node) error {
		if !s.mayChange(n) {
			return unix.EROFS
		}
		if in.Valid&(fuse.FATTR_UID|fuse.FATTR_GID) != 0 {
			return unix.EPERM
		}
		file := containment.ProcPath(n.fd)
		if size, ok := in.GetSize(); ok {
			if err := unix.Truncate(file, int64(size)); err != nil {
				return err
			}
		}
		if mode, ok := in.GetMode(); ok {
			if err := unix.Chmod(file, permissions(n.kind, mode)); err != nil {
				return err
			}
		}
		atime, _ := in.GetATime() // a zero time is left as it is
		mtime, _ := in.GetMTime()
		if err := os.Chtimes(file, atime, mtime); err != nil {
			return err
		}
		return s.stat(n, &out.Attr)
	})
}

// permissions drops the set-id bits, but for a directory's set-group-id.
func permissions(kind, mode uint32) uint32 {
	if kind == unix.S_IFDIR {
		return mode & (unix.S_ISGID | 0o777)
	}
	return mode & 0o777
}

func (s *server) Readlink(_ <-chan struct{}, in *fuse.InHeader) (target []byte, status fuse.Status) {
	status = s.with(in.NodeId, func(n *node) error {
		buffer := make([]byte, unix.PathMax)
		size, err := unix.Readlinkat(n.fd, "", buffer)
		target = buffer[:max(size, 0)]
		return err
	})
	return target, status
}
