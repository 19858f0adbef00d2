package tree

// Invalidate notes that the kernel does not know of a change to a name in the
// directory. Old is what was there, or nil.
func (d Dir) Invalidate(name string, old *Node) {
	t := d.t
	t.mu.Lock()
	defer t.mu.Unlock()
	t.staleEntryLocked(Name{d.Node, name})
	t.staleNodeLocked(d.Node)
	if old != nil {
		t.staleNodeLocked(old)
	}
}

// InvalidateUnused is Invalidate for a name that the kernel is known not to remember as
// absent. If it has not looked the entry up either, only the listing is dropped,
// which takes far less time. The tree is held exclusively.
func (e *Entry) InvalidateUnused() {
	t := e.Dir.t
	t.mu.Lock()
	unused := e.Node.refs == 1 // the entry's own
	t.staleNodeLocked(e.Dir.Node)
	t.mu.Unlock()
	if !unused {
		e.Dir.Invalidate(e.Name, e.Node)
	}
}

// FlushInvalidations returns once the kernel has dropped what is outdated. The caller
// holds no lock, and no request waits for it.
func (t *Tree) FlushInvalidations() { within(notifyLimit, t.flush) }
