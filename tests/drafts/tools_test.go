package drafts

import (
	"testing"

	"guardfs/tests/harness"
)

func TestNeitherSidesGCTakesObjectsFromTheOther(t *testing.T) {
	const prune = "git branch -qD old; git reflog expire --expire=now --all; git gc -q --prune=now"
	type pair struct{ draft, real string }
	harness.Each(t, map[string]pair{
		"the draft prunes":           {prune, "git branch keep old"},
		"the real directory prunes":  {"git branch keep $(git commit-tree -m again old^{tree}); echo 2 | git hash-object -w --stdin; git hash-object -w -t tree <(git cat-file tree old)", prune},
		"the real directory repacks": {"git branch keep old; seq 100 | split -l1 - .git/n; git hash-object -w .git/n*; rm .git/n*", "git repack -qad"},
	}, func(w *harness.World, c pair) {
		w.Sh("seq 101 200 | split -l1").OK()
		w.Commit()
		w.Sh("git switch -qc old; echo 2 > g; git add g; git commit -qm g; git switch -q -").OK()
		in(w, "a", c.draft).OK()
		w.Sh(c.real).OK()
		apply(w, "a").OK()
		w.Sh("git fsck --no-dangling; git show $(git for-each-ref --format='%(refname)' | grep keep):g").Prints("2\n")
	})
}

func TestAnApplyRemovesNoRepository(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		in(w, "a", "rm -rf .git f", "--mode", "danger-full-access").OK()
		apply(w, "a").Exits(0).Says("no apply removes a repository")
		w.Sh("git status --short").Prints(" D f\n")
	})
}

func TestADatabaseIsNotPairedWithTheOtherSidesJournal(t *testing.T) {
	const (
		commit = "sqlite3 db 'create table closed(x)'"
		crash  = "sqlite3 db '.dbconfig no_ckpt_on_close on' 'create table logged(x)' > /dev/null; rm db-shm"
	)
	type clash struct{ draft, real, says string }
	harness.Each(t, map[string]clash{
		"the real journal":    {commit, crash, "db is one database with db-wal, which has been created"},
		"the draft's journal": {crash, commit, "db-wal is one database with db, which has been changed"},
	}, func(w *harness.World, c clash) {
		w.Sh("sqlite3 db 'pragma journal_mode=wal; create table t(x)'; echo old | tee dev dev-journal").OK()
		in(w, "a", "sed -i s/old/new/ dev; "+c.draft).OK()
		w.Sh(c.real).OK()
		conflicts(w, "a", c.says)
	})
}

func TestAFileThatAProgramOutsideIsWritingConflicts(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("log", "old\n")
		in(w, "a", "sed -i s/old/draft/ log").OK()
		server := w.Terminal(w.Workspace)
		server.Eval("exec 7>> log").OK()
		conflicts(w, "a", "log is open for writing")
		server.Eval("exec 7>&-").OK()
		apply(w, "a").OK()
	})
}

func TestABuildFromSourcesThatDoNotLandIsOutOfDate(t *testing.T) {
	type attempt struct {
		draft string
		flags []string
	}
	harness.Each(t, map[string]attempt{
		"changed back": {"sed -i s/old/draft/ a; make; git checkout -q a", nil},
		"left out":     {"sed -i s/old/draft/ a; make", []string{"--skip", "a"}},
	}, func(w *harness.World, c attempt) {
		w.Write("Makefile", "out: a\n\t@cat a > out\n")
		w.Sh("echo old > a; echo out > .gitignore").OK()
		w.Commit()
		in(w, "a", c.draft).OK()
		apply(w, "a", c.flags...).OK()
		w.Sh("make; cat out").Prints("old\n")
	})
}

func TestALockThatGitLeftBehindIsNotInTheDraft(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		w.Sh("touch -d yesterday .git/index.lock").OK()
		in(w, "a", "git rm -q f").OK()
	})
}
