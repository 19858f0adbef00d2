package git

import "testing"

func TestAddAndCommitLeaveANeighboursWork(t *testing.T) {
	play(t, func(s *scene) {
		s.outside(`git config --global alias.aa 'add -A'; git config alias.ci commit; git config alias.all 'ci -a'
			git config alias.save '!git add -A && git commit -m save'`)
		alice, bob := s.pair()
		bob.Sh(edit("b.txt", "bob") + edit("dir/c.txt", "bob") + "echo bob > new.txt").OK()
		// Seeing the work releases none of it.
		alice.Sh(edit("a.txt", "alice") + "git diff; git status; cat b.txt dir/c.txt new.txt").OK()

		tracked, all := []string{"b.txt", "dir/c.txt"}, []string{"b.txt", "dir/c.txt", "new.txt"}
		for script, files := range map[string][]string{
			"git add -A":                         all,
			"git add .":                          all,
			"git add '*.txt'":                    all,
			"git stage --all":                    all,
			"git -c core.quotePath=off add -A":   all,
			"cd /; git -C \"$TOP\" add -A":       all,
			"git aa":                             all,
			"git save":                           all,
			"git add -u":                         tracked,
			"git commit -am all":                 tracked,
			"git commit -m all .":                tracked,
			"git commit -a --amend --no-edit":    tracked,
			"git commit -a --no-verify -m b.txt": tracked,
			"git all -m all":                     tracked,
			"git add dir":                        {"dir/c.txt"},
			"cd dir; git add .":                  {"c.txt"},
			"git commit -m some --include dir":   {"dir/c.txt"},
		} {
			s.omits(s.refused(alice, script, append(files, "bob", "guardfs commit")...), "a.txt")
		}

		alice.Sh("git add --dry-run -A; guardfs commit -m mine").OK()
		s.committed("a.txt")
		bob.Sh("git add -A; git commit -qm mine").OK()
		s.committed(all...)
	})
}

func TestCommitLeavesWhatANeighbourStaged(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		bob.Sh(edit("b.txt", "bob") + "echo bob > new.txt; git add -A").OK()
		alice.Sh(edit("a.txt", "alice") + "git add a.txt").OK()
		for _, script := range []string{"git commit -m mine", "git commit -am mine", "git commit --amend --no-edit"} {
			s.refused(alice, script, "b.txt", "new.txt", "bob", "guardfs commit")
		}
		// The staged version is bob's, whatever the file holds now.
		bob.Sh("echo old > b.txt; rm new.txt").OK()
		s.refused(alice, "git commit -m mine", "b.txt", "new.txt", "bob")

		alice.Sh("git commit -qm mine a.txt").OK()
		s.committed("a.txt")
		s.dirty("MM b.txt", "AD new.txt")
	})
}

func TestOwnWorkIsCommittedWithoutAWord(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		bob.Sh("echo bob > new.txt").OK()
		alice.Sh(edit("a.txt", "alice") + "rm e.txt; git commit -qam tracked").OK()
		s.committed("a.txt", "e.txt")
		alice.Sh("echo alice > dir/new.txt; git add dir; git commit -qm directory").OK()
		s.committed("dir/new.txt")
		s.dirty("?? new.txt")
	})
}

func TestNamingAFileAfterSeeingItReleasesIt(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		bob.Sh(edit("b.txt", "bob") + edit("dir/c.txt", "bob") + edit("dir/d.txt", "bob")).OK()
		s.refused(alice, "git add b.txt", "b.txt", "bob")
		s.refused(alice, "git diff b.txt; grep bob b.txt; git add b.txt", "b.txt", "bob")
		alice.Sh("cat b.txt").OK()
		bob.Sh(edit("b.txt", "more")).OK()
		s.refused(alice, "git add b.txt", "b.txt", "bob")

		s.allowed(alice, "cat b.txt; git add b.txt; git commit -qm released")
		s.committed("b.txt")
		s.allowed(alice, "cd dir; cat c.txt; git commit -qm released ./c.txt")
		s.committed("dir/c.txt")
		s.refused(alice, "git commit -am rest", "dir/d.txt", "bob")
	})
}

func TestObserveReleases(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		carol := s.start("carol")
		bob.Sh(edit("b.txt", "bob") + edit("dir/c.txt", "bob") + "mkdir dir/deep; echo bob > dir/deep/new.txt").OK()
		alice.Sh("guardfs observe dir").OK()
		s.omits(s.refused(alice, "git add -A", "b.txt"), "dir/c.txt", "dir/deep/new.txt")

		// A release is for one session, and for the work that was there.
		alice.Sh("guardfs observe b.txt").OK()
		s.refused(carol, "git add -A", "b.txt", "dir/c.txt")
		bob.Sh(edit("b.txt", "more")).OK()
		s.refused(alice, "git add -A", "b.txt")

		s.outside("guardfs observe --session alice b.txt")
		s.allowed(alice, "git add -A; git commit -qm all")
		s.committed("b.txt", "dir/c.txt", "dir/deep/new.txt")
	})
}

func TestEditingAFileDoesNotReleaseIt(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		bob.Sh(editLine(2, "bob")).OK()
		alice.Sh(editLine(18, "alice")).OK()
		s.refused(alice, "git commit -am all", "shared.txt", "bob", "guardfs commit")
		s.refused(bob, "git commit -am all", "shared.txt", "alice", "guardfs commit")
	})
}

func TestWhoIsANeighbour(t *testing.T) {
	play(t, func(s *scene) {
		running := s.start("running")
		running.Sh(edit("b.txt", "running")).OK()
		s.once("earlier", edit("e.txt", "earlier")).OK()
		s.once("returned", edit("dir/c.txt", "returned")).OK()
		alice := s.start("alice")
		s.once("since", edit("dir/d.txt", "since")).OK()
		returned := s.start("returned")
		s.omits(s.refused(alice, "git add -A", "b.txt", "dir/c.txt", "dir/d.txt"), "e.txt")

		running.End()
		returned.End()
		s.omits(s.refused(alice, "git add -A", "dir/d.txt", "since"), "b.txt", "dir/c.txt", "e.txt")
		s.allowed(s.start("later"), "git commit -qam all")
		s.committed("b.txt", "dir/c.txt", "dir/d.txt", "e.txt")
	})
}

func TestRunsOfOneNameAreOneOwner(t *testing.T) {
	play(t, func(s *scene) {
		s.start("alice").Sh(edit("a.txt", "alice")).OK()
		s.once("alice", edit("b.txt", "alice")).OK()
		s.once("alice", "git commit -qam mine").OK()
		s.committed("a.txt", "b.txt")
	})
}

func TestCommitMyChanges(t *testing.T) {
	each(t, map[string]string{"add": "git add -A", "commit": "git commit -qam all"}, func(s *scene, script string) {
		s.outside(edit("u.txt", "before"))
		s.once("earlier", edit("e.txt", "earlier")).OK()
		alice := s.start("alice")
		s.outside(edit("dir/c.txt", "since"))
		alice.Sh(edit("a.txt", "alice")).OK()

		r := s.allowed(alice, script)
		if len(r.Notices()) != 1 {
			s.Fatalf("want one notice from: %s", r)
		}
		s.names(r.Notices()[0], "u.txt", "e.txt", "dir/c.txt")
		s.omits(r.Notices()[0], "a.txt")
		s.allowed(alice, "git diff --cached --quiet || git commit -qm all")
		s.committed("a.txt", "dir/c.txt", "e.txt", "u.txt")
	})
}

func TestANeighboursDeletionIsItsWork(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		bob.Sh("rm b.txt").OK()
		alice.Sh(edit("a.txt", "alice")).OK()
		for _, script := range []string{"git add -A", "git commit -am all", "git stash", "git reset --hard"} {
			s.refused(alice, script, "b.txt", "bob")
		}
		bob.Sh("git rm -q b.txt").OK()
		s.refused(alice, "git commit -m staged", "b.txt", "bob")
		bob.Sh("git commit -qm gone").OK()
		alice.Sh("git commit -qam mine").OK()
		s.committed("a.txt")
	})
}

func TestTheUsersDeletionRefusesNothing(t *testing.T) {
	play(t, func(s *scene) {
		alice := s.start("alice")
		for _, script := range []string{"git stash -q", "git reset -q --hard"} {
			s.outside("rm u.txt")
			s.allowed(alice, script)
			s.holds("u.txt", old)
		}
		s.outside("rm u.txt")
		s.allowed(alice, "git add -A; git commit -qm all")
		s.committed("u.txt")
	})
}

// Agents take their checkpoints in these ways.
func TestAnotherIndexIsNotJudged(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		bob.Sh(edit("b.txt", "bob")).OK()
		alice.Sh(`export GIT_INDEX_FILE=$TMPDIR/index; git add -A; git show :b.txt`).Prints("old\nbob\n")
		alice.Sh(`export GIT_INDEX_FILE=$PWD/.git/checkpoint; git add -A; git show :b.txt`).Prints("old\nbob\n")
		alice.Sh(`git init -q --bare --template= "$TMPDIR/shadow"; shadow=(git --git-dir "$TMPDIR/shadow" --work-tree .)
			"${shadow[@]}" add -A; "${shadow[@]}" show :b.txt`).Prints("old\nbob\n")
		s.refused(alice, "git add -A", "b.txt", "bob")
	})
}

func TestALooserGateRefusesNoCommit(t *testing.T) {
	play(t, func(s *scene) {
		bob := s.start("bob")
		for _, mode := range []string{"warn", "off"} {
			session := s.start(mode, "--gate", mode)
			bob.Sh(edit("b.txt", mode)).OK()
			session.Sh("git commit -qam " + mode).Exits(0)
			s.shows("git log -1 --format=%s", mode)
			s.committed("b.txt")
		}
	})
}
