package actors

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"time"

	"guardfs/internal/api"
)

// write is an acknowledged write.
type write struct {
	author string
	// path and seen say where and when its token was last known to be in the tree.
	path string
	seen time.Time
	// underEditor is set if the editor wrote over it or removed it.
	underEditor bool
}

// sight notes where each write is now.
func (r *round) sight(when time.Time) {
	for file, n := range r.now {
		for tok := range n.Tokens {
			if w := r.writes[tok]; w != nil {
				w.path, w.seen = file, when
			}
		}
	}
}

// excuse forgets the editor's own saves among tokens that it destroyed.
func (r *round) excuse(destroyed set[token]) {
	for tok := range destroyed {
		if w := r.writes[tok]; w != nil && w.author == editorName {
			delete(r.writes, tok)
		} else if w != nil {
			w.underEditor = true
		}
	}
}

// audit restores versions until it has seen every write that the tree lacks.
func (r *round) audit() {
	present := r.now.tokens()
	maps.DeleteFunc(r.writes, func(tok token, _ *write) bool { return present[tok] })
	if len(r.writes) == 0 {
		return
	}
	r.tell("The audit begins.")
	untried := slices.DeleteFunc(versions(r.log()), func(e api.LogEntry) bool { return e.Type != api.Regular })
	for len(r.writes) > 0 && len(untried) > 0 && r.sound() {
		// The version that has the latest write often has earlier ones too.
		latest := slices.MaxFunc(slices.Collect(maps.Values(r.writes)), func(a, b *write) int { return a.seen.Compare(b.seen) })
		e := slices.MinFunc(untried, func(a, b api.LogEntry) int { return cmp.Compare(latest.distance(a), latest.distance(b)) })
		untried = slices.DeleteFunc(untried, func(other api.LogEntry) bool { return other == e })
		for tok := range r.recover(e) {
			if r.writes[tok] != nil {
				r.covered.Add(writeRestored)
				delete(r.writes, tok)
			}
		}
	}
	if !r.sound() {
		return
	}
	r.snapshot()
	for _, tok := range slices.Sorted(maps.Keys(r.writes)) {
		w, kind := r.writes[tok], "write lost"
		if w.author == editorName {
			kind = "save lost"
		} else if w.underEditor {
			kind = "write lost under the editor"
		}
		r.fail(kind, "%s of %s, last seen in %s, is in no file and no version", tok, w.author, w.path)
	}
}

// distance is least for the likeliest version: the next one at the same path.
func (w *write) distance(e api.LogEntry) time.Duration {
	d := e.Time.Sub(w.seen)
	if d < 0 {
		d = 2*time.Hour - d
	}
	if string(e.Path) != w.path {
		d += time.Hour
	}
	return d
}

// recover restores a version, and returns its tokens.
func (r *round) recover(e api.LogEntry) set[token] {
	file := string(e.Path)
	r.makeRoom(file)
	if r.guardfs("restore", file, "--version", string(e.Version)).Status != 0 {
		return nil
	}
	n, err := readNode(path.Join(r.w.Workspace, file))
	if err != nil || n.Type != regular {
		r.fail("wrong version", "exit 0, but %s is %s (%v)", file, n, err)
	}
	return n.Tokens
}

// makeRoom removes a directory at a file's path, or anything else above it. A
// session does it, so that the history keeps what other versions are rebuilt from.
func (r *round) makeRoom(file string) {
	for p := file; p != r.dir; p = path.Dir(p) {
		if !r.reachable(p) || !r.w.Exists(p) {
			continue
		}
		if r.w.Stat(p).IsDir() == (p == file) {
			r.guardfs("run", "--gate", "off", "--", "rm", "-r", p).Exits(0)
		}
	}
}

// reachable reports whether only real directories lead to a path.
func (r *round) reachable(file string) bool {
	dir := path.Dir(file)
	return dir == r.dir || r.reachable(dir) && r.w.Exists(dir) && r.w.Stat(dir).IsDir()
}
