package apply

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/draft"
	"guardfs/internal/refusal"
	"guardfs/internal/rules/classify"
	"guardfs/internal/rules/protect"
	"guardfs/internal/versions"
	"guardfs/internal/workspace"
)

// classes goes by the real directory's lists, which a draft cannot change.
type classes struct {
	scratch func(file string, isDir bool) bool
	survey  *classify.Classifier
}

func classesFor(w *workspace.Workspace, c workspace.Caller) classes {
	return classes{func(file string, isDir bool) bool { return w.Recorder().IsScratch(c.Rights, file, isDir) }, c.Rights.Classifier.Survey()}
}

func (cl classes) isScratch(c draft.Change) bool {
	return cl.scratch(c.Path, c.Type() == api.Directory)
}

func (cl classes) regenerable(c draft.Change) bool {
	return cl.isScratch(c) || cl.survey.Regenerable(c.Path)
}

// judge decides which of a draft's changes land.
type judge struct {
	classes
	w     *workspace.Workspace
	draft *draft.Draft
	skip  []api.Path

	// As of the last admit.
	Result
	admitted []draft.Change
	refused  bool // the steps say which changes, and why
}

func (j *judge) exists(file string) bool { return protect.Checker{Root: j.w.Root()}.Has(file) }

// admit judges each change. If any is refused, none lands.
func (j *judge) admit(r *workspace.Request) error {
	j.Result, j.admitted, j.refused = Result{Whole: true}, nil, false
	changes, err := j.draft.Changes()
	if err != nil {
		return err
	}
	for _, dir := range j.skip {
		// After a typing error, what was to be left out would land.
		if !j.exists(string(dir)) && !slices.ContainsFunc(changes, func(c draft.Change) bool { return containment.Within(string(dir), c.Path) }) {
			return refusal.At(gate.NotFound, string(dir), "is neither in the real directory nor among the draft's changes, so nothing was applied. Correct --skip, then retry.")
		}
	}
	var refused []api.Step
	var code gate.Code
	refuse := func(c draft.Change, as gate.Code, reason string) {
		code = cmp.Or(code, as)
		refused = append(refused, api.Step{Action: api.Skip, Path: api.Path(c.Path), Type: c.Type(), Reason: reason, Conflict: as == gate.StaleVersion})
	}
	then := map[string]bool{}
	for _, c := range changes {
		if c.Conflict == "" && c.Found.IsFile() {
			c.Conflict = j.inUse(c)
		}
		left := api.Step{Action: api.Leave, Path: api.Path(c.Path), Type: c.Type()}
		switch {
		case slices.ContainsFunc(j.skip, func(dir api.Path) bool { return containment.Within(string(dir), c.Path) }):
			j.Steps, j.Whole = append(j.Steps, left), false
		case c.Conflict == "":
			c.KeepTime = c.Want.IsFile() && j.regenerable(c)
			j.admitted, then[c.Path] = append(j.admitted, c), c.Want.Exists()
		case j.isScratch(c):
			left.Reason = "is scratch, and " + c.Conflict
			j.Steps = append(j.Steps, left)
		default:
			refuse(c, gate.StaleVersion, c.Conflict)
		}
	}
	has := func(file string) bool {
		if exists, changed := then[file]; changed {
			return exists
		}
		return j.exists(file)
	}
	for _, c := range j.admitted {
		if denial := j.mayLand(r, c, has); denial != nil {
			refuse(c, denial.Code, strings.TrimPrefix(denial.Message, api.Path(c.Path).String()+" "))
		}
		j.Steps = append(j.Steps, api.Step{Action: actionOf(c), Path: api.Path(c.Path), Type: c.Type()})
	}
	if len(refused) == 0 {
		return nil
	}
	j.Result, j.refused = Result{Steps: refused}, true
	otherwise := "merge by hand from"
	if code == gate.SandboxDenied {
		otherwise = "land them with --mode danger-full-access, once you have read them in"
	}
	failure := api.Errorf(code, "nothing was applied, and the draft is kept. Leave those paths out with --skip PATH, or %s: guardfs draft diff %s", otherwise, j.draft.Name)
	failure.Path = refused[0].Path
	return failure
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
func (j *judge) inUse(c draft.Change) (conflict string) {
	_ = j.w.Files().WithFileAt(c.Path, nil, func(s versions.Locked) error {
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
	err := r.MayChange(protect.Change{Path: c.Path, Was: c.Found.Kind(), Will: c.Want.Kind(), Target: c.Want.Target,
		Open: func() (*os.File, error) { return j.draft.Open(c.Path) }}, then)
	denial, ok := errors.AsType[*api.Error](err)
	if err != nil && !ok {
		return refusal.At(gate.IOError, c.Path, "cannot be checked: "+err.Error())
	}
	return denial
}
