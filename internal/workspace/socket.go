package workspace

import (
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/replace"
	"guardfs/internal/disk/tree"
	"guardfs/internal/draft"
	"guardfs/internal/history/recorder"
	"guardfs/internal/rules/protect"
	"guardfs/internal/seen"
	"guardfs/internal/versions"
)

// What the packages that serve the socket build on. They add no rule: each
// question here goes to the one sequence of checks.

// Root returns the directory, or the draft of it.
func (w *Workspace) Root() *containment.Root { return w.root }

// Tree returns its nodes.
func (w *Workspace) Tree() *tree.Tree { return w.tree }

// Files returns its files' versions.
func (w *Workspace) Files() *versions.Table { return w.files }

// Seen returns the bytes of the versions that were lately observed.
func (w *Workspace) Seen() *seen.Cache { return w.seen }

// Stage returns where new files get their temporary names.
func (w *Workspace) Stage() *replace.Stage { return w.stage }

// Recorder returns what keeps its history.
func (w *Workspace) Recorder() *recorder.Recorder { return w.recorder }

// DraftName is "" for the real directory.
func (w *Workspace) DraftName() draft.Name { return w.backing.DraftName() }

// HeldToModes reports whether the mount holds the caller to each file's
// permissions, where the daemon is not held: it is root, in a run on a shared mount.
func (w *Workspace) HeldToModes(c Caller) bool {
	return c.Run != nil && w.isShared() && unix.Geteuid() == 0
}

// Begin returns a request that names a path, and that no kernel repeats.
func (w *Workspace) Begin(c Caller, from Origin) *Request {
	c.Thread = 0
	return new(w.changing(c, from))
}

// WithPathsLocked runs step, with every path kept as it is, until it has an
// answer. It then announces the refusals.
func (r *Request) WithPathsLocked(step func() error) error { return r.withPathsLocked(nil, step) }

// MayRead is what an open through the mount checks.
func (r *Request) MayRead(s subject) error {
	if err := r.deny(r.mayOpen(s)); err != nil {
		return err
	}
	if r.w.HeldToModes(r.Caller) {
		if err := unix.Faccessat(unix.AT_FDCWD, containment.ProcPath(s.FD), unix.R_OK, unix.AT_EACCESS); err != nil {
			return err
		}
	}
	return r.SpareState(s.Paths[0], false)
}

// Condition comes before the gate. If it decides, the gate has no say.
type Condition func() (decided bool, err error)

// MayCreate checks making a file, and the directories to it below one that exists.
// It returns EEXIST if a file has appeared.
func (r *Request) MayCreate(path, below string, condition Condition) error {
	return r.ask(&intent{op: opAdd, path: path, kind: unix.S_IFREG, below: below, condition: condition})
}

// MayWrite checks a write to the file in place.
func (r *Request) MayWrite(s subject) error { return r.ask(&intent{op: opWrite, subject: s}) }

// MayReplace checks putting a new file at each of the file's names.
func (r *Request) MayReplace(s subject, condition Condition) error {
	return r.ask(&intent{op: opReplace, subject: s, condition: condition})
}

// MayRemove checks removing the file's first name.
func (r *Request) MayRemove(s subject) error {
	return r.ask(&intent{op: opRemove, subject: s, path: s.Paths[0], kind: unix.S_IFREG})
}

// MayFill checks the content of that new file, of which it needs the first protect.MaxContent+1 bytes.
func (r *Request) MayFill(s subject, content []byte) error {
	return r.check(&intent{op: opFill, subject: s, content: content})
}

// MayChange checks one of a draft's changes, in the tree that all will give.
func (r *Request) MayChange(change protect.Change, then protect.Has) error {
	return r.check(&intent{op: opChange, path: change.Path, change: &change, then: then})
}

func (r *Request) ask(in *intent) error {
	if r.origin.onlyAsks() {
		return r.check(in)
	}
	return r.permit(in)
}

// AwaitWriter postpones the request while another session is writing the file, for a while.
func (r *Request) AwaitWriter(s subject) error {
	if r.mustWait(s) {
		return r.waitFor(s)
	}
	return nil
}

// ObserveForAll observes for the session or scope, unless the file is half written.
func (r *Request) ObserveForAll(s subject) bool {
	if !r.Actor().Observe(s.View()) {
		return false
	}
	s.UncountedReader, s.Observer = nil, r.Session
	return true
}

// Observed tells the listeners of an observation.
func (r *Request) Observed(s subject) { r.w.events.Emit(api.Observed, r.Caller, s.Paths[0], s.Token) }

// Unfinished words the refusal of a file that another session is still writing.
func (r *Request) Unfinished(s subject) *api.Error {
	return r.explain(s, gate.Verdict{Code: gate.StaleVersion, Reason: gate.Unfinished})
}

// ByWhom says who made a version.
func (r *Request) ByWhom(v *gate.Version) string { return r.wording().ByWhom(v) }

// Typed returns a path as the caller would type it in its shell.
func (r *Request) Typed(path string) string { return r.wording().Typed(path) }

// Insist refuses in every gate mode.
func (r *Request) Insist(e *api.Error) error {
	r.notices = append(r.notices, announcement{e, api.Refused})
	return e
}

// Refusal returns the latest refusal or warning, or nil.
func (r *Request) Refusal() *api.Error {
	if len(r.notices) == 0 {
		return nil
	}
	return r.notices[len(r.notices)-1].Error
}

// Withdraw drops the warnings so far, for a change that is not made yet.
func (r *Request) Withdraw() { r.notices = nil }
