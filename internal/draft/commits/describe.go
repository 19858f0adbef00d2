package commits

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"guardfs/internal/api"
	"guardfs/internal/git/plumbing"
)

// maxShown is how many files' committed content is shown apart.
const maxShown = 1000

// Describe returns what the draft would give the repository, as text that no patch is
// found in. Shown reports whether a path's file is as committed, so that the patch shows it.
func (r *Repo) Describe(shown func(file string) bool) (string, error) {
	commits, err := r.Commits()
	if err != nil {
		return "", err
	}
	var text strings.Builder
	if extends, err := r.Extends(); err != nil {
		return "", err
	} else if !extends {
		fmt.Fprintf(&text, "The draft has dropped or rewritten %s, which it began with.\n\n", r.Base.Head.Short())
	}
	if len(commits) > 0 {
		log, err := r.Objects.Feed(strings.Join(api.Convert[string](commits), "\n")+"\n",
			"diff-tree", "--stdin", "--pretty=medium", "--always", "--root", "-r", "--name-status", "--diff-merges=first-parent")
		if err != nil {
			return "", err
		}
		text.WriteString(log + "\n\n")
	}
	if err := r.describeUnshown(&text, shown); err != nil {
		return "", err
	}
	for _, e := range r.Draft.Staged {
		if !slices.Contains(r.Base.Staged, e) {
			fmt.Fprintf(&text, "Staged: %s\n", e.Path)
		}
	}
	others := r.Others(r.Draft.Branch == r.Base.Branch)
	for _, name := range slices.Sorted(maps.Keys(others)) {
		fmt.Fprintf(&text, "Kept under refs/guardfs/%s: %s at %s\n", r.draft.Name, api.Path(name), others[name].Short())
	}
	if text.Len() == 0 || r.Top == "." {
		return text.String(), nil
	}
	return fmt.Sprintf("In the repository %s:\n\n%s", r.Top, text.String()), nil
}

// describeUnshown adds what the commits hold and the draft's files do not, such as what was changed again.
func (r *Repo) describeUnshown(text *strings.Builder, shown func(file string) bool) error {
	if r.Draft.Head == r.Base.Head || r.Draft.Head == "" {
		return nil
	}
	before, err := r.Objects.Tree(r.Base.Head)
	if err != nil {
		return err
	}
	changed, err := r.Objects.Changed("diff-tree", string(before), string(r.Draft.Head))
	changed = slices.DeleteFunc(changed, func(e plumbing.Entry) bool { return e.Mode == plumbing.Gitlink || shown(r.Path(string(e.Path))) })
	if err != nil || len(changed) == 0 {
		return err
	}
	args := []string{"diff-tree", "-p", "--no-ext-diff", "--no-textconv", string(before), string(r.Draft.Head), "--"}
	for i := 0; i < len(changed) && len(changed) <= maxShown; i++ {
		args = append(args, string(changed[i].Path))
	}
	patch, err := r.Objects.Ask(args...)
	text.WriteString("Committed, and not so in the draft's files:\n\n    " + strings.ReplaceAll(patch, "\n", "\n    ") + "\n\n")
	return err
}
