package undo

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/hanwen/go-fuse/v2/fuse"

	"guardfs/internal/api"
	"guardfs/internal/disk/replace"
	"guardfs/internal/disk/tree"
)

// strangers returns what a real directory holds that the session did not leave there.
func (p *planner) strangers(dir *item, live string) (found []*sighting, err error) {
	err = tree.Walk(p.root, live, func(file string, _ fuse.DirEntry) bool {
		if dir == nil || dir.are[path.Base(file)] == nil {
			found = append(found, p.look(file))
		}
		return false
	})
	return found, err
}

// expendable reports whether something that the session did not make may go, to
// clear the way. The history keeps it all the same.
func (p *planner) expendable(now *sighting) bool {
	return now.problem == nil && (p.force || p.scratch(now.live, now.IsDir()))
}

// free reports whether a slot can be given back to what it held at first.
func (p *planner) free(s slot) bool {
	now, have := p.at(s), s.have()
	switch {
	case !now.Exists():
		return now.problem == nil || p.force && !isUnreadable(now.problem)
	case p.returning[have]:
		return true
	case have != nil && have.displaced() && have.isDir() == now.IsDir():
		return false
	case !now.IsDir():
		return p.obstacle(s) == nil
	case have == nil || !have.isDir() || have.foreign:
		return p.force && (have == nil || p.clearable(have, now))
	}
	return p.clearable(have, now)
}

func isUnreadable(err error) bool {
	_, others := err.(conflict) //nolint:errorlint // It is never wrapped.
	return !others
}

// clearable reports whether all that is in a directory may go, or moves out.
func (p *planner) clearable(dir *item, now *sighting) bool {
	strangers, err := p.strangers(dir, now.live)
	if err != nil || slices.ContainsFunc(strangers, func(other *sighting) bool { return !p.expendable(other) }) {
		return false
	}
	for name, it := range dir.are {
		s := slot{dir, name}
		if it.from == s && p.at(s).Exists() && !p.expendable(p.at(s)) || !p.free(s) {
			return false
		}
	}
	return true
}

// claimed reports whether what a slot held at first is coming back to it, and
// cannot simply take the place of what is there.
func (p *planner) claimed(s slot) bool {
	want := s.want()
	if want == nil || want == s.have() && want.isDir() == p.at(s).IsDir() {
		return false
	} else if want.displaced() {
		return p.returning[want]
	}
	return (want.isDir() || p.at(s).IsDir()) && (want.removed() || p.force) && p.free(s)
}

// clear plans to remove what the session made in a directory, and with sweep all
// else that does not move out. It reports whether anything stays there for good,
// and whether anything stays until it moves.
func (p *planner) clear(dir *item, sweep bool) (stays, waits bool) {
	for _, s := range dir.slots() {
		now, have := p.at(s), s.have()
		goes := sweep && !p.returning[have] || now.Exists() && !p.returning[have] && p.claimed(s)
		switch {
		case !now.Exists():
			p.clearAbsent(s)
		case p.returning[have]:
			if waits = true; now.IsDir() {
				p.clear(have, false)
			}
		case now.IsDir() && have != nil && have.isDir():
			if p.clearDir(s, goes) {
				waits = true
			}
		case goes:
			p.sweep(now)
			p.remove(s)
		case have == nil || have.original() || s.want() != nil && s.want().removed() && !s.want().isDir():
			// It is put right in its place, or it is not the session's.
		case now.IsDir() && p.force:
			p.sweep(now)
			p.remove(s)
		default:
			if why := cmp.Or(p.obstacle(s), p.outlivesOriginal(have)); why != nil {
				p.skip(s.path(), have, why)
			} else {
				p.remove(s)
			}
		}
		if p.at(s).Exists() && !p.returning[have] && !p.leaving[have] || !sweep && s.want() != nil && p.comesBack(s) {
			stays = true
		}
	}
	return stays, waits
}

// outlivesOriginal keeps a file that the session rewrote and then moved, if the
// one that it came from cannot be put back.
func (p *planner) outlivesOriginal(it *item) error {
	first := it.succeeds
	if p.force || first == nil || !first.original() || !first.removed() || p.reachable(first.from.dir, false) && p.free(first.from) || p.already(first.inode, p.at(first.from)) {
		return nil
	}
	return conflict(fmt.Sprintf("it is what became of %s, which cannot be put back", api.Path(first.path())))
}

// comesBack reports whether a slot in a directory of the session's will hold someone else's file again.
func (p *planner) comesBack(s slot) bool {
	return p.returning[s.want()] || s.want().removed() && !s.want().isDir()
}

// clearAbsent makes sure that what the session made, and is not there, has really gone.
func (p *planner) clearAbsent(s slot) {
	have := s.have()
	switch why := p.at(s).problem; {
	case have == nil || have.original() && !have.isDir():
	case have.isDir():
		if why == nil && have.made {
			why = p.movedAway(have)
		}
		if why != nil && !have.original() {
			p.skip(s.path(), have, why)
		}
		for _, below := range have.slots() {
			p.clearAbsent(below)
		}
	case s.want() != nil && s.want().removed():
	case why != nil:
		p.skip(s.path(), have, why)
	default:
		if why := p.movedAway(have); why != nil {
			p.skip(s.path(), have, why)
		}
	}
}

// clearDir plans for a real directory, and reports whether it goes once something has moved out.
func (p *planner) clearDir(s slot, sweep bool) (waits bool) {
	dir, now := s.have(), p.at(s)
	if !sweep && (dir.original() || dir.foreign) {
		p.clear(dir, false)
		return false
	}
	strangers, err := p.strangers(dir, now.live)
	stays, waits := p.clear(dir, sweep)
	for _, other := range strangers {
		if !sweep {
			stays = true
		} else if p.found[slot{dir, path.Base(other.live)}] == nil && dir.were[path.Base(other.live)] == nil {
			p.sweep(other)
			p.add(replace.Change{Path: other.live, Found: other.expected()})
		}
	}
	switch {
	case err != nil:
		p.skip(s.path(), dir, err)
	case stays && s.want() == nil:
		p.Left = append(p.Left, api.Step{Action: api.Leave, Path: api.Path(s.path()), Type: api.Directory})
	case stays:
	case waits:
		p.leaving[dir], p.emptied = true, append(p.emptied, dir)
		return true
	default:
		p.remove(s)
	}
	return false
}

// sweep plans to empty a directory of which the session knows nothing.
func (p *planner) sweep(now *sighting) {
	if !now.IsDir() {
		return
	}
	strangers, _ := p.strangers(nil, now.live) // then its removal fails, and says why
	for _, other := range strangers {
		p.sweep(other)
		p.add(replace.Change{Path: other.live, Found: other.expected()})
	}
}
