package workspace

import (
	"errors"

	"guardfs/internal/disk/tree"
	"guardfs/internal/draft"
	"guardfs/internal/rules/protect"
	"guardfs/internal/versions"
)

// What package view builds on. A change that it is to hold fails here with a *protect.Holdable.

// HoldChanges turns that on, before the mount.
func (w *Workspace) HoldChanges() { w.holds = true }

func (r *Request) holds() bool {
	return r.w.holds && r.HasRunsRights() && r.origin != fromHandle && r.origin != FromDraft
}

// OpenHeld returns the workspace of the held files in a backing store, as another layer of the
// mount. It has the same sessions and checks, but nothing is sealed there and no history is kept.
func (w *Workspace) OpenHeld(store draft.Backing, layer uint16, kernel func(tree.Kernel) tree.Kernel) (*Workspace, error) {
	held := &Workspace{dir: w.dir, root: store.Real(), repos: w.repos, sessions: w.sessions, seen: w.seen, events: w.events, git: w.git, held: true}
	if err := held.follow(nil, false, func(*tree.Tree, *versions.Table) draft.Backing { return store }); err != nil {
		return nil, err
	}
	held.tree.SetLayer(layer)
	if m := w.mount.Load(); m != nil {
		held.Attach(Mount{Kernel: kernel(m.Kernel), Point: m.Point, Shared: m.Shared})
	}
	return held, nil
}

// Holds reports whether the caller's making of something at a path would be held.
func (w *Workspace) Holds(c Caller, path string, kind uint32) bool {
	r := w.Begin(c, FromWhy)
	_, holdable := errors.AsType[*protect.Holdable](r.checker().Add(path, kind, ""))
	return holdable && r.holds()
}

// MayRemove is Remove for a file, as far as the checks.
func (w *Workspace) MayRemove(c Caller, parent *Node, name string) error {
	r := w.changing(c, fromPath)
	r.dry = true
	return r.remove(parent, name, 0)
}

// Holdable reports whether one of a draft's changes may be held, where MayChange refuses it.
func (r *Request) Holdable(change protect.Change, then protect.Has) bool {
	_, holdable := errors.AsType[*protect.Holdable](r.checker().Change(change, then))
	return holdable && r.w.holds && r.Rights.Rules.Allows(change.Path)
}

// LandRemoval is Remove for a file whose removal has been held, if it need not be.
func (w *Workspace) LandRemoval(c Caller, parent *Node, name string) error {
	r := w.changing(c, fromPath)
	r.lands = true
	return r.remove(parent, name, 0)
}
