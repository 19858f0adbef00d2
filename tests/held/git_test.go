package held

import (
	"strings"
	"testing"

	"guardfs/tests/harness"
)

// teammate adds a branch that changes, adds and removes protected files.
func teammate(w *harness.World) {
	w.Helper()
	seed(w)
	w.Sh(`git branch -M main; git switch -qc team
		echo team > .vscode/settings.json; echo '{}' > .mcp.json; git rm -rq .claude; echo team > team.txt
		git add -A; git commit -qm team; git switch -q main`).OK()
}

func TestASwitchIsWholeForItsRun(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		teammate(w)
		s := w.Session()
		switched := succeeds(w, s.Sh("git switch -q team"))
		if lines := switched.Notices(); len(lines) != 1 || !strings.Contains(lines[0], "looks modified to everyone else") {
			w.Fatalf("want one line about the index from: %s", switched)
		}
		s.Sh("git status --porcelain; cat .vscode/settings.json; test ! -e .claude").Prints("team\n")
		w.Holds(".vscode/settings.json", "settings\n")
		contains(w, w.Guardfs("held", "list").OK().Stdout, "git's index has it")

		// Nobody takes the teammate's change back.
		s.Sh("cat main.txt; echo mine >> main.txt; git commit -qam mine; git show --format= --name-only").Prints("main\nmain.txt\n")
		other := w.Session(otherRights...)
		other.Sh("echo other > other.txt").OK()
		for _, script := range []string{"git commit -am x", "git add -A", "cat .vscode/settings.json; git add .vscode/settings.json", "git add .claude", "git add -u .mcp.json"} {
			other.Sh(script).Fails().Says("guardfs held apply")
		}
		other.Sh("git add other.txt; git commit -qm other; git show --format= --name-only").Prints("other.txt\n")

		w.Guardfs("held", "apply").OK()
		w.Sh("git status --porcelain").Prints("")
		other.Sh("git status --porcelain; git add -A").Prints("")
	})
}

func TestASwitchAndBackLeavesNothing(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		teammate(w)
		a, b := w.Session(), w.Session()
		succeeds(w, a.Sh("git switch -q team"))
		succeeds(w, b.Sh("git switch -q main"))
		holds(w)
		a.Sh("git status --porcelain").Prints("")
		w.Sh("git status --porcelain").Prints("")
	})
}

func TestGitCommandsOverProtectedFiles(t *testing.T) {
	scripts := map[string]string{
		"rebase":   `cat main.txt; echo mine >> main.txt; git commit -qam mine; git rebase -q team`,
		"merge":    `cat .vscode/settings.json; echo mine > .vscode/settings.json; git commit -qam mine; ! git merge -q team; cat .vscode/settings.json; echo both > .vscode/settings.json; git commit -qam both`,
		"stash":    `cat .envrc; echo mine >> .envrc; git stash -q; cat .envrc; git switch -q team; git stash pop -q`,
		"reset":    `git reset -q --hard team; cat .envrc; echo mine >> .envrc; git reset -q --hard`,
		"restore":  `git restore -s team .vscode; git restore .vscode; git mv .envrc .exrc; git rm -rq .claude/commands/deep`,
		"clean":    `echo x > .mcp.json; mkdir .zed; echo x > .zed/tasks.json; git clean -qfd`,
		"clone":    `git clone -q -b team . sub; git -C sub status --porcelain; git -C sub switch -q main`,
		"worktree": `git worktree add -q wt team; git -C wt status --porcelain; git worktree add -q gone; git worktree remove gone`,
		"hook":     `mkdir -p .git/hooks; printf '#!/bin/sh\necho ran\n' > .git/hooks/post-commit; chmod +x .git/hooks/post-commit; git commit -q --allow-empty -m x 2>&1`,
	}
	harness.Each(t, scripts, func(w *harness.World, script string) {
		teammate(w)
		const after = "git status --porcelain\n" + tree
		want := w.Sh(`cp -a . "$TMPDIR/bare"; cd "$TMPDIR/bare"; ` + script).Exits(0).Stdout
		result := w.Sh(`cd "$TMPDIR/bare"; ` + after).OK().Stdout
		s := w.Session()
		if got := succeeds(w, s.Sh(script)); got.Stdout != want {
			w.Fatalf("want %q from: %s", want, got)
		}
		if got := succeeds(w, s.Sh(after)); got.Stdout != result {
			w.Fatalf("want %q from: %s", result, got)
		}
		w.Lacks(".git/hooks/post-commit")
		w.Guardfs("held", "apply").OK()
		w.Sh(after).Prints(result)
	})
}

func TestAWorktreeWithTheSameSettingsNeedsNoApply(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		teammate(w)
		w.Sh("git rm -rq pkg; git commit -qm flat").OK()
		w.Guardfs("run", "--", "git", "worktree", "add", "-q", "wt").OK()
		w.Sh("git -C wt status --porcelain").Prints("")
	})
}

func TestGitSparesANeighboursHeldWork(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		teammate(w)
		a, b := w.Session(), w.Session()
		succeeds(w, a.Sh("cat .envrc; echo a >> .envrc; echo a > .exrc"))
		for _, script := range []string{"git reset --hard", "git checkout .envrc", "git add -A", "git stash", "git clean -f"} {
			b.Sh(script).Fails().Says("run-1")
			a.Sh("cat .envrc .exrc").Prints("env\na\na\n")
		}
		if added := succeeds(w, a.Sh("git add -A")); len(added.Notices()) != 1 {
			w.Fatalf("want a line about the index from: %s", added)
		}
		a.Sh("git commit -qm a; git status --porcelain").Prints("")
	})
}

func TestAppliedWorkIsCommittedByItsWriter(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		teammate(w)
		s := w.Session()
		succeeds(w, s.Sh("cat .envrc; echo a >> .envrc"))
		w.Guardfs("held", "apply").OK()
		s.Sh("git commit -qam mine").Exits(0)
	})
}

func TestThePrefixOfATwinIsHeld(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		seed(w)
		w.Sh("git switch -qc team; : > pkg/.envrc; git commit -qam empty; git switch -q -").OK()
		succeeds(w, w.Guardfs("run", "--", "git", "switch", "-q", "team"))
		holds(w, "change pkg/.envrc")
		w.Holds("pkg/.envrc", "nested\n")
	})
}

// Git tries to remove the directory after each file.
func TestATryAtRemovingAFullDirectoryIsQuick(t *testing.T) {
	const tries = `
import os, time
def cost(dir):
    best = 1
    for _ in range(30):
        start = time.perf_counter()
        try: os.rmdir(dir)
        except OSError: best = min(best, time.perf_counter() - start)
    return best
for i in range(500): os.unlink(".claude/commands/%d" % i)
os.unlink(".claude/commands/deep/b.md")
many, few = cost(".claude/commands"), cost(".claude/commands/deep")
assert many < 8 * few < 1, (many, few)`
	harness.Run(t, func(w *harness.World) {
		seed(w)
		w.Sh("cd .claude/commands; seq 0 1999 | xargs touch deep/c.md").OK()
		succeeds(w, w.Session().Sh("python3 -c "+harness.Quote(tries)))
	})
}

// Popped after the apply, such a stash would take the teammate's change back.
func TestTheOldFileIsNotStashed(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		teammate(w)
		succeeds(w, w.Session().Sh("git switch -q team"))
		other := w.Session(otherRights...)
		other.Sh("cat main.txt; echo other >> main.txt").OK()
		other.Sh("git stash").Fails().Says("Name the other paths.*guardfs held apply")
		other.Sh("git stash list; git stash push -q -- main.txt; git stash show --name-only").Prints("main.txt\n")
		w.Guardfs("held", "apply").OK()
		other.Sh("git stash pop -q; git status --porcelain").Prints(" M main.txt\n")
	})
}

func TestCommitNamesTheHeldChangesThatItLeavesOut(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		seed(w)
		w.Write(".git/info/exclude", ".exrc\n")
		a, b := w.Session(), w.Session()
		succeeds(w, a.Sh(edit+"; echo '{}' > .mcp.json; echo ignored > .exrc; mkdir -p .git/hooks; echo x > .git/hooks/post-merge"))
		a.Sh("guardfs commit -m x").Exits(1).Says(`left out: \.envrc, \.mcp\.json\. .*git add`).Says("no other uncommitted work")
		a.Sh("guardfs commit -m x .mcp.json").Exits(1).Says(`left out: \.mcp\.json\. `)
		b.Sh("echo b > b.txt; guardfs commit -qm b").OK()
		a.Sh("echo a > a.txt; guardfs commit -qm a").Exits(0).Says(`left out: \.envrc, \.mcp\.json\. `)
		succeeds(w, a.Sh("git add .envrc .mcp.json; git commit -qm held"))
		a.Sh("echo more >> a.txt; guardfs commit -qm more").OK()
	})
}

func TestDiscardSaysWhatTheIndexStillHas(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		teammate(w)
		succeeds(w, w.Session().Sh("git switch -q team; "+edit))
		w.Guardfs("held", "discard", ".envrc").OK()
		w.Guardfs("held", "discard", ".vscode").Exits(0).Says(`index still has what was discarded in \.vscode/settings\.json\. .*git restore`)
		w.Guardfs("held", "discard").Exits(0).Says(`discarded in \.claude/commands/a\.md and 2 more`)
	})
}

func TestAHooksInstallerHearsNothingOfTheIndex(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		seed(w)
		installed := succeeds(w, w.Session().Sh("/usr/bin/pre-commit install"))
		installed.Says("pre-commit is protected, so its change is held: this run sees it")
	})
}
