package gate

import (
	"testing"

	"guardfs/tests/harness"
)

func TestObservationsOutliveTheDaemon(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		for _, name := range []string{"f", "touched", "changed", "disguised", "unread", "dir/deep"} {
			w.Write(name, old)
		}
		a := w.Session("--session", "a")
		a.Sh("cat f touched changed disguised dir/deep; echo new > created").OK()
		a.End()
		w.Guardfs("unmount").OK()
		w.Write("changed", theirs)
		w.Sh(`touch touched; cp -p disguised "$TMPDIR"; echo new > disguised; touch -r "$TMPDIR/disguised" disguised`).OK()

		refuses(w, w.Session("--session", "b"), overwrite, notObserved, "f")
		a = w.Session("--session", "a")
		refuses(w, a, "echo mine > changed", stale, "changed")
		refuses(w, a, "echo mine > disguised", stale, "disguised")
		refuses(w, a, "echo mine > unread", notObserved, "unread")
		for _, name := range []string{"f", "touched", "dir/deep", "created"} {
			a.Sh("echo mine > " + name).OK()
			w.Holds(name, mine)
		}
	})
}

func TestStalenessOutlivesSeveralDaemons(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", old)
		w.Write("g", old)
		once := func(session, script string) harness.Result {
			defer func() { w.Guardfs("unmount").OK() }()
			return w.Guardfs("run", "--session", session, "--", "bash", "-ec", script)
		}
		once("a", "cat f g").OK()
		once("b", edit).OK()
		once("a", "true").OK()
		w.Untouched("f", func() { once("a", overwrite).Refused(stale, "f") })
		once("a", "echo mine > g; cat f").OK()
		once("a", overwrite).OK()
		w.Holds("f", mine)
	})
}

func TestAnUnnamedSessionIsNotResumed(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", old)
		w.Guardfs("run", "--", "cat", "f").Prints(old)
		w.Guardfs("unmount").OK()
		refuses(w, w.Session(), overwrite, notObserved, "f")
	})
}

// An agent's own reads are its process's, and a resumed agent is a new process.
func TestAResumedAgentKnowsWhatItRead(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		for _, name := range []string{"f", "changed", "glanced"} {
			w.Write(name, original)
		}
		const s = "program-by-rename"
		a := startAgent(w, s, "--session", "a")
		a.edits("glanced", "hello", "goodbye")
		a.reads("f")
		a.reads("changed")
		harness.Think()
		a.End()
		w.Guardfs("unmount").OK()
		w.Write("changed", original+function)

		a = startAgent(w, s, "--session", "a")
		a.cannotWrite("changed", oldCopy).Explains(stale, "changed")
		a.cannotWrite("glanced", unrelated).Explains(notObserved, "glanced")
		a.writes("f", unrelated)
	})
}
