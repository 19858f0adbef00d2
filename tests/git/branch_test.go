package git

import "testing"

func TestACommandAfterSomeoneElseSwitched(t *testing.T) {
	// log is what the script makes of side, newest first.
	type command struct{ prepare, script, log string }
	each(t, map[string]command{
		"commit":         {edit("a.txt", "alice"), "git commit -qam mine", "mine side first"},
		"guardfs commit": {edit("a.txt", "alice"), "guardfs commit -m mine", "mine side first"},
		"reset":          {"git status", "git reset -q --hard HEAD~", "first"},
		"merge":          {"git status", "git merge -q -m merged main", "merged side first"},
		"rebase":         {"git status", "git rebase -q main", "side second first"},
	}, func(s *scene, c command) {
		alice, bob := s.pair()
		alice.Sh(c.prepare).OK()
		bob.Sh("git switch -q side").OK()
		// None of these tells alice.
		alice.Sh("git status; git log; git branch").OK()
		s.refused(alice, c.script, "main", "side", "bob")
		alice.Sh(c.script).OK()
		s.idle()
		s.shows("git log --first-parent --format=%s side | xargs", c.log)
	})
}

func TestEachSwitchRefusesEachSessionOnce(t *testing.T) {
	play(t, func(s *scene) {
		const commit = "git commit -q --allow-empty -m empty"
		s.outside("git config alias.ci commit")
		alice, bob := s.pair()
		s.outside("git switch -q side")
		s.refused(alice, "git ci --allow-empty -m empty", "main", "side", user)
		alice.Sh(commit + ";" + commit).OK()
		s.refused(bob, "cd dir; git reset", "main", "side", user)

		bob.Sh("git checkout -qb topic;" + commit).OK()
		s.refused(alice, commit, "side", "topic", "bob")
		alice.Sh(commit).OK()
	})
}

func TestSwitchesThatRefuseNothing(t *testing.T) {
	play(t, func(s *scene) {
		const commit = "git commit -q --allow-empty -m empty"
		alice, bob := s.pair()
		// There and back.
		bob.Sh("git switch -q side; git switch -q main").OK()
		alice.Sh(commit).OK()
		// A rebase detaches HEAD on its way.
		bob.Sh("git log; git rebase -q side").OK()
		alice.Sh(commit).OK()
		// Alice switches too.
		bob.Sh("git switch -q side").OK()
		alice.Sh("git switch -q clash;" + commit).OK()
		// Before the session began.
		s.start("carol").Sh(commit).OK()
		s.shows("git log --format=%s clash | xargs", "empty empty clash first")
	})
}

func TestDroppingACommitOfAnotherSession(t *testing.T) {
	type command struct{ script, log string }
	each(t, map[string]command{
		"reset --hard": {"git reset -q --hard HEAD~", "second first"},
		"reset --soft": {"git reset --soft side", "side first"},
		"reset":        {"git reset -q HEAD^^", "first"},
		"amend":        {"git commit -q --amend -m amended", "amended second first"},
		"rebase":       {"git rebase -q side", "theirs second side first"},
		"rebase -i":    {`GIT_SEQUENCE_EDITOR="sed -i 2s/pick/drop/" git rebase -qi HEAD~2`, "second first"},
	}, func(s *scene, c command) {
		alice, bob := s.pair()
		alice.Sh("git log").OK()
		bob.Sh(edit("b.txt", "bob") + "git commit -qam theirs").OK()
		alice.Sh("git status; git diff").OK()
		s.refused(alice, c.script, "bob")
		alice.Sh(c.script).OK()
		s.idle()
		s.shows("git log --format=%s main | xargs", c.log)
	})
}

func TestLookingAtCommits(t *testing.T) {
	play(t, func(s *scene) {
		const amend = "git commit -q --amend -m amended"
		alice, bob := s.pair()
		for _, look := range []string{"git log --oneline -3", "git show", "git reflog"} {
			bob.Sh(edit("b.txt", "bob") + "git commit -qam theirs").OK()
			alice.Sh(look + ";" + amend).OK()
		}
		bob.Sh(edit("b.txt", "bob") + "guardfs commit -m theirs").OK()
		s.refused(alice, amend, "bob")
		// The refusal was a look at that commit, and no later one.
		bob.Sh(edit("b.txt", "bob") + "git commit -qam theirs").OK()
		s.refused(alice, amend, "bob")
	})
}

func TestWhatDropsNoCommitOfAnotherSession(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		bob.Sh(edit("b.txt", "bob") + "git commit -qam theirs").OK()
		alice.Sh("git reset -q; git reset -q --hard; git reset -q HEAD~ -- b.txt; git reset -q HEAD").OK()
		alice.Sh(edit("a.txt", "alice") + "git commit -qam mine; git commit -q --amend -m amended; git rebase -qf HEAD~").OK()
		alice.Sh("git reset -q --hard HEAD~; git merge -q side; git reset -q --hard ORIG_HEAD").OK()
		s.shows("git log --format=%s | xargs", "theirs second first")

		alice.Sh(edit("a.txt", "alice") + "git commit -qam mine").OK()
		s.refused(alice, "git reset --hard HEAD~2", "bob")
	})
}
