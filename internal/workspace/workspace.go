package workspace

import (
	"sync/atomic"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/replace"
	"guardfs/internal/disk/tree"
	"guardfs/internal/draft"
	"guardfs/internal/events"
	"guardfs/internal/git/guard"
	"guardfs/internal/gitrepo"
	"guardfs/internal/history/recorder"
	"guardfs/internal/notice"
	"guardfs/internal/pace"
	"guardfs/internal/refusal"
	"guardfs/internal/rules/classify"
	"guardfs/internal/rules/policy"
	"guardfs/internal/rules/protect"
	"guardfs/internal/seen"
	"guardfs/internal/session"
	"guardfs/internal/versions"
	"guardfs/internal/work"
)

type (
	// Caller is the process behind a request.
	Caller = session.Caller
	// Run is one `guardfs run`.
	Run = session.Run
	// Node is a file that the kernel knows.
	Node = tree.Node
	// Name is a name in a directory.
	Name = tree.Name
	// subject is the open, locked file that an operation is about.
	subject = versions.Locked
)

// Workspace is one guarded directory.
type Workspace struct {
	dir      string
	root     *containment.Root
	backing  draft.Backing
	tree     *tree.Tree
	sessions *session.Table
	repos    *gitrepo.Repos
	mount    atomic.Pointer[Mount]
	activity atomic.Pointer[Activity]

	files    *versions.Table
	hidden   protect.HiddenNames
	seen     *seen.Cache
	events   *events.Bus
	lines    notice.Limiter
	gitSyncs pace.Limiter // of the kernel's caches, for each git process
	recorder *recorder.Recorder
	ledger   *work.Ledger
	git      *guard.Guard
	stage    *replace.Stage
	// stateInside is guardfs's state directory, if the workspace holds it.
	stateInside string
	// holds is set if runs' changes to protected paths are held, and held in a workspace of held files.
	holds, held bool

	openFiles atomic.Int64
}

// Mount is what the workspace needs to know of the mount that serves it.
type Mount struct {
	Kernel tree.Kernel
	Point  string
	// Shared is set if the kernel checks permissions for several users.
	Shared bool
}

// Open opens the workspace at dir, which is absolute and free of symlinks.
// Processes under no run get the plain policy.
func Open(dir string, plain policy.Policy) (*Workspace, error) { return open(dir, plain, true) }

// OpenUnmounted is Open for a command that works on the directory while no daemon runs.
func OpenUnmounted(dir string, plain policy.Policy) (*Workspace, error) {
	return open(dir, plain, false)
}

func open(dir string, plain policy.Policy, watched bool) (*Workspace, error) {
	root, err := containment.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return start(root, dir, nil, watched, plain, func(*tree.Tree, *versions.Table) draft.Backing { return draft.Direct(root) })
}

// OpenDraft is Open for a draft of the directory at dir.
func OpenDraft(d *draft.Draft, dir string, plain policy.Policy) (*Workspace, error) {
	root, err := d.Root()
	if err != nil {
		return nil, err
	}
	return start(root, dir, d, true, plain, d.Backing)
}

func start(root *containment.Root, dir string, lower tree.Lower, watched bool, plain policy.Policy, backing func(*tree.Tree, *versions.Table) draft.Backing) (_ *Workspace, err error) {
	w := &Workspace{dir: dir, root: root, repos: gitrepo.New(root, dir), seen: new(seen.Cache), events: new(events.Bus)}
	if w.sessions, err = session.NewTable(dir, plain, w.equip, w.Quiet); err == nil {
		if err = w.follow(lower, watched, backing); err != nil {
			w.sessions.Close()
		}
	}
	if err != nil {
		w.repos.Close()
		root.Close()
		return nil, err
	}
	w.git = &guard.Guard{Ledger: w.ledger, Wording: func(c Caller) refusal.Caller { return (&Request{Caller: c, w: w}).wording() }}
	return w, nil
}

// follow sets up all that follows the files below the root.
func (w *Workspace) follow(lower tree.Lower, watched bool, backing func(*tree.Tree, *versions.Table) draft.Backing) (err error) {
	if w.tree, err = tree.New(w.root, w.dir, lower, watched, func(id filestate.ID) { w.files.Forgotten(id) }); err != nil {
		return err
	}
	w.files = versions.NewTable(w.root, w.tree, func(s subject) { w.backing.FirstSeen(s) })
	w.backing, w.recorder, w.stage = backing(w.tree, w.files), recorder.New(w.root, w.tree), new(replace.Stage)
	w.ledger = &work.Ledger{Dir: w.dir, Root: w.root, Repos: w.repos, Files: w.files, Recorder: w.recorder, Sessions: w.sessions}
	return nil
}

// equip gives new rights what needs the real directory.
func (w *Workspace) equip(rights *session.Rights) {
	rights.Classifier = classify.New(w.root, w.repos, rights.Policy.Gate)
	w.hidden.Learn(rights.Protection())
}

// Attach connects the mount, before it serves any request.
func (w *Workspace) Attach(m Mount) {
	w.mount.Store(&m)
	w.tree.Attach(m.Kernel)
}

// Close releases all that the workspace holds. No request is under way, and no handle open.
func (w *Workspace) Close() {
	if !w.held { // or else these are the real directory's
		w.git.Close()
		defer w.root.Close()
		defer w.repos.Close()
	}
	w.ledger.Close()
	w.recorder.Close()
	w.stage.Close()
	if !w.held {
		w.sessions.Close()
	}
	w.files.Close()
	w.tree.Close()
}

// mountpoint returns "" until there is a mount.
func (w *Workspace) mountpoint() string {
	if m := w.mount.Load(); m != nil {
		return m.Point
	}
	return ""
}

func (w *Workspace) isShared() bool {
	m := w.mount.Load()
	return m != nil && m.Shared
}

// Dir returns the workspace's real path.
func (w *Workspace) Dir() string { return w.dir }

// Displaced reports whether the directory has been moved or deleted.
func (w *Workspace) Displaced() bool {
	now, err := w.backing.Real().Path()
	return err != nil || now != w.dir
}

// Identify returns the caller behind a process or thread id.
func (w *Workspace) Identify(pid int) Caller { return w.sessions.Identify(int32(pid)) }

// As returns a caller that acts for a named session. It needs a Done of its own.
func (w *Workspace) As(c Caller, name string) (Caller, error) { return w.sessions.As(c, name) }

// SessionTable returns the table of the workspace's processes and sessions.
func (w *Workspace) SessionTable() *session.Table { return w.sessions }

// StartRun makes the caller and its descendants a run in the named session, or
// in a new one. Explain writes a line to a process's stderr, and returns soon.
func (w *Workspace) StartRun(c Caller, name string, p policy.Policy, explain func(pid int, line string)) (*Run, error) {
	// A command must see all that was done before it started.
	w.tree.SyncKernel()
	w.backing.Refresh() // also where no session has looked, such as git's index
	w.files.Sweep()
	w.git.Begin()
	return w.sessions.StartRun(c, name, p, explain)
}

// Sessions describes the live sessions.
func (w *Workspace) Sessions() []api.Session { return w.sessions.Describe() }

// Counters returns the running totals and current sizes.
func (w *Workspace) Counters() api.Counters {
	counters := w.events.Counters()
	counters.CachedFiles, counters.Watches, counters.Unwatched = w.tree.Sizes()
	counters.OpenFiles, counters.Processes = int(w.openFiles.Load()), w.sessions.Processes()
	return counters
}

// Subscribe returns a stream of events. See events.Bus.
func (w *Workspace) Subscribe() (stream <-chan api.Event, cancel func()) { return w.events.Subscribe() }

// Refusals returns the latest refusals and warnings, oldest first.
func (w *Workspace) Refusals() []api.Event { return w.events.Refusals() }
