package gate

import (
	"strings"
	"testing"

	"guardfs/gate"
	"guardfs/tests/harness"
)

// detachers run the script $1 as far from their own process as they can, and
// pass on its status.
var detachers = map[string]string{
	"setsid": `setsid -w sh -c "$1"`,
	// The orphan waits for its parent to be gone. The pipe outlives both.
	"double fork": python(`import subprocess, sys, time
status, report = os.pipe()
if os.fork() == 0:
    os.setsid()
    parent = os.getpid()
    if os.fork() == 0:
        while os.getppid() == parent:
            time.sleep(0.001)
        os.write(report, bytes([subprocess.call(["sh", "-c", sys.argv[1]])]))
    os._exit(0)
sys.exit(os.read(status, 1)[0])`) + ` "$1"`,
	"empty environment":    `env -i /bin/sh -c "$1"`,
	"nested pid namespace": `unshare --user --pid --fork sh -c "$1"`,
	"nested run":           `guardfs run -- sh -c "$1"`,
}

func TestScenario12DescendantsStayInTheSession(t *testing.T) {
	harness.Each(t, detachers, func(w *harness.World, detach string) {
		detached := func(script string) string { return "set -- " + harness.Quote(script) + "; " + detach }
		w.Write("f", old)
		var flags []string
		if w.UID == 0 && strings.HasPrefix(detach, "unshare") {
			// A confined root may make no namespace.
			flags = []string{"--mode", "danger-full-access"}
		}
		a, b := w.Session(flags...), w.Session(flags...)
		a.Sh(detached("cat f")).Prints(old)
		refuses(w, b, detached(overwrite), notObserved, "f")
		a.Sh(detached(overwrite)).OK()
		w.Holds("f", mine)
	})
}

func TestThreadsAreOneProcess(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", old)
		a := w.Python()
		a.Eval(`from concurrent.futures import ThreadPoolExecutor
def on_new_thread(job):
    with ThreadPoolExecutor() as pool:
        pool.submit(job).result()`).OK()
		const write = `on_new_thread(lambda: open("f", "w").write("mine\n"))`
		w.Untouched("f", func() { a.Eval(write).Refused(notObserved, "f") })
		a.Eval(`on_new_thread(lambda: open("f").read())`).OK()
		a.Eval(write).OK()
		w.Holds("f", mine)
	})
}

func TestRunsWithOneNameAreOneSession(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		run := func(session, script string) harness.Result {
			return w.Guardfs("run", "--session", session, "--", "sh", "-c", script)
		}
		w.Write("f", old)
		run("a", "cat f").Prints(old)
		run("b", overwrite).Refused(notObserved, "f")
		run("a", overwrite).OK()
		run("b", edit).OK()
		run("a", overwrite).Refused(stale, "f")
		w.Holds("f", theirs)

		first, second := w.Session("--session", "c"), w.Session("--session", "c")
		first.Sh("cat f").OK()
		overwrites(w, second)
	})
}

func TestUnnamedRunsShareNothing(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", old)
		w.Guardfs("run", "--", "cat", "f").Prints(old)
		refuses(w, w.Session(), overwrite, notObserved, "f")
	})
}

// The test gets a pid namespace of its own, daemon included, where it can
// choose the next pid. A new thread of the daemon may take that pid first, so
// it tries several.
func TestAReusedPIDInheritsNothing(t *testing.T) {
	type reuse struct{ prefix, reader string }
	harness.Each(t, map[string]reuse{
		"process":       {"", "wc f"},
		"POSIX session": {"setsid", "cat f"},
		"run":           {"guardfs run --", "cat f"},
	}, func(w *harness.World, c reuse) {
		w.Write("f", old)
		unshare := []string{"--pid", "--fork", "--mount-proc"}
		if w.UID != 0 {
			unshare = append(unshare, "--map-root-user")
		}
		script := `cd ..; guardfs mount ws; cd ws; trap 'cd ..; guardfs unmount ws' EXIT
			as_pid() {
				echo $(($1 - 1)) > /proc/sys/kernel/ns_last_pid
				(test $BASHPID = $1 || exit 99; shift; exec ` + c.prefix + ` "$@")
			}
			for pid in {1..9}000; do
				as_pid $pid ` + c.reader + ` && as_pid $pid sh -c '` + overwrite + `' && exit
				test $? = 99 || exit 1
			done`
		w.Untouched("f", func() {
			w.Start(w.Command("unshare", append(unshare, "bash", "-ec", script)...)).Wait().Refused(notObserved, "f")
		})
	})
}

func TestWarnModeAllowsAndReports(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", old)
		warned, strict := w.Session("--gate", "warn"), w.Session()
		warns := func(code gate.Code) {
			w.Helper()
			warned.Sh(overwrite).Exits(0).Explains(code, "f")
			w.Holds("f", mine)
		}
		warns(notObserved)
		warned.Sh("cat f").OK()
		strict.Sh(edit).OK()
		warns(stale)
		if c := w.Status().Counters; c.Warnings != 2 || c.Refusals != 0 {
			w.Errorf("want 2 warnings and no refusal: %+v", c)
		}
		refuses(w, strict, "echo again > f", stale, "f")
	})
}

func TestOffModeChecksOnlyOtherSessions(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", old)
		off, strict := w.Session("--gate", "off"), w.Session()
		strict.Sh("cat f").OK()
		overwrites(w, off)
		refuses(w, strict, "echo again > f", stale, "f")
	})
}
