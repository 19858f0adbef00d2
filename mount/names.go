package mount

import (
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/internal/disk/tree"
	"guardfs/internal/replay"
	"guardfs/internal/workspace"
)

func (m *mirror) Lookup(_ <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	var found workspace.Found
	dir := m.node(in)
	err := m.ws.Lookup(thread(in), dir, name, &found)
	if err == unix.ENOENT && (name != ".git" || !m.ws.SeeksRepository(thread(in))) {
		out.SetEntryTimeout(m.cacheTime(dir)) // node 0: remember that it is absent
		return fuse.OK
	}
	return m.entry(dir, &found, err, out)
}

func (m *mirror) Forget(id, count uint64) {
	if !replay.IsStandIn(id) {
		m.ws.Forget(m.ws.Node(id), count)
	}
}

func (m *mirror) ReadDir(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return status(m.ws.List(m.node(&in.InHeader), in.Offset, int(in.Size), func(dir tree.Dir, entry fuse.DirEntry) bool {
		entry.Ino = m.inode(dir.Listed(entry.Ino))
		return out.AddDirEntry(entry)
	}))
}

func (m *mirror) ReadDirPlus(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	const growth = 4 // about how much larger an entry is with its attributes
	var found workspace.Found
	return status(m.ws.List(m.node(&in.InHeader), in.Offset, int(in.Size)/growth, func(dir tree.Dir, entry fuse.DirEntry) bool {
		entry.Ino = m.inode(dir.Listed(entry.Ino))
		slot := out.AddDirLookupEntry(entry)
		if slot != nil && entry.Name != "." && entry.Name != ".." {
			// On an error the name goes without attributes, and is looked up later.
			var err error
			found.Node, err = dir.Lookup(entry.Name, &found.Stat)
			m.entry(dir.Node, &found, err, slot)
		}
		return slot != nil
	}))
}

func (m *mirror) FsyncDir(_ <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	return status(m.ws.SyncDir(m.node(&in.InHeader)))
}

// add serves a request that adds a name to a directory.
func (m *mirror) add(in *fuse.InHeader, file workspace.New, out *fuse.EntryOut,
	create func(workspace.Caller, workspace.New, *workspace.Found) error,
) fuse.Status {
	c := m.caller(in)
	defer c.Done()
	file.Dir, file.Owner = m.node(in), owner(in)
	var found workspace.Found
	return m.entry(file.Dir, &found, create(c, file, &found), out)
}

func (m *mirror) Mkdir(_ <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	return m.add(&in.InHeader, workspace.New{Name: name, Mode: in.Mode, Umask: in.Umask}, out, m.ws.Mkdir)
}

func (m *mirror) Mknod(_ <-chan struct{}, in *fuse.MknodIn, name string, out *fuse.EntryOut) fuse.Status {
	return m.add(&in.InHeader, workspace.New{Name: name, Mode: in.Mode, Umask: in.Umask}, out,
		func(c workspace.Caller, file workspace.New, found *workspace.Found) error {
			return m.ws.Mknod(c, file, in.Rdev, found)
		})
}

func (m *mirror) Symlink(_ <-chan struct{}, in *fuse.InHeader, target, name string, out *fuse.EntryOut) fuse.Status {
	return m.add(in, workspace.New{Name: name}, out, func(c workspace.Caller, file workspace.New, found *workspace.Found) error {
		return m.ws.Symlink(c, file, target, found)
	})
}

func (m *mirror) Link(_ <-chan struct{}, in *fuse.LinkIn, name string, out *fuse.EntryOut) fuse.Status {
	return m.add(&in.InHeader, workspace.New{Name: name}, out, func(c workspace.Caller, file workspace.New, found *workspace.Found) error {
		return m.ws.Link(c, m.ws.Node(in.Oldnodeid), file, found)
	})
}

func (m *mirror) Unlink(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	c := m.caller(in)
	defer c.Done()
	return status(m.ws.Remove(c, m.node(in), name, 0))
}

func (m *mirror) Rmdir(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	c := m.caller(in)
	defer c.Done()
	return status(m.ws.Remove(c, m.node(in), name, unix.AT_REMOVEDIR))
}

func (m *mirror) Rename(_ <-chan struct{}, in *fuse.RenameIn, from, to string) fuse.Status {
	c := m.caller(&in.InHeader)
	defer c.Done()
	return status(m.ws.Rename(c,
		workspace.Name{Dir: m.node(&in.InHeader), Name: from},
		workspace.Name{Dir: m.ws.Node(in.Newdir), Name: to}, uint(in.Flags), owner(&in.InHeader)))
}
