package guard

import (
	"path"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/git/command"
	"guardfs/internal/gitrepo"
	"guardfs/internal/session"
)

// judgeWhole returns a command's refusal, or else what it is to be told.
func (g *Guard) judgeWhole(c session.Caller, r *run, repo *gitrepo.Repo) (*api.Error, []string) {
	if refused := g.judgeHead(c, r, repo); refused != nil {
		return refused, nil
	}
	if r.Verb == "commit" {
		r.staged = stagedIn(repo.WithIndex(r.indexName(false)))
	}
	var found survey
	wording := g.Wording(c)
	switch {
	case r.Action == command.Resets:
		if g.surveyReset(&found, c, r, repo); found.spared != nil {
			return wording.Discards(r.Verb, found.spared), nil
		}
	case r.Verb == "reset" && r.Extends:
		g.releaseUncommitted(c, repo, repo.Resolve(r.Keeps))
	case r.Scope != 0 && r.Index == "": // another index is a snapshot of an agent's, or `guardfs commit`
		changes := g.changes(c, repo, r.Scope, r.spec)
		if behind := g.overtaken(c, changes); len(behind) > 0 {
			return wording.Reverts(r.Verb, behind), nil
		}
		switch g.survey(&found, c, repo, changes, gate.Take, r.spec); {
		case found.spared != nil && r.Action == command.Stashes:
			return wording.Stashes(found.spared, found.own, found.untracked), nil
		case found.spared != nil:
			return wording.Takes(r.Verb, found.spared, r.Scope == command.Staged), nil
		case found.taken != nil && r.Action != command.Stashes: // a stash's is told as set aside
			return nil, []string{wording.AlsoTakes(r.Verb, found.taken)}
		}
	}
	return nil, nil
}

// judgeAgain comes after a commit's hooks, for what they or a neighbour have staged meanwhile.
func (g *Guard) judgeAgain(c session.Caller, r *run, repo *gitrepo.Repo) *api.Error {
	if refused := g.judgeHead(c, r, repo); refused != nil || r.Scope != command.Staged && !r.added.Load() {
		return refused
	}
	repo = repo.WithIndex(r.indexName(true))
	changes, act := map[string]command.Scope{}, gate.Take
	for file, blob := range stagedIn(repo) {
		if before, was := r.staged[file]; !was || before != blob {
			changes[file] = command.Staged
		}
	}
	if r.indexName(true) == command.OwnIndex {
		act = gate.Discard // it is to hold nobody else's work
	}
	var found survey
	if g.survey(&found, c, repo, changes, act, command.Pathspec{}); found.spared == nil {
		return nil
	} else if r.added.Load() {
		return g.Wording(c).HookTakes(found.spared)
	}
	return g.Wording(c).Takes(r.Verb, found.spared, !r.Picks)
}

// indexName returns the file in git's directory that a commit is made from, before or after it has locked the index.
func (r *run) indexName(locked bool) string {
	switch {
	case r.Index != "":
		return path.Base(r.Index)
	case locked && (r.Picks || r.Scope != command.Staged && r.spec.IsAll()):
		return "index.lock"
	case locked && r.Scope != command.Staged:
		return r.partial
	}
	return "index"
}

func stagedIn(repo *gitrepo.Repo) map[string]gitrepo.Blob {
	blobs := map[string]gitrepo.Blob{}
	for _, file := range repo.Staged() {
		blobs[file] = repo.InIndex(file)
	}
	return blobs
}

// releaseUncommitted keeps what a reset turns back into changes from counting as others' work: the session
// has just been let drop those commits. Files that hold changes already are left as they are.
func (g *Guard) releaseUncommitted(c session.Caller, repo *gitrepo.Repo, target gitrepo.Commit) {
	if _, head := repo.Head(); target == "" || target == head {
		return
	}
	for _, file := range repo.At(target).Staged() {
		state, _ := filestate.Look(g.Ledger.Root, file)
		if head := repo.InHead(file); repo.InIndex(file) == head && (state.Exists() == head.Exists()) && (!state.IsFile() || g.Ledger.Committed(file)) {
			c.Actor(now()).Release(file)
		}
	}
}
