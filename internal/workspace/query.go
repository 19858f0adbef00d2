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
	"guardfs/internal/rules/classify"
	"guardfs/internal/session"
)

// query is atPath for a caller on the socket, with that caller's own leave.
func (r *request) query(path string, step func(subject) error) error {
	return r.w.unprivileged(r.Caller, func() error { return r.atPath(path, step) })
}

// Stat describes a path. It observes nothing.
func (w *Workspace) Stat(c Caller, path string) (file api.File, err error) {
	r := w.bySocket(c)
	err = r.query(path, func(s subject) error {
		file = r.describe(s, w.sessions.Sessions())
		return nil
	})
	return file, coded(path, err)
}

// Observe makes the caller's session current on a file.
func (w *Workspace) Observe(c Caller, path string) (file api.File, err error) {
	r := w.bySocket(c)
	err = r.query(path, func(s subject) error {
		if s.file == nil {
			return problem(gate.NotRegularFile, path, "is not a regular file. Name the files to observe.")
		}
		// What was observed can be had again, from Seen.
		if err := r.mayRead(s, path); err != nil {
			return err
		}
		switch {
		case !r.Identified():
			return problem(gate.PermissionDenied, path, "cannot be observed by a process that guardfs cannot identify. Ask from inside guardfs run.")
		case r.mustWait(s):
			return r.waitFor(s)
		case !r.actor().Observe(s.view()):
			return r.explain(s, gate.Verdict{Code: gate.StaleVersion, Reason: gate.Unfinished})
		}
		s.hash()
		w.keep(s, c)
		s.uncounted, s.observer = nil, c.Session
		w.events.emit(api.Observed, c, s.paths[0], s.token)
		file = r.describe(s, w.sessions.Sessions())
		return nil
	})
	return file, coded(path, err)
}

// Why says what a write to path would meet, and changes nothing.
func (w *Workspace) Why(c Caller, path string) (api.Why, error) {
	r := w.bySocket(c)
	r.dry = true
	var paths []string
	err := r.query(path, func(s subject) (err error) {
		paths = s.paths
		if err := r.contain(paths...); err != nil || s.file == nil {
			return err
		}
		if s.paths, err = r.containLinks(s); err != nil {
			return err
		}
		if err := r.mayOpen(s.fd, s.st, s.paths); err != nil {
			return err
		}
		if _, err := r.mayEdit(s.paths); err != nil {
			return err
		}
		ruling, err := r.ruleWrite(s)
		if err != nil {
			return err
		}
		return r.enforceWrite(s, ruling.Verdict)
	})
	if missing, ok := errors.AsType[absent](err); ok {
		paths = []string{missing.path}
		if err = r.mayAdd(missing.path, unix.S_IFREG); err == nil {
			if verdict := r.ruleCreate(missing.path); !verdict.Allowed() {
				err = r.refuse(r.explain(subject{paths: paths}, verdict))
			}
		}
	}
	if paths == nil || err != nil && len(r.notices) == 0 {
		return api.Why{}, coded(path, err)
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
		r := w.bySocket(c)
		r.survey = survey
		// Walking the path costs as much again, and only finds links.
		walks, found := false, len(files)
		add := func(s subject) error { //nolint:unparam // It is a step.
			if s.file != nil && (walks || s.st.Nlink == 1) {
				files = append(files, r.describe(s, sessions))
			}
			return nil
		}
		// What has been deleted since has no version.
		if _ = w.withFileAt(path, nil, add); len(files) == found {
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
	file := api.File{Path: api.Path(s.paths[0]), Type: api.Other, Size: s.st.Size, Current: []string{}, Stale: []string{}}
	class := r.class(s.paths)
	if s.st.Mode&unix.S_IFMT == unix.S_IFDIR {
		file.Type, class = api.Directory, r.Rights.Classifier.Dir(s.paths[0])
	}
	file.Class, file.Rule = class.Class, class.Rule
	if s.file == nil {
		return file
	}
	file.Type, file.Version = api.Regular, tokenText(s.token)
	if author := s.version.Author; author != nil {
		file.LastWriter = &api.Writer{
			Session: author.Session.Name, Program: api.Path(author.Program), Time: time.Unix(0, int64(s.version.Made)),
		}
	}
	for _, other := range sessions {
		observed, current := other.Standing(s.view())
		if observed && !current && s.hash() {
			_, current = other.Standing(s.view())
		}
		if current {
			file.Current = append(file.Current, other.Name)
		} else if observed {
			file.Stale = append(file.Stale, other.Name)
		}
	}
	return file
}
