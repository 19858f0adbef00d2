package git

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"guardfs/tests/harness"
)

// aside is an entry of set_aside in `guardfs status --json`.
type aside struct {
	Path    string `json:"path"`
	Restore string `json:"restore"`
}

func (s *scene) setAside() []aside {
	s.Helper()
	return harness.Decode[struct {
		SetAside []aside `json:"set_aside"`
	}](s.Guardfs("status", "--json")).SetAside
}

// setAsideIs ends the test unless status lists exactly these paths, in any order.
func (s *scene) setAsideIs(want ...string) {
	s.Helper()
	var got []string
	defer func() {
		if s.Failed() {
			s.Logf("set aside: %q", got)
		}
	}()
	s.Eventually(fmt.Sprintf("status to list %q as set aside", want), func() bool {
		got = nil
		for _, entry := range s.setAside() {
			got = append(got, entry.Path)
		}
		slices.Sort(got)
		return slices.Equal(slices.Compact(got), want)
	})
}

// nothingSetAside ends the test if status or a session is told of lost work.
func (s *scene) nothingSetAside(sessions ...harness.Session) {
	s.Helper()
	s.setAsideIs()
	for _, session := range sessions {
		session.Sh("cat side.txt").OK()
	}
}

// awaitAside returns the entries for a path, once there is one.
func (s *scene) awaitAside(path string) (entries []aside) {
	s.Helper()
	s.Eventually("status to list "+path+" as set aside", func() bool {
		entries = slices.DeleteFunc(s.setAside(), func(entry aside) bool { return entry.Path != path })
		return len(entries) > 0
	})
	return entries
}

// told ends the test unless a session hears that these paths were set aside,
// during its last command or its next one that opens a file.
func (s *scene) told(session harness.Session, last harness.Result, paths ...string) {
	s.Helper()
	for _, path := range paths {
		s.awaitAside(path)
	}
	heard := slices.Concat(last.Notices(), s.allowed(session, "cat side.txt").Notices())
	s.names(strings.Join(heard, "\n"), append(paths, "guardfs restore")...)
}

// restores ends the test unless a command from status brings back this content.
func (s *scene) restores(path, want string) {
	s.Helper()
	for _, entry := range s.awaitAside(path) {
		s.names(s.Guardfs("status").OK().Stdout, entry.Restore)
		s.Sh(entry.Restore).Exits(0)
		if s.Read(path) == want {
			return
		}
	}
	s.Holds(path, want)
}

// survives ends the test unless the file has this content, or is reported and
// can be restored to it.
func (s *scene) survives(path, want string) {
	s.Helper()
	if !s.Exists(path) || s.Read(path) != want {
		s.restores(path, want)
	}
}

func TestAutostashPutsForeignWorkBack(t *testing.T) {
	each(t, map[string]string{
		"rebase":     "git rebase -q --autostash side",
		"merge":      "git merge -q --autostash side",
		"pull":       "git pull -q --rebase --autostash . side",
		"configured": "git -c rebase.autoStash=true rebase -q side",
	}, func(s *scene, script string) {
		alice, bob := s.pair()
		bob.Sh(edit("b.txt", "bob")).OK()
		s.outside(edit("u.txt", "user"))
		alice.Sh(edit("a.txt", "alice") + script).OK()
		s.idle()
		s.holds("side.txt", "side\n")
		s.dirty(" M a.txt", " M b.txt", " M u.txt")
		s.nothingSetAside(alice, bob)
		s.omits(s.refused(alice, "git add -A", "b.txt", "bob"), "a.txt")
	})
}

func TestAnAutostashThatStaysAwayIsReported(t *testing.T) {
	play(t, func(s *scene) {
		alice, bob := s.pair()
		bob.Sh(edit("b.txt", "bob")).OK()
		r := s.unrefused(alice.Sh("git rebase --autostash clash").Fails())
		s.holds("b.txt", old)
		s.told(alice, r, "b.txt")
		s.told(bob, harness.Result{}, "b.txt")

		s.allowed(alice, "git rebase --abort")
		s.idle()
		s.holds("b.txt", "old\nbob\n")
		s.setAsideIs()
		s.refused(alice, "git add -A", "b.txt", "bob")
	})
}

func TestAbortAndSkipRunToTheirEnd(t *testing.T) {
	type conflict struct{ begin, end, leaves string }
	each(t, map[string]conflict{
		"rebase --abort":      {"git rebase clash", "git rebase --abort", "main\n"},
		"rebase --skip":       {"git rebase clash", "git rebase --skip", "clash\n"},
		"merge --abort":       {"git merge clash", "git merge --abort", "main\n"},
		"cherry-pick --abort": {"git cherry-pick clash", "git cherry-pick --abort", "main\n"},
		"am --skip":           {"git format-patch -1 --stdout clash | git am -3", "git am --skip", "main\n"},
	}, func(s *scene, c conflict) {
		alice, bob := s.pair()
		s.unrefused(alice.Sh(c.begin).Fails())
		bob.Sh(edit("b.txt", "bob")).OK()
		s.outside("echo resolved > main.txt")

		r := s.allowed(alice, c.end)
		s.idle()
		s.shows("git branch --show-current", "main")
		s.holds("main.txt", c.leaves)
		s.told(alice, r, "main.txt")
		s.restores("main.txt", "resolved\n")
		s.survives("b.txt", "old\nbob\n")
	})
}

func TestWhatAHookDiscardsIsReported(t *testing.T) {
	each(t, map[string]string{
		"checkout": "git checkout -- .",
		"stash":    "git stash -q --keep-index",
		"reset":    `tree=$(git write-tree); git reset -q --hard; git read-tree -u --reset "$tree"`,
	}, func(s *scene, hook string) {
		s.hook("pre-commit", hook)
		alice, bob := s.pair()
		bob.Sh(edit("b.txt", "bob")).OK()
		s.outside(edit("u.txt", "user"))

		r := s.allowed(alice, edit("a.txt", "alice")+"git add a.txt; git commit -qm mine")
		s.committed("a.txt")
		s.dirty()
		s.setAsideIs("b.txt", "u.txt")
		s.told(alice, r, "b.txt", "u.txt")
		s.told(bob, harness.Result{}, "b.txt")
		s.restores("b.txt", "old\nbob\n")
		s.restores("u.txt", "old\nuser\n")
		s.setAsideIs()
	})
}

func TestWhatAHookPutsBackIsNotReported(t *testing.T) {
	play(t, func(s *scene) {
		s.hook("pre-commit", `git diff > "$TMPDIR/patch"; git checkout -- .; git diff --quiet; cat side.txt; git apply "$TMPDIR/patch"`)
		alice, bob := s.pair()
		bob.Sh(edit("b.txt", "bob")).OK()
		alice.Sh(edit("a.txt", "alice") + "git add a.txt; git commit -qm mine").OK()
		s.committed("a.txt")
		s.holds("b.txt", "old\nbob\n")
		s.nothingSetAside(alice, bob)
		s.refused(alice, "git add -A", "b.txt", "bob")
	})
}

func TestAnIdleSessionIsToldAsItsRunEnds(t *testing.T) {
	play(t, func(s *scene) {
		s.hook("pre-commit", "git checkout -- .")
		alice, bob := s.pair()
		bob.Sh(edit("b.txt", "bob")).OK()
		s.allowed(alice, "git commit -q --allow-empty -m empty")
		s.awaitAside("b.txt")
		s.names(strings.Join(bob.End().Notices(), "\n"), "b.txt", "guardfs restore")
	})
}
