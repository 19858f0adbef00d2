package commit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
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

// head returns HEAD's commit, or "" before the first. It fails in the middle of an operation that a commit would conclude.
func (g git) head() (string, error) {
	operations := []string{"", "merge", "cherry-pick", "revert"}
	text, err := g.output("HEAD\nMERGE_HEAD\nCHERRY_PICK_HEAD\nREVERT_HEAD\n", "cat-file", "--batch-check=%(objectname)")
	var head string
	for i, line := range strings.SplitN(text, "\n", len(operations)) {
		switch {
		case err != nil || strings.Contains(line, " "): // as in "HEAD missing"
		case i == 0:
			head = line
		default:
			return "", fmt.Errorf("a %s is under way, and its commit must hold all of it. Finish it with git %[1]s --continue, or ask who began it", operations[i])
		}
	}
	return head, err
}
