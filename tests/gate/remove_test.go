package gate

import (
	"testing"

	"guardfs/tests/harness"
)

// discards would each take away the content of d/f. tests/git has those that are refused whole.
var discards = map[string]string{
	"git checkout .":                "git checkout .",
	"git restore":                   "git restore d/f",
	"rm":                            "rm d/f",
	"rm -r":                         "rm -r d",
	"mv":                            "mv d/f g",
	"mv into scratch":               "mv d/f node_modules/",
	"mv its directory into scratch": "mv d node_modules/",
}

func TestScenario16ANeighboursEditSurvives(t *testing.T) {
	harness.Each(t, discards, func(w *harness.World, discard string) {
		w.Write("d/f", old)
		w.Mkdir("node_modules")
		w.Commit()
		a, b := w.Session(), w.Session()
		b.Sh("cd d; " + edit).OK()
		refuses(w, a, discard, notObserved, "d/f")
		w.Holds("d/f", theirs)
	})
}

func TestRemovingAChangedFileIsStaleUntilReadAgain(t *testing.T) {
	harness.Each(t, map[string]bool{"changed by a session": true, "changed outside": false}, func(w *harness.World, bySession bool) {
		w.Write("f", old)
		a := w.Session()
		a.Sh("cat f").OK()
		if bySession {
			w.Session().Sh(edit).OK()
		} else {
			w.Sh(edit).OK()
		}
		refuses(w, a, "rm f", stale, "f")
		a.Sh("cat f; rm f").Prints(theirs)
		w.Lacks("f")
	})
}

func TestAChangeFromBeforeTheSessionMayBeRemoved(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", old)
		earlier := w.Session()
		earlier.Sh(edit).OK()
		earlier.End()
		w.Session().Sh("rm f").OK()
		w.Lacks("f")
	})
}

func TestScenario17OrdinaryWorkOnUnreadFiles(t *testing.T) {
	// Each step is followed by a check of the real directory.
	type work struct{ script, check string }
	harness.Each(t, map[string]work{
		"switch": {"git switch -q side", "grep -x side f; test ! -e h"},
		"merge":  {"git merge -q --no-edit side", "grep -x side f; grep -x main h"},
		"rebase": {"git rebase -q side", "grep -x side f; grep -x main h"},
		"pull":   {`git pull -q --no-rebase --no-edit "$HOME/remote" side`, "grep -x side f; grep -x main h"},
		"stash":  {"git stash -q", "grep -x old dirty"},
		"pop":    {"git stash -q; git stash pop -q", "grep -x dirty dirty"},
		"rm -r":  {"rm -r d", "test ! -e d"},
		"mv":     {"mv f g", "grep -x old g; test ! -e f"},
	}, func(w *harness.World, c work) {
		for _, name := range []string{"f", "dirty", "d/one", "d/e/two"} {
			w.Write(name, old)
		}
		w.Commit()
		w.Sh(`git switch -qc side; echo side > f; git commit -qam side; git clone -q . "$HOME/remote"
			git switch -q main; echo main > h; git add h; git commit -qm main
			git config rebase.autoStash true; echo dirty > dirty`).OK()
		w.Session().Sh(c.script).OK()
		w.Sh(c.check).OK()
		if n := w.Status().Counters.Refusals; n != 0 {
			w.Errorf("%d refusals", n)
		}
	})
}

func TestScenario18NoRemovalAfterARefusal(t *testing.T) {
	harness.Each(t, map[string]string{
		"rm":           "rm f",
		"mv":           "mv f g",
		"install":      "install new f",
		"rm and write": "rm -f f; echo mine > f",
	}, func(w *harness.World, remove string) {
		a := withNew(w)
		refuses(w, a, overwrite, notObserved, "f")
		refuses(w, a, remove, notObserved, "f")
		a.Sh("cat f").Prints(old)
		a.Sh(remove).OK()
	})
}

// branches commits f on main, and other content on the branch "side".
func branches(w *harness.World) {
	w.Write("f", old)
	w.Commit()
	w.Sh("git switch -qc side; echo side > f; git commit -qam side; git switch -q main").OK()
}

func TestScenario22SwitchingOverACommittedChange(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		branches(w)
		a := w.Session()
		a.Sh("cat f").Prints(old)
		w.Sh("echo theirs > f; git commit -qam theirs").OK()
		a.Sh("git switch -q side; git status --short").Prints("")
		w.Holds("f", "side\n")
		refuses(w, a, overwrite, stale, "f")
	})
}

func TestGitsWritesCarryNothingForward(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		branches(w)
		a := w.Session()
		a.Sh("cat f; git pull -q --ff-only . side").Prints(old)
		w.Holds("f", "side\n")
		refuses(w, a, overwrite, stale, "f")
	})
}

func TestGitMayRestoreWhatSomeoneElseDeleted(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		branches(w)
		a := w.Session()
		a.Sh("cat f").OK()
		w.Session().Sh("rm f").OK()
		a.Sh("git checkout -q f").OK()
		w.Holds("f", old)
	})
}

func TestStashAndPopMakeNobodyStale(t *testing.T) {
	harness.Each(t, map[string]bool{"own": true, "outside": false}, func(w *harness.World, own bool) {
		branches(w)
		a := w.Session()
		a.Sh("cat f; echo draft > f").OK()
		const stashAndPop = "git stash -q; grep -x old f; git stash pop -q"
		if own {
			a.Sh(stashAndPop).OK()
		} else {
			w.Sh(stashAndPop).OK()
		}
		w.Holds("f", "draft\n")
		overwrites(w, a)
	})
}
