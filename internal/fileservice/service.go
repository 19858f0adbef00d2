package fileservice

import (
	"errors"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/tree"
	"guardfs/internal/held/view"
	"guardfs/internal/refusal"
	"guardfs/internal/rules/classify"
	"guardfs/internal/rules/policy"
	"guardfs/internal/versions"
	"guardfs/internal/workspace"
)

// Caller is the process behind a request.
type Caller = workspace.Caller

// Service serves one workspace.
type Service struct {
	w *workspace.Workspace
	// views is nil in the service of held files. Held has those services, by their workspace.
	views *view.Views
	held  sync.Map
	// turns makes writes to one path queue, where they would race and repeat.
	turns [64]sync.Mutex

	mu sync.Mutex // guards the rest
	// written holds the latest files that it wrote. The kernel may not know them,
	// and they would be forgotten, author and all, with their writer's session.
	written [1024]*versions.File
	next    int
}

// New returns the service of a workspace.
func New(views *view.Views) *Service { return &Service{w: views.Real(), views: views} }

// Terms say on whose behalf a request is made. Each may be empty.
type Terms struct {
	Session, Scope string
	Mode           containment.Mode
	// Private is set if the daemon has no plain mount, whose policy would apply.
	Private bool
}

// Serve runs work as a client of the file service.
func (sv *Service) Serve(c Caller, terms Terms, work func(Caller) error) error {
	if c.Run == nil && c.Confined() {
		return api.Errorf(gate.SandboxDenied, "the caller's run is over, or it is inside another sandbox. Start it with guardfs run.")
	}
	as, err := sv.w.As(c, terms.Session)
	if err != nil {
		return err
	}
	defer as.Done()
	sessions := sv.w.SessionTable()
	if terms.Private {
		endowed, err := sessions.Endow(as, func() (policy.Policy, error) { return policy.Load(policy.Sources{Workspace: sv.w.Dir()}) })
		if err != nil {
			return api.Errorf(gate.IOError, "the policy cannot be loaded: %v. Correct it, then retry.", err)
		} else if endowed {
			return sv.Serve(c, terms, work)
		}
	}
	client, err := sessions.Scoped(as, terms.Scope, terms.Mode)
	if err != nil {
		return err
	}
	defer client.Done()
	return unprivileged(sv.w, c, func() error { return work(client) })
}

// unprivileged runs work with no more leave than the caller has on the mount.
func unprivileged(w *workspace.Workspace, c Caller, work func() error) error {
	if !w.HeldToModes(c) {
		return work()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var all [2]unix.CapUserData
	if err := unix.Capget(&header, &all[0]); err != nil {
		return err
	}
	none := all
	none[0].Effective, none[1].Effective = 0, 0
	if err := unix.Capset(&header, &none[0]); err != nil {
		return err
	}
	defer func() { _ = unix.Capset(&header, &all[0]) }() // they are still permitted
	return work()
}

// DropScope forgets one of the session's scopes, and reports whether it had it.
func (sv *Service) DropScope(c Caller, scope string) bool {
	return sv.w.SessionTable().DropScope(c.Session, scope)
}

// remember keeps a file known until many others have been written.
func (sv *Service) remember(f *versions.File) {
	sv.mu.Lock()
	oldest := sv.written[sv.next]
	sv.written[sv.next], sv.next = sv.w.Files().Acquire(f.ID), (sv.next+1)%len(sv.written)
	sv.mu.Unlock()
	if oldest != nil {
		sv.release(oldest)
	}
}

// release ends the table's Acquire, for a file that the kernel may not know.
func (sv *Service) release(f *versions.File) {
	sv.w.Files().Release(f)
	sv.w.Files().Forgotten(f.ID)
}

// request is one request to the service.
type request struct {
	*workspace.Request
	w *workspace.Workspace
	// survey, if set, classifies the many files that it reports on.
	survey *classify.Classifier
}

func begin(w *workspace.Workspace, c Caller, from workspace.Origin) request {
	return request{Request: w.Begin(c, from), w: w}
}

// place is where a path leads: to an entry, or to names that are missing below
// the walker's directory.
type place struct {
	tree.Walker
	entry *tree.Entry
	path  string
}

// atPlace runs step on where a path leads. Nothing is locked, nor need be there.
func (r request) atPlace(target string, step func(*place) error) error {
	return r.WithPathsLocked(func() error { return r.resolve(target, step) })
}

// resolve is atPlace for one who has locked the paths.
func (r request) resolve(target string, step func(*place) error) error {
	// What follows a missing name is cleaned as text, and ".." there may lead
	// back to names that exist. So it is resolved again, until it stays.
	for range tree.MaxSymlinks {
		at := place{Walker: r.w.Tree().Walker()}
		var err error
		at.entry, err = at.Resolve(target)
		switch missing, isAbsent := errors.AsType[tree.Absent](err); {
		case isAbsent && missing.Path != target:
			at.Close()
			target = missing.Path
			continue
		case isAbsent:
			at.path = target
			err = step(&at)
		case err == nil:
			at.path = at.entry.Path()
			err = step(&at)
		}
		at.Close()
		return err
	}
	return unix.ELOOP
}

// withEntry runs step on what is at an entry, locked if it is a regular file.
func (r request) withEntry(e *tree.Entry, step func(versions.Locked) error) error {
	s, err := r.w.Files().LockEntry(e)
	if err != nil {
		return err
	}
	defer r.w.Files().Unlock(s)
	return step(s)
}

// atPath is withEntry for what a path leads to.
func (r request) atPath(path string, step func(versions.Locked) error) error {
	return r.WithPathsLocked(func() error {
		walk := r.w.Tree().Walker()
		defer walk.Close()
		entry, err := walk.Resolve(path)
		if err != nil {
			return err
		}
		return r.withEntry(entry, step)
	})
}

// mayRead refuses anything but a regular file that the caller may read.
func (r request) mayRead(s versions.Locked, path string) error {
	if s.File == nil {
		return notRegular(path)
	}
	return r.MayRead(s)
}

func notRegular(path string) error {
	return refusal.At(gate.NotRegularFile, path, "is not a regular file. Name a file, or list a directory.")
}
