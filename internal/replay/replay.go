package replay

import (
	"context"
	"crypto/rand"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"

	"guardfs/internal/disk/replace"
	"guardfs/internal/disk/tree"
)

// restartPause is the least time between two replayers that fail to start.
const restartPause = time.Second

// Mount is what a Replayer needs of its mount.
type Mount struct {
	Point       string
	DropEntries func([]tree.Name)
	// Unused, if set, reports that nobody can be watching.
	Unused func() bool
}

// Replayer is the daemon's end. The process starts when it is first needed.
type Replayer struct {
	tree     *tree.Tree
	mount    Mount
	offstage string // the name of Offstage in the root
	queue    queue
	call     atomic.Pointer[Call]

	wake, done chan struct{}
	open       context.Context // ends with Close
	cancel     context.CancelFunc

	// These are the goroutine's alone.
	process *process
	failed  time.Time
}

// Start returns a Replayer for the mount of a tree.
func Start(t *tree.Tree, m Mount) *Replayer {
	r := &Replayer{tree: t, mount: m, offstage: replace.TempPrefix + rand.Text(), wake: make(chan struct{}, 1), done: make(chan struct{})}
	r.open, r.cancel = context.WithCancel(context.Background())
	go r.work()
	return r
}

// Replay queues changes. It never waits for the mount.
func (r *Replayer) Replay(changes []tree.Change) {
	r.queue.add(changes)
	r.signal()
}

func (r *Replayer) signal() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Call returns the call in progress, or nil.
func (r *Replayer) Call() *Call { return r.call.Load() }

// Close drops what is queued, and kills the process, whatever that is waiting for.
func (r *Replayer) Close() {
	r.cancel()
	r.signal()
	<-r.done
}

func (r *Replayer) work() {
	defer close(r.done)
	for r.open.Err() == nil {
		if c := r.queue.next(); c == nil {
			<-r.wake
		} else if r.mount.Unused == nil || !r.mount.Unused() {
			r.replay(c, offstage)
		}
	}
	if r.process != nil {
		r.process.reap()
	}
}

// replay goes by what is at the name now, so the last event is true however late it
// comes. It reports whether it has replayed a move from source.
func (r *Replayer) replay(c *tree.Change, source place) (moved bool) {
	renamed := c.Ops&tree.Renaming != 0
	for _, old := range c.Old {
		if !old.IsDir() {
			r.do(&Call{Op: Remove, from: offstage, Old: old}) // for watchers of the file itself
		}
	}
	dirPath, kind, err := r.tree.Locate(c.Name)
	if err != nil {
		return false
	}
	at, isDir := place{c.Name, dirPath}, kind == unix.S_IFDIR
	if kind == 0 {
		if renamed && c.Existed {
			r.leave(c, at)
		}
		return false
	}
	ops := c.Ops
	if renamed {
		arrival := &Call{Op: Rename, from: source, to: at, IsDir: isDir}
		if ops&tree.MovedIn == 0 {
			arrival = &Call{Op: Create, to: at, IsDir: isDir}
			ops |= tree.Written
		}
		if c.Existed && arrival.Op == Create || oldDir(c) != nil {
			r.remove(c, at)
		}
		moved = r.do(arrival) && arrival.Op == Rename
		// Whoever has found it already may be watching it, or holds it against the arrival.
		if known, _ := r.tree.Use(c.Name); known && isDir {
			ops |= tree.Altered
		} else if known {
			ops |= tree.Written
		}
	}
	if ops&tree.Altered != 0 {
		r.do(&Call{Op: Alter, to: at, IsDir: isDir})
	}
	if ops&tree.Written != 0 && kind == unix.S_IFREG {
		r.do(&Call{Op: Write, to: at})
	}
	return moved
}

// leave replays the end of a name: as a rename, if the other end is waiting too.
func (r *Replayer) leave(c *tree.Change, at place) {
	if target := r.queue.take(c.To); target == nil || !r.replay(target, at) {
		r.remove(c, at)
	}
	// A directory that was made meanwhile may have been detached. Any lookup mends that.
	if _, held := r.tree.Use(c.Name); held {
		r.do(&Call{Op: Alter, to: at})
	}
}

func (r *Replayer) remove(c *tree.Change, at place) {
	old := oldDir(c)
	r.do(&Call{Op: Remove, from: at, IsDir: c.WasDir || old != nil, Old: old})
}

// oldDir returns the first directory that has lost the name, or nil.
func oldDir(c *tree.Change) *tree.Node {
	if i := slices.IndexFunc(c.Old, (*tree.Node).IsDir); i >= 0 {
		return c.Old[i]
	}
	return nil
}

// do has the process make a call, and reports whether it succeeded. One that fails has
// met a newer change, which is heard in its turn.
func (r *Replayer) do(c *Call) bool {
	// A process that was killed shows only when it is next asked.
	for range 2 {
		if c.r = r; !r.ready() || c.fromIsHeld() {
			break
		}
		c.Thread = uint32(r.process.cmd.Process.Pid)
		r.call.Store(c)
		if c.from.Dir != nil {
			r.mount.DropEntries([]tree.Name{c.from.Name})
		}
		ok, err := r.process.ask(request{
			Op: c.Op, IsDir: c.IsDir, Point: r.mount.Point, Offstage: r.offstage, From: r.path(c.from), To: r.path(c.to),
		})
		if err == nil {
			r.call.Store(nil)
			return ok
		}
		// A request that came after the call was cleared would be carried out.
		r.process.kill()
		r.call.Store(nil)
		r.process.reap()
		if r.process = nil; r.open.Err() == nil {
			logrus.WithError(err).Warn("the replayer exited")
		}
	}
	return false
}

func (r *Replayer) path(p place) path {
	if p == offstage {
		return path{Dir: ".", Name: r.offstage + "/" + p.Name.Name}
	}
	return path{Dir: p.dirPath, Name: p.Name.Name}
}

func (r *Replayer) ready() bool {
	if r.open.Err() != nil {
		return false
	}
	if r.process == nil && time.Since(r.failed) > restartPause {
		var err error
		if r.process, err = startProcess(r.open); err != nil {
			r.failed = time.Now()
			logrus.WithError(err).Warn("no replayer: file watchers miss changes made outside")
		}
	}
	return r.process != nil
}
