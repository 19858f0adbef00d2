package apply

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/replace"
	"guardfs/internal/draft"
	"guardfs/internal/history"
	"guardfs/internal/rules/policy"
	"guardfs/internal/workspace"
)

// attempts is how often the changes are planned anew because the real directory has moved on.
const attempts = 8

var errOvertaken = errors.New("nothing was applied, because the real directory keeps changing where the draft does. Wait until it is calm, then retry")

// Request is a request to apply a draft.
type Request struct {
	// Policy says what may be changed.
	Policy policy.Policy
	// Skip has paths that are left out, with all below them.
	Skip   []api.Path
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
// session changes anything between the check and the last of them, and they are
// on the disk when it returns. Freeze is called once they are known to be
// allowed, and keeps the draft as it is from then on.
func Draft(w *workspace.Workspace, c workspace.Caller, d *draft.Draft, q Request, freeze func() error) (Result, error) {
	if _, err := w.Recorder().Store(); err != nil {
		return Result{}, fmt.Errorf("a draft lands through the history, and %w. Or take the changes from: guardfs draft diff %s", err, d.Name)
	}
	c = c.Under(q.Policy)
	j := &judge{w: w, draft: d, skip: q.Skip, classes: classesFor(w, c)}
	judgeNow := func() error {
		r := w.Begin(c, workspace.FromDraft)
		return r.WithPathsLocked(func() error { return j.admit(r) })
	}
	if err := judgeNow(); err != nil {
		return j.Result, err
	}
	if err := j.haveRoom(); err != nil || q.DryRun {
		return j.Result, err
	}
	if err := freeze(); err != nil {
		return Result{}, err
	}
	// It may have got its first change just now.
	if len(j.admitted) == 0 {
		if err := judgeNow(); err != nil {
			return j.Result, err
		}
	}
	err := errOvertaken
	for attempt := 0; attempt < attempts && err == errOvertaken; attempt++ {
		if len(j.admitted) == 0 {
			return j.Result, nil
		}
		err = j.land(c)
	}
	if _, refused := errors.AsType[*api.Error](err); err != nil && (!refused || !j.refused) {
		return Result{}, err
	}
	return j.Result, err
}

// land makes the admitted changes, if a last look with the paths locked gives the same.
func (j *judge) land(c workspace.Caller) (err error) {
	changes := j.plan()
	j.Session, err = history.AllOrNone(j.w, c, "draft-"+string(j.draft.Name), "the apply of the draft "+string(j.draft.Name), workspace.Batch{
		Changes: changes,
		Check: func(r *workspace.Request) error {
			if err := j.admit(r); err != nil {
				return err
			}
			fresh := j.plan()
			if !slices.EqualFunc(changes, fresh, sameChange) {
				return errOvertaken
			}
			copy(changes, fresh)
			return nil
		},
		After: func(sync func() error) error {
			if j.outdateBuild(c); j.Whole {
				return nil
			}
			// A draft that stays moves on only once nothing can be rolled back.
			err := sync()
			for i := 0; i < len(j.admitted) && err == nil; i++ {
				j.draft.Applied(j.admitted[i].Path)
			}
			return err
		},
	})
	return err
}

// sameChange reports whether what was staged for one will do for the other.
func sameChange(a, b replace.Change) bool {
	return a.Path == b.Path && a.LinkTo == b.LinkTo && a.SameContent == b.SameContent && a.Want.SameRights(b.Want) && a.Want.Stamp == b.Want.Stamp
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
func (j *judge) outdateBuild(c workspace.Caller) {
	if !slices.ContainsFunc(j.admitted, func(c draft.Change) bool { return c.KeepTime }) {
		return
	}
	written := map[string]bool{}
	for _, c := range j.admitted {
		written[c.Path] = !c.SameContent
	}
	for _, file := range j.draft.Copies() {
		if written[file] || j.survey.Regenerable(file) || !c.Rights.Rules.Allows(file) {
			continue
		}
		if fd, err := j.w.Root().Open(file, unix.O_PATH); err == nil {
			_ = unix.UtimesNanoAt(fd, "", nil, unix.AT_EMPTY_PATH) // someone else's file keeps its time
			unix.Close(fd)
		}
	}
}
