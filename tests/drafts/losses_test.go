package drafts

import (
	"testing"

	"guardfs/tests/harness"
)

func TestAnUpdateKeepsWhatIsNewlyTrackedInAnIgnoredDirectory(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		w.Sh("mkdir -p out/sub; echo old > out/old").OK()
		in(w, "a", "echo mine > out/sub/mine").Exits(0)
		w.Sh("echo keep > out/sub/keep; git add -f out/sub/keep; git commit -qm theirs").OK()
		update(w, "a").OK()
		in(w, "a", "git status --short; cat out/old out/sub/*").Prints("old\nkeep\nmine\n")
		apply(w, "a").OK()
		w.Sh("git status --short; cat out/old out/sub/*").Prints("old\nkeep\nmine\n")
	})
}

func TestAnUpdateBringsBackStashedWorkThatTheUserHasCommitted(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		w.Sh("sed -i s/^29$/early/ f; echo loose > u").OK()
		in(w, "a", "git stash -qu; sed -i s/^2$/draft/ f; "+byAgent+"am one").Exits(0)
		w.Sh("git add -A; git -c user.name=User commit -qm theirs").OK()
		update(w, "a").OK()
		const want = "./f:draft\n./f:early\n./u:loose\none Agent\ntheirs User\n"
		in(w, "a", marks+state).Prints(want)
		apply(w, "a").OK()
		w.Sh(marks + state).Prints(want)
	})
}

func TestStashedLinesThatTheDraftChangesConflict(t *testing.T) {
	type pair struct{ real, want string }
	harness.Each(t, map[string]pair{
		"uncommitted":           {"", "./f:draft\n./f:early\n M f\n"},
		"committed by the user": {"git -c user.name=User commit -qam theirs", "./f:draft\n./f:early\ntheirs User\n M f\n"},
	}, func(w *harness.World, c pair) {
		project(w)
		w.Sh("sed -i s/^5$/early/ f").OK()
		in(w, "a", "git stash -q; sed -i s/^5$/draft/ f").Exits(0)
		w.Sh(c.real).OK()
		conflicts(w, "a", "f has been changed.*line 5")
		update(w, "a").Exits(1)
		in(w, "a", `sed -i '/^[<=>]/d' f`).Exits(0)
		apply(w, "a").OK()
		w.Sh(marks + state).Prints(c.want)
	})
}

func TestAStashThatTheUserHasPoppedIsNotTheDrafts(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		w.Sh("echo debug >> f; git stash -q").OK()
		in(w, "a", "true").Exits(0)
		w.Sh("git stash pop -q").OK()
		update(w, "a").OK()
		in(w, "a", "sed -i /debug/d f; git add f").Exits(0)
		apply(w, "a").OK()
		w.Sh("git status --short; git for-each-ref refs/guardfs").Prints("")
	})
}

func TestAConflictInAMovedFileIsMarkedOnce(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		in(w, "a", "sed -i s/^5$/draft/ f").Exits(0)
		w.Sh("sed -i s/^5$/real/ f; mv f moved").OK()
		update(w, "a").Exits(1)
		in(w, "a", "test ! -e f; grep -v '^[0-9]' moved").Prints("<<<<<<< real directory:moved\nreal\n=======\ndraft\n>>>>>>> draft:f\n")
	})
}

func TestADraftOnAnUnbornBranchRemovesNothing(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		in(w, "a", "git switch -q --orphan other").Exits(0)
		leftAlone(w, func() { apply(w, "a").Exits(1).Says("the draft is on other") })
	})
}

func TestCommitsThatADraftHasDroppedAreKeptAndNamed(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		head := w.Sh("echo user > n; git add n; git commit -qm theirs; git rev-parse HEAD").OK().Stdout
		in(w, "a", "git reset -q --hard HEAD~").Exits(0)
		w.Sh("guardfs draft apply a | grep -c refs/guardfs/a/replaced; git rev-parse refs/guardfs/a/replaced").Prints("1\n" + head)
	})
}

func TestWhatASkipLeavesIsStillTheDrafts(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		in(w, "a", "rm -r d; git commit -q --allow-empty -m one; git branch side; git tag v1").Exits(0)
		apply(w, "a", "--skip", "d/g").OK()
		update(w, "a").OK()
		in(w, "a", "git for-each-ref --format='%(refname:lstrip=2)' refs/heads refs/tags; ls").Prints("main\nside\nv1\nf\n")
		apply(w, "a").OK()
		w.Sh("ls; git for-each-ref --format='%(refname:lstrip=2)' refs/guardfs").Prints("f\na/heads/side\na/tags/v1\n")
	})
}

func TestAWorktreeMadeInADraftBreaksNothing(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		in(w, "a", "git worktree add -q --detach out/tree; cd out/tree; echo work > n; git add n; git commit -qm work").Exits(0)
		apply(w, "a").Exits(0).Says("git worktree remove")
		w.Sh("git fsck --no-dangling; git gc -q; test ! -e out/tree").Prints("")
		in(w, "a", "git merge -q $(git -C out/tree rev-parse HEAD); git worktree remove out/tree").Exits(0)
		apply(w, "a").OK()
		w.Sh("git log -1 --format=%s; cat n").Prints("work\nwork\n")
		holdsDrafts(w, 0)
	})
}

func TestCommitsInAMovedSubmoduleKeepTheDraft(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		w.Sh(`git clone -q . "$TMPDIR/lib"; git -c protocol.file.allow=always submodule -q add "$TMPDIR/lib" lib; git commit -qm lib`).OK()
		in(w, "a", "git -C lib commit -q --allow-empty -m work; git mv lib moved; git commit -qam move", "--mode", "danger-full-access").Exits(0)
		leftAlone(w, func() { apply(w, "a").Exits(1).Says("has moved the submodule lib") })
		apply(w, "a", "--branch", "try").Exits(0).Says("stays for the commits")
		in(w, "a", "git -C moved log -1 --format=%s").Prints("work\n")
	})
}

func TestAFileThatBothSidesMeanToAddLands(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		w.Sh("echo new > n; git add -N n").OK()
		in(w, "a", byAgent+"am one").Exits(0)
		in(w, "b", "true").Exits(0)
		apply(w, "a").OK()
		w.Sh(marks + state).Prints("./n:new\none Agent\n")
		update(w, "b").OK()
		in(w, "b", marks+state).Prints("./n:new\none Agent\n")
	})
}

func TestAnUndoneApplyIsNotTakenForLanded(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		in(w, "a", "sed -i s/^2$/draft/ f; "+byAgent+"am one; echo loose > u").Exits(0)
		apply(w, "a", "--skip", "u").OK()
		w.Guardfs("undo").OK()
		leftAlone(w, func() { apply(w, "a").Exits(1).Says("has been undone") })
		w.Sh(`guardfs undo --session "$(guardfs draft update a 2>&1 | grep -o 'undo@[a-z0-9]*')"`).OK()
		apply(w, "a").OK()
		w.Sh(marks + state).Prints("./f:draft\n./u:loose\none Agent\n?? u\n")
	})
}

func TestASparseCheckoutInADraftRemovesNothing(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		in(w, "a", "sed -i s,^2$,draft, f; git sparse-checkout set --no-cone /f").Exits(0)
		leftAlone(w, func() { apply(w, "a").Exits(1).Says("git sparse-checkout disable") })
		in(w, "a", "git sparse-checkout disable").Exits(0)
		apply(w, "a").OK()
		w.Sh("git status --short").Prints(" M f\n")
	})
}

func TestAnEmptySettingStaysEmpty(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		in(w, "a", `git config color.ui ''; printf '[color]\n\tdiff\n' >> .git/config`, "--mode", "danger-full-access").Exits(0)
		apply(w, "a").OK()
		w.Sh("git config --bool color.ui; git config --bool color.diff").Prints("false\ntrue\n")
	})
}

func TestABranchDoesNotDropWhatIsOnlyStaged(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		in(w, "a", "git commit -q --allow-empty -m one; sed -i s/^5$/staged/ f; git add f; sed -i s/staged/5/ f").Exits(0)
		apply(w, "a", "--branch", "try").OK()
		in(w, "a", "git show :f | grep -c staged").Prints("1\n")
	})
}

func TestAnUpdateShowsWhatTheRealSideNowIgnores(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		s := w.Session("--draft", "a")
		w.Write("data/set", "rows\n")
		s.Sh("ls; test ! -e data").Prints("d\nf\n")
		w.Sh("echo data/ >> .gitignore").OK()
		update(w, "a").OK()
		s.Sh("ls; cat data/set").Prints("d\ndata\nf\nrows\n")
	})
}

// Git would prefer any pack to the real object, and believe its index.
func TestADraftsPackStandsForNoRealObject(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		w.Sh("git switch -qc next; sed -i s/^29$/real/ f; git commit -qam theirs; git switch -q main").OK()
		in(w, "a", `sed -i s/^2$/draft/ f; git commit -qam one
			forged=$(git show next:f | sed s/^15$/forged/ | git hash-object -w --stdin)
			pack=.git/objects/pack/pack-$(echo $forged | git pack-objects -q .git/objects/pack/pack).idx
			python3 -c 'import sys
old, new = (bytes.fromhex(id) for id in sys.argv[2:])
data = open(sys.argv[1], "rb").read()
fanout = b"".join(int(i >= new[0]).to_bytes(4, "big") for i in range(256))
open(sys.argv[1] + ".new", "wb").write(data[:8] + fanout + data[1032:].replace(old, new, 1))' $pack $forged $(git rev-parse next:f)
			mv -f $pack.new $pack`).Exits(0)
		w.Sh("git merge -q next").OK()
		apply(w, "a").OK()
		w.Sh("git show HEAD:f | grep '[a-z]'").Prints("draft\nreal\n")
	})
}
