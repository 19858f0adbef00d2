package workspace

import (
	"time"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/git/guard"
	"guardfs/internal/rules/protect"
	"guardfs/internal/versions"
)

// Origin is where a request comes from.
type Origin uint8

// The origins.
const (
	fromHandle  Origin = iota // the kernel, on an open file
	fromPath                  // the kernel, while it resolves a path
	fromOpen                  // likewise, for an open
	fromAccess                // access(2)
	FromSocket                // a command on the socket
	FromService               // the file service, whose caller may have no shell
	FromWhy                   // `guardfs why`
	FromDraft                 // guardfs itself: a draft that is being applied, or an undo
)

// repeats reports whether the kernel repeats the call after ESTALE.
func (o Origin) repeats() bool { return o == fromPath || o == fromOpen }

// onlyAsks reports whether the request only asks what the checks would say.
func (o Origin) onlyAsks() bool { return o == fromAccess || o == FromWhy || o == FromDraft }

// canWait reports whether the kernel holds no lock while the request waits.
func (o Origin) canWait() bool { return o == fromOpen || o == FromSocket || o == FromService }

// pathLock is how a request holds the workspace's paths.
type pathLock uint8

const (
	shared    pathLock = iota
	exclusive          // no other path is in use meanwhile
)

// Request is one operation in progress.
type Request struct {
	Caller
	tree.Attempt
	w        *Workspace
	now      gate.Time
	origin   Origin
	pathLock pathLock
	// standing is EditOnly once its change rests on a provisional read.
	standing versions.Standing
	// as, if set, is the history's session for a change that guardfs itself makes.
	as string
	// built and committed are for recorder.Author.
	built, committed bool
	// lands is set if it makes a held change in the real directory.
	lands bool
	// dry is set if a removal ends once it has been checked.
	dry bool
	// others have work in the file that was last ruled on, if that was asked.
	others []gate.Owner

	waited  time.Duration
	races   uint8 // how often something outside came between the check and the change
	notices []announcement
	warning string // a line for the caller that is no refusal
}

func now() gate.Time { return gate.Time(time.Now().UnixNano()) }

// anonymous returns a request by path that needs no rights.
func (w *Workspace) anonymous(thread int32) Request {
	return Request{Caller: Caller{Thread: thread}, w: w, origin: fromPath}
}

// changing returns a request that may change something. The caller holds no lock.
func (w *Workspace) changing(c Caller, from Origin) Request {
	r := Request{Caller: c, w: w, origin: from}
	if from.repeats() {
		w.meet(c, guard.Step{Changes: true})
	}
	if rules := r.checker().Rules; rules != nil && !w.held && rules.Outdated() {
		c.Rights.SetProtection(rules.Refreshed(protect.Workspace{Root: w.root, Tree: w.tree, Repos: w.repos, Mountpoint: w.mountpoint()}))
	}
	return r
}

// Actor returns the caller as the gate sees it.
func (r *Request) Actor() gate.Actor {
	actor := r.Caller.Actor(r.now)
	actor.EditOnly = r.standing == versions.EditOnly
	return actor
}

// actorAt is Actor with the part that it has in a git command, at a path.
func (r *Request) actorAt(path string) gate.Actor {
	actor := r.Actor()
	if r.Git != nil || r.Shelter != nil {
		actor.Git = r.w.git.Use(r.Caller, path)
	}
	return actor
}

// do runs step, an operation on n, until it has an answer (see tree.Do), and
// announces its refusals.
func (r *Request) do(n *Node, step func() error) error {
	err := r.w.tree.Do(&r.Attempt, func() error {
		r.now, r.notices = now(), nil
		err := step()
		// The history gives way, unless it is what refuses.
		if err == unix.ENOSPC && r.notices == nil && r.w.recorder.MayHoldRoom() {
			return r.makeRoom()
		}
		return err
	})
	if err == tree.ErrGone {
		return r.gone(n)
	}
	if err != nil {
		if text := r.w.backing.Explain(err); text != "" {
			r.warning = "guardfs: " + text
		}
	}
	r.announce()
	return err
}

func (r *Request) makeRoom() error {
	if !r.Try(tree.MakeRoom) {
		return unix.ENOSPC
	}
	return r.Later(func() { r.w.recorder.MakeRoom() })
}

// gone answers for a node that is no longer where it was.
func (r *Request) gone(n *Node) error {
	if _, same := r.w.tree.Retrying(r.Thread, n); same && !r.Tried(tree.RenumberCopy) || !r.origin.repeats() {
		return unix.ENOENT
	}
	return r.w.tree.RetryWithESTALE(r.Thread, n)
}

// withPathsLocked is do, with every path kept as it is during step.
func (r *Request) withPathsLocked(n *Node, step func() error) error {
	return r.do(n, func() error {
		if r.pathLock == exclusive {
			return r.w.tree.WithPathsExclusive(step)
		}
		r.w.tree.RLockPaths()
		defer r.w.tree.RUnlockPaths()
		return step()
	})
}

// inDir runs step in a directory, opened with flags.
func (r *Request) inDir(n *Node, flags int, step func(tree.Dir) error) error {
	return r.withPathsLocked(n, func() error {
		dir, err := r.w.tree.OpenDir(n, flags)
		if err != nil {
			return err
		}
		defer r.w.tree.CloseAfterReply(dir.FD)
		return step(dir)
	})
}
