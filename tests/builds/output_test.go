package builds

import (
	"strings"
	"testing"

	"guardfs/gate"
	"guardfs/tests/harness"
)

func TestABuildToolReplacesWhatIsCommitted(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write(output, "committed\n")
		alice, bob := project(w)
		refuses(w, alice, "echo mine > "+output, gate.NotObserved, output)
		replaces(w, bob, compile, output)
		// An edit by hand is nobody's work once it is committed.
		bob.Sh("cat out/n.s; echo edited >> out/n.s; git commit -qam edited").OK()
		replaces(w, w.Session(), compile, output)
	})
}

func TestABuildToolLeavesWork(t *testing.T) {
	const edit = "cat out/n.s; echo edited >> out/n.s"
	harness.Each(t, map[string]func(w *harness.World, bob harness.Session){
		"a session's file":           func(_ *harness.World, bob harness.Session) { bob.Sh("mkdir out; echo bob > out/n.s").OK() },
		"a session's edit of output": func(_ *harness.World, bob harness.Session) { bob.Sh(compile + ";" + edit).OK() },
		"the user's edit of output": func(w *harness.World, bob harness.Session) {
			bob.Sh(compile).OK()
			w.Sh(edit).OK()
		},
	}, func(w *harness.World, work func(*harness.World, harness.Session)) {
		alice, bob := project(w)
		work(w, bob)
		w.Untouched(output, func() { alice.Sh("rm -rf out").Fails() })
		refuses(w, alice, recompile, gate.NotObserved, output)
	})
}

func TestARefusalNamesThreeWaysOn(t *testing.T) {
	harness.Each(t, map[string]func(w *harness.World, alice harness.Session) harness.Session{
		"observe": func(_ *harness.World, alice harness.Session) harness.Session {
			alice.Sh("guardfs observe out").OK()
			return alice
		},
		"ignore": func(_ *harness.World, alice harness.Session) harness.Session {
			alice.Sh("echo /out > .gitignore").OK()
			return alice
		},
		"exempt": func(w *harness.World, _ harness.Session) harness.Session {
			return w.Session(policy(w, `exempt = ["out/"]`)...)
		},
	}, func(w *harness.World, step func(*harness.World, harness.Session) harness.Session) {
		alice, _ := project(w)
		// guardfs cannot know what wrote this.
		w.Sh(compile).OK()
		said := refuses(w, alice, recompile, gate.NotObserved, output)
		for _, way := range []string{"guardfs observe out", ".gitignore", "gate.exempt"} {
			if !strings.Contains(said, way) {
				w.Fatalf("want %q in: %s", way, said)
			}
		}
		replaces(w, step(w, alice), recompile, output)
	})
}

func TestOtherProgramsMeetTheWholeGate(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("committed", "old\n")
		w.Write("write.py", "import sys\nopen(sys.argv[1], 'w').write('mine')\n")
		alice, bob := project(w)
		bob.Sh(compile).OK()
		for _, path := range []string{output, "committed"} {
			copiers := []string{"echo mine > ", "echo mine >> ", "cat n.c > ", "tee < n.c ", "cp n.c ", "cp n.c $$$$.c; mv $$$$.c "}
			for _, command := range copiers {
				refuses(w, alice, command+path, gate.NotObserved, path)
				refuses(w, alice, "make -f /dev/null --eval 'all: ; "+command+path+"'", gate.NotObserved, path)
			}
			for _, command := range []string{"python3 -IS write.py ", "truncate -s 0 ", "dd status=none if=n.c of=", "cc -S n.c -o - > ", "python3 -IS -m json.tool <<< 1 - "} {
				refuses(w, alice, command+path, gate.NotObserved, path)
			}
		}

		alice.Sh("cat out/n.s").OK()
		bob.Sh(recompile).OK()
		refuses(w, alice, "echo mine > "+output, gate.StaleVersion, output)
	})
}

func TestABuildObservesNothingForItsSession(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		alice, _ := project(w)
		alice.Sh(compile).OK()
		refuses(w, alice, "echo mine > n.c", gate.NotObserved, "n.c")
	})
}

func TestWhatAShellOrACopierWritesForMakeIsWork(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("Makefile", "all:\n\techo bob > echoed.s\n\tcp n.c copied.s\n\ttee teed.s < n.c\n")
		alice, bob := project(w)
		bob.Sh("make").OK()
		for _, path := range []string{"echoed.s", "copied.s", "teed.s"} {
			refuses(w, alice, "cc -S n.c -o "+path, gate.NotObserved, path)
		}
	})
}

func TestWhatABuildToolReadAndRewroteIsWork(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("source.s", "old\n")
		w.Write("Makefile", "all:\n\tperl -pi -e s/old/bob/ source.s\n")
		alice, bob := project(w)
		bob.Sh("make").OK()
		w.Untouched("source.s", func() {
			alice.Sh("rm source.s").Fails()
			alice.Sh("git commit -am all").Fails().Explains(gate.StaleVersion, "source.s")
		})
		refuses(w, alice, "cc -S n.c -o source.s", gate.NotObserved, "source.s")
	})
}

func TestABuildToolIsStaleIfItReadAnOlderVersion(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("Makefile", "all:\n\tpython3 -IS update.py\n")
		w.Write("update.py", `import os, time
text = open("out/n.s").read()
os.mkdir(os.environ["TMPDIR"] + "/read")
while not os.path.exists(os.environ["TMPDIR"] + "/go"):
    time.sleep(0.01)
open("out/n.s", "w").write(text + "updated")
`)
		alice, bob := project(w)
		bob.Sh(compile).OK()
		alice.Begin("make")
		w.Eventually("the read", func() bool { return w.Exists(w.Temp + "/read") })
		replaces(w, bob, recompile, output)
		w.Untouched(output, func() {
			w.Write(w.Temp+"/go", "")
			alice.Finish().Refused(gate.StaleVersion, output)
		})
		replaces(w, alice, `rmdir "$TMPDIR/read"; make`, output)
	})
}

func TestBuildOutputIsNobodysForGit(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("tracked.s", "committed\n")
		alice, bob := project(w)
		const build = compile + "; cc -S n.c -o tracked.s"
		for _, script := range []string{"git reset -q --hard; git clean -qfd", "git checkout -q .; rm -r out", "git stash -qu", "git add -A; git commit -qm built"} {
			bob.Sh(build).OK()
			alice.Sh(script).OK()
			w.Sh("git status --porcelain").Prints("")
		}
	})
}

func TestBuildOutputOutlivesTheDaemon(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		alice, bob := project(w)
		bob.Sh(compile + "; cc -S n.c -o out/edited.s").OK()
		alice.End()
		bob.End()
		w.Guardfs("unmount").OK()
		w.Write("out/edited.s", "edited\n")

		carol := w.Session()
		replaces(w, carol, recompile, output)
		refuses(w, carol, "cc -S n.c -o out/edited.s", gate.NotObserved, "out/edited.s")
	})
}

func TestThePolicyListsBuildTools(t *testing.T) {
	const generator = "import sys\nopen('made', 'w').write(sys.argv[1])\n"
	harness.Each(t, map[string]struct{ name, command string }{
		"a program": {"shuf", "shuf -o made -e "},
		"a script":  {"conjure", "python3 -BS tools/conjure.py "},
		"a module":  {"conjure", "PYTHONPATH=tools python3 -BS -m conjure "},
	}, func(w *harness.World, c struct{ name, command string }) {
		w.Write("tools/conjure.py", generator)
		alice, bob := project(w, policy(w, `builders = ["`+c.name+`"]`)...)
		alice.Sh(c.command + "one").OK()
		replaces(w, bob, c.command+"two", "made")
		refuses(w, w.Session(), c.command+"three", gate.NotObserved, "made")
	})
}

func TestWithNoBuildersACompilerMeetsTheWholeGate(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		alice, bob := project(w, policy(w, `builders = ["!*"]`)...)
		bob.Sh(compile).OK()
		refuses(w, alice, recompile, gate.NotObserved, output)
	})
}

func TestUntrackedLogsAndReportsAreExempt(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("tracked.log", "old\n")
		alice, bob := project(w)
		const reports = "build.log logs/server.log coverage.out coverage.xml .coverage lcov.info junit.xml reports/TEST-suite.xml"
		bob.Sh("mkdir logs reports; echo bob | tee " + reports).OK()
		alice.Sh("echo alice | tee " + reports).OK()
		bob.Sh("rm " + reports).OK()

		refuses(w, alice, "echo mine > tracked.log", gate.NotObserved, "tracked.log")
		// Source with a like name is not.
		bob.Sh("echo bob | tee coverage.go junit.md log.c").OK()
		for _, path := range []string{"coverage.go", "junit.md", "log.c"} {
			refuses(w, alice, "echo mine > "+path, gate.NotObserved, path)
		}
	})
}
