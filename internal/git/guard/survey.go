package guard

import (
	"cmp"
	"maps"
	"slices"

	"guardfs/gate"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/git/command"
	"guardfs/internal/gitrepo"
	"guardfs/internal/refusal"
	"guardfs/internal/session"
	"guardfs/internal/versions"
	"guardfs/internal/work"
	"guardfs/internal/work/blame"
)

// survey is the foreign work that a command would meet.
type survey struct {
	// spared must be left alone, and taken need not be.
	spared, taken []refusal.Work
	// own has the files with the session's work and none that is spared.
	own       []string
	untracked bool // some of those are
}

func (g *Guard) surveyReset(found *survey, c session.Caller, r *run, repo *gitrepo.Repo) {
	spec := r.spec
	if r.Revision != "" {
		// It is a path if it is no revision, and git then takes it file by file.
		if repo.Resolve(r.Revision) == "" && repo.TracksAny(spec.Matches) {
			return
		}
		spec = command.Pathspec{}
	}
	changes := g.changes(c, repo, r.Scope, spec)
	if target := cmp.Or(repo.Resolve(r.Target), repo.Resolve("origin/"+r.Target)); target != "" {
		for _, file := range repo.At(target).Staged() {
			if state, _ := filestate.Look(g.Ledger.Root, file); state.Exists() && !repo.Tracked(file) {
				changes[file] |= command.Untracked // it is in the way
			}
		}
	}
	g.survey(found, c, repo, changes, gate.Discard, spec)
	if r.Verb != "worktree" {
		g.surveyNested(found, c, repo.Submodules(spec.Matches), r.Nested)
	} else if dir, ok := g.inWorkspace(c, r.Dir, r.Paths[0]); ok {
		if linked := g.Ledger.Repos.Around(dir); linked != nil && linked.InWorkspace() == dir && linked.Top() != repo.Top() {
			g.surveyNested(found, c, []*gitrepo.Repo{linked}, r.Nested)
		}
	}
}

// maxTaken is how many files of the user's are looked into, to be named.
const maxTaken = 100

func (g *Guard) surveyNested(found *survey, c session.Caller, repos []*gitrepo.Repo, does command.Nested) {
	scope, all := command.Staged|command.Unstaged, command.Pathspec{}
	switch does {
	case command.LeavesNested:
		return
	case command.RemovesNested:
		scope |= command.Untracked
	}
	for _, repo := range repos {
		g.survey(found, c, repo, g.changes(c, repo, scope, all), gate.Discard, all)
		g.surveyNested(found, c, repo.Submodules(all.Matches), does)
	}
}

func (g *Guard) survey(found *survey, c session.Caller, repo *gitrepo.Repo, changes map[string]command.Scope, act gate.Act, spec command.Pathspec) {
	ledger, held := g.ownHeld(c)
	apart := map[string]command.Scope{}
	for _, file := range held {
		if kinds, ok := changes[file]; ok {
			apart[file] = kinds
			delete(changes, file)
		}
	}
	if found.add(g.Ledger, c, repo, changes, act, spec); len(apart) > 0 {
		found.add(ledger, c, repo, apart, act, spec)
	}
}

func (found *survey) add(ledger *work.Ledger, c session.Caller, repo *gitrepo.Repo, changes map[string]command.Scope, act gate.Act, spec command.Pathspec) {
	reading, asker, classes := ledger.Read(0), ledger.Asker(c.Session), c.Rights.Classifier.Survey()
	defer reading.Done()
	for _, path := range slices.Sorted(maps.Keys(changes)) {
		kinds := changes[path]
		if kinds == command.Untracked && len(found.taken) >= maxTaken && !reading.Knows(path) {
			found.taken = append(found.taken, refusal.Work{Path: path, Owners: []gate.Owner{{}}})
			continue
		}
		f := reading.File(work.Question{Repo: repo, Path: path})
		var authors []blame.Author
		if kinds&(command.Unstaged|command.Untracked) != 0 {
			authors = f.Authors()
		}
		if kinds&(command.Staged|command.StagedElsewhere) != 0 {
			authors = append(authors, f.StagedAuthors()...)
		}
		var own bool
		var spared, taken []gate.Owner
		for _, owner := range f.Stakes(authors, asker, act, c.Actor(0).Released(path)) {
			switch kin := asker.Kin(owner); {
			case kin == gate.Self:
				own = true
			// To bring a deleted file back loses nothing, and is how an accident is mended.
			case act.Spares(kin) && (kin == gate.Neighbour || f.State.Exists() || f.Staged.Exists && f.Staged != f.Head):
				spared = append(spared, ledger.Shown(owner))
			default:
				taken = append(taken, ledger.Shown(owner))
			}
		}
		foreign := (spared != nil || taken != nil) && classes.File(path).Class == gate.Guarded
		if foreign && spec.Names(repo.Name(path)) {
			foreign = !release(ledger, c, f)
		}
		if foreign && spared != nil {
			found.spared, own = append(found.spared, refusal.Work{Path: path, Owners: spared}), false
		} else if foreign {
			found.taken = append(found.taken, refusal.Work{Path: path, Owners: taken})
		}
		// git's stash fails on a path that is in neither the index nor the work tree.
		if own && (f.Staged.Exists || f.State.Exists()) {
			found.own, found.untracked = append(found.own, path), found.untracked || kinds&command.Untracked != 0
		}
	}
}

// release lets a session have a file that it has named, if it has seen it or there is nothing to see.
func release(ledger *work.Ledger, c session.Caller, f *work.File) bool {
	actor, seen := c.Actor(now()), !f.State.IsFile()
	_ = ledger.Files.WithFileAt(f.Path, nil, func(s versions.Locked) error { // or else it has not been seen
		seen = s.File == nil || s.IsCurrent(actor)
		return nil
	})
	if seen {
		actor.Release(f.Path)
	}
	return seen
}
