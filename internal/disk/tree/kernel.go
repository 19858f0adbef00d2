package tree

// Kernel is the cache to keep true.
type Kernel interface {
	// DropEntries drops what is cached about names, present or absent. It may
	// wait for a request that the kernel has sent.
	DropEntries([]Name)
	// DropNodes drops attributes, pages and listings, and may wait likewise. It
	// returns the nodes that the kernel does not have, or not yet.
	DropNodes([]*Node) (unknown []*Node)
	// DropAttrs drops a node's attributes. It never waits.
	DropAttrs(node uint64)
	// DropPages writes back and drops a range of pages (length 0: all). It may wait for a read.
	DropPages(node uint64, offset, length int64)
	// DropIdlePages and StorePages are for a file that nobody is reading, so
	// they never wait.
	DropIdlePages(node uint64)
	StorePages(node uint64, content []byte)
	// Replay has the kernel tell file watchers of changes, shortly. It never waits.
	Replay([]Change)
}

// Attach says where notifications go.
func (t *Tree) Attach(k Kernel) { t.kernel.Store(&k) }

// DropAttrs has the kernel drop a node's attributes now.
func (t *Tree) DropAttrs(n *Node) { (*t.kernel.Load()).DropAttrs(n.ID()) }

// DropPages has the kernel drop a range of a node's pages now (length 0: all).
func (t *Tree) DropPages(n *Node, offset, length int64) {
	(*t.kernel.Load()).DropPages(n.ID(), offset, length)
}

// StorePages fills the page cache of a file that nobody is reading.
func (t *Tree) StorePages(n *Node, content []byte) { (*t.kernel.Load()).StorePages(n.ID(), content) }
