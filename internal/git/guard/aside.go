package guard

import (
	"maps"
	"slices"
	"time"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/git/command"
	"guardfs/internal/gitrepo"
	"guardfs/internal/history/undo"
	"guardfs/internal/refusal"
	"guardfs/internal/rules/classify"
	"guardfs/internal/session"
	"guardfs/internal/versions"
	"guardfs/internal/work"
)

const (
	// A session is told of this many files at once, and this many sessions have news waiting.
	maxNews, maxWaiting = 8, 256
	// Set-aside work is listed for this long, and for this many files.
	listedFor, maxListed = 24 * time.Hour, 100
)

// aside is a file that a command may have set aside.
type aside struct {
	head gitrepo.Commit // at the time
	// released is set if the session meant to discard its work, which the other sessions still hear of.
	released bool
}

// WillDestroy notes a file that a git command, or a hook of one, is about to replace or
// remove. It reports whether git has found the file to be committed.
func (g *Guard) WillDestroy(c session.Caller, s versions.Locked) (committed bool) {
	r, sheltered := g.find(c.Shelter), true
	if r == nil {
		r, sheltered = g.find(c.Git), false
	}
	file := s.Paths[0]
	if r == nil || classify.InGit(file) {
		return false
	}
	byFile := g.Use(c, file) == gate.Discarding
	// A change outside has its time from a coarser clock.
	raced := !byFile && !s.Version.By(c.Author.Session) && s.Version.Made > max(r.Began-gate.Time(10*time.Millisecond), c.Actor(0).Released(file))
	discards := byFile || r.Action == command.Resets
	setsAside := sheltered || raced || s.Version.Author != c.Author && g.mayHaveStashed(r, file) || r.Action == command.SetsAside || r.Action == command.Stashes
	if !setsAside && !discards {
		return r.ChecksOut
	}
	if !s.Version.OnlyBy(c.Author.Session) {
		g.noteAside(r, c, s, !setsAside)
	}
	return false
}

// mayHaveStashed reports whether a command may have a file's work in a stash. Where git's directory is
// outside the workspace, a stash of what is staged opens nothing here, so only the content tells.
func (g *Guard) mayHaveStashed(r *run, file string) bool {
	return r.stashed.Load() || r.Extends && r.outside.Load() && !g.Ledger.Committed(file)
}

// noteAside notes a file if it may hold work. With judged, the command has been let discard what it was known to meet.
func (g *Guard) noteAside(r *run, c session.Caller, s versions.Locked, judged bool) {
	file := s.Paths[0]
	repo := g.Ledger.Repos.Find(file)
	if repo == nil || g.Ledger.Committed(file) || !versions.Guarded(c.Rights, s.Paths) {
		return
	}
	// Only a reset to a rare form of revision meets work that has not been released.
	released := judged && (r.Action != command.Resets || repo.Tracked(file) || c.Actor(0).Released(file) > s.Version.Made)
	_, head := repo.Head()
	g.mu.Lock()
	defer g.mu.Unlock()
	if r.aside == nil {
		r.aside = map[string]aside{}
	}
	if _, noted := r.aside[file]; !noted {
		r.aside[file] = aside{head, released}
	}
	g.pending.Store(true)
}

// report tells of the foreign work that a command has taken away for good.
func (g *Guard) report(r *run) {
	g.mu.Lock()
	files := maps.Clone(r.aside)
	g.mu.Unlock()
	if len(files) == 0 {
		return
	}
	reading := g.Ledger.Read(0)
	defer reading.Done()
	for _, path := range slices.Sorted(maps.Keys(files)) {
		told := map[string]bool{}
		// The latest version that has an owner's work is the one to bring back.
		for _, record := range slices.Backward(reading.Destroyed(path, r.name, r.Began)) {
			gone := work.Gone{Record: record, Head: files[path].head}
			owners := slices.DeleteFunc(g.missing(reading, gone), func(o gate.Owner) bool { return told[o.Session] || files[path].released && o.Session == "" })
			if len(owners) == 0 {
				continue
			}
			g.Ledger.Recorder.SetAside(gone.Record, string(gone.Head), g.Ledger.Whose(owners))
			if !files[path].released {
				g.tell(r.name, gone)
			}
			for _, owner := range owners {
				told[owner.Session] = true
				g.tell(owner.Session, gone)
			}
		}
	}
}

// missing returns those whose work a record has, and the file now lacks. The record's own session is not among them.
func (g *Guard) missing(reading *work.Reading, gone work.Gone) []gate.Owner {
	q := work.Question{Repo: g.Ledger.Repos.Find(gone.Path), Path: gone.Path, Depth: 1}
	now := reading.File(q).Last().Content
	q.Repo, q.Until, q.Depth = q.Repo.At(gone.Head), gone.Record, 0
	return slices.DeleteFunc(work.Unreleased(reading.File(q).MissingFrom(now), 0), func(o gate.Owner) bool { return o.Session == gone.Session })
}

func (g *Guard) describe(gone work.Gone, owners []gate.Owner) api.SetAside {
	repo := g.Ledger.Repos.Find(gone.Path)
	return api.SetAside{
		Rebasing: repo != nil && repo.Rebasing(),
		Path:     api.Path(gone.Path), Time: time.Unix(0, int64(gone.ID)), By: g.Ledger.Recorder.Shown(gone.Session), Whose: g.Ledger.Whose(owners),
		Restore: "guardfs restore --version " + string(undo.VersionOf(gone.Record)) + " " + refusal.Quoted(gone.Path),
	}
}

func (g *Guard) tell(session string, gone work.Gone) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.news == nil || len(g.news) == maxWaiting {
		g.news = map[string][]work.Gone{}
	}
	if session != "" && len(g.news[session]) <= maxNews { // the user has `guardfs status`
		g.news[session] = append(g.news[session], gone)
	}
}

// TakeNews returns the lines that a session is yet to be told, about work that is still not back.
func (g *Guard) TakeNews(s *session.Session) (lines []string) {
	if !g.pending.Load() {
		return nil
	}
	g.Settle()
	name := g.Ledger.Recorder.Lasting(s)
	g.mu.Lock()
	news := g.news[name]
	delete(g.news, name)
	g.updatePendingLocked()
	g.mu.Unlock()

	for _, one := range g.stillAside(news[:min(len(news), maxNews)]) {
		lines = append(lines, "guardfs: "+one.String())
	}
	if len(news) > maxNews && lines != nil {
		lines = append(lines, "guardfs: there is more such work. See: guardfs status")
	}
	return lines
}

func (g *Guard) stillAside(records []work.Gone) (list []api.SetAside) {
	reading := g.Ledger.Read(0)
	defer reading.Done()
	for _, gone := range records {
		if owners := g.missing(reading, gone); len(owners) > 0 {
			list = append(list, g.describe(gone, owners))
		}
	}
	return list
}

func (g *Guard) updatePendingLocked() {
	pending := len(g.news) > 0
	for _, r := range g.runs {
		pending = pending || r.aside != nil
	}
	g.pending.Store(pending)
}

// SetAside lists the work that git has lately taken away, and that is still not back.
func (g *Guard) SetAside(hidden func(path string) bool) []api.SetAside {
	g.Settle()
	reading := g.Ledger.Read(0)
	all := slices.DeleteFunc(reading.SetAside(time.Now().Add(-listedFor)), func(r work.Gone) bool { return hidden(r.Path) })
	reading.Done()
	return g.stillAside(all[max(0, len(all)-maxListed):])
}
