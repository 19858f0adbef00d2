package undo

import (
	"errors"
	"maps"
	"slices"
	"time"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/replace"
	"guardfs/internal/history/journal"
	"guardfs/internal/rules/classify"
)

// Workspace is the real directory, as a plan needs it.
type Workspace struct {
	Root *containment.Root
	// Scratch reports whether a path is one that the history passes over.
	Scratch func(path string, isDir bool) bool
}

// Plan is what an undo or a restore would do.
type Plan struct {
	// Session is the one taken back. Resumes, if set, is an undo of it that was cut short.
	Session, Resumes string
	Changes          []replace.Change
	// Left has the paths that are left alone: conflicts, and directories that hold other files.
	Left []api.Step
	// Missing says which of the session's changes the history no longer has.
	Missing []string
}

// conflict is a reason to leave a path alone that lies in someone else's work.
type conflict string

func (c conflict) Error() string { return string(c) }

const (
	errNoDirectory conflict = "someone else has moved or removed its directory"
	errNameTaken   conflict = "someone else has put something else there"
)

// Skipped returns the step for a path that is left alone.
func Skipped(file string, kind api.FileType, why error) api.Step {
	_, others := errors.AsType[conflict](why)
	return api.Step{
		Action: api.Skip, Path: api.Path(file), Type: kind, Reason: api.Cause(why).Error(),
		Conflict: others || why == replace.ErrChanged || why == replace.ErrOpen,
	}
}

// planner turns a trace into a plan.
type planner struct {
	// waited is how long it has waited for files to be closed.
	waited time.Duration
	*trace
	Plan
	scratch func(path string, isDir bool) bool
	// force takes someone else's later changes back too.
	force bool

	// found has what is in each slot, once the changes so far are made.
	found map[slot]*sighting
	// surveyed has the slot of each regular file, by its path when the plan was made.
	surveyed map[string]slot
	// renames has the moves from each path since the session began, once they have been read.
	renames map[string][]*journal.Record
	// returning has the items that move back.
	returning map[*item]bool
	// shared has the directories that came from scratch, and hold someone else's work now.
	shared map[*item]bool
	// emptied has the session's directories that go once those have left them, inner ones first.
	emptied []*item
	leaving map[*item]bool
	// stuck has the moved items that stay where they are.
	stuck map[*item]bool
	// aside has the items that are under a temporary name.
	aside []*item
	// whole has a name of each inode that has its old content.
	whole map[*inode]holder
}

// RollbackStem names an undo that took back half-made changes. It is undone only by name.
const RollbackStem = "rollback"

// Undo plans to take back a session, or for "" the latest.
func Undo(b *journal.Reader, ws Workspace, typed string, force bool) (Plan, error) {
	session, err := Session(b, typed, "")
	if err != nil {
		return Plan{}, err
	} else if session == "" {
		return Plan{}, notFound("no session has changed anything here, so there is nothing to undo. See: guardfs log")
	}
	if undo := undos(b)[session]; typed == "" && undo != nil && (!finished(b, undo) || undo.HasStem(RollbackStem)) {
		session = undo.To
	}
	records := changesBy(b, session)
	p := &planner{
		trace: newTrace(b, ws.Root, session, records), Plan: Plan{Session: session, Resumes: interrupted(b, session), Missing: missing(records)},
		scratch: ws.Scratch, force: force, found: map[slot]*sighting{}, surveyed: map[string]slot{},
		returning: map[*item]bool{}, shared: map[*item]bool{}, leaving: map[*item]bool{}, stuck: map[*item]bool{}, whole: map[*inode]holder{},
	}
	p.survey()
	p.chooseReturning()
	p.clear(p.top, false)
	p.moveBack()
	p.rebuild()
	return p.Plan, nil
}

func (p *planner) add(c replace.Change) {
	c.Joined = len(p.aside) > 0
	p.Changes = append(p.Changes, c)
}

func (p *planner) skip(file string, it *item, why error) {
	kind := api.Directory
	if !it.isDir() {
		kind = it.was.Type()
	}
	p.Left = append(p.Left, Skipped(file, kind, why))
}

// slots returns a directory's slots, in the order of their names.
func (dir *item) slots() []slot {
	names := slices.AppendSeq(slices.Collect(maps.Keys(dir.were)), maps.Keys(dir.are))
	slices.Sort(names)
	slots := make([]slot, 0, len(names))
	for _, name := range slices.Compact(names) {
		slots = append(slots, slot{dir, name})
	}
	return slots
}

// at returns what is in a slot. Below what is no directory, nothing is.
func (p *planner) at(s slot) *sighting {
	if p.found[s] == nil {
		return &sighting{}
	}
	return p.found[s]
}

// stands reports whether a directory of the model is a real one.
func (p *planner) stands(dir *item) bool { return !dir.removed() && p.at(dir.at).IsDir() }

// remove plans to remove what is in a slot.
func (p *planner) remove(s slot) {
	p.add(replace.Change{Path: s.path(), Found: p.at(s).expected()})
	if delete(p.found, s); s.have() != nil {
		p.take(s.have())
	}
}

// unrecorded reports whether the history passes over what becomes of a path.
func (p *planner) unrecorded(file string, state filestate.State) bool {
	return classify.InGit(file) || p.scratch(file, state.IsDir() || !state.Exists())
}
