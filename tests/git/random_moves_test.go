package git

import (
	"cmp"
	"fmt"
	"strings"
)

// move is one actor's script, and what the ledger must know of it.
type move struct {
	actor, script string
	// token is the line that it adds.
	token *token
	// names is the file on its command line, and observes is what it gives to
	// `guardfs observe`.
	names, observes string
	// discards is set if it is meant to throw work away.
	discards bool
	// whole is set if a refusal must leave everything as it was.
	whole bool
	// stashes is set if it may change the list of stashes.
	stashes bool
	// aborts is set if it may never be refused.
	aborts bool
}

var (
	editedFiles = []string{"a.txt", "b.txt", "main.txt", "shared.txt", "shared.txt", "dir/c.txt"}
	branches    = []string{"main", "side", "clash"}
)

func pick[T any](r *round, from []T) T { return from[r.random.IntN(len(from))] }

// choose draws an actor's next move.
func (r *round) choose(actor string) move {
	switch n := r.random.IntN(100); {
	case n < 5:
		return r.create(actor)
	case n < 30 || actor == user:
		return r.insert(actor)
	case n < 60 && r.inProgress() != "":
		return r.abort(actor)
	}
	file, branch := pick(r, editedFiles), pick(r, branches)
	look := pick(r, []string{"", "cat " + file + "; "})
	m := pick(r, []move{
		{script: "git add -A", whole: true},
		{script: look + "git add " + file, names: file, whole: true},
		{script: "git commit -qm staged", whole: true},
		{script: "git commit -qam all", whole: true},
		{script: "git commit -q --amend -m amended", whole: true},
		{script: "guardfs commit -m own", whole: true},
		{script: "guardfs commit -m own", whole: true},
		{script: "guardfs commit -m own", whole: true},
		{script: "guardfs observe " + file, observes: file},
		{script: "git log -3 --format=%s"},
		{script: "git stash -q", stashes: true, whole: true},
		{script: "git stash -qu", stashes: true, whole: true},
		{script: look + "git stash push -q -- " + file, names: file, stashes: true, whole: true},
		{script: "git stash pop -q", stashes: true},
		{script: "git stash pop -q", stashes: true},
		{script: pick(r, []string{"git checkout -q .", "git restore ."}), discards: true},
		{script: look + "git restore " + file, names: file, discards: true},
		{script: "git clean -qfd", discards: true},
		{script: look + "rm " + file, names: file, discards: true, whole: true},
		{script: "git reset -q --hard", discards: true, whole: true},
		{script: "git reset -q " + pick(r, []string{"", "--soft HEAD~", "--hard HEAD~"}), discards: true, whole: true},
		{script: "git switch -q " + branch, whole: true},
		{script: "git switch -qf " + branch, discards: true, whole: true},
		{script: "git merge -q " + branch, whole: true},
		{script: "git merge -q --autostash " + branch, stashes: true, whole: true},
		{script: "git rebase -q " + branch, whole: true},
		{script: "git rebase -q --autostash " + branch, stashes: true, whole: true},
	})
	m.actor = actor
	return m
}

// insert adds a token to a file, which it creates if someone has removed it.
func (r *round) insert(actor string) move {
	t := r.newToken(actor, pick(r, editedFiles))
	script := fmt.Sprintf("echo %s >> %s", t.text, t.path)
	if r.random.IntN(2) == 0 {
		script = fmt.Sprintf("sed -i '%di %s' %s", 1+r.random.IntN(20), t.text, t.path)
		// A short file has no such line.
		script += fmt.Sprintf("; grep -q %[1]s %[2]s || echo %[1]s >> %[2]s", t.text, t.path)
	}
	return move{actor: actor, token: t, script: fmt.Sprintf("mkdir -p dir; test ! -e %[1]s || cat %[1]s; %s", t.path, script)}
}

// create saves a new file in one step.
func (r *round) create(actor string) move {
	t := r.newToken(actor, fmt.Sprintf("new%d.txt", len(r.tokens)))
	return move{actor: actor, token: t, script: fmt.Sprintf(`echo %s > "$TMPDIR/%[2]s"; mv "$TMPDIR/%[2]s" .`, t.text, t.path)}
}

func (r *round) abort(actor string) move {
	return move{actor: actor, script: "git " + cmp.Or(r.inProgress(), "merge") + " --abort", discards: true, stashes: true, aborts: true}
}

// mergeAutostash returns the commit that a stopped merge has stashed, if any.
func (r *round) mergeAutostash() string {
	if !r.Exists(".git/MERGE_AUTOSTASH") {
		return ""
	}
	return strings.TrimSpace(r.Read(".git/MERGE_AUTOSTASH"))
}

// inProgress returns the git command that has stopped half-way, if any.
func (r *round) inProgress() string {
	switch {
	case r.Exists(".git/rebase-merge"):
		return "rebase"
	case r.Exists(".git/MERGE_HEAD"):
		return "merge"
	}
	return ""
}
