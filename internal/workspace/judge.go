package workspace

import (
	"slices"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/session"
)

// contain is the containment check, for every change to a path.
func (r *request) contain(paths ...string) error {
	for _, path := range paths {
		if !r.Rights.Rules.Allows(path) {
			return r.refuse(r.notWritable(path))
		}
		if err := r.spareState(path, false); err != nil {
			return err
		}
		r.willChange(path)
	}
	return nil
}

// guarded reports whether any of a file's names is guarded.
func guarded(rights *session.Rights, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return rights.Classifier.File(path).Class == gate.Guarded })
}

// gated reports whether the gate applies to the caller and the file.
func (r *request) gated(paths []string) bool {
	return r.Rights.Policy.Gate.Mode != gate.Off && guarded(r.Rights, paths)
}

// ruling is a verdict, and whether the gate applied at all.
type ruling struct {
	gate.Verdict
	ungated bool
}

// rule asks the gate about an existing file. The file's class and hash cost
// I/O, so they are fetched only if the first answer is no.
func (r *request) rule(s subject, ask func(gate.Actor, gate.File) gate.Verdict) (ruling, error) {
	verdict := gate.Verdict{Code: gate.NotObserved}
	if r.Identified() {
		verdict = ask(r.actor(), s.view())
	}
	switch {
	case verdict.Allowed():
		return ruling{}, nil
	case !r.gated(s.paths):
		r.letThrough(s, verdict)
		return ruling{ungated: true}, nil
	case r.mustWait(s):
		return ruling{}, r.waitFor(s)
	case (verdict.Code == gate.StaleVersion || verdict.Reason == gate.Provisional) && s.hash():
		verdict = ask(r.actor(), s.view())
	}
	if !verdict.Allowed() && r.gitHasIt(s) {
		return ruling{}, nil
	}
	if r.Rights.Policy.Gate.Mode == gate.Warn {
		r.letThrough(s, verdict)
	}
	return ruling{Verdict: verdict}, nil
}

// ruleWrite is the verdict on changing the file's content.
func (r *request) ruleWrite(s subject) (ruling, error) {
	switch {
	case s.st.Nlink > 0:
		return r.rule(s, gate.Actor.MayWrite)
	case r.orphaned(s) && r.gated(s.paths):
		return ruling{Verdict: gate.Verdict{Code: gate.StaleVersion, Reason: gate.Deleted}}, nil
	}
	return ruling{ungated: r.orphaned(s)}, nil
}

// orphaned reports whether someone else has removed or replaced the file, so
// that a write to it would be lost.
func (r *request) orphaned(s subject) bool {
	return s.st.Nlink == 0 && (!s.unlinked || s.changer != r.Session)
}

// enforceWrite acts on the verdict on a write.
func (r *request) enforceWrite(s subject, verdict gate.Verdict) error {
	if verdict.Allowed() {
		return nil
	}
	err := r.refuse(r.explain(s, verdict))
	if err != nil && !r.dry && verdict.Reason != gate.Deleted {
		r.actor().RefusedWrite(s.view())
	}
	return err
}

// mayReplace judges a rename onto the file.
func (r *request) mayReplace(s, source subject) error {
	s.verify()
	ruling, err := r.rule(s, gate.Actor.MayWrite)
	if err != nil || ruling.Allowed() {
		return err
	}
	if ruling.Reason == gate.Provisional {
		return r.mayRenameProvisionally(s, source, ruling.Verdict)
	}
	return r.enforceWrite(s, ruling.Verdict)
}

// mayRemove judges unlinking the file or renaming it away.
func (r *request) mayRemove(s subject) error {
	ruling, err := r.rule(s, gate.Actor.MayRemove)
	if err != nil || ruling.Allowed() {
		return err
	}
	return r.refuse(r.explain(s, ruling.Verdict))
}

// mayCreate judges making a file at a name where the kernel found nothing.
func (r *request) mayCreate(dir tree.Dir, name string) error {
	verdict := r.ruleCreate(dir.Join(name))
	if verdict.Allowed() {
		return nil
	}
	var st unix.Stat_t
	if unix.Fstatat(dir.FD, name, &st, unix.AT_SYMLINK_NOFOLLOW) == nil {
		return unix.EEXIST
	}
	err := r.refuse(r.explain(subject{paths: []string{dir.Join(name)}}, verdict))
	if err != nil {
		r.actor().RefusedCreate(dir.Join(name))
	}
	return err
}

func (r *request) ruleCreate(path string) gate.Verdict {
	verdict := gate.Verdict{Code: gate.NotObserved}
	if r.Identified() {
		verdict = r.actor().MayCreate(path)
	}
	if verdict.Allowed() || r.isGit() || !r.gated([]string{path}) {
		return gate.Verdict{}
	}
	return verdict
}

// isGit marks the one exception: git may always create, and remove or replace its own
// output or what HEAD holds. It does not stop at a refusal, and would leave a tree half switched.
func (r *request) isGit() bool { return r.Author.Program == "git" }

func (r *request) gitHasIt(s subject) bool {
	if !r.isGit() {
		return false
	}
	if v := s.version; v.By(r.Author.Session) && v.Author.Program == r.Author.Program && v.Inherited == 0 {
		return true
	}
	fd, err := containment.Reopen(s.fd, unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	return r.w.repos.Committed(s.paths[0], fd)
}
