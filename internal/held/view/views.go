package view

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"

	"guardfs/internal/disk/tree"
	"guardfs/internal/held"
	"guardfs/internal/pace"
	"guardfs/internal/rules/protect"
	"guardfs/internal/session"
	"guardfs/internal/workspace"
)

type (
	// Caller is the process behind a request.
	Caller = workspace.Caller
	// Node is a real file or a held one.
	Node = workspace.Node
)

// maxViews is how many sets of rights may hold changes while one daemon runs.
const maxViews = 256

var validKey = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[0-9a-f]{16,64}$`) })

// Views is a workspace, and every view of it.
type Views struct {
	real  *workspace.Workspace
	store *held.Store // nil if nothing can be held
	// served is set in the daemon, which alone changes the store.
	served bool
	// bare is the view of a caller that has none.
	bare *view
	told pace.Limiter
	// marked is len(marks), for those who need no lock while it is 0.
	marked atomic.Int32
	// listings counts those that List has ended.
	listings atomic.Uint64

	// reviewing guards the store's review.
	reviewing sync.Mutex

	mu    sync.RWMutex // guards the rest
	views []*view      // each at its nodes' layer, less one
	// unread is why some held changes are missing.
	unread error
	// marks counts the reasons for which a name must not be cached, and leads those below a directory.
	marks, leads map[string]int
	news         map[*session.Session]string
}

// New returns the views of a workspace in which nothing is held.
func New(actual *workspace.Workspace) *Views {
	vs := &Views{real: actual, marks: map[string]int{}, leads: map[string]int{}, news: map[*session.Session]string{}}
	vs.bare = &view{all: vs, layer: new(held.Layer)}
	return vs
}

// Load reads the changes that are held in the state directory.
func (vs *Views) Load(state string) (err error) {
	if vs.store, err = held.Open(state, vs.real.Dir()); err != nil {
		vs.unread = err
		return err
	}
	keys, err := vs.store.Layers()
	for _, key := range keys {
		if validKey().MatchString(key) {
			_, failed := vs.open(key)
			err = errors.Join(err, failed)
		}
	}
	vs.unread = err
	return err
}

// Serve has the workspace hold more changes, and clears away the copies that an
// earlier daemon no longer needed. Call it before the mount.
func (vs *Views) Serve() {
	if vs.served = true; vs.store == nil {
		return
	}
	vs.real.HoldChanges()
	vs.real.Git().Held = (*gitView)(vs)
	for _, v := range vs.list() {
		v.layer.Sweep()
	}
}

// Close releases the views, but not the real workspace. No request is under way.
func (vs *Views) Close() {
	for _, v := range vs.list() {
		if w := v.served.Load(); w != nil {
			w.Close()
		}
		v.layer.Close()
	}
	if vs.store != nil {
		vs.store.Close()
	}
}

// Real returns the workspace itself.
func (vs *Views) Real() *workspace.Workspace { return vs.real }

func (vs *Views) list() []*view {
	vs.mu.RLock()
	defer vs.mu.RUnlock()
	return vs.views
}

// of returns the view that a caller has now.
func (vs *Views) of(c Caller) *view { return vs.find(c.Run.RightsKey()) }

func (vs *Views) find(key string) *view {
	views := vs.list()
	if i := slices.IndexFunc(views, func(v *view) bool { return v.layer.Name == key }); i >= 0 {
		return views[i]
	}
	return vs.bare
}

func (vs *Views) open(key string) (*view, error) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	if i := slices.IndexFunc(vs.views, func(v *view) bool { return v.layer.Name == key }); i >= 0 {
		return vs.views[i], nil
	} else if len(vs.views) == maxViews || !validKey().MatchString(key) {
		return nil, fmt.Errorf("runs with %d other sets of rights have held changes", maxViews)
	}
	layer, err := vs.store.Load(key, vs.real.Root())
	if err != nil {
		layer.Close()
		return nil, err
	}
	v := &view{all: vs, number: uint16(len(vs.views) + 1), layer: layer, records: map[string]published{},
		writers: map[*workspace.Handle]bool{}, pins: map[*pin]struct{}{}}
	for _, file := range layer.Paths(".") {
		v.publishLocked(file)
	}
	vs.views = append(vs.views, v)
	return v, nil
}

// IsHeld reports whether a node ID is that of a held file.
func IsHeld(id uint64) bool { return tree.LayerOf(id) != 0 }

func (vs *Views) holder(id uint64) *view { return vs.list()[tree.LayerOf(id)-1] }

// Of returns the workspace that has a node ID.
func (vs *Views) Of(id uint64) *workspace.Workspace {
	if !IsHeld(id) {
		return vs.real
	}
	return vs.holder(id).served.Load()
}

func (vs *Views) path(n *Node) string { return vs.Of(n.ID()).Path(n) }

// countLocked adds a reason not to cache a name, or takes one away. It returns
// the directories below which there is none any more.
func (vs *Views) countLocked(file string, delta int) (cleared []string) {
	add := func(counts map[string]int, key string) (gone bool) {
		if counts[key] += delta; counts[key] == 0 {
			delete(counts, key)
		}
		return counts[key] == 0
	}
	add(vs.marks, file)
	vs.marked.Store(int32(len(vs.marks)))
	for file != "." {
		if file = path.Dir(file); add(vs.leads, file) {
			cleared = append(cleared, file)
		}
	}
	return cleared
}

// standing is how a path stands to what is held, in any view.
type standing struct{ marked, leads, inMarked bool }

func (s standing) varies() bool { return s != standing{} }

// standing returns the path of a name, but only if anything is held at all.
func (vs *Views) standing(dir *Node, name string) (string, standing) {
	if vs.marked.Load() == 0 && !IsHeld(dir.ID()) {
		return "", standing{}
	}
	parent := vs.path(dir)
	file := path.Join(parent, name)
	vs.mu.RLock()
	defer vs.mu.RUnlock()
	return file, standing{vs.marks[file] > 0, vs.leads[file] > 0, vs.marks[parent] > 0 || IsHeld(dir.ID())}
}

// holdable returns the workspace's refusal, if it is one that holding answers.
func holdable(err error) *protect.Holdable {
	if err == nil {
		return nil
	}
	h, _ := errors.AsType[*protect.Holdable](err)
	return h
}

// within runs step on the node at a path.
func within(w *workspace.Workspace, file string, step func(*Node) error) error {
	n, err := w.Tree().Find(file)
	if err != nil {
		return err
	}
	defer w.Forget(n, 1)
	return step(n)
}
