package guard

import (
	"slices"

	"guardfs/internal/disk/filestate"
	"guardfs/internal/git/command"
	"guardfs/internal/gitrepo"
	"guardfs/internal/session"
	"guardfs/internal/work"
)

// Held knows the changes to protected paths that some runs see and others do not.
type Held interface {
	// Own returns the paths at which the caller sees a held change, in order, and the ledger of those.
	Own(c session.Caller) (*work.Ledger, []string)
	// Staged returns the paths at which git's index has a version that is held for others.
	Staged(c session.Caller) []string
}

func (g *Guard) ownHeld(c session.Caller) (*work.Ledger, []string) {
	if g.Held == nil {
		return nil, nil
	}
	return g.Held.Own(c)
}

// changes is the ledger's Changes, in the work tree that the caller sees.
func (g *Guard) changes(c session.Caller, repo *gitrepo.Repo, scope command.Scope, spec command.Pathspec) map[string]command.Scope {
	changes := g.Ledger.Changes(repo, scope, spec)
	ledger, held := g.ownHeld(c)
	for _, file := range held {
		if in := g.Ledger.Repos.Find(file); in == nil || in.Top() != repo.Top() || !spec.Matches(repo.Name(file)) {
			continue
		}
		kinds := changes[file] &^ (command.Unstaged | command.Untracked)
		state, _ := filestate.Look(ledger.Root, file)
		if _, ignored := repo.Ignored(file); repo.Tracked(file) {
			kinds |= command.Unstaged & scope
		} else if state.Exists() && !state.IsDir() && !ignored {
			kinds |= command.Untracked & scope
		}
		if changes[file] = kinds; kinds == 0 {
			delete(changes, file)
		}
	}
	return changes
}

// overtaken returns the changes that are none: the real file is only behind the index, and to stage it would revert that.
func (g *Guard) overtaken(c session.Caller, changes map[string]command.Scope) []string {
	if g.Held == nil {
		return nil
	}
	_, own := g.Held.Own(c)
	return slices.DeleteFunc(g.Held.Staged(c), func(file string) bool {
		return changes[file]&(command.Unstaged|command.Untracked) == 0 || slices.Contains(own, file)
	})
}
