package agents

import (
	"testing"

	"guardfs/tests/harness"
)

const mainRepository = `cd "$OUTSIDE"; git init -q; echo one > f; git add f; git commit -qm one; `

func TestCommitWithTheGitDirectoryOutside(t *testing.T) {
	harness.Each(t, map[string]func(w *harness.World){
		"linked": func(w *harness.World) { w.Sh(mainRepository + `git worktree add -q "$WORKSPACE"`).OK() },
		"enclosed": func(w *harness.World) {
			w.Sh(mainRepository).OK()
			w.UseWorkspace(w.Outside + "/sub")
		},
	}, func(w *harness.World, arrange func(*harness.World)) {
		arrange(w)
		flags := []string{"-C", w.Workspace}
		run(w, `git switch -qc topic; echo two > g; git add g; git commit -qm two
			git branch spare; git pack-refs --all; git branch -qD spare`, flags...).OK()
		w.Sh("git log --format=%s; git status --short; git branch --list spare; git fsck").Prints("two\none\n")

		refuses(w, flags, `touch "$OUTSIDE/.git/hooks/pre-commit"`, `echo x >> "$OUTSIDE/.git/config"`, `echo x > "$OUTSIDE/f"`,
			`echo x > "$OUTSIDE/.git/worktrees/ws/commondir"`, `echo x > "$OUTSIDE/.git/worktrees/ws/gitdir"`)
		run(w, `echo /tmp > "$OUTSIDE/.git/commondir"`, flags...).Says("not kept")
		w.Lacks(w.Outside + "/.git/commondir")
		refuses(w, append(flags, "--mode", "read-only"), `touch "$OUTSIDE/.git/objects/new"`)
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
		w.Sh(mainRepository + `git -c protocol.file.allow=always submodule -q add "$OUTSIDE" sub`).OK()
		w.UseWorkspace(w.Outside + "/sub")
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
