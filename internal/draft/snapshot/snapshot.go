package snapshot

import (
	"errors"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/replace"
	"guardfs/internal/gitrepo"
	"guardfs/internal/rules/classify"
)

// Source is the real directory.
type Source struct {
	Dir     string
	Root    *containment.Root
	Repos   *gitrepo.Repos
	Classes *classify.Classifier
}

// ErrMoved means that git moved a HEAD meanwhile, so that the files may belong to two commits.
var ErrMoved = errors.New("git keeps switching or committing in the real directory. Wait until it is calm, then retry")

type pair struct{ original, duplicate filestate.State }

// Take copies the sources into an empty directory, and returns the repositories among them,
// each before those inside it. In memory it leaves out a large repository's objects, if they can show through.
func Take(from Source, to *containment.Root, inMemory bool) ([]Repo, error) {
	files, err := Files(to)
	if err != nil {
		return nil, err
	}
	defer files.Close()
	var mu sync.Mutex
	var found []*repository
	copied := map[string]pair{}
	sources := Copier{From: from.Root, To: to, Copied: func(file string, original, duplicate filestate.State) { copied[file] = pair{original, duplicate} }}
	top := from.repository(".")
	tracks := func(string, bool) bool { return false }
	if top != nil {
		top.real.Tracked(".gitignore") // this reads the index, which all can then share
		tracks = func(file string, isDir bool) bool {
			return isDir && top.real.TracksBelow(file) || top.real.Tracked(file)
		}
	}
	sources.Choose = func() func(string, uint32) Way {
		classes := from.Classes.Survey()
		return func(file string, kind uint32) Way {
			if name := path.Base(file); name == ".git" {
				if repo := from.repository(path.Dir(file)); repo != nil {
					mu.Lock()
					defer mu.Unlock()
					found = append(found, repo)
					return Skip
				}
			} else if strings.HasPrefix(name, replace.TempPrefix) {
				return Skip
			}
			if isDir := kind == unix.S_IFDIR; tracks(file, isDir) || classes.IsSource(file, isDir) {
				return Copy
			}
			return Skip
		}
	}
	if err := sources.Tree(); err != nil {
		return nil, err
	}
	slices.SortFunc(found, func(a, b *repository) int { return len(a.real.Top()) - len(b.real.Top()) })
	var repos []Repo
	for i, repo := range found {
		if repo.Top == "." && top != nil {
			repo.head = top.head // from before the first file
		}
		repo.place(found[:i])
		if err := repo.copy(from, files, inMemory, copied); err != nil {
			return nil, err
		}
		repos = append(repos, repo.Repo)
	}
	return repos, nil
}

// Files opens a directory of guardfs's own for the calls of package os.
func Files(root *containment.Root) (*os.Root, error) {
	fd, err := root.Open(".", unix.O_PATH)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	return os.OpenRoot(containment.ProcPath(fd))
}

// Below opens a directory below a root as a root.
func Below(root *containment.Root, dir string) (*containment.Root, error) {
	fd, err := root.Open(dir, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	return containment.RootAt(fd), nil
}

// Into copies from a directory to a path below another, which it makes.
func Into(to *os.Root, dir string, from *containment.Root, choose func() func(string, uint32) Way) error {
	if err := to.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	made, err := to.Open(dir)
	if err != nil {
		return err
	}
	defer made.Close()
	return (&Copier{From: from, To: containment.RootAt(int(made.Fd())), Choose: choose}).Tree()
}
