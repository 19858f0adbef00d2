package drafts

import (
	"strings"
	"testing"

	"guardfs/tests/harness"
)

func TestASubmoduleThatCannotLandLeavesGitWorking(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		w.Sh(`git config --global protocol.file.allow always; git clone -q . "$TMPDIR/lib"; git submodule -q add "$TMPDIR/lib" lib; git commit -qm lib
			git worktree add -q "$OUTSIDE/linked"`).OK()
		w.UseWorkspace(w.Outside + "/linked")
		in(w, "a", `git submodule -q update --init; git submodule -q add "$(git config submodule.lib.url)" new; git commit -qm new; echo x > x`).OK()
		r := apply(w, "a").Exits(0).Says("lib/ is left out: .*git submodule update --init").Says("The draft stays")
		if len(r.Notices()) > 4 {
			w.Fatalf("want a line for each submodule, and not for each of git's files: %s", r)
		}
		w.Sh("git status --short; git log -1 --format=%s; find lib new").Prints("?? x\nnew\nlib\nnew\n")
		w.Sh("git submodule -q update --init; git status --short; head -qn1 lib/f new/f").Prints("?? x\n1\n1\n")
		holdsDrafts(w, 1)
	})
}

func TestListGivesThePresentSize(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		for i, file := range []string{"one", "two"} {
			in(w, "a", "head -c 1M /dev/urandom > "+file).OK()
			if got := list(w)[0].Bytes >> 20; got != int64(i+1) {
				w.Fatalf("%d MiB are listed, want %d", got, i+1)
			}
		}
	})
}

func TestTheAdviceAboutAHeldChangeWorksFromADraft(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		r := in(w, "a", "echo draft > .envrc").Exits(0).Says("its change is held")
		_, advice, _ := strings.Cut(r.Notices()[0], "outside any run: ")
		w.Sh("(" + advice + ") > /dev/null; cat .envrc").Prints("draft\n")
	})
}

func TestARefusalIsNoIOError(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		in(w, "a", "git switch -qc topic; sed -i s/^2$/draft/ f; git commit -qam one; git switch -q main").OK()
		apply(w, "a", "--branch", "b").Exits(1).Says("FS_BAD_REQUEST: .*switch to the branch that has them")
		in(w, "a", "git switch -q topic").OK()
		apply(w, "a", "--branch", "b c").Exits(1).Says("FS_BAD_REQUEST: .*cannot name a branch")
		apply(w, "a", "--branch", "main").Exits(1).Says("FS_BAD_REQUEST: the branch main exists")
		w.Sh("sed -i s/^2$/real/ f").OK()
		update(w, "a").Exits(1)
		update(w, "a").Exits(1).Says("FS_STALE_VERSION: f is not resolved yet")
	})
}
