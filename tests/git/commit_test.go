package git

import (
	"fmt"
	"strings"
	"testing"

	"guardfs/tests/harness"
)

// changedLinesOf prints the lines that a diff removes and adds.
const changedLinesOf = ` -U0 --no-renames | grep '^[-+]' | grep -v -e '^---' -e '^+++'`

// changedLines ends the test unless the last commit changed exactly these lines.
func (s *scene) changedLines(lines ...string) {
	s.Helper()
	s.shows("git show --format="+changedLinesOf, lines...)
}

func TestCommitTakesOwnWorkAndNothingElse(t *testing.T) {
	play(t, func(s *scene) {
		s.outside("echo '*.tmp' > .gitignore; git add -A; git commit -qm ignore")
		s.once("earlier", edit("e.txt", "earlier")).OK()
		alice, bob := s.pair()
		bob.Sh(edit("b.txt", "staged") + "echo bob > staged.txt; git add b.txt staged.txt\n" + edit("b.txt", "unstaged") + "echo bob > bobs.txt; rm side.txt").OK()
		s.outside(edit("u.txt", "user") + "echo user > users.txt")
		alice.Sh(edit("a.txt", "staged") + "git add a.txt\n" + edit("a.txt", "unstaged") + `rm dir/c.txt; mv dir/d.txt moved.txt
			mkdir fresh; echo alice > 'fresh/two words.txt'; printf '\0\1' > binary; echo : > tool; chmod +x tool; : > empty; echo alice > ignored.tmp`).OK()

		alice.Sh("guardfs commit -m 'All of mine'").OK()
		s.committed("a.txt", "binary", "dir/c.txt", "dir/d.txt", "empty", "fresh/two words.txt", "moved.txt", "tool")
		s.shows("git log -1 --format='%s by %cn'; git show HEAD:a.txt :b.txt; git ls-tree --format='%(objectmode)' HEAD tool",
			"All of mine by alice", "old", "staged", "unstaged", "old", "staged", "100755")
		s.dirty("MM b.txt", " M e.txt", " D side.txt", "A  staged.txt", " M u.txt", "?? bobs.txt", "?? users.txt")
		s.idle()
		s.fails(alice, "guardfs commit -m 'Nothing is left'")
	})
}

func TestCommitTakesOwnLines(t *testing.T) {
	// Bob goes first. Each then commits these lines.
	type edits struct {
		bob, alice   string
		bobs, alices []string
	}
	sed := func(script string) string { return "cat shared.txt; sed -i '" + script + "' shared.txt" }
	each(t, map[string]edits{
		"far apart":           {editLine(18, "bob"), editLine(2, "alice"), []string{"-line 18", "+bob 18"}, []string{"-line 2", "+alice 2"}},
		"side by side":        {editLine(5, "bob"), editLine(6, "alice"), []string{"-line 5", "+bob 5"}, []string{"-line 6", "+alice 6"}},
		"both at the end":     {edit("shared.txt", "bob"), edit("shared.txt", "alice"), []string{"+bob"}, []string{"+alice"}},
		"added and removed":   {sed(`3d; 8a bob`), sed(`1i alice` + "\n" + `/^line 15$/d`), []string{"-line 3", "+bob"}, []string{"+alice", "-line 15"}},
		"the same text twice": {sed(`2a }`), sed(`15a }`), []string{"+}"}, []string{"+}"}},
	}, func(s *scene, c edits) {
		alice, bob := s.pair()
		bob.Sh(c.bob).OK()
		alice.Sh(c.alice).OK()
		s.Untouched("shared.txt", func() {
			alice.Sh("guardfs commit -m mine").OK()
			s.changedLines(c.alices...)
			s.dirty(" M shared.txt")
			s.refused(alice, "git commit -am all", "shared.txt", "bob")
			bob.Sh("guardfs commit -m mine").OK()
			s.changedLines(c.bobs...)
			s.dirty()
		})
	})
}

func TestCommitLeavesOthersLinesStagedOrNot(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		bob.Sh(editLine(18, "bob") + "git add shared.txt").OK()
		s.outside(editLine(10, "user"))
		alice.Sh(editLine(2, "alice") + "guardfs commit -m mine").OK()
		s.changedLines("-line 2", "+alice 2")
		s.shows("git diff --cached"+changedLinesOf, "-line 18", "+bob 18")
		s.shows("git diff"+changedLinesOf, "-line 10", "+user 10")
	})
}

func TestCommitTakesOwnLinesOfACRLFFile(t *testing.T) {
	play(t, func(s *scene) {
		s.outside("git config core.autocrlf true; rm shared.txt; git checkout -q shared.txt; grep -q $'\\r' shared.txt")
		alice, bob := s.pair()
		bob.Sh(editLine(18, "bob")).OK()
		alice.Sh(editLine(2, "alice") + "guardfs commit -m mine").OK()
		s.changedLines("-line 2", "+alice 2")
		bob.Sh("git commit -qam mine").OK()
		s.changedLines("-line 18", "+bob 18")
	})
}

func TestLinesThatCannotBeToldApart(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		bob.Sh(editLine(18, "bob")).OK()
		// With no line of her own in the file, it is left out.
		alice.Sh("cat shared.txt; sed -i 's/^bob 18/bob and alice 18/' shared.txt\n" + edit("a.txt", "alice")).OK()
		s.allowed(alice, "guardfs commit -m mine")
		s.committed("a.txt")

		alice.Sh(editLine(2, "alice") + edit("a.txt", "more")).OK()
		s.names(s.fails(alice, "guardfs commit -m mine").Stderr, "shared.txt", "bob")
		s.allowed(alice, "guardfs commit -m mine a.txt")
		s.committed("a.txt")
	})
}

func TestABinaryFileOfTwoSessionsCannotBeToldApart(t *testing.T) {
	play(t, func(s *scene) {
		s.outside(`printf '\0one two' > binary; git add binary; git commit -qm binary`)
		alice, bob := s.pair()
		bob.Sh("cat binary; sed -i s/one/bob/ binary").OK()
		alice.Sh("cat binary; sed -i s/two/alice/ binary").OK()
		s.fails(alice, "guardfs commit -m mine binary")
	})
}

func TestCommitTakesTheBuildOutputThatItLastWrote(t *testing.T) {
	play(t, func(s *scene) {
		s.outside("echo 'int n;' > n.c; echo ignored.s > .gitignore; cc -S n.c -o tracked.s; git add -A; git commit -qm source")
		alice, bob := s.pair()
		bob.Sh("cc -S n.c -o bobs.s; cc -S n.c -o alice-last.s").OK()
		alice.Sh("for f in alices alice-last bob-last ignored tracked; do cc -g -S n.c -o $f.s; done").OK()
		bob.Sh("cc -S n.c -o bob-last.s").OK()
		alice.Sh("guardfs commit -m built").OK()
		s.committed("alice-last.s", "alices.s", "tracked.s")
		s.dirty("?? bob-last.s", "?? bobs.s")
	})
}

func TestCommitOfSomePaths(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		bob.Sh(edit("dir/d.txt", "bob") + editLine(18, "bob")).OK()
		alice.Sh(edit("a.txt", "alice") + edit("e.txt", "alice") + "git add e.txt\n" + edit("dir/c.txt", "alice") + editLine(2, "alice")).OK()
		alice.Sh("guardfs commit -m directory dir").OK()
		s.committed("dir/c.txt")
		// A path only narrows. It releases nothing, seen or not.
		alice.Sh("cd dir; guardfs commit -m files ../a.txt ../shared.txt").OK()
		s.changedLines("+alice", "-line 2", "+alice 2")
		s.fails(alice, "guardfs commit -m theirs dir/d.txt")
		s.fails(alice, "guardfs commit -m absent absent.txt")
		s.dirty(" M dir/d.txt", "M  e.txt", " M shared.txt")
	})
}

func TestCommitRunsHooks(t *testing.T) {
	play(t, func(s *scene) {
		s.hook("pre-commit", `git diff --cached --name-only > "$TMPDIR/staged"; test -e "$TMPDIR/pass" || { echo not yet >&2; false; }`)
		s.hook("commit-msg", `printf '\nChecked: yes\n' >> "$1"`)
		s.hook("post-commit", `git log -1 --format=%s > "$TMPDIR/subject"`)
		alice, bob := s.pair()
		bob.Sh(edit("b.txt", "bob") + "git add b.txt").OK()
		alice.Sh(edit("a.txt", "alice")).OK()
		s.fails(alice, "guardfs commit -m mine").Says("not yet")

		alice.Sh(`touch "$TMPDIR/pass"; guardfs commit -m mine`).OK()
		s.Holds(s.Temp+"/staged", "a.txt\n")
		s.Holds(s.Temp+"/subject", "mine\n")
		s.shows("git log -1 --format=format:%b", "Checked: yes")
		s.dirty("M  b.txt")
	})
}

func TestCommitTakesWhatAHookFormats(t *testing.T) {
	play(t, func(s *scene) {
		s.hook("pre-commit", "sed -i s/alice/ALICE/ a.txt; git add a.txt")
		s.start("alice").Sh(edit("a.txt", "alice") + "guardfs commit -m mine").OK()
		s.changedLines("+ALICE")
		s.dirty()
	})
}

func TestCommitSigns(t *testing.T) {
	play(t, func(s *scene) {
		s.outside(`ssh-keygen -q -t ed25519 -N '' -f ~/key; echo "test@example.invalid $(cat ~/key.pub)" > ~/signers
			git config gpg.format ssh; git config user.signingKey ~/key; git config commit.gpgSign true
			git config gpg.ssh.allowedSignersFile ~/signers`)
		s.start("alice").Sh(edit("a.txt", "alice") + "guardfs commit -m mine").OK()
		s.shows("git log -2 --format='%G? %s'", "G mine", "N second")
	})
}

func TestSessionsCommitAtTheSameMoment(t *testing.T) {
	play(t, func(s *scene) {
		const rounds = 3
		names := []string{"alice", "bob", "carol"}
		var sessions []harness.Session
		for _, name := range names {
			sessions = append(sessions, s.start(name))
		}
		for round := range rounds {
			line := func(i int) int { return 1 + 7*i + round }
			for i, session := range sessions {
				session.Sh(editLine(line(i), names[i]) + fmt.Sprintf("echo %[1]s >> %[1]s.txt", names[i])).OK()
			}
			for i, session := range sessions {
				session.Begin("guardfs commit -m " + names[i])
			}
			for _, session := range sessions {
				session.Finish().OK()
			}
			for i, name := range names {
				s.shows("git log -1 --format= --grep "+name+changedLinesOf, "+"+name, fmt.Sprint("-line ", line(i)), fmt.Sprint("+", name, " ", line(i)))
			}
			s.dirty()
		}
		s.shows("git rev-list --count HEAD", fmt.Sprint(2+rounds*len(names)))
		s.idle()
	})
}

func TestCommitOutsideARun(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		alice.Sh(editLine(2, "alice")).OK()
		bob.Sh(editLine(18, "bob")).OK()
		terminal := s.Terminal(s.top)
		s.names(s.fails(terminal, "guardfs commit -m whose").Stderr, "--session")
		s.fails(terminal, "guardfs commit --session nobody-by-that-name -m whose")

		terminal.Sh("guardfs commit --session alice -m alices").OK()
		s.changedLines("-line 2", "+alice 2")
		bob.End()
		terminal.Sh("guardfs commit --session bob -m bobs").OK()
		s.changedLines("-line 18", "+bob 18")
		s.dirty()
	})
}

func TestCommitDryRun(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		bob.Sh(edit("b.txt", "bob")).OK()
		alice.Sh(edit("a.txt", "alice") + "echo alice > new.txt").OK()
		before := s.state()
		r := alice.Sh("guardfs commit --dry-run -m mine").OK()
		s.unchangedSince(before, r)
		s.names(r.Stdout, "a.txt", "new.txt")
		s.omits(r.Stdout, "b.txt")
		alice.Sh("guardfs commit -m mine").OK()
		s.committed("a.txt", "new.txt")
	})
}

func TestTheFirstCommit(t *testing.T) {
	playIn(t, layout{create: initialize}, func(s *scene) {
		alice, bob := s.pair()
		bob.Sh("echo bob > b.txt").OK()
		alice.Sh("echo alice > a.txt").OK()
		s.refused(alice, "git add -A", "b.txt", "bob")
		alice.Sh("guardfs commit -m first").OK()
		s.committed("a.txt")
		s.dirty("?? b.txt")
	})
}

// A merge commit with only one session's lines would drop the other branch's.
func TestCommitDoesNotConcludeHalfAMerge(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		bob.Sh("git merge -q --no-commit side").OK()
		alice.Sh(edit("a.txt", "alice")).OK()
		if r := s.fails(alice, "guardfs commit -m mine"); !strings.Contains(r.Stderr, "merge") {
			s.Fatalf("want the merge named by: %s", r)
		}
	})
}
