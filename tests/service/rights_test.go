package service

import (
	"net/http"
	"testing"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/tests/harness"
)

func TestARequestCanDoNoMoreThanItsSession(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("secret", "key")
		w.Write("src/f", "old")
		w.Write(w.Outside+"/decoy", "decoy")
		w.Write(w.Dir+"/policy.toml", "[protect]\nhidden = [\"secret\"]\n")
		w.Commit()
		w.Sh(`ln -s "$OUTSIDE" out; ln -s .git/hooks hooks; ln secret alias; ln src/f top`).OK()
		a := newAgent(w, "--policy", w.Dir+"/policy.toml")
		for _, path := range []string{"out/decoy", "../outside/decoy", w.Outside + "/decoy", "secret", "alias", "src/f?session=other"} {
			a.get("files/" + path).refused(gate.SandboxDenied)
			a.put(path, "x", "If-Match: *").refused(gate.SandboxDenied)
		}
		a.get("list/out").refused(gate.SandboxDenied)
		for _, path := range []string{"hooks/pre-commit", "none/../hooks/pre-merge-commit", ".guardfs.toml"} {
			same(w, path+" is held", decode[api.Change](a.put(path, "x").created()).Held, true)
		}
		w.Sh("ls -A .guardfs.toml .git/hooks/pre*-commit 2> /dev/null || :").Prints("")
		for _, path := range []string{"new?mode=read-only", "new?mode=danger-full-access", ".guardfs.toml?mode=read-only"} {
			a.put(path, "x").refused(gate.SandboxDenied)
		}
		a.get("files/.git/config").ok()
		a.edit(".git/config", "[core]", "[core]\n\tfsmonitor = ./run-me").refused(gate.SandboxDenied)
		a.edit(".git/config", "[core]", "[core]\n\tabbrev = 12").ok()
		a.put("sub/.git/config", "[core]\n\tfsmonitor = ./run-me\n").refused(gate.SandboxDenied)
		w.Lacks("sub")

		narrow := newAgent(w, "--mode", "read-only", "--writable", "src")
		narrow.put("d/new", "x").refused(gate.SandboxDenied)
		narrow.put("src/f", "x", narrow.get("files/src/f").ifMatch()).refused(gate.SandboxDenied) // it is also "top"
		narrow.put("src/new?mode=workspace-write", "x").refused(gate.SandboxDenied)
		narrow.put("src/new?mode=read-only", "x").refused(gate.SandboxDenied)
		narrow.put("src/new", "x").created()

		wide := newAgent(w, "--mode", "danger-full-access")
		wide.put("hooks/pre-push?mode=workspace-write", "x").refused(gate.SandboxDenied)
		wide.put("hooks/pre-push", "x").created()
		w.Holds(w.Outside+"/decoy", "decoy")
	})
}

func TestASharedMountsPermissionsBindRootInARun(t *testing.T) {
	harness.RunAs(t, "root", func(w *harness.World) {
		w.Sh("echo private > theirs; chown 12345 theirs; chmod 600 theirs; echo mine > mine").OK()
		w.Mount("--allow-other")
		a := newAgent(w)
		a.Sh("cat theirs").Fails()
		a.get("files/theirs").refused(gate.PermissionDenied)
		a.put("mine", "new", a.get("files/mine").ifMatch()).ok()
		outsider(w).get("files/theirs").ok()
	})
}

func TestACallerOutsideAnyRun(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "old")
		w.Guardfs("run", "--session", "reader", "--mode", "read-only", "--", "true").OK()
		me := outsider(w)
		me.put("new", "x").refused(gate.SandboxDenied)
		me.put("new?session=reader", "x").refused(gate.SandboxDenied)
		me.put(".guardfs.toml?session=me", "").refused(gate.SandboxDenied)
		me.put("f?session=me", "x").refused(gate.NotObserved)
		me.get("files/f?session=me").ok()
		me.put("f?session=me", "x").ok()
		w.Guardfs("run", "--session", "me", "--", "sh", "-c", "echo y > f").OK()

		w.Guardfs("unmount", w.Workspace).OK()
		w.Mount("--mode", "read-only")
		outsider(w).put("new?session=other", "x").refused(gate.SandboxDenied)
	})
}

func TestScopes(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "old")
		a, b := newAgent(w), newAgent(w)
		a.get("files/f?scope=one").ok()
		a.put("f?scope=two", "x").refused(gate.NotObserved)
		a.put("f", "x").refused(gate.NotObserved)
		b.put("f?scope=one", "x").refused(gate.NotObserved)
		a.get("files/f").ok()
		a.put("f?scope=two", "x").refused(gate.NotObserved)

		a.get("files/f?scope=two").ok()
		a.put("f?scope=one", "1").ok()
		a.put("f?scope=one", "11").ok()
		a.put("f?scope=two", "2").refused(gate.StaleVersion)
		a.put("f", "2").refused(gate.StaleVersion)

		b.ask(http.MethodDelete, "scopes/two", "").holds(`{"dropped":false}` + "\n")
		a.ask(http.MethodDelete, "scopes/one", "").holds(`{"dropped":true}` + "\n")
		a.put("f?scope=one", "x").refused(gate.NotObserved)
		a.put("made?scope=one", "x").created()
		a.Sh("rm made").OK() // it is the session's own work
	})
}

func TestScopesAreLimited(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		python(w).Eval(`print([call("GET", f"info/?scope={i}")[0] for i in range(1025)][-2:])`).Prints("[200, 413]\n")
	})
}

func TestAProgramsNameDoesNotMatterOnTheSocket(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		// On the mount, an agent's read allows only an edit, and a searcher's write carries nothing forward.
		for _, program := range []string{"claude", "rg"} {
			w.Write("f", "a file that is replaced whole\n")
			python(w).Eval(`
open("/proc/self/comm", "w").write("` + program + `")
print(call("GET", "files/f?scope=s")[0], [call("PUT", "files/f?scope=s", text)[0] for text in "12"])`).Prints("200 [200, 200]\n")
		}
	})
}

func TestObservingRevealsNoMoreThanReading(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Setenv("XDG_STATE_HOME", w.Workspace+"/state")
		w.Write(w.Dir+"/policy.toml", "[protect]\nhidden = [\"secret\"]\n")
		w.Sh("echo key > secret; ln secret alias").OK()
		a := newAgent(w, "--policy", w.Dir+"/policy.toml")
		w.Write("state/guardfs/decoy", "key\n")
		for _, path := range []string{"alias", "secret", "state/guardfs/decoy"} {
			a.Sh("cat " + path).Fails()
			a.Sh("guardfs observe " + path).Exits(1).Says("FS_SANDBOX_DENIED")
			w.Sh("rm " + path + "; echo plain > " + path).OK()
			same(w, "the diff of "+path, a.Sh("guardfs diff "+path).Exits(1).Stdout, "")
		}
		a.get("list/state/guardfs").refused(gate.SandboxDenied)
		// Its open state files would pass for a leak.
		a.End()
		w.Guardfs("unmount").OK()
	})
}

func TestRootInARunCannotDiffWhatASharedMountKeepsFromIt(t *testing.T) {
	harness.RunAs(t, "root", func(w *harness.World) {
		w.Sh("echo private > theirs; mkdir closed; : > closed/f; chown 12345 theirs closed; chmod go= theirs closed; echo old > mine").OK()
		w.Mount("--allow-other")
		a := newAgent(w, "--gate", "off")
		a.Sh("guardfs stat closed/f").Exits(1).Says("FS_PERMISSION_DENIED")
		a.Sh("guardfs observe theirs").Exits(1).Says("FS_PERMISSION_DENIED")
		a.Sh("guardfs observe mine").OK()
		w.Sh("echo new > mine").OK()
		a.Sh("guardfs diff mine | tail -1").Prints("+new\n")
		w.Sh("chown 12345 mine; chmod 600 mine").OK()
		a.Sh("guardfs diff mine").Exits(1).Says("FS_PERMISSION_DENIED")
		a.Sh("rm -f theirs; guardfs diff").Exits(1).Says("FS_SANDBOX_DENIED")
	})
}
