package undo

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/hanwen/go-fuse/v2/fuse"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/replace"
	"guardfs/internal/disk/tree"
	"guardfs/internal/gitrepo"
	"guardfs/internal/history/journal"
)

// sighting is what was at a path when the plan was made.
type sighting struct {
	filestate.State
	live string
	// problem is why it cannot be judged.
	problem error
	// intact is nil until that has been asked.
	intact *bool
}

// expected returns the state that a change must still find. A move, or a change
// through another name, moves the change time.
func (s *sighting) expected() filestate.State {
	state := s.State
	if state.Links > 1 {
		state.Ctime = 0
	}
	return state
}

func (p *planner) look(file string) *sighting {
	now, err := filestate.Look(p.root, file)
	return &sighting{State: now, live: file, problem: err}
}

// survey looks at every slot, and then for the files that are elsewhere.
func (p *planner) survey() {
	p.found[p.top.at] = p.look(".")
	for at := range p.vacated {
		if at.want() == nil && at.have() == nil && at.dir.present() {
			p.forestalled(at, p.look(at.path()).State)
		}
	}
	p.surveyDir(p.top, ".")
	p.seekInodes()
	for s, now := range p.found {
		if now.IsFile() && s.have() != nil {
			p.surveyed[now.live] = s
		}
	}
}

func (p *planner) surveyDir(dir *item, live string) {
	for _, s := range dir.slots() {
		now := p.look(path.Join(live, s.name))
		p.found[s] = now
		p.forestalled(s, now.State)
		if !now.IsDir() {
			continue
		}
		if want, have := s.want(), s.have(); want != nil && want.removed() && want.isDir() && (have == nil || !have.original() && have.isDir()) {
			p.merge(want, s)
		}
		if have := s.have(); have != nil && have.isDir() {
			p.surveyDir(have, now.live)
		}
	}
}

// merge lets the directory that is now in a slot stand for the one that was.
func (p *planner) merge(want *item, s slot) {
	have := s.have()
	if want.left = (filestate.State{}); have != nil {
		want.left = have.left
		for _, below := range have.slots() {
			to := slot{want, below.name}
			if first := below.want(); first != nil && to.want() == nil {
				p.setFrom(first, to)
			} else if first != nil {
				// Both directories had this name before the session came to it.
				p.meddled[to] = p.meddled[to] || !first.isDir()
				first.from, first.foreign = slot{}, true
			}
			if it := below.have(); it != nil {
				p.take(it)
				p.put(it, to)
			}
			p.meddled[to] = p.meddled[to] || p.meddled[below]
			p.vacated[to] = cmp.Or(p.vacated[below], p.vacated[to])
		}
		have.were = nil
		p.take(have)
	}
	p.put(want, s)
}

// sought reports whether an inode may have a name that the trace does not know,
// and that matters: someone else moved it, or it has hard links.
func (p *planner) sought(n *inode) bool {
	var seen uint32
	links := n.links
	for _, it := range n.names {
		if now := p.at(it.at); !it.removed() && now.SameInode(n.left) {
			seen, links = seen+1, now.Links
		}
	}
	return !n.isDir() && seen < links && (n.written && n.was.Links > 1 || !p.gone(n))
}

// gone reports whether a later change took an inode's last name. Its number may be another file's since.
func (p *planner) gone(n *inode) bool {
	for r := range p.Later(n.left.Ino, n.closedBy) {
		if r.Destroys() && r.Op != journal.Write && r.Before.Links == 1 && r.Before.SameInode(n.left) {
			return true
		}
	}
	return false
}

// seekInodes finds those names, in one walk of the workspace.
func (p *planner) seekInodes() {
	var sought []*inode
	names := map[uint64][]string{}
	for _, it := range p.items {
		if it == it.names[0] && p.sought(it.inode) {
			sought, names[it.left.Ino] = append(sought, it.inode), nil
		}
	}
	if len(sought) == 0 {
		return
	}
	_ = tree.Walk(p.root, ".", func(file string, entry fuse.DirEntry) bool {
		if others, ok := names[entry.Ino]; ok {
			names[entry.Ino] = append(others, file)
		}
		return true
	}) // what cannot be listed cannot be changed either
	for _, n := range sought {
		slices.Sort(names[n.left.Ino])
		for _, file := range names[n.left.Ino] {
			p.adopt(n, p.look(file))
		}
		// A later undo gives each name a new inode with the same content.
		for r := range p.Later(n.left.Ino, n.closedBy) {
			if r.Op == journal.Replace && r.Program == journal.OwnProgram && n.written && r.Before.Unmodified(n.left) && max(n.was.Links, n.links, r.Before.Links) > 1 {
				if now := p.look(r.Path); now.IsFile() {
					p.addName(n, now)
				}
			}
		}
	}
}

// adopt takes in a name that has the inode's number.
func (p *planner) adopt(n *inode, now *sighting) {
	if now.Kind() != n.left.Kind() || slices.ContainsFunc(n.names, func(it *item) bool { return p.at(it.at).live == now.live }) {
		return
	}
	lost := slices.IndexFunc(n.names, func(it *item) bool {
		return !it.removed() && !p.at(it.at).Exists() && (it.at.name == path.Base(now.live) || now.Links == 1 && now.Unmodified(n.left))
	})
	switch {
	case !now.Unmodified(n.left) && (!now.SameInode(n.left) || p.gone(n)):
	case lost >= 0:
		p.follow(n.names[lost], now)
	case now.Unmodified(n.left) || n.links > 1 && now.Links > 1 || n.written && n.links > 0 && p.changedInPlace(n, now):
		p.addName(n, now)
	}
}

// changedInPlace reports whether a changed file with the inode's number is no new one.
func (p *planner) changedInPlace(n *inode, now *sighting) bool {
	for r := range p.Later(n.left.Ino, n.closedBy) {
		if r.Op == journal.Write && r.Path == now.live && r.Before.Unmodified(n.left) {
			return true
		}
	}
	return now.Size == n.left.Size && n.left.Sum.MatchesPath(p.root, now.live, now.Size)
}

// unusedSlot returns the slot of a file that was found, unless the session used it.
func (p *planner) unusedSlot(now *sighting) (slot, bool) {
	s := slot{dir: p.top}
	for dir, rest := "", now.live; ; {
		name, below, more := strings.Cut(rest, "/")
		if s.name, dir = name, path.Join(dir, name); !more {
			break
		}
		if s.have() == nil && s.want() == nil {
			p.discover(s, &inode{})
			p.found[s] = p.look(dir)
		}
		if s.have() == nil || !s.have().isDir() {
			return s, false
		}
		s.dir, rest = s.have(), below
	}
	return s, s.have() == nil && s.want() == nil
}

func (p *planner) addName(n *inode, now *sighting) {
	if n.made && p.unrecorded(now.live, now.State) {
		return
	}
	if s, ok := p.unusedSlot(now); ok {
		p.discover(s, n)
		p.found[s] = now
	} else if n.written && (s.have() == nil || s.have().inode != n) && now.SameInode(n.left) {
		p.Left = append(p.Left, Skipped(now.live, now.Type(), replace.ErrChanged))
	}
}

// follow undoes a file where someone else's move of a directory has put it. A file
// that they renamed is theirs to keep.
func (p *planner) follow(it *item, now *sighting) {
	if p.force || it.at.name == path.Base(now.live) && !it.displaced() && !p.unrecorded(now.live, now.State) {
		if s, ok := p.unusedSlot(now); ok {
			p.relocate(it, s)
			p.found[s] = now
			return
		}
	}
	p.found[it.at] = &sighting{problem: conflict(fmt.Sprintf("someone else has moved it to %s", api.Path(now.live)))}
}

// movedAway returns the conflict if another session renamed a file that is
// missing, or a directory above it. It may have changed since, and be the session's still.
func (p *planner) movedAway(it *item) error {
	file := it.path()
	top, _, _ := strings.Cut(file, "/")
	if _, read := p.renames[top+"/"]; !read {
		p.renames[top+"/"] = nil
		for _, r := range p.Matching(journal.PathKey(top), 0, func(r *journal.Record) bool {
			return r.Moves() && r.Session != p.Session && (containment.Within(top, r.Path) || containment.Within(top, r.To))
		}) {
			if p.renames[r.Path] = r; r.Op == journal.Exchange {
				p.renames[r.To] = r
			}
		}
	}
	for above := file; above != "."; above = path.Dir(above) {
		if r := p.renames[above]; r != nil && r.ID > it.closedBy {
			if to := r.To + file[len(above):]; p.look(to).Exists() {
				return conflict(fmt.Sprintf("someone else has moved it to %s", api.Path(to)))
			}
		}
	}
	return nil
}

// intact reports whether a slot holds its item as the session left it.
func (p *planner) intact(s slot) bool {
	now := p.at(s)
	if now.intact == nil {
		now.intact = new(s.have() != nil && now.Exists() && p.isAsLeft(s.have(), now))
	}
	return *now.intact
}

func (p *planner) isAsLeft(it *item, now *sighting) bool {
	switch left := it.left; {
	case it.isDir() || now.IsDir():
		return it.isDir() == now.IsDir()
	case it.meddled:
		return false
	case it.open:
		return now.SameInode(left) && !p.writtenSince(it.inode)
	case p.stagesTheSame(it, now):
		return true
	case now.Mode != left.Mode:
		return false
	case !now.IsFile() || now.Size != left.Size:
		return it.alike(now.State)
	case it.touched:
		return p.onlyGrew(it.inode, now)
	case left.Unmodified(now.State) && (!left.Sum.Known() || now.Mode&0o400 == 0):
		return true
	}
	sum := it.left.Sum
	if !sum.Known() && it.onlyAppends() && now.SameInode(it.left) {
		return p.onlyGrew(it.inode, now)
	}
	if r := p.keeper(&it.outcome); !sum.Known() && r != nil {
		sum = p.SumBefore(r, journal.Live{Root: p.root, Path: now.live})
	}
	return now.Size == 0 || sum.MatchesPath(p.root, now.live, now.Size)
}

func (p *planner) writtenSince(n *inode) bool {
	for r := range p.Later(n.left.Ino, n.closedBy) {
		if r.Op == journal.Write && r.Before.SameInode(n.left) {
			return true
		}
	}
	return false
}

// onlyGrew reports whether a file is what it was, as far as that is known, and
// then what the session appended. Its time does not matter.
func (p *planner) onlyGrew(n *inode, now *sighting) bool {
	f, err := p.root.OpenFile(now.live)
	if err != nil {
		return false
	}
	defer f.Close()
	fd := int(f.Fd())
	first := n.image.Before
	if first.Kept == journal.Whole {
		first.Sum = p.SumBefore(n.image, journal.Live{Root: p.root, Path: now.live})
	}
	return n.onlyAppends() && (!first.Sum.Known() || first.Sum.Matches(fd, first.Size)) &&
		!slices.ContainsFunc(n.appends, func(closed *journal.Record) bool { return !closed.TailIsIn(fd) })
}

// stagesTheSame reports whether an item is an index that a draft brought, and stages what it did then.
func (p *planner) stagesTheSame(it *item, now *sighting) bool {
	if !now.IsFile() || !it.left.Sum.Known() || !gitrepo.IsIndex(now.live, now.Size) {
		return false
	}
	f, err := p.root.OpenFile(now.live)
	if err != nil {
		return false
	}
	defer f.Close()
	sum, err := gitrepo.StagedSum(int(f.Fd()), now.Size)
	return err == nil && sum == it.left.Sum
}

// already reports whether what is there has the content that an inode had at first.
func (p *planner) already(n *inode, now *sighting) bool {
	switch was := n.was; {
	case was.Kind() != now.Kind():
		return false
	case !was.IsFile():
		return was.Target == now.Target
	case was.Size != now.Size:
		return false
	case was.Size == 0 || !n.written && was.Unmodified(now.State):
		return true
	}
	return n.image != nil && p.SumBefore(n.image, journal.Live{Root: p.root, Path: now.live}).MatchesPath(p.root, now.live, now.Size)
}

// obstacle returns why what is in a slot, which is no directory, may not be
// replaced or removed, or nil.
func (p *planner) obstacle(s slot) error {
	now := p.at(s)
	switch have := s.have(); {
	case now.problem != nil:
		return now.problem
	case !p.force && (p.meddled[s] || !p.intact(s) || have.foreign):
		return replace.ErrChanged
	}
	return inUse(p.root, now, p.standing)
}

// standing says whether the session touched a path, and if so whether it is as the session left it.
func (p *planner) standing(file string) (touched, intact bool) {
	s, touched := p.surveyed[file]
	return touched, touched && (p.force || !p.at(s).Exists() || !p.meddled[s] && p.intact(s))
}
