package session

import (
	"cmp"
	"encoding/binary"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/rules/policy"
)

// Table knows the processes that use one workspace.
type Table struct {
	dir        string
	equip      func(*Rights)
	plain      *Rights // of a process under no run
	noNewPrivs bool
	// A caller from another pid namespace has no pid here, and gets the plain
	// containment. One whose run is unknown or over may write nothing.
	foreigner, stranger *identity
	stop                int
	began               gate.Time
	named               named
	compiled            compiledRights
	running             atomic.Int32 // how many sessions have a run
	hooked              atomic.Bool  // some agent's hooks have been live

	mu       sync.RWMutex
	epoll    int
	threads  map[int32]*process
	pidfds   map[int32]*process
	sessions map[string]*Session
	serial   int      // numbers unnamed runs
	reserved []string // names that ReserveNumber has set aside
}

// NewTable returns a table for the workspace at dir. It passes the first rights
// of each policy to equip, and calls reaped after it has forgotten processes.
func NewTable(dir string, plain policy.Policy, equip func(*Rights), reaped func()) (*Table, error) {
	self, err := readStatus(os.Getpid())
	if err != nil {
		return nil, os.NewSyscallError("read /proc", err)
	}
	t := &Table{
		dir:        dir,
		equip:      equip,
		began:      now(),
		noNewPrivs: self.noNewPrivs,
		threads:    map[int32]*process{},
		pidfds:     map[int32]*process{},
		sessions:   map[string]*Session{},
	}
	t.plain = t.newRights(plain)
	t.foreigner = t.unidentified(t.plain)
	plain.Containment = policy.Containment{Mode: containment.ReadOnly}
	t.stranger = t.unidentified(t.newRights(plain))
	if t.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	if t.stop, err = unix.Eventfd(0, unix.EFD_CLOEXEC); err != nil {
		unix.Close(t.epoll)
		return nil, os.NewSyscallError("eventfd", err)
	}
	go t.reap(reaped)
	return t, nil
}

// Close releases the table's descriptors.
func (t *Table) Close() { _, _ = unix.Write(t.stop, binary.NativeEndian.AppendUint64(nil, 1)) }

func (t *Table) unidentified(rights *Rights) *identity {
	s := &Session{Session: gate.Session{Name: "unidentified"}, named: true}
	return &identity{
		Author: &gate.Author{Session: &s.Session}, Session: s, Rights: rights,
		role: gate.Searcher, member: t.newMemberLocked(s, nil), table: t,
	}
}

// Identify returns the caller behind a thread id.
func (t *Table) Identify(tid int32) Caller {
	if tid == 0 {
		return Caller{identity: t.foreigner}.Keep()
	}
	if c, ok := t.recognize(tid); ok {
		return c
	}
	if t.hooked.Load() {
		t.place(tid)
	}
	c, fresh := t.learn(tid, launchOf(tid))
	if fresh != nil {
		// Asked without the lock: the kernel makes this wait for an exec.
		t.learnStart(fresh, c.PID)
	}
	return c
}

// recognize is the usual case: a known thread of an unchanged process.
func (t *Table) recognize(tid int32) (Caller, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	p := t.threads[tid]
	if p == nil || p.identity == nil || !p.owns(tid) || !p.settled() {
		return Caller{}, false
	}
	var buf [gate.MaxProgram + 1]byte
	if program, ok := p.program(&buf); !ok || string(program) != p.identity.Author.Program {
		return Caller{}, false
	}
	return Caller{p.identity, tid}.Keep(), true
}

// settled reports whether the process is still where it was last seen.
func (p *process) settled() bool {
	if p.run != nil {
		return !p.run.over()
	}
	sid, err := unix.Getsid(p.pid)
	return err == nil && p.member != nil && p.member.session.sid == sid
}

// learn identifies a new or changed process. It also returns the process's
// POSIX session if that is new to the table.
func (t *Table) learn(tid int32, l launch) (c Caller, fresh *Session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	stranger := Caller{t.stranger, tid}
	p, err := t.findLocked(tid)
	if err == unix.EMFILE {
		t.reapLocked()
		p, err = t.findLocked(tid)
	}
	if err != nil {
		return stranger.Keep(), nil
	}
	if p.run == nil && !p.settled() {
		fresh = t.joinPOSIXLocked(p)
	}
	program, ok := p.program(new([gate.MaxProgram + 1]byte))
	if !ok || !p.settled() {
		return stranger.Keep(), nil
	}
	rights := t.plain
	if p.run != nil {
		rights = p.run.rights
	}
	s := p.member.session
	p.identity = &identity{
		Author:  &gate.Author{Session: &s.Session, Program: string(program)},
		Session: s, Rights: rights, Run: p.run, PID: p.pid,
		role: rights.role(string(program), l), launch: l, member: p.member, table: t,
	}
	if l.git != nil && (l.file != "git" || string(program) == l.file) {
		p.identity.Git, l.git.PID = l.git, p.pid
	}
	p.member.role, p.member.git = p.identity.role, p.identity.Git
	p.identity.inheritLocked()
	if p.identity.hookLocked(); p.identity.role&gate.Agent != 0 && s.hooks == "" {
		s.hooks = api.HooksAbsent
	}
	return Caller{p.identity, tid}.Keep(), fresh
}

// Sessions returns the live sessions, oldest first.
func (t *Table) Sessions() []*Session {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reapLocked()
	var list []*Session
	for _, s := range t.sessions {
		list = append(list, s)
	}
	slices.SortFunc(list, func(a, b *Session) int {
		return cmp.Or(cmp.Compare(a.Began(), b.Began()), cmp.Compare(a.Name, b.Name))
	})
	return list
}

// Running returns the sessions that have a run, or a process on a plain mount.
func (t *Table) Running() []*Session {
	list := t.Sessions()
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.DeleteFunc(list, func(s *Session) bool { return s.runs == 0 && len(s.alive) == 0 })
}

// Alone reports whether no other session than the caller's can be at work.
func (c Caller) Alone() bool {
	return c.Run != nil && c.table.running.Load() == 1 && c.table.plain.Rules.Mode == containment.ReadOnly
}

// Describe reports on the sessions. A POSIX session that has observed nothing
// is left out: every shell that asks for the list has one.
func (t *Table) Describe() []api.Session {
	list := []api.Session{}
	for _, s := range t.Sessions() {
		observed := s.Count()
		t.mu.RLock()
		if s.alive == nil || observed > 0 {
			list = append(list, api.Session{
				Name: s.Name, Started: time.Unix(0, int64(cmp.Or(s.Began(), t.began))), Runs: s.runs, Observed: observed,
				Mode: s.rights.Rules.Mode, Gate: s.rights.Policy.Gate.Mode, Hooks: s.hooks,
			})
		}
		t.mu.RUnlock()
	}
	return list
}

// Processes returns how many processes the table holds.
func (t *Table) Processes() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reapLocked()
	return len(t.pidfds)
}

func (t *Table) newSessionLocked(name string) *Session {
	s := &Session{Session: gate.Session{Name: name}, rights: t.plain}
	s.numbered = IsNumbered(name)
	s.Begin(now())
	t.sessions[name] = s
	return s
}

func now() gate.Time { return gate.Time(time.Now().UnixNano()) }
