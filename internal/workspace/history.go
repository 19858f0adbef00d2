package workspace

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/replace"
	"guardfs/internal/disk/tree"
	"guardfs/internal/history/recorder"
	"guardfs/internal/refusal"
	"guardfs/internal/statepath"
)

// UseState keeps the real directory's history, and its temporary names, below the
// state directory. Call it before the mount.
func (w *Workspace) UseState(state string) {
	w.recorder.Open(statepath.History(state, w.dir))
	// A path in the workspace may lead through this daemon's own mount.
	if dir, err := filepath.EvalSymlinks(state); err == nil && !containment.Within(w.dir, dir) {
		w.stage = replace.OpenStage(statepath.Stage(state, w.dir), w.root)
	}
}

// SpareState keeps sessions out of the state directory, if the workspace holds it.
func (w *Workspace) SpareState(state string) {
	if dir, err := filepath.EvalSymlinks(state); err == nil && dir != w.dir && containment.Within(w.dir, dir) {
		w.stateInside, _ = filepath.Rel(w.dir, dir)
	}
}

// SpareState refuses a path in guardfs's state directory. With moves, it refuses
// the directories above it too.
func (r *Request) SpareState(file string, moves bool) error {
	if in := r.w.stateInside; in != "" && (containment.Within(in, file) || moves && containment.Within(file, in)) {
		return r.refuse(refusal.At(gate.SandboxDenied, file, "is or holds part of guardfs's own state. Leave it alone, or set XDG_STATE_HOME outside the workspace."))
	}
	return nil
}

func (r *Request) author() recorder.Author {
	return recorder.Author{Recorder: r.w.recorder, Caller: r.Caller, Judge: (*judge)(r), As: r.as, Built: r.built, Committed: r.committed}
}

// checkHistory is the last of the checks: content that cannot be kept may be
// destroyed only by one who knows it. Keeping it asks again, if that fails.
func (r *Request) checkHistory(in *intent) error {
	switch {
	case in.op == opRemove, in.op == opReplace, in.op == opWrite && in.handle == nil:
		return r.author().Veto(in.subject)
	case in.op == opMove && !in.exchange:
		return r.author().Veto(in.target.subject)
	}
	return nil
}

// judge is a request, as the recorder asks it.
type judge Request

func (j *judge) Warn(line string) { j.warning = line }

func (j *judge) MayLose(s subject, file string, cause error) error {
	r := (*Request)(j)
	code, errno, why := recorder.NoRoom(cause, r.Rights.Policy.History)
	switch {
	case errors.Is(cause, unix.EMFILE) && r.Try(tree.AwaitFreedSpace):
		return r.Later(func() { r.w.tree.AwaitFreed() }) // removed files hold some for a moment
	case errors.Is(cause, unix.EMFILE):
		return unix.EMFILE
	case r.as != "":
		return cause
	case code == "":
		r.author().Unkept(cause)
		return nil
	case s.File == nil || s.Stat.Size == 0 || s.Version.By(r.Author.Session) || r.Identified() && r.Actor().IsCurrent(s.View()) ||
		r.isGit() && r.w.ledger.Committed(s.Paths[0]) || r.Rights.Classifier.File(file).Class == gate.Scratch:
		return nil
	}
	// This holds in every gate mode, and ESTALE would ask for a plain retry.
	refused := r.Insist(refusal.At(code, file, fmt.Sprintf(
		"has not been read, and cannot be kept for undo: %s. Ask the user to make room, or if it may be lost, read it (head -c1 %s) and retry.",
		why, r.wording().Typed(file))))
	if r.origin == FromService {
		return refused
	}
	return errno
}

const (
	// writerPatience is how long a change waits for a program outside to close a file.
	// An editor's save is over by then, and the gate has its own answer.
	writerPatience = 250 * time.Millisecond
	writerPause    = 2 * time.Millisecond
)

func (j *judge) MayOrphanWriter(s subject, replaces bool) error {
	r := (*Request)(j)
	switch {
	case r.as == "" && (!replaces || len(s.Writers) > 0 || !r.Gated(s.Paths)):
		return nil // the gate refuses the later writes of one on the mount
	case r.as == "" && r.Pause(writerPause, writerPatience) || r.as != "" && r.Pause(writerPause, releasePatience*4):
		return tree.ErrLater
	case r.as != "":
		return replace.ErrOpen
	}
	return r.refuse(refusal.At(gate.StaleVersion, s.Paths[0],
		"is open for writing in a program outside guardfs, whose next writes would be lost. Wait until it is closed, read it, then retry."))
}

// noteRefusal puts a refusal in the log.
func (r *Request) noteRefusal(n announcement) { r.author().Refused(n.Error, n.kind == api.Warned) }

// discountKept leaves the history's own link out of a removed file's count.
func (w *Workspace) discountKept(n *Node, st *unix.Stat_t) {
	if !n.IsRegular() || st.Nlink != 1 || len(w.tree.Names(n)) > 0 {
		return
	}
	s := w.files.LockNew(n.File(), -1, st, nil)
	defer w.files.Unlock(s)
	if s.Archived {
		st.Nlink = 0
	}
}
