package guard

import (
	"cmp"
	"maps"
	"slices"

	"guardfs/gate"
	"guardfs/internal/api"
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

// judgeWhole returns a command's refusal, or else what it is to be told. Again is for a commit's second time.
func (g *Guard) judgeWhole(c session.Caller, r *run, repo *gitrepo.Repo, again bool) (*api.Error, []string) {
	if refused := g.judgeHead(c, r, repo); refused != nil {
		return refused, nil
	}
	act, spec, wording := gate.Take, r.spec, g.Wording(c)
	switch {
	case r.Scope == 0 || again && r.Scope != command.Staged:
		return nil, nil
	case r.Action == command.Resets:
		if act = gate.Discard; r.Revision != "" {
			// It is a path if it is no revision, and git then takes it file by file.
			if repo.Resolve(r.Revision) == "" && repo.TracksAny(spec.Matches) {
				return nil, nil
			}
			spec = command.Pathspec{}
		}
	case r.Index != "": // it is a snapshot of an agent's, or `guardfs commit`
		return nil, nil
	}
	changes := g.Ledger.Changes(repo, r.Scope, spec)
	if target := cmp.Or(repo.Resolve(r.Target), repo.Resolve("origin/"+r.Target)); target != "" {
		for _, path := range repo.At(target).Staged() {
			if state, _ := filestate.Look(g.Ledger.Root, path); state.Exists() && !repo.Tracked(path) {
				changes[path] |= command.Untracked // it is in the way
			}
		}
	}
	var found survey
	g.survey(&found, c, repo, changes, act, spec)
	if r.Recurses && act == gate.Discard {
		g.surveySubmodules(&found, c, repo, spec, r.Verb == "rm" || r.Verb == "submodule--helper")
	}
	switch {
	case found.spared == nil && (found.taken == nil || act == gate.Discard || r.Action == command.Stashes): // that is told as set aside
		return nil, nil
	case found.spared == nil:
		return nil, []string{wording.AlsoTakes(r.Verb, found.taken)}
	case act == gate.Discard:
		return wording.Discards(r.Verb, found.spared), nil
	case r.Action == command.Stashes:
		return wording.Stashes(found.spared, found.own, found.untracked), nil
	}
	return wording.Takes(r.Verb, found.spared), nil
}

// maxTaken is how many files of the user's are looked into, to be named.
const maxTaken = 100

// surveySubmodules is for a command that discards their changes, or removes them.
func (g *Guard) surveySubmodules(found *survey, c session.Caller, repo *gitrepo.Repo, spec command.Pathspec, removes bool) {
	scope, all := command.Staged|command.Unstaged, command.Pathspec{}
	if removes {
		scope |= command.Untracked
	}
	for _, sub := range repo.Submodules(spec.Matches) {
		g.survey(found, c, sub, g.Ledger.Changes(sub, scope, all), gate.Discard, all)
		g.surveySubmodules(found, c, sub, all, removes)
	}
}

func (g *Guard) survey(found *survey, c session.Caller, repo *gitrepo.Repo, changes map[string]command.Scope, act gate.Act, spec command.Pathspec) {
	reading, asker, classes := g.Ledger.Read(0), g.Ledger.Asker(c.Session), c.Rights.Classifier.Survey()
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
				spared = append(spared, g.Ledger.Shown(owner))
			default:
				taken = append(taken, g.Ledger.Shown(owner))
			}
		}
		switch {
		case spared == nil && taken == nil || classes.File(path).Class != gate.Guarded || spec.Names(repo.Name(path)) && g.release(c, f):
		case spared != nil:
			found.spared, own = append(found.spared, refusal.Work{Path: path, Owners: spared}), false
		default:
			found.taken = append(found.taken, refusal.Work{Path: path, Owners: taken})
		}
		// git's stash fails on a path that is in neither the index nor the work tree.
		if own && (f.Staged.Exists || f.State.Exists()) {
			found.own, found.untracked = append(found.own, path), found.untracked || kinds&command.Untracked != 0
		}
	}
}

// release lets a session have a file that it has named, if it has seen it or there is nothing to see.
func (g *Guard) release(c session.Caller, f *work.File) bool {
	actor, seen := c.Actor(now()), !f.State.IsFile()
	_ = g.Ledger.Files.WithFileAt(f.Path, nil, func(s versions.Locked) error { // or else it has not been seen
		seen = s.File == nil || s.IsCurrent(actor)
		return nil
	})
	if seen {
		actor.Release(f.Path)
	}
	return seen
}
