package apply

import (
	"cmp"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/draft"
	"guardfs/internal/git/plumbing"
	"guardfs/internal/patch"
)

// A file that one side has removed may have been moved. Git looks for it among this many
// of that side's new files, of up to this size.
const maxMoves, maxMoved = 2000, 1 << 20

// merger merges the files that both sides have changed.
type merger struct {
	*sides
	// toDraft is set for an update.
	toDraft  bool
	from, to *containment.Root
	// gains lists the files that the side which is to be changed has added.
	gains func() []string

	changes map[string]draft.Change
	// marked has the files with conflict markers.
	marked map[string]string
	takes  map[string]taking
}

// merge returns the changes with each conflict that git can merge resolved, in the order of their paths.
func (m *merger) merge(changes []draft.Change) ([]draft.Change, error) {
	m.changes, m.marked, m.takes = map[string]draft.Change{}, map[string]string{}, map[string]taking{}
	for _, c := range changes {
		m.changes[c.Path] = c
	}
	for _, repo := range m.repos {
		if err := m.keepStashed(repo); err != nil {
			return nil, err
		} else if err := m.fromShared(repo); err != nil {
			return nil, err
		}
	}
	groups := map[string][]draft.Change{}
	for _, c := range m.sorted() {
		if (c.Mergeable && c.Conflict != "" || c.RemovedByBoth()) && !m.isOutput(c) && max(c.Base().Size, c.Want.Size, c.Found.Size) <= patch.MaxSize {
			top := m.topOf(c.Path)
			groups[top] = append(groups[top], c)
		}
	}
	for top, group := range groups {
		moves := m.moves(top, group)
		if len(moves) == 0 && !slices.ContainsFunc(group, func(c draft.Change) bool { return !c.RemovedByBoth() }) {
			continue
		} else if err := m.mergeFiles(top, append(group, moves...), nil); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(m.sorted(), draft.Change.RemovedByBoth), nil
}

func (m *merger) sorted() []draft.Change {
	return slices.SortedFunc(maps.Values(m.changes), func(a, b draft.Change) int { return cmp.Compare(a.Path, b.Path) })
}

// moves returns the new files to which those of a group may have been moved.
func (m *merger) moves(top string, group []draft.Change) (found []draft.Change) {
	fits := func(file string, s filestate.State) bool {
		return s.IsFile() && s.Size <= maxMoved && len(found) < maxMoves && m.topOf(file) == top && !m.survey.Regenerable(file)
	}
	if slices.ContainsFunc(group, func(c draft.Change) bool { return !c.Want.Exists() }) {
		for _, c := range m.sorted() {
			if c.Conflict == "" && !c.Base().Exists() && !c.Found.Exists() && fits(c.Path, c.Want) {
				found = append(found, c)
			}
		}
	}
	if slices.ContainsFunc(group, func(c draft.Change) bool { return !c.Found.Exists() }) {
		for _, file := range m.gains() {
			var c draft.Change
			c.Path = file
			other, _ := filestate.Look(m.from, file) // both may have made the same move
			if c.Found, _ = filestate.Look(m.to, file); m.changes[file].Path == "" && !other.IsFile() && fits(file, c.Found) {
				found = append(found, c)
			}
		}
	}
	return found
}

// mergeFiles merges some of one repository's files, byte for byte as they are in the work
// trees. With bases, it starts from those, and passes over what takes leaves out.
func (m *merger) mergeFiles(top string, group []draft.Change, bases map[string]plumbing.Entry) error {
	o, err := m.objects(top)
	if err != nil {
		return err
	}
	o.Git = o.Set("merge.directoryRenames=false") // most of each directory is not there
	nameOf := func(c draft.Change) string { return strings.TrimPrefix(c.Path, top+"/") }
	var trees [3]plumbing.ID
	var entries [3]map[string]plumbing.Entry
	const base, found, want = 0, 1, 2
	for side := range trees {
		if entries[side], err = write(o, group, nameOf, func(c draft.Change) (filestate.State, draft.Opener) {
			switch side {
			case found:
				return c.Found, func() (*os.File, error) { return m.to.OpenFile(c.Path) }
			case want:
				return c.Want, c.Open
			}
			return map[bool]filestate.State{true: c.Base()}[bases == nil], c.OpenBase
		}); err != nil {
			return err
		}
		for i := 0; i < len(group) && side == base; i++ {
			if e, ok := bases[nameOf(group[i])]; ok {
				entries[base][string(e.Path)] = e
			}
		}
		if trees[side], err = o.Edit("", slices.Collect(maps.Values(entries[side]))); err != nil {
			return err
		}
	}
	ours, theirs := trees[found], trees[want]
	if m.toDraft {
		ours, theirs = theirs, ours
	}
	merge, err := o.Merge(trees[base], ours, theirs)
	if err != nil {
		return err
	}
	merged, err := o.Entries(merge.Tree)
	if err != nil {
		return err
	}
	stands := func(c draft.Change) bool {
		return merged[nameOf(c)] == entries[found][nameOf(c)] && (!c.Want.IsFile() || !c.Found.IsFile() || c.Want.SameRights(c.Found))
	}
	var mixed []plumbing.ID
	for _, c := range group {
		if e := merged[nameOf(c)]; e.ID != "" && !stands(c) && e != entries[want][nameOf(c)] {
			mixed = append(mixed, e.ID)
		}
	}
	contents, err := o.Read(mixed...)
	for i := 0; i < len(group) && err == nil; i++ {
		c, name := group[i], nameOf(group[i])
		at := slices.IndexFunc(merge.Conflicts, func(conflict plumbing.Conflict) bool { return conflict.Path == name })
		switch result := merged[name]; {
		case bases != nil && (at >= 0 && !m.takes[c.Path].conflict || at < 0 && !m.takes[c.Path].clean):
			continue
		case at >= 0:
			m.marked[c.Path], err = o.Marked(merge, merge.Conflicts[at])
			c.Conflict, c.Mergeable = merge.Conflicts[at].Describe(m.marked[c.Path]), false
		case stands(c):
			delete(m.changes, c.Path)
			continue
		case result == entries[want][name]:
			c.Conflict = ""
		case result.ID == "":
			c.Want, c.Conflict = filestate.State{}, ""
		default:
			c = c.With(modeOf(result, c), []byte(contents[result.ID]))
		}
		m.changes[c.Path] = c
	}
	return err
}

// write makes a blob of one side of each change.
func write(o plumbing.Objects, group []draft.Change, nameOf func(draft.Change) string, side func(draft.Change) (filestate.State, draft.Opener)) (map[string]plumbing.Entry, error) {
	var list []plumbing.Entry
	var contents []string
	for _, c := range group {
		state, open := side(c)
		if !state.Exists() {
			continue
		}
		content, err := draft.ReadAll(state, open)
		if err != nil {
			return nil, &os.PathError{Op: "read", Path: api.Path(c.Path).String(), Err: api.Cause(err)}
		}
		e := plumbing.Entry{Path: api.Path(nameOf(c)), Mode: plumbing.File}
		if !state.IsFile() {
			e.Mode = plumbing.Symlink
		} else if state.Mode&unix.S_IXUSR != 0 {
			e.Mode = plumbing.Executable
		}
		list, contents = append(list, e), append(contents, string(content))
	}
	ids, err := o.Write(contents...)
	entries := map[string]plumbing.Entry{}
	for i, id := range ids {
		list[i].ID = id
		entries[string(list[i].Path)] = list[i]
	}
	return entries, err
}

// modeOf returns the mode of a merged file. Git knows only whether it is executable.
func modeOf(result plumbing.Entry, c draft.Change) uint32 {
	if result.Mode == plumbing.Symlink {
		return unix.S_IFLNK | 0o777
	}
	mode := uint32(unix.S_IFREG | 0o644)
	for _, s := range []filestate.State{c.Found, c.Want} {
		if s.IsFile() {
			mode = s.Mode
		}
	}
	if (mode&unix.S_IXUSR != 0) == (result.Mode == plumbing.Executable) {
		return mode
	} else if result.Mode == plumbing.Executable {
		return mode | mode&0o444>>2
	}
	return mode &^ 0o111
}

// withDirs adds the directories that the changes need, which a merge may have left out.
func withDirs(changes []draft.Change, to *containment.Root, umask uint32) (all []draft.Change) {
	made := map[string]bool{".": true}
	var makeDir func(dir string) filestate.State
	makeDir = func(dir string) filestate.State {
		now, _ := filestate.Look(to, dir)
		if now.Exists() || dir == "." {
			return now
		}
		above := makeDir(path.Dir(dir))
		if !made[dir] {
			made[dir] = true
			all = append(all, draft.FromFile(dir, now, filestate.State{Mode: unix.S_IFDIR | 0o777&^umask, UID: above.UID, GID: above.GID}, ""))
		}
		return above
	}
	for _, c := range changes {
		if c.Want.Exists() && !c.Found.Exists() && !made[path.Dir(c.Path)] {
			makeDir(path.Dir(c.Path))
		}
		if !c.Want.IsDir() || !made[c.Path] || c.Found.Exists() {
			all = append(all, c)
		}
		made[c.Path] = made[c.Path] || c.Want.IsDir()
	}
	return all
}
