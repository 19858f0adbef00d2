package driver

import (
	"net"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"guardfs/tests/harness"
)

// terminal is a tmux server of the test's own, whose one pane runs the agent.
type terminal struct {
	w      *harness.World
	socket string
}

// startInTerminal is [harness.World.StartOffline] under tmux. The process is the server, which ends with the command.
func startInTerminal(w *harness.World, cmd *exec.Cmd) (*terminal, *harness.Process, net.Listener) {
	w.Helper()
	t := &terminal{w, w.Dir + "/tmux"}
	server := w.Command("tmux", "-S", t.socket, "-f", "/dev/null", "-D")
	server.Env = append(cmd.Env, "LC_ALL=C.UTF-8")
	process, listener := w.StartOffline(server)
	w.Eventually("tmux to start", func() bool { return w.Exists(t.socket) })
	t.tmux("set", "-g", "remain-on-exit", "on").OK()
	t.tmux(slices.Concat([]string{"new-session", "-d", "-x", "160", "-y", "60"}, cmd.Args)...).OK()
	return t, process, listener
}

func (t *terminal) tmux(arguments ...string) harness.Result {
	t.w.Helper()
	// With -N a client never starts a server, which would be outside the network namespace.
	return t.w.Start(t.w.Command("tmux", append([]string{"-N", "-u", "-S", t.socket}, arguments...)...)).Wait()
}

// Screen returns the text that a full-screen agent shows.
func (t *terminal) Screen() string { return strings.TrimSpace(t.tmux("capture-pane", "-p").Stdout) }

// AwaitScreen waits until the screen matches a regular expression.
func (t *terminal) AwaitScreen(pattern string) {
	t.w.Helper()
	wanted := regexp.MustCompile(pattern)
	for deadline := time.Now().Add(t.w.Patience); !wanted.MatchString(t.Screen()); time.Sleep(keyPause) {
		if time.Now().After(deadline) {
			t.w.Fatalf("%q never came on the screen:\n%s", pattern, t.Screen())
		}
	}
}

// keyPause keeps typing from being taken for a paste.
const keyPause = 400 * time.Millisecond

// Press sends keys by their tmux names. Any other word is typed.
func (t *terminal) Press(keys ...string) {
	t.w.Helper()
	for _, key := range keys {
		time.Sleep(keyPause)
		t.tmux("send-keys", key).OK()
	}
}

func (t *terminal) ended() bool { return t.tmux("display", "-p", "#{pane_dead}").Stdout != "0\n" }

// quit leaves the agent as a user does, and then ends the server.
func (t *terminal) quit() {
	t.w.Helper()
	t.Press("/exit", "Enter")
	t.w.Eventually("the agent to exit", t.ended)
	t.tmux("kill-server").OK()
}
