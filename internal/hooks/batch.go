package hooks

import (
	"slices"

	"guardfs/gate"
	"guardfs/internal/hooks/loop"
	"guardfs/internal/hooks/shown"
	"guardfs/internal/versions"
	"guardfs/internal/workspace"
)

// cut leaves of a result what survives in its batch, whose text loses its middle
// if it outgrows its room. Changes that earlier results showed there are unseen again.
func (e *event) cut() {
	if e.Batch == "" {
		return
	}
	start := e.agent.Extend(e.observer, e.Batch, len(e.Shown))
	// A little less than half, for what is printed between the results.
	kept, end := e.Room/20*9, start+len(e.Shown)
	if e.mayBeCut = end > kept; end <= e.Room {
		return
	}
	for _, lesson := range slices.Backward(e.agent.TakeBack(e.observer)) {
		e.withFile(lesson.Path, func(r *workspace.Request, s versions.Locked) {
			actor := r.Actor()
			actor.Now = lesson.At
			actor.Observe(gate.File{Paths: s.Paths, Version: lesson.Before})
			e.agent.Knows(e.observer, loop.Known{Path: lesson.Path})
		})
	}
	if len(e.Shown) > kept {
		e.Shown = shown.Head(e.Shown, max(kept-start, 0)) + "...\n" + shown.Tail(e.Shown, kept)
	}
}

// mayLearn reports whether the result may count as showing a change to the file.
func (e *event) mayLearn(actor gate.Actor, s versions.Locked) bool {
	last := actor.MayWrite(s.View())
	return !e.mayBeCut || last.Last == nil || e.agent.MayTakeBack(e.observer, loop.Lesson{Path: s.Paths[0], Before: last.Last, At: last.Seen})
}
