package workspace

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"guardfs/internal/disk/filestate"
	"guardfs/internal/rules/policy"
	"guardfs/internal/rules/protect"
	"guardfs/internal/session"
)

// unmounted opens a workspace of these files, which no kernel uses.
func unmounted(t *testing.T, files map[string]string) (*Workspace, policy.Policy) {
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
	w, err := Open(dir, p)
	must(t, err)
	t.Cleanup(func() { w.Close() })
	return w, p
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
			w, p := unmounted(t, map[string]string{
				".git/HEAD": head, ".git/hooks/a.sample": "", ".husky/_/h": "", "env/rc": "",
				".git/config": "[core]\nhooksPath = .husky/_\n[include]\npath = ../missing\npath = /elsewhere\n",
			})
			must(t, os.Symlink("env/rc", w.dir+"/.envrc"))
			must(t, os.Symlink("../../scripts/check", w.dir+"/.git/hooks/pre-push"))
			got := slices.Compact(slices.Sorted(slices.Values(w.gitReferencedPaths(p.Protect.Paths).GitReferencedPaths)))
			if want := []string{".envrc", ".git/hooks/pre-push", ".husky", "env/rc", "missing", "scripts/check"}; !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestHiddenNamesFollowTheFile(t *testing.T) {
	w, p := unmounted(t, map[string]string{"d/.env": "secret", "d/open": ""})
	p.Protect.Hidden = []string{".env"}
	rights := &session.Rights{Policy: p}
	rights.SetProtection(protect.New(p.Protect, w.dir))
	w.hidden.learn(rights)
	w.rememberHidden("d", unix.S_IFDIR)
	must(t, os.Rename(w.dir+"/d/.env", w.dir+"/notes"))

	for path, want := range map[string][]string{"notes": {"d/.env"}, "d/open": nil} {
		fd, err := w.root.Open(path, unix.O_PATH)
		must(t, err)
		var st unix.Stat_t
		must(t, unix.Fstat(fd, &st))
		if got := w.hidden.namesOf(filestate.IDOf(&st), fd); !slices.Equal(got, want) {
			t.Errorf("%s had the hidden names %q, want %q", path, got, want)
		}
		unix.Close(fd)
	}
}
