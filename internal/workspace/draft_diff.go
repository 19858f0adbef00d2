package workspace

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"guardfs/containment"
	"guardfs/internal/classify"
	"guardfs/internal/draft"
	"guardfs/internal/history"
	"guardfs/internal/report"
)

// namedPlaces is how many places a note names.
const namedPlaces = 10

// DiffDraft answers with a draft's changes as a patch, at and below the paths.
// With no path it leaves out .git and what a build brings back, and notes that.
func (w *Workspace) DiffDraft(c Caller, d *draft.Draft, paths []report.Path, answer history.Answer) error {
	changes, err := d.Changes()
	if err != nil {
		return err
	}
	r := request{Caller: c, w: w, now: now(), survey: c.Rights.Classifier.Survey()}
	omitted := map[string]int{}
	for _, change := range changes {
		var m history.Message
		switch {
		case change.Type() == report.Directory && change.Found.Mode&^0o7777 == change.Want.Mode&^0o7777:
		case len(paths) > 0 && !slices.ContainsFunc(paths, func(dir report.Path) bool { return containment.Within(string(dir), change.Path) }):
		case len(paths) == 0 && (classify.InGit(change.Path) || r.regenerable(change)):
			if change.Type() != report.Directory {
				omitted[r.placeOf(change.Path)]++
			}
		default:
			if m.Patch, err = d.Patch(change); err != nil {
				m.Problem = fmt.Sprintf("%s is left out: %v", report.Path(change.Path), err)
			}
		}
		if m.Patch != nil || m.Problem != "" {
			if err := answer(m); err != nil {
				return err
			}
		}
	}
	if len(omitted) == 0 {
		return nil
	}
	var places []string
	for _, place := range slices.Sorted(maps.Keys(omitted)) {
		places = append(places, fmt.Sprintf("%s (%d)", report.Path(place), omitted[place]))
	}
	if more := len(places) - namedPlaces; more > 0 {
		places = append(places[:namedPlaces], fmt.Sprintf("%d more places", more))
	}
	return answer(history.Message{Note: fmt.Sprintf("apply also lands files in .git, scratch or ignored by git: %s. To see all: guardfs draft diff %s .",
		strings.Join(places, ", "), d.Name)})
}

// placeOf returns the uppermost directory that is left out as a whole, or the file.
func (r *request) placeOf(file string) string {
	place := file
	for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
		if classify.InGit(dir) || r.scratchDir(dir) || r.survey.Regenerable(dir+"/x") {
			place = dir + "/"
		}
	}
	return place
}
