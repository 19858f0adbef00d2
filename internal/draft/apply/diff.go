package apply

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/draft"
	"guardfs/internal/gitrepo"
	"guardfs/internal/rules/classify"
	"guardfs/internal/workspace"
)

// namedPlaces is how many places a note names.
const namedPlaces = 10

// Diff answers with a draft's commits, and its changes as a patch, at and below the paths.
// With no path it leaves out what a build brings back, and notes that.
func Diff(w *workspace.Workspace, c workspace.Caller, d *draft.Draft, paths []api.Path, answer api.Answer) error {
	s := newSides(w, c, d)
	defer s.close()
	changes, _, unread := s.changes()
	changes = slices.DeleteFunc(changes, draft.Change.RemovedByBoth)
	held, done, err := s.heldInDraft()
	if err != nil {
		return err
	}
	defer done()
	for _, problem := range []error{unread, s.showCommits(paths, held, answer)} {
		if problem != nil {
			if err := answer(api.Message{Problem: problem.Error()}); err != nil {
				return err
			}
		}
	}
	if err := showHeld(held, paths, answer); err != nil {
		return err
	}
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
		case len(paths) > 0 && !within(paths, change.Path):
		case len(paths) == 0 && (classify.InGit(change.Path) && path.Base(change.Path) != "config" || s.regenerable(change)):
			omitted[s.placeOf(change.Path)]++
		default:
			if beyond {
				untold = append(untold, api.Path(change.Path).String())
			}
			if err := showPatch(change.Path, change.Patch, answer); err != nil {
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

func showPatch(file string, write func() ([]byte, error), answer api.Answer) error {
	patch, err := write()
	if err != nil {
		return answer(api.Message{Problem: fmt.Sprintf("%s is left out: %v", api.Path(file), err)})
	} else if patch == nil {
		return nil
	}
	return answer(api.Message{Patch: patch})
}

func showHeld(held []heldChange, paths []api.Path, answer api.Answer) error {
	var names []string
	for _, c := range held {
		if c.Type() != api.Directory && (len(paths) == 0 || within(paths, c.Path)) {
			if err := showPatch(c.Path, c.patch, answer); err != nil {
				return err
			}
			names = append(names, api.Path(c.Path).String())
		}
	}
	if names == nil {
		return nil
	}
	return answer(api.Message{Note: "apply holds the changes to protected paths: " + firstFew(names) + "."})
}

// showCommits answers with text that git apply passes over.
func (s *sides) showCommits(paths []api.Path, held []heldChange, answer api.Answer) error {
	if err := s.open(func(repo draft.Repo) bool { return s.isUsed(repo) && (len(paths) == 0 || within(paths, dotGit(repo))) }, false); err != nil {
		return err
	}
	committed, done := s.committed()
	defer done()
	for _, repo := range slices.Backward(s.repos) {
		text, err := repo.Describe(func(file string) bool {
			var c draft.Change
			c.Path, c.Open = file, func() (*os.File, error) { return s.draft.View().OpenFile(file) }
			c.Want, _ = filestate.Look(s.draft.View(), file)
			if i := slices.IndexFunc(held, func(h heldChange) bool { return h.Path == file }); i >= 0 {
				c = held[i].Change
			}
			return committed(c)
		})
		if err == nil && text != "" {
			err = answer(api.Message{Patch: []byte(text)})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// committed returns a test of whether the draft's HEAD has what a change wants.
func (s *sides) committed() (is func(draft.Change) bool, done func()) {
	repos := gitrepo.New(s.draft.View(), s.w.Dir())
	return func(c draft.Change) bool {
		repo := repos.Find(c.Path)
		blob := repo.InHead(c.Path)
		switch {
		case !c.Want.Exists():
			return !blob.Exists() && repo != nil
		case !c.Want.IsFile():
			target, _ := repo.Read(blob, unix.PathMax)
			return c.Want.Target != "" && target == c.Want.Target
		}
		f, err := c.Open()
		if err != nil {
			return false
		}
		defer f.Close()
		return repo.Holds(c.Path, blob, int(f.Fd()), c.Want)
	}, repos.Close
}

func firstFew(places []string) string {
	if more := len(places) - namedPlaces; more > 0 {
		places = append(places[:namedPlaces], fmt.Sprintf("%d more places", more))
	}
	return strings.Join(places, ", ")
}

// placeOf returns the uppermost directory that is left out as a whole, or the file.
func (s *sides) placeOf(file string) string {
	place := file
	for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
		if classify.InGit(dir) || s.scratch(dir, true) || s.survey.Regenerable(dir+"/x") {
			place = dir + "/"
		}
	}
	return place
}
