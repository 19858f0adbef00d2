package undo

import (
	"slices"

	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/history/journal"
)

// Advise notes, in each conflict of an undo that was not forced, what would get past it.
func Advise(b *journal.Reader, ws Workspace, plan *Plan) {
	if !slices.ContainsFunc(plan.Left, func(s api.Step) bool { return s.Conflict }) {
		return
	}
	o := &Outside{Reader: b, Root: ws.Root}
	lost := o.losses(b.Matching(journal.SessionKey(plan.Session), 0, func(r *journal.Record) bool {
		return r.Op == journal.Snapshot && r.Session == plan.Session
	}))
	forced, err := Undo(b, ws, plan.Session, true)
	if err != nil {
		return
	}
	stays, wanted := map[api.Path]bool{}, map[api.Path]filestate.State{}
	for _, step := range forced.Left {
		stays[step.Path] = stays[step.Path] || step.Action == api.Skip
	}
	for _, c := range forced.Changes {
		if c.Content != nil {
			wanted[api.Path(c.Path)] = c.Want
		}
	}
	images := map[content]*journal.Record{}
	for _, r := range slices.Backward(changesBy(b, plan.Session)) {
		if r.Destroys() {
			images[content{r.Before.ID, r.Before.Stamp}] = r
		}
	}
	for i := range plan.Left {
		step := &plan.Left[i]
		if !step.Conflict || stays[step.Path] {
			continue
		}
		file, want := string(step.Path), wanted[step.Path]
		image := images[content{want.ID, want.Stamp}]
		step.Forcible = image == nil || extractable(b, image, journal.Live{Root: ws.Root, Path: file})
		step.Restorable = lost[file].snapshot != nil && !lost[file].Met && Restorable(lost[file].snapshot)
	}
}

func extractable(b *journal.Reader, r *journal.Record, live journal.Live) bool {
	if r.Before.Kept != journal.Patched {
		return Restorable(r)
	}
	f, err := b.Extracted(r, live)
	if err == nil {
		f.Close()
	}
	return err == nil
}
