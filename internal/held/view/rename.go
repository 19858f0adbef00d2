package view

import (
	"crypto/rand"
	"io"
	"path"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/internal/asuser"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/replace"
	"guardfs/internal/patch"
	"guardfs/internal/workspace"
)

// retryPatience is how long the kernel may take to repeat a call.
const retryPatience = 10 * time.Second

// Rename is renameat2(2).
func (vs *Views) Rename(c Caller, from, to workspace.Name, flags uint, owner asuser.Owner) error {
	_, was := vs.standing(from.Dir, from.Name)
	if _, will := vs.standing(to.Dir, to.Name); !was.varies() && !will.varies() {
		if err := vs.real.Rename(c, from, to, flags, owner); holdable(err) == nil {
			if err == nil && to.Name == "index" {
				vs.announceStaged(c)
			}
			return err
		}
	}
	source, target := path.Join(vs.path(from.Dir), from.Name), path.Join(vs.path(to.Dir), to.Name)
	// The kernel moves its cached entry to the new name, so that must be one which it does not keep.
	if !was.marked && !IsHeld(from.Dir.ID()) {
		if retrying, _ := vs.real.Tree().Retrying(c.Thread, nil); !retrying {
			vs.markAWhile(source)
			return unix.ESTALE
		}
	}
	if !IsHeld(to.Dir.ID()) {
		defer vs.real.Tree().InvalidateName(to) // the entry may keep a file that is gone
	}
	return vs.with(c, target, func(r request) error {
		err := move{r, owner}.rename(source, target, flags)
		if err == nil && from.Dir != to.Dir && r.layer.Has(source) && r.realState(source).IsDir() {
			// The kernel now has the real directory's node under another parent. A lookup
			// that brought it back would give ESTALE while any rename is under way.
			vs.real.Tree().RetireDirs(source)
		}
		return err
	})
}

func (vs *Views) markAWhile(file string) {
	count := func(delta int) {
		vs.mu.Lock()
		cleared := vs.countLocked(file, delta)
		vs.mu.Unlock()
		vs.dropListings(cleared)
	}
	count(1)
	time.AfterFunc(retryPatience, func() { count(-1) })
}

// move is a rename in a view.
type move struct {
	request
	owner asuser.Owner
}

func (m move) renameIn(w *workspace.Workspace, source, target string, flags uint) error {
	return at(w, source, func(from workspace.Name) error {
		return at(w, target, func(to workspace.Name) error { return w.Rename(m.c, from, to, flags, m.owner) })
	})
}

func (m move) rename(source, target string, flags uint) error {
	what, old := m.state(source), m.state(target)
	switch {
	case !what.Exists() || !m.state(path.Dir(target)).IsDir():
		return unix.ENOENT
	case old.Exists() && flags&unix.RENAME_NOREPLACE != 0:
		return unix.EEXIST
	}
	plain := flags&^unix.RENAME_NOREPLACE == 0
	toReal := !m.covers(target) && m.makeReal(path.Dir(target), workspace.New{Owner: m.owner})
	if toReal && !m.covers(source) && !m.layer.Leads(target) && (plain || !m.layer.Leads(source)) {
		if err := m.renameIn(m.real, source, target, flags); err == nil {
			return m.follow(source, target)
		} else if holdable(err) == nil {
			return err
		}
	}
	switch {
	case !plain:
		return unix.EINVAL // as from a file system that has no such flag
	case what.IsDir():
		return m.moveDir(source, target, what.Mode, old.Exists())
	case !what.IsFile() && what.Kind() != unix.S_IFLNK:
		return unix.EXDEV
	case toReal && !m.real.Holds(m.c, target, what.Kind()):
		return m.carry(source, what, func() error { return m.copy(source, what, m.real, target) })
	case what.Size > patch.MaxSize:
		return m.all.cannotHold(m.c, target, patch.ErrTooLarge)
	case !m.covers(source):
		return m.carry(source, what, func() error {
			return m.change(target, func(w *workspace.Workspace) error { return m.copy(source, what, w, target) })
		})
	}
	return m.change(source, func(*workspace.Workspace) error {
		return m.change(target, func(w *workspace.Workspace) error { return m.renameIn(w, source, target, 0) })
	})
}

// follow moves what is held in a directory that has been renamed.
func (m move) follow(source, target string) error {
	files := m.layer.Paths(source)
	if files == nil {
		return nil
	}
	err := m.layer.Move(source, target)
	for _, file := range slices.Concat(m.layer.Paths(target), files) {
		m.publish(file)
	}
	return err
}

// moveDir moves a directory entry by entry, since some are held and others not. After a failure it moves them back.
func (m move) moveDir(source, target string, mode uint32, exists bool) error {
	if exists {
		if err := m.removeDir(target); err != nil {
			return err
		}
	}
	names, err := m.names(source)
	if err == nil {
		err = m.add(target, workspace.New{Mode: mode & 0o7777, Owner: m.owner}, m.mkdir)
	}
	if err != nil {
		return err
	}
	moved := 0
	for ; moved < len(names) && err == nil; moved++ {
		err = m.rename(path.Join(source, names[moved]), path.Join(target, names[moved]), 0)
	}
	if err == nil {
		if err = m.removeDir(source); err == nil {
			return nil
		}
	}
	for _, name := range names[:moved] {
		_ = m.rename(path.Join(target, name), path.Join(source, name), unix.RENAME_NOREPLACE) // or else it stays there
	}
	_ = m.removeDir(target)
	return err
}

// carry moves a file between the real directory and the layer: it is copied, and then removed.
func (m move) carry(source string, what filestate.State, duplicate func() error) error {
	w, err := m.source(source)
	if err != nil {
		return err
	}
	f := w.Files().Acquire(what.ID)
	defer w.Files().Forgotten(what.ID)
	defer w.Files().Release(f)
	if err := m.mayRead(w, source); err != nil {
		return err
	}
	if err := m.mayRemove(source); err != nil {
		return err
	}
	if err := duplicate(); err != nil {
		return err
	}
	err = m.remove(source)
	// A descriptor that is still open would write to neither name, so the gate refuses it.
	f.Lock()
	defer f.Unlock()
	if f.Unlinked {
		f.Changer = nil
	}
	return err
}

// copy puts a copy in a path's place, as the caller's write of a temporary file and its rename.
func (m move) copy(source string, what filestate.State, to *workspace.Workspace, target string) error {
	temp := path.Join(path.Dir(target), replace.TempPrefix+rand.Text())
	err := at(to, temp, func(at workspace.Name) error {
		var found workspace.Found
		defer func() {
			if found.Node != nil {
				to.Forget(found.Node, 1)
			}
		}()
		file := workspace.New{Dir: at.Dir, Name: at.Name, Mode: what.Mode & 0o777, Owner: m.owner}
		if !what.IsFile() {
			return to.Symlink(m.c, file, what.Target, &found)
		}
		h, err := to.Create(m.c, file, unix.O_WRONLY|unix.O_EXCL, &found)
		if err != nil {
			return err
		}
		defer h.Release()
		return m.fill(h, source)
	})
	if err == nil {
		err = within(to, temp, func(n *Node) error {
			return to.SetAttr(m.c, n, asuser.Attrs{By: m.owner.UID, Mode: asuser.Unchanged, UID: asuser.Unchanged, GID: asuser.Unchanged,
				Times: [2]unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(what.Mtime)}}, new(unix.Stat_t))
		})
	}
	if err == nil {
		err = m.renameIn(to, temp, target, 0)
	}
	if err != nil {
		_ = m.unlink(to, temp, 0) // there may be none
	}
	return err
}

func (m move) fill(h *workspace.Handle, source string) error {
	w, err := m.source(source)
	if err != nil {
		return err
	}
	from, err := w.Root().OpenFile(source)
	if err != nil {
		return err
	}
	defer from.Close()
	_, err = io.Copy(&appender{h: h, thread: m.c.Thread}, from)
	return err
}

type appender struct {
	h      *workspace.Handle
	thread int32
	offset int64
}

func (a *appender) Write(data []byte) (int, error) {
	n, err := a.h.Write(workspace.Write{Thread: a.thread, Data: data, Offset: a.offset})
	a.offset += int64(n)
	return n, err
}
