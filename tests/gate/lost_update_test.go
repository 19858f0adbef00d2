package gate

import (
	"fmt"
	"strings"
	"testing"

	"guardfs/tests/harness"
)

const (
	original  = "package p\n\nconst greeting = \"hello\"\n\nfunc Add(a, b int) int {\n\treturn a + b\n}\n"
	function  = "\nfunc Sub(a, b int) int {\n\treturn a - b\n}\n"
	secrets   = "API_KEY=abc123\nDB_URL=postgres://db/app\n"
	unrelated = "DEBUG=true\n"
)

// agentScript runs one expression for each line of its input. Like the real
// agents, it reads a file again just before each write.
const agentScript = `import os, sys, traceback
def read(path):
    with open(path, "rb") as f:
        return f.read().decode()
def put(path, text):
    with open(path, "wb") as f:
        f.write(text.encode())
def in_place(path, text):
    read(path)
    put(path, text)
def by_rename(path, text):
    read(path)
    put(path + ".tmp", text)
    try:
        os.replace(path + ".tmp", path)
    except OSError:
        os.remove(path + ".tmp")
        raise
def then_truncate(path, text):
    read(path)
    with open(path, "r+b", buffering=0) as f:
        f.write(text.encode())
        f.truncate()
write = globals()[sys.argv[1]]
def edit(path, old, new):
    write(path, read(path).replace(old, new))
def copy(source, path):
    write(path, read(source))
for line in sys.stdin:
    try:
        eval(line)
        print(0, flush=True)
    except OSError as error:
        print(error, file=sys.stderr, flush=True)
        print(1, flush=True)
`

// styles say what in gate.agents an agent is matched by, and how it writes.
var styles = map[string]struct{ program, script, write string }{
	"program-in-place":  {"codex", "tool.py", "in_place"},
	"program-by-rename": {"claude", "tool.py", "by_rename"},
	"script-in-place":   {"python3", "gemini.py", "in_place"},
	"script-by-rename":  {"python3", "dsh.py", "by_rename"},
}

// agent is one long-lived agent process in a session.
type agent struct {
	harness.Session
	w     *harness.World
	style string
}

func startAgent(w *harness.World, style string, flags ...string) agent {
	w.Helper()
	s := styles[style]
	program, script := w.Outside+"/"+s.program, w.Outside+"/"+s.script
	w.Write(script, agentScript)
	w.Sh(`ln -sf "$(command -v python3)" ` + program).OK()
	a := agent{w.Session(flags...), w, style}
	a.Eval(fmt.Sprintf("coproc AGENT { exec %s -IS %s %s; }", program, script, s.write)).OK()
	return a
}

// call runs one of agentScript's functions.
func (a agent) call(function string, args ...string) harness.Result {
	a.w.Helper()
	var expression strings.Builder
	for _, arg := range args {
		fmt.Fprintf(&expression, "%q,", arg)
	}
	line := harness.Quote(function + "(" + expression.String() + ")")
	return a.Eval(`printf '%s\n' ` + line + ` >&"${AGENT[1]}"; read -r status <&"${AGENT[0]}"; [ "$status" = 0 ]`)
}

func (a agent) reads(path string) {
	a.w.Helper()
	a.call("read", path).OK()
}

func (a agent) writes(path, content string) {
	a.w.Helper()
	a.call("write", path, content).OK()
	a.w.Holds(path, content)
}

func (a agent) edits(path, from, to string) {
	a.w.Helper()
	want := strings.ReplaceAll(a.w.Read(path), from, to)
	a.call("edit", path, from, to).OK()
	a.w.Holds(path, want)
}

func (a agent) cannotWrite(path, content string) (r harness.Result) {
	a.w.Helper()
	a.w.Untouched(path, func() {
		a.w.Helper()
		r = a.call("write", path, content).Fails().Says("Stale file handle")
	})
	// What the mount shows must not be the truncation that was held back.
	a.Sh("stat -c %s " + path).Prints(fmt.Sprintln(a.w.Stat(path).Size()))
	a.w.Lacks(path + ".tmp")
	return r
}

// everyStyle starts an agent of each style in a session of its own. They share
// a world so that they can share the pauses.
func everyStyle(w *harness.World) (agents []agent) {
	w.Helper()
	for name := range styles {
		agents = append(agents, startAgent(w, name))
	}
	return agents
}

// neighbourAdds adds a function to two files that each agent has read: to one
// from another session, and to one behind the mount.
func neighbourAdds(w *harness.World) (each func(steps func(a agent, f string))) {
	w.Helper()
	agents := everyStyle(w)
	each = func(steps func(a agent, f string)) {
		for _, a := range agents {
			steps(a, a.style+"/inside")
			steps(a, a.style+"/outside")
		}
	}
	each(func(_ agent, f string) { w.Write(f, original) })
	each(agent.reads)
	harness.Think()
	add := func(name string) string {
		return "for f in */" + name + "; do cat $f; printf %s " + harness.Quote(function) + " >> $f; done"
	}
	w.Session().Sh(add("inside")).OK()
	w.Sh(add("outside")).OK()
	return each
}

var oldCopy = strings.Replace(original, "hello", "goodbye", 1)

func TestScenario24And27AnOldCopyIsStaleUntilItIsRead(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		each := neighbourAdds(w)
		each(func(a agent, f string) {
			a.cannotWrite(f, oldCopy).Explains(stale, f)
			a.cannotWrite(f, oldCopy)
		})
		harness.Think()
		each(func(a agent, f string) {
			a.cannotWrite(f, oldCopy).Explains(stale, f)
			w.Holds(f, original+function)
		})
		each(agent.reads)
		harness.Think()
		each(func(a agent, f string) { a.writes(f, oldCopy) })
	})
}

func TestScenario25AnEditKeepsBothChanges(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		each := neighbourAdds(w)
		each(func(a agent, f string) {
			a.edits(f, "hello", "goodbye")
			w.Holds(f, oldCopy+function)
			a.cannotWrite(f, oldCopy).Explains(stale, f)
			a.edits(f, "goodbye", "hello")
			a.edits(f, "a - b", "a - b - 1")
		})
		harness.Think()
		each(func(a agent, f string) { a.cannotWrite(f, original).Explains(stale, f) })
	})
}

func TestScenario26AddingOverAnUnreadFile(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write(".gitignore", ".env.local\n")
		w.Commit()
		agents := everyStyle(w)
		for _, a := range agents {
			env, version, empty := a.style+"/.env.local", a.style+"/VERSION", a.style+"/empty"
			w.Write(env, secrets)
			w.Write(version, "1.9.9\n")
			w.Write(empty, "")
			a.cannotWrite(env, unrelated).Explains(notObserved, env)
			a.cannotWrite(env, "")
			a.edits(env, "abc123", "xyz789")
			a.edits(version, "1.9.9", "2.0.0")
			a.writes(empty, unrelated)
		}
		harness.Think()
		for _, a := range agents {
			env := a.style + "/.env.local"
			a.cannotWrite(env, unrelated).Explains(notObserved, env)
			a.Sh("cat " + env).OK()
			a.writes(env, unrelated)
		}
	})
}

// A file of this size reaches the daemon in two requests, and a write in place
// is judged at the first.
func TestLostUpdateInALargeFile(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		w.Sh(`seq -f 'line %g of a file that is large, but still judged' 30000 > "$OUTSIDE/copy"`).OK()
		for _, a := range everyStyle(w) {
			early, late, unread := a.style+"/early", a.style+"/late", a.style+"/unread"
			for _, f := range []string{early, late, unread} {
				w.Write(f, w.Read(w.Outside+"/copy"))
			}
			a.Sh("cat " + early + " " + late + " > /dev/null").OK()
			w.Sh("sed -i '100s/.*/theirs/' " + early + "; sed -i '29000s/.*/theirs/' " + late).OK()
			for _, f := range []string{early, late} {
				w.Untouched(f, func() { a.call("copy", w.Outside+"/copy", f).Refused(stale, f) })
			}
			a.edits(unread, "line 7 ", "line seven ")
			a.edits(early, "line 7 ", "line seven ")
			if styles[a.style].write == "in_place" {
				// Its first request cannot be told from the old copy's.
				w.Untouched(late, func() { a.call("edit", late, "line 7 ", "line seven ").Refused(stale, late) })
				a.Sh("cat " + late + " > /dev/null").OK()
			}
			a.edits(late, "line 7 ", "line seven ")
		}
	})
}

func TestOnlyListedProgramsAreChecked(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", secrets)
		w.Python().Eval(`open("f").read(); open("f", "w").write("mine\n")`).OK()
		w.Holds("f", mine)
	})
}

func TestWriteThenTruncateIsAReplacement(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", original)
		w.Write("unread", original)
		a := startAgent(w, "program-in-place")
		a.Sh("cat f").OK()
		w.Write("f", original+function)
		for path, text := range map[string]string{"f": original, "unread": unrelated} {
			w.Untouched(path, func() { a.call("then_truncate", path, text).Fails().Says("Stale file handle") })
		}
		edited := strings.Replace(original, "hello", "hi", 1) + function
		a.call("then_truncate", "f", edited).OK()
		w.Holds("f", edited)
	})
}

func TestItsOwnCheckoutLeavesAnAgentFreeToEdit(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", original)
		w.Commit()
		a := startAgent(w, "program-by-rename")
		a.Sh("cat f").OK()
		a.writes("f", original+function)
		a.Sh("git checkout -q f").OK()
		a.writes("f", original+function)
	})
}
