package apply

import (
	"slices"

	"golang.org/x/sys/unix"

	"guardfs/internal/disk/filestate"
	"guardfs/internal/draft"
	"guardfs/internal/draft/commits"
	"guardfs/internal/git/plumbing"
	"guardfs/internal/patch"
)

// fromShared merges the files of the commits that both sides have, starting after those. Otherwise a
// further change of their lines would conflict, and a revert would pass for no change.
func (m *merger) fromShared(repo *commits.Repo) error {
	before, after, err := repo.Shared()
	if err != nil || len(after) == 0 {
		return err
	}
	nameOf := func(c draft.Change) string { return repo.Name(c.Path) }
	unfit := func(s filestate.State) bool { return s.Exists() && (!s.IsFile() || s.Size > patch.MaxSize) }
	var originals, group []draft.Change
	for _, e := range before {
		if c := m.draft.FromBase(repo.Path(string(e.Path))); !unfit(c.Want) {
			originals = append(originals, c)
		}
	}
	began, err := write(repo.Objects, originals, nameOf, func(c draft.Change) (filestate.State, draft.Opener) { return c.Want, c.Open })
	if err != nil {
		return err
	}
	bases := map[string]plumbing.Entry{}
	for i, e := range before {
		name, file := string(e.Path), repo.Path(string(e.Path))
		c, ok := m.changes[file]
		if !ok {
			c = m.draft.Across(file, m.toDraft)
			if c.Want.IsFile() && c.Found.IsFile() && (c.Want.Mode^c.Found.Mode)&unix.S_IXUSR == 0 {
				c.Want.Mode, c.Want.UID, c.Want.GID = c.Found.Mode, c.Found.UID, c.Found.GID
			}
		}
		// The commits say nothing of a file that was uncommitted at the start, or that a filter changes.
		if began[name].ID != e.ID || after[i].Mode == plumbing.Gitlink || c.Conflict != "" && !c.Mergeable ||
			slices.ContainsFunc([]filestate.State{c.Want, c.Found}, unfit) {
			continue
		}
		group, m.takes[file] = append(group, c), taking{clean: true}
		if after[i].ID != "" {
			bases[name] = after[i]
		}
	}
	if group == nil {
		return nil
	}
	return m.mergeFiles(string(repo.Top), group, bases)
}
