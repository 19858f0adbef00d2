package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/draft"
	"guardfs/internal/draft/commits"
	"guardfs/internal/git/plumbing"
	"guardfs/internal/patch"
	"guardfs/internal/workspace"
)

// besideSuffix ends the name of the real version of a file, where markers cannot show a conflict.
const besideSuffix = "~real"

// openConflict says what is left of a conflict that an update has put at a path, or returns "".
func openConflict(d *draft.Draft, file string) string {
	if beside, _ := filestate.Look(d.View(), file+besideSuffix); beside.Exists() {
		return fmt.Sprintf("the real version is %s, or empty if it was removed. Leave the right one at the path, and remove the other", api.Path(file+besideSuffix))
	}
	text, _ := filestate.ReadPath(d.View(), file, patch.MaxSize) // one that is gone has no markers
	if lines := plumbing.Lines(string(text)); lines != "" {
		return "it has conflict markers at " + lines
	}
	return ""
}

// Update merges the real directory's newer state into a draft, which inside serves. Its runs may go on meanwhile.
func Update(w, inside *workspace.Workspace, c workspace.Caller, d *draft.Draft) (steps []api.Step, err error) {
	if err := checkLanded(w, d); err != nil {
		return nil, err
	}
	err = errOvertaken
	for i := 0; i < attempts && err == errOvertaken; i++ {
		u := updater{sides: newSides(w, c, d), inside: inside}
		err = u.update()
		steps = u.steps
		u.close()
	}
	return steps, err
}

type updater struct {
	*sides
	inside     *workspace.Workspace
	steps      []api.Step
	unresolved []api.Path
}

func (u *updater) update() error {
	for _, file := range u.draft.Unresolved() {
		if reason := openConflict(u.draft, string(file)); reason != "" {
			return api.Errorf(gate.StaleVersion, "%s %s%s. Resolve that in a run with --draft %s, then retry.", file, unresolved, reason, u.draft.Name)
		}
	}
	if err := u.open(func(draft.Repo) bool { return true }, false); err != nil {
		return err
	}
	in, err := u.draft.Incoming(u.realRepos(), u.scratch)
	if err != nil {
		return err
	}
	defer in.Close()
	changes, err := u.files(in.Changes)
	if err != nil {
		return err
	}
	starts := map[api.Path]draft.GitState{}
	for _, repo := range u.repos {
		if !repo.RealStands(u.realRepos()) {
			return errOvertaken // the files may be of another commit
		}
		inGit, err := u.pull(repo)
		if err != nil {
			return err
		}
		changes, starts[repo.Top] = append(changes, inGit...), repo.AfterPull()
	}
	// It comes first, so that no kill lets a marker pass for work.
	if err := u.draft.SetUnresolved(u.unresolved); err != nil {
		return err
	} else if err := u.land(withDirs(changes, u.draft.View(), u.caller.Umask())); err != nil {
		return err
	}
	if err := errors.Join(in.Landed(), u.draft.SetStarts(starts), u.dropDeclined(in.Changes, changes)); err != nil {
		return err
	}
	for _, file := range u.unresolved {
		u.steps = append(u.steps, api.Step{Action: api.Skip, Path: file, Conflict: true, Reason: openConflict(u.draft, string(file))})
	}
	for _, file := range u.draft.Unhide() {
		u.inside.Tree().InvalidatePath(file, true)
	}
	u.inside.Tree().FlushInvalidations()
	return nil
}

func (u *updater) pull(repo *commits.Repo) ([]draft.Change, error) {
	joined, changes, err := repo.Pull()
	if err != nil {
		return nil, err
	}
	if joined.Head != repo.Draft.Head {
		u.steps = append(u.steps, api.Step{Action: api.Commit, Path: repo.Top, Type: api.Directory, Commits: joined.Commits, Ref: api.Path(commits.BranchName(repo.Real.Branch))})
	}
	for _, conflict := range joined.Conflicts {
		if !slices.Contains(u.unresolved, conflict.Path) {
			conflict.Action, conflict.Reason = api.Leave, conflict.Reason+". The commits have the real lines now, and the draft's are left uncommitted"
			u.steps = append(u.steps, conflict)
		}
	}
	defer u.inside.Tree().InvalidatePath(string(repo.GitDir)+"/lfs", true)
	return changes, u.draft.LinkLarge(u.realRepos(), repo.Repo, repo.LargeStore())
}

// files merges the incoming changes, and turns each conflict into something that can be resolved in the draft.
func (u *updater) files(incoming []draft.Change) (changes []draft.Change, _ error) {
	m := merger{sides: u.sides, toDraft: true, from: u.w.Root(), to: u.draft.View(), gains: func() (files []string) {
		own, _ := u.draft.Changes() // what cannot be read has not been moved to
		for _, c := range own {
			if !c.Base().Exists() {
				files = append(files, c.Path)
			}
		}
		return files
	}}
	merged, err := m.merge(incoming)
	if err != nil {
		return nil, err
	}
	for _, c := range merged {
		if c.Conflict == "" {
			changes, u.steps = append(changes, c), append(u.steps, stepOf(c, actionOf(c), ""))
			continue
		}
		top := u.conflictTop(c.Path)
		if marked := cmp.Or(m.marked[c.Path], u.markRemoval(c)); marked != "" && top == c.Path {
			changes = append(changes, c.With(modeOf(plumbing.Entry{Mode: gitMode(c)}, c), []byte(marked)))
		} else if changes = append(changes, u.beside(c, top)); slices.Contains(u.unresolved, api.Path(top)) {
			continue
		}
		u.unresolved = append(u.unresolved, api.Path(top))
	}
	return changes, nil
}

func gitMode(c draft.Change) string {
	if (c.Want.Mode|c.Found.Mode)&unix.S_IXUSR != 0 {
		return plumbing.Executable
	}
	return plumbing.File
}

// conflictTop returns the path itself, or what the draft has in place of a directory above it.
func (u *updater) conflictTop(file string) string {
	for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
		if now, _ := filestate.Look(u.draft.View(), dir); now.Exists() && !now.IsDir() {
			return dir
		}
	}
	return file
}

// markRemoval returns a text that one side has removed, between markers. For anything else it returns "".
func (u *updater) markRemoval(c draft.Change) string {
	var ours, theirs []byte
	var err error
	switch {
	case c.Want.IsFile() && !c.Found.Exists():
		ours, err = draft.ReadAll(c.Want, c.Open)
	case c.Found.IsFile() && !c.Want.Exists():
		theirs, err = draft.ReadAll(c.Found, func() (*os.File, error) { return u.draft.View().OpenFile(c.Path) })
	default:
		return ""
	}
	if err != nil || !api.IsText(ours) || !api.IsText(theirs) {
		return ""
	}
	return plumbing.Mark(string(ours), string(theirs))
}

// beside returns the change that puts the real version beside the draft's.
func (u *updater) beside(c draft.Change, top string) draft.Change {
	if !c.Want.Exists() {
		c = c.With(unix.S_IFREG|0o644, nil)
	}
	c.Path, c.SameContent = top+besideSuffix+strings.TrimPrefix(c.Path, top), false
	c.Found, _ = filestate.Look(u.draft.View(), c.Path)
	return c
}

// land makes the changes in the draft, as one step among its sessions.
func (u *updater) land(changes []draft.Change) error {
	self := u.inside.Identify(os.Getpid())
	defer self.Done()
	return u.inside.Apply(context.Background(), self, workspace.Batch{As: "update", Changes: plan(changes), Check: func(*workspace.Request) error {
		for _, c := range changes {
			now, _ := filestate.Look(u.draft.View(), c.Path)
			lock, _ := filestate.Look(u.draft.View(), c.Path+".lock")
			if _, _, inGit := u.draft.InGitDir(c.Path); !c.Finds(now) || inGit && lock.Exists() {
				return errOvertaken
			} else if c.Found.IsFile() && inUse(u.inside, c) != "" {
				return fmt.Errorf("nothing was changed, because %s is open for writing in the draft. Retry when that is over", api.Path(c.Path))
			}
		}
		return nil
	}})
}

// dropDeclined removes the real side's new files that the merge has left out. They show once the base has them.
func (u *updater) dropDeclined(incoming, landed []draft.Change) error {
	taken := map[string]bool{}
	for _, c := range landed {
		taken[c.Path] = true
	}
	var removals []draft.Change
	for _, c := range incoming {
		if !c.Want.IsFile() || c.Found.Exists() || c.Base().Exists() || taken[c.Path] || within(u.unresolved, c.Path) {
			continue
		}
		if now, _ := filestate.Look(u.draft.View(), c.Path); now.IsFile() && !u.draft.Covers(c.Path) {
			removals = append(removals, draft.FromFile(c.Path, now, filestate.State{}, ""))
		}
	}
	if removals == nil {
		return nil
	}
	return u.land(removals)
}
