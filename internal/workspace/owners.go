package workspace

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/git/guard"
	"guardfs/internal/work"
)

// Whose work a file holds, and git's commands, as the checks ask about them.

// Ledger returns what says whose work a file holds.
func (w *Workspace) Ledger() *work.Ledger { return w.git.Ledger }

// Git returns what follows the sessions' git commands.
func (w *Workspace) Git() *guard.Guard { return &w.git }

// meet lets a git command be judged whole, and tells a session its news. The caller holds no lock.
func (w *Workspace) meet(c Caller, step guard.Step) {
	answer := w.git.Meet(c, step)
	for _, line := range answer.Lines {
		w.tell(c.Thread, line)
	}
	if answer.Refusal != nil {
		r := Request{Caller: c, w: w}
		_ = r.refuse(answer.Refusal) // each of its changes gets the error
		r.announce()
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

// owners returns those whose work in the file the caller has not released.
func (r *Request) owners(s subject, depth int) []gate.Owner {
	if r.w.git.Ledger.WasClean(r.PID, s) {
		return nil
	}
	reading := r.w.git.Ledger.Read(r.PID)
	defer reading.Done()
	f := reading.File(work.Question{Repo: r.w.repos.Find(s.Paths[0]), Path: s.Paths[0], Held: &s, Depth: depth})
	return work.Unreleased(f.Authors(), r.Actor().Released(s.Paths[0]))
}

// weigh gives the gate's view of a file its owners, and returns the others among them.
func (r *Request) weigh(s subject, f *gate.File) (others []gate.Owner) {
	f.Clear, f.Named = gate.Anyone, r.Hooked != nil && r.Hooked.Call != nil || r.Names(s.Paths[0], r.w.dir, r.w.mountpoint())
	owners := r.owners(s, 0)
	if len(owners) == 0 {
		return nil
	}
	asker := r.w.git.Ledger.Asker(r.Session)
	for _, owner := range owners {
		if f.Clear &^= asker.Kin(owner); asker.Kin(owner) != gate.Self {
			others = append(others, r.w.git.Ledger.Shown(owner))
		}
	}
	return others
}

// changers returns whose work has come into the file since a time, where its last writer may only have passed it on.
func (r *Request) changers(s subject, since gate.Time) (changers []gate.Owner) {
	const enough = 32
	if v := s.Version; v.Author == nil && s.Rewritten || v.Author != nil && v.OthersChanged(v.Author.Session) <= since {
		return nil
	}
	self := r.w.recorder.Lasting(r.Session)
	for _, owner := range slices.DeleteFunc(r.owners(s, enough), func(o gate.Owner) bool { return o.Session == self || o.At <= since }) {
		changers = append(changers, r.w.git.Ledger.Shown(owner))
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
