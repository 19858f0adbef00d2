package tree

import (
	"bytes"
	"encoding/binary"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/table"
)

const (
	watchMask = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MODIFY | unix.IN_ATTRIB |
		unix.IN_CLOSE_WRITE | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW | unix.IN_EXCL_UNLINK
	// watchPause follows each batch of events. The mount's own writes come back
	// as events too, and a batch checks each name once.
	watchPause = 10 * time.Millisecond
	// movePause is how many milliseconds the first event of a rename waits for the second.
	// A move out of sight has none.
	movePause = 5
)

// watcher turns inotify events into stale names and nodes.
type watcher struct {
	inotify int // -1 if there is none to be had
	wake    int // an eventfd
	closed  atomic.Bool
	done    chan struct{}
	local   sync.Map // device number to whether inotify sees all its changes

	catchup sync.Mutex
	events  []byte // guarded by catchup

	// Guarded by Tree.mu.
	watches table.Map[int32, *Node]
	dirs    int
	stale   staleSet
	// newer is since the latest batch of events began, and older since the one before.
	newer, older recent
	// flushing is closed when the notifications under way have been sent.
	flushing chan struct{}
}

func (t *Tree) startWatcher(watched bool) (err error) {
	if t.wake, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK); err != nil {
		return os.NewSyscallError("eventfd", err)
	}
	// Without it every directory is unwatched, which is slower but right.
	if t.inotify = -1; watched {
		t.inotify, _ = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	}
	t.events, t.done = make([]byte, 64<<10), make(chan struct{})
	go t.watch()
	return nil
}

func (t *Tree) stopWatcher() {
	t.closed.Store(true)
	t.wakeWatcher()
	<-t.done
	t.catchup.Lock()
	defer t.catchup.Unlock()
	t.mu.Lock()
	defer t.mu.Unlock()
	unix.Close(t.inotify)
	unix.Close(t.wake)
	t.inotify, t.wake = -1, -1
	t.kernel.Store(nil)
}

func (t *Tree) wakeWatcher() { _, _ = unix.Write(t.wake, binary.NativeEndian.AppendUint64(nil, 1)) }

// watch waits in poll, not in Go's poller, which every event would wake.
func (t *Tree) watch() {
	defer close(t.done)
	ready := []unix.PollFd{{Fd: int32(t.inotify), Events: unix.POLLIN}, {Fd: int32(t.wake), Events: unix.POLLIN}}
	for {
		_, _ = unix.Poll(ready, -1)
		_, _ = unix.Read(t.wake, make([]byte, 8))
		if t.closed.Load() {
			return
		}
		t.CatchUp()
		t.flush()
		time.Sleep(watchPause)
	}
}

// addWatch watches the directory at name and refreshes st, which may have
// changed just before. It returns 0 if changes there will go unreported.
func (d Dir) addWatch(name string, st *unix.Stat_t) (watch int32) {
	if d.t.lower != nil {
		watch = d.watchLower(name, st)
	} else {
		watch = d.t.watchAt(d.FD, name, st.Dev, watchMask)
	}
	var now unix.Stat_t
	if watch == 0 || unix.Fstatat(d.FD, name, &now, unix.AT_SYMLINK_NOFOLLOW) != nil || filestate.IDOf(&now) != filestate.IDOf(st) {
		return 0
	}
	*st = now
	return watch
}

func (t *Tree) watchAt(dir int, name string, dev uint64, mask uint32) int32 {
	path := containment.ProcPath(dir) + "/" + name
	if !t.isLocal(path, dev) {
		return 0
	}
	watch, _ := unix.InotifyAddWatch(t.inotify, path, mask)
	return int32(max(watch, 0))
}

// isLocal reports whether all changes to a file system pass through this kernel.
func (t *Tree) isLocal(path string, dev uint64) bool {
	if local, ok := t.local.Load(dev); ok {
		return local == true
	}
	var fs unix.Statfs_t
	if unix.Statfs(path, &fs) != nil {
		return false
	}
	local := filestate.Local(&fs)
	t.local.Store(dev, local)
	return local
}

func (t *Tree) setWatchLocked(n *Node, watch int32) {
	if old := n.dir.watch.Swap(watch); old != watch && old != 0 && t.watches.Get(old) == n {
		t.watches.Delete(old, n)
		_, _ = unix.InotifyRmWatch(t.inotify, uint32(old))
	}
	if watch != 0 {
		t.watches.Set(watch, n)
	}
}

// CatchUp applies the outside changes reported so far to the tree. The kernel
// learns of them a moment later. The caller holds no lock.
func (t *Tree) CatchUp() {
	t.catchup.Lock()
	defer t.catchup.Unlock()
	t.mu.Lock()
	t.newer, t.older = recent{}, t.newer
	t.mu.Unlock()
	changed, overflow := t.readEventsLocked()
	if overflow {
		t.addEverything(changed)
	}
	if t.lower != nil && len(changed) > 0 {
		t.followLower(changed)
	}
	var outside []Change
	// A directory that has moved is found again through its new parent.
	for before := len(changed) + 1; len(changed) < before; {
		before = len(changed)
		for dir, names := range changed {
			if t.recheck(dir, names, overflow) != ErrGone {
				for _, c := range names {
					if c.Ops != 0 {
						outside = append(outside, *c)
					}
				}
				delete(changed, dir)
			}
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for dir, names := range changed {
		for name, c := range names {
			t.staleEntryLocked(c.Name)
			// Its directory has gone too, but the file may have a watcher of its own.
			if n := dir.dir.children[name]; n != nil && c.Ops&Deleted != 0 {
				c.lose(n)
				outside = append(outside, *c)
			}
		}
		t.staleNodeLocked(dir)
	}
	t.reportLocked(outside...)
}

// changes lists, for each directory, the names that events mentioned.
type changes map[*Node]map[string]*Change

// at returns the change to a name, which has no Ops if it is new.
func (all changes) at(dir *Node, name string) *Change {
	if all[dir] == nil {
		all[dir] = map[string]*Change{}
	}
	c := all[dir][name]
	if c == nil {
		c = &Change{Name: Name{dir, name}, Existed: true}
		all[dir][name] = c
	}
	return c
}

// readEventsLocked needs Tree.catchup.
func (t *Tree) readEventsLocked() (changed changes, overflow bool) {
	changed = changes{}
	order, moves := 0, map[uint32]*Change{}
	// A busy writer outside must not keep this loop from ending.
	for range 64 {
		n, _ := unix.Read(t.inotify, t.events)
		midMove := false
		t.mu.Lock()
		for rest := t.events[:max(n, 0)]; len(rest) > 0; {
			watch, mask := int32(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[4:])
			cookie := binary.NativeEndian.Uint32(rest[8:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
			name := bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00")
			rest = rest[end:]
			overflow = overflow || mask&unix.IN_Q_OVERFLOW != 0
			midMove = mask&unix.IN_MOVED_FROM != 0
			c := t.noteEventLocked(changed, t.watches.Get(watch), mask, name)
			if c == nil {
				continue
			}
			order++
			if c.order = order; midMove {
				moves[cookie] = c
			} else if source := moves[cookie]; source != nil {
				source.To = c.Name
			}
		}
		t.mu.Unlock()
		if n < len(t.events)-unix.SizeofInotifyEvent-unix.NAME_MAX-1 && (!midMove || !t.awaitEvent()) {
			break
		}
	}
	return changed, overflow
}

// awaitEvent reports whether an event comes within movePause.
func (t *Tree) awaitEvent() bool {
	n, err := unix.Poll([]unix.PollFd{{Fd: int32(t.inotify), Events: unix.POLLIN}}, movePause)
	return n > 0 || err == unix.EINTR
}

// noteEventLocked returns nil unless the event is about a name in a known directory.
func (t *Tree) noteEventLocked(changed changes, dir *Node, mask uint32, name []byte) (c *Change) {
	switch {
	case dir == nil:
	case mask&unix.IN_IGNORED != 0:
		// Deleted or unmounted. Its inode number may come back at the same name.
		t.watches.Delete(dir.dir.watch.Swap(0), dir)
		if path, _ := dir.first.pathLocked(); t.lower == nil || !t.lower.Owns(path) {
			t.retireLocked(dir)
		}
		t.staleNodeLocked(dir)
	case len(name) == 0:
		dir.ACLChanged()
		t.staleNodeLocked(dir)
	default:
		if c = changed.at(dir, string(name)); c.Ops == 0 {
			c.Existed, c.WasDir = mask&unix.IN_CREATE == 0, mask&unix.IN_ISDIR != 0
		}
		if c.Ops |= opsOf(mask); opsOf(mask)&Renaming != 0 {
			t.staleNodeLocked(dir)
		}
	}
	return c
}

// addEverything stands in for the events lost when the queue overflowed.
func (t *Tree) addEverything(changed changes) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for n := range t.nodes.All() {
		if n.dir != nil {
			changed.at(n, ".").Ops = Altered
			for name := range n.dir.children {
				changed.at(n, name)
			}
			n.ACLChanged()
			t.staleNodeLocked(n)
		}
	}
}
