package drafts

import (
	"strings"
	"testing"

	"guardfs/tests/harness"
)

// project makes a repository on main, whose files f and d/g have thirty lines each.
func project(w *harness.World) {
	w.Helper()
	w.Sh(`mkdir d; seq 30 > f; seq 101 130 > d/g; printf 'out/\n.env\n' > .gitignore`).OK()
	w.Commit()
	w.Sh("git branch -M main").OK()
}

func update(w *harness.World, name string) harness.Result {
	w.Helper()
	return w.Guardfs("draft", "update", name)
}

const (
	// marks prints each line that is not a plain number.
	marks = `grep -rH '[a-z]' --exclude-dir=.git --exclude='.*' . | sort; `
	// state prints the commits, what is staged and what is not.
	state   = `git log --format='%s %an' | head -n -1; git status --short; git fsck --no-dangling; `
	byAgent = `git -c user.name=Agent commit -q`
)

func TestBothSidesWorkIsMerged(t *testing.T) {
	type pair struct{ before, draft, real, want string }
	// both makes the very same commit on either side, as a push from the draft and a pull would.
	const both = "sed -i s/^2$/both/ f; echo new > n; git add n; GIT_COMMITTER_DATE='@1 +0000' " + byAgent + "am both --date='@1 +0000'; "
	harness.Each(t, map[string]pair{
		"far apart in one file": {"", "sed -i s/^2$/draft/ f", "sed -i s/^29$/real/ f", "./f:draft\n./f:real\n M f\n"},
		"commits of other files": {"", "sed -i s/^2$/draft/ f; " + byAgent + "am one; echo new > n; git add n; " + byAgent + "m two",
			"sed -i s/^102$/real/ d/g; git -c user.name=User commit -qam theirs", "./d/g:real\n./f:draft\n./n:new\ntwo Agent\none Agent\ntheirs User\n"},
		"commits in one file": {"", "sed -i s/^2$/draft/ f; " + byAgent + "am one", "sed -i s/^29$/real/ f; git -c user.name=User commit -qam theirs",
			"./f:draft\n./f:real\none Agent\ntheirs User\n"},
		"uncommitted on top": {"", "sed -i s/^2$/draft/ f; " + byAgent + "am one; sed -i s/^9$/loose/ f; echo staged > s; git add s", "sed -i s/^102$/real/ d/g",
			"./d/g:real\n./f:draft\n./f:loose\n./s:staged\none Agent\n M d/g\n M f\nA  s\n"},
		"the user's staged and unstaged lines": {"", "sed -i s/^2$/draft/ f; " + byAgent + "am one", "sed -i s/^15$/staged/ f; git add f; sed -i s/^29$/loose/ f",
			"./f:draft\n./f:loose\n./f:staged\none Agent\nMM f\n"},
		"the user's work from before": {"sed -i s/^115$/staged/ d/g; git add d/g; echo loose > u", "sed -i s/^2$/draft/ f; " + byAgent + "m one f", "",
			"./d/g:staged\n./f:draft\n./u:loose\none Agent\nM  d/g\n?? u\n"},
		"which the draft stashed": {"sed -i s/^29$/staged/ f; git add f; echo loose > u", "git stash -qu; sed -i s/^2$/draft/ f; " + byAgent + "am one", "",
			"./f:draft\n./f:staged\n./u:loose\none Agent\nM  f\n?? u\n"},
		"which both committed": {"sed -i s/^29$/early/ f", "sed -i s/^2$/draft/ f; " + byAgent + "am one", "git -c user.name=User commit -qam theirs",
			"./f:draft\n./f:early\none Agent\ntheirs User\n"},
		"a move in the real directory": {"", "sed -i s/^2$/draft/ f; " + byAgent + "am one", "git mv f d/moved; git -c user.name=User commit -qm theirs",
			"./d/moved:draft\none Agent\ntheirs User\n"},
		"a move in the draft":         {"", "mkdir e; mv f e/moved", "sed -i s/^29$/real/ f", "./e/moved:real\n D f\n?? e/\n"},
		"the same move on both sides": {"", "mv f moved; echo draft > n", "mv f moved", "./n:draft\n D f\n?? moved\n?? n\n"},
		"the same move, and an edit":  {"", "mv f moved; sed -i s/^2$/draft/ moved", "mv f moved", "./moved:draft\n D f\n?? moved\n"},
		"a new file, a dir gone":      {"", "echo draft > d/n", "rm -r d", "./d/n:draft\n D d/g\n?? d/n\n"},
		"a dir gone, a new file":      {"", "rm -r d", "echo real > d/n", "./d/n:real\n D d/g\n?? d/n\n"},
		"on a branch of its own":      {"", "git switch -qc feature; sed -i s/^2$/draft/ f; " + byAgent + "am one", "", "./f:draft\none Agent\n"},
		"the real commit rewritten": {"git commit -q --allow-empty -m gone", "sed -i s/^2$/draft/ f; " + byAgent + "am one",
			"git reset -q HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now", "./f:draft\none Agent\n"},
		"the same commit on both sides": {"", "sed -i s/^2$/both/ f; " + byAgent + "am one; echo new > n", "sed -i s/^2$/both/ f; git -c user.name=User commit -qam theirs",
			"./f:both\n./n:new\ntheirs User\n?? n\n"},
		"a shared commit, changed further": {"", both + "sed -i s/^both$/draft/ f; " + byAgent + "am two; sed -i s/^9$/loose/ f", both + "sed -i s/^29$/real/ f",
			"./f:draft\n./f:loose\n./f:real\n./n:new\ntwo Agent\nboth Agent\n M f\n"},
		"a shared commit, reverted": {"", both + "git revert -n HEAD; " + byAgent + "m back", both + "sed -i s/^29$/real/ f; git -c user.name=User commit -qam theirs",
			"./f:real\nback Agent\ntheirs User\nboth Agent\n"},
		"a shared patch, reverted": {"", both + "git revert -n HEAD; " + byAgent + "m back", both + "git -c user.name=User commit -q --amend --reset-author -m theirs",
			"back Agent\ntheirs User\n"},
		"a shared commit, reverted outside": {"", both + "sed -i s/^9$/loose/ f", both + "git revert -n HEAD; git -c user.name=User commit -qm back",
			"./f:loose\nback User\nboth Agent\n M f\n"},
		"an ignored text file": {"seq 30 > .env", "sed -i s/^2$/draft/ .env", "sed -i s/^29$/real/ .env", ""},
	}, func(w *harness.World, c pair) {
		project(w)
		w.Sh(c.before).OK()
		for _, name := range []string{"a", "updated"} {
			in(w, name, c.draft).Exits(0)
		}
		w.Sh(c.real).OK()
		// An update gives the draft what an apply gives the real directory.
		if leftAlone(w, func() { update(w, "updated").OK() }); !strings.Contains(c.draft, "stash") {
			in(w, "updated", marks+state).Prints(c.want)
		}
		before := w.Sh(marks + state).OK().Stdout
		apply(w, "a").OK()
		w.Sh(marks + state).Prints(c.want)
		if strings.Contains(c.draft, ".env") {
			w.Sh("grep '[a-z]' .env").Prints("draft\nreal\n")
		}
		w.Guardfs("undo").OK()
		w.Sh(marks + state).Prints(before)
		apply(w, "updated").OK()
		w.Sh(marks + state).Prints(c.want)
		holdsDrafts(w, 0)
	})
}

// The first case of the kind that made a draft's commit take back one from outside.
func TestADraftStandsStill(t *testing.T) {
	harness.Each(t, map[string][]string{"on the disk": nil, "in memory": {"--in-memory"}}, func(w *harness.World, flags []string) {
		project(w)
		w.Sh("echo early > u; echo staged >> f; git add f; git tag v1; mkdir out; echo 1 > out/x").OK()
		const all = "git status --short; git for-each-ref; git stash list; git rev-parse HEAD; cat f u d/g; ls -AR d; ls"
		want := w.Sh(all).OK().Stdout
		s := w.Session(append([]string{"--draft", "a"}, flags...)...)
		s.Sh(all + "; test ! -e later").Prints(want)
		s.Eval("exec 7< f; cd d").OK()
		w.Sh(`echo late >> f; echo late > u; rm -r d; mkdir -p d e/sub; echo late | tee later d/later e/sub/later; git add -A; git commit -qm outside
			git tag -d v1; git switch -qc other; echo 2 > out/x; echo secret > .env; git reflog expire --expire=now --all; git gc -q --prune=now`).OK()
		s.Eval(`tail -1 <&7; ls; cd ..`).Prints("staged\ng\n")
		w.Eventually("what git ignores to show through", func() bool { return s.Sh("cat .env out/x").Stdout == "secret\n2\n" })
		s.Sh(all).Prints(want)
		in(w, "a", all+"; test ! -e e/sub/later").Prints(want)

		// The names that the real directory has gained are free.
		s.Sh("echo mine > x; git add x; git commit -qm mine x; git show --format= --name-only; git fsck --no-dangling").Prints("x\n")
		s.Sh("(set -C; echo mine > later); cat later; rm later; mkdir e; ls e; rmdir e; cat d/g > /dev/null; rm -r d; git checkout -q d; ls d").Prints("mine\ng\n")
		s.End()
		apply(w, "a").OK()
		w.Sh("git log -2 --format=%s; git status --short; cat later x").Prints("mine\noutside\nlate\nmine\n")
	})
}

func TestAConflictIsNamedMarkedAndResolved(t *testing.T) {
	type clash struct{ draft, real, says, resolve, want string }
	const both = `sed -i '/^[<=>]/d' f`
	harness.Each(t, map[string]clash{
		"uncommitted": {"sed -i 's/^[56]$/draft/' f", "sed -i s/^5$/real/ f", "f has been changed in the real directory too, at lines 5-6", both, "./f:draft\n./f:draft\n./f:real\n M f\n"},
		"committed": {"sed -i 's/^5$/draft/;s/^20$/more/' f; " + byAgent + "am one", "sed -i s/^5$/real/ f; git -c user.name=User commit -qam theirs",
			"f has been changed in the real directory too, at line 5", "git show HEAD:f | grep -q more; " + both + "; " + byAgent + "am resolved",
			"./f:draft\n./f:more\n./f:real\nresolved Agent\none Agent\ntheirs User\n"},
		"removed in the real directory": {"sed -i s/^5$/draft/ f", "rm f", "f has been removed", both, "./f:draft\n M f\n"},
		"removed in the draft":          {"rm f", "sed -i s/^5$/real/ f", "f has been changed", "rm f", " D f\n"},
		"removed, and moved":            {"rm f", "mv f n", "n has been changed", "rm n", " D f\n"},
		"moved, and removed":            {"mv f n", "rm f", "n has been removed", "sed -i '/^[<=>]/d' n", " D f\n?? n\n"},
		"created on both sides":         {"echo draft > n", "echo real > n", "n has been created in the real directory too, and differs at line 1", "echo both > n", "./n:both\n?? n\n"},
		"binary":                        {`printf '\0001' > n`, `printf '\0002' > n`, "n has been created", "mv n~real n", "?? n\n"},
		"a file and a directory":        {"echo draft > n", "mkdir n; echo real > n/x", "n is a directory with new files", "cat n~real/x; rm n; mv n~real n", "./n/x:real\n?? n/\n"},
	}, func(w *harness.World, c clash) {
		project(w)
		in(w, "a", c.draft).Exits(0)
		w.Sh(c.real).OK()
		conflicts(w, "a", c.says)
		leftAlone(w, func() { update(w, "a").Exits(1).Says("has a conflict") })
		conflicts(w, "a", ". is not resolved yet")
		update(w, "a").Exits(1).Says("is not resolved yet")
		in(w, "a", c.resolve, "--gate", "off").Exits(0)
		apply(w, "a").OK()
		w.Sh(marks + state).Prints(c.want)
	})
}

func TestAnUpdateReachesALiveRun(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		s := w.Session("--draft", "a")
		s.Sh("cat d/g > /dev/null; sed -i s/^2$/draft/ f; git commit -qam one; test ! -e e").OK()
		update(w, "a").Prints("The draft a is up to date.\n")
		for _, round := range []string{"1", "2"} {
			w.Sh("mkdir -p e; echo real" + round + " | tee -a d/g e/n; git add -A; git commit -qm theirs; git tag v" + round).OK()
			update(w, "a").OK()
			s.Sh("tail -qn1 d/g e/n; git status --short; git log -1 --format=%s; git describe --tags --abbrev=0").Prints("real" + round + "\nreal" + round + "\none\nv" + round + "\n")
		}
		w.Sh("git rm -rq e; echo again >> d/g; git commit -qam gone").OK()
		update(w, "a").OK()
		s.Sh("echo blind > d/g").Fails().Says("FS_STALE_VERSION")
		s.Sh("ls; git status --short").Prints("d\nf\n")
		w.Sh("guardfs draft diff a | grep '^[-+]'").Prints("--- a/f\n+++ b/f\n-2\n+draft\n")
	})
}

func TestApplyToABranchLeavesTheWorkingTree(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		in(w, "a", "sed -i s/^5$/draft/ f").OK()
		apply(w, "a", "--branch", "try").Exits(1).Says("has no commits")
		head := in(w, "a", "git commit -qam one; echo loose > u; git rev-parse HEAD").Exits(0).Stdout
		w.Sh("sed -i s/^5$/real/ f; git commit -qam theirs").OK()
		before := w.Sh(marks + state).OK().Stdout
		for name, says := range map[string]string{"main": "exists", "main/x": "in its way", "a b": "cannot name a branch", "-D": "cannot name a branch"} {
			apply(w, "a", "--branch="+name).Exits(1).Says(says)
		}
		apply(w, "a", "--branch", "try").OK()
		w.Sh("git rev-parse try").Prints(head)
		w.Sh(marks + state).Prints(before)
		w.Guardfs("undo").OK()
		w.Sh("git branch --list try").Prints("")

		in(w, "a", "cat u; rm u").Prints("loose\n")
		apply(w, "a", "--branch", "try").OK()
		holdsDrafts(w, 0)
	})
}

func TestOtherRefsAndSettingsAreKept(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		const work = `git switch -qc side; git commit -q --allow-empty -m side$RANDOM; git tag -am note v1; git switch -q main
			for i in 1 2; do sed -i s/^$i$/stashed/ f; git stash -q; done; git config user.name Agent; git remote add mine ../mine || :`
		in(w, "a", work).Exits(0)
		w.Sh("git remote add theirs ../theirs").OK()
		if diff := w.Guardfs("draft", "diff", "a").OK().Stdout; !strings.Contains(diff, "refs/guardfs/a: heads/side") {
			w.Fatal(diff)
		}
		apply(w, "a").OK()
		in(w, "a", work).Exits(0)
		apply(w, "a").OK()
		w.Sh("git for-each-ref --format='%(refname:lstrip=2)' refs/guardfs | xargs; git branch --format='%(refname)'; git remote | xargs; ! grep Agent .git/config; git fsck --no-dangling").
			Prints("a-2/heads/side a-2/stash a-2/stash-1 a-2/tags/v1 a/heads/side a/stash a/stash-1 a/tags/v1\nrefs/heads/main\nmine theirs\n")
		w.Sh("git stash apply -q refs/guardfs/a/stash-1; head -1 f").Prints("stashed\n")
	})
}

func TestDiffShowsTheCommitsAndStillApplies(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		in(w, "a", `echo unseen > gone; git add gone; sed -i s/^2$/draft/ f; git commit -qam "$(printf 'subject\n\n--- a/f\n+++ b/f\n@@ -1 +1 @@')"; rm gone`).Exits(0)
		diff := w.Guardfs("draft", "diff", "a").OK().Stdout
		for _, part := range []string{"    subject\n", "A\tgone\n", "    +unseen\n", "\n+draft\n"} {
			if !strings.Contains(diff, part) {
				w.Fatalf("want %q in: %s", part, diff)
			}
		}
		w.Sh("guardfs draft diff a | git apply; git status --short").Prints(" M f\n")
	})
}

func TestWhatCannotBeMergedIsRefusedWhole(t *testing.T) {
	type refused struct {
		draft, real, says string
		flags             []string
	}
	const commit = "sed -i s/^2$/draft/ f; git commit -qam one"
	harness.Each(t, map[string]refused{
		"a part of .git":            {commit, "", "is a part of .git", []string{"--skip", ".git/index"}},
		"a committed file":          {commit, "", "f is committed or staged.*--skip .git", []string{"--skip", "f"}},
		"a rebase in the draft":     {commit + "; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qif HEAD~", "", "git rebase is under way in the draft", nil},
		"a merge in the real one":   {commit, "git switch -qc x; git commit -q --allow-empty -m x; git switch -q main; git merge -q --no-ff --no-commit x", "git merge is under way in the real", nil},
		"another branch altogether": {"git switch -q --orphan other; git commit -q --allow-empty -m x", "", "the draft is on other.*--branch NAME", nil},
		"staged lines":              {commit, "sed -i s/^2$/real/ f; git add f; git show HEAD:f > f", "f has been changed.*line 2, in what is staged", nil},
	}, func(w *harness.World, c refused) {
		project(w)
		in(w, "a", c.draft).Exits(0)
		w.Sh(c.real).Exits(0)
		leftAlone(w, func() { apply(w, "a", c.flags...).Exits(1).Says(c.says) })
		holdsDrafts(w, 1)
	})
}

func TestCommitsLandOnceWhereTheDraftStays(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		in(w, "a", "sed -i s/^2$/draft/ f; git commit -qam one; echo loose > u").Exits(0)
		w.Sh("git commit -q --allow-empty -m theirs").OK()
		apply(w, "a", "--skip", ".git", "--skip", "u").OK()
		w.Sh("git log -1 --format=%s; git status --short").Prints("theirs\n M f\n")
		apply(w, "a", "--skip", "u").OK()
		in(w, "a", "git add u; git commit -qm two").Exits(0)
		apply(w, "a").OK()
		w.Sh("git log -3 --format=%s; git status --short").Prints("two\none\ntheirs\n")
	})
}

func TestUndoDoesNotCrossALaterCommit(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		in(w, "a", "sed -i s/^2$/draft/ f; git commit -qam one").Exits(0)
		apply(w, "a").OK()
		w.Sh("guardfs log | grep -c 'branch .*refs/heads/main from'; git commit -q --allow-empty -m later").Prints("1\n")
		leftAlone(w, func() { w.Guardfs("undo").Exits(1).Says("nothing was undone.*git revert") })
		w.Sh("git reset -q HEAD~; guardfs unmount; guardfs undo > /dev/null; git status --short; git log --oneline | wc -l").Prints("1\n")
		w.Sh("guardfs undo > /dev/null; git status --short; git log -1 --format=%s").Prints("one\n")
	})
}

func TestAMergeObeysTheRealSideAlone(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		w.Sh(`printf '#!/bin/sh\ntouch "$OUTSIDE/ran"\n' > "$TMPDIR/payload"; chmod +x "$TMPDIR/payload"; mkdir .git/info; echo 'd/g merge=union' > .git/info/attributes
			git config core.hooksPath hooks`).OK()
		in(w, "a", `sed -i s/^5$/draft/ f; sed -i s/^105$/draft/ d/g; echo '* merge=evil filter=evil diff=evil' > .gitattributes; git add -A; git commit -qm one
			for key in merge.evil.driver filter.evil.clean filter.evil.smudge diff.evil.textconv core.fsmonitor; do git config $key "$TMPDIR/payload"; done
			mkdir hooks; for hook in reference-transaction post-index-change post-commit; do cp "$TMPDIR/payload" hooks/$hook; done`, "--mode", "danger-full-access").Exits(0)
		w.Sh("sed -i s/^5$/real/ f; sed -i s/^105$/real/ d/g; git commit -qam theirs").OK()
		w.Guardfs("draft", "diff", "a").Exits(0)
		apply(w, "a").Exits(1).Says("f has been changed.*line 5")
		w.Sh("sed -i s/^real$/5/ f; git commit -qam back").OK()
		apply(w, "a").Exits(1).Says(".git/config")
		apply(w, "a", "--mode", "danger-full-access").OK()
		w.Sh(`grep '[a-z]' d/g; ls "$OUTSIDE"`).Prints("real\ndraft\n")
	})
}

func TestProtectedPathsAreHeldInADraftAndAfterIt(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write(".envrc", "real\n")
		project(w)
		in(w, "a", "sed -i s/real/draft/ .envrc; git commit -qam one").Exits(0)
		in(w, "a", "cat .envrc; echo wide > .mcp.json", "--mode", "danger-full-access").Prints("real\n")
		w.Sh("guardfs draft diff a | grep '^+[a-z]'").Exits(0).Says("holds the changes to protected paths: .envrc")
		apply(w, "a").OK()
		w.Sh("cat .envrc; test ! -e .mcp.json; guardfs held list | cut -d: -f1").Prints("real\nchange .envrc\ncreate .mcp.json\n")
		w.Guardfs("run", "--", "git", "commit", "-am", "revert").Fails().Says("guardfs held apply")
		w.Sh("guardfs held apply > /dev/null; cat .envrc .mcp.json; git status --short").Prints("draft\nwide\n?? .mcp.json\n")
	})
}

func TestABuildInADraftIsNeitherColdNorFooled(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("Makefile", "out: a b\n\t@echo making; cat a b | cc -E -P -x c - -o out\n")
		w.Sh("echo old | tee a b; echo out > .gitignore; make").OK()
		w.Commit()
		in(w, "a", "make -s; cat out").Prints("old\nold\n")
		w.Sh("echo real > b; make").OK()
		in(w, "a", "make; cat out").Prints("making\nold\nold\n")
		w.Sh("rm out").OK()
		in(w, "b", "make").Prints("making\n")
		w.Write("a", "later\n")
		in(w, "b", "touch Makefile; make -B").Prints("making\n")
		apply(w, "b").OK()
		w.Sh("make -s > /dev/null; cat out").Prints("later\nreal\n")
		apply(w, "a").OK() // its output is in no one's way
		w.Holds("out", "later\nreal\n")
	})
}

func TestARefusedWriteFreezesNothing(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		w.Write(".env", "old\n")
		in(w, "a", "echo blind > .env").Fails().Says("FS_NOT_OBSERVED")
		in(w, "a", "echo blind > f").Fails().Says("FS_NOT_OBSERVED")
		w.Sh("echo new | tee .env f").OK()
		in(w, "a", "cat .env").Prints("new\n")
		update(w, "a").OK()
		in(w, "a", "cat f").Prints("new\n")
	})
}
