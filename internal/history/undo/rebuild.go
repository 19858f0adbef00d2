package undo

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/replace"
	"guardfs/internal/history/journal"
)

// holder is a name under which an inode has its old content.
type holder struct {
	path  string
	state filestate.State
}

// rebuild plans for contents and modes. Files that are still there come first, so
// that a removed name becomes a hard link to them again.
func (p *planner) rebuild() {
	for _, it := range p.moved {
		if it.displaced() && !p.stuck[it] {
			p.stuck[it] = true
			p.explainStuck(it)
		}
	}
	p.walk(p.top, p.revert)
	p.recreateIn(p.top)
	p.reportOrphans()
	p.walk(p.top, p.revertDirRights)
	p.revertDirRights(p.top)
}

func (p *planner) explainStuck(it *item) {
	now := p.at(it.at)
	switch {
	case !now.Exists() && p.force && it.image != nil:
		p.take(it) // it is put back as if the session had removed it
	case !now.Exists() || !p.intact(it.at) && !p.force:
		p.skip(it.path(), it, cmp.Or(now.problem, replace.ErrChanged))
	case p.shared[it]:
		p.skip(it.path(), it, conflict(fmt.Sprintf("someone else has worked in it, and %s is scratch", api.Path(it.from.path()))))
	case !p.free(it.from):
		p.skip(it.from.path(), it, conflict(fmt.Sprintf("%v, so what was moved stays at %s", errNameTaken, api.Path(it.path()))))
	default:
		p.skip(it.path(), it, conflict("the directory that it came from cannot be put back"))
	}
}

// walk visits the items that are below dir now, a directory after what is in it.
func (p *planner) walk(dir *item, visit func(*item)) {
	for _, s := range dir.slots() {
		if it := s.have(); it != nil {
			p.walk(it, visit)
			visit(it)
		}
	}
}

// revert plans for a file that is still where the session left it, or should be.
func (p *planner) revert(it *item) {
	s, now := it.at, p.at(it.at)
	changed := it.written || !it.was.SameRights(it.left)
	switch {
	case it.isDir() || !it.original() || p.stuck[it] && (!now.Exists() || !p.intact(s) && !p.force):
	case !changed:
		if _, known := p.whole[it.inode]; !known && p.intact(s) {
			p.whole[it.inode] = holder{s.path(), now.State}
		}
	case now.Exists():
		p.bringBack(it, s)
	case p.force && now.problem == nil && it.image != nil:
		p.take(it)
	default:
		p.skip(s.path(), it, cmp.Or(now.problem, p.movedAway(it), replace.ErrChanged))
	}
}

// recreateIn plans for what the session removed from a directory.
func (p *planner) recreateIn(dir *item) {
	for _, s := range dir.slots() {
		switch want := s.want(); {
		case want == nil || !want.removed() || want.removal == nil && want.isDir() && len(want.were) == 0:
		case !dir.original() && !p.stands(dir): // see reportOrphans
		case !p.reachable(dir, false):
			p.skip(s.path(), want, p.whyUnreachable(dir))
		case p.directoryReplaced(want) != nil:
			p.skip(s.path(), want, p.directoryReplaced(want))
		case !want.isDir():
			p.bringBack(want, s)
		case p.reachable(want, false):
			p.provide(want)
		default:
			p.skip(s.path(), want, cmp.Or(p.at(s).problem, error(errNameTaken)))
		}
		if have := s.have(); have != nil && have.isDir() {
			p.recreateIn(have)
		}
	}
}

func (p *planner) whyUnreachable(dir *item) error {
	for ; dir != nil; dir = dir.at.dir {
		if why := p.at(dir.at).problem; why != nil {
			return why
		}
	}
	return errNoDirectory
}

// bringBack plans to give a slot what the item, which is no directory, had at first.
func (p *planner) bringBack(it *item, s slot) {
	now, have := p.at(s), s.have()
	other, linked := p.whole[it.inode]
	// One of the session's own copies gives way to the hard link that was there.
	relinks := have != nil && have != it && (linked && other.state.ID != now.ID || !linked && now.Links > 1 && !have.restored) && p.obstacle(s) == nil
	c := replace.Change{Path: s.path(), Found: now.expected(), Want: it.was}
	var why error
	switch {
	case now.Exists() && (!it.written && have == it || !relinks && p.already(it.inode, now)):
		if !linked && (have == it || now.Links == 1 || have != nil && have.restored) {
			p.whole[it.inode] = holder{c.Path, now.State}
		}
		if c.SameContent = true; now.SameRights(it.was) || linked && other.state.ID == now.ID {
			return
		} else if !p.force && (!p.intact(s) || p.meddled[s]) {
			why = replace.ErrChanged
		}
	case now.IsDir():
		why = errNameTaken
	case now.Exists() && have != it && p.stuck[have] && !p.force:
		why = conflict("what the session moved there cannot move back")
	case now.Exists():
		why = p.obstacle(s)
	case now.problem != nil:
		why = now.problem
	case !p.force && have != nil && !have.isDir() && !have.original():
		why = cmp.Or(p.movedAway(have), replace.ErrChanged) // what the session left in its place has gone
	case !p.force && p.meddled[s]:
		why = replace.ErrChanged
	}
	switch {
	case why != nil || c.SameContent || !it.was.IsFile():
	case linked:
		c.LinkTo, c.Want = other.path, other.state
	case it.image == nil:
		why = replace.ErrChanged
	default:
		c.Content = contentOf(p.Reader, it.image, journal.Live{Root: p.root, Path: p.livePath(it.inode, c.Path)})
		p.whole[it.inode] = holder{c.Path, it.was}
	}
	if why != nil {
		p.skip(c.Path, it, why)
		return
	}
	p.provide(s.dir)
	p.add(c)
	if have == it && !c.SameContent && !linked && now.Links > p.namesFound(it.inode, now) {
		p.skip(c.Path, it, errors.New("it is put back here, but has a hard link outside the workspace that keeps the change"))
	}
}

func (p *planner) namesFound(n *inode, now *sighting) (count uint32) {
	for _, it := range n.names {
		if !it.removed() && p.at(it.at).ID == now.ID || it.removed() && !it.original() && it.removal == nil {
			count++
		}
	}
	return count
}

// livePath returns a name that the inode has, for content that is kept as patches on it.
func (p *planner) livePath(n *inode, otherwise string) string {
	if i := slices.IndexFunc(n.names, func(it *item) bool { return !it.removed() && p.at(it.at).IsFile() }); i >= 0 {
		return n.names[i].path()
	}
	return otherwise
}

// contentOf returns the content of r.Before. On a disk with no room for a copy,
// the store gives up its own file.
func contentOf(b *journal.Reader, r *journal.Record, live journal.Live) replace.Content {
	copied := replace.Filled(func(to *os.File) (filestate.Sum, error) { return r.Before.Sum, b.Extract(r, live, to) })
	return func(create func() (*replace.File, error)) (*replace.File, error) {
		f, err := create()
		if err != nil {
			return nil, err
		}
		lent, done := b.Lend(r, f.FD())
		if lent == nil {
			return copied(func() (*replace.File, error) { return f, nil })
		}
		f.Close()
		return &replace.File{File: lent, Sum: r.Before.Sum, Done: done}, nil
	}
}

// reportOrphans tells of others' files that the session removed with a directory of its own.
func (p *planner) reportOrphans() {
	reported := map[string]bool{}
	for _, step := range p.Left {
		reported[string(step.Path)] = true
	}
	for _, it := range p.items {
		r := it.removal
		if r == nil || it.undone || !it.removed() || it.isDir() || r.Offset&journal.Foreign == 0 || p.unrecorded(r.Path, it.was) {
			continue
		}
		dir := it.from.dir
		for dir != nil && dir.original() && !p.stands(dir) {
			dir = dir.from.dir
		}
		if dir != nil && !p.stands(dir) || dir == nil && !p.force && (it.foreign || it.meddled) && !reported[r.Path] {
			reported[r.Path] = true
			p.skip(r.Path, it, fmt.Errorf("the session removed someone else's work there. To have it back: guardfs restore %s --version %s",
				api.Path(r.Path), VersionOf(r)))
		}
	}
}

func (p *planner) revertDirRights(dir *item) {
	now := p.at(dir.at)
	switch {
	case !dir.original() || !dir.was.IsDir() || now.SameRights(dir.was):
	case now.IsDir() && (p.force || dir.left.SameRights(now.State)):
		p.add(replace.Change{Path: dir.path(), Found: now.State, Want: dir.was, SameContent: true})
	case dir.removal == nil && !p.stuck[dir] && !dir.left.SameRights(dir.was):
		p.skip(dir.path(), dir, replace.ErrChanged)
	}
}
