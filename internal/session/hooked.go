package session

import (
	"bytes"
	"cmp"
	"os"
	"strings"
	"sync"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/hooks/loop"
	"guardfs/internal/hooks/shown"
)

// branch is a child of an agent whose hooks are live, with its descendants.
type branch struct {
	agent *loop.Agent
	root  *member
	pid   int

	placed  sync.Once
	command *loop.Command // set by placed, under Table.mu
}

// maxShells bounds the search for the agent that started a hook.
const maxShells = 8

// Hook marks the hooks of the caller's process as live, and returns that agent. With
// fromChild it is the caller's nearest ancestor that is no shell.
func (t *Table) Hook(c Caller, fromChild bool) (*loop.Agent, error) {
	if c.Run == nil {
		return nil, denied("hooks work only inside a run. Start the agent with guardfs run.")
	}
	host := c.Keep()
	defer func() { host.Done() }()
	for i := 0; fromChild && i < maxShells && (i == 0 || host.role&gate.Shell != 0); i++ {
		child, err := readStatus(host.PID)
		if err != nil {
			return nil, denied("the hook's agent has exited. Start it again.")
		}
		host.Done()
		host = t.Identify(int32(child.ppid))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.knownLocked(host.PID)
	if p == nil || p.member == nil || p.member.session != c.Session || p.run == nil {
		return nil, denied("the hook's agent is not in its session. Start the agent with guardfs run.")
	}
	if m := p.member; m.hosts == nil {
		m.hosts = loop.NewAgent(gate.Author{Session: &c.Session.Session, Program: host.Author.Program}, m.branch != nil)
		// What it has read so far was shown to nobody.
		m.Discard()
		p.identity, c.Session.hooks = nil, api.HooksLive
		t.hooked.Store(true)
	}
	return p.member.hosts, nil
}

// place finds the call that a new process belongs to, if its agent's hooks are
// live. The caller holds no lock.
func (t *Table) place(tid int32) {
	t.mu.Lock()
	var b *branch
	var stray *orphan
	if p, err := t.findLocked(tid); err == nil && p.member != nil {
		b, stray = p.member.branch, t.orphanLocked(p)
	}
	t.mu.Unlock()
	if stray != nil {
		t.adopt(stray, tid)
	}
	if b == nil {
		return
	}
	b.placed.Do(func() {
		command := b.agent.Started(childOf(b.pid, tid))
		t.mu.Lock()
		defer t.mu.Unlock()
		b.command, b.root.Parent = command, &command.Reader
	})
}

// childOf says how a process began. Tid is a thread of it or of a descendant.
func childOf(pid int, tid int32) loop.Child {
	line, _ := readProc(pid, "cmdline", wholeFile)
	environment, _ := readProc(pid, "environ", wholeFile)
	if len(environment) == 0 { // it has exited
		environment, _ = readProc(int(tid), "environ", wholeFile)
	}
	return loop.Child{Line: string(line), Output: outputOf(pid), Environment: strings.Split(string(bytes.TrimRight(environment, "\x00")), "\x00")}
}

func outputOf(pid int) string {
	target, _ := os.Readlink(procFile(pid, "fd/1"))
	return target
}

// reaches returns the edges of a file that a viewer prints whatever the file holds.
func (id *identity) reaches() (edges shown.Edges) {
	switch id.Author.Program {
	case "head":
		return shown.Start
	case "tail":
		return shown.End
	case "sed":
		line, _ := readProc(id.PID, "cmdline", wholeFile)
		if bytes.Contains(line, []byte("\x001,")) {
			edges |= shown.Start
		}
		if bytes.Contains(line, []byte(",$p\x00")) {
			edges |= shown.End
		}
	}
	return edges
}

// hookLocked makes an identity that of a hooked agent, or of one of its descendants, if it is.
func (id *identity) hookLocked() {
	m := id.member
	var command *loop.Command
	agent := m.hosts
	switch b := m.branch; {
	case agent != nil:
		id.reader, id.role = &agent.Reader, gate.Agent
	case b != nil && b.command != nil:
		agent, command = b.agent, b.command
		for up := m; up != nil && up.branch == b && up.Session != command.Reader.Session; up = up.parent {
			up.Session = command.Reader.Session
		}
	default:
		return
	}
	id.Hooked = loop.NewProcess(agent, command, id.role, func() string { return outputOf(id.PID) }, id.reaches)
	id.Author.Observer = cmp.Or(id.reader, &m.Reader).Session
}

// In returns the caller as it acts in one of an agent's calls. It needs no Done of its own.
func (c Caller) In(agent *loop.Agent, call *loop.Call) Caller {
	id := *c.identity
	id.Author, id.reader, id.role, id.Hooked = call.Author, &call.Reader, 0, &loop.Process{Agent: agent, Call: call}
	return Caller{&id, c.Thread}
}
