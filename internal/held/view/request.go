package view

import (
	"errors"
	"fmt"
	"path"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/held"
	"guardfs/internal/patch"
	"guardfs/internal/refusal"
	"guardfs/internal/versions"
	"guardfs/internal/workspace"
)

// request is a change in a view, whose lock it has.
type request struct {
	*view
	c    Caller
	real *workspace.Workspace
}

// with runs step in the caller's view. File names the change, should there be no view to be had.
func (vs *Views) with(c Caller, file string, step func(request) error) (err error) {
	v := vs.bare
	if c.Run.RightsKey() != "" && vs.store != nil {
		if v, err = vs.open(c.Run.RightsKey()); err != nil {
			return vs.cannotHold(c, file, err)
		}
	}
	return v.with(c, step)
}

func (v *view) with(c Caller, step func(request) error) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	return step(request{v, c, v.all.real})
}

func (vs *Views) cannotHold(c Caller, file string, cause error) error {
	refused := refusal.At(gate.SandboxDenied, file, fmt.Sprintf(
		"is protected, and its change cannot be held: %v. Ask the user to make this change, or to look at: guardfs held list", cause))
	vs.real.Refuse(c, refused)
	return refused
}

// mayRead keeps a hidden file from being copied.
func (r request) mayRead(w *workspace.Workspace, file string) error {
	if !look(w.Root(), file).IsFile() {
		return nil
	}
	asker := w.Begin(r.c, workspace.FromSocket)
	asker.Thread = r.c.Thread
	return asker.WithPathsLocked(func() error {
		return w.Files().WithFileAt(file, nil, func(s versions.Locked) error {
			if s.File == nil {
				return nil
			}
			s.Hash() // whoever has read the file has then read its copy too
			return asker.MayRead(s)
		})
	})
}

// hold gives the layer its copy of a path, and returns the workspace of that.
func (r request) hold(file string) (*workspace.Workspace, error) {
	if r.view == r.all.bare {
		return nil, unix.ENOENT // only a held directory that it has inherited leads here
	}
	if !r.layer.Has(file) {
		if err := r.mayRead(r.real, file); err != nil {
			return nil, err
		}
		err := r.layer.Hold(file, r.c.Session.Name)
		if errors.Is(err, held.ErrTooMany) || errors.Is(err, held.ErrSpecial) || errors.Is(err, patch.ErrTooLarge) {
			return nil, r.all.cannotHold(r.c, file, err)
		} else if err != nil {
			return nil, err
		}
		r.publish(file)
	}
	return r.workspaceLocked()
}

// holdInPlace is hold for a real node that is about to change. The copy keeps its inode number.
func (r request) holdInPlace(n *Node, file string) (*workspace.Workspace, error) {
	fresh := !r.layer.Has(file)
	w, err := r.hold(file)
	if err == nil && fresh {
		standIn := standIn{r.heldState(file).ID, n.File()}
		r.amend(file, func(p *published) { p.standIn = standIn })
	}
	return w, err
}

// change makes a change of a path in the layer.
func (r request) change(file string, step func(*workspace.Workspace) error) error {
	w, err := r.hold(file)
	if err == nil {
		err = step(w)
	}
	if err == nil {
		err = r.layer.KeepOpen(file)
		r.changed(file)
	}
	r.settle(file)
	return err
}

// changed notes the caller as a path's last writer, and tells it so.
func (r request) changed(file string) {
	c := r.layer.Change(file)
	if !r.layer.Has(file) || c.Void() {
		return
	}
	record := c.Record
	record.Session, record.Tracked = r.c.Session.Name, c.Tracked || r.tracks(file)
	if record != c.Record || time.Since(record.Time) > time.Second {
		record.Time = time.Now()
		_ = r.layer.Update(record) // the change is held all the same
	}
	r.publish(file)
	if r.isNews(c) {
		r.all.tell(r.c, file)
	}
}

// at runs step on the directory of a path.
func at(w *workspace.Workspace, file string, step func(workspace.Name) error) error {
	return within(w, path.Dir(file), func(dir *Node) error { return step(workspace.Name{Dir: dir, Name: path.Base(file)}) })
}
