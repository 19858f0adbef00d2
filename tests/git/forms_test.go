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

func TestAFilterUnderMakeLeavesWorkItsOwner(t *testing.T) {
	play(t, func(s *scene) {
		s.outside(edit("u.txt", "user"))
		alice := s.start("alice")
		alice.Sh(`cat u.txt; make -sf - <<< $'all:\n\tsort -r -o sorted u.txt; mv sorted u.txt'`).OK()
		s.refused(alice, "git reset --hard", "u.txt", user)
	})
}
