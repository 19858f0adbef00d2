package service

import (
	"net/http"
	"strings"
	"testing"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/tests/harness"
)

func TestTheSocketAndTheMountShareOneGate(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "one\ntwo\n")
		a, b := newAgent(w), newAgent(w, "--session", "b")
		w.Untouched("f", func() {
			a.put("f", "blind").is(http.StatusPreconditionRequired).refused(gate.NotObserved)
			a.put("f", "blind", "If-Match: *").refused(gate.NotObserved)
			a.edit("f", "absent", "x").refused(gate.NotObserved)
		})
		a.Sh("cat f").OK()
		change := decode[api.Change](a.put("f", "one\n2\n").ok())
		same(w, "the change", string(change.Operation)+" "+*change.Before+*change.After, "update one\ntwo\none\n2\n")
		a.Sh("echo 3 >> f").OK()
		a.get("files/f").holds("one\n2\n3\n")

		b.Sh("sed -i s/one/1/ f").OK()
		stale := a.edit("f", "3", "three").is(http.StatusPreconditionFailed).refused(gate.StaleVersion)
		same(w, "who", stale.LastWriter.Session+" "+string(stale.LastWriter.Program), "b sed")
		same(w, "what", stale.Diff, "--- a/f\n+++ b/f\n@@ -1,3 +1,3 @@\n-one\n+1\n 2\n 3\n")

		b.get("files/f").ok()
		a.get("files/f").ok()
		b.put("f", "b\n").ok()
		a.Sh("echo a > f").Refused(gate.StaleVersion, "f")
		a.Sh("rm f").Fails()

		a.get("files/f").ok()
		b.Sh("rm f").OK()
		a.put("f", "again").refused(gate.StaleVersion)
		a.put("f", "again").created()
		w.Sh("rm f").OK()
		a.get("files/f").refused(gate.NotFound)
		a.edit("f", "again", "x").refused(gate.NotFound)
		a.put("f", "told").created()
	})
}

func TestTheWriterIsKnownAfterItsRun(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		w.Write("f", "old\n")
		a, b := newAgent(w), newAgent(w)
		b.put("f", "new\n", a.get("files/f").ifMatch()).ok()
		b.End()
		newAgent(w).get("info/f").ok()
		if stale := a.put("f", "mine\n").refused(gate.StaleVersion); stale.LastWriter == nil {
			w.Fatalf("no writer in %+v", stale)
		}
	})
}

func TestIntentsHoldInEveryGateMode(t *testing.T) {
	harness.Each(t, map[string]string{"enforce": "enforce", "off": "off"}, func(w *harness.World, mode string) {
		a, b := newAgent(w, "--gate", mode), newAgent(w, "--gate", mode)
		first := a.put("f", "1", "If-None-Match: *").created()
		a.put("f", "2", "If-None-Match: *").is(http.StatusPreconditionFailed).refused(gate.NotObserved)
		second := b.put("f", "2", first.ifMatch()).ok()
		a.get("files/f").ok()
		a.put("f", "3", first.ifMatch()).refused(gate.StaleVersion)
		a.edit("f", "2", "3", first.ifMatch()).refused(gate.StaleVersion)
		a.put("none", "3", second.ifMatch()).refused(gate.StaleVersion)
		b.edit("f", "2", "3", second.ifMatch()).ok()
		b.put("f", "4").ok()
		w.Sh("ls -A; cat f").Prints("f\n4")
	})
}

func TestEdit(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "a\r\nb\r\nb\r\nlf\n")
		w.Write("binary", "a\x00")
		a := newAgent(w)
		a.Sh("cat f binary > /dev/null").OK()
		a.edit("binary", "a", "b").refused(gate.NotText)
		a.edit("f", "c", "x").refused(gate.EditNotFound)
		a.edit("f", "b", "x").refused(gate.AmbiguousEdit)
		a.edit("f", "a\nb", "1\n2\n3").ok()
		all := decode[api.Change](a.ask(http.MethodPatch, "files/f?show=none", `{"old": "\n", "new": ";\n", "all": true}`))
		same(w, "the change", all, api.Change{Path: "f", Operation: api.Update, Version: all.Version, Size: 20, Replacements: 5})
		w.Holds("f", "1;\r\n2;\r\n3;\r\nb;\r\nlf;\n")
		same(w, "omitted", decode[api.Change](a.put("binary?show=diff", "text")).Omitted, true)
	})
}

func TestAWriteKeepsWhatTheFileWas(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "old")
		w.Write("d/other", "")
		w.Sh(`chmod 4751 f; setfattr -n user.note -v kept f; ln -s f link; ln f d/hard; ln f "$OUTSIDE/store"; ln -s new/file dangling`).OK()
		a := newAgent(w)
		a.Sh("cat link").OK()
		a.put("link", "new").ok()
		const look = `cat f d/hard "$OUTSIDE/store"; readlink link; stat -c '%a %h' f; test f -ef d/hard; getfattr --only-values -n user.note f`
		w.Sh(look).Prints("newnewoldf\n751 2\nkept")
		a.Sh(look).Prints("newnewoldf\n751 2\nkept")

		a.Eval("umask 027").OK()
		a.put("dangling", "made").created()
		a.Sh("stat -c %a new new/file; cat dangling").Prints("750\n640\nmade")
		if w.UID != 0 {
			a.Sh("chmod 400 f; chmod 0 new/file").OK()
			a.put("f", "x").refused(gate.PermissionDenied)
			a.get("files/new/file").refused(gate.PermissionDenied)
		}
	})
}

func TestProcessesOnTheMountSeeAWriteAtOnce(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		python(w).Eval(`
for i in range(60):
    name = f"d{i // 2}/f{i}"
    assert not os.path.exists(name) and (i % 2 or f"d{i // 2}" not in os.listdir())
    assert i % 2 == 0 or len(os.listdir(f"d{i // 2}")) == 1
    for content in "a" * i, "b" * i, "c":
        for sent in ["unread"] * (i % 3) + [content]:
            assert call("PUT", f"files/{name}?show=none", sent)[0] < 300
        assert os.stat(name).st_size == len(content) and open(name).read() == content, name
        assert f"d{i // 2}" in os.listdir() and f"f{i}" in os.listdir(f"d{i // 2}")`).OK()
	})
}

func TestUndoTakesBackWhatTheSocketWrote(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		large := strings.Repeat("large\n", 50_000) + "end\n"
		w.Write("small", "old\n")
		w.Write("large", large)
		a := newAgent(w, "--session", "a")
		a.put("small", "new\n", a.get("files/small").ifMatch()).ok()
		a.put("small", "newer\n").ok()
		a.get("files/large?scope=s", "Range: bytes=0-0").holds("l")
		a.edit("large?scope=s&show=none", "end", "changed").ok()
		a.put("d/e/made", "x").created()
		a.End()
		w.Guardfs("undo", "--session", "a").Exits(0)
		w.Sh("ls -A; cat small large").Prints("large\nsmall\nold\n" + large)
	})
}

func TestHardLinksAreFoundNearAndFar(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		w.Sh(`mkdir -p crowd/d near/{a,b} far; (cd crowd; seq 5000 | xargs touch)
			echo old | tee near/a/f near/a/g crowd/d/h >/dev/null; ln near/a/f near/b/f; ln near/a/g near/g; ln crowd/d/h far/h`).OK()
		a := newAgent(w, "--gate", "off")
		a.put("near/a/f", "put\n").ok()
		a.Sh("echo shell > near/a/g").OK()
		a.put("crowd/d/h", "far\n").ok()
		w.Sh("cat near/b/f near/g far/h").Prints("put\nshell\nfar\n")
	})
}
