package git

import "testing"

func TestStashLeavesANeighboursWork(t *testing.T) {
	play(t, func(s *scene) {
		s.outside("git config alias.shelve stash; echo old > 'two words.txt'; git add -A; git commit -qm words")
		alice, bob := s.pair()
		bob.Sh(edit("b.txt", "bob")).OK()
		alice.Sh(edit("a.txt", "alice") + edit("'two words.txt'", "alice") + edit("dir/c.txt", "alice") + "cat b.txt").OK()
		for _, script := range []string{"git stash push -m mine", "git stash save mine", "git stash -k", "git stash -u", "git stash push -- .", "git shelve"} {
			s.refused(alice, script, "b.txt", "bob", "git stash push")
		}
		for _, cd := range []string{"", "cd dir; "} {
			line := s.refused(alice, cd+"git stash", "b.txt", "bob")
			alice.Sh(cd + s.suggestedStash(line)).OK()
			s.dirty(" M b.txt")
			alice.Sh("git stash list; git stash show; git stash pop").OK()
			s.dirty(" M a.txt", " M b.txt", " M dir/c.txt", ` M "two words.txt"`)
		}
		s.nothingSetAside(alice, bob)
	})
}

func TestStashAndUntrackedFiles(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		bob.Sh("echo bob > bobs.txt").OK()
		alice.Sh(edit("a.txt", "alice") + "echo alice > alices.txt; git stash -q; git stash pop -q").OK()
		line := s.refused(alice, "git stash -u", "bobs.txt", "bob")
		alice.Sh(s.suggestedStash(line)).OK()
		s.dirty("?? bobs.txt")
		alice.Sh("git stash pop -q").OK()
		s.dirty(" M a.txt", "?? alices.txt", "?? bobs.txt")
	})
}

func TestStashLeavesWhatANeighbourStaged(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		bob.Sh(edit("b.txt", "bob") + "git add b.txt").OK()
		alice.Sh(edit("a.txt", "alice")).OK()
		alice.Sh(s.suggestedStash(s.refused(alice, "git stash", "b.txt", "bob"))).OK()
		s.dirty("M  b.txt")
	})
}

func TestStashTakesReleasedWork(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		bob.Sh(edit("b.txt", "bob")).OK()
		s.refused(alice, "git stash push -- b.txt", "b.txt", "bob")
		s.allowed(alice, "cat b.txt; git stash push -q -- b.txt")
		s.dirty()
		s.allowed(alice, "git stash pop -q")
		s.holds("b.txt", "old\nbob\n")
	})
}

func TestAnyOtherStashRunsToItsEnd(t *testing.T) {
	play(t, func(s *scene) {
		s.once("earlier", edit("e.txt", "earlier")).OK()
		alice := s.start("alice")
		s.outside(edit("u.txt", "user") + "echo user > new.txt")
		alice.Sh(edit("a.txt", "alice")).OK()

		r := s.allowed(alice, "git stash -qu")
		s.dirty()
		s.told(alice, r, "e.txt", "u.txt", "new.txt")
		s.setAsideIs("e.txt", "new.txt", "u.txt")

		s.allowed(alice, "git stash pop -q")
		s.dirty(" M a.txt", " M e.txt", " M u.txt", "?? new.txt")
		s.setAsideIs()
	})
}

func TestADroppedStashLosesNoForeignWork(t *testing.T) {
	play(t, func(s *scene) {
		s.outside(edit("u.txt", "user") + "echo user > 'two words.txt'")
		s.allowed(s.start("alice"), "git stash -qu; git stash drop -q")
		s.restores("u.txt", "old\nuser\n")
		s.restores("two words.txt", "user\n")
		s.setAsideIs()
	})
}
