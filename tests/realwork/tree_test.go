package realwork

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"guardfs/tests/harness"
)

// These differ between two bare plays too.
var (
	// They hold times or inode numbers, so their content is not compared.
	stamped = []string{
		"**/.git/**/index", "**/*.pyc", "dist/*.whl", "**/*.dist-info/{RECORD,uv_cache.json}", "target/.rustc_info.json",
		"node_modules/{.modules.yaml,.pnpm-workspace-state-v1.json}",
	}
	// The names below these are random.
	random = []string{"target/debug/incremental/*"}
)

func matches(patterns []string, path string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, path) })
}

// tree has the type, mode and content of each path in the workspace, ignored files and .git included.
type tree map[string]string

func describeTree(w *harness.World) tree {
	w.Helper()
	t := tree{}
	w.Must(fs.WalkDir(os.DirFS(w.Workspace), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		t[path] = w.Stat(path).Mode().String()
		switch {
		case entry.IsDir() && matches(random, path):
			return fs.SkipDir
		case entry.Type() == fs.ModeSymlink:
			target, err := os.Readlink(filepath.Join(w.Workspace, path))
			t[path] += " " + target
			return err
		case entry.Type().IsRegular() && !matches(stamped, path):
			t[path] += fmt.Sprintf(" %.8x", sha256.Sum256([]byte(w.Read(path))))
		}
		if entry.Name() == ".git" {
			// What the index says, without its times.
			index := w.Sh("cd " + harness.Quote(filepath.Dir(path)) + "; git ls-files --stage; git --no-optional-locks status --short").OK().Stdout
			for line := range strings.Lines(index) {
				t[path+": "+strings.TrimSuffix(line, "\n")] = "listed"
			}
		}
		return nil
	}))
	return t
}

func (t tree) differences(guarded tree) (lines []string) {
	for path, bare := range t {
		if guarded[path] != bare {
			lines = append(lines, fmt.Sprintf("%s: bare %q, guarded %q", path, bare, guarded[path]))
		}
	}
	for path, only := range guarded {
		if t[path] == "" {
			lines = append(lines, fmt.Sprintf("%s: only guarded %q", path, only))
		}
	}
	slices.Sort(lines)
	return lines
}
