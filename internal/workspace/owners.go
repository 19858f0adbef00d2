package workspace

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/git/guard"
	"guardfs/internal/rules/classify"
	"guardfs/internal/work"
)

// Whose work a file holds, and git's commands, as the checks ask about them.

// Ledger returns what says whose work a file holds.
func (w *Workspace) Ledger() *work.Ledger { return w.ledger }

// Git returns what follows the sessions' git commands.
func (w *Workspace) Git() *guard.Guard { return w.git }

// meet lets a git command be judged whole, and tells a session its news. The caller holds no lock.
func (w *Workspace) meet(c Caller, step guard.Step) {
	answer := w.git.Meet(c, step)
	for _, line := range answer.Lines {
		w.Tell(c.Thread, line)
	}
	if answer.Refusal != nil {
		w.Refuse(c, answer.Refusal) // each of its changes gets the error
	}
	if answer.Kill {
		_ = unix.Kill(c.PID, unix.SIGPIPE) // which git never ignores, and no shell reports
	}
}

// SeeksRepository follows a lookup of a .git that is not there. It reports whether the
// kernel must ask each time, since that is all that the mount may see of a git command's start.
func (w *Workspace) SeeksRepository(thread int32) bool {
	if repo := w.repos.Around("."); repo == nil || !repo.Outside() {
		return false
	}
	c := w.sessions.Identify(thread)
	defer c.Done()
	if c.Git != nil {
		w.meet(c, guard.Step{})
	}
	return true
}

// workIn returns what is known of the work in a file, as far back as that many versions.
func (r *Request) workIn(s subject, depth int) *work.File {
	reading := r.w.ledger.Read(r.PID)
	defer reading.Done()
	return reading.File(work.Question{Repo: r.w.repos.Find(s.Paths[0]), Path: s.Paths[0], Held: &s, Depth: depth})
}

// weigh gives the gate's view of a file its owners, and returns the others that the act must spare.
func (r *Request) weigh(s subject, act gate.Act, f *gate.File) (others []gate.Owner) {
	f.Clear = gate.Anyone
	if r.w.ledger.WasClean(r.PID, s) {
		return nil
	}
	file := r.workIn(s, 0)
	authors := file.Authors()
	if authors == nil {
		return nil
	}
	asker := r.w.ledger.Asker(r.Session)
	for _, owner := range file.Stakes(authors, asker, act, r.Actor().Released(s.Paths[0])) {
		kin := asker.Kin(owner)
		if f.Clear &^= kin; kin != gate.Self && act.Spares(kin) {
			others = append(others, r.w.ledger.Shown(owner))
		}
	}
	f.Named = others != nil && s.IsCurrent(r.Actor()) && (r.Hooked != nil && r.Hooked.Call != nil || r.Names(s.Paths[0], r.w.dir, r.w.mountpoint()))
	return others
}

// changers returns whose work has come into the file since a time, where its last writer may only have passed it on.
func (r *Request) changers(s subject, since gate.Time) (changers []gate.Owner) {
	const enough = 32
	if v := s.Version; v.Author == nil && s.Rewritten || v.Author != nil && v.OthersChanged(v.Author.Session) <= since {
		return nil
	}
	self, file := r.w.recorder.Lasting(r.Session), r.workIn(s, enough)
	ofOwn, ofOthers := file.Editors(self)
	for _, owner := range work.Unreleased(slices.Concat(file.Authors(), ofOwn, ofOthers), since) {
		if owner.Session != self {
			changers = append(changers, r.w.ledger.Shown(owner))
		}
	}
	return changers
}

// barred refuses any change by a git command that has been refused, but to clear its own locks away.
func (r *Request) barred(in *intent) *api.Error {
	if r.Git == nil && r.Shelter == nil || r.origin.onlyAsks() || in.op == opRemove && strings.HasSuffix(in.path, ".lock") {
		return nil
	}
	return r.w.git.Barred(r.Caller)
}

// noteWork tells git's guard, and where there is no history the ledger, of a change that has been allowed.
func (r *Request) noteWork(in *intent) {
	var lost subject
	if in.op == opMove {
		lost = in.target.subject
	} else if in.op == opRemove || in.op == opReplace || in.op == opWrite && in.edit.kind == noEdit {
		lost = in.subject
	}
	if lost.File != nil && (r.Git != nil || r.Shelter != nil) {
		r.committed = r.w.git.WillDestroy(r.Caller, lost)
	}
	if r.w.recorder.Records(r.Rights) {
		return
	}
	matters := func(path string) bool { return !classify.InGit(path) && !r.IsScratch(path) }
	if lost.File != nil && matters(lost.Paths[0]) {
		r.w.ledger.WillReplace(lost, r.Author)
	}
	if r.Git != nil && r.Git.Verb != "rm" && r.Git.Verb != "mv" {
		return // it only passes content on
	}
	if in.op == opMove || in.kind != unix.S_IFDIR && (in.op == opRemove || in.op == opLink || in.op == opAdd && in.kind == unix.S_IFLNK) {
		_ = in.eachPath(func(path string) error {
			if matters(path) {
				r.w.ledger.Touch(path, r.Author, r.now)
			}
			return nil
		})
	}
}
