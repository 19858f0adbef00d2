package blame

import (
	"slices"
	"strings"

	"guardfs/gate"
)

// Content is what git would record of a path. The zero Content is no file.
type Content struct {
	Exists, Executable bool
	// Text is one line that stands for the whole, unless the file is text.
	Text string
}

// A file's existence and its mode are each woven as a text of one line or none.
const existence, mode, text, aspects = 0, 1, 2, 3

func (c Content) lines() (lines [aspects][]string) {
	if c.Exists {
		lines[existence] = []string{"exists"}
	}
	if c.Executable {
		lines[mode] = []string{"executable"}
	}
	lines[text] = slices.Collect(strings.Lines(c.Text))
	return lines
}

// Version is a file's content, and who made it so.
type Version struct {
	Content
	Author
	// Committed is set if some commit is known to have had it.
	Committed bool
}

// Work is how a file's last version differs from a base, and whose work that is.
type Work struct {
	versions []Version
	base     Content
	weaves   [aspects]weave
	first    *step
	views    [aspects]*view
}

// Of compares the last of a file's versions, of which there is at least one, with its committed content.
func Of(versions []Version, base Content) Work {
	w, earlier := Work{versions: versions}, map[Content]bool{}
	var inBase [aspects]map[string]bool
	for i, lines := range base.lines() {
		inBase[i] = keysOf(lines)
	}
	for n, v := range withoutDetours(versions, base) {
		next := &step{v.Author, n}
		if n == 0 {
			w.first = next
		}
		for i, lines := range v.lines() {
			w.weaves[i].add(lines, next, v.Kind == Restored || earlier[v.Content] && v.Text != "", inBase[i])
			if v.Committed || v.Content == base {
				w.weaves[i].noteCommitted()
			}
		}
		earlier[v.Content] = true
	}
	return w.Against(base)
}

// withoutDetours leaves out each run of restored versions that ends where it began, as a stash and its pop do.
// One that leads from an earlier commit to the base and back has set nothing aside: it goes back on a commit.
func withoutDetours(versions []Version, base Content) (kept []Version) {
	find := func(list []Version, c Content) int {
		return slices.IndexFunc(list, func(v Version) bool { return v.Content == c })
	}
	began := 0 // the version from which the run set out
	for _, v := range versions {
		if v.Kind != Restored {
			began = len(kept)
		} else if i := find(kept[began:], v.Content); i >= 0 && (!kept[began+i].Committed || find(kept[began+i+1:], base) < 0) {
			kept = kept[:began+i+1]
			continue
		}
		kept = append(kept, v)
	}
	return kept
}

// Against is the same versions beside another base, such as the staged content.
func (w Work) Against(base Content) Work {
	w.base = base
	for i, lines := range base.lines() {
		w.views[i] = w.weaves[i].view(lines, w.first)
	}
	return w
}

// Last returns the last version.
func (w Work) Last() Version { return w.versions[len(w.versions)-1] }

// counted leaves out the lines of a file that is gone, which are all its remover's.
func counted(views [aspects]*view, exists bool) []*view {
	if exists {
		return views[:]
	}
	return views[existence : existence+1]
}

// Authors returns each who has a share in the difference, as of their latest one.
func (w Work) Authors() []Author {
	var owners []*step
	for _, v := range counted(w.views, w.Last().Exists) {
		owners = with(owners, v.owners(func(entry) bool { return true })...)
	}
	return authors(owners)
}

// Editors returns those who have changed more than the layout of lines that stay another's
// work: of the session's own lines, and of everyone else's.
func (w Work) Editors(session string) (ofOwn, ofOthers []Author) {
	editors := map[bool][]*step{}
	v := w.views[text]
	for _, e := range v.entries {
		if c := v.change(e); w.Last().Exists && c.editors != nil {
			own := indexOf(c.owners, session) >= 0
			editors[own] = with(editors[own], c.editors...)
		}
	}
	return authors(editors[true]), authors(editors[false])
}

// AuthorsIn is Authors for the part of the difference that other content has too.
func (w Work) AuthorsIn(staged Content) []Author {
	if w.Last().Content == staged {
		return w.Authors()
	}
	for i, v := range slices.Backward(w.versions) {
		if v.Content == staged {
			return Of(w.versions[:i+1], w.base).Authors()
		}
	}
	var owners []*step
	other := w.Against(staged)
	for i, v := range counted(w.views, staged.Exists) {
		has := other.views[i].inBase
		owners = with(owners, v.owners(func(e entry) bool { return e.line != nil && has[e.line] != (e.inBase != "") })...)
	}
	return authors(owners)
}

func authors(steps []*step) (list []Author) {
	for _, s := range steps {
		list = append(list, s.Author)
	}
	return list
}

// Only returns the base with the session's changes and no others. Tangled has
// those from whose changes they cannot be told apart.
func (w Work) Only(session string) (c Content, tangled []gate.Owner) {
	var texts [aspects]string
	var others []*step
	for i, v := range w.views {
		texts[i], _ = v.only(session)
		others = with(others, v.tangled(session)...)
	}
	switch exists := texts[existence] != ""; {
	case exists && w.Last().Exists:
		c = Content{true, texts[mode] != "", texts[text]}
	case exists: // another has removed it
		return w.base, nil
	case texts[text] != "" && w.Last().Exists: // another has made it
		others = with(others, w.views[existence].owners(entry.isLive)...)
	}
	for _, s := range others {
		tangled = append(tangled, s.Owner)
	}
	return c, tangled
}

// MissingFrom returns those who have work here that later content lacks. Its layout may differ.
func (w Work) MissingFrom(later Content) []Author {
	var owners []*step
	for i, lines := range later.lines() {
		if i >= len(counted(w.views, w.Last().Exists)) {
			break
		}
		v, whole, surplus := w.views[i], gist(strings.Join(lines, "")), map[string]int{}
		for _, text := range lines {
			surplus[gist(text)]++
		}
		for _, e := range v.entries {
			if e.isLive() {
				surplus[gist(e.text)]--
			}
		}
		owners = with(owners, v.owners(func(e entry) bool {
			if e.inBase != "" {
				return gist(e.inBase) != "" && surplus[gist(e.inBase)] > 0
			}
			return e.isLive() && surplus[gist(e.text)] < 0 && !strings.Contains(whole, gist(e.text))
		})...)
	}
	return authors(owners)
}
