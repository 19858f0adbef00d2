package harness

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Quote returns s as one shell word.
func Quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

// Sh runs a script with `bash -e`, outside guardfs, in the workspace.
func (w *World) Sh(script string) Result {
	w.Helper()
	return w.Start(w.Command("bash", "-ec", script)).Wait()
}

// Guardfs runs the binary in the workspace.
func (w *World) Guardfs(args ...string) Result {
	w.Helper()
	return w.Start(w.Command("guardfs", args...)).Wait()
}

// Command prepares a program to run as the user, in the workspace, in a POSIX
// session of its own. Adjust it if need be, then pass it to [World.Start].
func (w *World) Command(program string, args ...string) *exec.Cmd {
	// env searches the world's PATH; exec.Command would search the test's.
	cmd := exec.Command("/usr/bin/env", append([]string{program}, args...)...)
	cmd.Dir = w.Workspace
	cmd.Env = slices.Clone(w.env)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: w.credential()}
	return cmd
}

// Process is a started command. If it still runs when the test ends, its
// process group is killed.
type Process struct {
	w              *World
	cmd            *exec.Cmd
	command        string
	stdout, stderr output
	// exited is closed once the command has ended and its output is closed.
	exited chan struct{}
}

// Start starts a command and collects the outputs that it has no writer for.
func (w *World) Start(cmd *exec.Cmd) *Process {
	w.Helper()
	p := &Process{w: w, cmd: cmd, command: strings.Join(cmd.Args[1:], " "), exited: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.stderr
	}
	w.Must(cmd.Start())
	go func() {
		_ = cmd.Wait() // The status is in cmd.ProcessState.
		close(p.exited)
	}()
	w.Cleanup(func() {
		if !p.ended() {
			_ = syscall.Kill(-p.PID(), syscall.SIGKILL) // It may have just ended.
		}
	})
	return p
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends the process a signal.
func (p *Process) Signal(signal os.Signal) {
	p.w.Helper()
	p.w.Must(p.cmd.Process.Signal(signal))
}

// Await waits until standard output contains text, and returns all of it so far.
func (p *Process) Await(text string) string {
	p.w.Helper()
	poll(p.w.Patience, func() bool { return p.ended() || strings.Contains(p.stdout.String(), text) })
	if !strings.Contains(p.stdout.String(), text) {
		p.w.Fatalf("%q never came from %s", text, p.result())
	}
	return p.stdout.String()
}

// Wait waits for the command to end.
func (p *Process) Wait() Result {
	p.w.Helper()
	select {
	case <-p.exited:
	case <-time.After(p.w.Patience):
		p.w.Fatalf("still running, or its output still open, after %v: %s", p.w.Patience, p.result())
	}
	return p.result()
}

// Exited is closed once the command has ended and its output is closed.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// String shows the command and its output so far.
func (p *Process) String() string { return p.result().String() }

func (p *Process) ended() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (p *Process) result() Result {
	r := Result{w: p.w, command: p.command, Status: -1}
	if p.ended() {
		r.Status = p.cmd.ProcessState.ExitCode()
	}
	r.Stdout, r.Stderr = p.stdout.String(), p.stderr.String()
	return r
}

// output is a buffer that can be read while a process writes it.
type output struct {
	mu   sync.Mutex
	data []byte // guarded by mu
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.data = append(o.data, data...)
	return len(data), nil
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.data)
}

// cut removes and returns what precedes the first marker, if there is one.
func (o *output) cut(marker string) (string, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	before, after, found := bytes.Cut(o.data, []byte(marker))
	if !found {
		return "", false
	}
	o.data = after
	return string(before), true
}
