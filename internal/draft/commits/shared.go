package commits

import (
	"strings"

	"guardfs/internal/git/plumbing"
)

// Shared returns what both sides have committed since the base, by the same commit or by one with the same patch.
// Before and after have the same paths, and an entry without an ID stands for no file.
func (r *Repo) Shared() (before, after []plumbing.Entry, _ error) {
	if r.Base.Head == "" || r.Draft.Head == "" || r.Real.Head == "" || r.Draft.Head == r.Base.Head || r.Real.Head == r.Base.Head {
		return nil, nil, nil
	}
	fork, found, err := r.Objects.Query("merge-base", string(r.Real.Head), string(r.Draft.Head))
	if !found {
		return nil, nil, err
	} else if extends, err := r.isAncestor(r.Base.Head, id(fork)); !extends {
		return nil, nil, err
	}
	list, err := r.Objects.Ask("rev-list", "--reverse", "--topo-order", "--right-only", "--cherry-mark", "--no-merges", string(r.Real.Head+"..."+r.Draft.Head))
	if err != nil || id(fork) == r.Base.Head && !strings.Contains(list, "=") {
		return nil, nil, err
	}
	tree, err := r.Objects.Tree(id(fork))
	for line := range strings.FieldsSeq(list) {
		if name, same := strings.CutPrefix(line, "="); same && err == nil {
			tree, err = r.withCommit(tree, id(name))
		}
	}
	if err == nil {
		before, err = r.Objects.Changed("diff-tree", string(tree), string(r.Base.Head))
	}
	if err == nil {
		after, err = r.Objects.Changed("diff-tree", string(r.Base.Head), string(tree))
	}
	return before, after, err
}

// withCommit returns a tree with one commit's change, or as it is if that does not fit.
func (r *Repo) withCommit(tree, name id) (id, error) {
	c, err := r.parse(name)
	if err != nil || len(c.parents) == 0 {
		return tree, err
	}
	parent, err := r.Objects.Tree(c.parents[0])
	if err != nil {
		return "", err
	}
	m, err := r.Objects.Merge(parent, tree, c.tree)
	if len(m.Conflicts) > 0 {
		return tree, err
	}
	return m.Tree, err
}
