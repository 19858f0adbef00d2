package session

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/gate"
)

// process is a live process. Table.mu guards it, and its descriptors' use.
type process struct {
	pid         int
	comm, pidfd int
	parent      *process // when first seen; nil at the top
	threads     []int32
	exited      bool

	run      *Run
	member   *member // nil until it joins a session
	identity *identity
}

const (
	// maxThreads bounds the thread ids remembered for one process.
	maxThreads = 1024
	// maxAncestors bounds the search for a process's run.
	maxAncestors = 4096
	// reapPause lets exits gather, so that a build wakes the daemon rarely.
	reapPause = 20 * time.Millisecond
)

// program reads the process's name. It fails once the process is gone.
func (p *process) program(buf *[gate.MaxProgram + 1]byte) ([]byte, bool) {
	n, err := unix.Pread(p.comm, buf[:], 0)
	if err != nil || n == 0 {
		return nil, false
	}
	return buf[:n-1], true
}

func (p *process) alive() bool {
	if p.exited {
		return false
	}
	_, ok := p.program(new([gate.MaxProgram + 1]byte))
	return ok
}

// owns reports whether the thread is still the process's own.
func (p *process) owns(tid int32) bool {
	return int(tid) == p.pid || unix.Tgkill(p.pid, int(tid), 0) != unix.ESRCH
}

// findLocked returns the process of a thread, and learns its ancestors.
func (t *Table) findLocked(tid int32) (*process, error) {
	if p := t.threads[tid]; p != nil && p.owns(tid) && p.alive() {
		return p, nil
	}
	s, err := readStatus(int(tid))
	if err != nil {
		return nil, err
	}
	p := t.knownLocked(s.tgid)
	if p == nil {
		if p, err = t.learnLocked(s.tgid, s.ppid, maxAncestors); err != nil {
			return nil, err
		}
	}
	if int(tid) != p.pid {
		if len(p.threads) == maxThreads {
			t.dropThreadsLocked(p)
		}
		p.threads = append(p.threads, tid)
		t.threads[tid] = p
	}
	return p, nil
}

// knownLocked returns the live process with that pid, if the table has it.
func (t *Table) knownLocked(pid int) *process {
	if p := t.threads[int32(pid)]; p != nil && p.pid == pid && p.alive() {
		return p
	}
	return nil
}

// learnLocked adds a process whose parent was ppid a moment ago.
func (t *Table) learnLocked(pid, ppid, depth int) (*process, error) {
	p := &process{pid: pid, comm: -1, pidfd: -1}
	err := t.watchLocked(p)
	if err == nil {
		p.parent, err = t.parentLocked(pid, ppid, depth)
	}
	if err != nil {
		t.removeLocked(p)
		return nil, err
	}
	t.threads[int32(pid)] = p
	if p.parent != nil && p.parent.run != nil {
		p.run = p.parent.run
		p.member = t.newMemberLocked(p.run.session, p.parent.member)
		if depth < maxAncestors { // an ancestor may never use the mount itself
			program, _ := p.program(new([gate.MaxProgram + 1]byte))
			p.member.role = p.run.rights.role(string(program), launch{})
		}
		if above := p.member.parent; above != nil && above.hosts != nil {
			p.member.Parent, p.member.branch = nil, &branch{agent: above.hosts, root: p.member, pid: pid}
		}
		// Only the members need the chain now, and it would keep the dead.
		p.parent = nil
	}
	return p, nil
}

func (t *Table) parentLocked(pid, ppid, depth int) (*process, error) {
	for ppid != 0 {
		if parent := t.knownLocked(ppid); parent != nil {
			return parent, nil
		}
		if depth == 0 {
			return nil, errors.New("too many ancestors")
		}
		var parent *process
		above, err := readStatus(ppid)
		if err == nil {
			parent, err = t.learnLocked(ppid, above.ppid, depth-1)
		} else if (err == unix.ENOENT || err == unix.EPERM) && unix.Kill(ppid, 0) == unix.EPERM {
			err = nil // another user's process, which hidepid conceals: no run of ours
		}
		// If the parent exited meanwhile, its pid may be someone else's.
		again, againErr := readStatus(pid)
		if againErr != nil {
			return nil, againErr
		}
		if again.ppid == ppid {
			return parent, err
		}
		ppid = again.ppid
	}
	return nil, nil
}

func (t *Table) watchLocked(p *process) (err error) {
	if p.comm, err = unix.Open(procFile(p.pid, "comm"), unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
		return err
	}
	if p.pidfd, err = unix.PidfdOpen(p.pid, 0); err != nil {
		return err
	}
	t.pidfds[int32(p.pidfd)] = p
	return unix.EpollCtl(t.epoll, unix.EPOLL_CTL_ADD, p.pidfd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(p.pidfd)})
}

// reap forgets processes as they exit, until the table is closed.
func (t *Table) reap(reaped func()) {
	ready := []unix.PollFd{{Fd: int32(t.epoll), Events: unix.POLLIN}, {Fd: int32(t.stop), Events: unix.POLLIN}}
	for ready[1].Revents == 0 {
		if n, _ := unix.Poll(ready, -1); n > 0 && ready[1].Revents == 0 {
			t.mu.Lock()
			t.reapLocked()
			t.mu.Unlock()
			reaped()
			time.Sleep(reapPause)
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.pidfds {
		t.removeLocked(p)
	}
	unix.Close(t.epoll)
	unix.Close(t.stop)
	t.epoll = -1
}

func (t *Table) reapLocked() {
	var events [128]unix.EpollEvent
	for n := len(events); n == len(events); {
		n, _ = unix.EpollWait(t.epoll, events[:], 0)
		for _, event := range events[:max(n, 0)] {
			if p := t.pidfds[event.Fd]; p != nil {
				t.removeLocked(p)
			}
		}
	}
}

func (t *Table) removeLocked(p *process) {
	p.exited = true
	delete(t.pidfds, int32(p.pidfd))
	unix.Close(p.pidfd)
	unix.Close(p.comm)
	p.threads = append(p.threads, int32(p.pid))
	t.dropThreadsLocked(p)
	t.leaveLocked(p)
	p.parent = nil
}

func (t *Table) dropThreadsLocked(p *process) {
	for _, tid := range p.threads {
		if t.threads[tid] == p {
			delete(t.threads, tid)
		}
	}
	p.threads = nil
}

// leaveLocked takes the process out of its session.
func (t *Table) leaveLocked(p *process) {
	if p.member != nil {
		delete(p.member.session.alive, p)
		t.releaseLocked(p.member)
	}
	p.member, p.identity = nil, nil
}
