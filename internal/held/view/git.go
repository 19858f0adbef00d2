package view

import (
	"context"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"guardfs/internal/gitrepo"
	"guardfs/internal/held"
	"guardfs/internal/rules/protect"
	"guardfs/internal/versions"
	"guardfs/internal/work"
	"guardfs/internal/workspace"
)

// Git's index is real and shared, so it can get ahead of the real file.

func (vs *Views) repo(file string) *gitrepo.Repo { return vs.real.Ledger().Repos.Find(file) }

func (r request) tracks(file string) bool {
	repo := r.all.repo(file)
	return repo != nil && repo.Tracked(file)
}

// isStaged reports whether git's index has the held version.
func (vs *Views) isStaged(c held.Change) bool {
	file := string(c.Path)
	repo := vs.repo(file)
	if repo == nil || c.Held.IsDir() && c.Real.IsDir() {
		return false
	}
	switch blob := repo.InIndex(file); {
	case !blob.Exists():
		return c.Tracked && (!c.Held.Exists() || c.Held.IsDir())
	case c.Held.Kind() == unix.S_IFLNK:
		target, _ := repo.Read(blob, unix.PathMax)
		return target == c.Held.Target
	case !c.Held.IsFile() || repo.HonoursModes() && (blob.Mode^c.Held.Mode)&unix.S_IXUSR != 0:
		return false
	default:
		f, err := c.Open()
		if err != nil {
			return false
		}
		defer f.Close()
		return repo.Holds(file, blob, int(f.Fd()), c.Held)
	}
}

// announceStaged follows a new index.
func (vs *Views) announceStaged(c Caller) {
	if c.Git == nil || !vs.Differs(c) {
		return
	}
	v := vs.of(c)
	v.awaitWriters(func(writer Caller) bool { return writer.PID == c.PID })
	for _, p := range v.snapshot() {
		if repo := vs.repo(string(p.Path)); p.announced || repo == nil || !p.Tracked && !repo.Tracked(string(p.Path)) {
			continue
		}
		if change := v.layer.Look(p.Record); !change.Void() && vs.isStaged(change) {
			v.amend(string(p.Path), func(p *published) { p.announced = true })
			vs.tell(c, string(p.Path))
		}
	}
}

// announceStaging comes as git reads a held file to stage it. The mount does not see an index outside the workspace.
func (vs *Views) announceStaging(c Caller, file string) {
	if repo := vs.repo(file); repo != nil && repo.Outside() {
		vs.tell(c, file)
	}
}

// gitView answers git's guard, which may ask during a change in a view.
type gitView Views

func (g *gitView) Own(c Caller) (ledger *work.Ledger, files []string) {
	v := (*Views)(g).of(c)
	if w := v.served.Load(); w != nil { // git has looked at them by now
		for _, p := range v.snapshot() {
			files = append(files, string(p.Path))
		}
		return w.Ledger(), files
	}
	return nil, nil
}

func (g *gitView) Staged(c Caller) (files []string) {
	vs := (*Views)(g)
	for _, v := range vs.list() {
		if v == vs.of(c) {
			continue
		}
		for _, change := range v.changes() {
			if vs.isStaged(change) {
				files = append(files, string(change.Path))
			}
		}
	}
	return files
}

// landTwin gives the real directory a file that git has checked out further down, as in
// a worktree, if it equals its twin and the checks allow that. They alone would pass the
// twin's first part too, as a write that is under way.
func (v *view) landTwin(c Caller, file string) {
	v.mu.Lock()
	change, isHeld := v.layer.Change(file), v.layer.Has(file) && !v.covers(path.Dir(file))
	v.mu.Unlock()
	if !isHeld || change.Void() || change.Conflicts() || !change.Held.IsFile() {
		return
	}
	actual := v.all.real
	if twin := (request{v, c, actual}).guard(file).Twin; twin == "" || !change.Copies(twin) {
		return
	}
	asker := actual.Begin(c, workspace.FromDraft)
	allowed := func(*workspace.Request) error {
		return asker.MayChange(protect.Change{Path: file, Was: change.Real.Kind(), Will: unix.S_IFREG, Open: func() (*os.File, error) { return change.Open() }},
			protect.Checker{Root: actual.Root()}.Has)
	}
	if allowed(nil) == nil && actual.Apply(context.Background(), c, workspace.Batch{
		Changes: held.Plan(actual.Root(), []held.Change{change}), Check: allowed, Placed: func(versions.Locked) {},
	}) == nil {
		v.landed(change)
	}
}
