package actors

import (
	"slices"
	"strings"
	"time"

	"guardfs/internal/api"
)

// outside is the log's session for a change that guardfs did not make.
const outside = "outside"

// versions returns the entries that restore can bring back.
func versions(log []api.LogEntry) []api.LogEntry {
	return slices.DeleteFunc(slices.Clone(log), func(e api.LogEntry) bool { return e.Version == "" })
}

// chooseVersion leaves out temporary files, which no snapshot has.
func (r *round) chooseVersion() (e api.LogEntry, found bool) {
	known := slices.DeleteFunc(versions(r.log()), func(e api.LogEntry) bool {
		return !slices.ContainsFunc(r.steps, func(s *step) bool { return s.after[string(e.Path)].Type != absent })
	})
	return pick(r.chooser, known), len(known) > 0
}

// restore takes a turn with a restore of a version, or of a path's latest.
func (r *round) restore() {
	e, found := r.chooseVersion()
	if !found {
		return
	}
	path, wanted := string(e.Path), []api.LogEntry{e}
	args := []string{"restore", path}
	if r.percent(60) {
		args = append(args, "--version", string(e.Version))
	}
	s, res := r.command(args...)
	if res.Status != 0 {
		return
	}
	if len(args) == 2 {
		wanted = latestVersions(r.log(), path, s)
	}
	if slices.ContainsFunc(wanted, func(e api.LogEntry) bool { return e.Type == api.Directory || string(e.Path) != path }) {
		r.checkDirectoryRestore(s, path)
		return
	}
	r.covered.Add(restoreDone)
	if !slices.ContainsFunc(wanted, func(e api.LogEntry) bool { return r.isVersion(e, s.after[path]) }) {
		r.fail("wrong version", "%s is %s, which is not version %s", path, s.after[path], wanted[0].Version)
	}
}

// latestVersions returns what a restore without --version may have chosen: the
// last change through guardfs at or below the path, or a later one outside.
func latestVersions(log []api.LogEntry, path string, restore *step) (latest []api.LogEntry) {
	for _, e := range versions(log) {
		switch {
		case string(e.Path) != path && (e.Action != api.Delete || !within(path, string(e.Path))):
		case e.Session == outside:
			latest = append(latest, e)
		case e.Time.Before(restore.start):
			latest = []api.LogEntry{e}
		}
	}
	return latest
}

func (r *round) checkDirectoryRestore(s *step, dir string) {
	if s.after[dir].Type == absent {
		r.fail("wrong version", "%s is not back", dir)
	}
	for path, was := range s.before {
		// Below it, only a session's file that was overwritten outside may change.
		overwritten := strings.HasPrefix(path, dir+"/") && slices.ContainsFunc(r.log(), func(e api.LogEntry) bool {
			return e.Session == outside && string(e.Path) == path
		})
		if path != dir && !overwritten && !was.looksLike(s.after[path]) {
			r.fail("wrong version", "the restore of a directory changed %s from %s to %s", path, was, s.after[path])
		}
	}
}

// isVersion reports whether n has the content that an entry's change replaced.
// An undo may first move a file, or write it under another name, and an outside
// change is noticed late. Theirs is known only to be the content of some file.
func (r *round) isVersion(e api.LogEntry, n node) bool {
	hasIt := func(t tree) bool { return len(t.where(func(m node) bool { return m.content == n.content })) > 0 }
	latest := e.Time
	if e.Session == outside {
		latest = latest.Add(20 * time.Millisecond) // its time is the file's, which lags by up to a clock tick
	}
	for _, s := range r.steps {
		switch {
		case s.start.After(latest):
			return false
		case e.Session == outside:
			if hasIt(s.before) || hasIt(s.after) {
				return true
			}
		case s.end.Before(e.Time):
		case s.undoes != "":
			return hasIt(s.before) || hasIt(s.after)
		default:
			return s.before[string(e.Path)].content == n.content
		}
	}
	return false
}
