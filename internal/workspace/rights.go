package workspace

import (
	"errors"
	"path"
	"strings"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/internal/classify"
	"guardfs/internal/protect"
	"guardfs/internal/session"
	"guardfs/internal/tree"
)

// obeyedLife is how long it may take until a hooks directory or a symlink that
// was set up outside is protected too.
const obeyedLife = time.Second

// equip gives new rights what needs the real directory.
func (w *Workspace) equip(rights *session.Rights) {
	rights.Classifier = classify.New(w.root, w.repos, rights.Policy.Gate)
	w.hidden.learn(rights)
}

// changing returns a request that changes something, by path.
func (w *Workspace) changing(c Caller) request {
	r := w.byPath(c)
	if rules := c.Rights.Protection(); r.protects() && time.Since(rules.Found) > obeyedLife {
		fresh := *rules
		fresh.Repository = w.obeyed(c.Rights.Policy.Protect.Paths)
		c.Rights.SetProtection(&fresh)
	}
	return r
}

// obeyed finds the paths that the workspace's repository and its protected
// symlinks lead to. The caller holds no lock.
func (w *Workspace) obeyed(patterns []string) (found protect.Repository) {
	found.Found = time.Now()
	w.tree.Steady()
	defer w.tree.Release()
	follow := func(start string, always bool) (target string) {
		walk := walker{w: w}
		defer walk.close()
		entry, err := walk.resolve(start)
		if missing, ok := errors.AsType[absent](err); ok {
			target = missing.path
		} else if err == nil {
			target = entry.Path()
		}
		found.Obeyed = append(found.Obeyed, walk.links...)
		if target != "" && target != "." && (always || len(walk.links) > 0) {
			found.Obeyed = append(found.Obeyed, target)
		}
		return target
	}
	for _, pattern := range patterns {
		follow(strings.TrimLeft(strings.TrimPrefix(pattern, "**"), "/"), false)
	}
	repo := w.repos.Find("x")
	if repo == nil {
		return found
	}
	_, found.CommonDir = repo.Dirs()
	hooks, includes := repo.Obeyed()
	follow(path.Join(found.CommonDir, "config"), false)
	for _, file := range includes {
		follow(file, true)
	}
	for i, dir := range hooks {
		if path.Base(dir) == "_" {
			dir = path.Dir(dir) // husky's hooks there run the scripts above
		}
		if dir = follow(dir, i > 0 && dir != hooks[0]); dir != "" {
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
