package commit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"guardfs/internal/api"
)

// git runs git in one directory, with the index that is named, or else the real one.
type git struct {
	ctx        context.Context //nolint:containedctx // It lasts one command.
	dir, index string
}

func (g git) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(g.ctx, "git", args...)
	cmd.Dir, cmd.Stderr = g.dir, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // it then removes its locks
	if g.index != "" {
		cmd.Env = append(cmd.Environ(), "GIT_INDEX_FILE="+g.index)
	}
	return cmd
}

func (g git) output(input string, args ...string) (string, error) {
	cmd := g.command(args...)
	var complaint bytes.Buffer
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &complaint
	text, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return "", errors.New("git is not on the PATH. Install it")
	} else if err != nil {
		return "", fmt.Errorf("git %s failed (%w): %s", args[0], err, strings.TrimSpace(complaint.String()))
	}
	return strings.TrimSuffix(string(text), "\n"), nil
}

// places is where a repository's files are.
type places struct{ top, gitDir string }

func (g git) places() (p places, err error) {
	if p.top, err = g.output("", "rev-parse", "--show-toplevel"); err == nil {
		p.gitDir, err = g.output("", "rev-parse", "--absolute-git-dir")
	}
	return p, err
}

// resolve returns the object that each name stands for, or "".
func (g git) resolve(names ...string) ([]string, error) {
	text, err := g.output(strings.Join(names, "\n")+"\n", "cat-file", "--batch-check=%(objectname)")
	ids := make([]string, len(names))
	for i, line := range strings.SplitN(text, "\n", len(names)) {
		if !strings.Contains(line, " ") { // as in "HEAD missing"
			ids[i] = line
		}
	}
	return ids, err
}

// head returns HEAD's commit, or "" before the first.
func (g git) head() (string, error) {
	ids, err := g.resolve("HEAD")
	return ids[0], err
}

// settled fails in the middle of an operation, whose commit must hold all of it, or whose --abort would drop this one.
func (g git) settled(gitDir string) error {
	ids, err := g.resolve("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")
	if err != nil {
		return err
	}
	has := func(name string) bool {
		_, err := os.Stat(gitDir + "/" + name)
		return err == nil
	}
	underWay := []bool{has("rebase-apply/applying"), has("rebase-merge") || has("rebase-apply"), ids[0] != "", ids[1] != "", ids[2] != ""}
	if i := slices.Index(underWay, true); i >= 0 {
		operation := []string{"am", "rebase", "merge", "cherry-pick", "revert"}[i]
		return fmt.Errorf("git %s is under way. Nothing was committed. If you began it, finish it with git %[1]s --continue. Otherwise retry when it is over", operation)
	}
	unmerged, err := g.output("", "ls-files", "--unmerged", "-z")
	if _, names, found := strings.Cut(unmerged, "\t"); found {
		name, _, _ := strings.Cut(names, "\x00")
		return fmt.Errorf("%s has a conflict. Nothing was committed. Resolve it and git add it, then retry", api.Path(name))
	}
	return err
}
