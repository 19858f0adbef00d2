package git

import (
	"testing"

	"guardfs/tests/harness"
)

// runners install a tool that hides unstaged edits while it runs $TMPDIR/check on
// the staged files.
var runners = map[string]func(s *scene){
	"pre-commit": func(s *scene) {
		s.Write(".pre-commit-config.yaml", `repos:
- repo: local
  hooks:
  - {id: check, name: check, language: system, entry: bash -e `+s.Temp+`/check}
`)
		s.outside("git add -A; git commit -qm tools; pre-commit install")
	},
	"lint-staged": func(s *scene) {
		modules, err := harness.NodeModules()
		s.Must(err)
		s.UseProgram(modules + "/.bin/lint-staged")
		s.Write(".lintstagedrc.json", `{"*.txt": "bash -e `+s.Temp+`/check"}`)
		s.outside("git add -A; git commit -qm tools")
		s.hook("pre-commit", "lint-staged")
	},
}

// fourEdits gives alice a staged and an unstaged edit of shared.txt and an
// unstaged one of a.txt. The user and bob have one each.
func fourEdits(s *scene) (alice, bob harness.Session) {
	s.Helper()
	alice, bob = s.pair()
	alice.Sh(editLine(2, "staged") + "git add shared.txt\n" + editLine(18, "unstaged") + edit("a.txt", "alice")).OK()
	s.outside(edit("u.txt", "user"))
	bob.Sh(edit("b.txt", "bob")).OK()
	return alice, bob
}

// ownEditsSurvive checks alice's part of fourEdits.
func ownEditsSurvive(s *scene) {
	s.Helper()
	s.idle()
	s.holds("shared.txt", shared(map[int]string{2: "staged", 18: "unstaged"}))
	s.holds("a.txt", "old\nalice\n")
	if staged := s.outside("git show :shared.txt"); staged != shared(map[int]string{2: "staged"}) {
		s.Fatalf("the index has:\n%s", staged)
	}
}

func TestEveryEditSurvivesAHookRunner(t *testing.T) {
	each(t, runners, func(s *scene, install func(*scene)) {
		install(s)
		alice, bob := fourEdits(s)
		for _, verdict := range []struct {
			command string
			status  int
		}{{"false", 1}, {"true", 0}} {
			s.Write(s.Temp+"/check", `grep -c unstaged shared.txt > "$TMPDIR/unstaged" || true; `+verdict.command)
			s.Write(s.Temp+"/unstaged", "not run")
			s.unrefused(alice.Sh("git commit -qm mine").Exits(verdict.status))
			s.Holds(s.Temp+"/unstaged", "0\n")
			ownEditsSurvive(s)
			s.holds("u.txt", "old\nuser\n")
			s.holds("b.txt", "old\nbob\n")
			s.nothingSetAside(alice, bob)
		}
		s.committed("shared.txt")
		s.dirty(" M a.txt", " M b.txt", " M shared.txt", " M u.txt")
		s.shows("git stash list")
		s.omits(s.refused(alice, "git add -A", "b.txt", "bob"), "a.txt", "shared.txt")
		s.refused(bob, "git add -A", "a.txt", "shared.txt", "alice")
	})
}

func TestAnEditSavedWhileAHookRunsSurvives(t *testing.T) {
	each(t, runners, func(s *scene, install func(*scene)) {
		install(s)
		// It fails, so that the runner rolls the tree back.
		s.Write(s.Temp+"/check", `touch "$TMPDIR/running"; until [ -e "$TMPDIR/saved" ]; do sleep 0.02; done; false`)
		alice, bob := fourEdits(s)

		alice.Begin("git commit -qm mine")
		s.Eventually("the hook to run", func() bool { return s.Exists(s.Temp + "/running") })
		s.outside("echo saved > u.txt; echo saved > e.txt")
		bob.Sh(edit("dir/c.txt", "meanwhile")).Exits(0)
		s.Write(s.Temp+"/saved", "")
		r := s.unrefused(alice.Finish().Fails())

		ownEditsSurvive(s)
		s.holds("b.txt", "old\nbob\n")
		s.holds("u.txt", "old\nuser\n")
		s.told(alice, r, "u.txt", "e.txt", "dir/c.txt")
		s.told(bob, harness.Result{}, "dir/c.txt")
		s.restores("u.txt", "saved\n")
		s.restores("e.txt", "saved\n")
		s.restores("dir/c.txt", "old\nmeanwhile\n")
	})
}

func TestGuardfsCommitUnderAHookRunner(t *testing.T) {
	each(t, runners, func(s *scene, install func(*scene)) {
		install(s)
		s.Write(s.Temp+"/check", `grep -h -e alice -e bob "$@" > "$TMPDIR/checked"`)
		alice, bob := s.pair()
		bob.Sh(editLine(18, "bob") + edit("b.txt", "bob")).OK()
		s.allowed(alice, editLine(2, "alice")+"guardfs commit -m mine")
		s.Holds(s.Temp+"/checked", "alice 2\n")
		s.changedLines("-line 2", "+alice 2")
		s.holds("shared.txt", shared(map[int]string{2: "alice", 18: "bob"}))
		s.dirty(" M b.txt", " M shared.txt")
		s.nothingSetAside(alice, bob)
		bob.Sh("guardfs commit -m mine").Exits(0)
		s.dirty()
	})
}
