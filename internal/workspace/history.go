package workspace

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/history"
	"guardfs/internal/patch"
	"guardfs/internal/refusal"
	"guardfs/internal/rules/classify"
	"guardfs/internal/session"
	"guardfs/internal/statepath"
)

// scratchLife is how long a directory's class is remembered.
const scratchLife = time.Second

// historian connects the workspace to its history.
type historian struct {
	// store is nil if there is none to use, and broken says why.
	store  *history.Store
	broken error
	// inside is guardfs's state directory, if the workspace holds it.
	inside string
	limits atomic.Pointer[session.Rights] // whose limits the store has
	warned atomic.Pointer[session.Session]

	mu      sync.Mutex
	scratch map[classedDir]bool
	since   gate.Time
}

type classedDir struct {
	by  *classify.Classifier
	dir string
}

// KeepHistory keeps what sessions replace below the state directory. Call it
// before the mount. Without a usable store, the workspace works on.
func (w *Workspace) KeepHistory(state string) {
	h := &w.history
	if h.store, h.broken = history.Open(statepath.History(state, w.dir)); h.broken != nil {
		logrus.WithError(h.broken).Warn("no history is kept")
	} else {
		h.store.Maintain()
	}
}

// SpareState keeps sessions out of the state directory, if the workspace holds it.
func (w *Workspace) SpareState(state string) {
	if dir, err := filepath.EvalSymlinks(state); err == nil && dir != w.dir && containment.Within(w.dir, dir) {
		w.history.inside, _ = filepath.Rel(w.dir, dir)
	}
}

// spareState refuses a path in guardfs's state directory. With moves, it refuses
// the directories above it too.
func (r *request) spareState(file string, moves bool) error {
	if in := r.w.history.inside; in != "" && (containment.Within(in, file) || moves && containment.Within(file, in)) {
		return r.refuse(refusal.At(gate.SandboxDenied, file, "is or holds part of guardfs's own state. Leave it alone, or set XDG_STATE_HOME outside the workspace."))
	}
	return nil
}

// keeps reports whether the caller's changes to a path go into the history.
func (r *request) keeps(file string, mode uint32) bool {
	h := &r.w.history
	if !r.Rights.Policy.History.Enabled || h.store == nil && h.broken == nil {
		return false
	}
	switch kind := mode & unix.S_IFMT; {
	case file == "" || kind == unix.S_IFSOCK || kind == unix.S_IFCHR || kind == unix.S_IFBLK:
		return false
	case h.store == nil:
		r.unkept(h.broken)
		return false
	case strings.Contains(file, ".git") && classify.InGit(file):
		return !r.isGit()
	case kind == unix.S_IFDIR:
		return !r.scratchDir(file)
	}
	return !r.IsScratch(file)
}

func (r *request) scratchDir(dir string) bool {
	h, key := &r.w.history, classedDir{r.Rights.Classifier, dir}
	h.mu.Lock()
	if h.scratch == nil || time.Duration(r.now-h.since).Abs() > scratchLife {
		h.scratch, h.since = map[classedDir]bool{}, r.now
	}
	known := h.scratch
	scratch, ok := known[key]
	h.mu.Unlock()
	if !ok {
		scratch = key.by.ScratchDir(dir)
		h.mu.Lock()
		defer h.mu.Unlock()
		known[key] = scratch
	}
	return scratch
}

func (h *historian) forgetClasses() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.scratch = nil
}

// lasting returns the name that the caller's session has in the history.
func (h *historian) lasting(s *session.Session) string {
	if s.Numbered() {
		return h.store.Unique(s.Name)
	}
	return s.Name
}

// record starts a record of the caller's.
func (r *request) record(op history.Op, file string, before history.State) *history.Record {
	h := &r.w.history
	if rights := r.Rights; h.limits.Load() != rights {
		h.limits.Store(rights)
		limits := rights.Policy.History
		h.store.SetLimits(&history.Limits{
			Bytes: int64(limits.MaxMiB) << 20, Age: time.Duration(limits.MaxDays) * 24 * time.Hour, Regenerable: rights.Classifier.Regenerable,
		})
	}
	return &history.Record{Op: op, Session: h.lasting(r.Session), Program: r.Author.Program, Path: file, Before: before}
}

// note writes a record that keeps nothing, so its failure stops nothing.
func (r *request) note(record *history.Record) {
	if err := r.w.history.store.Append(record); err != nil {
		r.unkept(err)
	}
}

// unkept tells a session, once, that its changes cannot be undone.
func (r *request) unkept(cause error) {
	if r.w.history.warned.Swap(r.Session) != r.Session {
		r.warning = "guardfs: warning: changes are not being kept for undo: " + cause.Error()
	}
}

// noteRefusal puts a refusal in the log.
func (r *request) noteRefusal(n announcement) {
	if r.w.history.store != nil && r.Rights.Policy.History.Enabled {
		record := r.record(history.Refuse, string(n.Path), history.State{})
		if record.To = n.Error.Error(); n.kind == api.Warned {
			record.To = "(let through) " + record.To
		}
		_ = r.w.history.store.Append(record) // the caller has been told
	}
}

// History answers log, diff, undo and restore. A confined caller gets no more
// than it could have through the mount.
func (w *Workspace) History(ctx context.Context, c Caller, command api.HistoryCommand, q api.HistoryRequest, answer api.Answer) error {
	h, confined, rules := &w.history, c.Confined(), c.Rights.Protection()
	denied := func(text string) error { return &api.Error{Code: gate.SandboxDenied, Message: text} }
	own := q.Session == "" || q.Session == c.Session.Name
	switch {
	case w.backing.DraftName() != "" && (command != api.DiffCommand || q.Session != "" || q.Path == ""):
		return &api.Error{Code: gate.NotFound, Message: fmt.Sprintf("a draft keeps no history. See its changes from outside, with: guardfs draft diff %s", w.backing.DraftName())}
	case w.backing.DraftName() != "":
		return w.diffSeen(c, string(q.Path), answer)
	case !confined:
	case command == api.LogCommand:
		q.Hides = func(file string) bool { _, hidden := rules.Hidden(file); return hidden }
	case command != api.DiffCommand:
		return denied(fmt.Sprintf("guardfs %s is not allowed inside a run or another sandbox. Ask the user to run it from outside.", command))
	case q.Session == "" && q.Path != "":
		return w.diffSeen(c, string(q.Path), answer)
	case !own || c.Run == nil:
		return denied("inside a run or another sandbox, guardfs diff shows that run's own work alone. Ask from outside.")
	case rules.Hides():
		// A kept file may have had a hidden name, or another link with one.
		return denied("this session has hidden files, so it cannot read the history's content. Name one file, or ask from outside.")
	case w.heldToModes(c):
		return denied("on a mount that users share, the history may hold files that this session cannot read. Name one file, or ask from outside.")
	}
	if h.store == nil {
		return h.broken
	}
	if !confined || command != api.DiffCommand {
		if command.Reverts() {
			defer w.tree.SyncKernel() // sessions see its changes as made outside
		}
		return h.store.Do(ctx, w.root, command, q, answer)
	}
	q.Session = h.lasting(c.Session)
	err := h.store.Do(ctx, w.root, command, q, answer)
	if missing, ok := errors.AsType[*api.Error](err); ok && missing.Code == gate.NotFound {
		return nil // it has changed nothing yet
	}
	return err
}

func (w *Workspace) diffSeen(c Caller, file string, answer api.Answer) error {
	seen, now, err := w.Seen(c, file)
	if err != nil {
		return err
	}
	if text := patch.Diff(file, patch.File{Mode: unix.S_IFREG, Content: seen}, patch.File{Mode: unix.S_IFREG, Content: now}); text != nil {
		return answer(api.Message{Patch: text})
	}
	return nil
}

// checkHistory is the last of the checks. It has no veto yet: the history refuses
// a change when it fails to keep the old content (mayLose).
func (r *request) checkHistory(*intent) error { return nil }
