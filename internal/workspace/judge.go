package workspace

import (
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/versions"
)

// The gate's stage of the checks: when it is asked, and what follows from its verdict.

// Gated reports whether the gate applies to the caller and the file.
func (r *Request) Gated(paths []string) bool {
	return r.Rights.Policy.Gate.Mode != gate.Off && versions.Guarded(r.Rights, paths)
}

// deleted is the verdict on a file that someone else has taken from its name.
var deleted = gate.Verdict{Code: gate.StaleVersion, Reason: gate.Deleted}

// ruling is a verdict, and whether the gate applied at all.
type ruling struct {
	gate.Verdict
	grant grant // outright or asUngated
}

// rule asks the gate about an existing file. The file's class, its hash and its owners
// cost I/O, so they are fetched only if the first answer is no.
func (r *Request) rule(in *intent, s subject, ask func(gate.Actor, gate.File) gate.Verdict) (ruling, error) {
	f := s.View()
	f.Clear, r.others = s.Version.Clear(r.Author.Session, r.Alone()), nil
	verdict := r.askGate(s, f, ask)
	switch {
	case verdict.Allowed():
		return ruling{grant: outright}, nil
	case verdict.Unless != 0 && r.IsScratch(s.Paths[0]) && len(s.Paths) == 1 || !r.Gated(s.Paths):
		r.letThrough(in, s, verdict)
		return ruling{grant: asUngated}, nil
	case r.mustWait(s):
		return ruling{}, r.waitFor(s)
	case (verdict.Code == gate.StaleVersion || verdict.Reason.ByContent()) && s.Hash():
		verdict = r.askGate(s, f, ask)
	}
	if verdict.Unless != 0 {
		r.others = r.weigh(s, verdict.Unless, &f)
		verdict = r.askGate(s, f, ask)
	}
	if r.Rights.Policy.Gate.Mode == gate.Warn {
		r.letThrough(in, s, verdict)
	}
	return ruling{Verdict: verdict}, nil
}

func (r *Request) askGate(s subject, f gate.File, ask func(gate.Actor, gate.File) gate.Verdict) gate.Verdict {
	switch {
	case !r.Identified():
		return gate.Verdict{Code: gate.NotObserved}
	case r.Hooked != nil:
		return r.heldToRewind(s, ask(r.actorAt(s.Paths[0]), f))
	}
	return ask(r.actorAt(s.Paths[0]), f)
}

// letThrough notes a change that goes ahead against the gate's verdict.
func (r *Request) letThrough(in *intent, s subject, verdict gate.Verdict) {
	switch {
	case verdict.Allowed() || verdict.Reason.ByContent() || r.isGit():
	case in.op == opMove:
		in.unread = append(in.unread, s)
	default:
		in.discardsUnread = true
	}
}

// ruleWrite is the verdict on changing the file's content.
func (r *Request) ruleWrite(in *intent) (ruling, error) {
	s := in.subject
	switch {
	case s.Stat.Nlink > 0:
		return r.rule(in, s, gate.Actor.MayWrite)
	case !s.OrphanedFor(r.Session):
		return ruling{grant: outright}, nil
	case r.Gated(s.Paths):
		return ruling{Verdict: deleted}, nil
	}
	return ruling{grant: asUngated}, nil
}

// enforceWrite acts on the verdict on a write.
func (r *Request) enforceWrite(s subject, verdict gate.Verdict) error {
	if verdict.Allowed() {
		return nil
	}
	err := r.refuse(r.explain(s, verdict))
	if err != nil && !r.origin.onlyAsks() && verdict.Reason != gate.Deleted {
		r.Actor().RefusedWrite(s.View())
	}
	return err
}

// mayReplace judges a rename onto the file.
func (r *Request) mayReplace(in *intent, s, source subject) error {
	s.Verify()
	ruling, err := r.rule(in, s, gate.Actor.MayWrite)
	if err != nil || ruling.Allowed() {
		return err
	}
	if ruling.Reason.ByContent() {
		return r.mayRenameProvisionally(s, source, ruling.Verdict)
	}
	return r.enforceWrite(s, ruling.Verdict)
}

// mayRemove judges unlinking the file or renaming it away.
func (r *Request) mayRemove(in *intent, s subject) error {
	ruling, err := r.rule(in, s, gate.Actor.MayRemove)
	if err != nil || ruling.Allowed() {
		return err
	}
	return r.refuse(r.explain(s, ruling.Verdict))
}

// mayCreate judges making a file where nothing was found. It returns EEXIST if
// one has appeared.
func (r *Request) mayCreate(path string) error {
	verdict := gate.Verdict{Code: gate.NotObserved}
	if r.Identified() {
		verdict = r.actorAt(path).MayCreate(path)
	}
	if verdict.Allowed() || !r.Gated([]string{path}) {
		return nil
	}
	asks := r.origin.onlyAsks()
	if now, _ := filestate.Look(r.w.root, path); now.Exists() && !asks {
		return unix.EEXIST
	}
	err := r.refuse(r.explain(subject{Paths: []string{path}}, verdict))
	if err != nil && !asks {
		r.Actor().RefusedCreate(path)
	}
	return err
}

// mayMove judges taking source away and putting it at target.
func (r *Request) mayMove(in *intent, source, target *end) error {
	var err error
	if target.File != nil {
		err = r.mayReplace(in, target.subject, source.subject)
	}
	switch {
	case err != nil:
		return err
	case source.isDir():
		return r.mayMoveDir(in, source.path, target)
	case source.File == nil || in.exchange:
		return nil
	}
	if err := r.mayRemove(in, source.subject); err != nil || target.entry != nil {
		return err
	}
	if err := r.mayCreate(target.path); err != unix.EEXIST {
		return err
	}
	return tree.ErrGone
}

// mayMoveDir treats moving a directory out of the gate's reach as removing
// each file in it.
func (r *Request) mayMoveDir(in *intent, from string, to *end) (err error) {
	classifier := r.Rights.Classifier
	if r.Rights.Policy.Gate.Mode == gate.Off || !classifier.Holds(from) || classifier.Dir(to.path).Class == gate.Guarded {
		return nil
	}
	_ = tree.Walk(r.w.root, from, func(path string, entry fuse.DirEntry) bool {
		if err == nil && entry.Mode == unix.S_IFREG {
			err = r.w.files.WithFileAt(path, to.File, func(s subject) error {
				if s.File == nil {
					return nil // a hard link to the file at the other end of an exchange
				}
				return r.mayRemove(in, s)
			})
		}
		return err == nil && entry.Mode == unix.S_IFDIR && classifier.Holds(path)
	})
	return err
}

func (r *Request) isGit() bool { return r.Git != nil }
