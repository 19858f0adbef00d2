package apply

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/draft"
	"guardfs/internal/rules/classify"
	"guardfs/internal/workspace"
)

// namedPlaces is how many places a note names.
const namedPlaces = 10

// Diff answers with a draft's changes as a patch, at and below the paths.
// With no path it leaves out .git and what a build brings back, and notes that.
func Diff(w *workspace.Workspace, c workspace.Caller, d *draft.Draft, paths []api.Path, answer api.Answer) error {
	changes, unread := d.Changes()
	if unread != nil {
		if err := answer(api.Message{Problem: unread.Error()}); err != nil {
			return err
		}
	}
	classes := classesFor(w, c)
	parents, omitted := map[string]bool{}, map[string]int{}
	for _, change := range changes {
		parents[path.Dir(change.Path)] = true
	}
	var untold []string
	for _, change := range changes {
		isDir := change.Type() == api.Directory
		beyond := change.BeyondPatch() || isDir && !parents[change.Path]
		switch {
		case isDir && !beyond && cmp.Or(change.Found.Mode, unix.S_IFDIR)&unix.S_IFMT == unix.S_IFDIR: // its files tell of it
		case len(paths) > 0 && !slices.ContainsFunc(paths, func(dir api.Path) bool { return containment.Within(string(dir), change.Path) }):
		case len(paths) == 0 && (classify.InGit(change.Path) || classes.regenerable(change)):
			omitted[classes.placeOf(change.Path)]++
		default:
			if beyond {
				untold = append(untold, api.Path(change.Path).String())
			}
			if err := showChange(d, change, answer); err != nil {
				return err
			}
		}
	}
	if len(untold) > 0 {
		note := "apply also lands a mode, an owner, a FIFO or an empty directory that no patch shows: " + firstFew(untold) + "."
		if err := answer(api.Message{Note: note}); err != nil {
			return err
		}
	}
	if len(omitted) == 0 {
		return nil
	}
	var places []string
	for _, place := range slices.Sorted(maps.Keys(omitted)) {
		places = append(places, fmt.Sprintf("%s (%d)", api.Path(place), omitted[place]))
	}
	return answer(api.Message{Note: fmt.Sprintf("apply also lands files in .git, scratch or ignored by git: %s. To see all: guardfs draft diff %s .",
		firstFew(places), d.Name)})
}

func showChange(d *draft.Draft, c draft.Change, answer api.Answer) error {
	patch, err := d.Patch(c)
	if err != nil {
		return answer(api.Message{Problem: fmt.Sprintf("%s is left out: %v", api.Path(c.Path), err)})
	} else if patch == nil {
		return nil
	}
	return answer(api.Message{Patch: patch})
}

func firstFew(places []string) string {
	if more := len(places) - namedPlaces; more > 0 {
		places = append(places[:namedPlaces], fmt.Sprintf("%d more places", more))
	}
	return strings.Join(places, ", ")
}

// placeOf returns the uppermost directory that is left out as a whole, or the file.
func (cl classes) placeOf(file string) string {
	place := file
	for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
		if classify.InGit(dir) || cl.scratch(dir, true) || cl.survey.Regenerable(dir+"/x") {
			place = dir + "/"
		}
	}
	return place
}
