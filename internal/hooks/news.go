package hooks

import (
	"fmt"
	"strings"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/hooks/loop"
	"guardfs/internal/patch"
	"guardfs/internal/refusal"
	"guardfs/internal/seen"
	"guardfs/internal/versions"
	"guardfs/internal/workspace"
)

const (
	// maxNews is the room for diffs in one answer. Agents cut what is much longer.
	maxNews = 6 << 10
	// maxChanged is how many changed files one answer names.
	maxChanged = 10
)

// news returns what the model is yet to hear: the mount's refusals, and others' changes to what it has read.
func (e *event) news() string {
	var lines []string
	room := maxNews
	for _, refused := range e.agent.TakeRefusals(e.observer) {
		lines = append(lines, e.explain(refused, &room))
	}
	lines = append(lines, e.w.Git().TakeNews(e.sender.Session)...)
	lines = append(lines, e.views.TakeNews(e.sender.Session)...)
	changed := 0
	for _, file := range e.agent.Known(e.observer) {
		change := e.changeOf(file)
		if change == "" {
			continue
		}
		e.agent.Knows(e.observer, loop.Known{Path: file.Path, Told: true})
		if changed++; changed <= maxChanged {
			lines = append(lines, fmt.Sprintf("guardfs: %s %s after you read it.", api.Path(file.Path), change))
		}
	}
	if changed > maxChanged {
		lines = append(lines, fmt.Sprintf("guardfs: so were %d more files that you have read.", changed-maxChanged))
	}
	return strings.Join(lines, "\n")
}

// changeOf says what someone else has done to a file, unless the model has been told or shown.
func (e *event) changeOf(file loop.Known) (change string) {
	text, patched := e.patches.Of(file.Path)
	if file.Told && !patched {
		return ""
	}
	if state, _ := filestate.Look(e.w.Root(), file.Path); state.Exists() && state.Stamp == file.Checked && !patched {
		return ""
	}
	_ = e.files.WithFile(e.self, file.Path, func(r *workspace.Request, s versions.Locked) error {
		if s.Partial != nil {
			return nil
		}
		e.agent.Checked(e.observer, file.Path, s.Stamp)
		actor := r.Actor()
		if s.IsCurrent(actor) || actor.LastSeen(s.View()) == nil {
			return nil
		}
		if patched {
			e.learnCurrent(r, s, loop.ByProgram, text)
		}
		switch {
		case file.Told || s.IsCurrent(actor):
		case !s.Version.ByObserver(actor.Session):
			change = "was changed " + r.ByWhom(s.Version)
		case s.Version.Inherited != 0:
			change = "was changed by someone else"
		}
		return nil
	}, func(r *workspace.Request, path string) error {
		if !file.Told && !r.Actor().MayCreate(path).Allowed() {
			change = "was deleted by someone else"
		}
		return nil
	})
	return change
}

// explain words a refusal for the model. If the whole change since its read fits
// in the room, that goes with it, and counts as seen.
func (e *event) explain(refused *api.Error, room *int) string {
	text := "guardfs: " + refused.Error()
	if refused.Code != gate.StaleVersion && refused.Code != gate.NotObserved || refused.Whole {
		return text
	}
	e.withFile(string(refused.Path), func(r *workspace.Request, s versions.Locked) {
		current, err := seen.Read(s.FD)
		last := r.Actor().LastSeen(s.View())
		if err != nil || s.IsCurrent(r.Actor()) || s.Partial != nil {
			return
		}
		if inVain := e.agent.Advise(e.observer, s.Paths[0]); !inVain && last == nil && api.IsText(current) {
			return
		}
		text += " If it cannot be shown to you as text, or in full, run: guardfs observe " + r.Typed(s.Paths[0])
		old, kept := e.w.Seen().Bytes(last)
		if last != nil {
			e.agent.Knows(e.observer, loop.Known{Path: s.Paths[0], Told: true})
		}
		if !kept || len(current) > seen.Limit {
			return
		}
		change := patch.Changed(old, current)
		if !api.IsText(change.Before) || !api.IsText(change.After) || max(len(change.Before)-len(change.After), len(change.After)-len(change.Before)) > *room {
			return
		}
		if diff := change.Unified("a", "b"); len(diff) <= *room && s.Unchanged() {
			*room -= len(diff)
			_, hunks, _ := strings.Cut(diff, "\n@@")
			text = "guardfs: " + string(refused.Code) + ": " + refusal.WithChange(refused, "@@"+hunks) + refusal.CaughtUp
			e.observe(r, s)
		}
	})
	return text
}
