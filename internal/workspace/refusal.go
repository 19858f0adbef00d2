package workspace

import (
	"errors"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/tree"
	"guardfs/internal/notice"
	"guardfs/internal/refusal"
	"guardfs/internal/rules/protect"
)

// announcement is a refused change, or in warn mode one that would be.
type announcement struct {
	*api.Error
	kind api.EventKind
}

// refuse returns the error for a refusal, which do announces afterwards. In
// warn mode the gate's refusals are announced and let through.
func (r *Request) refuse(e *api.Error) error {
	if e.Code != gate.SandboxDenied && r.Rights.Policy.Gate.Mode == gate.Warn {
		r.notices = append(r.notices, announcement{e, api.Warned})
		return nil
	}
	r.notices = append(r.notices, announcement{e, api.Refused})
	return e
}

// Refuse announces a refusal that is no request's.
func (w *Workspace) Refuse(c Caller, e *api.Error) {
	r := Request{Caller: c, w: w}
	_ = r.refuse(e)
	r.announce()
}

// deny is refuse for an answer of package protect, which may be no refusal, or one that is held.
func (r *Request) deny(err error) error {
	if !r.holds() {
		err = protect.Final(err)
	}
	if e, ok := errors.AsType[*api.Error](err); ok {
		return r.refuse(e)
	}
	return err
}

// wording returns the caller as a refusal addresses it.
func (r *Request) wording() refusal.Caller {
	c := refusal.Caller{PID: r.PID, Thread: r.Thread, Author: r.Author, Role: r.Actor().Role,
		Observer: r.Actor().Session, Hooked: r.Hooked != nil, NoShell: r.origin == FromService, Roots: [...]string{r.w.dir, r.w.mountpoint()}}
	if r.Git != nil {
		// Git leaves for the top, and may have been sent to another directory.
		if c.Dir = r.Git.ShellDir; !containment.Within(r.w.dir, c.Dir) {
			c.Dir = r.Git.Dir
		}
	}
	return c
}

// explain words a verdict.
func (r *Request) explain(s subject, v gate.Verdict) *api.Error {
	f := refusal.File{File: gate.File{Paths: s.Paths}}
	if s.File != nil {
		f.File, f.UncountedReader = s.View(), s.UncountedReader
		_, f.CanDiff = r.w.seen.Bytes(v.Last)
		if f.Owners = r.others; v.Code == gate.StaleVersion && v.Reason == gate.NotCurrent {
			f.Owners = r.changers(s, v.Seen)
		}
	}
	return r.wording().Explain(f, v)
}

// announce sends each refusal to the listeners and to the refused process. The
// line is written before the request is answered, while the process is there.
func (r *Request) announce() {
	if r.warning != "" && r.Thread != 0 {
		r.w.Tell(r.Thread, r.warning)
		r.warning = ""
	}
	for _, n := range r.notices {
		if r.origin.onlyAsks() || r.origin.repeats() && n.kind == api.Refused && n.Code != gate.SandboxDenied &&
			r.w.lines.IsRepeat(r.Thread, string(n.Path), tree.RetryLife) {
			continue
		}
		r.w.events.EmitRefusal(n.kind, r.Caller, n.Error)
		r.noteRefusal(n)
		if r.Thread == 0 {
			continue
		} else if r.Hooked != nil && n.kind == api.Refused {
			r.Hooked.Refused(n.Error)
		}
		line := "guardfs: " + n.Error.Error()
		if n.kind == api.Warned {
			line = "guardfs: warning (allowed): " + n.Error.Error()
		}
		r.w.Tell(r.Thread, line)
	}
}

// Tell writes a line to a thread's stderr. The thread may have inherited the
// refused descriptor, so it need not be the request's caller.
func (w *Workspace) Tell(thread int32, line string) {
	c := w.sessions.Identify(thread)
	defer c.Done()
	switch {
	case !c.Identified() || !w.lines.Allow(c.PID):
	case c.Rights.Explain != nil:
		c.Rights.Explain(c.PID, line)
	default:
		notice.Write(c.PID, line, w.dir)
	}
}
