package mount

import (
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/held/view"
	"guardfs/internal/replay"
	"guardfs/internal/workspace"
)

func (m *mirror) Lookup(_ <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	var found view.Found
	dir := m.node(in)
	err := m.views.Lookup(thread(in), dir, name, &found)
	if err == unix.ENOENT && !found.Varies && (name != ".git" || !m.ws.SeeksRepository(thread(in))) {
		out.SetEntryTimeout(m.cacheTime(dir)) // node 0: remember that it is absent
		return fuse.OK
	}
	return m.entry(dir, &found, err, out)
}

func (m *mirror) Forget(id, count uint64) {
	if !replay.IsStandIn(id) {
		m.views.Of(id).Forget(m.nodeOf(id), count)
	}
}

func (m *mirror) ReadDir(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	n := m.node(&in.InHeader)
	if m.views.ListingVaries(n, in.Offset) {
		return m.listUncached(in, out.AddDirEntry)
	}
	return status(m.ws.List(n, in.Offset, int(in.Size), func(dir tree.Dir, entry fuse.DirEntry) bool {
		entry.Ino = m.inode(dir.Listed(entry.Ino))
		return out.AddDirEntry(entry)
	}))
}

func (m *mirror) ReadDirPlus(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	const growth = 4 // about how much larger an entry is with its attributes
	n := m.node(&in.InHeader)
	if m.views.ListingVaries(n, in.Offset) {
		return m.listUncached(in, func(entry fuse.DirEntry) bool { return out.AddDirLookupEntry(entry) != nil })
	}
	var found view.Found
	return status(m.ws.List(n, in.Offset, int(in.Size)/growth, func(dir tree.Dir, entry fuse.DirEntry) bool {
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

// listUncached lists a directory that differs between runs. The kernel uses a cached
// listing only once it has seen its end, and only while it has all of its pages.
func (m *mirror) listUncached(in *fuse.ReadIn, add func(fuse.DirEntry) bool) fuse.Status {
	atEnd := true
	err := m.views.List(thread(&in.InHeader), m.node(&in.InHeader), in.Offset, int(in.Size), func(entry fuse.DirEntry, id filestate.ID) bool {
		atEnd, entry.Ino = false, m.inode(id)
		return add(entry)
	})
	if atEnd {
		m.kernel.DropIdlePages(in.NodeId)
	}
	return status(err)
}

func (m *mirror) FsyncDir(_ <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	return status(m.views.Of(in.NodeId).SyncDir(m.node(&in.InHeader)))
}

// entering serves a request that makes a file in a directory.
func (m *mirror) entering(in *fuse.InHeader, file workspace.New, out *fuse.EntryOut,
	enter func(workspace.Caller, workspace.New, *view.Found) error,
) fuse.Status {
	c := m.caller(in)
	defer c.Done()
	file.Dir, file.Owner = m.node(in), owner(in)
	var found view.Found
	return m.entry(file.Dir, &found, enter(c, file, &found), out)
}

// add serves a request that adds a name, in whichever workspace is to have it.
func (m *mirror) add(in *fuse.InHeader, file workspace.New, out *fuse.EntryOut,
	create func(*workspace.Workspace, workspace.Caller, workspace.New, *workspace.Found) error,
) fuse.Status {
	return m.entering(in, file, out, func(c workspace.Caller, file workspace.New, found *view.Found) error {
		return m.views.Add(c, file, found, func(w *workspace.Workspace, file workspace.New) error { return create(w, c, file, &found.Found) })
	})
}

func (m *mirror) Mkdir(_ <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	return m.add(&in.InHeader, workspace.New{Name: name, Mode: in.Mode, Umask: in.Umask}, out, (*workspace.Workspace).Mkdir)
}

func (m *mirror) Mknod(_ <-chan struct{}, in *fuse.MknodIn, name string, out *fuse.EntryOut) fuse.Status {
	return m.add(&in.InHeader, workspace.New{Name: name, Mode: in.Mode, Umask: in.Umask}, out,
		func(w *workspace.Workspace, c workspace.Caller, file workspace.New, found *workspace.Found) error {
			if w != m.ws && file.Mode&unix.S_IFMT != unix.S_IFREG {
				return unix.EPERM // no such file can be held
			}
			return w.Mknod(c, file, in.Rdev, found)
		})
}

func (m *mirror) Symlink(_ <-chan struct{}, in *fuse.InHeader, target, name string, out *fuse.EntryOut) fuse.Status {
	return m.add(in, workspace.New{Name: name}, out, func(w *workspace.Workspace, c workspace.Caller, file workspace.New, found *workspace.Found) error {
		return w.Symlink(c, file, target, found)
	})
}

func (m *mirror) Link(_ <-chan struct{}, in *fuse.LinkIn, name string, out *fuse.EntryOut) fuse.Status {
	return m.add(&in.InHeader, workspace.New{Name: name}, out, func(w *workspace.Workspace, c workspace.Caller, file workspace.New, found *workspace.Found) error {
		if w != m.ws || view.IsHeld(in.Oldnodeid) {
			return unix.EXDEV // a held file has one name
		}
		return w.Link(c, w.Node(in.Oldnodeid), file, found)
	})
}

func (m *mirror) Unlink(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	c := m.caller(in)
	defer c.Done()
	return status(m.views.Remove(c, m.node(in), name, 0))
}

func (m *mirror) Rmdir(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	c := m.caller(in)
	defer c.Done()
	return status(m.views.Remove(c, m.node(in), name, unix.AT_REMOVEDIR))
}

func (m *mirror) Rename(_ <-chan struct{}, in *fuse.RenameIn, from, to string) fuse.Status {
	c := m.caller(&in.InHeader)
	defer c.Done()
	return status(m.views.Rename(c,
		workspace.Name{Dir: m.node(&in.InHeader), Name: from},
		workspace.Name{Dir: m.nodeOf(in.Newdir), Name: to}, uint(in.Flags), owner(&in.InHeader)))
}
