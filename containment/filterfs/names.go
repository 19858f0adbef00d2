package filterfs

import (
	"os"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/containment"
)

func (s *server) Mkdir(_ <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	return s.with(in.NodeId, func(dir *node) error {
		if !s.rules.AllowsDir(dir.child(name)) {
			return unix.EROFS
		}
		if err := unix.Mkdirat(dir.fd, name, permissions(unix.S_IFDIR, in.Mode)); err != nil {
			return err
		}
		return s.lookup(dir, name, out)
	})
}

func (s *server) Unlink(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return s.remove(in.NodeId, name, s.rules.AllowsFile, 0)
}

func (s *server) Rmdir(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return s.remove(in.NodeId, name, s.rules.AllowsDir, unix.AT_REMOVEDIR)
}

func (s *server) remove(id uint64, name string, allowed func(string) bool, flags int) fuse.Status {
	return s.with(id, func(dir *node) error {
		if !allowed(dir.child(name)) {
			return unix.EROFS
		}
		return unix.Unlinkat(dir.fd, name, flags)
	})
}

func (s *server) Rename(_ <-chan struct{}, in *fuse.RenameIn, oldName, newName string) fuse.Status {
	return s.with(in.NodeId, func(from *node) error {
		to := s.nodes[in.Newdir]
		switch {
		case to == nil || in.Flags&^unix.RENAME_NOREPLACE != 0:
			return unix.EINVAL
		case !s.rules.AllowsFile(from.child(oldName)) || !s.rules.AllowsFile(to.child(newName)):
			return unix.EROFS
		case s.rules.tree(from.path) != s.rules.tree(to.path):
			// A tree may hold directories and symlinks, which must stay there.
			return unix.EXDEV
		case s.rules.ban(to.child(newName)) != nil:
			return s.renameByCopy(from, oldName, to, newName, uint(in.Flags))
		}
		return unix.Renameat2(from.fd, oldName, to.fd, newName, uint(in.Flags))
	})
}

func (s *server) Symlink(<-chan struct{}, *fuse.InHeader, string, string, *fuse.EntryOut) fuse.Status {
	return fuse.EPERM
}

func (s *server) Link(<-chan struct{}, *fuse.LinkIn, string, *fuse.EntryOut) fuse.Status {
	return fuse.EPERM
}

func (s *server) Mknod(<-chan struct{}, *fuse.MknodIn, string, *fuse.EntryOut) fuse.Status {
	return fuse.EPERM
}

func (s *server) OpenDir(_ <-chan struct{}, _ *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	out.Fh = s.lastID
	return fuse.OK
}

func (s *server) ReadDir(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return s.with(in.NodeId, func(dir *node) (err error) {
		if in.Offset == 0 {
			s.listings[in.Fh], err = list(dir)
		}
		entries := s.listings[in.Fh]
		for _, entry := range entries[min(in.Offset, uint64(len(entries))):] {
			if !out.AddDirEntry(entry) {
				break
			}
		}
		return err
	})
}

// list leaves the types unknown, so that programs ask.
func list(dir *node) ([]fuse.DirEntry, error) {
	found, err := os.ReadDir(containment.ProcPath(dir.fd))
	entries := []fuse.DirEntry{{Name: "."}, {Name: ".."}}
	for _, entry := range found {
		entries = append(entries, fuse.DirEntry{Name: entry.Name()})
	}
	return entries, err
}

func (s *server) ReleaseDir(in *fuse.ReleaseIn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.listings, in.Fh)
}
