package journal

import "time"

const (
	// burstGap is the pause within which a session's records count as one command's.
	burstGap = ID(time.Second)
	// longPause ends a spell of a session's work. No change waits longer for its
	// next record, and no burst is longer.
	longPause = ID(time.Hour)
)

// groups is a union-find over the indexes of records in order. A group's root is
// its last record.
type groups []int

func (g groups) last(i int) int {
	for ; g[i] != i; i = g[i] {
		g[i] = g[g[i]]
	}
	return i
}

func (g groups) join(i, j int) {
	i, j = g.last(i), g.last(j)
	g[min(i, j)] = max(i, j)
}

// list returns the groups' members, in the order in which the groups end.
func (g groups) list(records []*Record) (all [][]*Record) {
	members := make([][]*Record, len(g))
	for i, r := range records {
		members[g.last(i)] = append(members[g.last(i)], r)
		if g[i] == i {
			all, members[i] = append(all, members[i]), nil
		}
	}
	return all
}

// divide returns records as changes, which a pruning never cuts, and as spells of
// a session's work, which it cuts only if it must.
func (b *Reader) divide(records []*Record) (changes, spells [][]*Record) {
	g, sessions := make(groups, len(records)), map[string][]int{}
	for i, r := range records {
		g[i], sessions[r.Session] = i, append(sessions[r.Session], i)
	}
	delete(sessions, "") // what was saved outside stands alone
	for _, own := range sessions {
		b.joinSteps(g, records, own)
		g.joinBursts(records, own)
	}
	g.joinUndos(records, sessions)
	changes = g.list(records)
	for _, own := range sessions {
		for n, i := range own[1:] {
			if records[i].ID-records[own[n]].ID < longPause {
				g.join(own[n], i)
			}
		}
	}
	return changes, g.list(records)
}

// joinSteps joins those of a session's records that together replace a file.
func (b *Reader) joinSteps(g groups, records []*Record, own []int) {
	latest := map[string]int{}
	follow := func(i int, path string, begins func(Op) bool) {
		j, ok := latest[path]
		if !ok || !begins(records[j].Op) {
			return
		}
		ended := records[j].ID
		if closed := b.FollowUp(ended, Closed); closed != nil {
			ended = closed.ID
		}
		if records[i].ID-ended < longPause {
			g.join(i, j)
		}
	}
	vacates := func(op Op) bool { return op == Remove || op == Replace }
	for _, i := range own {
		switch r := records[i]; r.Op {
		case Create:
			follow(i, r.Path, vacates)
			latest[r.Path] = i
		case Remove, Replace:
			latest[r.Path] = i
		case Rename, Exchange:
			follow(i, r.Path, func(op Op) bool { return op == Create })
			follow(i, r.To, vacates)
			delete(latest, r.Path)
			delete(latest, r.To)
		}
	}
}

// joinBursts joins a session's changes that overlap or nearly do, so that what is
// dropped comes before what stays.
func (g groups) joinBursts(records []*Record, own []int) {
	var begins []int // the first record of each change
	seen := map[int]bool{}
	for _, i := range own {
		if !seen[g.last(i)] {
			begins, seen[g.last(i)] = append(begins, i), true
		}
	}
	first := begins[0]
	for _, i := range begins[1:] {
		if now := records[i].ID; now-records[g.last(first)].ID < burstGap && now-records[first].ID < longPause {
			g.join(first, i)
		} else {
			first = i
		}
	}
}

// joinUndos joins each undo's records, and those of the work that it took back.
func (g groups) joinUndos(records []*Record, sessions map[string][]int) {
	undone := map[string]int{} // how many of a session's records have been joined
	for i, r := range records {
		if r.Op != Undo {
			continue
		}
		for _, j := range sessions[r.Session] {
			g.join(i, j)
		}
		for work := sessions[r.To]; undone[r.To] < len(work) && work[undone[r.To]] < i; undone[r.To]++ {
			g.join(i, work[undone[r.To]])
		}
	}
}
