package gitrepo

import (
	"crypto"
	_ "crypto/sha1" // git's two object formats
	_ "crypto/sha256"
	"os"
	"path"
	"strings"

	"github.com/git-pkgs/gitignore"
	"golang.org/x/sys/unix"

	"guardfs/containment"
)

const mib = 1 << 20

// Repos reads the repositories in and around one workspace. It is safe for
// concurrent use. Paths are clean and relative to the workspace.
type Repos struct {
	disk disk
	user userFiles

	pointers   fileCache[string] // HEAD, a loose ref, a .git file and the like
	packedRefs fileCache[map[string]string]
	reftables  fileCache[map[string]string]
	configs    fileCache[[]option]
	indexes    fileCache[*indexFile]
	ignores    fileCache[ignoreFile]
	matchers   cache[*gitignore.Matcher]
	commits    cache[commit]
	// lfsPointers has "" for a blob that is none.
	lfsPointers cache[string]
	trees       cache[tree]
}

// New returns a reader for the workspace at root, whose real path is workspace.
// It reads nothing yet.
func New(root *containment.Root, workspace string) *Repos {
	r := &Repos{disk: disk{root: root, workspace: workspace}, user: findUserFiles()}
	r.pointers.limit, r.pointers.cache.budget = 64<<10, mib
	r.packedRefs.limit, r.packedRefs.cache.budget = 128*mib, 32*mib
	r.reftables.limit, r.reftables.cache.budget = 128*mib, 64*mib
	r.configs.limit, r.configs.cache.budget = 4*mib, 4*mib
	r.indexes.limit, r.indexes.cache.budget = maxIndexSize, 512*mib
	r.ignores.limit, r.ignores.cache.budget = maxIgnoreBytes, 8*mib
	r.matchers.budget = 32 * mib
	r.commits.budget, r.lfsPointers.budget = mib, mib
	r.trees.budget = 64 * mib
	return r
}

// Close releases what r holds. The root stays open.
func (r *Repos) Close() { r.disk.mounts.close() }

// A Repo is a repository as found for one question, or for the files of one
// directory at one time. Do not keep it or share it: a nearer one may appear. A nil
// Repo tracks and ignores nothing.
type Repo struct {
	*Repos
	top       string // the work tree
	gitDir    string
	commonDir string // differs from gitDir in a linked worktree
	head      string
	options   []option // the repository's own config file
	hash      crypto.Hash
	indexName string // if it is not the usual one

	// What earlier answers have read.
	staged     *index
	root       *objectID // HEAD's tree
	ignoring   *gitignore.Matcher
	ignoringIn string
}

// Find returns the nearest repository above path, or nil.
func (r *Repos) Find(path string) *Repo {
	for dir := child(r.disk.workspace, path); dir != "/"; {
		dir = parent(dir)
		if repo := r.repoAt(dir); repo != nil {
			return repo
		}
	}
	return nil
}

// Around returns the nearest repository at or above a directory, or nil.
func (r *Repos) Around(dir string) *Repo { return r.Find(path.Join(dir, "-")) }

func (r *Repos) repoAt(top string) *Repo {
	gitDir, ok := r.gitDirOf(top)
	if !ok {
		return nil
	}
	repo := &Repo{Repos: r, top: top, gitDir: gitDir, commonDir: gitDir, hash: crypto.SHA1}
	// Like git, pass over a .git that is no repository.
	repo.head = r.pointer(child(gitDir, "HEAD"))
	if !strings.HasPrefix(repo.head, "ref:") && parseID(repo.head) == "" {
		return nil
	}
	if common := r.pointer(child(gitDir, "commondir")); common != "" {
		if repo.commonDir, ok = r.disk.directory(from(gitDir, common)); !ok {
			return nil
		}
	}
	repo.options = r.configs.at(&r.disk, child(repo.commonDir, "config"), parseConfig)
	if last(repo.options, objectFormat) == "sha256" {
		repo.hash = crypto.SHA256
	}
	return repo
}

func (r *Repos) gitDirOf(top string) (string, bool) {
	n, err := r.disk.follow(child(top, ".git"))
	if err != nil {
		return "", false
	}
	defer n.close()
	if !containment.Within(r.disk.workspace, top) && !r.trusts(n.stat.Uid) {
		return "", false
	}
	if n.is(unix.S_IFDIR) {
		return n.path, true
	}
	target, ok := strings.CutPrefix(r.pointers.of(&n, "", asText), "gitdir: ")
	if !ok {
		return "", false
	}
	// A worktree that was added in a mountpoint names its repository by that path.
	return r.disk.directory(r.disk.mounts.beneath(from(top, strings.TrimRight(target, "\r\n")), r.disk.workspace))
}

// trusts keeps a stranger's /tmp/.git from deciding what is ignored.
func (r *Repos) trusts(owner uint32) bool {
	if int(owner) == os.Geteuid() {
		return true
	}
	n, err := r.disk.lookup(r.disk.workspace)
	if err != nil {
		return false
	}
	defer n.close()
	return n.stat.Uid == owner
}

func (r *Repos) pointer(path string) string {
	return strings.TrimRight(r.pointers.at(&r.disk, path, asText), "\r\n")
}

// name returns what the repository calls a path of the workspace.
func (r *Repo) name(path string) string { return relative(r.top, child(r.disk.workspace, path)) }

// Tracked reports whether the index holds path.
func (r *Repo) Tracked(path string) bool {
	if r == nil {
		return false
	}
	name, index := r.name(path), r.index()
	if _, ok := index.find(name); ok {
		return true
	}
	if dir, ok := index.sparseAbove(name); ok {
		return r.blobAt(dir.id(r.hash), name[len(dir.name):]).Exists()
	}
	return false
}

// TracksBelow reports whether the index may hold anything below dir, which lies
// strictly inside the work tree.
func (r *Repo) TracksBelow(dir string) bool {
	if r == nil {
		return false
	}
	prefix, index := r.name(dir)+"/", r.index()
	if _, ok := index.sparseAbove(prefix); ok {
		return true
	}
	_, ok := index.first(prefix, strings.HasPrefix)
	return ok
}
