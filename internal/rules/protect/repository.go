package protect

import (
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/gitrepo"
)

// repositoryLife is how long it may take until a hooks directory or a symlink that
// was set up outside is protected too.
const repositoryLife = time.Second

// Workspace is where the rules look for what the repository adds.
type Workspace struct {
	Root  *containment.Root
	Tree  *tree.Tree
	Repos *gitrepo.Repos
	// Mountpoint is another name of the workspace, or "".
	Mountpoint string
}

// Outdated reports whether it is time to call Refreshed.
func (r *Rules) Outdated() bool { return time.Since(r.Found) > repositoryLife }

// Refreshed returns the rules with a new reading of the repository. The caller
// holds no lock.
func (r *Rules) Refreshed(w Workspace) *Rules {
	fresh := *r
	fresh.Repository = r.gitReferencedPaths(w)
	return &fresh
}

// gitReferencedPaths finds the paths that the workspace's repository and its protected
// symlinks lead to.
func (r *Rules) gitReferencedPaths(w Workspace) (found Repository) {
	found.Found, found.Mountpoint = time.Now(), w.Mountpoint
	w.Tree.RLockPaths()
	defer w.Tree.RUnlockPaths()
	follow := func(start string, always bool) (target string) {
		walk := w.Tree.Walker()
		defer walk.Close()
		entry, err := walk.Resolve(start)
		if missing, ok := errors.AsType[tree.Absent](err); ok {
			target = missing.Path
		} else if err == nil {
			target = entry.Path()
		}
		found.GitReferencedPaths = append(found.GitReferencedPaths, walk.Links...)
		if target != "" && target != "." && (always || len(walk.Links) > 0) {
			found.GitReferencedPaths = append(found.GitReferencedPaths, target)
		}
		return target
	}
	for _, pattern := range r.paths {
		follow(strings.TrimLeft(strings.TrimPrefix(pattern, "**"), "/"), false)
	}
	ownHooks := path.Join(r.workspace, ".git/hooks")
	hooks, includes := r.ownSettings(w.Root)
	hooks = append(hooks, ownHooks)
	if repo := w.Repos.Find("x"); repo != nil {
		_, found.CommonDir = repo.Dirs()
		moreHooks, moreIncludes := repo.ReferencedPaths()
		hooks, includes = append(hooks, moreHooks...), append(includes, moreIncludes...)
		follow(path.Join(found.CommonDir, "config"), false)
	}
	for _, file := range includes {
		follow(file, true)
	}
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(hooks))) {
		if path.Base(dir) == "_" {
			dir = path.Dir(dir) // husky's hooks there run the scripts above
		}
		if dir = follow(dir, dir != path.Join(found.CommonDir, "hooks") && dir != ownHooks); dir != "" {
			var links []string
			_ = tree.Walk(w.Root, dir, func(hook string, entry fuse.DirEntry) bool {
				if entry.Mode == unix.S_IFLNK {
					links = append(links, hook)
				}
				return false
			})
			for _, link := range links {
				follow(link, false)
			}
		}
	}
	return found
}

// ownSettings returns the absolute paths that .git/config itself names. They
// count even while a session has spoiled HEAD, so that no repository is found.
func (r *Rules) ownSettings(root *containment.Root) (hooks, includes []string) {
	config, _ := filestate.ReadPath(root, ".git/config", MaxContent+1) // there may be none
	from := func(dir, target string) string {
		if path.IsAbs(target) {
			return target
		}
		return path.Join(r.workspace, dir, target)
	}
	for _, s := range gitrepo.Settings(config) {
		switch strings.ToLower(s.Section + "." + s.Name) {
		case "core.hookspath":
			hooks = append(hooks, from(".", s.Value))
		case "include.path", "includeif.path":
			includes = append(includes, from(".git", s.Value))
		}
	}
	return hooks, includes
}
