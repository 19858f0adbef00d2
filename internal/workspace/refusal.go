package workspace

import (
	"sync"
	"time"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/notice"
)

// refusal is a refused change, or in warn mode one that would be.
type refusal struct {
	*api.Error
	kind api.EventKind
}

// refuse returns the error for a refusal, which do announces afterwards. In
// warn mode the gate's refusals are announced and let through.
func (r *request) refuse(e *api.Error) error {
	if e.Code != gate.SandboxDenied && r.Rights.Policy.Gate.Mode == gate.Warn {
		r.notices = append(r.notices, refusal{e, api.Warned})
		return nil
	}
	r.notices = append(r.notices, refusal{e, api.Refused})
	return e
}

// announce sends each refusal to the listeners and to the refused process. The
// line is written before the request is answered, while the process is there.
func (r *request) announce() {
	if r.warning != "" && r.Thread != 0 {
		r.w.tell(r.Thread, r.warning)
		r.warning = ""
	}
	for _, n := range r.notices {
		if r.dry || r.retried && n.kind == api.Refused && n.Code != gate.SandboxDenied && r.w.lines.isRepeat(r.Thread, n.Error) {
			continue
		}
		event := newEvent(n.kind, r.Caller, string(n.Path))
		event.Code, event.Message = n.Code, n.Message
		r.w.events.emitRefusal(event)
		r.noteRefusal(n)
		if r.Thread == 0 {
			continue
		}
		line := "guardfs: " + n.Error.Error()
		if n.kind == api.Warned {
			line = "guardfs: warning (allowed): " + n.Error.Error()
		}
		r.w.tell(r.Thread, line)
	}
}

// tell writes a line to a thread's stderr. The thread may have inherited the
// refused descriptor, so it need not be the request's caller.
func (w *Workspace) tell(thread int32, line string) {
	c := w.sessions.Identify(thread)
	defer c.Done()
	switch {
	case !c.Identified() || !w.lines.pace.allow(c.PID, lineBurst, lineInterval):
	case c.Rights.Explain != nil:
		c.Rights.Explain(c.PID, line)
	default:
		notice.Write(c.PID, line, w.dir)
	}
}

const (
	// A process gets lineBurst lines at once, then one each lineInterval.
	lineBurst    = 10
	lineInterval = time.Second
)

// lineLimiter keeps refusals from being told twice, or too often.
type lineLimiter struct {
	pace pacer

	mu   sync.Mutex // guards the rest
	last map[int32]toldOnce
}

type toldOnce struct {
	path api.Path
	at   time.Time
}

// isRepeat reports whether this is the kernel's retry of the last refusal.
func (l *lineLimiter) isRepeat(thread int32, e *api.Error) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if last, ok := l.last[thread]; ok && last.path == e.Path && time.Since(last.at) < retryLife {
		delete(l.last, thread)
		return true
	}
	if l.last == nil || len(l.last) > pacerMemory {
		l.last = map[int32]toldOnce{}
	}
	l.last[thread] = toldOnce{e.Path, time.Now()}
	return false
}
