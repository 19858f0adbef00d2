package tree

import (
	"math"

	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// Open opens a node by name, fills in st and returns the node's paths. Every
// name must still lead to it, since a request does not say which one was used.
// The caller holds RLockPaths. Flags must not create or truncate.
func (t *Tree) Open(n *Node, flags int, st *unix.Stat_t) (fd int, paths []string, err error) {
	most := math.MaxInt
	if flags&unix.O_ACCMODE == unix.O_RDONLY {
		most = fewNames
	}
	paths, whole := t.paths(n, most)
	if len(paths) > 1 {
		whole = t.checkLinks(n, most)
	}
	if !whole {
		return -1, paths, ErrGone
	}
	fd, err = t.openPath(n, paths[0], flags, st)
	return fd, paths, err
}

// OpenForAttrs opens a node for its attributes: by any name, or through a held
// descriptor. The caller holds RLockPaths.
func (t *Tree) OpenForAttrs(n *Node, st *unix.Stat_t) (fd int, paths []string, err error) {
	paths = t.Paths(n)
	if fd, err = t.OpenHeld(n, unix.O_PATH, st); err != ErrGone {
		return fd, paths, err
	}
	for _, path := range paths {
		if fd, err = t.openPath(n, path, unix.O_PATH, st); err == nil {
			break
		}
	}
	return fd, paths, err
}

func (t *Tree) openPath(n *Node, path string, flags int, st *unix.Stat_t) (int, error) {
	fd, err := t.openMatching(n, path, flags, st)
	if err != nil || !t.isUnlinkedLower(st) {
		return fd, err
	}
	unix.Close(fd)
	t.lower.Refresh(nil)
	return t.openMatching(n, path, flags, st)
}

func (t *Tree) openMatching(n *Node, path string, flags int, st *unix.Stat_t) (int, error) {
	if flags&unix.O_PATH == 0 {
		// A FIFO may have taken the file's place.
		flags |= unix.O_NONBLOCK | unix.O_NOCTTY
	}
	fd, err := t.root.Open(path, flags)
	switch err {
	case nil:
	case unix.ENOENT, unix.ENOTDIR, unix.ELOOP, unix.EISDIR, unix.ENXIO:
		return -1, ErrGone
	default:
		return -1, err
	}
	if err = unix.Fstat(fd, st); err == nil && !t.isAt(n, st) {
		err = ErrGone
	}
	if err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// checkLinks drops the names that no longer lead to n, and reports whether
// all did.
func (t *Tree) checkLinks(n *Node, most int) bool {
	all := t.Names(n)
	whole := true
	for _, l := range all[:min(len(all), most)] {
		t.mu.Lock()
		path, _ := l.pathLocked()
		t.mu.Unlock()
		var st unix.Stat_t
		fd, err := t.openPath(n, path, unix.O_PATH, &st)
		switch err {
		case nil:
			unix.Close(fd)
		case ErrGone:
			whole = false
			t.mu.Lock()
			if l.Dir.dir.children[l.Name] == n {
				t.loseLocked(n, l)
			}
			t.mu.Unlock()
		}
	}
	return whole
}

// OpenHeld opens a node through a descriptor that is held for it. With O_PATH
// the result is only good for attributes.
func (t *Tree) OpenHeld(n *Node, flags int, st *unix.Stat_t) (int, error) {
	fd, err := -1, ErrGone
	t.mu.Lock()
	if n.held != nil {
		fd, err = unix.FcntlInt(uintptr(n.held.FD), unix.F_DUPFD_CLOEXEC, 0)
	}
	t.mu.Unlock()
	if err == nil && flags != unix.O_PATH {
		held := fd
		fd, err = containment.Reopen(held, flags)
		unix.Close(held)
	}
	if err != nil {
		return -1, err
	}
	if err := unix.Fstat(fd, st); err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// Hold registers an open descriptor of the node, until Unhold.
func (t *Tree) Hold(n *Node, h *Held) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n.holdLocked(h)
}

// Unhold ends Hold. The caller closes the descriptor.
func (t *Tree) Unhold(n *Node, h *Held) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n.unholdLocked(h)
}

func (n *Node) holdLocked(h *Held) {
	if h.next = n.held; h.next != nil {
		h.next.prev = h
	}
	n.held = h
}

func (n *Node) unholdLocked(h *Held) {
	if h.next != nil {
		h.next.prev = h.prev
	}
	if h.prev != nil {
		h.prev.next = h.next
	} else {
		n.held = h.next
	}
}

type pin struct {
	Held
	small bool
}

// pinLocked keeps fd, of a node that lost its last name, until the kernel
// forgets the node: a process may still be in it, or about to open it. It
// reports whether it took the descriptor.
func (t *Tree) pinLocked(n *Node, fd int, st *unix.Stat_t) bool {
	// On a network file system an open descriptor would keep a hidden name.
	if !n.nameless || n.refs == 0 || t.pins[n] != nil || n.first.Dir.dir.watch.Load() == 0 {
		return false
	}
	p := &pin{Held{FD: fd}, st.Blocks <= smallBlocks}
	t.pins[n] = p
	n.holdLocked(&p.Held)
	return true
}

func (t *Tree) unpinLocked(n *Node, unused bool) *pin {
	if !unused || n.held == nil {
		return nil
	}
	pin := t.pins[n]
	if pin != nil {
		delete(t.pins, n)
		n.unholdLocked(&pin.Held)
	}
	return pin
}
