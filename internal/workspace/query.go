package workspace

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/tree"
	"guardfs/internal/refusal"
	"guardfs/internal/rules/classify"
	"guardfs/internal/seen"
	"guardfs/internal/session"
)

// query is atPath for a caller on the socket, with that caller's own leave.
func (r *request) query(path string, step func(subject) error) error {
	return r.w.unprivileged(r.Caller, func() error { return r.atPath(path, step) })
}

// Stat describes a path. It observes nothing.
func (w *Workspace) Stat(c Caller, path string) (file api.File, err error) {
	r := w.bySocket(c, fromSocket)
	err = r.query(path, func(s subject) error {
		file = r.describe(s, w.sessions.Sessions())
		return nil
	})
	return file, refusal.Coded(path, err)
}

// Observe makes the caller's session current on a file.
func (w *Workspace) Observe(c Caller, path string) (file api.File, err error) {
	r := w.bySocket(c, fromSocket)
	err = r.query(path, func(s subject) error {
		if s.File == nil {
			return refusal.At(gate.NotRegularFile, path, "is not a regular file. Name the files to observe.")
		}
		// What was observed can be had again, from Seen.
		if err := r.mayRead(s, path); err != nil {
			return err
		}
		switch {
		case !r.Identified():
			return refusal.At(gate.PermissionDenied, path, "cannot be observed by a process that guardfs cannot identify. Ask from inside guardfs run.")
		case r.mustWait(s):
			return r.waitFor(s)
		case !r.actor().Observe(s.View()):
			return r.explain(s, gate.Verdict{Code: gate.StaleVersion, Reason: gate.Unfinished})
		}
		s.Hash()
		w.seen.Keep(s, c)
		s.UncountedReader, s.Observer = nil, c.Session
		w.events.Emit(api.Observed, c, s.Paths[0], s.Token)
		file = r.describe(s, w.sessions.Sessions())
		return nil
	})
	return file, refusal.Coded(path, err)
}

// Seen returns the bytes that the caller last observed at path, and those there now.
func (w *Workspace) Seen(c Caller, path string) (before, now []byte, err error) {
	r := w.bySocket(c, fromSocket)
	err = r.query(path, func(s subject) (err error) {
		if err := r.mayRead(s, path); err != nil {
			return err
		}
		last := r.actor().LastSeen(s.View())
		if last == nil {
			return refusal.At(gate.NotObserved, path, "has not been read in this session. Read it.")
		}
		kept, ok := w.seen.Bytes(last)
		if !ok || s.Stat.Size > seen.Limit {
			return refusal.At(gate.TooLarge, path, "is too large, or was read too long ago, to compare. Read it again.")
		}
		before = kept
		now, err = seen.Read(s.FD)
		return err
	})
	return before, now, refusal.Coded(path, err)
}

// Why says what a write to path would meet, and changes nothing.
func (w *Workspace) Why(c Caller, path string) (api.Why, error) {
	r := w.bySocket(c, fromWhy)
	var paths []string
	err := r.query(path, func(s subject) error {
		if paths = s.Paths; s.File == nil {
			return r.Contain(paths)
		}
		return r.check(&intent{op: opWrite, subject: s})
	})
	if missing, ok := errors.AsType[tree.Absent](err); ok {
		paths = []string{missing.Path}
		err = r.check(&intent{op: opAdd, path: missing.Path, kind: unix.S_IFREG})
	}
	if paths == nil || err != nil && len(r.notices) == 0 {
		return api.Why{}, refusal.Coded(path, err)
	}
	class := r.class(paths)
	why := api.Why{Path: api.Path(paths[0]), Session: c.Session.Name, Class: class.Class, Rule: class.Rule, Allowed: err == nil}
	for _, n := range r.notices {
		why.Code, why.Message = n.Code, n.Message
	}
	return why, nil
}

// Versions describes every file that a session has observed.
func (w *Workspace) Versions() []api.File {
	sessions := w.sessions.Sessions()
	paths := map[string]struct{}{}
	for _, s := range sessions {
		for _, path := range s.Paths() {
			paths[path] = struct{}{}
		}
	}
	c := w.Identify(0)
	defer c.Done()
	files, survey := []api.File{}, c.Rights.Classifier.Survey()
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		r := w.bySocket(c, fromSocket)
		r.survey = survey
		// Walking the path costs as much again, and only finds links.
		walks, found := false, len(files)
		add := func(s subject) error { //nolint:unparam // It is a step.
			if s.File != nil && (walks || s.Stat.Nlink == 1) {
				files = append(files, r.describe(s, sessions))
			}
			return nil
		}
		// What has been deleted since has no version.
		if _ = w.files.WithFileAt(path, nil, add); len(files) == found {
			walks = true
			_ = r.atPath(path, add)
		}
	}
	return files
}

// class returns the strictest class among a file's names.
func (r *request) class(paths []string) classify.Result {
	classifier := cmp.Or(r.survey, r.Rights.Classifier)
	strictest := classifier.File(paths[0])
	for _, path := range paths[1:] {
		if result := classifier.File(path); result.Class == gate.Guarded || strictest.Class == gate.Scratch {
			strictest = result
		}
	}
	return strictest
}

func (r *request) describe(s subject, sessions []*session.Session) api.File {
	file := api.File{Path: api.Path(s.Paths[0]), Type: api.Other, Size: s.Stat.Size, Current: []string{}, Stale: []string{}}
	class := r.class(s.Paths)
	if s.Stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		file.Type, class = api.Directory, r.Rights.Classifier.Dir(s.Paths[0])
	}
	file.Class, file.Rule = class.Class, class.Rule
	if s.File == nil {
		return file
	}
	file.Type, file.Version = api.Regular, s.Token.Text()
	if author := s.Version.Author; author != nil {
		file.LastWriter = &api.Writer{
			Session: author.Session.Name, Program: api.Path(author.Program), Time: time.Unix(0, int64(s.Version.Made)),
		}
	}
	for _, other := range sessions {
		observed, current := other.Standing(s.View())
		if observed && !current && s.Hash() {
			_, current = other.Standing(s.View())
		}
		if current {
			file.Current = append(file.Current, other.Name)
		} else if observed {
			file.Stale = append(file.Stale, other.Name)
		}
	}
	return file
}
