package history

import (
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// A trace is a session's net effect: where each thing that it touched was, and
// where and how the session left it.
type trace struct {
	*book
	root   *containment.Root
	top    *item
	inodes map[uint64]*inode
	moved  []*item // each item that was ever renamed
	// meddled marks what someone else changed between two of the session's changes.
	meddled map[slot]bool
}

// slot is a name in a directory, wherever that directory is.
type slot struct {
	dir  *item
	name string
}

// item is one name of a file, or a directory.
type item struct {
	*inode
	// from is zero if the session made it, and at is zero if it removed it.
	from, at slot
	// were and are hold a directory's items, before and after.
	were, are map[string]*item
	// lost is the record of its removal, which a kill may have forestalled.
	lost *Record
}

// inode is what the names of one file share.
type inode struct {
	// was is zero for a directory that only lies on the way.
	was, left State
	leftBy    ID
	image     *Record // the first to replace its content
	made      bool    // by the session
	open      bool    // the session never closed it, so left says little
	meddled   bool
}

func (it *item) original() bool { return it.from != slot{} }
func (it *item) displaced() bool {
	return it.original() && it.at != slot{} && it.at != it.from && it.at.dir.present()
}

func (it *item) present() bool {
	return it.at.dir == nil && it.at.name == "." || it.at.dir != nil && it.at.dir.present()
}

// pathNow returns where the session left a present item.
func (it *item) pathNow() string {
	if it.at.dir == nil {
		return "."
	}
	return path.Join(it.at.dir.pathNow(), it.at.name)
}

func (b *book) trace(root *containment.Root, records []*Record) *trace {
	top := slot{name: "."}
	t := &trace{book: b, root: root, top: &item{inode: &inode{}, from: top, at: top}, inodes: map[uint64]*inode{}, meddled: map[slot]bool{}}
	for _, r := range records {
		t.replay(r)
	}
	return t
}

func (t *trace) replay(r *Record) {
	switch r.Op {
	case Create:
		it := &item{inode: t.inodes[r.After.Ino]}
		if it.inode == nil || !r.After.isFile() || r.After.Links < 2 || !it.open && !it.left.sameStamp(r.After) {
			it.inode = &inode{made: r.After.Links < 2 || !r.After.isFile(), was: r.After}
			t.leave(it, r)
		}
		t.put(it, t.slot(r.Path))
	case Write, Remove, Replace:
		it := t.meet(r.Path, r.Before)
		if it.image == nil {
			it.image = r
		}
		if r.Op == Write {
			t.leave(it, r)
		} else {
			it.lost = r
			t.take(it)
		}
	case Alter:
		it := t.meet(r.Path, r.Before)
		sum := it.left.Sum
		it.left, it.leftBy = r.After, r.ID
		it.left.Sum = sum
	case Rename, Exchange:
		if !t.finished(r) {
			if there, _ := look(t.root, r.To); there.Ino != r.Before.Ino {
				return
			}
		}
		it, to := t.meet(r.Path, r.Before), t.slot(r.To)
		from := it.at
		t.take(it)
		if r.Op == Exchange {
			other := t.meet(r.To, r.After)
			t.take(other)
			t.put(other, from)
			t.moved = append(t.moved, other)
		}
		t.put(it, to)
		t.moved = append(t.moved, it)
	}
}

// leave notes what a Create or a Write left.
func (t *trace) leave(it *item, r *Record) {
	it.left, it.leftBy, it.open = r.After, r.ID, false
	if closed := t.sequel(r.ID, Closed); closed != nil {
		it.left = closed.After
	} else if r.Op == Write {
		it.left, it.open = r.Before, true
	} else {
		it.open = r.Offset == Opened
	}
	t.inodes[it.left.Ino] = it.inode
}

// slot finds a path's place, and takes the directories on the way as given.
func (t *trace) slot(file string) slot {
	at := slot{dir: t.top}
	for name := range strings.SplitSeq(file, "/") {
		if at.name != "" {
			dir := at.dir.are[at.name]
			if dir == nil {
				dir = t.discover(at, &inode{})
			}
			at.dir = dir
		}
		at.name = name
	}
	return at
}

// discover adds something that the session did not put there.
func (t *trace) discover(at slot, node *inode) *item {
	it := &item{inode: node}
	if at.dir.were[at.name] != nil || at.dir.made {
		// It was not there at first either.
		t.meddled[at] = t.meddled[at] || node.was.exists() && !node.was.isDir()
	}
	if at.dir.were[at.name] == nil {
		if at.dir.were == nil {
			at.dir.were = map[string]*item{}
		}
		it.from, at.dir.were[at.name] = at, it
	}
	t.put(it, at)
	return it
}

// meet returns the item at a path, where the session found state.
func (t *trace) meet(file string, state State) *item {
	if file == "." {
		t.top.learn(state)
		return t.top
	}
	at := t.slot(file)
	it := at.dir.are[at.name]
	if it == nil {
		// A removal that was cut short is met again by the undo that resumes.
		if old := at.dir.were[at.name]; old != nil && old.lost != nil && old.lost.Before.sameStamp(state) {
			t.put(old, at)
			return old
		}
		node := t.inodes[state.Ino]
		if node == nil || !state.isFile() || !node.open && !node.left.sameStamp(state) {
			node = &inode{}
			t.inodes[state.Ino] = node
		}
		node.learn(state)
		return t.discover(at, node)
	}
	if it.learn(state); !it.open && !t.alike(it.inode, state) {
		it.meddled, t.meddled[at] = true, true
	}
	return it
}

func (n *inode) learn(state State) {
	if !n.was.exists() {
		n.was, n.left = state, state
	}
}

// alike reports whether state has the content that the session left.
func (t *trace) alike(n *inode, state State) bool {
	switch left := n.left; {
	case left.kind() != state.kind():
		return false
	case left.kind() != unix.S_IFREG:
		return left.Target == state.Target
	case left.Sum.known() && state.Sum.known():
		return left.Sum == state.Sum
	default:
		return left.sameStamp(state) || left.Size == 0 && state.Size == 0
	}
}

func (t *trace) take(it *item) {
	if it.meddled {
		t.meddled[it.at] = true
	}
	delete(it.at.dir.are, it.at.name)
	it.at = slot{}
}

func (t *trace) put(it *item, at slot) {
	if old := at.dir.are[at.name]; old != nil {
		// Someone else removed it.
		t.meddled[at] = t.meddled[at] || old.left.exists() && !old.left.isDir()
		t.take(old)
	}
	if at.dir.are == nil {
		at.dir.are = map[string]*item{}
	}
	it.at, at.dir.are[at.name] = at, it
}

// successor returns the later record, if any, that kept what the session left.
func (t *trace) successor(it *item) *Record {
	for r := range t.later(it.left.Ino, it.leftBy) {
		if !it.open && r.Before.sameStamp(it.left) && r.Before.Kept != NotKept {
			return r
		}
	}
	return nil
}
