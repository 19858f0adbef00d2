package protect

import (
	"slices"
	"strings"
	"testing"

	"guardfs/internal/rules/policy"
)

func defaults(t *testing.T, hidden ...string) *Rules {
	t.Helper()
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	p, err := policy.Load(policy.Sources{Workspace: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	p.Protect.Hidden = hidden
	return New(p.Protect, "/ws")
}

func having(paths ...string) Has {
	return func(path string) bool { return slices.Contains(paths, path) }
}

func TestGuard(t *testing.T) {
	r := defaults(t)
	r.GitReferencedPaths = []string{".husky"}
	has := having("bare/HEAD", "bare/objects", "half/objects", "linked/commondir", "linked/HEAD", "node_modules/commondir")
	for kind, paths := range map[Kind][]string{
		Free: {"main.go", "config", "hooks/use.js", "half/config", ".git/HEAD", ".git/hooks/", ".git/hooks/a.sample", ".git/refs/heads/config",
			".claude/", ".claude/notes.md", ".envrc.example", "node_modules/p/.envrc", ".husky2/x",
			"node_modules/commondir", "node_modules/hooks/index.js"},
		Sealed:  {".envrc", ".ENVRC", "a/b/.mcp.json", ".claude/hooks/", "a/.claude/hooks/b/c", "x.code-workspace", ".git", ".husky/pre-commit"},
		Hook:    {".git/hooks/pre-commit", ".git/hooks", ".GIT/Hooks/x", "bare/hooks/update", ".git/hooks/x.d/a.sample", "node_modules/p/.git/hooks/x"},
		Config:  {".git/config", "a/.git/config.worktree", "bare/config", "linked/config.worktree"},
		Pointer: {"sub/.git", ".git/commondir", ".git/worktrees/w/commondir", "linked/commondir"},
	} {
		for _, path := range paths {
			file, isDir := strings.CutSuffix(path, "/")
			if got := r.Guard(file, isDir, has); got.Kind != kind || (got.Rule == "") != (kind == Free) {
				t.Errorf("%s has %+v, want kind %d", path, got, kind)
			}
		}
	}
	for path, twin := range map[string]string{".envrc": "", "İ/b/.Claude/settings.json": ".Claude/settings.json"} {
		if got := r.Guard(path, false, has).Twin; got != twin {
			t.Errorf("the twin of %s is %q, want %q", path, got, twin)
		}
	}
}

func TestMoveMatters(t *testing.T) {
	r := defaults(t)
	for move, want := range map[string]bool{
		"a b": false, "src/a src/b": false, "node_modules/.tmp/p node_modules/p": false,
		"a .vscode": true, ".claude a": true, "node_modules a": true, "a/b c": true, "a .git": true, ".git/h .git/hooks": true,
		"a/worktrees a/b": true, "a/worktrees/x node_modules/x": true, "node_modules/a node_modules/.git/modules": true,
	} {
		from, to, _ := strings.Cut(move, " ")
		if got := r.MoveMatters(from, to, having()); got != want {
			t.Errorf("mv %s: %v, want %v", move, got, want)
		}
	}
}

func TestHidden(t *testing.T) {
	r := defaults(t, ".env", "Secrets/")
	for path, want := range map[string]bool{".env": true, "a/.ENV": true, "secrets/a/b": true, ".env.example": false} {
		if _, got := r.Hidden(path); got != want {
			t.Errorf("%s: hidden is %v, want %v", path, got, want)
		}
	}
	if !r.MoveMatters("a", "b", having()) {
		t.Error("any directory may hold a hidden file")
	}
}
