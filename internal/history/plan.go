package history

import (
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"guardfs/internal/api"
)

var errChanged = errors.New("someone else changed it afterwards")

// A step is one change that an undo or a restore makes.
type step struct {
	action api.Action
	// path is where it acts, once the earlier steps are done.
	path string
	// live is where found was when the plan was made.
	live  string
	found State
	want  State
	image *Record // has want's content; nil for anything but a file
	item  *item
	// keepTime gives a landed file the time in want.
	keepTime bool
	// forGood leaves a landed file out of the history.
	forGood bool
	// problem is why a Skip leaves the path alone.
	problem error
}

// planner turns a trace into steps.
type planner struct {
	*trace
	// force takes someone else's later changes back too.
	force  bool
	parks  []step
	parked map[*item]State
	steps  []step
}

// plan returns the steps that take a trace back. What was renamed is first
// parked, so that no order of renames can be in the way.
func (t *trace) plan(force bool) []step {
	p := &planner{trace: t, force: force, parked: map[*item]State{}}
	for _, it := range t.moved {
		if _, seen := p.parked[it]; seen || !it.displaced() {
			continue
		}
		now, err := look(t.root, it.pathNow())
		if err == nil && now.exists() && p.intact(it, now) && p.vacant(it.from) {
			p.parked[it] = now
			p.parks = append(p.parks, step{action: park, path: it.pathNow(), live: it.pathNow(), found: now, item: it})
		}
	}
	slices.SortStableFunc(p.parks, func(x, y step) int { return strings.Count(y.path, "/") - strings.Count(x.path, "/") })
	now, _ := look(t.root, ".")
	p.directory(".", ".", t.top, t.top, now)
	return append(p.parks, p.steps...)
}

// vacant reports whether a slot holds nothing but the session's own work.
func (p *planner) vacant(at slot) bool {
	if !at.dir.present() {
		return true
	}
	now, err := look(p.root, path.Join(at.dir.pathNow(), at.name))
	have := at.dir.are[at.name]
	return err == nil && (!now.exists() || p.force || have != nil && !p.meddled[at] && p.intact(have, now))
}

// intact reports whether a present item is as the session left it.
func (p *planner) intact(it *item, now State) bool {
	switch {
	case !it.left.exists():
		return now.isDir()
	case p.force:
		return now.isDir() == it.left.isDir()
	case it.meddled:
		return false
	case it.open:
		return now.Ino == it.left.Ino && !p.writtenSince(now.Ino, it.leftBy)
	case p.stagesTheSame(it, now):
		return true
	case now.Mode != it.left.Mode && !now.isDir():
		return false
	case !now.isFile() || now.Size != it.left.Size:
		return p.alike(it.inode, now)
	case it.left.sameStamp(now) && (!it.left.Sum.known() || now.Mode&0o400 == 0):
		return true
	}
	sum := it.left.Sum
	if r := p.successor(it); !sum.known() && r != nil {
		sum = p.sumBefore(r, p.root, it.pathNow())
	}
	return now.Size == 0 || p.holds(it.pathNow(), now, sum)
}

func (b *book) writtenSince(ino uint64, id ID) bool {
	for r := range b.later(ino, id) {
		if r.Op == Write {
			return true
		}
	}
	return false
}

func (p *planner) holds(live string, now State, sum Sum) bool {
	f, err := p.root.OpenFile(live)
	if err != nil {
		return false
	}
	defer f.Close()
	got, err := sumOf(f, now.Size)
	return err == nil && got == sum
}

// already reports whether what is there has the content that the item had.
func (p *planner) already(want *item, live string, now State) bool {
	switch was := want.was; {
	case was.kind() != now.kind():
		return false
	case !was.isFile():
		return was.Target == now.Target
	case was.Size != now.Size:
		return false
	case was.Size == 0 || want.image == nil:
		return true
	}
	return p.holds(live, now, p.sumBefore(want.image, p.root, live))
}

func (p *planner) add(s step) { p.steps = append(p.steps, s) }

func (p *planner) skip(file string, problem error) {
	p.add(step{action: api.Skip, path: file, problem: problem})
}

// reconcile plans for one name. Want was there at first, and the session left
// have. Live is the name's path now, or "" if its directory is yet to be made.
func (p *planner) reconcile(file, live string, want, have *item, meddled bool) {
	var now State
	var err error
	if _, away := p.parked[have]; away {
		have = nil
	} else if live != "" {
		if now, err = look(p.root, live); err != nil {
			p.skip(file, err)
			return
		}
	}
	if have != nil && have != want && have.displaced() {
		if now.exists() {
			p.skip(file, errChanged)
		}
		return
	}
	ours := !now.exists() && (have == nil || want == nil || !have.left.exists()) || have != nil && now.exists() && p.intact(have, now)
	ours = ours && !meddled || p.force
	parked, isParked := p.parked[want]
	switch {
	case want == nil:
		if now.exists() && have != nil {
			p.discard(file, live, have, now, ours)
		}
	case isParked:
		if now.exists() {
			p.discard(file, live, have, now, ours)
		}
		p.add(step{action: api.Move, path: file, live: want.pathNow(), found: parked, item: want})
		p.settle(file, want.pathNow(), want, want, parked, true)
	case want.displaced():
		p.skip(file, errChanged)
	default:
		p.settle(file, live, want, have, now, ours)
	}
}

// settle brings what is at a name to the state that want had.
func (p *planner) settle(file, live string, want, have *item, now State, ours bool) {
	wantsDir := want.was.isDir() || !want.was.exists()
	switch {
	case wantsDir && now.isDir():
		p.directory(file, live, want, have, now)
	case have == nil && want.image != nil && want.image.Op != Write && now.sameStamp(want.was):
		// A kill came between the record and the removal.
	case !wantsDir && p.already(want, live, now) && (want == have || have == nil || !ours || want.was.Links < 2 && now.Links < 2):
		if now.Mode == want.was.Mode && now.UID == want.was.UID && now.GID == want.was.GID {
			return
		}
		if ours {
			p.add(step{action: api.Chmod, path: file, live: live, found: now, want: want.was})
		} else {
			p.skip(file, errChanged)
		}
	case !ours && (now.exists() || !wantsDir):
		p.skip(file, errChanged)
	case wantsDir:
		if now.exists() {
			p.discard(file, live, have, now, true)
		}
		if want.was.exists() {
			p.add(step{action: api.Restore, path: file, want: want.was})
		}
		p.directory(file, "", want, nil, State{Mode: want.was.Mode | ownerAll, UID: want.was.UID, GID: want.was.GID})
	case want.was.isFile() && want.image == nil:
		p.skip(file, errChanged)
	default:
		if now.isDir() {
			p.discard(file, live, have, now, true)
			now = State{}
		}
		p.add(step{action: api.Restore, path: file, live: live, found: now, want: want.was, image: want.image, item: want})
	}
}

// directory plans for the names in a directory, then for its own mode. Either
// item may be nil.
func (p *planner) directory(dir, live string, want, have *item, now State) {
	var were, are map[string]*item
	if want != nil {
		were = want.were
	}
	if have != nil {
		are = have.are
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(were)), maps.Keys(are))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		below := ""
		if live != "" {
			below = path.Join(live, name)
		}
		if child := are[name]; child != nil && have != want && child.from == child.at {
			continue // someone else put it into a directory that the session made
		}
		p.reconcile(path.Join(dir, name), below, were[name], are[name], p.meddled[slot{want, name}] || p.meddled[slot{have, name}])
	}
	if want == nil || !want.was.exists() || now.Mode == want.was.Mode && now.UID == want.was.UID && now.GID == want.was.GID {
		return
	}
	if live == "" || have == nil || have.left.Mode == now.Mode || p.force {
		p.add(step{action: api.Chmod, path: dir, live: live, found: now, want: want.was})
	}
}

// discard plans to remove what the session made.
func (p *planner) discard(file, live string, have *item, now State, ours bool) {
	if !ours {
		p.skip(file, errChanged)
		return
	}
	if now.isDir() {
		p.directory(file, live, nil, have, now)
	}
	p.add(step{action: api.Delete, path: file, live: live, found: now})
}

const park api.Action = "park"
