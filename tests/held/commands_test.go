package held

import (
	"strings"
	"syscall"
	"testing"

	"guardfs/gate"
	"guardfs/tests/harness"
)

const edit = "cat .envrc > /dev/null; echo held > .envrc"

func TestTheWriterAndTheUserAreTold(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		seed(w)
		run := succeeds(w, w.Guardfs("run", "--", "sh", "-c", edit+"; echo more >> .envrc; echo x > .mcp.json"))
		if lines := run.Notices(); len(lines) != 2 || !strings.Contains(lines[0], ".envrc is protected") || !strings.Contains(lines[1], "held: .envrc, .mcp.json.") {
			w.Fatalf("want one line for the writer, and one as the run ends: %s", run)
		}
		contains(w, w.Guardfs("status").OK().Stdout, "held         change .envrc: by run-1", "held         create .mcp.json")
		contains(w, w.Guardfs("held", "diff", ".envrc").OK().Stdout, "--- a/.envrc\n", "-env\n+held\n+more\n")
		contains(w, w.Guardfs("why", ".vscode/settings.json").OK().Stdout, "is allowed, but held until the user applies it")
		w.Guardfs("held", "diff", "main.txt").Exits(1).Says("no change to main.txt is held")
	})
}

func contains(w *harness.World, text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Fatalf("want %q in: %s", part, text)
		}
	}
}

func TestApplyTakesPathsAndCanBeUndone(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		seed(w)
		w.Guardfs("held", "apply").Prints("Nothing is held.\n")
		s := w.Session()
		succeeds(w, s.Sh(edit+"; echo new > .claude/commands/c.md; rm .claude/commands/a.md"))
		said := w.Sh("cd .claude; guardfs held apply commands").OK().Stdout
		holds(w, "change .envrc")
		w.Holds(".claude/commands/c.md", "new\n")
		w.Lacks(".claude/commands/a.md")
		w.Holds(".envrc", "env\n")

		_, undo, _ := strings.Cut(said, "To take that back: ")
		w.Sh(undo).Exits(0)
		w.Lacks(".claude/commands/c.md")
		w.Holds(".claude/commands/a.md", "a\n")

		// The writer has seen what lands, and goes on from it.
		w.Guardfs("held", "apply").OK()
		succeeds(w, s.Sh("echo next > .envrc"))
		holds(w, "change .envrc")
	})
}

func TestHeldChangesOutliveTheDaemon(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		seed(w)
		succeeds(w, w.Guardfs("run", "--", "sh", "-c", edit+"; rm .vscode/settings.json"))
		w.Must(syscall.Kill(w.Status().PID, syscall.SIGKILL))
		w.Eventually("the daemon to go", func() bool { return w.Guardfs("status").Status != 0 })
		contains(w, w.Guardfs("status").Stdout, "change .envrc")
		holds(w, "change .envrc", "remove .vscode/settings.json")
		contains(w, w.Guardfs("held", "diff").OK().Stdout, "+held\n", "-settings\n")
		sees(w, ".envrc", "held\n")
		w.Guardfs("unmount").Exits(0)
		w.Guardfs("held", "apply").OK()
		w.Holds(".envrc", "held\n")
		w.Lacks(".vscode/settings.json")
	})
}

func TestARealChangeMeanwhileIsAConflict(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		seed(w)
		s := w.Session()
		succeeds(w, s.Sh(edit+"; echo x > .mcp.json; rm .vscode/settings.json; echo y > .exrc; echo same > .nvimrc"))
		for _, file := range []string{".envrc", ".mcp.json", ".vscode/settings.json"} {
			w.Write(file, "mine\n")
		}
		w.Write(".nvimrc", "same\n")
		contains(w, w.Guardfs("held", "list").OK().Stdout, "conflict")
		w.Guardfs("held", "apply").Exits(1).Says(".envrc stays held: the real one has changed since")
		w.Holds(".exrc", "y\n")
		holds(w, "change .envrc", "create .mcp.json", "remove .vscode/settings.json")
		w.Sh("cat .envrc .mcp.json .vscode/settings.json").Prints("mine\nmine\nmine\n")
		w.Guardfs("held", "apply", "--force", ".envrc").OK()
		w.Holds(".envrc", "held\n")
		w.Guardfs("held", "discard").OK()
		s.Sh("cat .envrc .mcp.json .vscode/settings.json").Prints("held\nmine\nmine\n")
	})
}

func TestAHeldFileOutlivesItsRealDirectory(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		seed(w)
		s, other := w.Session(), w.Session(otherRights...)
		succeeds(w, s.Sh("mkdir -p new/.zed; echo x > new/.zed/tasks.json"))
		other.Sh("rm -r new; test ! -e new").OK()
		s.Sh("ls -A new new/.zed; cat new/.zed/tasks.json").Prints("new:\n.zed\n\nnew/.zed:\ntasks.json\nx\n")
		other.Sh("test ! -e new; ! ls -A | grep new").OK()
		s.Sh("echo plain > new/plain.txt").OK()
		w.Holds("new/plain.txt", "plain\n")
		w.Guardfs("held", "apply").OK()
		w.Holds("new/.zed/tasks.json", "x\n")
	})
}

func TestOnlyRunsWithTheSameRightsSeeAChange(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		seed(w)
		succeeds(w, w.Guardfs("run", "--preset", "claude", "--", "sh", "-c", edit))
		sees(w, ".envrc", "held\n", "--preset", "claude")
		for _, flags := range [][]string{
			{}, {"--preset", "codex"}, {"--preset", "claude", "--no-net"}, {"--preset", "claude", "--mode", "read-only"},
			{"--preset", "claude", "--mode", "danger-full-access"}, {"--preset", "claude", "--writable", w.Mkdir(w.Outside + "/more")},
		} {
			sees(w, ".envrc", "env\n", flags...)
		}
		// A run inside another cannot pass for one outside, nor leave anything for its wider self.
		s := w.Session()
		s.Sh("guardfs run --preset claude -- cat .envrc").Prints("env\n")
		succeeds(w, s.Sh("guardfs run --no-net -- sh -c 'echo x > .mcp.json'; test ! -e .mcp.json"))
		succeeds(w, s.Sh("guardfs run -- sh -c 'echo x > .exrc'; test -e .exrc"))
	})
}

func TestRivalChangesAreChosenBetween(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		seed(w)
		a, b := w.Session(), w.Session(otherRights...)
		succeeds(w, a.Sh("cat .envrc; echo a > .envrc"))
		succeeds(w, b.Sh("cat .envrc; echo b > .envrc"))
		a.Sh("cat .envrc").Prints("a\n")
		w.Guardfs("held", "apply").Exits(1).Says("Choose one with --rights")
		w.Holds(".envrc", "env\n")
		second := list(w)[1]
		contains(w, w.Guardfs("held", "list").OK().Stdout, "with the rights "+second.Rights)
		if own := b.Sh("guardfs held list").OK().Stdout; strings.Count(own, "\n") != 1 || !strings.Contains(own, "run-2") {
			w.Fatalf("a run is shown: %s", own)
		}
		w.Guardfs("held", "apply", "--rights", second.Rights).OK()
		w.Holds(".envrc", "b\n")
	})
}

func TestARunCannotApplyOrDiscard(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		seed(w)
		s := w.Session()
		succeeds(w, s.Sh(edit))
		for _, command := range []string{"apply", "discard"} {
			s.Sh("guardfs held " + command).Exits(1).Says("Do it from outside")
		}
		holds(w, "change .envrc")
		w.Holds(".envrc", "env\n")
	})
}

func TestNothingHeldAffectsThePolicy(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		seed(w)
		s := w.Session()
		succeeds(w, s.Sh(`printf '[gate]\nexempt = ["main.txt"]\n' > .guardfs.toml; echo broken > pkg/.guardfs.toml; grep -q exempt .guardfs.toml`))
		s.Sh(`! guardfs policy | grep main.txt; cd pkg; guardfs run -- true`).OK()
		w.Session().Sh("echo blind > main.txt").Refused(gate.NotObserved, "main.txt")
	})
}

func TestTheGateAppliesToHeldFiles(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		seed(w)
		a, b := w.Session(), w.Session()
		a.Sh("echo blind > .envrc").Refused(gate.NotObserved, ".envrc")
		holds(w)
		b.Sh("cat .envrc").OK()
		succeeds(w, a.Sh("cat .envrc; echo a >> .envrc"))
		b.Sh("echo b > .envrc").Refused(gate.StaleVersion, ".envrc")
		b.Sh("echo b > new; mv new .envrc").Refused(gate.StaleVersion, ".envrc")
		b.Sh("rm .envrc").Fails()
		contains(w, b.Sh("guardfs diff .envrc").OK().Stdout, "+a\n")
		succeeds(w, b.Sh("echo b >> .envrc"))
		a.Sh("cat .envrc").Prints("env\na\nb\n")
	})
}

func TestWhatCannotBeHeldIsRefused(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		seed(w)
		w.Write(".guardfs.toml", "[protect]\nhidden = [\"*.key\"]\n")
		w.Write("secret.key", "secret\n")
		w.Write(".claude/commands/inner.key", "secret\n")
		w.Sh("truncate -s 65M .exrc").OK()
		s := w.Session()
		for _, script := range []string{
			"git config core.fsmonitor evil", "git config core.hooksPath hooks", "ln main.txt .mcp.json", "mkfifo .mcp.json",
			"mv secret.key .mcp.json", "mv .claude/commands/inner.key .claude/commands/seen.md", "mv .claude/commands .claude/agents", "chmod +x .exrc",
		} {
			s.Sh(script).Fails()
			holds(w)
		}
		w.Session("--mode", "read-only").Sh("echo x > .mcp.json").FailsWith(syscall.EROFS)
		holds(w)
		// What is written after the rename would reach neither name.
		s.Sh("exec 3> temp; echo one >&3; mv temp .mcp.json; echo two >&3").Fails()
		s.Sh("cat .mcp.json").Prints("one\n")
	})
}

func TestAHeldFileStaysSmallEnoughToShow(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		seed(w)
		s := w.Session()
		s.Sh("cat .envrc; truncate -s 65M big").OK()
		for _, script := range []string{
			"truncate -s 65M .envrc", `python3 -c 'import os; os.truncate(".envrc", 65 << 20)'`, "fallocate -l 65M .envrc",
			"echo x | dd of=.envrc bs=1M seek=64 conv=notrunc", "mv big .envrc", "mv big .mcp.json",
		} {
			s.Sh(script).FailsWith(syscall.EROFS).Says("cannot be held")
			holds(w)
		}
		w.Stat("big")
	})
}

func TestApplyTakesOnlyWhatTheDiffShowed(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		seed(w)
		succeeds(w, w.Guardfs("run", "--", "sh", "-c", edit+"; echo x > .exrc"))
		w.Guardfs("unmount").Exits(0)
		w.Guardfs("held", "diff").OK()
		s := w.Session()
		succeeds(w, s.Sh("cat .envrc; echo late >> .envrc; echo late > .mcp.json; guardfs held diff"))
		w.Guardfs("held", "apply", "--force").Exits(1).Says(".mcp.json stays held: a run has changed it since the last `guardfs held diff`")
		holds(w, "change .envrc", "create .mcp.json")
		w.Guardfs("held", "diff", ".envrc").OK()
		w.Guardfs("held", "apply").Exits(1)
		holds(w, "create .mcp.json")
		w.Holds(".envrc", "held\nlate\n")

		// Once nothing is held, an apply needs no diff.
		w.Guardfs("held", "discard").OK()
		succeeds(w, s.Sh("echo x > .nvimrc"))
		w.Guardfs("held", "apply").OK()
	})
}

func TestADiffThatShowedNothingCounts(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		seed(w)
		for range 2 { // the second time, a daemon answers
			w.Guardfs("held", "diff").Prints("")
			succeeds(w, w.Session().Sh(edit))
			w.Guardfs("held", "apply").Exits(1).Says("since the last `guardfs held diff`")
			w.Holds(".envrc", "env\n")
			w.Guardfs("held", "discard").OK()
		}
	})
}

func TestModesLoseNoHeldChange(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		seed(w)
		s := w.Session()
		succeeds(w, s.Sh(`mkdir .claude/hooks; echo h > .claude/hooks/h; sed -i s/a/z/ .claude/commands/a.md; rm pkg/.envrc
			chmod 644 .claude/hooks .claude/commands pkg`))
		list(w)
		succeeds(w, s.Sh("chmod 755 .claude/commands pkg; chmod 555 .claude/hooks"))
		holds(w, "change .claude/commands/a.md", "create .claude/hooks/h", "remove pkg/.envrc")
		w.Guardfs("held", "discard").OK()
		holds(w)
	})
}

func TestARefusedRenameChangesNeitherName(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		seed(w)
		a, b := w.Session(), w.Session()
		succeeds(w, a.Sh("echo a > a.txt; echo a > .exrc"))
		b.Sh("mv a.txt .mcp.json").Refused(gate.NotObserved, "a.txt")
		b.Sh("cat main.txt; mv .exrc main.txt").Refused(gate.NotObserved, ".exrc")
		holds(w, "create .exrc")
		w.Holds("main.txt", "main\n")
	})
}

func TestTheAdviceForASecondRepositoryWorksFromTheFirst(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		teammate(w)
		other := w.AlsoWorkspace(w.Dir + "/other one")
		w.Sh("cp -a . " + harness.Quote(other)).OK()
		advice := func(text string) string { return text[strings.LastIndex(text, ": ")+2:] }
		run := w.Guardfs("run", "--writable", other, "--", "git", "-C", other, "switch", "-q", "team").Exits(0)
		apply := advice(run.Notices()[0])
		contains(w, run.Stderr, "Keep them: "+strings.TrimSpace(apply)+". ")
		contains(w, w.Guardfs("-C", other, "held", "list").OK().Stdout, "until: "+apply)
		w.Guardfs("held", "apply", other+"/.vscode").Exits(1).Says("add -C DIR")

		undo := advice(w.Sh(apply).OK().Stdout)
		w.Holds(other+"/.vscode/settings.json", "team\n")
		w.Sh(undo).OK()
		w.Holds(other+"/.vscode/settings.json", "settings\n")
	})
}
