package guard

import (
	"cmp"
	"slices"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/git/command"
	"guardfs/internal/gitrepo"
	"guardfs/internal/session"
)

// The oldest give way past these.
const maxHeads, maxMoves, maxLookers = 256, 256, 1024

// head is what has happened to one work tree's HEAD since it was first looked at.
type head struct {
	branch   string
	commit   gitrepo.Commit
	switches []move
	commits  []move
	// told and looked have when each session last learned of the branch, and of its commits.
	told, looked map[string]gate.Time
}

// move is a switch away from a branch, or the making of a commit.
type move struct {
	by     gate.Owner
	from   string
	commit gitrepo.Commit
}

func appendMove(moves []move, m move) []move { return append(moves[max(0, len(moves)-maxMoves+1):], m) }

// Begin notes where HEAD is as a run starts.
func (g *Guard) Begin() {
	if repo := g.Ledger.Repos.Around("."); repo != nil {
		g.Settle()
		g.watch(repo, moment{}, func(*head) {})
	}
}

func (g *Guard) begin(r *run, repo *gitrepo.Repo) {
	if !r.Looks && !r.Switches && !r.MakesCommits && !r.Extends {
		return
	}
	g.Settle()
	g.watch(repo, moment{starting: r}, func(h *head) {
		if r.Looks {
			note(h.looked, r.name)
		}
	})
}

func note(times map[string]gate.Time, session string) {
	if len(times) >= maxLookers {
		clear(times)
	}
	times[session] = now()
}

// moment is why HEAD is read: a command that has yet to move it is starting, or one has ended.
type moment struct{ starting, ended *run }

// watch reads HEAD. What has changed since the last time was done by the command
// that has ended, or else by the latest that is running, or else outside.
func (g *Guard) watch(repo *gitrepo.Repo, at moment, then func(*head)) {
	dir, _ := repo.Dirs()
	suspects := slices.DeleteFunc(g.running(), func(r *run) bool {
		other := g.repoOf(r)
		return r == at.starting || r.refusal.Load() != nil || other == nil || other.Top() != repo.Top()
	})
	by := func(can func(*run) bool) *run {
		if slices.Contains(suspects, at.ended) && can(at.ended) {
			return at.ended
		}
		for _, r := range slices.Backward(suspects) {
			if can(r) {
				return r
			}
		}
		return &run{}
	}

	g.watching.Lock()
	defer g.watching.Unlock()
	branch, commit := repo.Head()
	h := g.heads[dir]
	if h == nil {
		if g.heads == nil || len(g.heads) == maxHeads {
			g.heads = map[string]*head{}
		}
		h = &head{branch: branch, commit: commit, told: map[string]gate.Time{}, looked: map[string]gate.Time{}}
		g.heads[dir] = h
	}
	if renamed := commit != "" && commit == h.commit && h.branch != "" && branch != "" && branch != h.branch && repo.Resolve("refs/heads/"+h.branch) == ""; branch != h.branch && !renamed {
		r := by(func(r *run) bool { return r.Switches })
		h.switches = appendMove(h.switches, move{by: gate.Owner{Session: r.name, At: now()}, from: h.branch})
	} else if r := by(func(r *run) bool { return r.MakesCommits }); commit != h.commit && r.name != "" && (r.Verb != "merge" || repo.IsMerge(commit)) {
		h.commits = appendMove(h.commits, move{by: gate.Owner{Session: r.name, At: now()}, commit: commit})
	}
	h.branch, h.commit = branch, commit
	then(h)
}

// judgeHead refuses, once, a command whose session may not know where HEAD is.
func (g *Guard) judgeHead(c session.Caller, r *run, repo *gitrepo.Repo) (refused *api.Error) {
	if !r.Extends && r.Branch == "" || r.Verb == "reset" && repo.Resolve(r.Keeps) == "" && repo.TracksAny(r.spec.Matches) {
		return nil // the last has a path, and leaves the branch alone
	}
	g.watch(repo, moment{starting: r}, func(h *head) {
		if by, stopped := g.rebaseOfAnother(c, r, repo, h); stopped {
			refused = g.Wording(c).Rebasing(r.Verb, g.Ledger.Shown(by))
		} else if from, by, switched := h.switchedFor(r.name, c.Session.Began()); switched && r.Extends {
			refused = g.Wording(c).Switched(r.Verb, from, h.branch, g.Ledger.Shown(by))
			note(h.told, r.name)
		} else if dropped := h.droppedBy(r, repo, c.Session.Began()); dropped != nil {
			refused = g.Wording(c).Drops(r.Verb, string(dropped.commit), h.branch, g.Ledger.Shown(dropped.by))
			note(h.looked, r.name)
		}
	})
	return refused
}

// rebaseOfAnother reports whether a running neighbour is in the middle of a rebase, whose --abort would drop what is added now.
func (g *Guard) rebaseOfAnother(c session.Caller, r *run, repo *gitrepo.Repo, h *head) (by gate.Owner, stopped bool) {
	if h.branch != "" || len(h.switches) == 0 || !r.MakesCommits {
		return by, false
	}
	by = h.switches[len(h.switches)-1].by
	return by, by.Session != r.name && repo.Rebasing() && g.Ledger.Asker(c.Session).Running[by.Session]
}

// switchedFor returns the branch that a session last knew of, if another has left that since.
func (h *head) switchedFor(session string, began gate.Time) (from string, by gate.Owner, switched bool) {
	from = h.branch
	for _, m := range slices.Backward(h.switches) {
		if m.by.Session == session || m.by.At <= max(began, h.told[session]) {
			break
		}
		if from = m.from; by.At == 0 {
			by = m.by
		}
	}
	return from, by, from != h.branch
}

// droppedBy returns the latest commit that the run may drop, of those that others have made since its session looked.
func (h *head) droppedBy(r *run, repo *gitrepo.Repo, began gate.Time) *move {
	unseen := slices.DeleteFunc(slices.Clone(h.commits), func(m move) bool {
		return m.by.Session == r.name || m.by.At <= cmp.Or(h.looked[r.name], began)
	})
	if r.Rewrites == command.NoRewrite || len(unseen) == 0 || r.Branch != "" && r.Branch != h.branch {
		return nil
	}
	base, has := repo.Resolve(r.Keeps), repo.Ancestry(h.commit)
	if r.Rewrites == command.IfBehind && has[base] {
		return nil
	}
	keeps := repo.Ancestry(base)
	for _, m := range slices.Backward(unseen) {
		if has[m.commit] && !keeps[m.commit] {
			return &m
		}
	}
	return nil
}
