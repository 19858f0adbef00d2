package view

import (
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"guardfs/internal/disk/filestate"
	"guardfs/internal/workspace"
)

// What the file service builds on. Its paths are clean, and free of the real directory's symlinks.

// Differs reports whether the caller sees anything other than the real directory.
func (vs *Views) Differs(c Caller) bool { return vs.marked.Load() > 0 && vs.of(c) != vs.bare }

// Source returns the workspace that has what the caller sees at a path.
func (vs *Views) Source(c Caller, file string) (w *workspace.Workspace, err error) {
	err = vs.of(c).with(c, func(r request) error {
		r.settle(file)
		w, err = r.source(file)
		return err
	})
	return w, err
}

// Entries returns what the caller sees in a directory, unless that is the real one as it is.
func (vs *Views) Entries(c Caller, dir string) (entries map[string]filestate.State, err error) {
	err = vs.of(c).with(c, func(r request) error {
		if !r.state(dir).IsDir() || !r.layer.Leads(dir) && !r.covers(dir) {
			return nil
		}
		names, err := r.names(dir)
		entries = map[string]filestate.State{}
		for _, name := range names {
			entries[name] = r.state(path.Join(dir, name))
		}
		return err
	})
	return entries, err
}

// Replace runs write, which makes or replaces a file, on the workspace that is to have it.
func (vs *Views) Replace(c Caller, file string, write func(*workspace.Workspace) error) error {
	if !vs.Differs(c) {
		return vs.replace(c, file, write)
	}
	var made []string
	v := vs.of(c)
	err := v.with(c, func(r request) (err error) {
		made, err = r.remakeDirs(path.Dir(file))
		return err
	})
	if made != nil {
		vs.show(file)
	}
	if err == nil {
		err = vs.replace(c, file, write)
	}
	if err != nil {
		for _, dir := range slices.Backward(made) {
			_ = v.with(c, func(r request) error { return r.removeDir(dir) }) // something else may be in it by now
		}
	}
	return err
}

// remakeDirs makes the directories at and above a path whose removal is held, and returns them from the top.
func (r request) remakeDirs(dir string) (made []string, err error) {
	if dir == "." {
		return nil, nil
	}
	if made, err = r.remakeDirs(path.Dir(dir)); err != nil || !r.layer.Has(dir) || r.heldState(dir).Exists() {
		return made, err
	}
	if err = r.add(dir, workspace.New{Mode: 0o777, Umask: r.c.Umask()}, r.mkdir); err == nil {
		made = append(made, dir)
	}
	return made, err
}

func (vs *Views) replace(c Caller, file string, write func(*workspace.Workspace) error) error {
	inLayer := vs.real.Holds(c, file, unix.S_IFREG)
	if !inLayer && vs.Differs(c) {
		_ = vs.of(c).with(c, func(r request) error {
			for above := file; above != "." && !inLayer; above = path.Dir(above) {
				inLayer = r.layer.Has(above) && (above == file || !r.realState(above).IsDir() || !r.heldState(above).IsDir())
			}
			return nil
		})
	}
	if !inLayer {
		return write(vs.real)
	}
	var w *workspace.Workspace
	var v *view
	p := &pin{path: file}
	if err := vs.with(c, file, func(r request) (err error) {
		if w, err = r.hold(file); err == nil {
			v, r.pins[p] = r.view, struct{}{}
		}
		return err
	}); err != nil {
		return err
	}
	vs.show(file)
	failed := write(w)
	return v.with(c, func(r request) error {
		if delete(r.pins, p); failed == nil {
			r.changed(file)
		}
		r.settle(file)
		return failed
	})
}

// show makes the kernel ask for a path that has been held without its knowledge.
func (vs *Views) show(file string) {
	t := vs.real.Tree()
	for ; file != "."; file = path.Dir(file) {
		_ = at(vs.real, file, func(at workspace.Name) error { // a missing directory has no cached names
			t.InvalidateName(at)
			t.Stale(at.Dir)
			return nil
		})
		if look(vs.real.Root(), path.Dir(file)).IsDir() {
			break
		}
	}
	t.FlushInvalidations()
}
