package workspace

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/rules/classify"
)

// request is one operation in progress.
type request struct {
	Caller
	w   *Workspace
	now gate.Time
	// retried is set if the kernel repeats the operation after ESTALE.
	retried bool
	// dry is set if the request only asks what would happen.
	dry bool
	// opens is set for an open, during which the kernel holds no lock.
	opens bool
	// unseen is set if it changes a file on a provisional read, and learns nothing by that.
	unseen bool
	// served is set for the file service, whose caller may have no shell.
	served bool
	// landing is set while a draft's changes are judged.
	landing bool
	// exclusive is set if no other path may be in use meanwhile.
	exclusive bool
	// survey, if set, classifies the many files that it reports on.
	survey *classify.Classifier
	// target is that of a symlink that is being made.
	target string

	pause      func() // what to do, with no lock held, before trying again
	waited     time.Duration
	caughtUp   bool // with the watcher
	freed      bool // the space of removed files
	scanned    bool
	renumbered bool // a copy in a draft
	notices    []refusal
	warning    string // a line for the caller that is no refusal
}

// errLater makes do run request.pause and try again.
var errLater = errors.New("postponed")

func now() gate.Time { return gate.Time(time.Now().UnixNano()) }

// byPath returns a request that the kernel made while it resolved a path.
func (w *Workspace) byPath(c Caller) request { return request{Caller: c, w: w, retried: true} }

// anonymous returns a request that needs no rights.
func (w *Workspace) anonymous(thread int32) request { return w.byPath(Caller{Thread: thread}) }

func (r *request) actor() gate.Actor {
	actor := r.Actor(r.now)
	actor.Provisional = r.unseen
	return actor
}

func (r *request) later(pause func()) error {
	r.pause = pause
	return errLater
}

// do runs step, an operation on n, until it has an answer. Step changes
// nothing before it returns errLater or tree.ErrGone.
func (r *request) do(n *Node, step func() error) error {
	for {
		r.now, r.notices = now(), nil
		switch err := step(); {
		case err == errLater:
			r.pause()
		case err == tree.ErrGone && !r.caughtUp:
			r.caughtUp = true
			r.w.tree.CatchUp()
		case err == tree.ErrGone:
			return r.gone(n)
		case err == unix.ENOSPC && !r.freed && r.w.tree.AwaitFreed():
			r.freed = true
		default:
			if err != nil {
				r.explainDraft(err)
			}
			r.announce()
			return err
		}
	}
}

// withPathsLocked is do, with every path kept as it is during step.
func (r *request) withPathsLocked(n *Node, step func() error) error {
	return r.do(n, func() error {
		if r.exclusive {
			return r.w.tree.WithPathsExclusive(step)
		}
		r.w.tree.RLockPaths()
		defer r.w.tree.RUnlockPaths()
		return step()
	})
}

// inDir runs step in a directory, opened with flags.
func (r *request) inDir(n *Node, flags int, step func(tree.Dir) error) error {
	return r.withPathsLocked(n, func() error {
		dir, err := r.w.tree.OpenDir(n, flags)
		if err != nil {
			return err
		}
		defer r.w.closeSoon(dir.FD)
		return step(dir)
	})
}
