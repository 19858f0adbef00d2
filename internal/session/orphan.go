package session

import (
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/hooks/loop"
)

// orphan is a new process that hangs from an ancestor of a hooked agent. A command's
// background job does so, if the command ended before the job first used the mount.
type orphan struct {
	pid     int
	isShell bool
	// line is the members from the process that was met up to the orphan.
	line   []*member
	agents []*loop.Agent
}

// orphanLocked returns the orphan that a new process is or descends from, or nil.
func (t *Table) orphanLocked(p *process) *orphan {
	if m := p.member; m.session.hooks != api.HooksLive || m.branch != nil || m.hosts != nil || p.identity != nil || p.run == nil {
		return nil
	}
	processes, below := map[*member]*process{}, map[*member][]*loop.Agent{}
	for _, other := range t.pidfds {
		if m := other.member; m != nil && m.session == p.member.session {
			processes[m] = other
			for up := m.parent; up != nil && m.hosts != nil; up = up.parent {
				below[up] = append(below[up], m.hosts)
			}
		}
	}
	var line []*member
	for m := p.member; processes[m] != nil && processes[m].identity == nil && below[m] == nil; m = m.parent {
		// A shell's other children are the user's.
		if line = append(line, m); below[m.parent] != nil && m.parent.role&gate.Shell == 0 {
			program, _ := processes[m].program(new([gate.MaxProgram + 1]byte))
			return &orphan{processes[m].pid, p.run.rights.role(string(program), launch{})&gate.Shell != 0, line, below[m.parent]}
		}
	}
	return nil
}

// adopt makes an orphan part of the call whose marker it has, or whose command it is a subshell of.
func (t *Table) adopt(o *orphan, tid int32) {
	child := childOf(o.pid, tid)
	if child.Orphan = true; !o.isShell {
		child.Line = ""
	}
	for _, agent := range o.agents {
		command := agent.Started(child)
		if command == nil {
			continue
		}
		b := &branch{agent: agent, root: o.line[len(o.line)-1], pid: o.pid, command: command}
		b.placed.Do(func() {})
		t.mu.Lock()
		if b.root.branch == nil {
			b.root.Parent, b.root.branch = &command.Reader, b
		}
		for _, m := range o.line {
			m.branch = b.root.branch
		}
		t.mu.Unlock()
		return
	}
}
