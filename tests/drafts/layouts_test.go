package drafts

import (
	"testing"

	"guardfs/tests/harness"
)

func TestADraftOfALinkedWorktree(t *testing.T) {
	harness.Each(t, map[string][]string{"on the disk": nil, "in memory": {"--in-memory"}}, func(w *harness.World, flags []string) {
		project(w)
		main := w.Workspace
		w.Sh(`git worktree add -qb side "$OUTSIDE/linked"`).OK()
		w.UseWorkspace(w.Outside + "/linked")
		before := w.Sh("git for-each-ref").OK().Stdout
		in(w, "a", "sed -i s/^2$/draft/ f; "+byAgent+"am one; git branch --show-current; git status --short", flags...).Prints("side\n")
		w.Sh("git for-each-ref").Prints(before)
		w.Sh("sed -i s/^29$/real/ f; git -c user.name=User commit -qam theirs").OK()
		apply(w, "a").OK()
		w.Sh(marks + state + "test -f .git; git -C " + main + " status --short --branch").Prints("./f:draft\n./f:real\none Agent\ntheirs User\n## main\n")
		w.Guardfs("undo").OK()
		w.Sh(marks + state).Prints("./f:real\ntheirs User\n")
	})
}

func TestSubmodulesInADraft(t *testing.T) {
	harness.Each(t, map[string]bool{"plain": false, "in a linked worktree": true}, func(w *harness.World, linked bool) {
		project(w)
		w.Sh(`git config --global protocol.file.allow always; git clone -q . "$TMPDIR/lib"; git submodule -q add "$TMPDIR/lib" lib; git commit -qm lib`).OK()
		if linked {
			w.Sh(`git worktree add -q "$OUTSIDE/linked"; git -C "$OUTSIDE/linked" submodule -q update --init`).OK()
			w.UseWorkspace(w.Outside + "/linked")
		}
		const commit = "; git -C lib commit -qam inner-$0; git commit -qam outer-$0'"
		for _, name := range []string{"a", "b"} {
			line := map[string]string{"a": "2", "b": "15"}[name]
			in(w, name, "git status --short; git submodule -q update; bash -ec 'sed -i s/^"+line+"$/$0/ lib/f"+commit+" "+name).Prints("")
		}
		w.Sh("bash -ec 'sed -i s/^29$/real/ lib/f" + commit + " real").OK()
		apply(w, "a").OK()
		update(w, "b").OK()
		const all = "grep '[a-z]' lib/f; git log -3 --format=%s; git -C lib log -3 --format=%s; git status --short; git -C lib status --short"
		const want = "a\nb\nreal\nouter-b\nouter-a\nouter-real\ninner-b\ninner-a\ninner-real\n"
		in(w, "b", all).Prints(want)
		apply(w, "b").OK()
		w.Sh(all).Prints(want)
		w.Sh("guardfs undo > /dev/null; git status --short; git -C lib log -1 --format=%s").Prints("inner-a\n")
	})
}

func TestLargeFilesAndLineEndingsInADraft(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		w.Sh(`git lfs install > /dev/null; git lfs track '*.bin' > /dev/null; echo 'dos eol=crlf' >> .gitattributes
			echo first | tee a.bin b.bin > /dev/null; seq 30 | sed 's/$/\r/' > dos; git add -A; git commit -qm lfs`).Exits(0)
		in(w, "a", "git status --short; cat a.bin; echo draft > a.bin; sed -i s/^2.$/draft\\\\r/ dos; git commit -qam one").Exits(0)
		w.Sh("echo real > b.bin; sed -i s/^19.$/real\\\\r/ dos; git commit -qam theirs").Exits(0)
		update(w, "a").OK()
		const check = "git status --short; cat a.bin b.bin > /dev/null; rm a.bin b.bin; git checkout -q .; cat a.bin b.bin; grep -c $'[a-z]\\r' dos; git show HEAD:a.bin | head -c 7"
		in(w, "a", check).Prints("draft\nreal\n2\nversion")
		apply(w, "a").OK()
		w.Sh(check).Prints("draft\nreal\n2\nversion")
	})
}

func TestReplayedCommitsAreSigned(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		in(w, "a", "git commit -q --allow-empty -m one").OK()
		w.Sh(`ssh-keygen -qt ed25519 -N '' -f ~/key; git config --global gpg.format ssh; git config --global user.signingKey ~/key
			git config --global commit.gpgSign true; git commit -q --allow-empty -m theirs`).OK()
		apply(w, "a").OK()
		w.Sh("git cat-file commit HEAD | grep -c -e '^gpgsig' -e ^one").Prints("2\n")
	})
}
