package workspace

import (
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/internal/disk/tree"
	"guardfs/internal/gitrepo"
	"guardfs/internal/rules/classify"
	"guardfs/internal/rules/protect"
	"guardfs/internal/session"
)

// repositoryLife is how long it may take until a hooks directory or a symlink that
// was set up outside is protected too.
const repositoryLife = time.Second

// equip gives new rights what needs the real directory.
func (w *Workspace) equip(rights *session.Rights) {
	rights.Classifier = classify.New(w.root, w.repos, rights.Policy.Gate)
	w.hidden.learn(rights)
}

// changing returns a request that changes something, by path.
func (w *Workspace) changing(c Caller) request {
	r := w.byPath(c)
	if rules := c.Rights.Protection(); r.protects() && time.Since(rules.Found) > repositoryLife {
		fresh := *rules
		fresh.Repository = w.gitReferencedPaths(c.Rights.Policy.Protect.Paths)
		c.Rights.SetProtection(&fresh)
	}
	return r
}

// gitReferencedPaths finds the paths that the workspace's repository and its protected
// symlinks lead to. The caller holds no lock.
func (w *Workspace) gitReferencedPaths(patterns []string) (found protect.Repository) {
	found.Found = time.Now()
	if m := w.mount.Load(); m != nil {
		found.Mountpoint = m.Point
	}
	w.tree.RLockPaths()
	defer w.tree.RUnlockPaths()
	follow := func(start string, always bool) (target string) {
		walk := walker{w: w}
		defer walk.close()
		entry, err := walk.resolve(start)
		if missing, ok := errors.AsType[absent](err); ok {
			target = missing.path
		} else if err == nil {
			target = entry.Path()
		}
		found.GitReferencedPaths = append(found.GitReferencedPaths, walk.links...)
		if target != "" && target != "." && (always || len(walk.links) > 0) {
			found.GitReferencedPaths = append(found.GitReferencedPaths, target)
		}
		return target
	}
	for _, pattern := range patterns {
		follow(strings.TrimLeft(strings.TrimPrefix(pattern, "**"), "/"), false)
	}
	ownHooks := path.Join(w.dir, ".git/hooks")
	hooks, includes := w.ownSettings()
	hooks = append(hooks, ownHooks)
	if repo := w.repos.Find("x"); repo != nil {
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
			_ = tree.Walk(w.root, dir, func(hook string, entry fuse.DirEntry) bool {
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
func (w *Workspace) ownSettings() (hooks, includes []string) {
	config, _ := w.readSmall(".git/config") // there may be none
	from := func(dir, target string) string {
		if path.IsAbs(target) {
			return target
		}
		return path.Join(w.dir, dir, target)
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
