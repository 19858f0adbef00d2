package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/draft"
	"guardfs/internal/history"
	"guardfs/internal/refusal"
	"guardfs/internal/rules/policy"
	"guardfs/internal/rules/protect"
)

// Landing is a request to apply a draft.
type Landing struct {
	// Policy says what may be changed.
	Policy policy.Policy
	// Skip has paths that are left out, with all below them.
	Skip   []api.Path
	DryRun bool
}

// Landed is what became of a draft's changes, or would.
type Landed struct {
	// Session is the history's name for the changes. It is "" if none was made.
	Session string
	Steps   []api.Step
	// Whole is set if the draft holds nothing more that is worth keeping.
	Whole bool
}

// Apply lands a draft's changes in the real directory: all of them, or none. No
// session changes anything between the check and the last of them.
func (w *Workspace) Apply(c Caller, d *draft.Draft, q Landing) (landed Landed, err error) {
	store := w.history.store
	if store == nil {
		return landed, fmt.Errorf("a draft lands through the history, and %w. Or take the changes from: guardfs draft diff %s", w.history.broken, d.Name)
	}
	r := w.changing(c.Under(q.Policy), fromDraft)
	if !q.DryRun {
		r.pathLock = exclusive
	}
	r.survey = r.Rights.Classifier.Survey()
	err = r.withPathsLocked(nil, func() error {
		arrivals, err := r.admit(d, q.Skip, &landed)
		if err == nil && len(arrivals) > 0 {
			err = w.haveRoom(arrivals)
		}
		if err == nil && len(arrivals) > 0 && !q.DryRun {
			landed.Session, err = store.Land(w.root, "draft-"+string(d.Name), arrivals, d.Content)
			if err == nil {
				r.outdateBuild(d, arrivals)
			}
			for _, a := range arrivals {
				if err == nil && !landed.Whole {
					d.Landed(a.Path)
				}
			}
		}
		return err
	})
	if landed.Session == "" {
		return landed, err
	}
	defer w.tree.SyncKernel() // sessions see the changes as made outside
	if err != nil {
		return Landed{}, w.takeBack(landed.Session, err)
	}
	return landed, nil
}

// admit judges each change, and returns those that land. If any is refused, none does.
func (r *request) admit(d *draft.Draft, skip []api.Path, landed *Landed) (arrivals []history.Arrival, err error) {
	changes, err := d.Changes()
	if err != nil {
		return nil, err
	}
	for _, dir := range skip {
		// After a typing error, what was to be left out would land.
		if !r.checker().Has(string(dir)) && !slices.ContainsFunc(changes, func(c draft.Change) bool { return containment.Within(string(dir), c.Path) }) {
			return nil, refusal.At(gate.NotFound, string(dir), "is neither in the real directory nor among the draft's changes, so nothing was applied. Correct --skip, then retry.")
		}
	}
	landed.Whole = true
	var refused []api.Step
	var code gate.Code
	refuse := func(c draft.Change, as gate.Code, reason string) {
		code = cmp.Or(code, as)
		refused = append(refused, api.Step{Action: api.Skip, Path: api.Path(c.Path), Type: c.Type(), Reason: reason, Conflict: as == gate.StaleVersion})
	}
	var landing []draft.Change
	then := map[string]bool{}
	for _, c := range changes {
		if c.Conflict == "" && c.Found.Mode&unix.S_IFMT == unix.S_IFREG {
			c.Conflict = r.w.inUse(c)
		}
		left := api.Step{Action: api.Leave, Path: api.Path(c.Path), Type: c.Type()}
		switch {
		case slices.ContainsFunc(skip, func(dir api.Path) bool { return containment.Within(string(dir), c.Path) }):
			landed.Steps, landed.Whole = append(landed.Steps, left), false
		case c.Conflict == "":
			landing, then[c.Path] = append(landing, c), c.Want.Mode != 0
		case r.isScratch(c):
			left.Reason = "is scratch, and " + c.Conflict
			landed.Steps = append(landed.Steps, left)
		default:
			refuse(c, gate.StaleVersion, c.Conflict)
		}
	}
	has := func(file string) bool {
		if exists, changed := then[file]; changed {
			return exists
		}
		return r.checker().Has(file)
	}
	for _, c := range landing {
		if denial, ok := errors.AsType[*api.Error](r.mayLand(d, c, has)); ok {
			refuse(c, denial.Code, strings.TrimPrefix(denial.Message, api.Path(c.Path).String()+" "))
		}
		c.KeepTime = c.Want.Mode&unix.S_IFMT == unix.S_IFREG && r.regenerable(c)
		arrivals = append(arrivals, c.Arrival)
		landed.Steps = append(landed.Steps, api.Step{Action: c.Action(), Path: api.Path(c.Path), Type: c.Type()})
	}
	if len(refused) == 0 {
		return arrivals, nil
	}
	*landed = Landed{Steps: refused}
	otherwise := "merge by hand from"
	if code == gate.SandboxDenied {
		otherwise = "land them with --mode danger-full-access, once you have read them in"
	}
	return nil, &api.Error{Code: code, Path: refused[0].Path, Message: fmt.Sprintf("nothing was applied, and the draft is kept. "+
		"Leave those paths out with --skip PATH, or %s: guardfs draft diff %s", otherwise, d.Name)}
}

// inUse returns the conflict if someone is changing a real file, or "".
func (w *Workspace) inUse(c draft.Change) (conflict string) {
	_ = w.files.WithFileAt(c.Path, nil, func(s subject) error {
		if s.File == nil || s.Partial != nil || s.Stat.Size != c.Found.Size || s.Stat.Mtim.Nano() != c.Found.Mtime {
			conflict = "is being written by a session"
		} else if !c.SameContent && hasWriter(s.FD) {
			conflict = "is open for writing in a program, whose next writes would be lost. End that program first"
		}
		return nil
	}) // the landing looks once more
	return conflict
}

func hasWriter(fd int) bool {
	readable, err := containment.Reopen(fd, unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return false
	}
	defer unix.Close(readable)
	return history.Unwritten(readable) == unix.EAGAIN
}

// outdateBuild touches the sources whose copy in the draft did not land: it was
// left out, or changed and changed back. A build that landed may have used it.
func (r *request) outdateBuild(d *draft.Draft, arrivals []history.Arrival) {
	if !slices.ContainsFunc(arrivals, func(a history.Arrival) bool { return a.KeepTime }) {
		return
	}
	written := map[string]bool{}
	for _, a := range arrivals {
		written[a.Path] = !a.SameContent
	}
	for _, file := range d.Copies() {
		if written[file] || r.survey.Regenerable(file) || r.contain(file) != nil {
			continue
		}
		if fd, err := r.w.root.Open(file, unix.O_PATH); err == nil {
			_ = unix.UtimesNanoAt(fd, "", nil, unix.AT_EMPTY_PATH) // someone else's file keeps its time
			unix.Close(fd)
		}
	}
}

func (r *request) isScratch(c draft.Change) bool {
	if c.Type() == api.Directory {
		return r.scratchDir(c.Path)
	}
	return r.IsScratch(c.Path)
}

// regenerable goes by the real directory's lists, which a draft cannot change.
func (r *request) regenerable(c draft.Change) bool {
	return r.isScratch(c) || r.survey.Regenerable(c.Path)
}

// mayLand applies containment to one change, in the tree that all will give.
// The draft's own sessions may have had wider rights, or met another tree.
func (r *request) mayLand(d *draft.Draft, c draft.Change, then protect.Has) error {
	err := r.judgeLanding(d, c, then)
	if _, refused := errors.AsType[*api.Error](err); err != nil && !refused {
		return refusal.At(gate.IOError, c.Path, "cannot be checked: "+err.Error())
	}
	return err
}

func (r *request) judgeLanding(d *draft.Draft, c draft.Change, then protect.Has) error {
	if err := r.contain(c.Path); err != nil {
		return err
	}
	return r.checker().Change(protect.Change{Path: c.Path, Was: c.Found.Mode & unix.S_IFMT, Will: c.Want.Mode & unix.S_IFMT, Target: c.Want.Target,
		Open: func() (*os.File, error) { return d.Content(c.Path) }}, then)
}

// haveRoom refuses beforehand what would fill the disk: taking it back needs room too.
func (w *Workspace) haveRoom(arrivals []history.Arrival) error {
	var need int64
	for _, a := range arrivals {
		if !a.SameContent {
			need += a.Blocks << 9
		}
	}
	var st unix.Statfs_t
	fd, err := w.root.Open(".", unix.O_PATH)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if unix.Fstatfs(fd, &st) != nil || st.Blocks == 0 || need <= int64(st.Bavail)*st.Bsize {
		return nil
	}
	return &api.Error{Code: gate.IOError, Message: fmt.Sprintf("nothing was applied: the draft needs %d KiB, and the disk has %d KiB free. Make room, then retry.",
		need>>10, int64(st.Bavail)*st.Bsize>>10)}
}

// takeBack undoes a landing that failed part of the way.
func (w *Workspace) takeBack(session string, cause error) error {
	var left int
	err := w.history.store.Do(context.Background(), w.root, api.UndoCommand, api.HistoryRequest{Session: session}, func(m api.Message) error {
		if m.Step != nil && m.Step.Action == api.Skip {
			left++
		}
		return nil
	})
	outcome := "Nothing was applied, and the draft is kept. Correct that, then retry."
	if none, ok := errors.AsType[*api.Error](err); left > 0 || err != nil && (!ok || none.Code != gate.NotFound) {
		outcome = "The draft is kept, but part of it has landed. Correct that, then apply it again, or run: guardfs undo --session " + session
	}
	return &api.Error{Code: gate.IOError, Message: cause.Error() + ". " + outcome}
}
