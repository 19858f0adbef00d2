package undo

import (
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hanwen/go-fuse/v2/fuse"

	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/replace"
	"guardfs/internal/disk/tree"
	"guardfs/internal/history/journal"
)

// sought reports whether an inode may have a name that the trace does not know,
// and that matters: someone else moved it, or it has hard links.
func (p *planner) sought(n *inode) bool {
	if n.isDir() {
		return n.made && !n.names[0].removed() && !p.at(n.names[0].at).Exists()
	}
	var seen uint32
	links := n.links
	for _, it := range n.names {
		if now := p.at(it.at); !it.removed() && now.SameInode(n.left) {
			seen, links = seen+1, now.Links
		}
	}
	return seen < links && (n.written && n.was.Links > 1 || !p.gone(n))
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
	p.followDirs(sought, names)
	for _, n := range sought {
		if n.isDir() {
			continue
		}
		slices.Sort(names[n.left.Ino])
		p.adopt(n, names[n.left.Ino])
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

// followDirs follows the directories that the session made, outer ones first.
func (p *planner) followDirs(sought []*inode, names map[uint64][]string) {
	dirs := map[string]*item{}
	for _, n := range sought {
		if !n.isDir() {
			continue
		}
		for _, file := range names[n.left.Ino] {
			if now := p.look(file); now.IsDir() && now.SameInode(n.left) && p.oldEnough(n, file) {
				dirs[file] = n.names[0]
			}
		}
	}
	for _, file := range slices.Sorted(maps.Keys(dirs)) {
		if dir := dirs[file]; p.sought(dir.inode) {
			if p.follow(dir, p.look(file)); p.stands(dir) {
				p.surveyDir(dir, file)
			}
		}
	}
}

// oldEnough reports whether a file is known to have been there when the session
// left the inode. A younger one has only been given its number.
func (p *planner) oldEnough(n *inode, file string) bool {
	born := filestate.Birth(p.root, file)
	return born != 0 && born <= int64(n.closedBy)+1
}

// unknownNames returns those of the files with an inode's number that may be
// that inode, under a name that the trace does not have.
func (p *planner) unknownNames(n *inode, files []string) (found []*sighting) {
	known := map[string]bool{}
	for _, it := range n.names {
		known[p.at(it.at).live] = true
	}
	gone := p.gone(n)
	for _, file := range files {
		if known[file] {
			continue
		}
		now := p.look(file)
		if now.Kind() == n.left.Kind() && (now.Unmodified(n.left) || now.SameInode(n.left) && !gone) && filestate.Birth(p.root, file) <= int64(n.closedBy)+1 {
			found = append(found, now)
		}
	}
	return found
}

// adopt takes in the files that have an inode's number.
func (p *planner) adopt(n *inode, files []string) {
	found := p.unknownNames(n, files)
	if len(found) == 0 {
		return
	}
	var lost []*item
	for _, it := range n.names {
		if !it.removed() && !p.at(it.at).Exists() {
			lost = append(lost, it)
		}
	}
	// Without the journal, a move cannot be told from a reused number, or from a link that someone else made.
	certain := p.oldEnough(n, found[0].live) && (!n.made || len(found) <= len(lost))
	byDestination, byName := map[string]*item{}, map[string][]*item{}
	for _, it := range lost {
		if to := p.destination(it.met); path.Base(to) == it.at.name {
			byDestination[to] = it
		} else {
			byName[it.at.name] = append(byName[it.at.name], it)
		}
	}
	for _, now := range found {
		name := path.Base(now.live)
		switch it, namesakes := byDestination[now.live], byName[name]; {
		case it != nil:
			p.follow(it, now)
		case len(namesakes) > 0 && certain:
			byName[name] = namesakes[1:]
			p.follow(namesakes[0], now)
		case len(namesakes) > 0:
			p.reportMoved(namesakes[0], now)
		case len(lost) > 0 && now.Links == 1 && now.Unmodified(n.left) && certain:
			p.follow(lost[0], now)
		case len(lost) > len(byDestination) && n.made && now.Unmodified(n.left):
			p.reportMoved(lost[0], now)
		case now.Unmodified(n.left) || n.links > 1 && now.Links > 1 || n.written && n.links > 0 && (p.oldEnough(n, now.live) || p.changedInPlace(n, now)):
			p.addName(n, now)
		}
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

var errOthersLink = errors.New("it is someone else's hard link to a file that the session wrote, and keeps that content")

// addName has a file put back under another of its names too. A link to one that
// the session made is someone else's, and stays even with force.
func (p *planner) addName(n *inode, now *sighting) {
	if n.made {
		if !p.unrecorded(now.live, now.State) {
			p.Left = append(p.Left, Skipped(now.live, now.Type(), errOthersLink))
		}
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
	p.reportMoved(it, now)
}

// reportMoved makes a conflict of an item that is still missing.
func (p *planner) reportMoved(it *item, now *sighting) {
	if !p.at(it.at).Exists() {
		p.found[it.at] = &sighting{problem: errMovedTo(now.live)}
	}
}
