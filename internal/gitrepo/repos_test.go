package gitrepo

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"guardfs/internal/gitrepo/gittest"
)

type fixture struct {
	gittest.Dir
	*Repos
}

func open(d gittest.Dir) fixture {
	repos := New(d.Root(), d.Path)
	d.T.Cleanup(repos.Close)
	return fixture{d, repos}
}

var sample = []string{"a", "a.b", "dir/b", "dir/sub/c", "dir/sub/d", "other/é \n.txt", "z/" + strings.Repeat("n", 200)}

func repository(t testing.TB, initArgs ...string) gittest.Dir {
	d := gittest.Temp(t)
	d.Git(append([]string{"init", "-q"}, initArgs...)...)
	for _, name := range sample {
		d.Write(name, "content of "+name+"\n")
	}
	d.Commit()
	return d
}

func (f fixture) tracked(path string) bool { return f.Find(path).Tracked(path) }

func (f fixture) ignored(path string) bool {
	_, ok := f.Find(path).Ignored(path)
	return ok
}

func (f fixture) committed(path string) bool { return f.committedAs(path, path) }

func (f fixture) committedAs(path, source string) bool {
	file, err := os.Open(f.At(source))
	f.Must(err)
	defer file.Close()
	return f.Committed(path, int(file.Fd()))
}

// holds asks about content in a file that the index cannot vouch for.
func (f fixture) holds(path, content string) bool {
	f.Write("probe", content)
	return f.committedAs(path, "probe")
}

func (f fixture) want(what string, got, want bool) {
	f.T.Helper()
	if got != want {
		f.T.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (f fixture) agreesWithGit(extra ...string) {
	f.T.Helper()
	listed := strings.Split(strings.TrimSuffix(f.Git("ls-files", "-z"), "\x00"), "\x00")
	for _, name := range slices.Concat(listed, sample, extra, []string{"absent", "dir", "dir/sub/absent", "dir/su", "zz"}) {
		f.want(fmt.Sprintf("tracked %q", name), f.tracked(name), slices.Contains(listed, name))
	}
}

func TestIndexFormats(t *testing.T) {
	gittest.Home(t)
	for name, commands := range map[string][]string{
		"version 2": {},
		"version 3": {"add -N new"},
		"version 4": {"add -N new", "update-index --index-version 4"},
		"extensions": {"config index.threads 2", "config index.recordOffsetTable true",
			"update-index --untracked-cache --force-write-index", "status"},
		"split": {"config splitIndex.maxPercentChange 100", "update-index --split-index", "add new",
			"rm -q --cached dir/b a", "update-index --chmod=+x dir/sub/c"},
		"split version 4": {"config splitIndex.maxPercentChange 100", "update-index --index-version 4",
			"update-index --split-index",
			"add new", "rm -q --cached dir/b", "update-index --chmod=+x a"},
		"sparse": {"sparse-checkout set --sparse-index other"},
	} {
		for _, format := range []string{"sha1", "sha256"} {
			t.Run(name+" "+format, func(t *testing.T) {
				f := open(repository(t, "--object-format="+format))
				f.Write("new", "")
				for _, command := range commands {
					f.Git(strings.Fields(command)...)
				}
				index := f.Find("a").index()
				_, sparse := index.sparseAbove("dir/b")
				f.want("sparse", sparse, name == "sparse")
				f.want("split", index.shared != nil, strings.HasPrefix(name, "split"))
				f.agreesWithGit("new")
				for dir, want := range map[string]bool{"dir": true, "dir/sub": true, "di": false, "a": false} {
					f.want("tracks below "+dir, f.Find(dir).TracksBelow(dir), want)
				}
			})
		}
	}
}

func TestSplitIndexWithLongRuns(t *testing.T) {
	gittest.Home(t)
	f := open(repository(t))
	var names []string
	for i := range 400 {
		names = append(names, fmt.Sprintf("many/%d/%d", i/200, i))
		f.Write(names[i], "")
	}
	f.Git("add", ".")
	f.Git("config", "splitIndex.maxPercentChange", "100")
	f.Git("update-index", "--split-index")
	f.Git("rm", "-rq", "--cached", "many/0", "many/1/333")
	f.agreesWithGit(names...)
	f.want("emptied directory", f.Find("many/0").TracksBelow("many/0"), false)
}

func TestNearestRepositoryDecides(t *testing.T) {
	gittest.Home(t)
	f := open(repository(t))
	f.Git("submodule", "-q", "add", repository(t).Path, "module")
	f.Write(".gitignore", "*.log\n")
	f.Commit()
	f.Git("clone", "-q", repository(t, "--object-format=sha256").Path, "clone")
	f.Sub("dir/.git")
	for _, top := range []string{"module/", "clone/"} {
		f.want(top+" tracked", f.tracked(top+"dir/b"), true)
		f.want(top+" committed", f.holds(top+"dir/b", "content of dir/b\n"), true)
		f.want(top+" outer patterns", f.ignored(top+"x.log"), false)
	}
	f.want("below an empty .git", f.tracked("dir/b") && f.ignored("dir/x.log"), true)
	f.Sub("dir").Git("init", "-q")
	f.want("below a new repository", f.tracked("dir/b"), false)
}

func TestGitDirectoryElsewhere(t *testing.T) {
	gittest.Home(t)
	main := repository(t)
	main.Write(".git/info/exclude", "*.log\n")
	linked, moved := gittest.Temp(t), repository(t)
	main.Git("worktree", "add", "-q", linked.Path)
	linked.Write("dir/b", "linked\n")
	linked.Commit()
	moved.Write(".git/info/exclude", "*.log\n")
	store := gittest.Temp(t).At("store")
	moved.Must(os.Rename(moved.At(".git"), store))
	moved.Must(os.Symlink(store, moved.At(".git")))

	for _, c := range []struct {
		f             fixture
		path, content string
	}{
		{open(linked), "dir/b", "linked\n"},
		{open(main.Sub("dir")), "sub/c", "content of dir/sub/c\n"},
		{open(moved), "a", "content of a\n"},
	} {
		c.f.want("tracked "+c.path, c.f.tracked(c.path), true)
		c.f.want("committed "+c.path, c.f.holds(c.path, c.content), true)
		c.f.want("ignored beside "+c.path, c.f.ignored("x.log"), true)
	}
}

// After the move, the workspace's path leads elsewhere, as it does under a mount.
func TestWorkspaceIsReachedOnlyThroughItsRoot(t *testing.T) {
	gittest.Home(t)
	f := open(repository(t))
	link := gittest.Temp(t).At("link")
	f.Must(os.Rename(f.At(".git"), f.At("store")))
	f.Must(os.Symlink(f.At("store"), link))
	f.Write(".git", "gitdir: "+link+"\n")
	moved := gittest.Temp(t).At("moved")
	f.Must(os.Rename(f.Path, moved))
	f.want("tracked", f.tracked("a"), true)
	f.want("committed", f.holds("a", "content of a\n"), true)
}

func TestChangesShowAtOnce(t *testing.T) {
	gittest.Home(t)
	f := open(repository(t))
	f.Write(".gitignore", "aa\n")
	gittest.Settle()
	f.want("before", f.tracked("a") && f.ignored("aa") && f.holds("a", "content of a\n"), true)

	info, err := os.Stat(f.At(".gitignore"))
	f.Must(err)
	f.Write(".gitignore", "bb\n")
	f.Must(os.Chtimes(f.At(".gitignore"), info.ModTime(), info.ModTime()))
	f.want("same size and mtime", f.ignored("aa"), false)
	for i := range 200 {
		f.Write(".gitignore", []string{"aa\n", "bb\n"}[i%2])
		f.want("within one tick", f.ignored("aa"), i%2 == 0)
	}
	f.Git("rm", "-q", "--cached", "a")
	f.want("removed from the index", f.tracked("a"), false)
	f.Git("commit", "-qm", "test")
	f.want("removed from HEAD", f.holds("a", "content of a\n"), false)
}

func TestConcurrentUseLeaksNothing(t *testing.T) {
	gittest.Home(t)
	f := open(repository(t))
	f.Git("gc", "-q")
	f.trees.budget, f.pointers.cache.budget = 0, 0
	use := func() { f.want("answers", f.tracked("a") && !f.ignored("x") && f.committed("dir/sub/c"), true) }
	descriptors := func() int {
		list, err := os.ReadDir("/proc/self/fd")
		f.Must(err)
		return len(list)
	}
	use()
	before := descriptors()
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 30 {
				use()
			}
		})
	}
	group.Wait()
	f.want("same descriptors", descriptors() == before, true)
	f.want("cache within budget", len(f.trees.entries) == 1, true)
}
