package git

import "testing"

var layouts = map[string]layout{
	"from a subdirectory": {cwd: "dir"},
	"reftable":            {create: "git init -q --template= --ref-format=reftable\n" + history, needsRecentGit: true},
	"packed":              {create: initialize + history + "git gc -q"},
	"a worktree inside the workspace": {top: "trees/one", create: initialize + history +
		"git switch -qc trunk; mkdir .git/info; echo /trees > .git/info/exclude; git worktree add -q trees/one main"},
	"a worktree that is the workspace": {create: `mkdir "$OUTSIDE/main"; cd "$OUTSIDE/main"; ` + initialize + history +
		`git switch -qc trunk; git worktree add -q "$WORKSPACE" main`},
	"a submodule": {top: "sub", create: initialize + "mkdir sub; cd sub; " + initialize + history +
		"cd ..; git submodule -q add ./sub sub; git submodule -q absorbgitdirs 2>&1; git commit -qm submodule"},
}

func inEachLayout(t *testing.T, test func(s *scene)) {
	t.Parallel()
	for name, l := range layouts {
		t.Run(name, func(t *testing.T) { playIn(t, l, test) })
	}
}

// atTop runs a script at the top of the work tree, wherever the session stands.
func atTop(script string) string { return `(cd "$TOP"; ` + script + ")\n" }

func TestWorkIsGuardedInEachLayout(t *testing.T) {
	inEachLayout(t, func(s *scene) {
		alice, bob := s.pair()
		bob.Sh(atTop(edit("b.txt", "bob") + editLine(18, "bob"))).OK()
		alice.Sh(atTop(edit("a.txt", "alice"))).OK()
		for _, script := range []string{"git add -A", "git commit -am all", "git reset --hard", "git switch -f side"} {
			s.refused(alice, script, "b.txt", "bob")
		}
		alice.Sh(s.suggestedStash(s.refused(alice, "git stash", "b.txt", "bob"))).OK()
		s.dirty(" M b.txt", " M shared.txt")
		s.keeps(alice, "git checkout :/", "b.txt", "shared.txt")

		alice.Sh("git stash pop -q\n" + atTop(editLine(2, "alice")) + "guardfs commit -m mine").OK()
		s.changedLines("+alice", "-line 2", "+alice 2")
		bob.Sh("git add -A").OK()
		s.refused(alice, "git commit -m theirs", "b.txt", "bob")
		s.allowed(alice, "git rebase -q --autostash side")
		s.holds("b.txt", "old\nbob\n")
		bob.Sh("git commit -qam mine").OK()
		s.dirty()
		s.idle()
	})
}

// With the git directory outside and an index that vouches for every file, the stash opens nothing in the workspace.
func TestAnAutostashThatTheDaemonCannotSee(t *testing.T) {
	playIn(t, layouts["a worktree that is the workspace"], func(s *scene) {
		alice, bob := s.pair()
		const stage = "git ls-files | xargs touch -d '1 minute ago'; git add -A"
		for _, script := range []string{"git rebase -q --autostash side", "git -c merge.autoStash merge -q ahead"} {
			s.outside("git branch -f ahead $(git commit-tree -p HEAD -m ahead HEAD^{tree})")
			bob.Sh(edit("b.txt", "bob") + stage).OK()
			s.allowed(alice, script)
			s.nothingSetAside(alice, bob)
			s.refused(alice, "git commit -am theirs", "b.txt", "bob")
			s.allowed(bob, "git commit -qam mine")
		}
		bob.Sh(edit("b.txt", "bob") + stage).OK()
		s.told(alice, s.unrefused(alice.Sh("git log; git rebase --autostash clash").Fails()), "b.txt")
	})
}

func TestCommitsAreGuardedInEachLayout(t *testing.T) {
	inEachLayout(t, func(s *scene) {
		alice, bob := s.pair()
		from, to := "main", "side"
		for _, script := range []string{"git commit -q --allow-empty -m empty", "git reset -q --hard", "git merge -q main", "git rebase -q side"} {
			bob.Sh("git switch -q " + to).OK()
			s.refused(alice, script, from, to, "bob")
			alice.Sh(script).OK()
			from, to = to, from
		}
		for _, script := range []string{"git commit -q --amend -m amended", "git reset -q --hard HEAD~", "git rebase -qf HEAD~"} {
			bob.Sh(atTop(edit("b.txt", "bob")) + "git commit -qam theirs").OK()
			s.refused(alice, script, "bob")
			alice.Sh(script).OK()
		}
		s.shows("git log -2 --format='%cn %s'", "alice theirs", "alice amended")
		s.idle()
	})
}

func TestOneWorktreeDoesNotHoldUpAnother(t *testing.T) {
	playIn(t, layouts["a worktree inside the workspace"], func(s *scene) {
		alice, bob := s.pair()
		bob.Sh(`cd "$WORKSPACE"; git switch -q side;` + edit("b.txt", "bob") + "git add b.txt").OK()
		alice.Sh(edit("b.txt", "alice") + "git stash -q; git stash pop -q; git add -A; git commit -qm mine; git reset -q --hard").OK()
		s.changedLines("+alice")
		s.Holds("b.txt", "old\nbob\n")
	})
}

func TestWorkInASubmoduleIsGuardedFromAbove(t *testing.T) {
	playIn(t, layouts["a submodule"], func(s *scene) {
		alice, bob := s.pair()
		bob.Sh(edit("b.txt", "bob")).OK()
		alice.Sh("cd ..; echo alice > new.txt; git add -A; git commit -qm mine; git reset -q --hard").OK()
		for _, script := range []string{"git submodule foreach git reset --hard", "git submodule update --force", "git rm -f sub"} {
			s.keeps(alice, "cd ..; "+script, "b.txt")
		}
	})
}

// filters make git store other bytes than the work tree holds.
var filters = map[string]string{
	"autocrlf":  "git config core.autocrlf true",
	"attribute": "echo '*.dat text eol=crlf' > .gitattributes",
	"LFS":       "git lfs install; git lfs track '*.dat'",
}

func TestSwitchingFilteredFiles(t *testing.T) {
	each(t, filters, func(s *scene, filter string) {
		s.outside(filter + `
			printf 'one\r\n' | tee x.dat > y.dat; git add -A; git commit -qm one; git branch one
			git switch -qc two; printf 'two\r\n' | tee x.dat > y.dat; git commit -qam two`)
		alice, bob := s.pair()
		// The second makes sure that the index and a file share a tick.
		for _, then := range []string{"", "touch -r x.dat .git/index"} {
			s.outside("git switch -q one\n" + then)
			alice.Sh("git switch -q two").OK()
			s.holds("x.dat", "two\r\n")
			s.holds("y.dat", "two\r\n")
			s.dirty()
		}
		bob.Sh("git switch -q one").OK()
		alice.Sh("git switch -qf two; git reset -q --hard one").OK()
		s.holds("x.dat", "one\r\n")

		bob.Sh(`cat x.dat; printf 'bob\r\n' >> x.dat`).OK()
		alice.Sh(`cat y.dat; printf 'alice\r\n' >> y.dat`).OK()
		s.refused(alice, "git reset --hard", "x.dat", "bob")
		s.omits(s.refused(alice, "git add -A", "x.dat", "bob"), "y.dat")
		bob.Sh("git add x.dat").OK()
		s.refused(alice, "git commit -m theirs", "x.dat", "bob")
		alice.Sh("guardfs commit -m mine").OK()
		s.committed("y.dat")
		s.dirty("M  x.dat")
	})
}
