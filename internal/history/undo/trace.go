package undo

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/history/journal"
)

// A trace is a session's net effect: where each thing that it touched was, and
// where and how the session left it.
type trace struct {
	*journal.Reader
	root  *containment.Root
	top   *item
	items []*item
	moved []*item // each item that was ever renamed
	// began is the session's first record, and own has its name and those of its undos.
	began journal.ID
	own   map[string]bool
	// byUndo is set while a record of one of the session's undos is replayed.
	byUndo bool
	// inodes has, for a number, the latest inode on each device.
	inodes map[uint64][]*inode
	// meddled marks what someone else changed between two of the session's changes.
	meddled map[slot]bool
	// vacated has what the session last removed from a slot. A kill may have forestalled that.
	vacated map[slot]*item
	// breaks has those changes of others, for the diff.
	breaks map[slot][]handover
}

// slot is a name in a directory, wherever that directory is.
type slot struct {
	dir  *item
	name string
}

func (s slot) want() *item  { return s.dir.were[s.name] }
func (s slot) have() *item  { return s.dir.are[s.name] }
func (s slot) path() string { return path.Join(s.dir.path(), s.name) }

// item is one name of a file, or a directory.
type item struct {
	*inode
	// from is zero if it was not there at first, and at is zero if it has been removed.
	from, at slot
	// were and are hold a directory's items, before and after.
	were, are map[string]*item
	// firstMet and met are the first and the last that the session's records say of it.
	firstMet, met mention
	// removal is the record that took its name.
	removal *journal.Record
	undone  bool // by an undo of the session
	// succeeds is the original whose place it took, as a new version of that file.
	succeeds *item
	// foreign is set if it was not there at first, and someone else put it there.
	foreign bool
}

// inode is what the names of one file share.
type inode struct {
	// was is zero for a directory that only lies on the way.
	was filestate.State
	outcome
	names []*item
	links uint32          // as far as the session knew
	image *journal.Record // the first to replace its content
	// appends has the Closed record of each write, while they only appended.
	appends  []*journal.Record
	made     bool // by the session
	restored bool // made by an undo of it
	written  bool // in place
	touched  bool // by someone else, who may have left the content alone
	meddled  bool
}

// outcome is how the session left an inode.
type outcome struct {
	left filestate.State
	// closed is the same before any change of its attributes, as of the record closedBy.
	closed   filestate.State
	closedBy journal.ID
	open     bool // the session never closed it, so left says little
}

// handover is someone else's change between two of the session's.
type handover struct {
	outcome
	// found is what the session's record by met.
	found filestate.State
	by    *journal.Record
}

func (n *inode) isDir() bool       { return n.was.IsDir() || !n.was.Exists() }
func (n *inode) onlyAppends() bool { return len(n.appends) > 0 }

func (it *item) original() bool  { return it.from != slot{} }
func (it *item) removed() bool   { return it.at == slot{} }
func (it *item) displaced() bool { return it.original() && !it.removed() && it.at != it.from }

// present reports whether the item and all directories above it have a name.
func (it *item) present() bool {
	for it.at.dir != nil {
		it = it.at.dir
	}
	return it.at.name == "."
}

// path returns where an item is now, or where it was if it has been removed.
func (it *item) path() string {
	var names []string
	for {
		at := it.at
		if it.removed() {
			at = it.from
		}
		if at.dir == nil {
			break
		}
		names, it = append(names, at.name), at.dir
	}
	if len(names) == 0 {
		return "."
	}
	slices.Reverse(names)
	return strings.Join(names, "/")
}

func newTrace(b *journal.Reader, root *containment.Root, session string, records []*journal.Record) *trace {
	top := slot{name: "."}
	t := &trace{
		Reader: b, root: root, top: &item{inode: &inode{}, from: top, at: top}, own: map[string]bool{},
		inodes: map[uint64][]*inode{}, meddled: map[slot]bool{}, vacated: map[slot]*item{}, breaks: map[slot][]handover{},
	}
	for _, r := range withoutUnmade(b, root, records) {
		t.began, t.own[r.Session] = cmp.Or(t.began, r.ID), true
		if t.byUndo = r.Session != session; !t.byUndo || t.concerns(r) {
			t.replay(r)
		}
	}
	return t
}

// concerns reports whether an undo's record is about something that the session
// touched. The undo may also have cleared the way, or met another hard link.
func (t *trace) concerns(r *journal.Record) bool {
	if !r.Changes() || r.Path == "." {
		return true
	} else if r.Op == journal.Create {
		return t.slot(r.Path).want() != nil
	}
	at := t.slot(r.Path)
	return at.have() != nil || at.want() != nil || t.vacated[at] != nil || t.inodeOf(r.Before.State) != nil
}

func (t *trace) replay(r *journal.Record) {
	switch r.Op {
	case journal.Create:
		node := t.inodeOf(r.After.State)
		if node == nil || r.After.Links < 2 {
			node = &inode{made: r.After.Links < 2 || r.After.IsDir(), restored: t.byUndo, was: r.After.State}
			t.leave(node, r)
		}
		node.links = r.After.Links
		t.arrive(t.newItem(node).metBy(r, r.Path), t.slot(r.Path))
	case journal.Write, journal.Remove, journal.Replace:
		it := t.meet(r, r.Path, r.Before.State)
		if it.image == nil {
			it.image = r
		}
		if r.Op == journal.Write {
			t.leave(it.inode, r)
			return
		}
		it.removal, it.undone, t.vacated[it.at] = r, t.byUndo, it
		it.links = max(it.links, 1) - 1
		t.take(it)
	case journal.Alter:
		it := t.meet(r, r.Path, r.Before.State)
		sum := it.left.Sum
		it.left, it.left.Sum = r.After.State, sum
	case journal.Rename, journal.Exchange:
		t.replayMove(r)
	}
}

func (t *trace) replayMove(r *journal.Record) {
	if t.FollowUp(r.ID, journal.Done) == nil {
		if there, _ := filestate.Look(t.root, r.To); !there.SameInode(r.Before.State) {
			return
		}
	}
	it := t.meet(r, r.Path, r.Before.State)
	from, to := it.at, t.slot(r.To)
	if r.Op == journal.Exchange {
		other := t.meet(r, r.To, r.After.State)
		t.take(it)
		t.take(other)
		t.put(other.metBy(r, r.Path), from)
		t.moved = append(t.moved, other)
	} else {
		t.take(it)
	}
	t.arrive(it.metBy(r, r.To), to)
	t.moved = append(t.moved, it)
}

// arrive puts an item into a slot by the session's own doing.
func (t *trace) arrive(it *item, at slot) {
	if old := t.vacated[at]; old != nil && !it.original() && !old.isDir() {
		if it.succeeds = old; !old.original() {
			it.succeeds = old.succeeds
		}
	}
	t.put(it, at)
}

// leave notes what a Create or a Write left.
func (t *trace) leave(n *inode, r *journal.Record) {
	closed := t.FollowUp(r.ID, journal.Closed)
	switch {
	case closed != nil:
		n.left, n.open = closed.After.State, false
	case r.Op == journal.Write:
		n.left, n.open = r.Before.State, true
	default:
		n.left, n.open = r.After.State, r.Offset == journal.Opened
	}
	n.closed, n.closedBy = n.left, r.ID
	if r.Op == journal.Write {
		if closed != nil && closed.Before.Sum.Known() && (n.onlyAppends() || !n.written) {
			n.appends = append(n.appends, closed)
		} else {
			n.appends, n.meddled = nil, n.meddled || n.touched
		}
		n.written = true
	}
	t.index(n)
}

func (t *trace) index(n *inode) {
	others := slices.DeleteFunc(t.inodes[n.left.Ino], func(o *inode) bool { return o == n || o.left.Dev == n.left.Dev && n.left.Dev != 0 })
	t.inodes[n.left.Ino] = append(others, n)
}

// inodeOf returns the known inode that state describes, unless that is a directory.
func (t *trace) inodeOf(state filestate.State) *inode {
	for _, n := range slices.Backward(t.inodes[state.Ino]) {
		if !state.IsDir() && n.left.Kind() == state.Kind() && (n.left.Unmodified(state) || n.open && n.left.SameInode(state)) {
			return n
		}
	}
	return nil
}

func (t *trace) newItem(n *inode) *item {
	it := &item{inode: n}
	n.names, t.items = append(n.names, it), append(t.items, it)
	return it
}

// slot finds a path's place, and takes the directories on the way as given.
func (t *trace) slot(file string) slot {
	at := slot{dir: t.top}
	for name := range strings.SplitSeq(file, "/") {
		if at.name != "" {
			dir := at.have()
			if dir == nil || !dir.isDir() {
				dir = t.discover(at, &inode{})
			}
			at.dir = dir
		}
		at.name = name
	}
	return at
}

// discover adds something that the session did not put there.
func (t *trace) discover(at slot, n *inode) *item {
	it := t.newItem(n)
	if it.foreign = at.want() != nil || at.have() != nil || n.made; it.foreign {
		t.meddled[at] = t.meddled[at] || !n.isDir()
	} else {
		t.setFrom(it, at)
	}
	t.put(it, at)
	return it
}

func (t *trace) setFrom(it *item, at slot) {
	if it.original() {
		delete(it.from.dir.were, it.from.name)
	}
	if at.dir.were == nil {
		at.dir.were = map[string]*item{}
	}
	it.from, at.dir.were[at.name] = at, it
}

// meet returns the item at a path, where the session's record r found state.
func (t *trace) meet(r *journal.Record, file string, state filestate.State) *item {
	if file == "." {
		t.top.learn(r, state)
		return t.top
	}
	at := t.slot(file)
	t.forestalled(at, state)
	it, known := at.have(), t.inodeOf(state)
	if it == nil && known != nil && t.reused(known, r, file) {
		known = nil
	}
	if it == nil || it.inode != known && !it.open {
		t.followMove(known, at, state)
		it = at.have()
	}
	if it == nil || it.isDir() != state.IsDir() {
		if known == nil {
			known = &inode{}
			known.learn(r, state)
			t.index(known)
		}
		known.links = state.Links
		return t.discover(at, known).metBy(r, file)
	}
	it.learn(r, state)
	switch it.links = state.Links; {
	case it.open || it.alike(state):
	case it.onlyAppends() && it.left.SameInode(state) && it.left.Size == state.Size && (!it.left.Sum.Known() || !state.Sum.Known()):
		it.touched = true
	default:
		it.meddled, t.meddled[at] = true, true
		t.breaks[at] = append(t.breaks[at], handover{it.outcome, state, r})
	}
	return it.metBy(r, file)
}

func (it *item) metBy(r *journal.Record, file string) *item {
	it.met = mention{file, r.ID}
	it.firstMet = cmp.Or(it.firstMet, it.met)
	return it
}

// reused reports whether the file that r met was made after the session left the
// inode that had its number.
func (t *trace) reused(n *inode, r *journal.Record, file string) bool {
	if now, _ := filestate.Look(t.root, file); !now.SameInode(n.left) {
		return false
	}
	born := journal.ID(filestate.Birth(t.root, file))
	return n.closedBy+1 < born && born < r.ID
}

// forestalled takes a removal back if the very file is still there.
func (t *trace) forestalled(at slot, now filestate.State) {
	old, have := t.vacated[at], at.have()
	if old == nil || !old.removed() || old.removal.Before.Kind() != now.Kind() || !old.removal.Before.Unmodified(now) ||
		have != nil && (have.original() || have.left.Unmodified(now)) {
		return
	}
	if have != nil {
		t.take(have) // it was announced, and never arrived
	}
	old.links++
	t.put(old, at)
}

// followMove notices that someone else has moved a file with one name to a slot.
func (t *trace) followMove(n *inode, to slot, state filestate.State) {
	if n == nil || state.Links != 1 || to.want() != nil || to.have() != nil {
		return
	}
	if i := slices.IndexFunc(n.names, func(it *item) bool { return !it.removed() }); i >= 0 {
		it := n.names[i]
		it.meddled = it.meddled || it.at.name != to.name
		t.relocate(it, to)
	}
}

// relocate takes it that a file has always been in another slot, which is unused.
func (t *trace) relocate(it *item, to slot) {
	from := it.at
	if want := from.want(); want != nil && (want == it || want.removed() && !want.isDir()) {
		t.setFrom(want, to)
	}
	t.take(it)
	t.meddled[to], t.breaks[to] = t.meddled[from], t.breaks[from]
	delete(t.meddled, from)
	delete(t.breaks, from)
	t.put(it, to)
}

func (n *inode) learn(r *journal.Record, state filestate.State) {
	if !n.was.Exists() {
		n.was, n.outcome = state, outcome{left: state, closed: state, closedBy: r.ID - 1}
	}
}

// alike reports whether state has the content that the session left.
func (o *outcome) alike(state filestate.State) bool {
	switch left := o.left; {
	case left.Kind() != state.Kind():
		return false
	case !left.IsFile():
		return left.Target == state.Target
	case left.Sum.Known() && state.Sum.Known():
		return left.Sum == state.Sum
	default:
		return left.Unmodified(state) || left.Size == 0 && state.Size == 0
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
	if old := at.have(); old != nil {
		// Someone else removed it.
		t.meddled[at] = t.meddled[at] || !old.isDir() || old.displaced()
		t.take(old)
	}
	if at.dir.are == nil {
		at.dir.are = map[string]*item{}
	}
	it.at, at.dir.are[at.name] = at, it
}

// keeper returns the record, if any, that kept what the session left: its own
// snapshot, or a later change.
func (t *trace) keeper(o *outcome) *journal.Record {
	if o.open {
		return nil
	}
	var patched *journal.Record
	for r := range t.Later(o.left.Ino, o.closedBy) {
		switch met := r.Before; {
		case met.Kept == journal.NotKept || !met.Unmodified(o.left) && !met.Unmodified(o.closed) && (!met.Sum.Known() || met.Sum != o.left.Sum):
		case met.Kept != journal.Patched:
			return r
		case patched == nil:
			patched = r
		}
	}
	return patched
}
