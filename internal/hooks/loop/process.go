package loop

import (
	"slices"
	"strings"
	"sync"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/hooks/shown"
)

// Command is a child of the agent, with its descendants.
type Command struct {
	// Reader has what they read that may flow into a later write. It stays provisional.
	Reader gate.Reader
	call   *Call // nil if it belongs to none
	output string

	// Guarded by Agent.mu.
	redirects []redirect
}

// redirect is a read by a process whose output went to a file.
type redirect struct{ read, output string }

// Process is the agent or one of its descendants, until it calls exec.
type Process struct {
	Agent *Agent
	// Command is nil for the agent's own process.
	Command *Command
	// Call is set for a change that the agent makes in a call that names the file.
	Call *Call
	Role gate.Role
	// Output returns what its standard output leads to.
	Output func() string
	// Reaches returns the edges of a file that it is sure to print, as a viewer.
	Reaches func() shown.Edges
}

// NewProcess returns a process whose output and edges are looked up once, if they are needed.
func NewProcess(a *Agent, c *Command, role gate.Role, output func() string, reaches func() shown.Edges) *Process {
	return &Process{Agent: a, Command: c, Role: role, Output: sync.OnceValue(output), Reaches: sync.OnceValue(reaches)}
}

// isAgent also covers a helper that is the agent's own program.
func (p *Process) isAgent() bool { return p.Command == nil || p.Role&gate.Agent != 0 }

// CallFor returns the call in which the process changes a path, or nil. F has no
// version if nothing is there. Where several calls are open, the write may be any
// one's. It must then pass as each whole-file write, and carries no observer forward.
func (p *Process) CallFor(path string, f gate.File, now gate.Time) *Call {
	if p.Call != nil || !p.isAgent() {
		return nil
	}
	calls := p.Agent.writersOf(path)
	if len(calls) == 0 {
		return nil
	} else if len(calls) == 1 || f.Version == nil {
		return calls[0]
	}
	for i, c := range calls {
		if (i == 0 || slices.Contains(c.Files, File{path, api.WriteFile})) && !(gate.Actor{Reader: &c.Reader, Now: now}).MayWrite(f).Allowed() {
			return c
		}
	}
	if !slices.ContainsFunc(calls, func(c *Call) bool { return c.Observer != calls[0].Observer }) {
		return calls[0]
	}
	unknown := p.Agent.NewCall(p.Agent.newObserver(""), api.HookEvent{})
	gate.Actor{Reader: &unknown.Reader, Now: now}.ObserveAlone(f)
	return unknown
}

// Read notes that the process has opened a file to read it. It reports whether
// those bytes may be needed later.
func (p *Process) Read(actor gate.Actor, f gate.File) (keep bool) {
	a := p.Agent
	if p.isAgent() {
		for _, c := range a.writersOf(f.Paths[0]) {
			if slices.Contains(c.Files, File{f.Paths[0], api.EditFile}) {
				gate.Actor{Reader: &c.Reader, Now: actor.Now}.Read(f)
			}
		}
	}
	if p.Command == nil {
		gate.Actor{Reader: &a.Reader, Now: actor.Now}.Read(f)
		return false
	}
	// What a shell opens is not for all its children to write.
	if p.Role&gate.Shell == 0 {
		actor.Read(f)
	}
	output, viewer := p.Output(), p.Role&gate.Viewer != 0
	searcher, printed := p.Role&gate.Searcher != 0 && !viewer, output == p.Command.output
	toFile := !printed && strings.HasPrefix(output, "/") && !strings.HasPrefix(output, "/dev/")
	read := Read{By: ByProgram}
	if searcher {
		read.By = BySearch
	} else if viewer && printed {
		read = Read{By: ByViewer, Reaches: p.Reaches()}
	}
	if toFile || !searcher && (!viewer || !printed && output != "/dev/null") {
		gate.Actor{Reader: &p.Command.Reader, Now: actor.Now}.Read(f)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if toFile {
		p.Command.redirects = append(latest(p.Command.redirects, maxOpened-1), redirect{f.Paths[0], output})
	}
	calls := a.calls
	if p.Command.call != nil {
		calls = []*Call{p.Command.call}
	}
	for _, c := range calls {
		if c.command != "" {
			c.noteLocked(f, read, viewer, actor.Now)
		}
	}
	return viewer
}

// Redirected reports whether a process of the same command read the path with
// its output going to source.
func (p *Process) Redirected(path, source string) bool {
	if p.Command == nil {
		return false
	}
	p.Agent.mu.Lock()
	defer p.Agent.mu.Unlock()
	return slices.ContainsFunc(p.Command.redirects, func(r redirect) bool {
		return r.read == path && strings.HasSuffix(r.output, "/"+source)
	})
}

// CommandText returns the shell command that the process is part of, or "".
func (p *Process) CommandText() string {
	if p.Command == nil || p.Command.call == nil {
		return ""
	}
	return p.Command.call.command
}

// Refused keeps a refusal for the model. One outside any call is not the model's.
func (p *Process) Refused(e *api.Error) {
	c := p.Call
	if c == nil && p.Command != nil {
		c = p.Command.call
	}
	if c == nil {
		return
	}
	p.Agent.mu.Lock()
	defer p.Agent.mu.Unlock()
	c.refused = p.Call != nil
	if o := c.Observer; len(o.refusals) < maxRefusals && !slices.ContainsFunc(o.refusals, func(old *api.Error) bool { return old.Path == e.Path }) {
		o.refusals = append(o.refusals, e)
	}
}
