package undo

import (
	"fmt"
	"path"
	"sort"
	"strings"

	"guardfs/internal/api"
	"guardfs/internal/history/journal"
)

// mention is the path under which a record met something.
type mention struct {
	path string
	id   journal.ID
}

func topName(file string) string {
	top, _, _ := strings.Cut(file, "/")
	return top
}

// readRenames indexes the moves that may have carried off what the session touched.
func (p *planner) readRenames() {
	p.renames = map[string][]*journal.Record{}
	asked, more := map[string]bool{}, false
	ask := func(file string) {
		if top := topName(file); !asked[top] {
			asked[top], more = true, true
			p.Need(journal.PathKey(top), p.began)
		}
	}
	for _, it := range p.items {
		if it.met.id != 0 {
			ask(it.firstMet.path)
			ask(it.met.path)
		}
	}
	var moves []*journal.Record
	for more {
		moves, more = p.Matching(journal.SessionKey(p.Session), p.began, (*journal.Record).Moves), false
		for _, r := range moves {
			if asked[topName(r.Path)] || asked[topName(r.To)] {
				ask(r.Path)
				ask(r.To)
			}
		}
	}
	for _, r := range moves {
		if p.renames[r.Path] = append(p.renames[r.Path], r); r.Op == journal.Exchange {
			p.renames[r.To] = append(p.renames[r.To], r)
		}
	}
}

// nextMove returns the first later move of a path or of a directory above it, and where that led.
func (p *planner) nextMove(from mention) (next *journal.Record, to string) {
	for above := from.path; above != "."; above = path.Dir(above) {
		moves := p.renames[above]
		i := sort.Search(len(moves), func(i int) bool { return moves[i].ID > from.id })
		if i == len(moves) || next != nil && next.ID < moves[i].ID {
			continue
		}
		if next, to = moves[i], moves[i].To; to == above {
			to = next.Path
		}
		to += from.path[len(above):]
	}
	return next, to
}

// destination follows a path through the later moves in the journal. It returns
// "" unless one of them was someone else's, and something is at the end.
func (p *planner) destination(from mention) string {
	if from.id == 0 {
		return ""
	} else if p.renames == nil {
		p.readRenames()
	}
	byOthers := false
	for r, to := p.nextMove(from); r != nil; r, to = p.nextMove(from) {
		from, byOthers = mention{to, r.ID}, byOthers || !p.own[r.Session]
	}
	if !byOthers || !p.look(from.path).Exists() {
		return ""
	}
	return from.path
}

// movedAway returns the conflict if another session moved an item that is
// missing, or a directory above it. It may have changed since, and be the session's still.
func (p *planner) movedAway(it *item) error {
	to := p.destination(it.met)
	// An editor's save moves the file aside, so a later move is of its next version.
	if moves := p.renames[it.met.path]; to == "" && len(moves) > 0 {
		to = p.destination(mention{it.met.path, max(it.met.id, moves[len(moves)-1].ID-1)})
	}
	if to == "" {
		return nil
	}
	return errMovedTo(to)
}

func errMovedTo(file string) error {
	return conflict(fmt.Sprintf("someone else has moved it to %s", api.Path(file)))
}

// directoryReplaced returns the conflict if the directory from which the session
// removed an item has moved, and another has its name.
func (p *planner) directoryReplaced(it *item) error {
	s := it.from
	if p.force || it.removal == nil || s.dir == p.top || s.have() != nil || p.at(s).Exists() || !p.stands(s.dir) {
		return nil
	}
	live := p.at(s.dir.at).live
	if live == "" { // the plan makes it
		return nil
	}
	to := p.destination(mention{path.Dir(it.firstMet.path), it.firstMet.id})
	if to == "" || to == live {
		return nil
	}
	return conflict(fmt.Sprintf("someone else has moved its directory to %s", api.Path(to)))
}
