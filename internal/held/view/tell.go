package view

import (
	"time"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/held"
	"guardfs/internal/refusal"
	"guardfs/internal/rules/classify"
	"guardfs/internal/rules/protect"
	"guardfs/internal/session"
	"guardfs/internal/workspace"
)

// lineInterval is how long one line serves a process.
const lineInterval = 10 * time.Second

// isNews leaves out what is mostly a step on the way to something else, or to nothing.
func (r request) isNews(c held.Change) bool {
	if c.Held.Exists() {
		return c.Base.Mode != 0 && (c.Held.Size > 0 || !r.isWritten(string(c.Path))) || c.Held.Size > 0 && !c.Held.IsDir()
	}
	g := r.guard(string(c.Path))
	goesWithItsDirectory := g.Twin != "" || g.Kind == protect.Hook
	return r.c.Git == nil && r.c.Actor(0).Role&gate.Builder == 0 && !goesWithItsDirectory && !c.Real.IsDir()
}

func (r request) guard(file string) protect.Guard {
	return r.c.Rights.Protection().Guard(file, false, protect.Checker{Root: r.real.Root()}.Has)
}

func (vs *Views) tell(c Caller, file string) {
	if !vs.told.Allow(c.PID, 1, lineInterval) {
		return
	}
	line := refusal.Held(api.Path(file), c.Git != nil && !classify.InGit(file), string(vs.real.DraftName()))
	if c.Hooked != nil {
		vs.mu.Lock()
		vs.news[c.Session] = line
		vs.mu.Unlock()
	}
	if c.Thread != 0 {
		vs.real.Tell(c.Thread, line)
	}
}

// TakeNews returns what a session's model is yet to hear.
func (vs *Views) TakeNews(s *session.Session) []string {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	line, ok := vs.news[s]
	if delete(vs.news, s); !ok {
		return nil
	}
	return []string{line}
}

// Farewell returns the paths that are held for a run, as it ends.
func (vs *Views) Farewell(run *workspace.Run) (paths []api.Path) {
	vs.TakeNews(run.Session())
	v := vs.find(run.RightsKey())
	if v == vs.bare || run.SharesRights() || vs.real.DraftName() != "" { // its apply names them
		return nil
	}
	v.awaitWriters(func(writer Caller) bool { return writer.Run == run })
	v.mu.Lock()
	v.settleBelow(".")
	v.mu.Unlock()
	for _, c := range shown(v.changes()) {
		paths = append(paths, c.Path)
	}
	return paths
}
