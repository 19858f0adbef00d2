package draft

import (
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/gitrepo"
	"guardfs/internal/versions"
)

// backing is a draft's Backing. It notes each path's base, and keeps a copy into
// the upper layer from looking like a change made outside.
type backing struct {
	*Draft
	tree  *tree.Tree
	files *versions.Table
}

// Backing returns the draft as the store of the workspace that has this tree and these files.
func (d *Draft) Backing(nodes *tree.Tree, files *versions.Table) Backing {
	return &backing{d, nodes, files}
}

func (b *backing) DraftName() Name     { return b.Name }
func (b *backing) WritesThrough() bool { return false }
func (b *backing) Refresh()            { b.Draft.Refresh(nil) }

// EmptyCopy makes the kernel copy by reading, since the overlay has an old length.
func (b *backing) EmptyCopy() error { return unix.EXDEV }

func (b *backing) WillChange(r Request, file string) {
	b.changes.Add(1)
	b.hideAt(file)
	b.noteBase(file, r.Rules.IsScratch, r.Caller.Actor(0).Role&gate.Builder != 0)
}

func (b *backing) WouldFreeze(paths []string) bool { return len(paths) > 0 && !b.Owns(paths[0]) }

// WillDiscardUnread makes applying the draft the gate again, whatever the file's
// class and the gate's mode.
func (b *backing) WillDiscardUnread(s versions.Locked) {
	for _, file := range s.Paths {
		b.markUnread(file, s.Stat)
	}
}

// isLower reports whether the file is one that still shows from a lower layer.
func (b *backing) isLower(paths []string) bool { return !b.Covers(paths[0]) }

// WillAlter brings a real file into the draft, ahead of the change that would.
func (b *backing) WillAlter(r Request, s versions.Locked, n *tree.Node) error {
	if s.File == nil || !b.isLower(s.Paths) {
		return nil
	}
	if s.Stat.Nlink > 1 {
		defer b.tree.DropAttrs(n) // its other names lead to the old one
		if s.Readers > 0 {
			// They would find the copy's length over the old pages. Their reads take no lock.
			defer b.tree.DropPages(n, 0, 0)
		}
		return b.copyUpAllNames(r, s)
	}
	b.tree.Changing(n)
	defer b.tree.Changed(n, s.Stat)
	defer acceptCtime(r, s)
	return b.copyUp(s.Paths[0], s)
}

// acceptCtime follows a step that moves a file's change time and nothing else.
func acceptCtime(r Request, s versions.Locked) {
	if s.File != nil && unix.Fstat(s.FD, s.Stat) == nil && s.Stat.Size == s.Stamp.Size && s.Stat.Mtim.Nano() == s.Stamp.Mtime {
		s.Stamp, s.Changer = filestate.StampOf(s.Stat), r.Caller.Session
	}
}

// copyUpAllNames keeps a file's names one file: the overlay would copy one alone.
// The copy is another inode, so the request starts again.
func (b *backing) copyUpAllNames(r Request, s versions.Locked) error {
	names := b.tree.KnownLinks(s.ID, s.Stat, s.Paths)
	if len(names) < int(s.Stat.Nlink) && r.Try(tree.ScanForLinks) {
		return r.Later(b.tree.ScanLinks)
	}
	if err := r.Rules.Contain(names); err != nil {
		return err
	}
	for _, name := range names {
		b.WillChange(r, name)
	}
	if err := b.copyUpLinked(names, s); err != nil {
		return err
	}
	r.Try(tree.RenumberCopy)
	return tree.ErrGone
}

// WillOpen copies a real file up, as the open itself would.
func (b *backing) WillOpen(r Request, n *tree.Node, paths []string) error {
	if !b.isLower(paths) {
		return nil
	}
	for _, file := range paths {
		b.WillChange(r, file)
	}
	var st unix.Stat_t
	fd, paths, err := b.tree.Open(n, unix.O_PATH, &st)
	if err != nil {
		return nil //nolint:nilerr // The open itself deals with that.
	}
	defer unix.Close(fd)
	if err := unix.Access(containment.ProcPath(fd), unix.W_OK); err != nil {
		return err
	}
	s, err := b.files.Lock(n.File(), fd, &st, paths)
	if err != nil {
		return err
	}
	defer b.files.Unlock(s)
	b.tree.NoteBackingAttrs(n, &st)
	return b.WillAlter(r, s, n)
}

// WillLink copies a real file up. Under its new name the overlay could give it
// another inode number, so it takes that one first.
func (b *backing) WillLink(r Request, s versions.Locked, n *tree.Node) error {
	if err := b.WillAlter(r, s, n); err != nil || r.Tried(tree.RenumberCopy) || !b.hasRealInode(s.Paths[0], s.ID.Ino) {
		return err
	}
	r.Try(tree.RenumberCopy)
	id := s.ID
	return r.Later(func() {
		// The request's own descriptors would keep it.
		b.tree.EndRetry(r.Caller.Thread)
		b.tree.Replied()
		b.renumber(id)
	})
}

// FirstSeen dates a file that the draft has under a new inode number. Nobody
// outside can have changed it, so its change time is only that of the copying.
func (b *backing) FirstSeen(s versions.Locked) {
	if s.Stamp.Ctime > b.Started.UnixNano() && len(s.Paths) > 0 && !b.isLower(s.Paths) {
		s.Version.Made = gate.Time(min(s.Stamp.Mtime, s.Stamp.Ctime))
	}
}

// Touched gives back the room of a copy that has lost its last name.
func (b *backing) Touched(s versions.Locked) {
	if s.File != nil && s.Stat.Nlink == 0 {
		b.unpin(s.ID)
	}
}

// MayGitTouch spares the objects that the draft began with. Git touches one, or its
// pack, instead of writing it again, which would copy that. Where the touch fails, git writes the one object.
func (b *backing) MayGitTouch(n *tree.Node) bool {
	paths := b.tree.Paths(n)
	return gitrepo.ObjectStore(paths[0]) == "" || !b.isLower(paths)
}

// MakeMovable makes a real directory one that the overlay can rename.
func (b *backing) MakeMovable(r Request, e *tree.Entry) error {
	if e == nil || !e.Node.IsDir() {
		return nil
	}
	defer b.tree.FollowNewInodes(e.Node)
	return b.rebuild(e.Path(), func(from string, isDir bool, move func() error) error {
		if b.WillChange(r, from); isDir {
			return move()
		}
		return b.files.WithFileAt(from, nil, func(s versions.Locked) error {
			defer acceptCtime(r, s)
			if err := b.copyUpNow(r, s); err != nil {
				return err
			}
			return move()
		})
	})
}

// copyUpNow copies a real file up for a request that cannot start again.
func (b *backing) copyUpNow(r Request, s versions.Locked) error {
	switch {
	case s.File == nil || !b.isLower(s.Paths):
		return nil
	case s.Stat.Nlink == 1:
		return b.copyUp(s.Paths[0], s)
	case r.Try(tree.ScanForLinks):
		b.tree.ScanLinks()
	}
	if err := b.copyUpAllNames(r, s); err != tree.ErrGone {
		return err
	}
	return nil
}
