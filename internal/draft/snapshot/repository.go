package snapshot

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/gitrepo"
)

// Repo is where a repository is in the copy.
type Repo struct {
	Top    api.Path `json:"top"`
	GitDir api.Path `json:"git_dir"`
}

// Stores are the directories in a git directory whose files never change.
var Stores = []string{"objects", "lfs/objects"}

// shared are the names that a linked worktree takes from the common directory.
var shared = []string{"config", "description", "hooks", "info", "logs", "packed-refs", "refs", "remotes", "rr-cache", "shallow"}

// apart are those that are not copied with the rest.
var apart = []string{"commondir", "gitdir", "index", "lfs", "locked", "modules", "objects", "worktrees"}

// lockPatience is how long a git may take between moving its branch and its index.
const lockPatience = 2 * time.Second

type repository struct {
	Repo
	real *gitrepo.Repo
	head string
}

func headOf(repo *gitrepo.Repo) string {
	branch, at := repo.Head()
	return branch + " " + string(at)
}

// repository returns the one whose top is dir, if it can stand alone.
func (s Source) repository(dir string) *repository {
	repo := s.Repos.WithTop(dir)
	if repo == nil {
		return nil
	} else if own, common := repo.Dirs(); own != common && repo.HasReftable() { // its refs are in two stacks
		return nil
	}
	return &repository{Repo{Top: api.Path(dir)}, repo, headOf(repo)}
}

// place keeps a submodule's git directory in that of the repository around it.
func (r *repository) place(outer []*repository) {
	own, _ := r.real.Dirs()
	r.GitDir = api.Path(path.Join(string(r.Top), ".git"))
	for _, around := range outer {
		if theirs, _ := around.real.Dirs(); containment.Within(theirs+"/modules", own) {
			r.GitDir = around.GitDir + api.Path(own[len(theirs):])
		}
	}
}

func (r *repository) copy(from Source, to *os.Root, inMemory bool, copied map[string]pair) error {
	ownPath, commonPath := r.real.Dirs()
	own, err := from.Repos.OpenDir(ownPath)
	if err != nil {
		return err
	}
	defer own.Close()
	common, err := from.Repos.OpenDir(commonPath)
	if err != nil {
		return err
	}
	defer common.Close()
	dir := string(r.GitDir)
	for start := time.Now(); isBusy(own) && time.Since(start) < lockPatience; {
		time.Sleep(10 * time.Millisecond)
	}
	err = errors.Join(
		Into(to, dir, own, byTopName(func(name string) bool { return !slices.Contains(apart, name) })),
		Into(to, dir, common, byTopName(func(name string) bool { return ownPath != commonPath && slices.Contains(shared, name) })),
		r.copyIndex(own, to, copied), r.point(to))
	if err != nil {
		return err
	} else if headOf(r.real) != r.head {
		return ErrMoved
	}
	if inMemory && commonPath == path.Join(from.Dir, dir) && size(common) > maxInMemory {
		return nil
	}
	// The objects come after the refs, so that none is missing.
	for _, store := range Stores {
		if err := LinkStore(from.Repos, commonPath+"/"+store, to, dir+"/"+store); err != nil {
			return err
		}
	}
	return nil
}

// maxInMemory is the most that a repository's Stores may take to be copied into memory.
const maxInMemory = 256 << 20

func size(gitDir *containment.Root) (bytes int64) {
	for _, store := range Stores {
		_ = tree.Walk(gitDir, store, func(file string, _ fuse.DirEntry) bool { // it may have none
			state, _ := filestate.Look(gitDir, file)
			bytes += state.Size
			return bytes <= maxInMemory
		})
	}
	return bytes
}

// isBusy passes over a lock that has been left behind, or is held while a message is written.
func isBusy(gitDir *containment.Root) bool {
	lock, _ := filestate.Look(gitDir, "index.lock")
	return lock.Exists() && time.Since(time.Unix(0, lock.Mtime)) < lockPatience
}

func byTopName(wanted func(name string) bool) func() func(string, uint32) Way {
	return func() func(string, uint32) Way {
		return func(file string, _ uint32) Way {
			if top, _, _ := strings.Cut(file, "/"); !wanted(top) || strings.HasSuffix(file, ".lock") {
				return Skip
			}
			return Copy
		}
	}
}

// LinkStore gives a directory the files of one of the Stores that it lacks.
func LinkStore(repos *gitrepo.Repos, store string, to *os.Root, dir string) error {
	from, err := repos.OpenDir(store)
	if filestate.Missing(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer from.Close()
	choose := func() func(string, uint32) Way {
		return func(file string, _ uint32) Way {
			if strings.HasPrefix(file, "info/") || path.Ext(file) == ".keep" { // these do change
				return Copy
			}
			return Link
		}
	}
	// A repack meanwhile moves objects into a pack that may not have been listed.
	for before, after := (filestate.State{Mode: 1}), packs(from); err == nil && before != after; before, after = after, packs(from) {
		err = Into(to, dir, from, choose)
	}
	return err
}

func packs(store *containment.Root) filestate.State {
	state, _ := filestate.Look(store, "pack")
	return state
}

func (r *repository) copyIndex(own *containment.Root, to *os.Root, copied map[string]pair) error {
	fd, err := own.Open("index", unix.O_PATH)
	if err == unix.ENOENT {
		return nil
	} else if err != nil {
		return err
	}
	defer unix.Close(fd)
	state, err := filestate.Describe(fd)
	if err != nil {
		return err
	}
	data, err := filestate.Read(fd, state.Size)
	if err != nil {
		return err
	}
	r.real.Restamp(data, state.Mtime, func(file string) (_, _ filestate.State) { return copied[file].original, copied[file].duplicate })
	return to.WriteFile(string(r.GitDir)+"/index", data, fs.FileMode(state.Mode&0o777))
}

// point ties the git directory and the work tree together, wherever the real ones are.
func (r *repository) point(to *os.Root) error {
	top, dir := string(r.Top), string(r.GitDir)
	var worktree string
	if dotGit := path.Join(top, ".git"); dotGit != dir {
		there, _ := filepath.Rel(top, dir) // both are relative
		back, _ := filepath.Rel(dir, top)
		if err := to.WriteFile(dotGit, []byte("gitdir: "+there+"\n"), 0o644); err != nil {
			return err
		}
		if worktree = "\tworktree = " + back + "\n"; strings.ContainsAny(back, `#;"\ `) {
			worktree = "\tworktree = " + strconv.Quote(back) + "\n"
		}
	}
	places := regexp.MustCompile(`(?im)^[ \t]*(worktree[ \t]*=.*|bare[ \t]*=[ \t]*true[ \t]*)\n`)
	for _, name := range []string{"/config", "/config.worktree"} {
		text, err := to.ReadFile(dir + name)
		if edited := places.ReplaceAllLiteralString(string(text), worktree); err == nil && edited != string(text) {
			if err := to.WriteFile(dir+name, []byte(edited), 0o644); err != nil {
				return err
			}
		}
	}
	return nil
}
