package plumbing

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"guardfs/internal/api"
)

// The words after a conflict's markers.
const (
	OurLabel   = "real directory"
	TheirLabel = "draft"
)

var errOldGit = errors.New("merging needs git 2.38 or later. Upgrade git")

// Merge is the result of merging two trees.
type Merge struct {
	// Tree has conflict markers wherever git can write them.
	Tree      ID
	Conflicts []Conflict
	labels    *strings.Replacer
}

// Conflict is a path that could not be merged, with each side's entry.
type Conflict struct {
	Path               string
	Base, Ours, Theirs Entry
}

// Merge joins the changes that two trees have made to a third, as a rebase of theirs onto
// ours would. The attributes are those of the work tree in which git runs.
func (o Objects) Merge(base, ours, theirs ID) (m Merge, err error) {
	if base == theirs || ours == theirs {
		return Merge{Tree: ours}, nil
	} else if base == ours {
		return Merge{Tree: theirs}, nil
	}
	// Before 2.40, git takes the base only as a parent.
	g := o.With("GIT_AUTHOR_NAME=guardfs", "GIT_AUTHOR_EMAIL=", "GIT_COMMITTER_NAME=guardfs", "GIT_COMMITTER_EMAIL=")
	var commits [3]string
	for i, tree := range [...]ID{base, ours, theirs} {
		args := []string{"commit-tree", "-m", "-", string(tree)}
		if i > 0 {
			args = append(args, "-p", commits[0])
		}
		if commits[i], err = g.Ask(args...); err != nil {
			return m, err
		}
	}
	const conflicted, fatal, usage = 1, 128, 129
	answer, err := o.Ask("merge-tree", "--write-tree", "-z", "--no-messages", commits[1], commits[2])
	if Exited(err, usage) || Exited(err, fatal) && strings.Contains(err.Error(), "--write-tree") {
		return m, errOldGit
	} else if err != nil && (!Exited(err, conflicted) || answer == "") {
		return m, err
	}
	fields := Fields(answer)
	m = Merge{Tree: ID(fields[0]), labels: strings.NewReplacer(commits[1], OurLabel, commits[2], TheirLabel)}
	byPath := map[string]*Conflict{}
	for _, line := range fields[1:] {
		head, file, _ := strings.Cut(line, "\t")
		// A file that a directory has displaced gets its side's name.
		file = strings.TrimSuffix(strings.TrimSuffix(file, "~"+commits[1]), "~"+commits[2])
		if byPath[file] == nil {
			byPath[file] = &Conflict{Path: file}
		}
		c, words := byPath[file], strings.Fields(head)
		*map[string]*Entry{"1": &c.Base, "2": &c.Ours, "3": &c.Theirs}[words[2]] = Entry{api.Path(file), words[0], ID(words[1])}
	}
	for _, file := range slices.Sorted(maps.Keys(byPath)) {
		m.Conflicts = append(m.Conflicts, *byPath[file])
	}
	return m, nil
}

// Marked returns a conflict's file with its markers, or "" if it has none.
func (o Objects) Marked(m Merge, c Conflict) (string, error) {
	if !c.Ours.IsFile() || !c.Theirs.IsFile() {
		return "", nil
	}
	entries, err := o.Entries(m.Tree, c.Path)
	if err != nil || !entries[c.Path].IsFile() {
		return "", err
	}
	contents, err := o.Read(entries[c.Path].ID)
	text := m.labels.Replace(contents[entries[c.Path].ID])
	if Lines(text) == "" {
		return "", err
	}
	return text, err
}

// marker reports whether a line is a conflict marker of that character and label.
func marker(line, char, label string) bool {
	rest := strings.TrimLeft(line, char)
	if label == "" {
		return len(line)-len(rest) >= 7 && strings.TrimSpace(rest) == ""
	}
	return len(rest) < len(line) && strings.HasPrefix(rest, " "+label)
}

// sections calls each with every line of a marked text, and where it lies.
func sections(text string, each func(line string, in section)) {
	in := outside
	for line := range strings.Lines(text) {
		switch {
		case in == outside && marker(line, "<", OurLabel):
			in = inOurs
		case in == inOurs && marker(line, "|", "") || in == inOurs && strings.HasPrefix(line, "||||||| "):
			in = inBase
		case (in == inOurs || in == inBase) && marker(line, "=", ""):
			in = inTheirs
		case in == inTheirs && marker(line, ">", TheirLabel):
			each("", atEnd)
			in = outside
		default:
			each(line, in)
		}
	}
}

type section uint8

const (
	outside section = iota
	inOurs
	inBase
	inTheirs
	atEnd
)

// Lines names the places of a marked text's conflicts, by their side's lines. It is "" for none.
func Lines(text string) string {
	const named = 8
	var places []string
	at, count := 1, 0
	sections(text, func(_ string, in section) {
		switch in {
		case outside:
			at++
		case inTheirs:
			count++
		case atEnd:
			if places = append(places, fmt.Sprint(at)); count > 1 {
				places[len(places)-1] += fmt.Sprint("-", at+count-1)
			}
			at, count = at+count, 0
		default:
		}
	})
	switch {
	case len(places) == 0:
		return ""
	case len(places) == 1 && !strings.Contains(places[0], "-"):
		return "line " + places[0]
	case len(places) > named:
		places = append(places[:named], "and more")
	}
	return "lines " + strings.Join(places, ", ")
}

// Describe continues a sentence about a conflict's path. Marked is what Marked returns.
func (c Conflict) Describe(marked string) string {
	switch {
	case marked != "" && c.Base.ID == "":
		return "has been created in the real directory too, and differs at " + Lines(marked)
	case marked != "":
		return "has been changed in the real directory too, at " + Lines(marked)
	case c.Base.ID != "" && c.Ours.ID == "":
		return "has been removed from the real directory"
	case c.Base.ID == "" && c.Ours.ID != "" && c.Theirs.ID != "":
		return "has been created in the real directory too"
	case c.Base.ID == "":
		return "has been moved, or its directory has, on one side alone"
	}
	return "has been changed in the real directory"
}

// Settle returns a merge's tree with each conflict decided. Choose may give a path's entry.
// Otherwise it is as in ours, and in a text file only the lines that conflict are.
func (o Objects) Settle(m Merge, ours ID, choose func(Conflict) (Entry, bool)) (ID, error) {
	if len(m.Conflicts) == 0 {
		return m.Tree, nil
	}
	// What differs from ours at or below a conflict's name, or a name made from it, is put back first.
	back, err := o.Changed("diff-tree", string(m.Tree), string(ours))
	if err != nil {
		return "", err
	}
	entries := slices.DeleteFunc(back, func(e Entry) bool {
		return !slices.ContainsFunc(m.Conflicts, func(c Conflict) bool {
			rest, ok := strings.CutPrefix(m.labels.Replace(string(e.Path)), c.Path)
			return ok && (rest == "" || rest[0] == '/' || rest == "~"+OurLabel || rest == "~"+TheirLabel)
		})
	})
	for _, c := range m.Conflicts {
		if chosen, ok := choose(c); ok {
			entries = append(entries, chosen)
			continue
		}
		marked, err := o.Marked(m, c)
		if err != nil {
			return "", err
		} else if marked == "" {
			continue
		}
		var kept strings.Builder
		sections(marked, func(line string, in section) {
			if in == outside || in == inOurs {
				kept.WriteString(line)
			}
		})
		ids, err := o.Write(kept.String())
		if err != nil {
			return "", err
		}
		entries = append(entries, Entry{api.Path(c.Path), c.Ours.Mode, ids[0]})
	}
	return o.Edit(m.Tree, entries)
}

// Mark returns two texts as one conflict.
func Mark(ours, theirs string) string {
	ended := func(text string) string {
		if text == "" || strings.HasSuffix(text, "\n") {
			return text
		}
		return text + "\n"
	}
	return "<<<<<<< " + OurLabel + "\n" + ended(ours) + "=======\n" + ended(theirs) + ">>>>>>> " + TheirLabel + "\n"
}
