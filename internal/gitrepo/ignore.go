package gitrepo

import (
	"bytes"
	"crypto/sha256"
	"strings"

	"github.com/git-pkgs/gitignore"

	"guardfs/containment"
)

// Limits on all the ignore files that bear on one path.
const (
	maxIgnoreBytes = mib
	maxIgnoreLines = 50_000
)

type ignoreFile struct {
	text   []byte
	lines  int
	digest [sha256.Size]byte
}

func parseIgnore(data []byte) (ignoreFile, int) {
	return ignoreFile{data, bytes.Count(data, []byte("\n")), sha256.Sum256(data)}, len(data)
}

// An ignoreSource is an ignore file and the directory that it governs.
type ignoreSource struct {
	ignoreFile
	dir string
}

// Ignored reports whether git's patterns ignore the file at path, tracked or
// not, and which pattern does.
func (r *Repo) Ignored(path string) (pattern string, ignored bool) { return r.ignoredBy(path, "") }

// IgnoresDir is Ignored for a directory.
func (r *Repo) IgnoresDir(path string) bool {
	_, ignored := r.ignoredBy(path, "/")
	return ignored
}

func (r *Repo) ignoredBy(path, slash string) (pattern string, ignored bool) {
	if r == nil {
		return "", false
	}
	name := r.name(path)
	if dir := parent("/" + name); dir != r.ignoringIn {
		sources, ok := r.ignoreSources(name)
		if !ok {
			return "", false
		}
		r.ignoring, r.ignoringIn = r.matcher(sources), dir
	}
	matcher := r.ignoring
	// A repository that ignores the whole workspace, as one for dotfiles in
	// $HOME does, says nothing about which of its files matter.
	if !containment.Within(r.disk.workspace, r.top) && matcher.MatchPath(relative(r.top, r.disk.workspace), true) {
		return "", false
	}
	if result := matcher.MatchDetail(name + slash); result.Ignored {
		return result.Pattern, true
	}
	return "", false
}

// ignoreSources returns the files that bear on name, the weakest first. It
// fails past the limit, since a file left out could hold a negation.
func (r *Repo) ignoreSources(name string) (sources []ignoreSource, ok bool) {
	total, lines := int64(0), 0
	add := func(open func(string) (node, error), path, dir string) {
		n, err := open(path)
		if err != nil {
			return
		}
		defer n.close()
		if total += n.stat.Size; total <= maxIgnoreBytes {
			file := r.ignores.of(&n, "", parseIgnore)
			sources, lines = append(sources, ignoreSource{file, dir}), lines+file.lines
		}
	}
	if global := r.globalIgnore(); global != "" {
		add(r.disk.follow, global, "")
	}
	add(r.disk.follow, child(r.commonDir, "info/exclude"), "")
	// git does not follow a .gitignore that is a symlink.
	add(r.disk.lookup, child(r.top, ".gitignore"), "")
	for i := range len(name) {
		if name[i] == '/' {
			add(r.disk.lookup, child(r.top, name[:i]+"/.gitignore"), name[:i])
		}
	}
	return sources, total <= maxIgnoreBytes && lines <= maxIgnoreLines
}

// matcher is cached by the content of its sources.
func (r *Repo) matcher(sources []ignoreSource) *gitignore.Matcher {
	var key strings.Builder
	for _, source := range sources {
		key.Write(source.digest[:])
		key.WriteString(source.dir)
		key.WriteByte(0)
	}
	if matcher, ok := r.matchers.get(key.String()); ok {
		return matcher
	}
	matcher, cost := gitignore.New(""), 0 // with no root it reads and runs nothing
	for _, source := range sources {
		matcher.AddPatterns(source.text, source.dir)
		cost += 16*len(source.text) + 256*source.lines
	}
	r.matchers.put(key.String(), matcher, cost)
	return matcher
}
