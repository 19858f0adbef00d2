package view

import (
	"path"

	"golang.org/x/sys/unix"

	"guardfs/internal/workspace"
)

// Maker makes something new, in the real workspace or in that of the held files.
type Maker func(*workspace.Workspace, workspace.New) error

// Add adds a name to a directory.
func (vs *Views) Add(c Caller, file workspace.New, found *Found, create Maker) error {
	if _, s := vs.standing(file.Dir, file.Name); !s.varies() {
		if err := create(vs.real, file); holdable(err) == nil {
			return err
		}
	}
	found.Varies = true
	target := path.Join(vs.path(file.Dir), file.Name)
	return vs.with(c, target, func(r request) error { return r.add(target, file, create) })
}

// Create is Add for a file that is opened too.
func (vs *Views) Create(c Caller, file workspace.New, flags workspace.Flags, found *Found) (h *workspace.Handle, err error) {
	err = vs.Add(c, file, found, func(w *workspace.Workspace, file workspace.New) (err error) {
		if h, err = w.Create(c, file, flags, &found.Found); err == nil && w != vs.real {
			vs.holder(h.Node.ID()).writers[h] = false
		}
		return err
	})
	return h, err
}

func (r request) add(file string, like workspace.New, create Maker) error {
	in := func(w *workspace.Workspace) error {
		return at(w, file, func(at workspace.Name) error {
			like.Dir, like.Name = at.Dir, at.Name
			return create(w, like)
		})
	}
	if !r.state(path.Dir(file)).IsDir() {
		return unix.ENOENT
	}
	if !r.covers(file) && r.makeReal(path.Dir(file), like) {
		if err := in(r.real); holdable(err) == nil {
			return err
		}
	}
	return r.change(file, in)
}

// makeReal reports whether one of the view's directories is a real one. One that was
// removed outside, with held files in it, is made again if it may be.
func (r request) makeReal(dir string, like workspace.New) bool {
	if r.realState(dir).IsDir() {
		return true
	} else if r.layer.Has(dir) || !r.makeReal(path.Dir(dir), like) {
		return false
	}
	like.Mode, like.Umask = 0o777, r.c.Umask()
	return at(r.real, dir, func(at workspace.Name) error {
		like.Dir, like.Name = at.Dir, at.Name
		return r.mkdir(r.real, like)
	}) == nil
}

func (r request) mkdir(w *workspace.Workspace, dir workspace.New) error {
	var found workspace.Found
	err := w.Mkdir(r.c, dir, &found)
	if err == nil {
		w.Forget(found.Node, 1)
	}
	return err
}

// Remove is unlinkat(2).
func (vs *Views) Remove(c Caller, dir *Node, name string, flags int) error {
	if _, s := vs.standing(dir, name); !s.varies() {
		if err := vs.real.Remove(c, dir, name, flags); holdable(err) == nil {
			return err
		}
	}
	file := path.Join(vs.path(dir), name)
	return vs.with(c, file, func(r request) error {
		if flags != 0 {
			return r.removeDir(file)
		}
		return r.remove(file)
	})
}

func (r request) unlink(w *workspace.Workspace, file string, flags int) error {
	return at(w, file, func(at workspace.Name) error { return w.Remove(r.c, at.Dir, at.Name, flags) })
}

func (r request) remove(file string) error {
	if !r.covers(file) {
		if err := r.unlink(r.real, file, 0); holdable(err) == nil {
			return err
		}
	}
	return r.change(file, func(w *workspace.Workspace) error { return r.unlink(w, file, 0) })
}

// mayRemove returns the refusal that remove would meet.
func (r request) mayRemove(file string) error {
	ask := func(w *workspace.Workspace) error {
		return at(w, file, func(at workspace.Name) error { return w.MayRemove(r.c, at.Dir, at.Name) })
	}
	if !r.covers(file) {
		if err := ask(r.real); holdable(err) == nil {
			return err
		}
	}
	w, err := r.hold(file)
	if err != nil {
		return err
	}
	defer r.settle(file)
	return ask(w)
}

// removeDir also makes the held removals in it that the checks allow, so that a
// nested project or repository can be removed whole.
func (r request) removeDir(dir string) error {
	if empty, err := r.isEmpty(dir); err != nil {
		return err
	} else if !empty {
		return unix.ENOTEMPTY
	}
	for _, name := range r.layer.Children(dir) {
		if file := path.Join(dir, name); r.layer.Has(file) && !r.layer.Change(file).Conflicts() && !r.realState(file).IsDir() {
			_ = at(r.real, file, func(at workspace.Name) error { return r.real.LandRemoval(r.c, at.Dir, at.Name) }) // or else it stays held
		}
	}
	r.settleBelow(dir)
	if !r.covers(dir) || r.realState(dir).IsDir() {
		err := r.unlink(r.real, dir, unix.AT_REMOVEDIR)
		if holdable(err) == nil && (err != unix.ENOTEMPTY || !r.layer.Leads(dir)) && (err != nil || !r.layer.Has(dir)) {
			return err
		}
	}
	return r.change(dir, func(w *workspace.Workspace) error {
		if err := r.layer.Empty(dir); err != nil {
			return err
		}
		return r.unlink(w, dir, unix.AT_REMOVEDIR)
	})
}
