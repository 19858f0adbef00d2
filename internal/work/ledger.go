package work

import (
	"path"
	"sync"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/git/command"
	"guardfs/internal/gitrepo"
	"guardfs/internal/history/journal"
	"guardfs/internal/history/recorder"
	"guardfs/internal/session"
	"guardfs/internal/versions"
)

// spareLife is how long a reading of the journal waits for the next question, as in an `rm -r`.
const spareLife = 100 * time.Millisecond

// Ledger answers for one workspace.
type Ledger struct {
	// Dir is the workspace's real path.
	Dir      string
	Root     *containment.Root
	Repos    *gitrepo.Repos
	Files    *versions.Table
	Recorder *recorder.Recorder
	Sessions *session.Table

	mu       sync.Mutex // guards the rest
	spare    *Reading
	doomed   []*doomed
	touched  map[string]*gate.Version
	replaced map[string]replaced
}

// Reading is the ledger for one goroutine's questions. Call Done after them.
type Reading struct {
	*Ledger
	pid int
	// journal is nil until it is needed, and if there is none.
	journal *journal.Reader
	opened  int64
	expiry  *time.Timer
}

// Read begins a reading. With a process id it may go on with that process's last.
func (l *Ledger) Read(pid int) *Reading {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.spare
	if r == nil || r.pid != pid {
		return &Reading{Ledger: l, pid: pid}
	}
	l.spare = nil
	r.expiry.Stop()
	return r
}

// Done ends the reading.
func (r *Reading) Done() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.spare != nil || r.pid == 0 || r.journal == nil || time.Since(time.Unix(0, r.opened)) > 10*spareLife {
		r.close()
		return
	}
	r.spare, r.expiry = r, time.AfterFunc(spareLife, r.Close)
}

// Close lets go of the journal, until the next reading.
func (l *Ledger) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.spare != nil {
		l.spare.close()
	}
	l.spare = nil
}

func (r *Reading) close() {
	if r.journal != nil {
		r.journal.Close()
	}
	r.journal = nil
}

// records returns the journal as it is at least since that time, or nil.
func (r *Reading) records(since int64) *journal.Reader {
	// A file's times come from a coarser clock, and its last record follows its last write.
	if r.journal == nil || since > r.opened-int64(20*time.Millisecond) {
		r.close()
		if store, _ := r.Recorder.Store(); store != nil {
			r.opened = time.Now().UnixNano()
			r.journal, _ = store.ReadContents() // without it, the work is the user's
		}
	}
	return r.journal
}

// Committed reports whether a file's content is what HEAD has.
func (l *Ledger) Committed(file string) bool {
	f, err := l.Root.OpenFile(file)
	if err != nil {
		return false
	}
	defer f.Close()
	return l.Repos.Committed(file, int(f.Fd()))
}

// Shown returns an owner by the name that its session has in `guardfs status`.
func (l *Ledger) Shown(owner gate.Owner) gate.Owner {
	owner.Session = l.Recorder.Shown(owner.Session)
	return owner
}

// Asker returns a session as the gate weighs others' work for it.
func (l *Ledger) Asker(s *session.Session) gate.Asker {
	a := gate.Asker{Session: l.Recorder.Lasting(s), Began: s.Began(), Running: map[string]bool{}}
	for _, other := range l.Sessions.Running() {
		a.Running[l.Recorder.Lasting(other)] = true
	}
	return a
}

// Changes returns the paths that may have changes of those kinds, and which kinds.
func (l *Ledger) Changes(repo *gitrepo.Repo, scope command.Scope, spec command.Pathspec) map[string]command.Scope {
	changes := map[string]command.Scope{}
	for _, file := range repo.Staged() {
		// A file that is as it was staged still differs from HEAD.
		kinds := command.StagedElsewhere
		if spec.Matches(repo.Name(file)) {
			kinds = command.Staged | command.Unstaged
		}
		if kinds&scope != 0 {
			changes[file] = kinds & scope
		}
	}
	if scope&command.Unstaged != 0 {
		for _, file := range repo.Touched(spec.Matches) {
			changes[file] |= command.Unstaged
		}
	}
	if scope&command.Untracked != 0 {
		l.eachUntracked(repo, spec, func(file string) { changes[file] |= command.Untracked })
	}
	return changes
}

// Removed returns the committed files at or below a path that are gone from the work tree.
func (l *Ledger) Removed(below string) (files []string) {
	repo := l.Repos.Around(below)
	if repo == nil {
		return nil
	}
	for file := range l.Changes(repo, command.Unstaged, command.Compile([]string{path.Join(l.Dir, below)}, true, repo.Top(), "/")) {
		if state, _ := filestate.Look(l.Root, file); !state.Exists() {
			files = append(files, file)
		}
	}
	return files
}

func (l *Ledger) eachUntracked(repo *gitrepo.Repo, spec command.Pathspec, visit func(file string)) {
	_ = tree.Walk(l.Root, repo.InWorkspace(), func(file string, entry fuse.DirEntry) bool { // git says what it cannot list
		switch {
		case entry.Name == ".git":
		case entry.Mode == unix.S_IFDIR:
			if !spec.Enters(repo.Name(file)) || repo.IgnoresDir(file) {
				return false
			}
			inner, _ := filestate.Look(l.Root, path.Join(file, ".git"))
			return !inner.Exists()
		case (entry.Mode == unix.S_IFREG || entry.Mode == unix.S_IFLNK) && !repo.Tracked(file) && spec.Matches(repo.Name(file)):
			if _, ignored := repo.Ignored(file); !ignored {
				visit(file)
			}
		}
		return false
	})
}
