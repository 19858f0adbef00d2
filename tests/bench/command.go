package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// command makes a command that ends with ctx, and its children with it. Its own
// process group keeps Ctrl-C from it, so that clean-up happens in order.
func command(ctx context.Context, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

func shell(script string) []string {
	return []string{"bash", "--norc", "-euo", "pipefail", "-c", script}
}

// output runs cmd and returns its stdout. An error quotes the end of its stderr.
func output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s: %w: %q", filepath.Base(cmd.Path), err, tail(stderr.String()))
	}
	return stdout.String(), nil
}

func tail(text string) string { return strings.TrimSpace(text[max(0, len(text)-600):]) }

// timing is what the "time" helper prints.
type timing struct {
	Wall   time.Duration
	Output []byte
}

// timeScript is the "time" helper. It runs inside the session.
func timeScript(args []string) error {
	var stdout bytes.Buffer
	argv := shell(strings.Join(args, " "))
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = &stdout, os.Stderr
	began := time.Now()
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%w: %s", err, tail(stdout.String()))
	}
	return json.NewEncoder(os.Stdout).Encode(timing{Wall: time.Since(began), Output: stdout.Bytes()})
}

// await polls until done reports true, for at most limit.
func await(ctx context.Context, limit time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(limit); !done(); time.Sleep(time.Millisecond) {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return false
		}
	}
	return true
}
