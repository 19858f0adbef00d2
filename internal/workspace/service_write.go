package workspace

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/refusal"
	"guardfs/internal/versions"
)

// A write is judged twice. The first time gives a quick refusal, and the content
// to edit. Then the new file is filled, with no name and no lock. The second
// time, the verdict and the rename are one step (service_commit.go).

// putAttempts is how often a write starts over because its file changed.
const putAttempts = 32

// errOvertaken means that the file is not what the write was prepared for.
var errOvertaken = errors.New("overtaken")

// Put is a write or an edit through the file service.
type Put struct {
	Path string
	// Content is the new content, unless there is an Edit.
	Content []byte
	Edit    *Replacement
	// Limit is the largest file that is edited, and that an edit may make.
	Limit int64
	// BeforeLimit is the largest old content that is wanted back.
	BeforeLimit int64

	// Versions, if not nil, are those that may be replaced. With them or with
	// MustBeNew, the caller's observations have no say.
	Versions             []gate.Token
	MustBeNew, MustExist bool
}

// Written is the result of a Put. Before is nil if it was not read.
type Written struct {
	api.Change
	Before, After []byte
}

// putting is a Put in progress.
type putting struct {
	Put
	Written
	ctx   context.Context
	token versions.Token // of the file that Before is from
	hash  gate.Hash
	fresh *freshFile
	// renamed is set once the kernel has something to be told.
	renamed bool
}

// Put replaces or creates a file atomically, unless ctx ends first. When it
// returns, processes on the mount see the result.
func (w *Workspace) Put(ctx context.Context, c Caller, q Put) (Written, error) {
	if strings.HasSuffix(q.Path, "/") {
		return Written{}, notRegular(q.Path)
	}
	turn := &w.service.turns[xxh3.HashString(q.Path)%uint64(len(w.service.turns))]
	turn.Lock()
	var p putting
	err, renamed := errOvertaken, false
	for attempt := 0; err == errOvertaken && attempt < putAttempts; attempt++ {
		p = putting{Put: q, ctx: ctx}
		err = w.attempt(c, &p)
		renamed = renamed || p.renamed
	}
	turn.Unlock()
	if renamed {
		w.tree.FlushInvalidations()
	}
	if err == errOvertaken {
		err = keepsChanging(q.Path)
	}
	return p.Written, refusal.Coded(q.Path, err)
}

func (w *Workspace) attempt(c Caller, p *putting) (err error) {
	r := w.byService(c)
	if err := r.atTarget(p, r.prepare); err != nil {
		return err
	}
	defer p.fresh.close()
	if p.After = p.Content; p.Edit != nil {
		if p.After, p.Replacements, err = p.Edit.apply(string(p.Change.Path), p.Before, p.Limit); err != nil {
			return err
		}
	}
	if err := p.fresh.fill(p.After); err != nil {
		return err
	}
	p.hash, r.pathLock = gate.Hash(xxh3.Hash128(p.After)), exclusive
	return r.atTarget(p, r.commit)
}

// target is where a write goes. The subject has a file if one is there.
type target struct {
	*place
	subject
}

// missing returns the names from the walker's directory down to the new file.
func (t *target) missing() string {
	if dir := t.Here().Path(); dir != "." {
		return t.path[len(dir)+1:]
	}
	return t.path
}

// atTarget runs step if the write is allowed.
func (r *request) atTarget(p *putting, step func(*putting, *target) error) error {
	return r.atPlace(p.Path, func(at *place) (err error) {
		t := &target{place: at}
		if at.entry == nil {
			err = r.mayIntroduce(p, t)
		} else if t.subject, err = r.w.files.LockEntry(at.entry); err == nil {
			defer r.w.files.Unlock(t.subject)
			err = r.mayUpdate(p, t)
		}
		if err != nil {
			return err
		}
		return step(p, t)
	})
}

// mayIntroduce judges making the file, and the directories above it.
func (r *request) mayIntroduce(p *putting, t *target) error {
	err := r.permit(&intent{op: opAdd, path: t.path, kind: unix.S_IFREG, below: t.Here().Path(), condition: func() (bool, error) {
		if p.Versions != nil || p.MustExist {
			return true, r.insist(refusal.At(gate.StaleVersion, t.path, "no longer exists. Check that it should, then create it."))
		}
		return p.MustBeNew, nil
	}})
	if err == unix.EEXIST {
		return errOvertaken
	} else if err == nil && p.Edit != nil && !p.MustBeNew {
		return refusal.At(gate.NotFound, t.path, "does not exist. Check the path, or write the file to create it.")
	}
	return err
}

// mayUpdate judges replacing the file, under each name that it has in the workspace.
func (r *request) mayUpdate(p *putting, t *target) (err error) {
	if err := r.mayRead(t.subject, p.Path); err != nil {
		return err
	}
	if t.Paths, err = r.everyName(t.Stat, t.Paths); err != nil {
		return err
	}
	return r.permit(&intent{op: opReplace, subject: t.subject, condition: func() (bool, error) {
		return p.MustBeNew || p.Versions != nil, r.meetsConditions(p, t)
	}})
}

// meetsConditions applies the file's permissions, and what the caller has asked for.
func (r *request) meetsConditions(p *putting, t *target) error {
	// A rename would get past the file's own permissions.
	if err := unix.Faccessat(unix.AT_FDCWD, containment.ProcPath(t.FD), unix.W_OK, unix.AT_EACCESS); err != nil {
		return err
	}
	s := t.subject
	switch {
	case p.MustBeNew:
		return r.insist(refusal.At(gate.NotObserved, t.path, "exists already. Read it first, then replace it."))
	case p.Versions == nil:
		return nil
	case r.mustWait(s):
		return r.waitFor(s)
	case s.Partial != nil && s.Partial.Session != r.actor().Session:
		return r.insist(r.explain(s, gate.Verdict{Code: gate.StaleVersion, Reason: gate.Unfinished}))
	}
	if s.Verify(); !slices.Contains(p.Versions, s.Token.Text()) {
		return r.insist(refusal.At(gate.StaleVersion, t.path,
			"is not at the version that you named: it was last changed "+r.wording().ByWhom(s.Version)+". Read it again, then retry."))
	}
	return nil
}

// insist refuses for want of the caller's own condition, in every gate mode.
func (r *request) insist(e *api.Error) error {
	r.notices = append(r.notices, announcement{e, api.Refused})
	return e
}

// prepare reads what is needed of the old file, and opens the new one.
func (r *request) prepare(p *putting, t *target) (err error) {
	r.notices = nil // a warning is given when the change is made
	p.Change.Path = api.Path(t.path)
	if t.File == nil {
		dir := t.Here().AsDir()
		p.Operation = api.Create
		p.fresh, err = r.w.newFile(dir, dir.Mask(0o666, r.Umask()))
		return err
	}
	switch {
	case p.Edit != nil && t.Stat.Size > p.Limit:
		err = tooLarge(t.subject, p.Limit)
	case p.Edit != nil:
		p.Before, err = r.loadText(t.subject)
	case t.Stat.Size <= p.BeforeLimit:
		p.Before, err = r.load(t.subject)
	}
	if err == nil {
		p.Operation, p.token = api.Update, t.Token
		p.fresh, err = r.w.newFile(t.entry.Dir, 0o600)
	}
	return err
}
