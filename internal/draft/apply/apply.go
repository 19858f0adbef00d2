package apply

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/draft"
	"guardfs/internal/git/plumbing"
	"guardfs/internal/held/view"
	"guardfs/internal/history"
	"guardfs/internal/rules/policy"
	"guardfs/internal/workspace"
)

// attempts is how often the changes are planned anew because the other side has moved on.
const attempts = 8

var errOvertaken = errors.New("nothing was changed, because the same paths or the branch keep changing. Wait until it is calm, then retry")

// Request is a request to apply a draft.
type Request struct {
	// Policy says what may be changed.
	Policy policy.Policy
	// Skip has paths that are left out, with all below them.
	Skip []api.Path
	// Branch, if set, is a new one that gets the commits. No file changes then.
	Branch string
	DryRun bool
}

// Result is what became of a draft's changes, or would.
type Result struct {
	// Session is the history's name for the changes. It is "" if none was made.
	Session string
	Steps   []api.Step
	// Whole is set if the draft holds nothing more that is worth keeping.
	Whole bool
}

// Draft makes a draft's changes in the real directory: all of them, or none. No
// session changes a file between the last check and the last of them, and they are
// on the disk when it returns. Freeze is called once they are known to be
// allowed, and keeps the draft as it is from then on.
func Draft(views *view.Views, c workspace.Caller, d *draft.Draft, q Request, freeze func() error) (result Result, err error) {
	w := views.Real()
	if _, err := w.Recorder().Store(); err != nil {
		return result, fmt.Errorf("a draft lands through the history, and %w. Or take the changes from: guardfs draft diff %s", err, d.Name)
	}
	if err := checkLanded(w, d); err != nil {
		return result, err
	}
	frozen := false
	attempt := func() error {
		j := &judge{sides: newSides(w, c.Under(q.Policy), d), Request: q}
		defer j.close()
		generation := d.Generation()
		err := j.judge()
		if result = j.Result; err != nil || q.DryRun {
			return err
		} else if !frozen {
			if err := freeze(); err != nil {
				return err
			} else if frozen = true; d.Generation() != generation {
				return errOvertaken
			}
		}
		err = j.land(views)
		result = j.Result
		return err
	}
	err = errOvertaken
	for i := 0; i < attempts && (err == errOvertaken || errors.Is(err, plumbing.ErrMoved)); i++ {
		err = attempt()
	}
	if errors.Is(err, plumbing.ErrMoved) {
		err = errOvertaken
	}
	if refusal, ok := errors.AsType[*api.Error](err); err != nil && (!ok || refusal.Path == "") {
		result = Result{}
	}
	return result, err
}

// checkLanded refuses while an undo has taken back what a draft counts as landed. A merge would drop that work.
func checkLanded(w *workspace.Workspace, d *draft.Draft) error {
	undo, err := history.StandingUndo(w, d.Landed())
	if undo == "" {
		return err
	}
	return fmt.Errorf("nothing was changed: an earlier apply of the draft %s has been undone, and that work would be lost. "+
		"Bring it back first with: guardfs undo --session %s", d.Name, api.Path(undo))
}

// land makes what has been judged, if a last look with the paths locked finds all as it was.
func (j *judge) land(views *view.Views) (err error) {
	name := string(j.draft.Name)
	why := "guardfs: apply the draft " + name
	var moves []history.Move
	for i, l := range j.landings {
		repo := j.repos[i]
		if err := repo.Import(l); err != nil {
			return err
		} else if err := repo.Git.Make(l.Kept, why); err != nil {
			return err
		} else if l.Move.IsEmpty() {
			continue
		}
		locked, err := repo.Git.Lock(l.Move, why)
		if err != nil {
			return fmt.Errorf("nothing was applied: %w", err)
		}
		defer locked.Release()
		moves = append(moves, history.Move{Top: string(repo.Top), Move: l.Move, Locked: locked})
	}
	if changes := plan(withDirs(j.admitted, j.w.Root(), j.caller.Umask())); len(changes)+len(moves) > 0 {
		j.Session, err = history.AllOrNone(j.w, j.caller, "draft-"+name, "the apply of the draft "+name, workspace.Batch{
			Changes: changes,
			Check:   j.recheck,
			After: func(func() error) error {
				j.outdateBuild()
				return nil
			},
		}, moves)
	}
	if err == nil {
		err = j.hold(views, "draft-"+name, j.held)
	}
	if err != nil || j.Whole || j.Branch != "" {
		return err
	}
	// A draft that stays moves on only once nothing can be rolled back.
	starts := map[api.Path]draft.GitState{}
	for _, repo := range j.repos {
		starts[repo.Top] = repo.AfterLanding()
	}
	return errors.Join(j.draft.AddLanded(j.Session), j.draft.Applied(j.taken), j.draft.SetStarts(starts))
}

func (j *judge) recheck(r *workspace.Request) error {
	has := j.then()
	for _, c := range j.admitted {
		if now, _ := filestate.Look(j.w.Root(), c.Path); !c.Finds(now) || c.Found.IsFile() && inUse(j.w, c) != "" || j.mayLand(r, c, has) != nil {
			return errOvertaken
		}
	}
	return nil
}

// haveRoom refuses beforehand what would fill the disk: taking it back needs room too.
func (j *judge) haveRoom() error {
	var need int64
	for _, c := range j.admitted {
		if !c.SameContent {
			need += (c.Want.Allocated() + 4095) &^ 4095
		}
	}
	fd, err := j.w.Root().Open(".", unix.O_PATH)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var st unix.Statfs_t
	if unix.Fstatfs(fd, &st) != nil || st.Blocks == 0 || need <= int64(st.Bavail)*st.Bsize {
		return nil
	}
	return api.Errorf(gate.IOError, "nothing was applied: the draft needs %d KiB, and the disk has %d KiB free. Make room, as with guardfs prune, then retry.",
		need>>10, int64(st.Bavail)*st.Bsize>>10)
}

// outdateBuild touches the sources whose copy in the draft did not land: it was
// left out, or changed and changed back. A build that landed may have used it.
func (j *judge) outdateBuild() {
	if !slices.ContainsFunc(j.admitted, func(c draft.Change) bool { return c.KeepTime }) {
		return
	}
	written := map[string]bool{}
	for _, c := range j.admitted {
		written[c.Path] = !c.SameContent
	}
	for _, file := range j.draft.Copies() {
		if written[file] || !j.caller.Rights.Rules.Allows(file) {
			continue
		}
		if fd, err := j.w.Root().Open(file, unix.O_PATH); err == nil {
			_ = unix.UtimesNanoAt(fd, "", nil, unix.AT_EMPTY_PATH) // someone else's file keeps its time
			unix.Close(fd)
		}
	}
}
