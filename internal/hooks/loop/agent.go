package loop

import (
	"slices"
	"sync"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/hooks/shown"
)

// The oldest of each gives way past its limit.
const (
	maxCalls     = 256
	maxObservers = 256
)

// Agent is a process whose hooks are live.
type Agent struct {
	// Reader has the process's own reads, which stay provisional.
	Reader gate.Reader
	// Conversation is guarded by the lock of the store that keeps it.
	Conversation Conversation
	author       gate.Author
	main         *Observer

	mu     sync.Mutex // guards the rest, and all that hangs from it
	subs   []*Observer
	calls  []*Call // those that are open, oldest first
	trails map[string]*trail
}

// NewAgent starts to follow a program in a session. One that another agent
// started has observations of its own, and otherwise they are the session's.
func NewAgent(author gate.Author, nested bool) *Agent {
	a := &Agent{author: author, main: &Observer{Session: author.Session}, trails: map[string]*trail{}}
	if nested {
		a.main = a.newObserver("")
	}
	a.Reader = gate.Reader{Session: a.main.Session, Provisional: true}
	return a
}

func (a *Agent) newObserver(name string) *Observer {
	return &Observer{name: name, Session: &gate.Session{Name: a.author.Session.Name, Owner: a.author.Session}}
}

// Observer returns a sub-agent, or for "" the main conversation.
func (a *Agent) Observer(name string) *Observer {
	if name == "" {
		return a.main
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if i := slices.IndexFunc(a.subs, func(o *Observer) bool { return o.name == name }); i >= 0 {
		return a.subs[i]
	}
	o := a.newObserver(name)
	a.subs = append(latest(a.subs, maxObservers-1), o)
	return o
}

func latest[T any](list []T, n int) []T { return slices.Delete(list, 0, max(len(list)-n, 0)) }

// NewCall returns a call of the observer's that is not open yet.
func (a *Agent) NewCall(o *Observer, e api.HookEvent) *Call {
	c := &Call{
		Observer: o, Author: new(a.author), id: e.Call, command: e.Command, marker: e.Marker, ended: make(chan struct{}),
		Reader: gate.Reader{Session: o.Session, Provisional: true}, Unshown: gate.Reader{Session: o.Session},
	}
	c.Author.Observer = o.Session
	return c
}

// Open lets the call's writes and commands be told from others. It takes the place
// of an open call of the same name.
func (a *Agent) Open(c *Call, now gate.Time) {
	if old := a.Close(c.Observer, c.id); old != nil {
		old.Release(now)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.calls) == maxCalls {
		a.calls[0].Release(now)
		a.calls = slices.Delete(a.calls, 0, 1)
	}
	// Not every agent reports the end of a call whose write was refused.
	a.endLocked(now, func(old *Call) bool {
		return old.refused && slices.ContainsFunc(old.Files, func(f File) bool { return c.Changes(f.Path) })
	})
	a.calls = append(a.calls, c)
}

// Close ends the observer's call of that name, and returns it, or nil. The caller releases it.
func (a *Agent) Close(o *Observer, id string) *Call {
	a.mu.Lock()
	defer a.mu.Unlock()
	i := slices.IndexFunc(a.calls, func(c *Call) bool { return c.Observer == o && c.id == id })
	if i < 0 {
		return nil
	}
	c := a.calls[i]
	if a.calls = slices.Delete(a.calls, i, i+1); c.command != "" {
		o.finished = append(latest(o.finished, maxFinished-1), c)
	}
	return c
}

// Abandon ends the calls that the observer, or with nil anyone, has left open.
func (a *Agent) Abandon(o *Observer, now gate.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.endLocked(now, func(c *Call) bool { return o == nil || c.Observer == o })
}

// Finish ends the calls that a sub-agent has left open, or for the main conversation those of all its sub-agents.
func (a *Agent) Finish(o *Observer, now gate.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.endLocked(now, func(c *Call) bool { return c.Observer != a.main && (o == a.main || c.Observer == o) })
}

// EndRefused ends the observer's call on those files if the mount has refused its write, and reports whether it has.
func (a *Agent) EndRefused(o *Observer, files []File, now gate.Time) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	open := len(a.calls)
	a.endLocked(now, func(c *Call) bool { return c.refused && c.Observer == o && slices.Equal(c.Files, files) })
	return len(a.calls) < open
}

func (a *Agent) endLocked(now gate.Time, isOver func(*Call) bool) {
	a.calls = slices.DeleteFunc(a.calls, func(c *Call) bool {
		over := isOver(c)
		if over {
			c.Release(now)
		}
		return over
	})
}

// Exit drops what the agent's process and its sub-agents read.
func (a *Agent) Exit(now gate.Time) {
	a.Abandon(nil, now)
	a.Reader.Forget(now)
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, o := range append(a.subs, a.main) {
		if o.Session.Owner != nil {
			o.Session.Close()
		}
	}
}

// writersOf returns the open calls that mean to change the path, the latest first.
func (a *Agent) writersOf(path string) (calls []*Call) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, c := range slices.Backward(a.calls) {
		if c.Changes(path) {
			calls = append(calls, c)
		}
	}
	return calls
}

// Child is how one of the agent's children began.
type Child struct {
	// Line is its command line, and Output what its standard output leads to.
	Line, Output string
	Environment  []string
	// Orphan is set if it has outlived its parent, and so may not be the agent's at all.
	Orphan bool
}

// Started returns the command that a child is. It belongs to the call with its
// marker or its text, which may have ended if it runs in the background, and otherwise to the main conversation.
// An orphan of no call's gives nil.
func (a *Agent) Started(child Child) *Command {
	a.mu.Lock()
	defer a.mu.Unlock()
	var best *Call
	var bestRank [3]int
	calls := slices.Clone(a.calls)
	open := len(calls)
	for _, o := range append(a.subs, a.main) {
		calls = append(calls, o.finished...)
	}
	for i, c := range calls {
		if c.command == "" || i >= open && c.started && !child.Orphan {
			continue
		}
		var rank [3]int
		if c.marker != "" && slices.Contains(child.Environment, c.marker) {
			rank[0] = 1
		}
		if shown.Runs(child.Line, c.command) {
			rank[1] = len(c.command)
		}
		if rank == [3]int{} {
			continue
		}
		if !c.started {
			rank[2] = 1
		}
		if slices.Compare(rank[:], bestRank[:]) > 0 {
			best, bestRank = c, rank
		}
	}
	observer := a.main
	if best != nil {
		best.started, observer = true, best.Observer
	} else if child.Orphan {
		return nil
	}
	return &Command{Reader: gate.Reader{Session: observer.Session, Provisional: true}, call: best, output: child.Output}
}
