package journal

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"guardfs/internal/disk/filestate"
)

const (
	// grace is how long source is kept even in a store that is over its limit.
	grace = time.Hour
	// large is the size from which content gives way to the disk, however recent.
	large = 1 << 20
	// trifle is the part of a limit that is not worth dropping.
	trifle = 64
)

func ago(age time.Duration) ID { return ID(time.Now().UnixNano() - int64(age)) }

// expiry returns the time before which a record is too old. Dropping anything
// rewrites the journal, so that waits a tenth longer than the limit.
func expiry(age time.Duration) ID { return ago(age + age/10) }

// content names a held file, or else an object and inline bytes.
type content struct {
	sum  filestate.Sum
	held ID
}

// plan chooses what a pruning drops. It changes only the records that it has read.
type plan struct {
	b      *Reader
	limits *Limits
	// records are in order. Markers are the Missing records of closed segments.
	records, markers []*Record
	changes, spells  [][]*Record
	// live records are in a segment that is still written. They and their bases are fixed.
	live, fixed, gone map[*Record]bool
	deltas            map[ID][]*Record // by their base
	regenerables      map[string]bool

	bytes map[content]int64
	users map[content]int
	// size is what the store will take.
	size int64
	// emptied has the records that have lost their content.
	emptied []*Record
	// erase asks for a journal that names no path.
	erase bool
	frame []byte
}

// newPlan starts from keeping everything. Files has the size of each kept file.
func newPlan(b *Reader, limits *Limits, live func(segment string) bool, files map[content]int64) *plan {
	p := &plan{
		b: b, limits: limits, bytes: maps.Clone(files), users: map[content]int{}, deltas: map[ID][]*Record{},
		live: map[*Record]bool{}, fixed: map[*Record]bool{}, gone: map[*Record]bool{}, regenerables: map[string]bool{},
	}
	all := b.All()
	for _, part := range b.parts {
		for _, r := range part.records {
			if live(part.file.name) {
				p.live[r] = true
			}
		}
	}
	for sum, places := range b.blobs {
		p.bytes[content{sum: sum}] += places[0].size
	}
	for _, r := range all {
		if r.Op == Missing {
			if !p.live[r] {
				p.markers = append(p.markers, r)
			}
			continue
		}
		p.records = append(p.records, r)
		p.count(r, 1)
		if r.Before.Kept == Delta {
			p.deltas[ID(r.Offset)] = append(p.deltas[ID(r.Offset)], r)
		}
		for needed := r; p.live[r] && needed != nil && !p.fixed[needed]; needed = b.baseOf(needed) {
			p.fixed[needed] = true
		}
	}
	p.changes, p.spells = b.divide(p.records)
	return p
}

// pieces returns r and the follow-ups that it still needs.
func (b *Reader) pieces(r *Record) []*Record {
	pieces := []*Record{r}
	for _, next := range b.FollowUps(r.ID) {
		if r.Op != Missing && (next.Op != Patch || r.Before.Kept != NotKept) {
			pieces = append(pieces, next)
		}
	}
	return pieces
}

// contents returns what r and its patches want.
func (b *Reader) contents(r *Record) (wanted []content) {
	for _, piece := range b.pieces(r) {
		if piece.Before.Kept != Whole {
			continue
		}
		if piece.Before.Sum.Known() {
			wanted = append(wanted, content{sum: piece.Before.Sum})
		}
		if piece.Before.Held != 0 {
			wanted = append(wanted, content{held: piece.Before.Held})
		}
	}
	return wanted
}

// framed returns what r takes in the journal, without its content.
func (p *plan) framed(r *Record) (size int64) {
	for _, piece := range p.b.pieces(r) {
		p.frame = appendFrame(p.frame[:0], piece, nil, 0, 0, 0)
		size += int64(len(p.frame))
	}
	return size
}

// count adds r to the store's size, or with -1 takes it out.
func (p *plan) count(r *Record, sign int) {
	p.size += int64(sign) * p.framed(r)
	for _, c := range p.b.contents(r) {
		before := p.users[c]
		if p.users[c] += sign; before == 0 || p.users[c] == 0 {
			p.size += int64(sign) * p.bytes[c]
		}
	}
}

// empty drops r's content, and that of the deltas which build on it.
func (p *plan) empty(r *Record) {
	for queue := []*Record{r}; len(queue) > 0; queue = queue[1:] {
		r := queue[0]
		if queue = append(queue, p.deltas[r.ID]...); !p.gone[r] && r.Before.Kept != NotKept {
			p.count(r, -1)
			r.Before.Kept, r.Before.Held = NotKept, 0
			p.count(r, 1)
			p.emptied = append(p.emptied, r)
		}
		delete(p.deltas, r.ID)
	}
}

// weigh returns the records that may lose their content, the bytes that each has
// which no other kind of record wants, and the total of those bytes.
func (p *plan) weigh(may func(*Record) bool) (records []*Record, weights map[*Record]int64, total int64) {
	users := map[content]int{}
	for _, r := range p.records {
		if r.Before.Kept != NotKept && !p.gone[r] && !p.fixed[r] && may(r) {
			records = append(records, r)
			for _, c := range p.b.contents(r) {
				if users[c]++; users[c] == p.users[c] {
					total += p.bytes[c]
				}
			}
		}
	}
	weights = map[*Record]int64{}
	for _, r := range records {
		for _, c := range p.b.contents(r) {
			if users[c] == p.users[c] {
				weights[r] += p.bytes[c]
			}
		}
	}
	return slices.DeleteFunc(records, func(r *Record) bool { return weights[r] == 0 }), weights, total
}

// emptyLargest drops content until the goal is met, or less than spare is left of it.
func (p *plan) emptyLargest(goal, spare int64, may func(*Record) bool) {
	if p.size <= goal {
		return
	}
	records, weights, total := p.weigh(may)
	slices.SortStableFunc(records, func(x, y *Record) int { return cmp.Compare(weights[y], weights[x]) })
	without := p.size - total
	for _, r := range records {
		if p.size <= goal || spare > 0 && p.size-without < spare {
			return
		}
		p.empty(r)
	}
}

func (p *plan) regenerable(r *Record) bool {
	is, known := p.regenerables[r.Path]
	if !known {
		is = p.limits.Regenerable != nil && p.limits.Regenerable(r.Path)
		p.regenerables[r.Path] = is
	}
	return is
}

func (p *plan) large(r *Record) bool {
	var size int64
	for _, c := range p.b.contents(r) {
		size += p.bytes[c]
	}
	return size >= large
}

func isSnapshot(r *Record) bool { return r.Op == Snapshot }

// basesFrom returns the records that the deltas from a time on are built from.
func (p *plan) basesFrom(since ID) map[*Record]bool {
	bases := map[*Record]bool{}
	for _, r := range p.records {
		if r.ID < since || p.gone[r] {
			continue
		}
		for r.Before.Kept == Delta {
			if r = p.b.baseOf(r); r == nil || bases[r] {
				break
			}
			bases[r] = true
		}
	}
	return bases
}

// dropOldest drops the groups that ended before a time, until the goal is met. It
// spares those that a later delta needs.
func (p *plan) dropOldest(groups [][]*Record, before ID, goal int64) {
	bases := p.basesFrom(before)
	for _, group := range groups {
		if p.size <= goal || group[len(group)-1].ID >= before {
			return
		}
		if slices.ContainsFunc(group, func(r *Record) bool { return p.fixed[r] || bases[r] }) {
			continue
		}
		// From the last, so that a delta goes before its base.
		for _, r := range slices.Backward(group) {
			if !p.gone[r] {
				p.count(r, -1)
				p.gone[r] = true
				p.empty(r)
			}
		}
	}
}

// oldest returns the time of the first record that stays, or else now.
func (p *plan) oldest() ID {
	if i := slices.IndexFunc(p.records, func(r *Record) bool { return !p.gone[r] }); i >= 0 {
		return p.records[i].ID
	}
	return ago(0)
}

// applyLimits drops what is too old, and what is too much for the limits or for
// the store's share of the disk.
func (p *plan) applyLimits(share int64) {
	for _, groups := range [][][]*Record{p.spells, p.changes} {
		if p.oldest() < expiry(p.limits.Age) {
			p.dropOldest(groups, ago(p.limits.Age), 0)
		}
	}
	// Each goal puts the next pruning some way off.
	if limit := p.limits.Bytes; p.size > limit {
		goal := limit / 4 * 3
		p.emptyLargest(goal, limit/trifle, p.regenerable)
		p.dropOld(goal)
		p.emptyLargest(goal, limit/trifle, isSnapshot)
	}
	if p.size > share {
		p.giveWay(share, share/4*3)
	}
}

// dropOld drops what is past its grace.
func (p *plan) dropOld(goal int64) {
	old := ago(grace)
	p.dropOldest(p.spells, old, goal)
	p.dropOldest(p.changes, old, goal)
	// These belong with a recent record.
	p.emptyLargest(goal, 0, func(r *Record) bool { return r.ID < old })
}

// giveWay makes room on the disk. It spares recent source that is small.
func (p *plan) giveWay(limit, goal int64) {
	p.emptyLargest(goal, limit/trifle, p.regenerable)
	old := ago(grace)
	_, _, worth := p.weigh(func(r *Record) bool { return r.ID < old })
	for _, r := range p.records {
		if r.ID < old && !p.gone[r] {
			worth += p.framed(r)
		}
	}
	if worth >= limit/trifle {
		p.dropOld(goal)
	}
	p.emptyLargest(goal, 0, p.large)
}

// full reports whether what may not be dropped is over the limit.
func (p *plan) full() bool {
	if p.size <= p.limits.Bytes {
		return false
	}
	var size int64
	seen := map[content]bool{}
	for _, r := range p.records {
		if p.gone[r] || isSnapshot(r) {
			continue
		}
		size += p.framed(r)
		for _, c := range p.b.contents(r) {
			if !seen[c] && !p.regenerable(r) {
				size, seen[c] = size+p.bytes[c], true
			}
		}
	}
	return size > p.limits.Bytes
}

// settled returns, for each session, the time of the latest undo of it that goes
// and was not itself undone. Nothing from before that will be missed.
func (p *plan) settled() map[string]ID {
	undone := map[string]ID{}
	for _, r := range slices.Backward(p.records) {
		if r.Op == Undo && p.gone[r] && undone[r.Session] == 0 && p.b.FollowUp(r.ID, Done) != nil {
			undone[r.To] = max(undone[r.To], r.ID)
		}
	}
	return undone
}

// result returns the records of the segment that replaces the closed ones, and
// whether they differ from what those have.
func (p *plan) result() (kept []*Record, differs bool) {
	losses, first, settled := map[string]*loss{}, map[string]ID{}, p.settled()
	for _, r := range p.records {
		switch {
		case p.gone[r] && r.ID < settled[r.Session]:
			continue
		case p.gone[r]:
			if losses[r.Session] == nil {
				losses[r.Session] = &loss{}
			}
			losses[r.Session].add(r)
			continue
		case !p.live[r]:
			kept = append(kept, r)
		case r.Before.Held != 0:
			// This process may have hashed it.
			kept = append(kept, p.b.FollowUps(r.Before.Held)...)
		}
		first[r.Session] = cmp.Or(first[r.Session], r.ID)
	}
	differs = len(p.gone) > 0 || len(p.emptied) > 0
	markers := slices.DeleteFunc(slices.Clone(p.markers), func(r *Record) bool {
		if r.ID < settled[r.Session] {
			return true
		}
		l := losses[r.Session]
		merges := l != nil && len(l.paths) > 0 && (r.ID <= l.last || first[r.Session] == 0 || r.ID < first[r.Session])
		if merges {
			l.add(r)
		}
		return merges
	})
	for session, l := range losses {
		if len(l.paths) > 0 {
			markers = append(markers, l.marker(session))
		}
	}
	for _, r := range markers {
		if why, _, named := strings.Cut(r.To, placeWords); named && p.erase {
			r.To, differs = why, true
		}
		if first[r.Session] != 0 || r.ID >= ago(2*p.limits.Age) {
			kept = append(kept, r)
		} else {
			differs = true
		}
	}
	sortRecords(kept)
	return kept, differs
}
