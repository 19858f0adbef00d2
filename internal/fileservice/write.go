package fileservice

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/replace"
	"guardfs/internal/refusal"
	"guardfs/internal/rules/protect"
	"guardfs/internal/versions"
	"guardfs/internal/workspace"
)

// A write is judged twice. The first time gives a quick refusal, and the content
// to edit. Then the new file is filled and synced, with no name and no lock. The
// second time, the verdict and the rename are one step of Workspace.Apply.

// putAttempts is how often a write starts over because its file changed.
const putAttempts = 32

// errOvertaken means that the file is not what the write was prepared for.
var errOvertaken = errors.New("overtaken")

// Put is a write or an edit.
type Put struct {
	Path string
	// Content gives the new content, unless there is an Edit.
	Content io.Reader
	Edit    *Replacement
	// Limit is the largest file that is edited, and that an edit may make.
	Limit int64
	// ShowLimit is the largest content, old or new, that is wanted back.
	ShowLimit int64

	// Versions, if not nil, are those that may be replaced. With them or with
	// MustBeNew, the caller's observations have no say.
	Versions             []gate.Token
	MustBeNew, MustExist bool
}

// Written is the result of a Put. A content that was not read is nil.
type Written struct {
	api.Change
	Before, After []byte
}

// putting is a Put in progress.
type putting struct {
	Put
	Written
	sv     *Service
	caller Caller
	memory reservation
	body   body
	// token is that of the file that Before is from.
	token   versions.Token
	changes []replace.Change
	file    *replace.File
	// old is the file that is replaced. It stays known from the verdict to the change.
	old *versions.File
}

// Put replaces or creates a file atomically, unless ctx ends first, and passes the
// result to done. By then processes on the mount see it.
func (sv *Service) Put(ctx context.Context, c Caller, q Put, done func(Written) error) error {
	if strings.HasSuffix(q.Path, "/") {
		return notRegular(q.Path)
	}
	err := sv.replacing(c, q.Path, func(sv *Service, file string) error {
		q.Path = file
		return sv.put(ctx, c, q, func(written Written) error {
			written.Held = sv.views == nil
			return done(written)
		})
	})
	return refusal.Coded(q.Path, protect.Final(err))
}

func (sv *Service) put(ctx context.Context, c Caller, q Put, done func(Written) error) error {
	p := &putting{Put: q, sv: sv, caller: c, memory: reservation{ctx: ctx}}
	defer p.close()
	err := p.receive()
	if err == nil {
		turn := &sv.turns[xxh3.HashString(q.Path)%uint64(len(sv.turns))]
		turn.Lock()
		err = errOvertaken
		for attempt := 0; err == errOvertaken && attempt < putAttempts; attempt++ {
			err = p.attempt(ctx)
		}
		turn.Unlock()
	}
	// While the answer is sent, the file must not look open for writing.
	switch p.closeFiles(); {
	case err == nil:
		return done(p.Written)
	case err == errOvertaken:
		return keepsChanging(q.Path)
	case err == ctx.Err():
		return refusal.At(gate.Aborted, q.Path, "was left as it is, because the request was cancelled. Send it again.")
	}
	return err
}

func (p *putting) close() {
	p.Before, p.After, p.body.head = nil, nil, nil
	p.memory.release()
	p.closeFiles()
}

func (p *putting) closeFiles() {
	if p.dropFile(); p.body.spool != nil {
		p.body.spool.Close()
		p.body.spool = nil
	}
}

func (p *putting) dropFile() {
	if p.file != nil && p.file != p.body.spool {
		p.file.Close()
	}
	p.file = nil
}

func (p *putting) attempt(ctx context.Context) (err error) {
	r := begin(p.sv.w, p.caller, workspace.FromService)
	p.dropFile()
	if err := r.WithPathsLocked(func() error { return r.atTarget(p, r.prepare) }); err != nil {
		return err
	}
	if err := p.fill(); err != nil {
		return err
	}
	err = p.sv.w.Apply(ctx, p.caller, workspace.Batch{Changes: p.changes, Placed: p.placed, Check: func(locked *workspace.Request) error {
		r := request{Request: locked, w: p.sv.w}
		p.releaseOld()
		return r.atTarget(p, r.confirm)
	}})
	p.releaseOld()
	failed, ok := errors.AsType[*workspace.ChangeError](err)
	switch {
	case !ok:
		return err
	case p.Version != "":
		return refusal.At(gate.IOError, string(p.Change.Path), "was written, but not its hard link "+api.Path(failed.Path).String()+". Read both, and link them again.")
	case failed.Err == replace.ErrChanged || failed.Err == replace.ErrOpen:
		return errOvertaken
	}
	return failed.Err
}

func (p *putting) releaseOld() {
	if p.old != nil {
		p.sv.release(p.old)
		p.old = nil
	}
}

func (p *putting) placed(s versions.Locked) {
	p.sv.remember(s.File)
	if p.Version, p.Size = s.Token.Text(), s.Stat.Size; p.After != nil {
		p.sv.w.Seen().KeepBytes(s, p.After)
	} else {
		p.sv.w.Seen().Keep(s, p.caller)
	}
}

// target is where a write goes. It has a File if one is there.
type target struct {
	*place
	versions.Locked
}

// atTarget runs step if the write is allowed. The paths are locked.
func (r request) atTarget(p *putting, step func(*putting, target) error) error {
	return r.resolve(p.Path, func(at *place) error {
		if at.entry == nil {
			t := target{at, versions.Locked{Paths: []string{at.path}}}
			if err := r.mayCreate(p, t); err != nil {
				return err
			}
			return step(p, t)
		}
		return r.withEntry(at.entry, func(s versions.Locked) (err error) {
			if err := r.mayRead(s, p.Path); err != nil {
				return err
			}
			if s.Paths, err = r.everyName(at.entry.Node.File(), s.Stat, s.Paths); err != nil {
				return err
			}
			if err := r.MayReplace(s, func() (bool, error) { return p.MustBeNew || p.Versions != nil, r.meetsConditions(p, s) }); err != nil {
				return err
			}
			return step(p, target{at, s})
		})
	})
}

// mayCreate judges making the file, and the directories above it.
func (r request) mayCreate(p *putting, t target) error {
	err := r.MayCreate(t.path, t.Here().Path(), func() (bool, error) {
		if p.Versions != nil || p.MustExist {
			return true, r.Insist(refusal.At(gate.StaleVersion, t.path, "no longer exists. Check that it should, then create it."))
		}
		return p.MustBeNew, nil
	})
	if err == unix.EEXIST {
		return errOvertaken
	} else if err == nil && p.Edit != nil && !p.MustBeNew {
		return refusal.At(gate.NotFound, t.path, "does not exist. Check the path, or write the file to create it.")
	}
	return err
}

// meetsConditions applies the file's permissions, and what the caller has asked for.
func (r request) meetsConditions(p *putting, s versions.Locked) error {
	// A rename would get past the file's own permissions.
	if err := unix.Faccessat(unix.AT_FDCWD, containment.ProcPath(s.FD), unix.W_OK, unix.AT_EACCESS); err != nil {
		return err
	}
	if p.MustBeNew {
		return r.Insist(refusal.At(gate.NotObserved, s.Paths[0], "exists already. Read it first, then replace it."))
	} else if p.Versions == nil {
		return nil
	}
	if err := r.AwaitWriter(s); err != nil {
		return err
	} else if s.Partial != nil && s.Partial.Session != r.Actor().Session {
		return r.Insist(r.Unfinished(s))
	}
	if s.Verify(); !slices.Contains(p.Versions, s.Token.Text()) {
		return r.Insist(refusal.At(gate.StaleVersion, s.Paths[0],
			"is not at the version that you named: it was last changed "+r.ByWhom(s.Version)+". Read it again, then retry."))
	}
	return nil
}

// prepare reads what is needed of the old file, opens the new one, and lists the changes.
func (r request) prepare(p *putting, t target) (err error) {
	r.Withdraw() // a warning is given when the change is made
	p.Change.Path, p.Operation, p.Before = api.Path(t.path), api.Create, nil
	var oldSize int64
	if t.File != nil {
		if p.Operation, p.token = api.Update, t.Token; p.Edit != nil && t.Stat.Size > p.Limit {
			return tooLarge(t.Locked, p.Limit)
		} else if p.Edit != nil || t.Stat.Size <= p.ShowLimit {
			oldSize = t.Stat.Size
		}
	}
	if err := p.memory.cover(r, oldSize+p.body.wanted(p, oldSize)); err != nil {
		return err
	}
	switch {
	case t.File == nil:
	case p.Edit != nil:
		p.Before, err = r.loadText(t.Locked)
	case t.Stat.Size <= p.ShowLimit:
		p.Before, err = r.load(t.Locked)
	}
	if err != nil {
		return err
	}
	if p.file = p.body.spool; p.file == nil || p.body.meantFor != t.identity() {
		if p.file, err = r.create(t); err != nil {
			return err
		}
	}
	p.changes = r.changes(p, t)
	return nil
}

// changes makes the missing directories, and puts the new file at each of the old
// one's names, so that hard links in the workspace stay one file. One outside it
// keeps the old content.
func (r request) changes(p *putting, t target) (changes []replace.Change) {
	if t.File == nil {
		dir := t.Here().AsDir()
		want := filestate.State{Mode: unix.S_IFDIR | dir.Mask(0o777, r.Umask())}
		for end := len(dir.Join("")); end < len(t.path); end++ {
			if t.path[end] == '/' {
				changes = append(changes, replace.Change{Path: t.path[:end], Want: want, Plain: true, Joined: true})
			}
		}
	}
	for i, name := range t.Paths {
		c := replace.Change{Path: name, Want: filestate.State{Mode: unix.S_IFREG}, Plain: true, Joined: true, LinkTo: t.path}
		if i == 0 {
			c.LinkTo, c.Content = "", func(func() (*replace.File, error)) (*replace.File, error) { return p.file, nil }
		}
		changes = append(changes, c)
	}
	return changes
}

// confirm is the second judgement. No other path is in use until the changes are made.
func (r request) confirm(p *putting, t target) error {
	fresh := r.changes(p, t)
	if (t.File == nil) != (p.Operation == api.Create) || p.Before != nil && t.Token != p.token ||
		!slices.EqualFunc(fresh, p.changes, func(a, b replace.Change) bool { return a.Path == b.Path }) {
		r.Withdraw()
		return errOvertaken
	}
	if err := r.MayFill(t.Locked, p.body.head); err != nil || t.File == nil {
		return err
	}
	if p.old = r.w.Files().Acquire(t.ID); p.Versions != nil {
		r.ObserveForAll(t.Locked) // naming the version is as good as reading it
	}
	for i := range p.changes {
		if p.changes[i].Found = filestate.Of(t.FD, t.Stat); len(t.Paths) > 1 {
			p.changes[i].Found.Ctime = 0
		}
	}
	return resemble(p.file.FD(), t.Locked)
}
