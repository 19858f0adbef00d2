package workspace

import (
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/refusal"
	"guardfs/internal/rules/policy"
	"guardfs/internal/versions"
)

// The file service is the workspace for callers that name paths on the socket.
// Its files, service*.go, add no rule: they put the mount's steps together.

// service is the file service's state.
type service struct {
	stage stage
	// turns makes writes to one path queue, where they would race and repeat.
	turns [64]sync.Mutex

	mu sync.Mutex
	// written holds the latest files that it wrote. The kernel may not know them,
	// and they would be forgotten, author and all, with their writer's session.
	written [1024]*versions.File
	next    int
}

// Terms say on whose behalf a request is made. Each may be empty.
type Terms struct {
	Session, Scope string
	Mode           containment.Mode
	// Private is set if the daemon has no plain mount, whose policy would apply.
	Private bool
}

// Serve runs work as a client of the file service.
func (w *Workspace) Serve(c Caller, terms Terms, work func(Caller) error) error {
	if c.Run == nil && c.Confined() {
		return &api.Error{Code: gate.SandboxDenied,
			Message: "the caller's run is over, or it is inside another sandbox. Start it with guardfs run."}
	}
	as, err := w.As(c, terms.Session)
	if err != nil {
		return err
	}
	defer as.Done()
	if terms.Private {
		endowed, err := w.sessions.Endow(as, func() (policy.Policy, error) { return policy.Load(policy.Sources{Workspace: w.dir}) })
		if err != nil {
			return &api.Error{Code: gate.IOError, Message: "the policy cannot be loaded: " + err.Error() + ". Correct it, then retry."}
		} else if endowed {
			return w.Serve(c, terms, work)
		}
	}
	client, err := w.sessions.Scoped(as, terms.Scope, terms.Mode)
	if err != nil {
		return err
	}
	defer client.Done()
	return w.unprivileged(c, func() error { return work(client) })
}

// heldToModes reports whether the mount holds the caller to each file's
// permissions, where the daemon is not held: it is root, in a run on a shared mount.
func (w *Workspace) heldToModes(c Caller) bool {
	return isRoot && c.Run != nil && w.isShared()
}

// unprivileged runs work with no more leave than the caller has on the mount.
func (w *Workspace) unprivileged(c Caller, work func() error) error {
	if !w.heldToModes(c) {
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
func (w *Workspace) DropScope(c Caller, scope string) bool {
	return w.sessions.DropScope(c.Session, scope)
}

// byService returns a request of the file service.
func (w *Workspace) byService(c Caller) request { return w.bySocket(c, fromService) }

// remember keeps a file known until many others have been written.
func (w *Workspace) remember(f *versions.File) {
	sv := &w.service
	sv.mu.Lock()
	oldest := sv.written[sv.next]
	sv.written[sv.next], sv.next = w.files.Acquire(f.ID), (sv.next+1)%len(sv.written)
	sv.mu.Unlock()
	if oldest != nil {
		w.files.Release(oldest)
		w.files.Forgotten(oldest.ID)
	}
}

func notRegular(path string) error {
	return refusal.At(gate.NotRegularFile, path, "is not a regular file. Name a file, or list a directory.")
}
