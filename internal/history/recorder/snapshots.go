package recorder

import (
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/history/journal"
	"guardfs/internal/pace"
	"guardfs/internal/session"
	"guardfs/internal/versions"
)

// A small snapshot is taken as the file is closed or renamed. A large one is copied
// in the background at once. New files that come in bulk wait until the workspace is calm.
const (
	// A process has this many new files kept at once, then one each interval.
	promptBurst, promptInterval = 64, 50 * time.Millisecond
	// calm is how long the workspace must be left alone, and longestWait how long
	// a snapshot waits for that.
	calm, longestWait = 2 * time.Second, time.Minute
	// From crowded on, waiting snapshots are taken at once. Past twice that, no more wait.
	crowded = 1 << 16
	// A delta costs this much besides its bytes, which bounds the length of a chain.
	deltaCost = 4 << 10
	// Bases are remembered for fewer files, and less long, than pruning spares them.
	maxBases, baseLife = 4096, 30 * time.Minute
)

// snapshots is the state of keeping what sessions leave.
type snapshots struct {
	pace pace.Limiter
	// calm is set if nothing stirred between the last two looks.
	stirred, calm atomic.Bool
	taking        sync.Mutex // held while a waiting one is taken

	mu           sync.Mutex // guards the rest
	bases        map[filestate.ID]base
	prompt, bulk []waiting
	wake         chan struct{} // nil unless the worker is running
}

// base is a record that has a file's content, for a delta to start from.
type base struct {
	id          journal.ID
	size, mtime int64
	// cost is that of the deltas since the last whole copy, made at that time.
	cost  int64
	whole journal.ID
}

// waiting is a snapshot that is yet to be taken, of the file at a node or else a path.
type waiting struct {
	by          *source
	node        *tree.Node
	path        string
	size, mtime int64
	sum         filestate.Sum
}

// source is whose work a snapshot is.
type source struct {
	session, program string
	rights           *session.Rights
}

func (sn *snapshots) allow(pid int) bool { return sn.pace.Allow(pid, promptBurst, promptInterval) }

// baseOf returns the base for a file as it is, and whether it has had any.
func (sn *snapshots) baseOf(state filestate.State) (base, bool) {
	sn.mu.Lock()
	defer sn.mu.Unlock()
	b, known := sn.bases[state.ID]
	if b.size != state.Size || b.mtime != state.Mtime || time.Since(time.Unix(0, int64(b.whole))) > baseLife {
		return base{}, known
	}
	return b, true
}

func (sn *snapshots) setBase(r *journal.Record, cost int64) {
	sn.mu.Lock()
	defer sn.mu.Unlock()
	if sn.bases == nil || len(sn.bases) >= maxBases {
		sn.bases = map[filestate.ID]base{}
	}
	next := base{r.ID, r.Before.Size, r.Before.Mtime, cost, r.ID}
	if cost > 0 {
		next.whole = sn.bases[r.Before.ID].whole
	}
	if r.ID != 0 && r.Before.Kept != journal.NotKept {
		sn.bases[r.Before.ID] = next
	}
}

// dropBase forgets a record that was aborted.
func (sn *snapshots) dropBase(r *journal.Record) {
	sn.mu.Lock()
	defer sn.mu.Unlock()
	if sn.bases[r.Before.ID].id == r.ID {
		delete(sn.bases, r.Before.ID)
	}
}

// snapshotEdit keeps what an edit left. Where it can it uses the written bytes
// themselves, since the file may have been overwritten by now.
func (a Author) snapshotEdit(ed *versions.Editing, fd int) {
	left := ed.Left
	if left.Size == 0 || left.Size > filestate.HashLimit || left.Stamp == ed.Found.Stamp && !ed.New {
		return
	}
	if !ed.Buffers() {
		a.postpone(a.record(journal.Snapshot, "", left), ed.Node, false)
		return
	}
	paths := a.tree.Paths(ed.Node)
	if ed.New && !versions.Guarded(a.Caller.Rights, paths) {
		return
	}
	r := a.record(journal.Snapshot, paths[0], left)
	offset, data, all := ed.Written()
	from, _ := a.snapshots.baseOf(ed.Found)
	cost := from.cost + int64(len(data)) + deltaCost
	switch delta := from.id != 0 && len(data) > 0; {
	case all:
		_ = a.store.KeepBytes(r, data) // the file itself still has it
		a.snapshots.setBase(r, 0)
	case (!delta || cost > left.Size) && a.takeSmall(r, fd):
	case delta && a.store.KeepDelta(r, from.id, offset, data) == nil:
		if a.snapshots.setBase(r, cost); cost > left.Size {
			a.postpone(r, ed.Node, true)
		}
	default:
		a.postpone(r, ed.Node, true)
	}
}

// WillLeave keeps a complete file that is about to get a path. Node may be nil.
// One that replaces another is never put off for coming in bulk.
func (p *Pending) WillLeave(path string, n *tree.Node, fd int, state filestate.State, replaces bool) {
	if state.Size == 0 || state.Size > filestate.HashLimit || !p.keeps(path, state.Mode) {
		return
	}
	r := p.record(journal.Snapshot, path, state)
	prompt := replaces || p.snapshots.allow(p.Caller.PID)
	switch {
	case prompt && !versions.Guarded(p.Caller.Rights, []string{path}):
	case prompt && p.takeSmall(r, fd):
		p.records = append(p.records, r)
	default:
		p.after = append(p.after, func() { p.postpone(r, n, prompt) })
	}
}

// takeSmall takes a snapshot at once, if the file is small and still as in the record.
func (rec *Recorder) takeSmall(r *journal.Record, fd int) bool {
	if r.Before.Size > journal.InlineLimit {
		return false
	}
	content, err := filestate.Read(fd, r.Before.Size)
	if now, _ := filestate.Describe(fd); err != nil || !now.Unmodified(r.Before.State) || int64(len(content)) != now.Size {
		return false
	}
	r.Before.Sum = filestate.Sum{}
	_ = rec.store.KeepBytes(r, content) // the file itself still has it
	rec.snapshots.setBase(r, 0)
	return true
}

// postpone leaves a snapshot to the background.
func (a Author) postpone(r *journal.Record, n *tree.Node, prompt bool) {
	sn := &a.snapshots
	sn.mu.Lock()
	defer sn.mu.Unlock()
	list := &sn.bulk
	if prompt {
		list = &sn.prompt
	}
	by := source{r.Session, r.Program, a.Caller.Rights}
	next := waiting{node: n, size: r.Before.Size, mtime: r.Before.Mtime, sum: r.Before.Sum}
	if last := len(*list) - 1; last >= 0 && *(*list)[last].by == by {
		next.by = (*list)[last].by
	} else {
		next.by = new(by)
	}
	if n == nil {
		next.path = r.Path
	}
	if len(*list) < 2*crowded {
		*list = append(*list, next)
	}
	if sn.wake == nil {
		sn.wake = make(chan struct{}, 1)
		go a.work(sn.wake)
	}
	if sn.stirred.Store(true); prompt || len(*list) == crowded {
		select {
		case sn.wake <- struct{}{}:
		default:
		}
	}
}

// work takes the waiting snapshots, and ends when there are none.
func (rec *Recorder) work(wake <-chan struct{}) {
	sn := &rec.snapshots
	tick := time.NewTicker(calm)
	defer tick.Stop()
	for began := time.Now(); ; {
		select {
		case <-wake:
		case <-tick.C:
			sn.calm.Store(!sn.stirred.Swap(false))
		}
		rec.drain(time.Since(began) > longestWait)
		sn.mu.Lock()
		done := len(sn.prompt)+len(sn.bulk) == 0
		if done {
			sn.prompt, sn.bulk, sn.wake = nil, nil, nil
		}
		sn.mu.Unlock()
		if done {
			return
		}
	}
}

// drain takes the snapshots that are due, or all.
func (rec *Recorder) drain(all bool) {
	for rec.takeNext(all) {
	}
}

func (rec *Recorder) takeNext(all bool) bool {
	sn := &rec.snapshots
	sn.taking.Lock()
	defer sn.taking.Unlock()
	sn.mu.Lock()
	list := &sn.prompt
	if len(*list) == 0 && (all || len(sn.bulk) >= crowded/2 || sn.calm.Load() && !sn.stirred.Load()) {
		list = &sn.bulk
	}
	if len(*list) == 0 {
		sn.mu.Unlock()
		return false
	}
	next := (*list)[0]
	(*list)[0], *list = waiting{}, (*list)[1:]
	sn.mu.Unlock()
	rec.take(next)
	return true
}

// take keeps a file if it is still as the session left it, but for its time.
func (rec *Recorder) take(w waiting) {
	paths := []string{w.path}
	if w.node != nil {
		paths = rec.tree.Paths(w.node)
	}
	fd, err := rec.root.Open(paths[0], unix.O_PATH)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	state, err := filestate.Describe(fd)
	if err != nil || !state.IsFile() || state.Size != w.size || state.Mtime != w.mtime && !w.sum.MatchesPath(rec.root, paths[0], w.size) ||
		!versions.Guarded(w.by.rights, paths) || state.Size > int64(w.by.rights.Policy.History.MaxFileMiB)<<20 {
		return
	}
	rec.copyIn(&journal.Record{Op: journal.Snapshot, Session: w.by.session, Program: w.by.program, Path: paths[0], Before: journal.State{State: state}}, fd)
}

// copyIn takes a snapshot of any size, unless the file changes meanwhile or there is no room.
func (rec *Recorder) copyIn(r *journal.Record, fd int) {
	if rec.takeSmall(r, fd) || r.Before.Size <= journal.InlineLimit || r.Before.Allocated() >= large && r.Before.Allocated() > rec.store.DiskShare()/4 {
		return
	}
	readable, err := containment.Reopen(fd, unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return
	}
	defer unix.Close(readable)
	if r.Before.Sum, err = filestate.Hash(readable, r.Before.Size); err != nil {
		return
	}
	if _, err := rec.store.Keep(r, journal.Source{FD: readable}); err != nil {
		return
	}
	if now, _ := filestate.Describe(fd); !now.Unmodified(r.Before.State) {
		rec.store.Abort(r)
		return
	}
	rec.store.Commit(r)
	rec.snapshots.setBase(r, 0)
}
