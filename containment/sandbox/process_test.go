package sandbox

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"guardfs/containment"
)

func TestExitStatus(t *testing.T) {
	withBoth(t, func(w *world) {
		w.prints(`cd $B/root; echo 'echo bare' >bare; echo '#!/missing' >orphan; chmod +x bare orphan
			echo 'echo mirror' >$B/tmp/run/mnt/tool; chmod +x $B/tmp/run/mnt/tool`, "")
		for script, want := range map[string]string{
			inside("exit 7"):                  "7",
			inside("kill -TERM $$"):           "143",
			inside("kill -KILL $$"):           "137",
			"$RUN $B/root/bare":               "bare\n0",
			"PATH=.:$PATH $RUN tool":          "mirror\n0",
			"$RUN absent":                     "guardfs: absent: command not found: check the name and $PATH\n127",
			"$RUN ./file":                     "guardfs: ./file: permission denied: name an executable file (chmod +x)\n126",
			"PATH=$B/root $RUN orphan":        "guardfs: orphan: its interpreter was not found: check its #! line\n127",
			"$RUN":                            "guardfs: no command to run: put one after --\n125",
			`$RUN printf %s $(printf '\377')`: "\xff0",
		} {
			w.prints(script+"; echo $?", want)
		}
	})
}

func TestInheritance(t *testing.T) {
	withBoth(t, func(w *world) {
		const before = "trap '' HUP INT TSTP; ulimit -Sn 200; umask 027; "
		const show = "grep -E '^(Sig(Ign|Blk)|Umask)' /proc/self/status; cat /proc/self/limits"
		want, _ := w.run(before + "sh -c " + shellQuote(show))
		w.prints(before+inside(show), want)
		w.prints("echo in | $RUN cat", "in")
	})
}

// start runs a script until it prints "ready", and returns the rest of its output.
func (w *world) start(script string) (*exec.Cmd, io.Reader) {
	cmd := w.command(script)
	read, write, err := os.Pipe()
	check(err)
	w.Cleanup(func() { read.Close() })
	cmd.Stdout, cmd.Stderr = write, write
	check(cmd.Start())
	write.Close()
	output := bufio.NewReader(read)
	if line, _ := output.ReadString('\n'); line != "ready\n" {
		w.Fatalf("%s printed %q", script, line)
	}
	return cmd, output
}

func TestSignalsArriveOnce(t *testing.T) {
	withBoth(t, func(w *world) {
		for _, c := range []struct {
			command string
			target  int
		}{{"$SELF count", 1}, {"$SELF count", -1}, {"setsid $SELF count", -1}} {
			cmd, output := w.start("exec $RUN " + c.command)
			check(unix.Kill(c.target*cmd.Process.Pid, unix.SIGTERM))
			if got := string(must(io.ReadAll(output))); got != "terminated x 1\n" || cmd.Wait() != nil {
				w.Errorf("%+v: %q, %v", c, got, cmd.ProcessState)
			}
		}
	})
}

func TestStopThatEndsInsideEndsOutside(t *testing.T) {
	withBoth(t, func(w *world) {
		w.prints(inside("(sleep .3; kill -CONT $$) & kill -STOP $$; echo on"), "on")
	})
}

func TestStopAndContinueThroughRun(t *testing.T) {
	withBoth(t, func(w *world) {
		cmd, output := w.start("exec " + inside("echo ready; kill -STOP $$; echo on"))
		var status unix.WaitStatus
		must(unix.Wait4(cmd.Process.Pid, &status, unix.WUNTRACED, nil))
		check(cmd.Process.Signal(unix.SIGCONT))
		if got := string(must(io.ReadAll(output))); !status.Stopped() || got != "on\n" || cmd.Wait() != nil {
			w.Errorf("status %#x, printed %q", status, got)
		}
	})
}

func descendants(pid int) (found []int) {
	for _, entry := range must(os.ReadDir("/proc")) {
		if child, err := strconv.Atoi(entry.Name()); err == nil {
			if p, err := readProcess(child); err == nil && p.parent == pid {
				found = append(append(found, child), descendants(child)...)
			}
		}
	}
	return found
}

func TestDescendantsStayAndDie(t *testing.T) {
	withBoth(t, func(w *world) {
		for _, w.spec.Mode = range []containment.Mode{containment.WorkspaceWrite, containment.FullAccess} {
			for _, victim := range []int{0, 1, 2} { // run, the helper, the command
				cmd, _ := w.start("exec " + inside("(setsid sleep 30 &); echo ready; exec sleep 31"))
				family := append([]int{cmd.Process.Pid}, descendants(cmd.Process.Pid)...)
				if len(family) != 4 {
					w.Fatalf("run, the helper, the command and the orphan are %v", family)
				}
				if !must(readProcess(family[3])).after(must(readProcess(family[2]))) {
					family[2], family[3] = family[3], family[2]
				}
				check(unix.Kill(family[victim], unix.SIGKILL))
				_ = cmd.Wait()
				for _, pid := range family {
					w.eventually("the end of every descendant", func() bool {
						stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
						return err != nil || strings.Contains(string(stat), ") Z ")
					})
				}
			}
		}
	})
}

// screen is an interactive bash in a tmux of the test's own.
type screen struct{ *world }

func (s screen) tmux(args string) string {
	output, _ := s.run("tmux -S $B/tmux.sock -f /dev/null " + args)
	return output
}

func (s screen) enter(line string) { s.tmux("send-keys " + shellQuote(line) + " Enter") }

func (s screen) expect(text string) {
	s.Helper()
	var shown string
	defer func() {
		if !strings.Contains(shown, text) {
			s.Log(shown)
		}
	}()
	s.eventually(text, func() bool {
		shown = s.tmux("capture-pane -pJ -S -100")
		return strings.Contains(shown, text)
	})
}

func TestInTerminal(t *testing.T) {
	withBoth(t, func(w *world) {
		s := screen{w}
		// A history file would be saved while the home is being removed.
		s.tmux("new-session -d -x 120 -y 40 env HISTFILE= bash --norc")
		defer s.tmux("kill-server")

		if w.deny == "" {
			s.enter(inside("echo terminals=$(ls /dev/pts)"))
			s.expect("terminals=ptmx\n")
		}

		s.enter("$RUN $SELF count; echo first=$?")
		s.expect("ready")
		s.tmux("send-keys C-c")
		s.expect("interrupt x 1\nfirst=0")

		s.enter(inside(`trap "stty size" WINCH; test -c $(tty); stty size; while :; do sleep .05; done`))
		s.expect("40 120")
		s.tmux("resize-window -x 110 -y 30")
		s.expect("30 110")
		s.tmux("send-keys C-z")
		s.expect("Stopped")
		s.enter("echo second=$?; fg")
		s.expect("second=148")
		s.eventually("the job to take the terminal", func() bool { return s.tmux("display -p '#{pane_current_command}'") != "bash" })
		s.tmux("send-keys C-c")
		s.eventually("the prompt", func() bool { return s.tmux("display -p '#{pane_current_command}'") == "bash" })
		s.enter("echo third=$?")
		s.expect("third=130")

		// A job that reads in the background stops, and stays stopped until fg.
		s.enter("set -b; " + inside("read line; echo line=$line") + " &")
		s.eventually("the stop", func() bool { return strings.Count(s.tmux("capture-pane -pJ -S -100"), "Stopped") == 2 })
		s.enter("fg")
		s.eventually("the job to take the terminal", func() bool { return s.tmux("display -p '#{pane_current_command}'") != "bash" })
		s.enter("word")
		s.expect("line=word")

		// An editor suspends itself like this, here below a script that must stop too.
		s.enter("sh -c " + shellQuote(inside("kill -TSTP 0; echo resumed=$((1+1))")+"; true") + "; echo fourth=$?")
		s.expect("fourth=148")
		s.enter("fg")
		s.expect("resumed=2")

		// The script reads the terminal after the inner shell has had it.
		s.enter(`sh -c 'PS1=inner$((1+1)): $RUN bash --norc; echo back=$?; read line; echo got=$line'`)
		s.expect("inner2:")
		s.enter("sh -c 'echo job=$((2+2)); exec sleep 30'")
		s.expect("job=4")
		s.tmux("send-keys C-z")
		s.expect("Stopped                 sh -c 'echo job")
		s.enter("kill -9 %1; sleep .1; echo fifth=$?")
		s.expect("fifth=0")
		s.enter("exit 0")
		s.expect("back=0")
		s.enter("typed")
		s.expect("got=typed")
	})
}

func BenchmarkStart(b *testing.B) {
	dir := b.TempDir()
	s := Spec{Workspaces: []Workspace{{Dir: dir, Mount: dir}}, Mode: containment.WorkspaceWrite, Dir: dir, Args: []string{"true"}}
	for b.Loop() {
		if status, err := Run(s); status != 0 {
			b.Fatal(status, err)
		}
	}
}
