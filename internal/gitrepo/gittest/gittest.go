package gittest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"guardfs/containment"
)

// A Dir is a scratch directory. Its methods end the test when they fail.
type Dir struct {
	T    testing.TB
	Path string
}

// Home gives the test an empty home directory and git configuration.
func Home(t testing.TB) Dir {
	home := Temp(t)
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "GIT_") {
			t.Setenv(name, "") // restores it afterwards
			home.Must(os.Unsetenv(name))
		}
	}
	t.Setenv("HOME", home.Path)
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	home.Write(".gitconfig", "[user]\nname = test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"+
		"[protocol \"file\"]\nallow = always\n[gc]\nauto = 0\n[maintenance]\nauto = false\n")
	return home
}

// Temp returns an empty directory with no symlink in its path.
func Temp(t testing.TB) Dir {
	path, err := filepath.EvalSymlinks(t.TempDir())
	d := Dir{t, path}
	d.Must(err)
	return d
}

// Must ends the test on an error.
func (d Dir) Must(err error) {
	d.T.Helper()
	if err != nil {
		d.T.Fatal(err)
	}
}

// At returns the path of name.
func (d Dir) At(name string) string { return filepath.Join(d.Path, name) }

// Sub returns a directory below d, and makes it if needed.
func (d Dir) Sub(name string) Dir {
	d.Must(os.MkdirAll(d.At(name), 0o755))
	return Dir{d.T, d.At(name)}
}

// Write writes a file, and makes the directories above it.
func (d Dir) Write(name, content string) {
	d.T.Helper()
	d.Sub(filepath.Dir(name))
	d.Must(os.WriteFile(d.At(name), []byte(content), 0o644))
}

// Read returns a file's content.
func (d Dir) Read(name string) string {
	d.T.Helper()
	data, err := os.ReadFile(d.At(name))
	d.Must(err)
	return string(data)
}

// Git runs git in d and returns its output.
func (d Dir) Git(args ...string) string {
	d.T.Helper()
	return d.Pipe("", args...)
}

// Pipe is Git with input.
func (d Dir) Pipe(input string, args ...string) string {
	d.T.Helper()
	var stderr strings.Builder
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = d.Path, strings.NewReader(input), &stderr
	out, err := cmd.Output()
	if nothingIgnored := args[0] == "check-ignore" && cmd.ProcessState.ExitCode() == 1; err != nil && !nothingIgnored {
		d.T.Fatalf("git %q: %v\n%s", args, err, &stderr)
	}
	return strings.TrimSuffix(string(out), "\n")
}

// Commit commits everything that is not ignored.
func (d Dir) Commit() {
	d.T.Helper()
	d.Git("add", "-A")
	d.Git("commit", "-qm", "test")
}

// Root opens d until the test ends.
func (d Dir) Root() *containment.Root {
	root, err := containment.OpenRoot(d.Path)
	d.Must(err)
	d.T.Cleanup(func() { root.Close() })
	return root
}

// Settle waits until files written so far are old enough to be cached.
func Settle() { time.Sleep(30 * time.Millisecond) }

// LargeFile is the one tracked file that Large puts on disk.
const LargeFile = "src/d42/e7/f42.go"

// Large returns a repository with 100,000 files in its index and in HEAD.
func Large(t testing.TB) Dir {
	d := Temp(t)
	d.Git("init", "-q")
	d.Write(LargeFile, "// Package p is an example.\npackage p\n"+strings.Repeat("var _ = 1\n", 400))
	d.Write(".gitignore", "/out/\n*.log\n*.tmp\ncoverage/\n!keep.log\n")
	blob := d.Git("hash-object", "-w", LargeFile)
	var list strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&list, "100644 %s\tsrc/d%02d/e%d/f%02d.go\n", blob, i/1000, i/100%10, i%100)
	}
	d.Pipe(list.String(), "update-index", "--index-info")
	d.Git("update-ref", "HEAD", d.Git("commit-tree", "-m", "test", d.Git("write-tree")))
	d.Git("gc", "-q")
	Settle()
	return d
}
