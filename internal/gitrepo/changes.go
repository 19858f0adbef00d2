package gitrepo

import (
	"path"
	"path/filepath"
	"slices"
	"sort"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
)

// maxDepth bounds the nesting of directories.
const maxDepth = 512

// Top returns the work tree's real path.
func (r *Repo) Top() string { return r.top }

// Name returns what the repository calls a path of the workspace.
func (r *Repo) Name(path string) string { return r.name(path) }

// path is the reverse of name. It is false for a file outside the workspace.
func (r *Repo) path(name string) (string, bool) {
	full := child(r.top, name)
	if !filepath.IsLocal(name) || !containment.Within(r.disk.workspace, full) {
		return "", false
	}
	return relative(r.disk.workspace, full), true
}

// Staged returns the paths at which the index differs from HEAD.
func (r *Repo) Staged() (paths []string) {
	index := r.index()
	if index.own == nil {
		return nil
	}
	var compare func(dir string, id objectID, entries []entry, depth int)
	differs := func(name string) {
		if path, ok := r.path(name); ok {
			paths = append(paths, path)
		}
	}
	compare = func(dir string, id objectID, entries []entry, depth int) {
		if id != "" && index.own.trees[dir] == id || depth > maxDepth || len(entries) > 0 && entries[0].name == dir {
			return // the last is a directory that a sparse checkout leaves out
		}
		committed, met := r.tree(id), map[string]bool{}
		for len(entries) > 0 {
			e := entries[0]
			name, _, isDir := strings.Cut(e.name[len(dir):], "/")
			was, count := committed[name], 1
			if met[name] = met[name] || isDir == (was.Mode == dirMode); isDir {
				below := dir + name + "/"
				count = sort.Search(len(entries), func(i int) bool { return !strings.HasPrefix(entries[i].name, below) })
				compare(below, was.subtree(), entries[:count], depth+1)
			} else if e.stages() && e.blob(r.hash) != was {
				differs(e.name)
			}
			if entries = entries[max(count, 1):]; len(entries) > 0 && !strings.HasPrefix(entries[0].name, dir) {
				return // it is out of order
			}
		}
		for name, was := range committed {
			if !met[name] && was.Mode == dirMode {
				compare(dir+name+"/", was.id, nil, depth+1)
			} else if !met[name] {
				differs(dir + name)
			}
		}
	}
	compare("", r.headTree(), index.entries(), 0)
	return paths
}

func (b Blob) subtree() objectID {
	if b.Mode != dirMode {
		return ""
	}
	return b.id
}

// At returns the repository as it would be with HEAD at a commit.
func (r *Repo) At(c Commit) *Repo {
	if r == nil {
		return nil
	}
	at := *r
	at.root = new(r.commit(parseID(string(c))).tree)
	return &at
}

// WithIndex returns the repository as it is with another index in its directory.
func (r *Repo) WithIndex(name string) *Repo {
	with := *r
	with.staged, with.indexName = nil, name
	return &with
}

// Submodules returns the repositories that are checked out at wanted names.
func (r *Repo) Submodules(wanted func(name string) bool) (repos []*Repo) {
	for _, e := range r.index().entries() {
		if _, inside := r.path(e.name); e.mode() == gitlinkMode && wanted(e.name) && inside && e.name == path.Clean(e.name) {
			if sub := r.repoAt(child(r.top, e.name)); sub != nil && len(sub.top) > len(r.top) {
				repos = append(repos, sub)
			}
		}
	}
	return repos
}

// Touched returns the tracked paths with a wanted name whose files may differ from the index.
func (r *Repo) Touched(wanted func(name string) bool) (paths []string) {
	index, dir, fd := r.index(), "", -1
	defer func() { unix.Close(fd) }()
	for _, e := range index.entries() {
		if e.unwatched() || !wanted(e.name) {
			continue
		}
		file, ok := r.path(e.name)
		if !ok {
			continue
		}
		if path.Dir(file) != dir {
			unix.Close(fd)
			dir = path.Dir(file)
			if fd, ok = openDir(r.disk.root, dir); !ok {
				fd = -1
			}
		}
		var st unix.Stat_t
		if unix.Fstatat(fd, path.Base(file), &st, unix.AT_SYMLINK_NOFOLLOW) != nil ||
			!index.vouchesFor(e, filestate.State{ID: filestate.IDOf(&st), Stamp: filestate.StampOf(&st)}) {
			paths = append(paths, file)
		}
	}
	return slices.Compact(paths)
}

func openDir(root *containment.Root, dir string) (int, bool) {
	fd, err := root.Open(dir, unix.O_PATH|unix.O_DIRECTORY)
	return fd, err == nil
}

// HonoursModes reports whether git records a file's executable bit.
func (r *Repo) HonoursModes() bool {
	return r == nil || !isFalse(last(r.options, fileMode))
}

// InWorkspace returns the highest directory of the work tree that is in the workspace.
func (r *Repo) InWorkspace() string {
	if containment.Within(r.disk.workspace, r.top) {
		return relative(r.disk.workspace, r.top)
	}
	return "."
}

// Outside reports whether the repository's own files lie outside the workspace.
func (r *Repo) Outside() bool { return !containment.Within(r.disk.workspace, r.gitDir) }

// TracksAny reports whether the index has a wanted name.
func (r *Repo) TracksAny(wanted func(name string) bool) bool {
	return slices.ContainsFunc(r.index().entries(), func(e entry) bool { return wanted(e.name) })
}
