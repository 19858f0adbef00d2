package workspace

import (
	"slices"

	"guardfs/internal/session"
)

// Activity hears when a burst of work begins and ends.
type Activity interface {
	Busy()
	Quiet()
}

// ReportActivity passes Busy and Quiet on from now on.
func (w *Workspace) ReportActivity(to Activity) { w.activity.Store(&to) }

// Busy tells the workspace that a burst of requests has begun.
func (w *Workspace) Busy() {
	w.recorder.Stir()
	if to := w.activity.Load(); to != nil {
		(*to).Busy()
	}
}

// Quiet tells the workspace that some work has ended.
func (w *Workspace) Quiet() {
	w.recorder.Stir() // a long burst may have filled the disk
	if to := w.activity.Load(); to != nil {
		(*to).Quiet()
	}
}

// Trim drops what is remembered for sessions that have ended.
func (w *Workspace) Trim() {
	w.files.Sweep()
	w.files.Shrink()
	w.tree.Trim()
	if !slices.ContainsFunc(w.sessions.Sessions(), (*session.Session).HasObserved) {
		w.seen.Clear()
	}
}
