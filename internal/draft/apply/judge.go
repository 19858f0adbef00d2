package apply

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/draft"
	"guardfs/internal/draft/commits"
	"guardfs/internal/git/plumbing"
	"guardfs/internal/refusal"
	"guardfs/internal/rules/classify"
	"guardfs/internal/rules/protect"
	"guardfs/internal/versions"
	"guardfs/internal/workspace"
)

// judge decides which of a draft's changes land.
type judge struct {
	*sides
	Request
	Result

	admitted []draft.Change
	held     []heldChange
	// landings has one for each of the repos.
	landings []commits.Landing
	// taken are the paths whose changes need not land again.
	taken    []string
	refused  []api.Step
	code     gate.Code
	doneHeld func()
}

func (j *judge) close() {
	if j.sides.close(); j.doneHeld != nil {
		j.doneHeld()
	}
}

func (j *judge) exists(file string) bool { return protect.Checker{Root: j.w.Root()}.Has(file) }

// refuse names each path once.
func (j *judge) refuse(step api.Step, as gate.Code) {
	if !slices.ContainsFunc(j.refused, func(other api.Step) bool { return other.Path == step.Path }) {
		step.Action, step.Conflict = api.Skip, as == gate.StaleVersion
		j.refused, j.code = append(j.refused, step), cmp.Or(j.code, as)
	}
}

func stepOf(c draft.Change, action api.Action, reason string) api.Step {
	return api.Step{Action: action, Path: api.Path(c.Path), Type: c.Type(), Reason: reason}
}

// judge plans the apply. If any change is refused, none lands.
func (j *judge) judge() (err error) {
	j.Whole = true
	changes, left, err := j.changes()
	if err == nil {
		j.held, j.doneHeld, err = j.heldInDraft()
	}
	if err == nil {
		err = j.open(func(repo draft.Repo) bool { return j.isUsed(repo) && !within(j.Skip, dotGit(repo)) }, true)
	}
	if err == nil {
		err = j.checkSkips(changes)
	}
	if err != nil {
		return err
	}
	if err := j.judgeLeft(left); err != nil {
		return err
	} else if j.Branch != "" {
		return j.judgeBranch(changes)
	} else if slices.ContainsFunc(j.draft.Repos(), func(repo draft.Repo) bool { return j.isNarrowed(repo, changes) }) {
		return errors.New("nothing was applied: the files that the draft's sparse checkout leaves out would be removed. Run git sparse-checkout disable there, then retry")
	}
	j.checkResolved()
	if err := j.judgeFiles(changes); err != nil {
		return err
	} else if err := j.judgeCommits(); err != nil {
		return err
	} else if len(j.refused) == 0 {
		return j.haveRoom()
	}
	j.Result = Result{Steps: j.refused}
	advice := "To get conflict markers in the draft, where they can be resolved, run: guardfs draft update"
	if j.code == gate.SandboxDenied {
		advice = "Leave those paths out with --skip PATH, or land them with --mode danger-full-access, once you have read them in: guardfs draft diff"
	}
	failure := api.Errorf(j.code, "nothing was applied, and the draft is kept. %s %s", advice, j.draft.Name)
	if len(j.draft.Unresolved()) > 0 && strings.HasPrefix(j.refused[0].Reason, unresolved) {
		failure = api.Errorf(j.code, "nothing was applied, and the draft is kept. Resolve that in a run with --draft %s, then retry.", j.draft.Name)
	}
	failure.Path = j.refused[0].Path
	return failure
}

// judgeLeft names what cannot land in the git directories. Settings can be made again, but commits cannot, so the draft stays for those.
func (j *judge) judgeLeft(left []draft.Change) error {
	var named []api.Path
	for _, c := range left {
		if within(named, c.Path) {
			continue
		} else if _, name, _ := j.draft.InGitDir(c.Path); isNested(name) {
			if j.Whole = false; c.Type() == api.Directory {
				c.Conflict += ". The draft stays, for any commits made there"
			}
		}
		j.Steps, named = append(j.Steps, stepOf(c, api.Leave, c.Conflict)), append(named, api.Path(c.Path))
	}
	for _, known := range j.draft.Repos() {
		if commits.Live(j.draft, known) || !j.exists(string(known.GitDir)) {
			continue
		} else if j.Branch == "" && j.isMoved(known) {
			return fmt.Errorf("nothing was applied: the draft has moved the submodule %s, which no apply does. Move it back there, or add: --branch NAME", known.Top)
		}
		reason := "is gone in the draft, but no apply removes a repository"
		if objects, _ := filestate.Look(j.draft.Upper(), string(known.GitDir)+"/objects"); objects.IsDir() && known.Top != "." {
			reason, j.Whole = "has lost its work tree in the draft, which stays for the commits made there", false
		}
		j.Steps = append(j.Steps, api.Step{Action: api.Leave, Path: known.GitDir, Type: api.Directory, Reason: reason})
	}
	return nil
}

func (j *judge) checkSkips(changes []draft.Change) error {
	for _, dir := range api.Convert[string](j.Skip) {
		named := func(c draft.Change) bool { return within([]api.Path{api.Path(dir)}, c.Path) }
		switch {
		case classify.InGit(path.Dir(dir)):
			return refusal.At(api.BadRequest, dir, "is a part of .git, which is no use without the rest, so nothing was applied. Skip all of .git, or none.")
		// After a typing error, what was to be left out would land.
		case !j.exists(dir) && !slices.ContainsFunc(changes, named) && !slices.ContainsFunc(j.held, func(c heldChange) bool { return named(c.Change) }):
			return refusal.At(gate.NotFound, dir, "is neither in the real directory nor among the draft's changes, so nothing was applied. Correct --skip, then retry.")
		}
	}
	for _, known := range j.draft.Repos() {
		if j.isUsed(known) && within(j.Skip, dotGit(known)) {
			j.Steps, j.Whole = append(j.Steps, api.Step{Action: api.Leave, Path: api.Path(dotGit(known)), Type: api.Directory}), false
		}
	}
	for i := 0; i < len(j.repos) && len(j.Skip) > 0; i++ {
		files, err := j.repos[i].Touches()
		if at := slices.IndexFunc(files, func(file string) bool { return within(j.Skip, file) }); at >= 0 {
			return refusal.At(api.BadRequest, files[at], "is committed or staged in the draft, so nothing was applied: without it the real file would "+
				"take that back. To land the other files uncommitted, add: --skip "+api.Path(j.repos[i].Path(".git")).String())
		} else if err != nil {
			return err
		}
	}
	return nil
}

const unresolved = "is not resolved yet: "

// checkResolved refuses the conflicts that an update has left.
func (j *judge) checkResolved() {
	for _, file := range j.draft.Unresolved() {
		if reason := openConflict(j.draft, string(file)); reason != "" && !within(j.Skip, string(file)) {
			j.refuse(api.Step{Path: file, Type: api.Regular, Reason: unresolved + reason}, gate.StaleVersion)
		}
	}
}

func (j *judge) judgeFiles(changes []draft.Change) error {
	skips := func(c draft.Change) bool {
		skipped := within(j.Skip, c.Path)
		if skipped && !c.RemovedByBoth() {
			j.Steps, j.Whole = append(j.Steps, stepOf(c, api.Leave, "")), false
		}
		return skipped
	}
	changes = slices.DeleteFunc(changes, skips)
	j.held = slices.DeleteFunc(j.held, func(c heldChange) bool { return skips(c.Change) })
	for _, c := range changes {
		// A removed directory stays in the base, or a skipped removal in it would be forgotten.
		if c.Want.Exists() || !slices.ContainsFunc(j.Skip, func(skipped api.Path) bool { return containment.Within(c.Path, string(skipped)) }) {
			j.taken = append(j.taken, c.Path)
		}
	}
	m := merger{sides: j.sides, from: j.draft.Upper(), to: j.w.Root(), gains: func() []string { return j.draft.Additions(j.realRepos()) }}
	changes, err := m.merge(changes)
	if err != nil {
		return err
	}
	for _, c := range changes {
		if c.Conflict == "" && c.Found.IsFile() {
			c.Conflict = inUse(j.w, c)
		}
		switch {
		case c.Conflict == "":
			// What it was built from is as old as the base, and the real directory may have newer.
			if c.KeepTime = c.Want.IsFile() && c.Want.Mtime != 0 && j.regenerable(c); c.KeepTime {
				c.Want.Mtime = min(c.Want.Mtime, j.draft.Based().UnixNano())
			}
			j.admitted = append(j.admitted, c)
		case j.isOutput(c):
			j.Steps = append(j.Steps, stepOf(c, api.Leave, api.LeftOutput))
		default:
			j.refuse(stepOf(c, "", c.Conflict), gate.StaleVersion)
		}
	}
	r := j.w.Begin(j.caller, workspace.FromDraft)
	return r.WithPathsLocked(func() error {
		j.checkRights(r)
		return nil
	})
}

// checkRights holds the changes to protected paths, and refuses what cannot be held.
func (j *judge) checkRights(r *workspace.Request) {
	has := j.then()
	j.admitted = slices.DeleteFunc(j.admitted, func(c draft.Change) bool {
		denial := j.mayLand(r, c, has)
		if denial == nil {
			j.Steps = append(j.Steps, stepOf(c, actionOf(c), ""))
		} else if r.Holdable(protected(c), has) {
			j.held = append(j.held, heldChange{Change: c, was: c.Found})
		} else {
			j.refuse(stepOf(c, "", strings.TrimPrefix(denial.Message, api.Path(c.Path).String()+" ")), denial.Code)
		}
		return denial != nil
	})
	for i, c := range j.held {
		if j.held[i].tracked = j.realRepos().Find(c.Path).Tracked(c.Path); c.Type() != api.Directory {
			j.Steps = append(j.Steps, stepOf(c.Change, api.Hold, ""))
		}
	}
}

// then says what exists once the admitted changes are made.
func (j *judge) then() protect.Has {
	then := map[string]bool{}
	for _, c := range j.admitted {
		then[c.Path] = c.Want.Exists()
	}
	return func(file string) bool {
		if exists, changed := then[file]; changed {
			return exists
		}
		return j.exists(file)
	}
}

func (j *judge) judgeCommits() error {
	for _, repo := range j.repos {
		l, err := repo.Land(!j.DryRun && len(j.refused) == 0)
		if err != nil {
			return err
		}
		for _, conflict := range l.Conflicts {
			j.refuse(conflict, gate.StaleVersion)
		}
		j.add(repo, l, commits.BranchName(repo.Real.Branch))
	}
	return nil
}

func (j *judge) add(repo *commits.Repo, l commits.Landing, branch string) {
	j.landings = append(j.landings, l)
	if l.Move.IsEmpty() && l.Kept.IsEmpty() {
		return
	}
	if git := repo.Path(".git"); !j.caller.Rights.Rules.Allows(git) {
		j.refuse(api.Step{Path: api.Path(git), Type: api.Directory, Reason: "cannot be changed in read-only mode"}, gate.SandboxDenied)
	}
	if !l.Move.IsEmpty() {
		j.Steps = append(j.Steps, api.Step{Action: api.Commit, Path: repo.Top, Type: api.Directory, Commits: l.Commits, Ref: api.Path(branch)})
	}
	for _, ref := range l.Kept.Refs {
		j.Steps = append(j.Steps, api.Step{Action: api.Keep, Path: repo.Top, Type: api.Directory, Ref: ref.Name})
	}
}

// judgeBranch plans the commits alone. The draft stays for whatever they do not hold.
func (j *judge) judgeBranch(changes []draft.Change) error {
	for _, repo := range j.repos {
		l, err := repo.LandOn(j.Branch)
		if err != nil {
			return err
		}
		j.add(repo, l, j.Branch)
		if slices.ContainsFunc(repo.Draft.Staged, func(e plumbing.Entry) bool { return !slices.Contains(repo.Base.Staged, e) }) {
			j.Steps, j.Whole = append(j.Steps, api.Step{Action: api.Leave, Path: api.Path(repo.Path(".git")), Type: api.Directory}), false
		}
	}
	if !slices.ContainsFunc(j.landings, func(l commits.Landing) bool { return l.Head != "" }) {
		return api.Errorf(api.BadRequest, "the draft %s has no commits of its own on the branch that is checked out in it. "+
			"Commit there or switch to the branch that has them, or apply it without --branch.", j.draft.Name)
	} else if len(j.refused) > 0 {
		return refusal.At(j.code, string(j.refused[0].Path), j.refused[0].Reason+".")
	}
	for _, c := range j.held {
		changes = append(changes, c.Change)
	}
	j.held = nil
	committed, done := j.committed()
	defer done()
	for _, c := range changes {
		if c.Type() != api.Directory && !c.RemovedByBoth() && !j.isOutput(c) && !committed(c) {
			j.Steps, j.Whole = append(j.Steps, stepOf(c, api.Leave, "")), false
		}
	}
	return nil
}

func protected(c draft.Change) protect.Change {
	return protect.Change{Path: c.Path, Was: c.Found.Kind(), Will: c.Want.Kind(), Target: c.Want.Target, Open: c.Open}
}

func actionOf(c draft.Change) api.Action {
	switch {
	case !c.Want.Exists():
		return api.Delete
	case !c.Found.Exists():
		return "create"
	case c.SameContent:
		return api.Chmod
	}
	return "replace"
}

// inUse returns the conflict if someone is changing a real file, or "".
func inUse(w *workspace.Workspace, c draft.Change) (conflict string) {
	_ = w.Files().WithFileAt(c.Path, nil, func(s versions.Locked) error {
		if s.File == nil || s.Partial != nil || s.Stat.Size != c.Found.Size || s.Stat.Mtim.Nano() != c.Found.Mtime {
			conflict = "is being written by a session"
		} else if !c.SameContent && filestate.HasWriter(s.FD) {
			conflict = "is open for writing in a program, whose next writes would be lost. End that program first"
		}
		return nil
	}) // the change itself looks once more
	return conflict
}

// mayLand checks one change, in the tree that all will give. The draft's own
// sessions may have had wider rights, or met another tree.
func (j *judge) mayLand(r *workspace.Request, c draft.Change, then protect.Has) *api.Error {
	err := r.MayChange(protected(c), then)
	denial, ok := errors.AsType[*api.Error](err)
	if err != nil && !ok {
		return refusal.At(gate.IOError, c.Path, "cannot be checked: "+err.Error())
	}
	return denial
}
