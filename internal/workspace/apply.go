package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/replace"
	"guardfs/internal/disk/tree"
	"guardfs/internal/versions"
)

// Batch is a list of changes. Changes that are Joined make one step.
type Batch struct {
	// As is the history's session for changes that guardfs makes. Sessions see those
	// as made outside, and they are on the disk when Apply returns. With "" they are
	// the caller's own writes.
	As      string
	Changes []replace.Change

	// Check, if set, comes before the first change and After after the last, each
	// within that change's step. Check may be repeated, and may renew what the changes
	// are to find. After can have the changes put on the disk first.
	Check func(*Request) error
	After func(sync func() error) error
	// Placed, if set, is given each file of the caller's own once it has its version.
	Placed func(versions.Locked)
	// Joining, if set, comes before each step of several changes, and its result after it.
	Joining func() (func(), error)
	// Report, if set, is told what became of each change, and the rest goes on after
	// a failure. Without it, the first failure ends the batch.
	Report func(*replace.Change, error) error
}

// ChangeError is the failure of one change. Those before it have been made.
type ChangeError struct {
	Path string
	Err  error
	// first is set if it is the first of its step, which can then start again.
	first bool
}

func (e *ChangeError) Error() string {
	return fmt.Sprintf("%s could not be changed: %v", api.Path(e.Path), api.Cause(e.Err))
}

func (e *ChangeError) Unwrap() error { return e.Err }

// applier is a batch in progress.
type applier struct {
	*Request
	Batch
	// window has the staged files of the changes from windowStart on.
	window      []replace.Staged
	windowStart int
	// placed has the files that have been put in place, by path.
	placed map[string]filestate.State
	// failed has the paths below which later changes would miss their mark.
	failed map[string]error
	dirs   map[string]struct{} // those that were changed
	// dir is the directory that was last opened, while the paths are locked.
	dir     replace.At
	version *gate.Version // of the caller's own file
}

// Apply is the one way to replace files. It stages and syncs the new contents,
// locks, checks again what is there, keeps it, and renames. It stops between
// two steps once ctx ends.
func (w *Workspace) Apply(ctx context.Context, c Caller, batch Batch) (err error) {
	from := FromService
	if batch.As != "" {
		from = FromDraft
	}
	a := &applier{Request: w.Begin(c, from), Batch: batch, placed: map[string]filestate.State{}, failed: map[string]error{}, dirs: map[string]struct{}{}}
	a.pathLock, a.as = exclusive, batch.As
	defer func() {
		for _, staged := range a.window {
			staged.Close()
		}
		err = cmp.Or(err, a.publish())
	}()
	for start := 0; start < len(batch.Changes); {
		end := start + 1
		for end < len(batch.Changes) && batch.Changes[end-1].Joined {
			end++
		}
		if err := a.step(ctx, start, end); err != nil {
			return err
		}
		start = end
	}
	return nil
}

// publish makes the changes known to the kernel, and to the disk.
func (a *applier) publish() error {
	if len(a.dirs) == 0 {
		return nil
	} else if a.As == "" {
		a.w.tree.FlushInvalidations()
		return nil
	}
	a.w.tree.SyncKernel()
	return a.sync()
}

func (a *applier) sync() error {
	err := replace.SyncDirs(a.w.root, slices.Collect(maps.Keys(a.dirs)))
	if store, _ := a.w.recorder.Store(); store != nil { // a draft has none
		err = errors.Join(err, store.Sync())
	}
	if err != nil {
		return &ChangeError{Path: ".", Err: err}
	}
	return nil
}

// stage has the content of a change, and of some after it, on the disk.
func (a *applier) stage(ctx context.Context, i int) {
	if i >= a.windowStart+len(a.window) {
		for _, staged := range a.window {
			staged.Close()
		}
		a.window, a.windowStart = a.w.stage.Prepare(ctx, a.w.root, a.Changes[i:]), i
	}
}

// step makes the changes from start up to end, with no other path in use.
func (a *applier) step(ctx context.Context, start, end int) error {
	if a.stage(ctx, start); ctx.Err() != nil {
		return ctx.Err()
	}
	if a.Report != nil {
		ctx = context.WithoutCancel(ctx)
	} else if i := slices.IndexFunc(a.window, func(s replace.Staged) bool { return s.Err != nil }); i >= 0 {
		return &ChangeError{Path: a.Changes[a.windowStart+i].Path, Err: a.window[i].Err}
	}
	joined := func() {}
	if a.Joining != nil && end-start > 1 {
		var err error
		if joined, err = a.Joining(); err != nil {
			return err
		}
	}
	var failure *ChangeError
	a.waited = 0
	err := a.WithPathsLocked(func() error {
		if failure = nil; a.Check != nil && start == 0 {
			if err := a.Check(a.Request); err != nil {
				return err
			}
		}
		defer a.closeDir()
		switch failure = a.makeAll(ctx, start, end); {
		case failure == nil && a.After != nil && end == len(a.Changes):
			return a.After(a.sync)
		case failure != nil && failure.first && (failure.Err == tree.ErrLater || failure.Err == unix.ENOSPC):
			return failure.Err // the wait, or the making of room, holds no lock
		}
		return nil
	})
	joined()
	if err != nil && failure == nil {
		return err
	} else if a.Report == nil && failure != nil {
		return failure
	}
	return a.report(a.Changes[start:end], failure)
}

// makeAll makes a step's changes. After a failure it takes back what moved, and the directories.
func (a *applier) makeAll(ctx context.Context, start, end int) *ChangeError {
	for i := start; i < end; i++ {
		c := &a.Changes[i]
		a.stage(ctx, i)
		staged := &a.window[i-a.windowStart]
		err := cmp.Or(ctx.Err(), a.blocked(c), staged.Err)
		if err == nil {
			err = a.make(c, staged.File, i == start)
		}
		if err == nil || err == unix.ENOTEMPTY && c.IfEmpty {
			staged.Close()
			*staged = replace.Staged{}
			continue
		}
		for _, made := range slices.Backward(a.Changes[start:i]) {
			if back, ok := made.Inverse(); !ok || a.make(&back, nil, false) != nil {
				break
			}
		}
		return &ChangeError{c.Path, err, i == start}
	}
	return nil
}

// blocked returns the failure of an earlier change that this one builds on.
func (a *applier) blocked(c *replace.Change) error {
	for _, file := range [...]string{c.Path, c.From} {
		for ; len(a.failed) > 0 && file != "" && file != "."; file = path.Dir(file) {
			if err := a.failed[file]; err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *applier) report(step []replace.Change, failure *ChangeError) error {
	for i := 0; i < len(step) && a.Report != nil; i++ {
		c, outcome := &step[i], error(nil)
		if failure != nil {
			if outcome = failure.Err; outcome == unix.ENOTEMPTY && len(step) > 1 {
				outcome = replace.ErrChanged
			}
			if c.From != "" || c.Want.IsDir() {
				a.failed[c.Path], a.failed[c.From] = outcome, outcome
			}
		}
		if err := a.Report(c, outcome); err != nil {
			return err
		}
	}
	return nil
}
