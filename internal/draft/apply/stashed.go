package apply

import (
	"slices"

	"guardfs/internal/api"
	"guardfs/internal/draft"
	"guardfs/internal/draft/commits"
	"guardfs/internal/patch"
)

// taking says which results of a merge from the commit count for a file.
type taking struct{ clean, conflict bool }

// keepStashed keeps the uncommitted work that a draft began with, where git stash has taken it
// out there. Such a file is merged from the commit instead. Until the real side has committed the
// file, an update takes only the conflicts from that, so that the stash can still be popped.
func (m *merger) keepStashed(repo *commits.Repo) error {
	names, err := repo.StashedNames()
	if err != nil || len(names) == 0 || repo.Base.Head == "" || repo.Real.Head == "" {
		return err
	}
	before, err := repo.Objects.Entries(repo.Base.Head)
	if err != nil {
		return err
	}
	now, err := repo.Objects.Entries(repo.Real.Head)
	if err != nil {
		return err
	}
	var group []draft.Change
	for _, name := range names {
		file, committed := repo.Path(name), before[name] != now[name]
		c, ok := m.changes[file]
		if m.toDraft && !ok {
			c = m.draft.FromBase(file)
			ok = c.Want.Exists() == (now[name].ID != "") // or else the file is not as the commit has it
		}
		resolved := !committed && slices.Contains(m.draft.Unresolved(), api.Path(file))
		if ok && !resolved && !c.Base().IsDir() && !c.Want.IsDir() && !c.Found.IsDir() && max(c.Want.Size, c.Found.Size) <= patch.MaxSize {
			group = append(group, c)
			m.takes[file] = taking{clean: committed || !m.toDraft, conflict: c.Want.Exists() && c.Found.Exists()}
		}
	}
	if group == nil {
		return nil
	}
	return m.mergeFiles(string(repo.Top), group, before)
}
