package workspace

import (
	"errors"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/draft"
	"guardfs/internal/rules/policy"
)

// A workspace whose root is a draft's differs only by what is in this file. The
// draft hears of each change beforehand, and a copy into memory is kept from
// looking like a change made outside.

// NewDraft starts a draft of the real directory.
func (w *Workspace) NewDraft(name draft.Name, limit int64) (*draft.Draft, error) {
	return draft.Open(name, w.root, w.dir, limit)
}

// OpenDraft is Open for a draft of the directory at dir.
func OpenDraft(d *draft.Draft, dir string, plain policy.Policy) (*Workspace, error) {
	root, err := d.Root()
	if err != nil {
		return nil, err
	}
	return (&Workspace{dir: dir, root: root, draft: d}).start(d, plain)
}

// willChange lets the draft note what it starts from at a path.
func (r *request) willChange(file string) {
	if d := r.w.draft; d != nil && !r.dry {
		d.WillChange(file, func(file string) bool { return r.Rights.Classifier.Scratch(file, r.scratchDir(path.Dir(file))) })
	}
}

// letThrough notes a change that goes ahead against the gate's verdict. Applying
// the draft is the gate again, whatever the file's class and the gate's mode.
func (r *request) letThrough(s subject, verdict gate.Verdict) {
	if d := r.w.draft; d != nil && !r.dry && !verdict.Allowed() && verdict.Reason != gate.Provisional && !r.isGit() {
		for _, file := range s.paths {
			d.Unread(file, s.st)
		}
	}
}

// isReal reports whether the file is one that a draft still shows from the real directory.
func (w *Workspace) isReal(paths []string) bool { return w.draft != nil && !w.draft.Covers(paths[0]) }

// copyUp brings a real file into the draft, ahead of the change that would.
func (r *request) copyUp(s subject, n *Node) error {
	if s.file == nil || !r.w.isReal(s.paths) {
		return nil
	}
	if s.st.Nlink > 1 {
		kernel := r.w.mount.Load().Kernel
		defer kernel.DropAttrs(n.ID()) // its other names lead to the old one
		if s.readers > 0 {
			// They would find the copy's length over the old pages. Their reads take no lock.
			defer kernel.DropPages(n.ID(), 0, 0)
		}
		return r.copyUpLinked(s)
	}
	r.w.tree.Changing(n)
	defer r.w.tree.Changed(n, s.st)
	return r.invisibly(s, func() error { return r.w.draft.CopyUp(s.paths[0], s.fd, s.st) })
}

// invisibly runs a step that moves a file's change time and nothing else.
func (r *request) invisibly(s subject, step func() error) error {
	err := step()
	if s.file != nil && unix.Fstat(s.fd, s.st) == nil && s.st.Size == s.stamp.Size && s.st.Mtim.Nano() == s.stamp.Mtime {
		s.stamp, s.changer = filestate.StampOf(s.st), r.Session
	}
	return err
}

// copyUpLinked keeps a file's names one file: the overlay would copy one alone.
// The copy is another inode, so the request starts again.
func (r *request) copyUpLinked(s subject) error {
	names := r.w.allNames(s.st, s.paths)
	if len(names) < int(s.st.Nlink) && !r.scanned {
		r.scanned = true
		return r.later(r.w.scanLinks)
	}
	if err := r.contain(names...); err != nil {
		return err
	}
	if err := r.w.draft.CopyUpLinked(names, s.fd, s.st); err != nil {
		return err
	}
	r.renumbered = true
	return tree.ErrGone
}

// copyUpToWrite is copyUp for a file that is about to be opened for writing.
func (r *request) copyUpToWrite(n *Node) error {
	if r.w.draft == nil || !r.w.isReal(r.w.tree.Paths(n)) {
		return nil
	}
	var st unix.Stat_t
	fd, paths, err := r.w.tree.Open(n, unix.O_PATH, &st)
	if err != nil {
		return nil //nolint:nilerr // The open itself deals with that.
	}
	defer unix.Close(fd)
	if err := unix.Access(containment.ProcPath(fd), unix.W_OK); err != nil {
		return err
	}
	s, err := r.w.lock(n.File(), fd, &st, paths)
	if err != nil {
		return err
	}
	defer r.w.unlock(s)
	r.w.tree.NoteBackingAttrs(n, &st)
	return r.copyUp(s, n)
}

// copyUpToLink is copyUp for a file that is to get another name. Under that name
// the overlay could give it another inode number, so it takes that one first.
func (r *request) copyUpToLink(s subject, n *Node) error {
	if err := r.copyUp(s, n); err != nil || r.w.draft == nil || r.renumbered || !r.w.draft.HasRealInode(s.paths[0], s.id.Ino) {
		return err
	}
	r.renumbered = true
	ino := s.id.Ino
	return r.later(func() {
		// The request's own descriptors would keep it.
		r.w.endRetry(r.Thread)
		r.w.Replied()
		r.w.draft.Renumber(ino)
	})
}

// recognizeCopy dates a file that a draft has under a new inode number. Nobody
// outside can have changed it, so its change time is only that of the copying.
func (w *Workspace) recognizeCopy(s subject) {
	if w.draft != nil && s.stamp.Ctime > w.draft.Started.UnixNano() && len(s.paths) > 0 && w.draft.Covers(s.paths[0]) {
		s.version.Made = gate.Time(min(s.stamp.Mtime, s.stamp.Ctime))
	}
}

// releaseCopy gives back the memory of a copy that has lost its last name.
func (w *Workspace) releaseCopy(s subject) {
	if w.draft != nil && s.file != nil && s.st.Nlink == 0 {
		w.draft.Unpin(s.id.Ino)
	}
}

// freshens reports whether git is touching one of the real repository's objects,
// as it does instead of writing one that exists. That would copy a whole pack
// into memory. Where the touch fails, git writes the one object.
func (r *request) freshens(n *Node, attrs Attrs) bool {
	if r.w.draft == nil || !r.isGit() || attrs.Chown || attrs.Mode != Unchanged {
		return false
	}
	paths := r.w.tree.Paths(n)
	return strings.Contains("/"+paths[0], "/objects/pack/") && r.w.isReal(paths)
}

// rebuild makes a real directory one that the draft can rename.
func (r *request) rebuild(e *end) error {
	if !e.isDir() {
		return nil
	}
	defer r.w.tree.FollowNewInodes(e.entry.Node)
	return r.w.draft.Rebuild(e.path(), func(from string, isDir bool, move func() error) error {
		if r.willChange(from); isDir {
			return move()
		}
		return r.w.withFileAt(from, nil, func(s subject) error {
			return r.invisibly(s, func() error {
				if err := r.copyUpNow(s); err != nil {
					return err
				}
				return move()
			})
		})
	})
}

// copyUpNow is copyUp for a request that cannot start again.
func (r *request) copyUpNow(s subject) error {
	switch {
	case s.file == nil || !r.w.isReal(s.paths):
		return nil
	case s.st.Nlink == 1:
		return r.w.draft.CopyUp(s.paths[0], s.fd, s.st)
	case !r.scanned:
		r.scanned = true
		r.w.scanLinks()
	}
	if err := r.copyUpLinked(s); err != tree.ErrGone {
		return err
	}
	return nil
}

// explainDraft adds a line to an error that is the draft's own.
func (r *request) explainDraft(err error) {
	if errno, ok := errors.AsType[unix.Errno](err); ok && r.w.draft != nil {
		if text := r.w.draft.Explain(errno); text != "" {
			r.warning = "guardfs: " + text
		}
	}
}
