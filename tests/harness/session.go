package harness

import (
	"io"
	"os/exec"
	"slices"
	"strconv"
	"time"
)

// An interpreter reads programs that end in NUL. After each it writes a
// marker to stderr, and the status between two markers to stdout. It gets its
// own text as an argument, so it reads no file in the workspace.
const (
	marker = "\x00done\x00"

	bashLoop = `while IFS= read -r -d '' program; do
	eval "$program" </dev/null
	printf '\0done\0%d\0done\0' $?
	printf '\0done\0' >&2
done`

	pythonLoop = `import os, sys, traceback
scope = {"os": os}
while program := b"".join(iter(lambda: sys.stdin.buffer.read(1).strip(b"\0"), b"")):
    status = 0
    try:
        exec(program, scope)
    except Exception:
        traceback.print_exc()
        status = 1
    print(f"\0done\0{status}\0done\0", end="", flush=True)
    print("\0done\0", end="", file=sys.stderr, flush=True)`
)

// Interpreter is one long-lived process that runs programs on demand and
// keeps its variables and descriptors between them.
type Interpreter struct {
	*Process
	input io.WriteCloser
	// program is the latest one sent.
	program string
}

// Session is an [Interpreter] of bash.
type Session struct{ *Interpreter }

// Session starts a shell under `guardfs run` with these flags.
func (w *World) Session(flags ...string) Session {
	w.Helper()
	return Session{w.interpret(w.underRun(flags, "bash", "-c", bashLoop), ":")}
}

// Python starts Python under `guardfs run`, for tests of single system calls.
// It has imported os, and an exception gives status 1.
func (w *World) Python(flags ...string) *Interpreter {
	w.Helper()
	return w.interpret(w.underRun(flags, "python3", "-ISc", pythonLoop), "pass")
}

// Terminal starts a shell in dir, in a new POSIX session and under no `run`.
func (w *World) Terminal(dir string) Session {
	w.Helper()
	cmd := w.Command("bash", "-c", bashLoop)
	cmd.Dir = "/"
	return Session{w.interpret(cmd, "cd "+Quote(dir))}
}

func (w *World) underRun(flags []string, argv ...string) *exec.Cmd {
	return w.Command("guardfs", slices.Concat([]string{"run"}, flags, []string{"--"}, argv)...)
}

func (w *World) interpret(cmd *exec.Cmd, first string) *Interpreter {
	w.Helper()
	input, err := cmd.StdinPipe()
	w.Must(err)
	i := &Interpreter{Process: w.Start(cmd), input: input}
	w.Cleanup(func() { i.End() })
	i.Eval(first).OK()
	return i
}

// Sh runs a script in a new `bash -e` below the session's shell, as an agent's
// shell tool does.
func (s Session) Sh(script string) Result {
	s.w.Helper()
	s.Begin(script)
	return s.Finish()
}

// Begin is [Session.Sh] without the wait. Call [Interpreter.Finish] next.
func (s Session) Begin(script string) {
	s.Send("bash -ec " + Quote(script))
	s.program = script
}

// Eval runs a program in the long-lived process itself.
func (i *Interpreter) Eval(program string) Result {
	i.w.Helper()
	i.Send(program)
	return i.Finish()
}

// Send is [Interpreter.Eval] without the wait. Call [Interpreter.Finish] next.
func (i *Interpreter) Send(program string) {
	i.program = program
	_, _ = io.WriteString(i.input, program+"\x00") // Finish reports a dead interpreter, with its output.
}

// Finish waits for the program that was sent last.
func (i *Interpreter) Finish() Result {
	i.w.Helper()
	r := Result{w: i.w, command: i.program, Stdout: i.next(&i.stdout)}
	var err error
	r.Status, err = strconv.Atoi(i.next(&i.stdout))
	i.w.Must(err)
	r.Stderr = i.next(&i.stderr)
	return r
}

func (i *Interpreter) next(from *output) (text string) {
	i.w.Helper()
	var found bool
	poll(i.w.Patience, func() bool {
		ended := i.ended()
		text, found = from.cut(marker)
		return found || ended
	})
	if !found {
		r := i.result()
		r.command = i.program
		i.w.Fatalf("the session hung or ended: %s", r)
	}
	return text
}

// End ends the interpreter and its `guardfs run`. The end of the test does too.
func (i *Interpreter) End() Result {
	i.w.Helper()
	_ = i.input.Close() // It is closed already if the process has ended.
	return i.Wait()
}

// Winner waits for programs that race to replace one version of a file, and
// returns which of them did. The rest must have been refused as stale.
func Winner[Racer interface{ Finish() Result }](w *World, racers []Racer) int {
	w.Helper()
	var winners []int
	for i, racer := range racers {
		if r := racer.Finish(); r.Status == 0 {
			winners = append(winners, i)
		} else {
			r.Says("Stale file handle")
		}
	}
	if len(winners) != 1 {
		w.Fatalf("sessions %v replaced one version, want exactly one", winners)
	}
	return winners[0]
}

// Think pauses as a model does, which makes real the reads before it.
func Think() { time.Sleep(1100 * time.Millisecond) }
