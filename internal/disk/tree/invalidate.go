package tree

import "strings"

// InvalidatePath notes that the kernel does not know of a change at a path. With
// replaced, what was there has lost that name.
func (t *Tree) InvalidatePath(path string, replaced bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	at, n := Name{}, t.top
	for name := range strings.SplitSeq(path, "/") {
		if n == nil || n.dir == nil {
			return
		} else if name != "." {
			at, n = Name{n, name}, n.dir.children[name]
		}
	}
	c := Change{Name: at, Ops: Altered}
	if replaced {
		t.staleNodeLocked(at.Dir)
		c = Change{Name: at, Ops: MovedIn, Existed: true, WasDir: n != nil && n.IsDir()}
		if n != nil {
			c.lose(n)
		}
	}
	if t.lower != nil && at.Dir != nil { // no event will report it
		t.reportLocked(c)
	}
	switch {
	case n == nil:
		t.staleEntryLocked(at)
	case replaced:
		t.loseLocked(n, at)
	default:
		t.staleNodeLocked(n)
	}
}

// RetireDirs gives the directory at a path, and those below it, new nodes at their next lookup.
func (t *Tree) RetireDirs(path string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var retire func(*Node)
	retire = func(n *Node) {
		if n != nil && n.dir != nil {
			for _, child := range n.dir.children {
				retire(child)
			}
			t.retireLocked(n)
		}
	}
	retire(t.nodeAtLocked(path))
}

// InvalidateName has the kernel look a name up again, shortly.
func (t *Tree) InvalidateName(at Name) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.staleEntryLocked(at)
}

// FlushInvalidations returns once the kernel has dropped what is outdated. The caller
// holds no lock, and no request waits for it.
func (t *Tree) FlushInvalidations() { within(notifyLimit, t.flush) }
