package confine

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"guardfs/containment"
	"guardfs/containment/filterfs"
	"guardfs/containment/sandbox"
	"guardfs/internal/gitrepo"
)

const maxGitFile = 1 << 20

// repository is a git directory, and the one it shares with other worktrees.
type repository struct {
	own, common string
	top         string // the work tree
}

// outsideRepository finds the workspace's repository, if its git directory is
// outside the workspace and names the work tree as its own.
func outsideRepository(workspace string) (repository, bool) {
	for top := workspace; ; top = filepath.Dir(top) {
		// A home that holds dotfiles in git is not the project's repository.
		if top == "/" || top != workspace && holdsHome(top) {
			return repository{}, false
		}
		dotGit := filepath.Join(top, ".git")
		info, err := os.Lstat(dotGit)
		if err != nil {
			continue
		}
		repo := repository{own: dotGit, common: dotGit}
		if !info.IsDir() {
			repo = follow(dotGit)
		}
		repo.top = top
		return repo, repo.own != "" && !containment.Within(workspace, repo.common) && isGitDir(repo.common) && owned(repo.common)
	}
}

// Enclosed reports whether git finds the workspace's repository only by looking
// above it, which it does not do across a mount unless told to.
func Enclosed(workspace string) bool {
	for dir := workspace; dir != "/"; dir = filepath.Dir(dir) {
		if exists(dir + "/.git") {
			return dir != workspace
		}
	}
	return false
}

func holdsHome(dir string) bool {
	home, _ := filepath.EvalSymlinks(os.Getenv("HOME"))
	return containment.Within(dir, home)
}

// follow reads a .git file. Anyone can write one, so the directory that it
// names must point back: a worktree's by gitdir, a submodule's by core.worktree.
func follow(dotGit string) repository {
	target, ok := strings.CutPrefix(readLine(dotGit), "gitdir: ")
	own := resolve(filepath.Dir(dotGit), target)
	if !ok || own == "" {
		return repository{}
	}
	if common := resolve(own, readLine(own+"/commondir")); common != "" {
		back := readLine(own + "/gitdir")
		if filepath.Dir(own) == common+"/worktrees" && filepath.Base(back) == ".git" && resolve(own, filepath.Dir(back)) == filepath.Dir(dotGit) {
			return repository{own: own, common: common}
		}
	} else if resolve(own, setting(own, "core", "worktree")) == filepath.Dir(dotGit) {
		return repository{own: own, common: own}
	}
	return repository{}
}

// grant opens what git writes, but for what it would obey.
func (r repository) grant(s *sandbox.Spec) {
	top := sharedState
	if r.own == r.common {
		top = wholeState
	}
	if s.Git.Filtered == nil {
		s.Git.Filtered = map[string]filterfs.Rules{}
	}
	// The run's own workspace comes first, and another may share its repository.
	if !slices.Contains(s.Git.Paths, r.common) {
		s.Git.Paths = append(s.Git.Paths, r.common)
		s.Git.Writable = append(s.Git.Writable, under(r.common, "objects", "refs", "logs", "reftable", "rr-cache", "lfs")...)
		s.Git.Filtered[r.common], s.Git.Filtered[r.common+"/objects/info"] = top, objectIndexes
	}
	if r.own == r.common {
		return
	}
	s.Git.Writable = append(s.Git.Writable, r.own)
	s.ReadOnly = append(s.ReadOnly, existing(under(r.own, "commondir", "gitdir", "modules"))...)
	// git would obey a submodule's settings there. The placeholder makes
	// `git worktree remove` ask for --force, so only submodules earn one.
	if exists(r.top + "/.gitmodules") {
		s.ReadOnly = append(s.ReadOnly, r.own+"/modules/")
	}
	// git reads this file only with the extension, and an empty one says nothing.
	if config := r.own + "/config.worktree"; exists(config) || setting(r.common, "extensions", "worktreeconfig") != "" {
		s.ReadOnly = append(s.ReadOnly, config)
	}
}

// gitSeals returns what git would obey in a repository at root, bare or not.
func gitSeals(root string) []string {
	dir := root
	if info, err := os.Stat(root + "/.git"); err == nil && !info.IsDir() {
		return under(root, ".git")
	} else if err == nil {
		dir = root + "/.git"
	}
	if !isGitDir(dir) {
		return nil
	}
	seals := under(dir, "hooks", "config", "config.worktree", "commondir", "modules")
	worktrees, _ := os.ReadDir(dir + "/worktrees")
	for _, entry := range worktrees {
		seals = append(seals, under(dir+"/worktrees/"+entry.Name(), "commondir", "gitdir", "config.worktree")...)
	}
	return existing(seals)
}

func isGitDir(dir string) bool { return exists(dir+"/HEAD") && exists(dir+"/objects/") }

// owned is git's own test of whether to trust a repository.
func owned(path string) bool {
	var st syscall.Stat_t
	return syscall.Stat(path, &st) == nil && int(st.Uid) == os.Geteuid()
}

func under(dir string, names ...string) (paths []string) {
	for _, name := range names {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}

// resolve returns the real path that a file in dir means by path, or "".
func resolve(dir, path string) string {
	if path != "" && !filepath.IsAbs(path) {
		path = dir + "/" + path
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil && path != "" {
		return resolved
	}
	return ""
}

// setting returns the last value of a key, and "true" for one that has none.
func setting(gitDir, section, name string) string {
	for _, s := range slices.Backward(gitrepo.Settings(read(gitDir + "/config"))) {
		if strings.EqualFold(s.Section, section) && s.Subsection == "" && strings.EqualFold(s.Name, name) {
			if s.Value == "" {
				return "true"
			}
			return s.Value
		}
	}
	return ""
}

func readLine(path string) string { return strings.TrimRight(string(read(path)), "\r\n") }

// read returns nothing for a symlink or anything else but a regular file.
func read(path string) []byte {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	text, _ := io.ReadAll(io.LimitReader(file, maxGitFile))
	return text
}
