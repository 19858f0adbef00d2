package protect

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/gitrepo"
	"guardfs/internal/rules/policy"
)

// onDisk makes a workspace of these files, and returns it with its rules.
func onDisk(t *testing.T, files map[string]string, hidden ...string) (Workspace, *Rules) {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for name, content := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	p, err := policy.Load(policy.Sources{Workspace: dir})
	must(t, err)
	root, err := containment.OpenRoot(dir)
	must(t, err)
	nodes, err := tree.New(root, dir, nil, false, func(filestate.ID) {})
	must(t, err)
	w := Workspace{Root: root, Tree: nodes, Repos: gitrepo.New(root, dir)}
	t.Cleanup(func() {
		nodes.Close()
		w.Repos.Close()
		root.Close()
	})
	p.Protect.Hidden = hidden
	return w, New(p.Protect, dir)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestGitReferencedPaths(t *testing.T) {
	for name, head := range map[string]string{"sound": "ref: refs/heads/main\n", "spoiled HEAD": "junk\n"} {
		t.Run(name, func(t *testing.T) {
			w, r := onDisk(t, map[string]string{
				".git/HEAD": head, ".git/hooks/a.sample": "", ".husky/_/h": "", "env/rc": "",
				".git/config": "[core]\nhooksPath = .husky/_\n[include]\npath = ../missing\npath = /elsewhere\n",
			})
			must(t, os.Symlink("env/rc", r.workspace+"/.envrc"))
			must(t, os.Symlink("../../scripts/check", r.workspace+"/.git/hooks/pre-push"))
			got := slices.Compact(slices.Sorted(slices.Values(r.Refreshed(w).GitReferencedPaths)))
			if want := []string{".envrc", ".git/hooks/pre-push", ".husky", "env/rc", "missing", "scripts/check"}; !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestHiddenNamesFollowTheFile(t *testing.T) {
	w, r := onDisk(t, map[string]string{"d/.env": "secret", "d/open": ""}, ".env")
	var hidden HiddenNames
	hidden.Learn(r)
	hidden.Remember(w.Root, w.Tree, "d", unix.S_IFDIR)
	must(t, os.Rename(r.workspace+"/d/.env", r.workspace+"/notes"))

	for path, want := range map[string][]string{"notes": {"d/.env"}, "d/open": nil} {
		fd, err := w.Root.Open(path, unix.O_PATH)
		must(t, err)
		var st unix.Stat_t
		must(t, unix.Fstat(fd, &st))
		if got := hidden.Former(filestate.IDOf(&st), fd); !slices.Equal(got, want) {
			t.Errorf("%s had the hidden names %q, want %q", path, got, want)
		}
		unix.Close(fd)
	}
}

func TestAChainIsJudgedAsEachOfItsDirectories(t *testing.T) {
	w, r := onDisk(t, map[string]string{"half/HEAD": "", "half/hooks/run": "", ".claude/hooks/a/f": ""})
	names := []string{"a", ".claude", "hooks", "objects", "node_modules", ".envrc"}
	refused := 0
	for _, twins := range []bool{false, true} {
		c := Checker{Rules: r, Root: w.Root, CopiesTwins: twins}
		var extend func(parent, dir string, depth int, above bool)
		extend = func(parent, dir string, depth int, above bool) {
			for _, name := range names {
				below := path.Join(dir, name)
				if c.Has(below) {
					continue
				}
				want := above || c.Add(below, unix.S_IFDIR, "") != nil
				if err := c.AddDirs(parent, below); (err != nil) != want {
					t.Errorf("%s below %s: %v, want a refusal: %v", below, parent, err, want)
				} else if want {
					refused++
				}
				if depth > 1 {
					extend(parent, below, depth-1, want)
				}
			}
		}
		extend(".", ".", 4, false)
		extend("half", "half", 4, false)
	}
	if refused == 0 {
		t.Error("no chain was refused")
	}
}

func TestDeepPathsAreGuarded(t *testing.T) {
	r, deep := defaults(t), strings.Repeat("a/", 1000)
	for file, want := range map[string]Kind{
		deep + "f": Free, deep + ".envrc": Sealed, deep + ".claude/hooks/" + deep + "f": Sealed, deep + ".claude/" + deep + "hooks": Free,
	} {
		if got := r.Guard(file, false, having()).Kind; got != want {
			t.Errorf("%s has kind %d, want %d", strings.ReplaceAll(file, deep, ".../"), got, want)
		}
	}
	r = New(policy.Protect{Paths: []string{"**/ci/**/run"}}, "/ws")
	if r.Guard("a/ci/"+deep+"run", false, having()).Kind != Sealed {
		t.Error("a pattern with ** in its middle does not reach deep enough")
	}
}
