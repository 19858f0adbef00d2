package guard

import (
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/git/command"
	"guardfs/internal/gitrepo"
	"guardfs/internal/refusal"
	"guardfs/internal/session"
	"guardfs/internal/work"
)

// Guard follows the git commands in one workspace.
type Guard struct {
	Ledger *work.Ledger
	// Held is nil if no change can be held.
	Held Held
	// Wording returns a caller as a refusal addresses it.
	Wording func(session.Caller) refusal.Caller

	// pending is set while there is news, or a command that may bring some.
	pending atomic.Bool
	ending  sync.WaitGroup

	mu     sync.Mutex // guards the rest
	runs   map[*command.Process]*run
	news   map[string][]work.Gone // by lasting name
	closed bool

	watching sync.Mutex // guards heads, and is held while one is read
	heads    map[string]*head
}

// run is a git process that matters, until it exits.
type run struct {
	*command.Process
	caller session.Caller // good for its session, and not for its observations
	name   string         // the session's, in the history
	// dir is where it started, in the workspace.
	dir   string
	spec  command.Pathspec
	top   string // that its paths start from
	pidfd *os.File

	start, judge, recheck, end sync.Once
	// judged is when its verdict began, or 0. Refusal is set if it may change nothing.
	judged  atomic.Int64
	refusal atomic.Pointer[api.Error]

	// stashed and added are set once a step or a hook of its has run git stash, and git add.
	stashed, added atomic.Bool
	// outside is set if its git directory is outside the workspace.
	outside atomic.Bool
	// staged is what a commit found staged, and partial the name of the index that it makes for its paths.
	staged  map[string]gitrepo.Blob
	partial string
	aside   map[string]aside // guarded by Guard.mu
}

// Answer is what a request is to be told, once.
type Answer struct {
	// Refusal has just barred the process. Kill is set if to refuse its changes would not fail it.
	Refusal *api.Error
	Kill    bool
	Lines   []string
}

// Step is what a process is about to do.
type Step struct {
	// Changes is set for any change, and Name for one that makes a file.
	Changes bool
	Name    string
}

func applies(c session.Caller) bool { return c.Identified() && c.Rights.Policy.Gate.Mode != gate.Off }

// Meet comes before a process opens or changes anything.
func (g *Guard) Meet(c session.Caller, step Step) (a Answer) {
	if c.Git == nil && !g.pending.Load() || !applies(c) {
		return a
	}
	// An agent's own stderr reaches no model, and a stash may be the pop that brings the work back.
	if !g.sheltered(c) && c.Hooked == nil && c.Thread != 0 && c.Actor(0).Role&gate.Agent == 0 && (c.Git == nil || c.Git.Verb != "stash") {
		a.Lines = g.TakeNews(c.Session)
	}
	if above := g.find(c.Shelter); above != nil && c.Git != nil {
		above.stashed.CompareAndSwap(false, c.Git.Verb == "stash")
		above.added.CompareAndSwap(false, c.Git.Action == command.Adds || c.Git.Verb == "update-index")
	}
	r := g.runOf(c)
	if r == nil {
		return a
	}
	r.start.Do(func() {
		if repo := g.repoOf(r); repo != nil {
			r.outside.Store(repo.Outside())
			g.begin(r, repo)
		}
	})
	judge := func(verdict func(*gitrepo.Repo)) {
		if repo := g.repoOf(r); repo != nil {
			if verdict(repo); a.Refusal != nil && c.Rights.Policy.Gate.Mode == gate.Enforce {
				r.refusal.Store(a.Refusal)
				a.Kill = repo.Outside() || r.HidesFailure
			}
		}
	}
	if step.Changes || r.outside.Load() {
		r.judge.Do(func() {
			r.judged.Store(int64(now()))
			judge(func(repo *gitrepo.Repo) {
				var lines []string
				a.Refusal, lines = g.judgeWhole(c, r, repo)
				a.Lines = append(a.Lines, lines...)
			})
		})
	}
	// A commit reads its index again after its hooks, and then locks its branch.
	switch {
	case r.Verb != "commit" || r.refusal.Load() != nil || !strings.HasSuffix(step.Name, ".lock"):
	case strings.HasPrefix(step.Name, "next-index-"):
		r.partial = step.Name
	case !strings.HasPrefix(step.Name, "index.") && step.Name != r.indexName(false)+".lock":
		r.recheck.Do(func() { judge(func(repo *gitrepo.Repo) { a.Refusal = g.judgeAgain(c, r, repo) }) })
	}
	return a
}

func now() gate.Time { return gate.Time(time.Now().UnixNano()) }

// runOf returns the run of a git process that is no step of another's, or nil.
func (g *Guard) runOf(c session.Caller) *run {
	p := c.Git
	if p == nil || !p.Shelters && !p.Looks && !p.Switches && p.Action != command.Resets && p.Action != command.Adds && p.Verb != "clean" || g.sheltered(c) {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if r := g.runs[p]; r != nil || g.closed {
		return r
	}
	pidfd, err := unix.PidfdOpen(p.PID, unix.O_NONBLOCK)
	if err != nil {
		return nil
	}
	r := &run{Process: p, caller: c, name: g.Ledger.Recorder.Lasting(c.Session), pidfd: os.NewFile(uintptr(pidfd), "pidfd")}
	r.dir, _ = g.inWorkspace(c, p.Dir, ".")
	if repo := g.Ledger.Repos.Around(r.dir); repo != nil {
		// Its paths may be absolute, by whatever name it knows the top.
		below := strings.TrimPrefix(path.Join(g.Ledger.Dir, r.dir), repo.Top())
		r.top = repo.Top()
		r.spec = command.Compile(p.Paths, p.Literal, strings.TrimSuffix(p.Dir, below), p.Dir)
	}
	if g.runs == nil {
		g.runs = map[*command.Process]*run{}
	}
	g.runs[p] = r
	g.ending.Go(func() {
		r.exited(true)
		g.finish(r)
	})
	return r
}

// inWorkspace returns the workspace's name for a path that a process has given in a directory.
func (g *Guard) inWorkspace(c session.Caller, dir, given string) (string, bool) {
	if !path.IsAbs(given) {
		given = dir + "/" + given
	}
	for _, root := range g.Wording(c).Roots {
		if given = path.Clean(given); root != "" && containment.Within(root, given) {
			return path.Clean("./" + given[len(root):]), true
		}
	}
	return "", false
}

// exited reports whether the process has gone, or the guard has let go of it.
func (r *run) exited(wait bool) (gone bool) {
	poll := func(fd uintptr) bool {
		n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		gone = n > 0
		return gone
	}
	raw, err := r.pidfd.SyscallConn()
	if err == nil && wait {
		err = raw.Read(poll)
	} else if err == nil {
		err = raw.Control(func(fd uintptr) { poll(fd) })
	}
	return gone || err != nil
}

// repoOf returns the repository that the run works on, unless it has been told of another.
func (g *Guard) repoOf(r *run) *gitrepo.Repo {
	repo := g.Ledger.Repos.Around(r.dir)
	if repo == nil || r.dir == "" {
		return nil
	}
	own, _ := repo.Dirs()
	is := func(given, meant string) bool {
		dir, inside := g.inWorkspace(r.caller, r.Dir, given)
		return given == "" || given == meant || inside && path.Join(g.Ledger.Dir, dir) == meant
	}
	if !is(r.GitDir, own) && !is(r.GitDir, repo.Top()+"/.git") || !is(r.WorkTree, repo.Top()) {
		return nil
	}
	return repo
}

func (g *Guard) finish(r *run) {
	r.end.Do(func() {
		if repo := g.repoOf(r); repo != nil && (r.Switches || r.MakesCommits) {
			g.watch(repo, moment{ended: r}, func(*head) {})
		}
		g.report(r)
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.runs, r.Process)
		r.pidfd.Close()
		g.updatePendingLocked()
	})
}

// Settle returns once the commands that have exited have been accounted for.
func (g *Guard) Settle() {
	for _, r := range g.running() {
		if r.exited(false) {
			g.finish(r)
		}
	}
}

func (g *Guard) running() (runs []*run) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, r := range g.runs {
		runs = append(runs, r)
	}
	slices.SortFunc(runs, func(a, b *run) int { return int(a.Began - b.Began) })
	return runs
}

// Close accounts for the commands so far, and follows no more.
func (g *Guard) Close() {
	g.mu.Lock()
	g.closed = true
	g.mu.Unlock()
	for _, r := range g.running() {
		r.pidfd.Close()
	}
	g.ending.Wait()
}

func (g *Guard) find(p *command.Process) *run {
	if p == nil {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.runs[p]
}

// sheltered reports whether the process is a step or a hook of a git command that is still running.
func (g *Guard) sheltered(c session.Caller) bool { return g.find(c.Shelter) != nil }

// Barred returns the refusal of the command that the process is, or is part of, or nil.
func (g *Guard) Barred(c session.Caller) *api.Error {
	for _, p := range [...]*command.Process{c.Git, c.Shelter} {
		if r := g.find(p); r != nil && r.refusal.Load() != nil {
			return r.refusal.Load()
		}
	}
	return nil
}

// Use returns the part that the process has in a git command, for a file.
func (g *Guard) Use(c session.Caller, file string) gate.GitUse {
	switch {
	case g.sheltered(c):
		return gate.Unstopped
	case c.Git == nil:
		return gate.NotGit
	case c.Git.Action != command.Discards && c.Git.Revision == "":
		return gate.Unstopped
	}
	// A checkout with no such file among its paths is a switch, which git holds to clean files.
	if r := g.find(c.Git); r != nil && r.Verb == "checkout" && !g.takesIn(r, file) {
		return gate.Unstopped
	}
	return gate.Discarding
}

// takesIn reports whether a file is among a run's paths.
func (g *Guard) takesIn(r *run, file string) bool {
	return r.spec.Matches(strings.TrimPrefix(path.Join(g.Ledger.Dir, file), strings.TrimSuffix(r.top, "/")+"/"))
}

// MayTake judges an open of a file that has changed since the command was judged.
func (g *Guard) MayTake(c session.Caller, paths []string, v *gate.Version) *api.Error {
	if c.Git == nil || c.Git.Action != command.Adds && c.Git.Action != command.Commits || c.Git.Scope&command.Unstaged == 0 || c.Git.Index != "" {
		return nil
	}
	r := g.find(c.Git)
	if r == nil || r.judged.Load() == 0 || v.Made < gate.Time(r.judged.Load()) || v.Author == nil || v.By(c.Author.Session) || v.Output {
		return nil
	}
	file := paths[0]
	if !g.takesIn(r, file) || c.Rights.Classifier.File(file).Class != gate.Guarded {
		return nil
	}
	owner := gate.Owner{Session: v.Author.Session.Name, Program: v.Author.Program}
	return g.Wording(c).Takes(r.Verb, []refusal.Work{{Path: file, Owners: []gate.Owner{owner}}}, false)
}
