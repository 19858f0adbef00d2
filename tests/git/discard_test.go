package git

import (
	"strings"
	"testing"

	"guardfs/tests/harness"
)

// work is a kind of foreign work.
type work struct {
	owner string
	// live is set if a plain rm must leave it.
	live bool
	// do has the owner run a script, and returns alice.
	do func(s *scene, script string) harness.Session
}

var foreignWork = map[string]work{
	"a neighbour's": {"bob", true, func(s *scene, script string) harness.Session {
		alice, bob := s.pair()
		bob.Sh(script).OK()
		return alice
	}},
	"an earlier session's": {"earlier", false, func(s *scene, script string) harness.Session {
		s.once("earlier", script).OK()
		return s.start("alice")
	}},
	"the user's, from before": {user, false, func(s *scene, script string) harness.Session {
		s.outside(script)
		return s.start("alice")
	}},
	"the user's, since": {user, true, func(s *scene, script string) harness.Session {
		alice := s.start("alice")
		s.outside(script)
		return alice
	}},
}

// overForeignWork runs test for each kind of owner, who has run the script.
func overForeignWork(t *testing.T, script string, test func(s *scene, alice harness.Session, owner string)) {
	each(t, foreignWork, func(s *scene, w work) { test(s, w.do(s, script), w.owner) })
}

func TestAHardResetIsRefusedWhole(t *testing.T) {
	overForeignWork(t, edit("b.txt", "theirs"), func(s *scene, alice harness.Session, owner string) {
		s.outside("git config alias.wipe 'reset --hard'")
		alice.Sh(edit("a.txt", "alice") + "git diff; cat b.txt").OK()
		for _, script := range []string{
			"git reset --hard", "git reset -q HEAD~ --hard", "cd dir; git reset --hard side", "git wipe",
			"git switch -f side", "git switch --discard-changes side", "git checkout -f side", "git checkout -f",
		} {
			s.refused(alice, script, "b.txt", owner)
		}
		s.allowed(alice, "guardfs observe b.txt; git reset --hard")
		s.dirty()
	})
}

func TestAHardResetLeavesStagedWork(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		bob.Sh(edit("b.txt", "bob") + "echo bob > new.txt; git add -A").OK()
		s.refused(alice, "git reset --hard", "b.txt", "new.txt", "bob")
		bob.Sh("git reset -q --hard").OK()
		s.dirty()
	})
}

func TestAHardResetPassesWhatItDoesNotTouch(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		bob.Sh("echo bob > only-side.txt").OK()
		alice.Sh(edit("a.txt", "alice") + "git reset -q --hard; git switch -qf clash").OK()
		s.dirty("?? only-side.txt")
		s.refused(alice, "git switch -f side", "only-side.txt", "bob")
		s.refused(alice, "git reset --hard side", "only-side.txt", "bob")
	})
}

func TestAPlainSwitchCarriesForeignWork(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		bob.Sh(edit("b.txt", "bob")).OK()
		alice.Sh("git switch -q side; git merge -q main; git reset -q --keep HEAD~; git checkout -qb topic").OK()
		s.dirty(" M b.txt")
		s.refused(alice, "git add -A", "b.txt", "bob")
	})
}

func TestCheckoutAndRestoreKeepForeignWork(t *testing.T) {
	overForeignWork(t, edit("b.txt", "theirs")+edit("dir/c.txt", "theirs"), func(s *scene, alice harness.Session, owner string) {
		s.keeps(alice, "git diff; git checkout b.txt", "b.txt")
		alice.Sh("cat b.txt dir/c.txt").OK()
		for _, script := range []string{"git checkout .", "git checkout HEAD -- .", "git restore .", "git restore --staged --worktree :/"} {
			alice.Sh(edit("a.txt", "alice") + edit("shared.txt", "alice")).OK()
			s.names(s.keeps(alice, script, "b.txt", "dir/c.txt"), owner)
			s.dirty(" M b.txt", " M dir/c.txt")
		}
		s.keeps(alice, "git restore dir", "dir/c.txt")
		s.allowed(alice, "git checkout -q b.txt; cd dir; git restore c.txt")
		s.dirty()
	})
}

func TestCleanKeepsForeignWork(t *testing.T) {
	overForeignWork(t, "mkdir fresh; echo theirs | tee new.txt > fresh/deep.txt", func(s *scene, alice harness.Session, owner string) {
		for _, script := range []string{"git clean -fd", "cat new.txt fresh/deep.txt; git clean -fdx"} {
			alice.Sh("echo alice | tee alices.txt fresh/alices.txt > zz.txt").OK()
			s.names(s.keeps(alice, script, "new.txt", "fresh/deep.txt"), owner)
			s.dirty("?? fresh/deep.txt", "?? new.txt")
		}
		s.allowed(alice, "git clean -f new.txt; guardfs observe fresh; git clean -fd")
		s.dirty()
	})
}

func TestRemovingForeignWork(t *testing.T) {
	each(t, foreignWork, func(s *scene, w work) {
		alice := w.do(s, edit("dir/c.txt", "theirs")+"echo theirs > new.txt")
		if w.live {
			s.names(s.keeps(alice, "rm new.txt", "new.txt"), w.owner)
			s.names(s.keeps(alice, "cat dir/c.txt; rm -r dir", "dir/c.txt"), w.owner)
			alice.Sh("cat new.txt; rm new.txt; guardfs observe dir").OK()
		}
		alice.Sh("rm -rf new.txt dir").OK()
		s.dirty(" D dir/c.txt", " D dir/d.txt")
		s.Guardfs("undo", "--session", "alice").Exits(0)
		s.holds("new.txt", "theirs\n")
		s.holds("dir/c.txt", "old\ntheirs\n")
	})
}

func TestRemovingARunningNeighboursOlderWork(t *testing.T) {
	play(t, func(s *scene) {
		bob := s.start("bob")
		bob.Sh(edit("b.txt", "bob") + edit("e.txt", "bob")).OK()
		alice := s.start("alice")
		s.names(s.keeps(alice, "rm b.txt", "b.txt"), "bob")
		// Once it is committed, it is nobody's.
		bob.Sh("git commit -qam mine").OK()
		alice.Sh("rm e.txt").OK()
	})
}

func TestOrdinaryCommandsAfterOthersHaveCommitted(t *testing.T) {
	play(t, func(s *scene) {
		s.outside(`git switch -qc patches; sed -i 's/^line 10$/patch 10/' shared.txt; git commit -qam patch
			git format-patch -1 --stdout > "$TMPDIR/patch"; git switch -q main`)
		alice, bob := s.pair()
		bob.Sh(editLine(2, "bob") + edit("b.txt", "bob") + "git commit -qam theirs").OK()
		s.outside(edit("u.txt", "user") + "git commit -qam users")

		alice.Sh(`git apply "$TMPDIR/patch"; git apply -R "$TMPDIR/patch"; git status; git am -q "$TMPDIR/patch"`).OK()
		s.holds("shared.txt", shared(map[int]string{2: "bob", 10: "patch"}))
		for _, revert := range []string{"git checkout -q b.txt u.txt", "git restore .", "git reset -q --hard", "git stash -q"} {
			alice.Sh(edit("b.txt", "alice") + edit("u.txt", "alice") + revert).OK()
			s.dirty()
			// This edit is made without a look.
			alice.Sh("sed -i s/old/alice/ b.txt u.txt;" + strings.Replace(revert, "b.txt u.txt", ".", 1)).OK()
			s.dirty()
		}
		alice.Sh("git mv shared.txt moved.txt; git mv dir folder; git commit -qm moved").OK()
		s.dirty()
		s.nothingSetAside(alice, bob)
	})
}

func TestApplyAndMoveKeepForeignWork(t *testing.T) {
	play(t, func(s *scene) {
		s.outside(`sed -i 's/^line 10$/patch 10/' shared.txt; git diff > "$TMPDIR/patch"; git checkout -q .`)
		alice, bob := s.pair()
		bob.Sh(editLine(2, "bob") + edit("b.txt", "bob")).OK()
		s.outside(edit("u.txt", "user"))
		alice.Sh(`git apply "$TMPDIR/patch"`).OK()
		s.holds("shared.txt", shared(map[int]string{2: "bob", 10: "patch"}))
		alice.Sh("guardfs commit -m patch").Exits(0)
		s.changedLines("-line 10", "+patch 10")

		alice.Sh("git mv b.txt bobs.txt; git mv u.txt users.txt").OK()
		s.holds("bobs.txt", "old\nbob\n")
		s.holds("users.txt", "old\nuser\n")
		s.refused(alice, "git commit -am all", "bobs.txt", "shared.txt", "bob")
	})
}

func TestRemovingACleanSubmodule(t *testing.T) {
	each(t, map[string]string{
		"git rm": "git rm -q sub",
		"deinit": "git submodule -q deinit sub",
		"rm":     "rm -rf sub",
	}, func(s *scene, script string) {
		alice := s.start("alice")
		s.outside(`git clone -q --template= . "$HOME/library"
			git -c protocol.file.allow=always submodule -q add "$HOME/library" sub; git commit -qm submodule`)
		alice.Sh(script).OK()
		s.Lacks("sub/a.txt")
		s.Lacks("sub/.git")
		s.idle()
	})
}
