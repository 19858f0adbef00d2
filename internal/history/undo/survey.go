package undo

import (
	"cmp"
	"path"
	"slices"
	"time"

	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/replace"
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

// onlyGrew reports whether a file is what the undo would put back, and then what
// the session appended. Its time does not matter.
func (p *planner) onlyGrew(n *inode, now *sighting) bool {
	f, err := p.root.OpenFile(now.live)
	if err != nil {
		return false
	}
	defer f.Close()
	fd := int(f.Fd())
	// A file that is to be removed cannot vouch for its own content.
	live := journal.Live{Root: p.root, Path: "."}
	if !n.made {
		live.Path = now.live
	}
	return n.onlyAppends() && !slices.ContainsFunc(n.appends, func(closed *journal.Record) bool { return !closed.TailIsIn(fd) }) &&
		p.SumBefore(n.image, live).Matches(fd, n.image.Before.Size)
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
	// A close reaches the daemon a moment after the program has gone on.
	const pause, patience = 5 * time.Millisecond, 250 * time.Millisecond
	for ; ; p.waited += pause {
		if why := inUse(p.root, now, p.standing); why != replace.ErrOpen || p.waited >= patience {
			return why
		}
		time.Sleep(pause)
	}
}

// standing says whether the session touched a path, and if so whether it is as the session left it.
func (p *planner) standing(file string) (touched, intact bool) {
	s, touched := p.surveyed[file]
	return touched, touched && (p.force || !p.at(s).Exists() || !p.meddled[s] && p.intact(s))
}
