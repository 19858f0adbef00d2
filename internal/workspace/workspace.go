package workspace

import (
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/disk/tree"
	"guardfs/internal/draft"
	"guardfs/internal/gitrepo"
	"guardfs/internal/rules/policy"
	"guardfs/internal/session"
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
)

// Workspace is one guarded directory.
type Workspace struct {
	dir      string
	root     *containment.Root
	draft    *draft.Draft // nil unless root is a draft's
	tree     *tree.Tree
	sessions *session.Table
	repos    *gitrepo.Repos
	mount    atomic.Pointer[Mount]

	files   files
	links   linkIndex
	hidden  hidden
	retries retries
	events  events
	settled pacer // git processes that have caught up with the outside
	lines   lineLimiter
	seen    seenBytes
	history historian
	tidier  tidier
	service service
	hashes  chan hashJob
	spent   chan int // descriptors to close once the reply has gone
	closing chan struct{}
	hasher  sync.WaitGroup

	openFiles atomic.Int64
}

// Mount is what the workspace needs to know of the mount that serves it.
type Mount struct {
	Kernel Kernel
	Point  string
	// Shared is set if the kernel checks permissions for several users.
	Shared bool
}

// Open opens the workspace at dir, which is absolute and free of symlinks.
// Processes under no run get the plain policy.
func Open(dir string, plain policy.Policy) (*Workspace, error) {
	root, err := containment.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return (&Workspace{dir: dir, root: root}).start(nil, plain)
}

func (w *Workspace) start(lower tree.Lower, plain policy.Policy) (_ *Workspace, err error) {
	w.hashes, w.spent, w.closing = make(chan hashJob, hashQueue), make(chan int, 8), make(chan struct{})
	if w.tree, err = tree.New(w.root, lower, w.forgotten); err != nil {
		w.root.Close()
		return nil, err
	}
	w.repos = gitrepo.New(w.root, w.dir)
	if w.sessions, err = session.NewTable(w.dir, plain, w.equip, w.Quiet); err != nil {
		w.tree.Close()
		w.root.Close()
		return nil, err
	}
	reserveHeadroom()
	w.hasher.Go(w.hashInBackground)
	return w, nil
}

// Attach connects the mount, before it serves any request.
func (w *Workspace) Attach(m Mount) {
	w.mount.Store(&m)
	w.tree.Attach(m.Kernel)
}

// Close releases all that a draft's workspace holds. No request is under way, and
// no handle open. The real directory's lasts as long as the process.
func (w *Workspace) Close() {
	close(w.closing)
	w.hasher.Wait()
	for len(w.hashes) > 0 {
		unix.Close((<-w.hashes).fd)
	}
	w.Replied()
	w.endRetries()
	w.sessions.Close()
	w.tree.Close()
	w.repos.Close()
	w.root.Close()
}

// Dir returns the workspace's real path.
func (w *Workspace) Dir() string { return w.dir }

// Displaced reports whether the directory has been moved or deleted.
func (w *Workspace) Displaced() bool {
	root := w.root
	if w.draft != nil {
		root = w.draft.Real()
	}
	now, err := root.Path()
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
	if w.draft != nil {
		w.draft.Refresh(nil) // also where no session has looked, such as git's index
	}
	w.files.sweep(w.tree)
	return w.sessions.StartRun(c, name, p, explain)
}

// Sessions describes the live sessions.
func (w *Workspace) Sessions() []api.Session { return w.sessions.Describe() }

// Counters returns the running totals and current sizes.
func (w *Workspace) Counters() api.Counters {
	counters := w.events.counters()
	counters.CachedFiles, counters.Watches, counters.Unwatched = w.tree.Sizes()
	counters.OpenFiles, counters.Processes = int(w.openFiles.Load()), w.sessions.Processes()
	return counters
}
