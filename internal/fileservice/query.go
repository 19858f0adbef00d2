package fileservice

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/tree"
	"guardfs/internal/refusal"
	"guardfs/internal/rules/classify"
	"guardfs/internal/rules/protect"
	"guardfs/internal/seen"
	"guardfs/internal/session"
	"guardfs/internal/versions"
	"guardfs/internal/workspace"
)

// query is atPath for a caller on the socket, with that caller's own leave.
func (r request) query(path string, step func(versions.Locked) error) error {
	return unprivileged(r.w, r.Caller, func() error { return r.atPath(path, step) })
}

// WithFile runs step on the regular file at path, if the caller may read it. Where
// nothing is, it runs absent with the path that a new file would have.
func (sv *Service) WithFile(c Caller, path string, step func(*workspace.Request, versions.Locked) error, absent func(*workspace.Request, string) error) error {
	sv, path = sv.at(c, path)
	r := begin(sv.w, c, workspace.FromService)
	return unprivileged(sv.w, c, func() error {
		return r.atPlace(path, func(at *place) error {
			if at.entry == nil {
				return absent(r.Request, at.path)
			}
			return r.withEntry(at.entry, func(s versions.Locked) error {
				if err := r.mayRead(s, path); err != nil {
					return err
				}
				return step(r.Request, s)
			})
		})
	})
}

// Stat describes a path. It observes nothing.
func (sv *Service) Stat(c Caller, path string) (file api.File, err error) {
	sv, path = sv.at(c, path)
	r := begin(sv.w, c, workspace.FromSocket)
	err = r.query(path, func(s versions.Locked) error {
		file = r.describe(s, sv.w.SessionTable().Sessions())
		return nil
	})
	return file, refusal.Coded(path, err)
}

// Observe makes the caller's session current on a file, or on each guarded one below
// a directory, and releases others' work there. That includes a tracked file's removal.
func (sv *Service) Observe(c Caller, path string) (file api.File, err error) {
	if !c.Identified() {
		return file, refusal.At(gate.PermissionDenied, path, "cannot be observed by a process that guardfs cannot identify. Ask from inside guardfs run.")
	}
	sv, path = sv.at(c, path)
	r := begin(sv.w, c, workspace.FromSocket)
	var dir string
	err = r.query(path, func(s versions.Locked) error {
		if s.Stat.Mode&unix.S_IFMT == unix.S_IFDIR {
			dir = s.Paths[0]
		} else if err := r.observe(s, path); err != nil {
			return err
		}
		file = r.describe(s, sv.w.SessionTable().Sessions())
		return nil
	})
	if absent, ok := errors.AsType[tree.Absent](err); ok {
		if removed := sv.releaseRemoved(c, absent.Path); removed {
			return api.File{Path: api.Path(absent.Path)}, nil
		}
	}
	if err == nil && dir != "" {
		err = sv.observeBelow(c, dir)
	}
	return file, refusal.Coded(path, err)
}

func (r request) observe(s versions.Locked, path string) error {
	if s.File == nil {
		return refusal.At(gate.NotRegularFile, path, "is neither a regular file nor a directory. Name the files to observe.")
	}
	// What was observed can be had again, from Seen.
	if err := r.mayRead(s, path); err != nil {
		return err
	}
	if err := r.AwaitWriter(s); err != nil {
		return err
	} else if !r.ObserveForAll(s) {
		return r.Unfinished(s)
	}
	s.Hash()
	r.Actor().Release(s.Paths[0])
	r.w.Seen().Keep(s, r.Caller)
	r.Observed(s)
	return nil
}

// observeBelow passes over what the caller cannot observe, such as a hidden file.
func (sv *Service) observeBelow(c Caller, dir string) error {
	classes, hides := c.Rights.Classifier.Survey(), c.Rights.Protection()
	sv.releaseRemoved(c, dir)
	return tree.Walk(sv.w.Root(), dir, func(path string, entry fuse.DirEntry) bool {
		if _, hidden := hides.Hidden(path); entry.Mode == unix.S_IFREG && !hidden && classes.File(path).Class == gate.Guarded {
			has, _ := sv.at(c, path)
			r := begin(has.w, c, workspace.FromSocket)
			_ = r.query(path, func(s versions.Locked) error { return r.observe(s, path) })
		} else if entry.Mode == unix.S_IFLNK {
			c.Actor(now()).Release(path)
		}
		return entry.Mode == unix.S_IFDIR && classes.Holds(path)
	})
}

// releaseRemoved releases the tracked files at or below a path that are gone, and reports whether there are any.
func (sv *Service) releaseRemoved(c Caller, path string) (found bool) {
	for _, file := range sv.w.Ledger().Removed(path) {
		c.Actor(now()).Release(file)
		found = true
	}
	return found
}

func now() gate.Time { return gate.Time(time.Now().UnixNano()) }

// Seen returns the bytes that the caller last observed at path, and those there now.
// With observe it has then seen those too, unless its hooks are to say so.
func (sv *Service) Seen(c Caller, path string, observe bool) (before, now []byte, err error) {
	sv, path = sv.at(c, path)
	w := sv.w
	r := begin(w, c, workspace.FromSocket)
	err = r.query(path, func(s versions.Locked) (err error) {
		if err := r.mayRead(s, path); err != nil {
			return err
		}
		last := r.Actor().LastSeen(s.View())
		if last == nil {
			return refusal.At(gate.NotObserved, path, "has not been read in this session. Read it.")
		}
		kept, ok := w.Seen().Bytes(last)
		if !ok || s.Stat.Size > seen.Limit {
			return refusal.At(gate.TooLarge, path, "is too large, or was read too long ago, to compare. Read it again.")
		}
		before = kept
		now, err = seen.Read(s.FD)
		if err == nil && observe && c.Hooked == nil && api.IsText(kept) && api.IsText(now) && s.Hash() && s.Unchanged() && r.ObserveForAll(s) {
			w.Seen().KeepBytes(s, now)
			r.Observed(s)
		}
		return err
	})
	return before, now, refusal.Coded(path, err)
}

// Why says what a write to path would meet, and changes nothing.
func (sv *Service) Why(c Caller, path string) (api.Why, error) {
	actual := sv
	sv, path = sv.at(c, path)
	r := begin(sv.w, c, workspace.FromWhy)
	var paths []string
	err := r.query(path, func(s versions.Locked) error {
		if paths = s.Paths; s.File == nil {
			return r.Contain(paths)
		}
		s.Verify()
		return r.MayWrite(s)
	})
	if missing, ok := errors.AsType[tree.Absent](err); ok {
		paths = []string{missing.Path}
		err = r.MayCreate(missing.Path, "", nil)
	}
	refused, held := r.Refusal(), ""
	if sealed, ok := errors.AsType[*protect.Holdable](err); ok {
		held, err = "held until the user applies it: "+sealed.Rule, nil
	} else if sv != actual {
		held = "held until the user applies it, as an earlier change is"
	}
	if paths == nil || err != nil && refused == nil {
		return api.Why{}, refusal.Coded(path, err)
	}
	class := r.class(paths)
	why := api.Why{Path: api.Path(paths[0]), Session: c.Session.Name, Class: class.Class, Rule: class.Rule, Allowed: err == nil}
	if refused != nil {
		why.Code, why.Message = refused.Code, refused.Message
	} else if held != "" {
		why.Held, why.Message = true, held
	}
	return why, nil
}

// Versions describes every file that a session has observed.
func (sv *Service) Versions() []api.File {
	sessions := sv.w.SessionTable().Sessions()
	paths := map[string]struct{}{}
	for _, s := range sessions {
		for _, path := range s.Paths() {
			paths[path] = struct{}{}
		}
	}
	c := sv.w.Identify(0)
	defer c.Done()
	files, survey := []api.File{}, c.Rights.Classifier.Survey()
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		r := begin(sv.w, c, workspace.FromSocket)
		r.survey = survey
		// Walking the path costs as much again, and only finds links.
		walks, found := false, len(files)
		add := func(s versions.Locked) error { //nolint:unparam // It is a step.
			if s.File != nil && (walks || s.Stat.Nlink == 1) {
				files = append(files, r.describe(s, sessions))
			}
			return nil
		}
		// What has been deleted since has no version.
		if _ = sv.w.Files().WithFileAt(path, nil, add); len(files) == found {
			walks = true
			_ = r.atPath(path, add)
		}
	}
	return files
}

// class returns the strictest class among a file's names.
func (r request) class(paths []string) classify.Result {
	classifier := cmp.Or(r.survey, r.Rights.Classifier)
	strictest := classifier.File(paths[0])
	for _, path := range paths[1:] {
		if result := classifier.File(path); result.Class == gate.Guarded || strictest.Class == gate.Scratch {
			strictest = result
		}
	}
	return strictest
}

func (r request) describe(s versions.Locked, sessions []*session.Session) api.File {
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
