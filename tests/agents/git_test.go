package agents

import (
	"fmt"
	"strings"
	"testing"

	"guardfs/internal/api"
	"guardfs/tests/harness"
)

const mainRepository = `cd "$OUTSIDE"; git init -q; echo one > f; git add f; git commit -qm one; `

// gitOutside holds the ways in which a workspace's git directory lies outside it.
var gitOutside = map[string]func(w *harness.World){
	"linked": func(w *harness.World) { w.Sh(mainRepository + `git worktree add -q "$WORKSPACE"`).OK() },
	"enclosed": func(w *harness.World) {
		w.Sh(mainRepository).OK()
		w.UseWorkspace(w.Outside + "/sub")
	},
	"submodule": func(w *harness.World) {
		w.Sh(mainRepository + `git -c protocol.file.allow=always submodule -q add "$OUTSIDE" sub`).OK()
		w.UseWorkspace(w.Outside + "/sub")
	},
}

// withGitOutside runs a test in each of them. The flags name the workspace.
func withGitOutside(t *testing.T, test func(w *harness.World, flags []string)) {
	harness.Each(t, gitOutside, func(w *harness.World, arrange func(*harness.World)) {
		arrange(w)
		w.Setenv("COMMON", strings.TrimSpace(w.Sh("git rev-parse --path-format=absolute --git-common-dir").OK().Stdout))
		w.Setenv("OWN", strings.TrimSpace(w.Sh("git rev-parse --absolute-git-dir").OK().Stdout))
		test(w, []string{"-C", w.Workspace})
	})
}

func TestCommitWithTheGitDirectoryOutside(t *testing.T) {
	withGitOutside(t, func(w *harness.World, flags []string) {
		run(w, `git switch -qc topic; echo two > g; git add g; git commit -qm two
			git branch spare; git pack-refs --all; git branch -qD spare`, flags...).OK()
		run(w, "git gc -q 2>&1", flags...).OK().Prints("")
		w.Sh("git log --format=%s; git status --short; git branch --list spare; git fsck").Prints("two\none\n")

		refuses(w, flags, `touch "$COMMON/hooks/pre-commit"`, `echo x >> "$COMMON/config"`, `echo x > "$OUTSIDE/f"`,
			`echo /tmp > "$COMMON/commondir"`, `echo x > "$COMMON/worktrees/ws/commondir"`, `echo x > "$COMMON/worktrees/ws/gitdir"`)
		w.Sh(`test ! -e "$COMMON/commondir"`).OK()
		refuses(w, append(flags, "--mode", "read-only"), `touch "$COMMON/objects/new"`, `touch "$OWN/index.lock"`)
	})
}

func TestGitLocksAreShared(t *testing.T) {
	withGitOutside(t, func(w *harness.World, flags []string) {
		inside, outside := w.Session(flags...), w.Terminal(w.Workspace)
		inside.Sh("echo two > g").OK()
		for lock, command := range map[string]string{
			"$OWN/index.lock":          "git add g",
			"$OWN/HEAD.lock":           "git symbolic-ref HEAD $(git symbolic-ref HEAD)",
			"$COMMON/packed-refs.lock": "git -c core.packedRefsTimeout=0 pack-refs --all",
		} {
			for _, sides := range [][2]harness.Session{{outside, inside}, {inside, outside}} {
				holder, other := sides[0], sides[1]
				holder.Sh(`(set -C; : > "` + lock + `")`).OK()
				other.Sh(command).Says("File exists").Fails()
				holder.Sh(`rm "` + lock + `"`).OK()
				other.Sh(command).OK()
			}
		}
		// The kernel keeps a lock on a FUSE directory to that mount, and this one is the disk's.
		inside.Eval(`exec 9< "$COMMON/objects"; flock 9`).OK()
		outside.Sh(`flock -n "$COMMON/objects" true`).Exits(1)
		inside.End()
		outside.End()
	})
}

func TestCommitsAtOnceLoseNothing(t *testing.T) {
	withGitOutside(t, func(w *harness.World, flags []string) {
		sessions := []harness.Session{w.Session(flags...), w.Session(flags...), w.Terminal(w.Workspace)}
		// In turn, because git commit reads the index before it locks it, and so can undo an add anywhere.
		for _, command := range []string{"echo $f > $f; retry git add $f", "retry git commit -qm $f $f"} {
			for i, s := range sessions {
				s.Begin(fmt.Sprintf(`retry() { until said=$("$@" 2>&1); do [[ $said = *lock* ]] || { echo "$said"; break; }; sleep 0.02; done; }
					for f in new%d-{1..12}; do %s; done`, i, command))
			}
			for _, s := range sessions {
				s.Finish().Prints("")
			}
		}
		for _, s := range sessions {
			s.End()
		}
		w.Sh(`git log --format=%s | grep -c new; git ls-tree -r HEAD | grep -c new; git status --short`).Prints("36\n36\n")
	})
}

// Each step is a run of its own, so what git remembers between them must be on the disk.
func TestGitOperationsOutlastARun(t *testing.T) {
	withGitOutside(t, func(w *harness.World, flags []string) {
		w.Setenv("GIT_EDITOR", "true")
		w.Sh(`git config rerere.enabled true; git switch -qc ours; echo base > g; git add g; git commit -qm base
			git switch -qc theirs; echo theirs > g; git commit -qam theirs; echo h > h; git add h; git commit -qm more
			git switch -q ours; echo ours > g; git commit -qam ours`).OK()
		step := func(script string) harness.Result { return run(w, script, append(flags, "--session", "one")...) }

		step("cat g; echo draft > g; git stash -q").OK()
		w.Holds("g", "ours\n")
		step("git stash pop -q; cat g; git checkout -q g").Prints("draft\n")
		for _, start := range []string{"merge theirs", "cherry-pick ours..theirs", "rebase theirs", "rebase --apply theirs"} {
			step("git " + start + " >&2").Says("CONFLICT").Fails()
			w.Sh("git status").OK()
			step("git " + strings.Fields(start)[0] + " --abort").OK()
			w.Sh("git status --short --branch; cat g").Prints("## ours\nours\n")
		}
		step("git rebase theirs >&2").Says("CONFLICT").Fails()
		w.Sh("echo both > g; git add g").OK()
		step("git rebase --continue").Exits(0).Says("note: .* outside guardfs in g")
		step(`GIT_SEQUENCE_EDITOR="sed -i 2s/pick/fixup/" git rebase -i HEAD~2`).OK()
		w.Sh("git log --format=%s; git status --short --branch; cat g; git fsck --no-dangling").Prints("more\ntheirs\nbase\none\n## ours\nboth\n")
	})
}

func TestARefusedRebaseCommandLeavesGitUsable(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		gitOutside["enclosed"](w)
		w.Sh("echo two > g; git add g; git commit -qm two").OK()
		run(w, "git rebase --exec true HEAD~", "-C", w.Workspace).Says("guardfs: .*git-rebase-todo.*outside guardfs").Fails()
		run(w, "git rebase --abort || :; git rebase -f HEAD~", "-C", w.Workspace).OK()
	})
}

func TestANestedRunSharesTheGitDirectory(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		gitOutside["enclosed"](w)
		run(w, "echo two > g; guardfs run -- git add g; guardfs run -- git commit -qm two", "-C", w.Workspace).OK()
		w.Sh("git log --format=%s").Prints("two\none\n")
		refuses(w, []string{"-C", w.Workspace}, "guardfs run -- touch ../.git/commondir", "guardfs run -- touch ../.git/objects/info/alternates",
			"guardfs run --mode read-only -- touch ../.git/index.lock")
	})
}

func TestALongListingInTheGitDirectory(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		gitOutside["enclosed"](w)
		run(w, "cd ../.git; mkdir rebase-apply; touch rebase-apply/{0001..1000}; ls rebase-apply | uniq | wc -l; rm -r rebase-apply", "-C", w.Workspace).Prints("1000\n")
		w.Lacks(w.Outside + "/.git/rebase-apply")
	})
}

func TestWhyKnowsTheGitDirectory(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		gitOutside["enclosed"](w)
		for name, allowed := range map[string]bool{"index.lock": true, "rebase-merge/done": true, "commondir": false, "objects/info/alternates": false} {
			if why := harness.Decode[api.Why](run(w, "guardfs why --json ../.git/"+name, "-C", w.Workspace)); why.Allowed != allowed {
				w.Errorf("%s: %+v", name, why)
			}
		}
	})
}

func TestAForgedGitFileGrantsNothing(t *testing.T) {
	const fake = `d="$TMPDIR/r/worktrees/x"; mkdir -p "$d"; echo "$WORKSPACE/.git" > "$d/gitdir"; echo "gitdir: $d" > "$WORKSPACE/.git"; `
	harness.Each(t, map[string]string{
		"the repository":   `echo "gitdir: $OUTSIDE/.git" > "$WORKSPACE/.git"`,
		"another worktree": `git worktree add -q ../other; cp ../other/.git "$WORKSPACE"`,
		"own back-link":    fake + `echo "$OUTSIDE/.git" > "$d/commondir"`,
		"linked objects":   fake + `echo ../.. > "$d/commondir"; touch "$TMPDIR/r/HEAD"; ln -s "$OUTSIDE/.git/objects" "$TMPDIR/r"`,
	}, func(w *harness.World, forge string) {
		w.Sh(mainRepository + forge).OK()
		refuses(w, nil, `touch "$OUTSIDE/.git/objects/new"`)
	})
}

func TestCommitInASubmodule(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		gitOutside["submodule"](w)
		run(w, "echo two > g; git add g; git commit -qm two").OK()
		w.Sh("git log --format=%s; git status --short").Prints("two\none\n")
		refuses(w, nil, "echo x >> ../.git/modules/sub/config", "touch ../.git/objects/new")
	})
}

// A pointer that leads above the workspace is harmless only while the run cannot write there.
func TestASubmoduleStaysOutOfWritableRoots(t *testing.T) {
	harness.Each(t, map[string]string{
		"writable":        `guardfs run --writable "$OUTSIDE" --`,
		"state directory": `guardfs run --policy <(echo "sandbox.state_dirs = ['$OUTSIDE']") --`,
		"outer run's":     `guardfs run --writable "$OUTSIDE" -- guardfs run --`,
	}, func(w *harness.World, start string) {
		w.UseWorkspace(w.Outside + "/project")
		w.Sh(`git init -q; mkdir -p a/s; echo gitdir: ../../.git/modules/s > a/s/.git`).OK()
		w.Sh(start + " mv a/s s").Says("FS_SANDBOX_DENIED").Fails()
		run(w, "mv a/s s").OK()
	})
}
