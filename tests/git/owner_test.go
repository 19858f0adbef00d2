package git

import (
	"syscall"
	"testing"

	"guardfs/tests/harness"
)

func TestAFormatterOwnsOnlyLinesThatWereNobodys(t *testing.T) {
	play(t, func(s *scene) {
		s.outside(`printf 'package p\n\nvar A = 1\n' > edited.go; printf 'package p\n\nvar  C = 1\n' > clean.go; git add -A; git commit -qm go`)
		alice, bob := s.pair()
		carol := s.start("carol")
		bob.Sh(edit("edited.go", "'var  B = 2'")).OK()
		alice.Sh("gofmt -w .").OK()
		s.holds("edited.go", "package p\n\nvar A = 1\nvar B = 2\n")

		s.omits(s.refused(carol, "git add edited.go", "edited.go", "bob"), "alice")
		s.omits(s.refused(carol, "git add clean.go", "clean.go", "alice"), "bob")
		s.omits(s.refused(alice, "git commit -am all", "edited.go", "bob"), "clean.go")
		bob.Sh("guardfs commit -m mine").OK()
		s.changedLines("+var B = 2")
		alice.Sh("git commit -qam formatted").OK()
		s.committed("clean.go")
	})
}

func TestWhatChangesNoOwner(t *testing.T) {
	type step struct{ who, script string }
	each(t, map[string][]step{
		"the same bytes": {
			{"alice", `cat b.txt > "$TMPDIR/copy"; cat "$TMPDIR/copy" > b.txt`},
			{"alice", "cp b.txt copy; mv copy b.txt"},
			{"alice", "sed -i s/absent/x/ b.txt; touch b.txt"},
			{user, "cp b.txt copy; mv copy b.txt"},
			{user, `cat "$TMPDIR/copy" > b.txt`},
		},
		"stash and pop": {
			{"bob", "git stash -q; git stash pop -q"},
			{user, "git stash -q; git stash pop -q"},
		},
		"a pop by another": {{"bob", "git stash -q"}, {"alice", "git stash pop -q"}},
		"a pop on another commit": {
			{"bob", "git stash -q"},
			{"alice", "cat b.txt; sed -i '1i top' b.txt; git commit -qam top"},
			{"alice", "git stash pop -q"},
		},
		"a rename": {
			{"bob", "mv b.txt moved.txt"},
			{"alice", "git add -n .; cat moved.txt; mv moved.txt b.txt"},
		},
		"staging": {{user, "git add b.txt"}, {user, "git reset -q"}},
	}, func(s *scene, steps []step) {
		alice, bob := s.pair()
		carol := s.start("carol")
		bob.Sh(edit("b.txt", "bob")).OK()
		for _, step := range steps {
			if session, ok := map[string]harness.Session{"alice": alice, "bob": bob}[step.who]; ok {
				s.allowed(session, step.script)
			} else {
				s.outside(step.script)
			}
		}
		s.omits(s.refused(carol, "git commit -am all", "b.txt", "bob"), "alice", user)
		s.refused(alice, "git commit -am all", "b.txt", "bob")
		s.allowed(bob, "guardfs commit -m mine")
		s.changedLines("+bob")
	})
}

func TestAConflictWithAStashChangesNoOwner(t *testing.T) {
	each(t, map[string]string{
		"autostash": "git rebase -q --autostash main",
		"pop":       "guardfs observe main.txt; git stash -q; git rebase -q main; git stash pop -q",
	}, func(s *scene, script string) {
		s.outside("git switch -q side")
		alice, bob := s.pair()
		bob.Sh(edit("main.txt", "bob")).OK()
		s.outside(edit("main.txt", "user"))
		s.unrefused(alice.Sh(script))
		s.dirty("UU main.txt")
		s.allowed(alice, "git reset -q")
		s.refused(s.start("carol"), "git add -A", "main.txt", "bob")
		alice.Sh("guardfs commit -m mine")
		s.omits(s.outside("git show HEAD:main.txt"), "bob", "user")
	})
}

func TestTheUsersWorkStaysTheirsAfterASessionsStashAndPop(t *testing.T) {
	play(t, func(s *scene) {
		s.outside(edit("u.txt", "user"))
		alice := s.start("alice")
		s.allowed(alice, edit("a.txt", "alice")+"git stash -q; git stash pop -q")
		s.omits(s.refused(alice, "git reset --hard", "u.txt", user), "a.txt")
		s.allowed(alice, "guardfs commit -m mine")
		s.committed("a.txt")
	})
}

func TestGoingBackOnACommitThatGitBroughtIsOwnWork(t *testing.T) {
	each(t, map[string]string{"apply": "git show | git apply -R", "checkout": "git checkout -q HEAD~ a.txt"}, func(s *scene, back string) {
		s.outside("git switch -qc fix; echo fix >> a.txt; git commit -qam fix; git switch -q main")
		alice, bob := s.pair()
		s.allowed(alice, "git merge -q fix; "+back)
		s.omits(s.refused(bob, "git reset --hard", "a.txt", "alice"), user)
		s.allowed(alice, "git reset -q --hard")
		s.dirty()
	})
}

func TestOwnershipFollowsARename(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		carol := s.start("carol")
		bob.Sh("mkdir fresh; echo bob > fresh/new.txt; mv fresh/new.txt fresh/moved.txt").OK()
		alice.Sh("mv fresh folder").OK()
		s.refused(alice, "git add -A", "folder/moved.txt", "bob")
		s.omits(s.keeps(carol, "git clean -fd", "folder/moved.txt"), "alice")
		bob.Sh("guardfs commit -m mine").OK()
		s.committed("folder/moved.txt")
	})
}

func TestTheUsersEditLeavesASessionItsLines(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		bob.Sh(editLine(2, "bob")).OK()
		s.outside(editLine(18, "user"))
		s.refused(alice, "git add -A", "shared.txt", "bob")
		s.refused(bob, "git reset --hard", "shared.txt", user)
	})
}

func TestWorkThatIsGoneHasNoOwner(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		for n, end := range []string{"git commit -qam mine", "git checkout -q .", "guardfs commit -m mine", "sed -i 's/^bob 4/line 4/' shared.txt"} {
			bob.Sh(editLine(n+1, "bob") + end).OK()
			alice.Sh(editLine(n+11, "alice") + "git commit -qam mine").OK()
		}
		// The user commits bob's line, and alice then changes it.
		bob.Sh(editLine(8, "bob")).OK()
		s.outside("git commit -qam theirs")
		alice.Sh("cat shared.txt; sed -i 's/^bob 8/alice 8/' shared.txt; guardfs commit -m mine").OK()
		s.changedLines("-bob 8", "+alice 8")
	})
}

func TestOwnershipOutlivesTheDaemon(t *testing.T) {
	each(t, map[string]func(s *scene){
		"stopped": func(s *scene) { s.Guardfs("unmount").OK() },
		"killed": func(s *scene) {
			pid := s.Status().PID
			s.Must(syscall.Kill(pid, syscall.SIGKILL))
			s.Eventually("the daemon to end", func() bool { return len(harness.Descriptors(pid)) == 0 })
		},
	}, func(s *scene, end func(*scene)) {
		s.once("alice", editLine(2, "alice")+edit("a.txt", "alice")).OK()
		s.once("bob", editLine(18, "bob")+edit("b.txt", "bob")+"rm e.txt").OK()
		end(s)
		s.outside(editLine(10, "user"))

		// Bob is not running, but did his work since alice began.
		alice := s.start("alice")
		s.omits(s.refused(alice, "git add -A", "b.txt", "e.txt", "shared.txt", "bob"), "a.txt")
		alice.Sh("guardfs commit -m mine").OK()
		s.changedLines("+alice", "-line 2", "+alice 2")
		alice.End()
		end(s)

		s.outside("guardfs commit --session bob -m mine")
		s.changedLines("+bob", "-old", "-line 18", "+bob 18")
		s.dirty(" M shared.txt")
	})
}
