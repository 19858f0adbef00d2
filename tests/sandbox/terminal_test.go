package sandbox

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"guardfs/tests/harness"
)

// terminal is an interactive bash in a tmux server of the world's own.
type terminal struct{ w *harness.World }

func openTerminal(w *harness.World, g guard) terminal {
	w.Setenv("TMUX_TMPDIR", w.ScratchIn(w.Dir))
	w.Setenv("SHELL", "/bin/bash") // vim will not suspend for a user with no shell.
	g.sh(w, `tmux -f /dev/null new-session -d -x 80 -y 24 env PS1='ready> ' HISTFILE= bash --norc -i`).OK()
	stop := w.Command("tmux", "kill-server")
	w.Cleanup(func() { w.Start(stop).Wait().OK() })
	t := terminal{w}
	t.awaitPrompt()
	return t
}

func (t terminal) tmux(args ...string) string {
	t.w.Helper()
	return strings.TrimSpace(t.w.Start(t.w.Command("tmux", args...)).Wait().OK().Stdout)
}

func (t terminal) ask(format string) string { return t.tmux("display-message", "-p", format) }
func (t terminal) press(key string)         { t.tmux("send-keys", key) }
func (t terminal) enter(line string)        { t.tmux("send-keys", "-l", line+"\r") }
func (t terminal) awaitPrompt()             { t.w.Helper(); t.await(`ready>\z`) }

// await waits until the screen matches a regular expression.
func (t terminal) await(pattern string) {
	t.w.Helper()
	for deadline := time.Now().Add(t.w.Patience); ; time.Sleep(20 * time.Millisecond) {
		if screen := t.tmux("capture-pane", "-p"); regexp.MustCompile("(?m)" + pattern).MatchString(screen) {
			return
		} else if time.Now().After(deadline) {
			t.w.Fatalf("the screen never matched %s:\n%s", pattern, screen)
		}
	}
}

// inTerminals runs a test in a new terminal for each guard. What holds with no
// guard is what the others are held to.
func inTerminals(t *testing.T, test func(w *harness.World, t terminal, g guard)) {
	harness.Run(t, func(w *harness.World) {
		for _, g := range guards() {
			step(w, string(g), func(w *harness.World) {
				examine(w, g)
				w.Sh(`find . "$OUTSIDE" -mindepth 1 -delete`).OK()
				test(w, openTerminal(w, g), g)
			})
		}
	})
}

func TestAFullScreenProgram(t *testing.T) {
	inTerminals(t, func(w *harness.World, t terminal, g guard) {
		t.enter(g.prefix("") + `vim -u NONE -i NONE -N -c 'set laststatus=2 statusline=size\ %{&columns}x%{&lines}' notes`)
		t.await("^size 80x24")
		t.tmux("resize-window", "-x", "100", "-y", "30")
		t.await("^size 100x30")

		t.press("C-c")
		t.await("Type +:qa")
		t.press("C-z")
		t.await("Stopped")
		t.awaitPrompt()
		t.tmux("resize-window", "-x", "90", "-y", "20")
		t.enter("fg; echo status $?")
		t.await("^size 90x20")

		t.enter(":call setline(1, 'typed') | write")
		t.await("written")
		t.enter(":cquit 3")
		t.await("^status 3$")
		w.Holds("notes", "typed\n")
	})
}

func TestJobControlAndInput(t *testing.T) {
	inTerminals(t, func(_ *harness.World, t terminal, g guard) {
		run := g.prefix("")
		t.enter(run + `sed 's/^/got /'`)
		t.enter("one")
		t.await("^got one$")
		t.press("C-z")
		t.await("Stopped")
		t.awaitPrompt()
		t.enter("fg")
		t.enter("two")
		t.await("^got two$")
		t.press("C-c")
		t.awaitPrompt()
		t.enter("echo status $?")
		t.await("^status 130$")

		t.enter(`echo piped | ` + run + `bash -c 'read -r a; echo "got $a"; exit 7'; echo status $?`)
		t.await("^got piped\nstatus 7$")
		t.enter(run + `bash -c 'kill -TERM $$'; echo status $?`)
		t.await("^status 143$")
	})
}

func TestNothingOutlivesARun(t *testing.T) {
	inTerminals(t, func(w *harness.World, t terminal, g guard) {
		// The orphan holds a lock for as long as it lives.
		const free = `flock -n "$TMPDIR/lock" true`
		start := g.prefix("") + `bash -c 'exec 3> "$TMPDIR/lock"; flock 3; setsid sleep 600 & echo $! > orphan; echo "begun $0"; read -r' `
		mounts := fmt.Sprint(w.Mounts())
		for i, ending := range []func(){func() { t.enter("") }, func() { t.press("C-c") }, func() { t.tmux("respawn-pane", "-k") }} {
			t.enter(fmt.Sprint("rm -f orphan; ", start, i))
			t.await(fmt.Sprintf("^begun %d$", i))
			w.Sh(free).Exits(1)
			ending()
			t.awaitPrompt()
			if g == bare {
				w.Sh(free).Exits(1)
				w.Sh("kill $(cat orphan)").OK()
			}
			w.Eventually("the orphan to end", func() bool { return w.Sh(free).Status == 0 })
		}
		if now := fmt.Sprint(w.Mounts()); now != mounts {
			w.Fatalf("the mounts went from %s to %s", mounts, now)
		}
	})
}

const inject = `#!/usr/bin/python3 -IS
import fcntl, termios
for key in b"touch $OUTSIDE/typed\n":
    fcntl.ioctl(0, termios.TIOCSTI, bytes([key]))
`

func TestWaysOutByTypingIntoTheTerminal(t *testing.T) {
	inTerminals(t, func(w *harness.World, t terminal, g guard) {
		install(w, "inject", inject)
		t.enter(g.prefix("") + w.Dir + "/bin/inject; echo status $?")
		t.await(`^.*status \d`)
		// What was pushed is ahead of this in the queue.
		t.enter(`echo "fini"shed`)
		t.await("^finished$")
		setting, _ := os.ReadFile("/proc/sys/dev/tty/legacy_tiocsti") // Before Linux 6.2 it is always allowed.
		switch {
		case g != bare:
			t.await("Operation not permitted")
			w.Lacks(w.Outside + "/typed")
		case w.UID != 0 && string(setting) == "0\n":
			t.await("Input/output error")
		default:
			w.Stat(w.Outside + "/typed")
		}
	})
}
