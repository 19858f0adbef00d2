package daemon

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/draft"
)

// Place is a workspace and a directory in it, by their real paths.
type Place struct {
	Workspace string
	// Dir is where a command starts, and what relative paths are relative to.
	Dir string
	// Mountpoint is the guardfs mount through which the place was named, if any.
	Mountpoint string
	// Draft is the draft that this mount shows, if any.
	Draft draft.Name
}

// Find returns the workspace named by dir or, if dir is "", the one around the
// current directory. It repairs a dead mount on the way.
func Find(dir string) (Place, error) {
	if dir == "" {
		return guess()
	}
	place, err := Resolve(dir)
	if err != nil {
		return place, err
	}
	if place.Workspace == "" {
		place.Workspace = place.Dir
	}
	// The current directory is kept if it is in the workspace.
	if cwd, err := workingDir(); err == nil {
		if here, _, err := translate(cwd); err == nil && containment.Within(place.Workspace, here.Dir) {
			place.Dir = here.Dir
		}
	}
	return place, nil
}

func guess() (Place, error) {
	place, err := Resolve(".")
	if err != nil || place.Workspace != "" {
		return place, err
	}
	tooWide := wideness()
	if tooWide(place.Dir) {
		return place, fmt.Errorf("%s is too wide to take as the workspace by guess. Change to a project's directory, or name one with -C DIR", api.Path(place.Dir))
	}
	place.Workspace = place.Dir
	for dir := place.Dir; !tooWide(dir); dir = filepath.Dir(dir) {
		if isMarked(dir) {
			place.Workspace = dir
			break
		}
	}
	return place, nil
}

// wideness returns what reports whether a directory is too wide for a guess. A home
// that holds dotfiles in git is still no project.
func wideness() func(dir string) bool {
	home, _ := filepath.EvalSymlinks(os.Getenv("HOME"))
	return func(dir string) bool { return dir == "/" || containment.Within(dir, home) }
}

func isMarked(dir string) bool {
	return isRepository(dir) || exists(filepath.Join(dir, ".guardfs.toml"))
}

// isRepository passes over an empty .git directory, such as Codex's sandbox leaves in /tmp.
func isRepository(dir string) bool {
	dotGit := filepath.Join(dir, ".git")
	entries, err := os.ReadDir(dotGit)
	return len(entries) > 0 || err != nil && exists(dotGit)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Resolve gives the real path of a directory. It sets Workspace only if the
// directory is under a guardfs mount, and repairs that mount if it is dead.
func Resolve(dir string) (Place, error) {
	if dir == "" {
		return Place{}, errors.New("a directory's name is empty. Name a directory that exists")
	}
	path, err := absolute(dir)
	if err != nil {
		return Place{}, err
	}
	place, isDead, err := translate(path)
	if isDead {
		if err = repair(place); err != nil {
			return place, err
		}
	}
	if err == nil {
		var info fs.FileInfo
		if info, err = os.Stat(place.Dir); err == nil && !info.IsDir() {
			err = unix.ENOTDIR
		}
	}
	// A mount outlives its directory, and must still be found to be unmounted.
	if err != nil && (place.Mountpoint == "" || exists(place.Workspace)) {
		return place, fmt.Errorf("cannot use %s: %w. Name a directory that exists", api.Path(dir), api.Cause(err))
	}
	return place, nil
}

// Vanished returns the place that a missing directory was.
func Vanished(dir string) (Place, bool) {
	path, err := absolute(dir)
	path = realPath(path)
	return Place{Workspace: path, Dir: path}, err == nil && !exists(path)
}

func repair(place Place) error {
	a, err := Locate(place)
	if err != nil {
		return err
	}
	return a.Repair()
}

// translate resolves the symlinks in an absolute path, and maps a path under a
// guardfs mount to the workspace's own.
func translate(path string) (place Place, isDead bool, err error) {
	place.Dir, err = filepath.EvalSymlinks(path)
	if failed, ok := errors.AsType[*fs.PathError](err); ok && severed(err) {
		// The walk ended in a dead mount. What it has not read is taken as written.
		place.Dir = pastFailure(path, failed.Path)
	} else if err != nil {
		return place, false, err
	} else if fuse, err := onFUSE(place.Dir); !fuse && !severed(err) {
		return place, false, err
	}
	m := mountOver(place.Dir)
	if m == nil {
		return place, false, err
	}
	place.Workspace, place.Mountpoint, place.Draft = m.Source, m.Mountpoint, draft.Name(containment.DraftOf(m.FSType))
	place.Dir = filepath.Join(m.Source, m.Root, strings.TrimPrefix(place.Dir, m.Mountpoint))
	return place, dead(m.Mountpoint), nil
}

// pastFailure joins reached, the real path at which a walk of path failed, and
// the part of path that the walk had yet to read.
func pastFailure(path, reached string) string {
	rest := ""
	for {
		dir, name := filepath.Split(strings.TrimRight(path, "/"))
		if _, err := filepath.EvalSymlinks(dir); !severed(err) {
			return filepath.Join(reached, rest)
		}
		path, rest = dir, filepath.Join(name, rest)
	}
}

// absolute joins path to the current directory. It does not clean the result:
// what ".." means depends on the symlinks before it.
func absolute(path string) (string, error) {
	if filepath.IsAbs(path) {
		return path, nil
	}
	cwd, err := workingDir()
	return cwd + "/" + path, err
}

// workingDir, unlike os.Getwd, works in a dead mount and in one that was removed.
func workingDir() (string, error) {
	if cwd, err := unix.Getwd(); err == nil {
		return cwd, nil
	}
	if cwd := os.Getenv("PWD"); filepath.IsAbs(cwd) {
		return cwd, nil
	}
	return "", errors.New("the current directory is gone. Change to one that exists")
}

// Relative turns a path that the user gave into one relative to the workspace.
// The path need not exist.
func (p Place) Relative(path string) (api.Path, error) {
	if path == "" {
		return "", errors.New("the path is empty. Name a file in the workspace")
	}
	full := path
	if !filepath.IsAbs(path) {
		full = p.Dir + "/" + path
	}
	// Symlinks inside the workspace are left to the daemon.
	if slices.Contains(strings.Split(full, "/"), "..") || !containment.Within(p.Workspace, filepath.Clean(full)) {
		full = realPath(full)
	}
	if full = filepath.Clean(full); !containment.Within(p.Workspace, full) {
		return "", fmt.Errorf("%s is outside the workspace %s. Name a path inside it, or another workspace with -C DIR", api.Path(path), api.Path(p.Workspace))
	}
	relative, err := filepath.Rel(p.Workspace, full)
	return api.Path(relative), err
}

// realPath translates as much of an absolute path as exists.
func realPath(path string) string {
	rest := ""
	for path != "" {
		if place, _, err := translate(path); err == nil {
			return filepath.Join(place.Dir, rest)
		}
		dir, name := filepath.Split(strings.TrimRight(path, "/"))
		path, rest = dir, filepath.Join(name, rest)
	}
	return "/" + rest
}
