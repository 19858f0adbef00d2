package hooks

import (
	"bytes"
	"slices"
	"strings"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/hooks/loop"
	"guardfs/internal/hooks/shown"
	"guardfs/internal/seen"
	"guardfs/internal/versions"
	"guardfs/internal/workspace"
)

// after ends a call, and observes what its result shows.
func (e *event) after() {
	call := e.agent.Close(e.observer, e.Call)
	if call == nil {
		call = e.agent.NewCall(e.observer, api.HookEvent{})
	}
	defer call.Release(now())
	text := shown.New(e.Shown)
	reads := e.agent.Reads(call)
	e.viewed = slices.ContainsFunc(reads, func(read loop.Read) bool { return read.By == loop.ByViewer })
	e.patches = patchesIn(e.Shown, call, reads)
	rivals := e.rivals(reads, text)
	for _, read := range reads {
		if read.By == loop.BySearch {
			continue
		}
		if e.agent.FollowedAdvice(e.observer, read.Path); e.Failed || read.By == loop.ByProgram && e.Shown == "" {
			continue
		}
		if e.AtEnd {
			read.Reaches |= shown.End
		}
		others := slices.DeleteFunc(slices.Clone(rivals), func(r shown.Rival) bool { return r.Path == read.Path })
		e.withFile(read.Path, func(r *workspace.Request, s versions.Locked) {
			e.learn(r, s, call, read, text.Excerpt(read.Reaches, others))
		})
	}
	for _, f := range call.Files {
		if f.Action == api.ReadFile {
			continue
		}
		e.withFile(f.Path, func(r *workspace.Request, s versions.Locked) {
			if s.Hash(); s.Version.Author != call.Author {
				return
			}
			// The model knows what it composed, and an edit of what it knew.
			if e.agent.Passed(f.Path, s.Version); f.Action == api.WriteFile && !e.observer.Session.Several.Load() || s.IsCurrent(r.Actor()) {
				e.observe(r, s)
			}
		})
	}
}

// patchesIn returns the diffs in a call's result.
func patchesIn(result string, call *loop.Call, reads []loop.Read) shown.Patches {
	patches := shown.ParsePatches(result)
	if !strings.Contains(call.Command(), "--relative") {
		return patches
	}
	var paths []string
	for _, read := range reads {
		paths = append(paths, read.Path)
	}
	return patches.Among(paths)
}

// rivals returns the files that the text may have come from, if that is in doubt for one that has changed.
func (e *event) rivals(reads []loop.Read, text shown.Text) (rivals []shown.Rival) {
	actor := e.self.Actor(now())
	if !slices.ContainsFunc(reads, func(read loop.Read) bool { return read.Path != reads[0].Path }) ||
		!slices.ContainsFunc(reads, func(read loop.Read) bool {
			f := gate.File{Paths: []string{read.Path}, Version: read.Version}
			return read.By != loop.BySearch && (actor.LastSeen(f) != nil || e.observer.Forgetful()) && !actor.IsCurrent(f)
		}) {
		return nil
	}
	done := map[*gate.Version]bool{}
	for _, read := range reads {
		if done[read.Version] {
			continue
		}
		done[read.Version] = true
		content, kept := e.w.Seen().Bytes(read.Version)
		if !kept {
			e.withFile(read.Path, func(_ *workspace.Request, s versions.Locked) { content, _ = seen.Read(s.FD) })
		}
		if rival, ok := text.Rival(read.Path, content); ok {
			rivals = append(rivals, rival)
		}
	}
	return rivals
}

// learn observes as much of a read as the text shows.
func (e *event) learn(r *workspace.Request, s versions.Locked, call *loop.Call, read loop.Read, text shown.Text) {
	actor := r.Actor()
	if s.IsCurrent(actor) {
		e.observe(r, s)
		return
	}
	// The observer's own writes since the read change nothing in what it knows.
	follows := read.Version == s.Version || s.IsCurrent(gate.Actor{Reader: &call.Unshown, Now: actor.Now})
	if content, kept := e.w.Seen().Bytes(read.Version); kept && read.Version != s.Version && e.shows(actor, s, content, read.By, text) {
		if follows {
			e.observe(r, s)
			return
		}
		actor.Observe(gate.File{Paths: s.Paths, Version: read.Version})
		e.agent.Knows(e.observer, loop.Known{Path: s.Paths[0]})
	}
	if follows {
		e.learnCurrent(r, s, read.By, text)
	}
}

// learnCurrent observes the file as it is, as far as the text shows that.
func (e *event) learnCurrent(r *workspace.Request, s versions.Locked, by loop.ReadKind, text shown.Text) {
	if content, err := seen.Read(s.FD); err == nil && s.Unchanged() && e.shows(r.Actor(), s, content, by, text) {
		e.observe(r, s)
	}
}

// shows reports whether the text makes the observer know that content of the
// file. If it shows only some of the changes, the observer has seen those.
func (e *event) shows(actor gate.Actor, s versions.Locked, content []byte, by loop.ReadKind, text shown.Text) bool {
	last := actor.LastSeen(s.View())
	old, kept := e.w.Seen().Bytes(last)
	switch {
	case last == nil && e.observer.Forgetful():
		return text.HasAll(content)
	case last == nil && by == loop.ByTool:
		return strings.TrimSpace(e.Shown) != "" || text.HasAll(content)
	case last == nil && by == loop.ByViewer:
		return text.HasLine(content)
	case last == nil && !e.viewed: // or else a window could be a header that it shares with what was viewed
		return text.HasWindow(content)
	case len(content) > seen.Limit:
		return false
	case !kept:
		return text.HasAll(content) && e.mayLearn(actor, s)
	}
	known := text.Merge(old, content)
	if bytes.Equal(known, content) {
		return e.mayLearn(actor, s)
	} else if !bytes.Equal(known, old) && e.mayLearn(actor, s) {
		// The rest of the change is as much later than the model's read as it was.
		actor.Now = actor.MayWrite(s.View()).Seen
		actor.Observe(gate.File{Paths: s.Paths, Version: e.w.Seen().Imagine(known)})
	}
	return false
}
