package commits

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"guardfs/internal/api"
	"guardfs/internal/git/plumbing"
)

// Joined is both sides' commits and staging as one. Wherever they conflict, the real side's lines stand.
type Joined struct {
	Head, Index id
	// Commits counts those that the draft adds.
	Commits   int
	Conflicts []api.Step
}

// Commits returns the draft's own, oldest first. Of a merge it follows the first parent.
func (r *Repo) Commits() ([]plumbing.ID, error) {
	if r.Draft.Head == r.Base.Head || r.Draft.Head == "" {
		return nil, nil
	}
	args := []string{"rev-list", "--reverse", "--first-parent", string(r.Draft.Head)}
	for _, known := range []id{r.Base.Head, r.Real.Head} {
		if known != "" {
			args = append(args, "^"+string(known))
		}
	}
	list, err := r.Objects.Ask(args...)
	return api.Convert[id](strings.Fields(list)), err
}

// Extends reports whether the draft's HEAD still has all the commits that it began with.
func (r *Repo) Extends() (bool, error) {
	if r.Base.Head == r.Draft.Head {
		return true, nil
	}
	return r.isAncestor(r.Base.Head, r.Draft.Head)
}

// join replays the draft's commits onto the real HEAD, and merges what is staged. With sign it signs as git commit would.
func (r *Repo) join(sign bool) (j Joined, err error) {
	if err := r.settledInDraft(); err != nil {
		return j, err
	}
	extends, err := r.Extends()
	if err != nil {
		return j, err
	} else if !extends && r.Draft.Branch != r.Base.Branch && r.Draft.Head != r.Real.Head {
		return j, r.refusal("the draft is on %s, which lacks commits that it began with. Switch back to %s there, or land its commits with: guardfs draft apply %s --branch NAME",
			BranchName(r.Draft.Branch), BranchName(r.Base.Branch), r.draft.Name)
	}
	if err := r.joinHeads(&j, extends, sign); err != nil {
		return j, err
	}
	if r.replayed[r.Draft.Head] = j.Head; len(r.Base.Staged)+len(r.Draft.Staged)+len(r.Real.Staged) == 0 {
		j.Index, err = r.Objects.Tree(j.Head)
		return j, err
	}
	return j, r.joinIndexes(&j)
}

func (r *Repo) joinHeads(j *Joined, extends, sign bool) error {
	if j.Head = r.Real.Head; r.Draft.Head == r.Base.Head || r.Draft.Head == "" {
		return nil
	}
	commits, err := r.Commits()
	if err != nil {
		return err
	}
	forward := r.Real.Head == r.Base.Head
	if !forward && extends {
		if forward, err = r.isAncestor(r.Real.Head, r.Draft.Head); err != nil {
			return err
		}
		// What the real side has dropped since must not come back.
		if kept, err := r.isAncestor(r.Base.Head, r.Real.Head); err != nil {
			return err
		} else if !kept {
			forward = false
		}
	}
	if forward && !slices.ContainsFunc(r.inner, (*Repo).renamedCommits) {
		j.Head, j.Commits = r.Draft.Head, len(commits)
		return nil
	}
	if sign {
		setting, _, err := r.Git.Query("config", "--type=bool", "commit.gpgSign")
		if sign = setting == "true"; err != nil {
			return err
		}
	}
	for i, commit := range commits {
		if err := r.replay(j, commit, i == 0 && !extends, sign); err != nil {
			return err
		}
	}
	return nil
}

func (r *Repo) renamedCommits() bool {
	for was, is := range r.replayed {
		if was != is && was != r.Base.Head {
			return true
		}
	}
	return false
}

// commit is a commit object, as far as a replay keeps it.
type commit struct {
	tree              id
	parents           []id
	author            string
	encoding, message string
}

func (r *Repo) parse(name id) (c commit, _ error) {
	var text strings.Builder
	err := r.Objects.Pipe(nil, &text, "cat-file", "commit", string(name))
	head, message, _ := strings.Cut(text.String(), "\n\n")
	c.message = message
	for line := range strings.SplitSeq(head, "\n") {
		switch key, value, _ := strings.Cut(line, " "); key {
		case "tree":
			c.tree = id(value)
		case "parent":
			c.parents = append(c.parents, id(value))
		case "author":
			c.author = value
		case "encoding":
			c.encoding = value
		}
	}
	return c, err
}

// replay puts one commit on top of j.Head. If the draft has rewritten what it began
// with, its first commit is taken as a change of that.
func (r *Repo) replay(j *Joined, name id, rewrites, sign bool) error {
	c, err := r.parse(name)
	if err != nil {
		return err
	}
	var parent id
	if len(c.parents) > 0 {
		parent, c.parents = c.parents[0], c.parents[1:]
	}
	if rewrites {
		parent = r.Base.Head
	}
	before, err := r.Objects.Tree(parent)
	if err != nil {
		return err
	}
	ours, err := r.Objects.Tree(j.Head)
	if err != nil {
		return err
	}
	subject, _, _ := strings.Cut(c.message, "\n")
	tree, err := r.merge(j, before, ours, c.tree, fmt.Sprintf(", in the draft's commit %s (%s)", name.Short(), strconv.Quote(subject)))
	if r.replayed[name] = j.Head; err != nil || tree == ours && before != c.tree && len(c.parents) == 0 && len(j.Conflicts) == 0 {
		return err // as in a rebase, one that the real side has made too is dropped
	}
	args := []string{"commit-tree", string(tree)}
	for _, one := range append([]id{j.Head}, c.parents...) {
		if one != "" {
			args = append(args, "-p", string(one))
		}
	}
	if sign {
		args = append(args, "-S")
	}
	author, rest, _ := strings.Cut(c.author, " <")
	email, date, _ := strings.Cut(rest, "> ")
	made, err := r.Objects.Set("i18n.commitEncoding="+cmp.Or(c.encoding, "UTF-8")).
		With("GIT_AUTHOR_NAME="+author, "GIT_AUTHOR_EMAIL="+email, "GIT_AUTHOR_DATE=@"+date).Feed(c.message, args...)
	j.Head, r.replayed[name] = id(made), id(made)
	j.Commits++
	return err
}

// merge notes each conflict once. The draft's trees first get the new names of their submodules' commits.
func (r *Repo) merge(j *Joined, base, ours, theirs id, where string) (_ id, err error) {
	if theirs, err = r.renameGitlinks(theirs); err == nil {
		base, err = r.renameGitlinks(base)
	}
	if err != nil {
		return "", err
	}
	m, err := r.Objects.Merge(base, ours, theirs)
	if err != nil {
		return "", err
	}
	// A submodule's replayed commit has the real side's in it.
	choose := func(c plumbing.Conflict) (plumbing.Entry, bool) {
		return c.Theirs, c.Theirs.Mode == plumbing.Gitlink && slices.ContainsFunc(r.inner, func(sub *Repo) bool {
			has, _ := sub.isAncestor(c.Ours.ID, c.Theirs.ID) // or else it is a conflict
			return string(sub.Top) == r.Path(c.Path) && has
		})
	}
	for _, c := range m.Conflicts {
		if _, chosen := choose(c); chosen || slices.ContainsFunc(j.Conflicts, func(s api.Step) bool { return string(s.Path) == r.Path(c.Path) }) {
			continue
		}
		marked, err := r.Objects.Marked(m, c)
		if err != nil {
			return "", err
		}
		j.Conflicts = append(j.Conflicts, r.step(c.Path, c.Describe(marked)+where))
	}
	return r.Objects.Settle(m, ours, choose)
}

func (r *Repo) renameGitlinks(tree id) (id, error) {
	var renamed []plumbing.Entry
	for _, sub := range r.inner {
		if !sub.renamedCommits() {
			continue
		}
		name := r.Name(string(sub.Top))
		entries, err := r.Objects.Entries(tree, name)
		if err != nil {
			return "", err
		}
		if e := entries[name]; e.Mode == plumbing.Gitlink && e.ID != sub.Base.Head && sub.replayed[e.ID] != "" {
			e.ID = sub.replayed[e.ID]
			renamed = append(renamed, e)
		}
	}
	return r.Objects.Edit(tree, renamed)
}

func (r *Repo) joinIndexes(j *Joined) (err error) {
	var base, ours, theirs, head id
	for _, side := range [...]struct {
		tree *id
		state
	}{{&base, r.Base}, {&ours, r.Real}, {&theirs, r.Draft}, {&head, state{Head: r.Base.Head}}} {
		if *side.tree, err = r.indexTree(side.state); err != nil {
			return err
		}
	}
	// What was staged as the draft began stays so, unless the draft has changed it further.
	if kept, err := r.Objects.Merge(head, theirs, base); err != nil {
		return err
	} else if theirs, err = r.Objects.Settle(kept, theirs, func(plumbing.Conflict) (_ plumbing.Entry, _ bool) { return }); err != nil {
		return err
	}
	j.Index, err = r.merge(j, base, ours, theirs, ", in what is staged")
	return err
}
