package gate

import (
	"strings"
	"testing"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/tests/harness"
)

func exempting(file string) string { return "[gate]\nexempt = [\"" + file + "\"]\n" }

// awaitClass waits until the session has heard of a policy that gives the file that class.
func awaitClass(w *harness.World, s harness.Session, file string, class gate.Class) {
	w.Helper()
	w.Eventually(file+" to be "+string(class), func() bool {
		return strings.Contains(s.Sh("guardfs why "+file).Stdout, " "+string(class)+" (")
	})
}

func TestALiveRunFollowsTheGatesLists(t *testing.T) {
	layers := map[string]func(*harness.World) string{
		"workspace": func(*harness.World) string { return ".guardfs.toml" },
		"user":      func(w *harness.World) string { return w.Home + "/.config/guardfs/policy.toml" },
	}
	harness.Each(t, layers, func(w *harness.World, layer func(*harness.World) string) {
		for _, file := range []string{"a", "b", "c"} {
			w.Write(file, old)
		}
		s := w.Session()
		nested := "guardfs run -- sh -c 'echo ready; until [ -e $TMPDIR/go ]; do sleep 0.01; done; echo new > c' > $TMPDIR/nested &"
		s.Sh(nested + "\nuntil [ -s $TMPDIR/nested ]; do sleep 0.01; done").OK()
		s.Sh("echo new > a").Refused(gate.NotObserved, "a")

		w.Write(layer(w), exempting("[abc]"))
		awaitClass(w, s, "a", gate.Ignored)
		s.Sh("echo new > a; touch $TMPDIR/go").OK()
		w.Holds("a", "new\n")
		w.Eventually("the nested run to write", func() bool { return w.Read("c") == "new\n" })

		w.Write(layer(w), "")
		awaitClass(w, s, "b", gate.Guarded)
		s.Sh("echo new > b").Refused(gate.NotObserved, "b")
	})
}

func TestALiveRunTakesNothingElseFromThePolicy(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		for _, file := range []string{"a", "b", "c"} {
			w.Write(file, old)
		}
		w.Write("own.toml", exempting("c"))
		s := w.Session("--policy", w.Workspace+"/own.toml")
		s.Sh("cat own.toml > /dev/null; echo " + harness.Quote(exempting("b")) + " > own.toml").OK()

		w.Write(w.Home+"/.config/guardfs/policy.toml", exempting("a")+"mode = \"off\"\n[containment]\nmode = \"read-only\"\n")
		awaitClass(w, s, "a", gate.Ignored)
		s.Sh("echo new > a; echo new > c").OK()
		s.Sh("echo new > b").Refused(gate.NotObserved, "b")
	})
}

func TestALiveRunKeepsItsListsWhileThePolicyIsBroken(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("a", old)
		w.Write(".guardfs.toml", exempting("a"))
		s := w.Session()
		w.Write(".guardfs.toml", "[gate]\nexmept = []\n")
		w.Eventually("the run to name the fault", func() bool {
			return strings.Contains(s.Sh(":").Stderr, `.guardfs.toml:2: unknown key "gate.exmept"`)
		})
		s.Sh("echo new > a").OK()
	})
}

func TestARunCannotChangeItsOwnLists(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("conf/policy", "")
		w.Sh("ln -s conf/policy .guardfs.toml").OK()
		w.Write("a", old)
		const exempt = `printf '[gate]\nexempt = ["a"]\n'`
		for _, change := range []string{
			exempt + " >> conf/policy", "mv conf other; mkdir conf; " + exempt + " > conf/policy",
			exempt + " > own; ln -sfn own .guardfs.toml", "ln conf/policy link && " + exempt + " >> link",
		} {
			s := w.Session()
			s.Sh(change) // it is held or refused
			s.Sh("guardfs run -- sh -c 'echo new > a'").Refused(gate.NotObserved, "a")
			w.Holds(".guardfs.toml", "")
			w.Guardfs("held", "discard").OK()
		}
		w.Holds(".guardfs.toml", "")
	})
}

func TestANestedRunCannotSendOtherLists(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("a", old)
		w.Python().Eval(`
import json, socket, subprocess, time
policy = json.loads(subprocess.check_output(["guardfs", "policy", "--json"]))
body = json.dumps(dict(policy=policy))
link = socket.socket(socket.AF_UNIX)
link.connect(os.environ["GUARDFS_SOCKET"])
link.sendall(f"POST /v1/runs HTTP/1.1\r\nHost: x\r\nUpgrade: ` + api.RunProtocol + `\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
assert link.recv(4096).startswith(b"HTTP/1.1 101")
policy["gate"]["exempt"] = ["a"]
link.sendall(json.dumps(dict(policy=policy)).encode() + b"\n")
time.sleep(0.3)
open("a", "w").write("new")`).Says("Stale file handle").Fails()
		w.Holds("a", old)
	})
}
