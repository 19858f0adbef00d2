package undo

import (
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/replace"
	"guardfs/internal/history/journal"
)

const asidePrefix = replace.TempPrefix + "undo-"

// IsAside reports whether a path is a temporary name of a plan's.
func IsAside(file string) bool { return strings.HasPrefix(path.Base(file), asidePrefix) }

// chooseReturning finds the moved items that can move back. One that cannot may
// keep another from it.
func (p *planner) chooseReturning() {
	var candidates []*item
	for _, it := range p.moved {
		if now := p.at(it.at); !p.returning[it] && it.displaced() && now.Exists() && (p.intact(it.at) || p.force && it.isDir() == now.IsDir()) {
			if p.shared[it] = p.shared[it] || !p.force && p.buriesWork(it); !p.shared[it] {
				p.returning[it], candidates = true, append(candidates, it)
			}
		}
	}
	for dropped := true; dropped; slices.Reverse(candidates) {
		dropped = false
		for _, it := range candidates {
			if p.returning[it] && (!p.free(it.from) || !p.reachable(it.from.dir, true)) {
				delete(p.returning, it)
				dropped = true
			}
		}
	}
}

// buriesWork reports whether moving a directory back would take someone else's
// work into scratch, where nothing keeps it.
func (p *planner) buriesWork(dir *item) bool {
	if !dir.isDir() {
		return false
	}
	origin, since := "", dir.firstMet.id
	for it := dir; it != p.top && it.original(); it = it.from.dir {
		if origin = path.Join(it.from.name, origin); it.firstMet.id != 0 {
			since = min(since, it.firstMet.id)
		}
	}
	live := p.at(dir.at).live
	return p.scratch(origin, true) && !p.scratch(live, true) && p.holdsOthersWork(dir, live, int64(since))
}

// holdsOthersWork reports whether someone else has added or changed anything
// below a directory since a time. Dir is nil if the session touched nothing there.
func (p *planner) holdsOthersWork(dir *item, live string, since int64) bool {
	entries, err := p.strangers(nil, live)
	return err != nil || slices.ContainsFunc(entries, func(now *sighting) bool {
		var it *item
		if dir != nil {
			it = dir.are[path.Base(now.live)]
		}
		switch {
		case p.scratch(now.live, now.IsDir()):
			return false
		case it != nil && it.displaced() && p.intact(it.at): // it is judged by where it goes
			return false
		case it != nil && now.IsDir():
			return p.holdsOthersWork(it, now.live, since)
		case it != nil:
			return !p.intact(it.at) || p.meddled[it.at] || it.original() && it.was.Mtime > since
		case now.IsDir():
			// A change of its entries sets both times, and a move only one.
			return now.Ctime > since && now.Ctime != now.Mtime || filestate.Birth(p.root, now.live) > since || p.holdsOthersWork(nil, now.live, since)
		}
		return now.Ctime > since
	})
}

// reachable reports whether a directory is there or can be made again. With
// settled, it and all above it must also end where they were at first.
func (p *planner) reachable(dir *item, settled bool) bool {
	for ; dir != p.top; dir = dir.from.dir {
		// One that the session made stays where it is, unless its name is claimed.
		for !dir.original() {
			if !p.stands(dir) || settled && dir.at.want() != nil {
				return false
			} else if dir = dir.at.dir; !settled {
				return true
			}
		}
		switch {
		case dir == p.top || p.stands(dir) && !settled:
			return true
		case dir.displaced():
			if !p.returning[dir] {
				return false
			}
		case p.stands(dir):
		case dir.removal == nil && !p.force && !p.unrecorded(dir.path(), filestate.State{}), !p.free(dir.from):
			return false
		}
	}
	return true
}

// moveBack plans the moves, the latest first. Where a name is taken by what has
// yet to leave, that steps aside, and all until it has left is one step.
func (p *planner) moveBack() {
	for _, it := range slices.Backward(p.moved) {
		if p.returning[it] {
			p.provide(it)
		}
		for len(p.aside) > 0 {
			p.dismiss(p.aside[0])
		}
	}
	for _, dir := range p.emptied {
		if !dir.removed() {
			p.remove(dir.at)
		}
	}
}

// provide plans to have a returning item, or a reachable directory, in its place.
func (p *planner) provide(it *item) {
	switch {
	case it == p.top:
	case p.returning[it] && it.at != it.from:
		p.provide(it.from.dir)
		p.stepAside(it.from)
		p.move(it, it.from)
	case p.stands(it):
		p.provide(it.at.dir)
	case it.isDir():
		p.provide(it.from.dir)
		if !it.removed() {
			p.take(it)
		}
		p.stepAside(it.from)
		want := it.was
		if !want.Exists() {
			want = plainDirectory()
		}
		want.Mode |= replace.OwnerAll // its own mode comes after its files
		p.add(replace.Change{Path: it.from.path(), Want: want})
		it.left, p.found[it.from] = want, &sighting{State: want, intact: new(true)}
		p.put(it, it.from)
	}
}

func plainDirectory() filestate.State {
	return filestate.State{Mode: unix.S_IFDIR | 0o755, UID: uint32(os.Geteuid()), GID: uint32(os.Getegid())}
}

func (p *planner) stepAside(s slot) {
	if it := s.have(); it != nil && p.at(s).Exists() {
		p.aside = append(p.aside, it)
		p.move(it, slot{s.dir, asidePrefix + journal.NewTag() + journal.NewTag()})
	}
}

func (p *planner) move(it *item, to slot) {
	from, now := it.at, p.at(it.at)
	if now.Ctime = 0; to == it.from {
		p.aside = slices.DeleteFunc(p.aside, func(other *item) bool { return other == it })
	}
	p.add(replace.Change{Path: to.path(), From: from.path(), Found: now.State})
	delete(p.found, from)
	p.take(it)
	if old := to.have(); old != nil {
		p.take(old) // it has gone already
	}
	p.put(it, to)
	p.found[to], p.meddled[to] = now, it.meddled
}

// dismiss plans for an item to leave its temporary name: it moves back, or it is
// the session's directory, which is emptied and removed.
func (p *planner) dismiss(it *item) {
	if p.returning[it] {
		p.provide(it)
		return
	}
	for _, s := range it.slots() {
		if below := s.have(); below != nil && p.at(s).Exists() {
			p.dismiss(below)
		}
	}
	p.aside = slices.DeleteFunc(p.aside, func(other *item) bool { return other == it })
	p.remove(it.at)
}
