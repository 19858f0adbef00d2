package workspace

import (
	"time"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/rules/classify"
	"guardfs/internal/rules/protect"
	"guardfs/internal/versions"
)

// origin is where a request comes from.
type origin uint8

const (
	fromHandle  origin = iota // the kernel, on an open file
	fromPath                  // the kernel, while it resolves a path
	fromOpen                  // likewise, for an open
	fromAccess                // access(2)
	fromSocket                // a command on the socket
	fromService               // the file service, whose caller may have no shell
	fromWhy                   // `guardfs why`
	fromDraft                 // a draft that is being applied
)

// repeats reports whether the kernel repeats the call after ESTALE.
func (o origin) repeats() bool { return o == fromPath || o == fromOpen || o == fromDraft }

// onlyAsks reports whether the request only asks what the checks would say.
func (o origin) onlyAsks() bool { return o == fromAccess || o == fromWhy || o == fromDraft }

// canWait reports whether the kernel holds no lock while the request waits.
func (o origin) canWait() bool { return o == fromOpen || o == fromSocket || o == fromService }

// pathLock is how a request holds the workspace's paths.
type pathLock uint8

const (
	shared    pathLock = iota
	exclusive          // no other path is in use meanwhile
)

// request is one operation in progress.
type request struct {
	Caller
	tree.Attempt
	w        *Workspace
	now      gate.Time
	origin   origin
	pathLock pathLock
	// standing is EditOnly once its change rests on a provisional read.
	standing versions.Standing
	// survey, if set, classifies the many files that it reports on.
	survey *classify.Classifier

	waited  time.Duration
	notices []announcement
	warning string // a line for the caller that is no refusal
}

func now() gate.Time { return gate.Time(time.Now().UnixNano()) }

// anonymous returns a request by path that needs no rights.
func (w *Workspace) anonymous(thread int32) request {
	return request{Caller: Caller{Thread: thread}, w: w, origin: fromPath}
}

// changing returns a request that may change something. The caller holds no lock.
func (w *Workspace) changing(c Caller, from origin) request {
	r := request{Caller: c, w: w, origin: from}
	if rules := r.checker().Rules; rules != nil && rules.Outdated() {
		c.Rights.SetProtection(rules.Refreshed(protect.Workspace{Root: w.root, Tree: w.tree, Repos: w.repos, Mountpoint: w.mountpoint()}))
	}
	return r
}

// bySocket returns a request that names a path, and that no kernel repeats.
func (w *Workspace) bySocket(c Caller, from origin) request {
	c.Thread = 0
	return w.changing(c, from)
}

func (r *request) actor() gate.Actor {
	actor := r.Actor(r.now)
	actor.Provisional = r.standing == versions.EditOnly
	return actor
}

// do runs step, an operation on n, until it has an answer (see tree.Do), and
// announces its refusals.
func (r *request) do(n *Node, step func() error) error {
	err := r.w.tree.Do(&r.Attempt, func() error {
		r.now, r.notices = now(), nil
		return step()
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

// gone answers for a node that is no longer where it was.
func (r *request) gone(n *Node) error {
	if _, same := r.w.tree.Retrying(r.Thread, n); same && !r.Tried(tree.RenumberCopy) || !r.origin.repeats() {
		return unix.ENOENT
	}
	return r.w.tree.RetryWithESTALE(r.Thread, n)
}

// withPathsLocked is do, with every path kept as it is during step.
func (r *request) withPathsLocked(n *Node, step func() error) error {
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
func (r *request) inDir(n *Node, flags int, step func(tree.Dir) error) error {
	return r.withPathsLocked(n, func() error {
		dir, err := r.w.tree.OpenDir(n, flags)
		if err != nil {
			return err
		}
		defer r.w.tree.CloseAfterReply(dir.FD)
		return step(dir)
	})
}

// atPath runs step on what path leads to, locked if it is a regular file.
func (r *request) atPath(path string, step func(subject) error) error {
	return r.withPathsLocked(nil, func() error {
		walk := r.w.tree.Walker()
		defer walk.Close()
		entry, err := walk.Resolve(path)
		if err != nil {
			return err
		}
		s, err := r.w.files.LockEntry(entry)
		if err != nil {
			return err
		}
		defer r.w.files.Unlock(s)
		return step(s)
	})
}
