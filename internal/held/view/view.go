package view

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/draft"
	"guardfs/internal/held"
	"guardfs/internal/versions"
	"guardfs/internal/workspace"
)

// view is what the runs with one set of rights see.
type view struct {
	all    *Views
	number uint16 // its nodes' layer
	// served is the workspace of the layer's files, once one has been needed.
	served atomic.Pointer[workspace.Workspace]
	// records copies the layer's, for those who may not wait for mu. Views.mu guards it.
	records map[string]published

	mu    sync.Mutex // guards the rest
	layer *held.Layer
	// writers has the handles that can write, and whether each is known to have changed its file.
	writers map[*workspace.Handle]bool
	pins    map[*pin]struct{}
}

// pin keeps a path held for a write that is yet to come.
type pin struct {
	path string
	// thread is set if the kernel is about to repeat its open.
	thread int32
}

type published struct {
	held.Record
	// differs has the two sides' stamps, at which the change was last found not to be void.
	differs [2]filestate.Stamp
	// announced is set once a caller has heard that git's index has this version.
	announced bool
	standIn   standIn
}

// standIn is a copy that goes by the inode number of the real file.
type standIn struct{ held, real filestate.ID }

// shownID returns what a held file goes by.
func (v *view) shownID(file string, id filestate.ID) filestate.ID {
	v.all.mu.RLock()
	defer v.all.mu.RUnlock()
	if s := v.records[file].standIn; s.held == id {
		return s.real
	}
	return id
}

// workspaceLocked returns the workspace of the held files.
func (v *view) workspaceLocked() (*workspace.Workspace, error) {
	if w := v.served.Load(); w != nil {
		return w, nil
	}
	files, err := v.layer.Files()
	if err != nil {
		return nil, err
	}
	w, err := v.all.real.OpenHeld(copies{draft.Direct(files)}, v.number, func(k tree.Kernel) tree.Kernel { return unheard{k} })
	v.served.Store(w)
	return w, err
}

// copies is the store of held files.
type copies struct{ draft.Backing }

// FirstSeen dates a copy by its content, which is as old as the real file's.
func (copies) FirstSeen(s versions.Locked) {
	s.Version.Made = gate.Time(min(s.Stamp.Mtime, s.Stamp.Ctime))
}

// unheard is the kernel, but for watchers: no editor changes a held file.
type unheard struct{ tree.Kernel }

func (unheard) Replay([]tree.Change) {}

// publish passes a change of the layer's record on.
func (v *view) publish(file string) {
	v.all.mu.Lock()
	cleared := v.publishLocked(file)
	v.all.mu.Unlock()
	v.all.dropListings(cleared)
}

func (v *view) publishLocked(file string) (cleared []string) {
	old, was := v.records[file]
	record, is := v.layer.Record(file)
	switch {
	case is:
		if v.records[file] = (published{Record: record, standIn: old.standIn}); !was {
			v.all.countLocked(file, 1)
		}
	case was:
		delete(v.records, file)
		return v.all.countLocked(file, -1)
	}
	return nil
}

// dropListings drops what the kernel has of listings that it may now complete.
func (vs *Views) dropListings(dirs []string) {
	for _, dir := range dirs {
		vs.real.Tree().InvalidatePath(dir, false)
	}
}

// amend changes what is published of a path, if that is still held.
func (v *view) amend(file string, change func(*published)) {
	v.all.mu.Lock()
	defer v.all.mu.Unlock()
	if p, ok := v.records[file]; ok {
		change(&p)
		v.records[file] = p
	}
}

// snapshot returns the records in the order of their paths. It does not wait for mu.
func (v *view) snapshot() (records []published) {
	v.all.mu.RLock()
	defer v.all.mu.RUnlock()
	for _, file := range slices.Sorted(maps.Keys(v.records)) {
		records = append(records, v.records[file])
	}
	return records
}

// changes returns those that are not void. It does not wait for mu.
func (v *view) changes() (changes []held.Change) {
	for _, p := range v.snapshot() {
		if c := v.layer.Look(p.Record); !c.Void() {
			changes = append(changes, c)
		}
	}
	return changes
}

func look(root *containment.Root, file string) filestate.State {
	state, _ := filestate.Look(root, file) // what cannot be seen fails when it is used
	return state
}

func (v *view) realState(file string) filestate.State { return look(v.all.real.Root(), file) }

func (v *view) heldState(file string) filestate.State {
	files, err := v.layer.Files()
	if err != nil {
		return filestate.State{}
	}
	return look(files, file)
}

// covers reports whether the layer says what is at a path: it is held, or it is a
// directory with something held in it, which the real one lacks.
func (v *view) covers(file string) bool {
	return v.layer.Has(file) || v.layer.Leads(file) && !v.realState(file).IsDir() &&
		slices.ContainsFunc(v.layer.Paths(file), func(below string) bool { return v.heldState(below).Exists() })
}

// state returns what the view has at a path.
func (v *view) state(file string) filestate.State {
	if v.covers(file) {
		return v.heldState(file)
	}
	return v.realState(file)
}

// source returns the workspace that has what the view has at a path.
func (v *view) source(file string) (*workspace.Workspace, error) {
	if v.covers(file) {
		return v.workspaceLocked()
	}
	return v.all.real, nil
}

func (v *view) isWritten(file string) bool {
	for h := range v.writers {
		if v.served.Load().Path(h.Node) == file {
			return true
		}
	}
	for p := range v.pins {
		if p.path == file {
			return true
		}
	}
	return false
}

// settle lets a path go if its change is void, and nobody is about to make more of it.
func (v *view) settle(file string) {
	if !v.layer.Has(file) || v.isWritten(file) {
		return
	}
	v.all.mu.RLock()
	known := v.records[file].differs
	v.all.mu.RUnlock()
	if now := [...]filestate.Stamp{v.realState(file).Stamp, v.heldState(file).Stamp}; now == known && now != [2]filestate.Stamp{} {
		return
	}
	if c := v.layer.Change(file); c.Void() {
		_ = v.release(file) // or else it stays, and is still left out of every list
	} else {
		v.amend(file, func(p *published) { p.differs = [...]filestate.Stamp{c.Real.Stamp, c.Held.Stamp} })
	}
}

func (v *view) settleBelow(top string) {
	for _, file := range slices.Backward(v.layer.Paths(top)) {
		v.settle(file)
	}
}

func (v *view) release(file string) error {
	defer v.publish(file)
	return v.layer.Release(file)
}

// drop is release for a copy that is of no more use.
func (v *view) drop(file string) error {
	isDir := v.heldState(file).IsDir() // it may be someone's current directory
	if err := v.release(file); err != nil || isDir {
		return err
	}
	return v.layer.Erase(file)
}
