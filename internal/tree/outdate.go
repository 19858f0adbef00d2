package tree

// Outdate notes that the kernel does not know of a change to a name in the
// directory. Old is what was there, or nil.
func (d Dir) Outdate(name string, old *Node) {
	t := d.t
	t.mu.Lock()
	defer t.mu.Unlock()
	t.staleEntryLocked(Name{d.Node, name})
	t.staleNodeLocked(d.Node)
	if old != nil {
		t.staleNodeLocked(old)
	}
}

// Publish returns once the kernel has dropped what is outdated. The caller
// holds no lock, and no request waits for it.
func (t *Tree) Publish() { within(settleLimit, t.flush) }
