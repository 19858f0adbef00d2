package git

import "testing"

// Each of these is another way to say a command that is refused.
func TestOtherFormsOfARefusedCommand(t *testing.T) {
	type form struct{ before, bob, alice, names string }
	staged := edit("b.txt", "bob") + "git add b.txt"
	each(t, map[string]form{
		"commit --edit":    {"", edit("b.txt", "bob"), "git commit -a --edit -m all", "b.txt"},
		"merge --continue": {"git merge -q --no-commit side", staged, "GIT_EDITOR=: git merge --continue", "b.txt"},
		"checkout -B":      {"", staged + "; git commit -qm bobs", "git checkout -B main HEAD~1", "main"},
		"an annotated tag": {"git tag -am tag v1 side; git pack-refs --all", "echo bob > only-side.txt", "git reset --hard v1", "only-side.txt"},
		"worktree remove":  {"git worktree add -q tree", edit("tree/b.txt", "bob"), "git worktree remove --force tree", "tree/b.txt"},
	}, func(s *scene, c form) {
		s.outside(c.before)
		alice, bob := s.pair()
		bob.Sh(c.bob).OK()
		s.refused(alice, c.alice, c.names, "bob")
	})
}

func TestAnyOtherGitKeepsForeignWork(t *testing.T) {
	each(t, map[string]string{"mv -f": "git mv -f a.txt b.txt", "diff --output": "git diff --output=b.txt"}, func(s *scene, script string) {
		alice, bob := s.pair()
		bob.Sh(edit("b.txt", "bob")).OK()
		s.Untouched("b.txt", func() { s.names(alice.Sh(script).Fails().Stderr, "b.txt", "bob") })
	})
}

func TestAResetToARareRevisionReportsWhatItReplaces(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		bob.Sh("echo bob > only-side.txt").OK()
		s.names(alice.Sh("git reset -q --hard 'side@{0}'; guardfs status").Exits(0).Stdout, "only-side.txt", "bob", "guardfs restore")
	})
}

func TestAHookCannotStageANeighboursLines(t *testing.T) {
	each(t, map[string]string{
		"guardfs commit": "guardfs commit -m mine",
		"as staged":      "git add a.txt; git commit -m mine",
		"some paths":     "git commit -m mine a.txt",
	}, func(s *scene, script string) {
		s.hook("pre-commit", "git add shared.txt")
		alice, bob := s.pair()
		bob.Sh(editLine(18, "bob")).OK()
		alice.Sh(editLine(2, "alice") + edit("a.txt", "alice")).OK()
		s.names(alice.Sh(script).Fails().Stderr, "hook", "shared.txt", "bob")
		s.shows("git log -1 --format=%s", "second")
		s.idle()
	})
}

func TestSquashingANeighboursCommit(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		bob.Sh(edit("b.txt", "bob") + "git commit -qam bobs").OK()
		alice.Sh(edit("a.txt", "alice") + "git commit -qam alices").OK()
		bob.Sh(edit("e.txt", "bob")).OK()
		alice.Sh("git log -2; git reset --soft HEAD~2; git commit -qm both").OK()
		s.committed("a.txt", "b.txt")
		s.refused(alice, "git commit -am all", "e.txt", "bob")
	})
}

func TestAnotherWorkTreeIsNotJudged(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		bob.Sh(edit("b.txt", "bob")).OK()
		alice.Sh(`mkdir "$TMPDIR/copy"; git --work-tree="$TMPDIR/copy" checkout -qf`).OK()
		s.Holds(s.Temp+"/copy/b.txt", "old\n")
	})
}

func TestARenameIsCommittedWithoutANeighboursEdit(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		bob.Sh(editLine(18, "bob")).OK()
		alice.Sh("git mv shared.txt moved.txt; guardfs commit -m rename").OK()
		s.shows("git show --format= --name-status", "R100\tshared.txt\tmoved.txt")
		bob.Sh("guardfs commit -m mine").OK()
		s.changedLines("-line 18", "+bob 18")
	})
}

func TestGoingBackOnACommitIsWork(t *testing.T) {
	each(t, map[string]string{"restore": "git restore --source=HEAD~1 shared.txt", "revert": "git revert -n HEAD; git revert --quit"}, func(s *scene, back string) {
		alice, bob := s.pair()
		bob.Sh(editLine(2, "bob") + "sed -i /^line.9/d shared.txt; git commit -qam try").OK()
		alice.Sh(back + "; guardfs commit -m back").OK()
		s.changedLines("-bob 2", "+line 2", "+line 9")
	})
}

func TestPickingANeighboursHunkIsRefused(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		bob.Sh(edit("b.txt", "bob")).OK()
		s.names(alice.Sh("git commit -p -m picked <<< y").Fails().Stderr, "b.txt", "bob")
		s.shows("git log -1 --format=%s", "second")
	})
}

func TestAnOwnerHearsThatReleasedWorkWasDiscarded(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		bob.Sh(edit("b.txt", "bob")).OK()
		alice.Sh("cat b.txt; git restore b.txt; cat b.txt").OK()
		s.names(bob.Sh("cat a.txt").Stderr, "b.txt", "alice", "guardfs restore")
	})
}

func TestAHookRunnerStartedByHand(t *testing.T) {
	each(t, runners, func(s *scene, install func(*scene)) {
		install(s)
		s.Write(s.Temp+"/check", ":")
		alice, bob := s.pair()
		bob.Sh(editLine(18, "bob") + edit("b.txt", "bob")).OK()
		alice.Sh(edit("a.txt", "staged") + "git add a.txt\n" + edit("a.txt", "unstaged") + ".git/hooks/pre-commit").OK()
		s.dirty("MM a.txt", " M b.txt", " M shared.txt")
		s.nothingSetAside(alice, bob)
	})
}

func TestNothingIsCommittedIntoANeighboursRebase(t *testing.T) {
	play(t, func(s *scene) {
		alice := s.start("alice")
		alice.Sh("git rebase -q clash").Fails()
		bob := s.start("bob")
		s.names(s.fails(bob, "guardfs commit -m mine").Stderr, "rebase")
		for range 2 {
			s.refused(bob, "git commit --allow-empty -m mine", "rebase", "alice")
		}
		alice.Sh("git rebase --abort").OK()
	})
}

func TestCommitLeavesAConflict(t *testing.T) {
	play(t, func(s *scene) {
		s.outside("git switch -q side")
		alice := s.start("alice")
		alice.Sh(edit("main.txt", "alice") + "git rebase -q --autostash main")
		s.dirty("UU main.txt")
		s.names(s.fails(alice, "guardfs commit -m mine").Stderr, "main.txt", "conflict")
	})
}

func TestCommitTellsOfAChangeToOwnLines(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		alice.Sh(editLine(2, "alice")).OK()
		bob.Sh("sed -i 's/alice 2/alice and bob 2/' shared.txt").OK()
		s.names(alice.Sh("guardfs commit -qm mine").Exits(0).Stderr, "shared.txt", "bob")
	})
}

func TestAFilterUnderMakeLeavesWorkItsOwner(t *testing.T) {
	play(t, func(s *scene) {
		s.outside(edit("u.txt", "user"))
		alice := s.start("alice")
		alice.Sh(`cat u.txt; make -sf - <<< $'all:\n\tsort -r -o sorted u.txt; mv sorted u.txt'`).OK()
		s.refused(alice, "git reset --hard", "u.txt", user)
	})
}
