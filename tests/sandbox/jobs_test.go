package sandbox

import (
	"slices"
	"strings"
	"testing"

	"guardfs/gate"
	"guardfs/tests/harness"
)

// A job is ordinary work. Each part is a bash script.
type job struct {
	name string
	// setup and check run outside, before and after it.
	setup, script, check string
	flags                string
}

// home describes all in $HOME but guardfs's own state.
const home = `find ~ -mindepth 1 -path ~/.local -prune -o -printf '%p %m %s %T@\n' | sort`

func doAll(w *harness.World, jobs []job) {
	useTemplate(w)
	w.Setenv("XDG_CACHE_HOME", "")
	for _, j := range jobs {
		step(w, j.name, func(w *harness.World) {
			w.Sh(restore + j.setup).OK()
			before := w.Sh(home).OK().Stdout
			if r := w.Sh(namespaces.prefix(j.flags) + "bash -ec " + harness.Quote(j.script)).Exits(0); slices.ContainsFunc(r.Notices(), func(line string) bool {
				return !strings.Contains(line, "uncommitted work done") // the set-up's, which git may commit or stash
			}) {
				w.Fatalf("want no other line from guardfs from: %s", r)
			}
			// A tool may swallow the line, and carry on in a worse way.
			w.Sh(`curl -sS --unix-socket ` + w.Status().Socket + ` http://guardfs/v1/refusals | jq -c '.[]?'`).Prints("")
			if j.flags == "" {
				w.Sh(home).Prints(before)
			}
			w.Sh(j.check).OK()
		})
		if w.Failed() {
			w.Guardfs("unmount", w.Workspace).OK() // so that its refusals do not count against the next
		}
	}
}

func subject(revision, want string) string {
	return `test "$(git log -1 --format=%s ` + revision + `)" = ` + want
}

const (
	clean     = `test -z "$(git status --porcelain)"`
	commit    = `echo two > g; git add g; git commit -qm two; `
	upstream  = `git clone -q . "$OUTSIDE/lib"; `
	submodule = `git -c protocol.file.allow=always submodule -q `
	settings  = `mkdir .claude; echo '{}' > .claude/settings.json; git add -A; git commit -qm settings`
)

var gitJobs = []job{
	{name: "init", setup: "rm -rf .git", script: "git init -q; git add f; git commit -qm one",
		check: subject("", "one") + `; test -z "$(git config core.symlinks)"; ls .git/hooks/*.sample`},
	{name: "commit", script: "cat f; echo new > f; git commit -qam two", check: subject("", "two") + "; " + clean},
	{name: "commit with the user's hook and alias",
		setup:  `mkdir .git/hooks; echo 'echo ran > .git/ran' | install /dev/stdin .git/hooks/pre-commit; git config alias.ci commit`,
		script: "git config user.name Other; git ci -q --allow-empty -m two", check: "test -e .git/ran; " + subject("", "two")},
	{name: "clone", setup: "ln -s f link; git add link; git commit -qm link; " + upstream, script: `git clone -q "$OUTSIDE/lib" copy`,
		check: "cd copy; test -L link; " + clean},
	{name: "remote add", script: `git remote add origin ../nowhere; git remote rename origin up; git remote set-url up ../else`,
		check: `test "$(git remote get-url up)" = ../else`},
	{name: "push -u", script: `git init -q --bare r.git; git remote add origin r.git; git push -qu origin main`,
		check: `test "$(git rev-parse @{upstream})" = "$(git -C r.git rev-parse main)"`},
	{name: "pull", setup: upstream + `cd "$OUTSIDE/lib"; echo new > f; git commit -qam two`, script: `git pull -q --ff-only "$OUTSIDE/lib"`, check: "grep new f"},
	{name: "switch -c", script: "git switch -qc topic; " + commit + "git switch -q main", check: "test ! -e g; " + subject("topic", "two")},
	{name: "gc", script: commit + "git gc -q --prune=now", check: "ls .git/objects/pack/*.pack; git fsck"},
	{name: "stash", setup: "echo new > f; echo new > g", script: "git stash -qu; grep old f; git stash pop -q", check: "grep new f; grep new g"},
	{name: "rebase", setup: "git switch -qc topic; " + commit + "git switch -q main; echo new > f; git commit -qam three",
		script: "GIT_SEQUENCE_EDITOR=true git rebase -qi main topic", check: subject("topic~", "three") + "; " + clean},
	{name: "merge with a conflict", setup: "git switch -qc topic; echo a > f; git commit -qam a; git switch -q main; echo b > f; git commit -qam b",
		script: "git merge topic || sed -i '/^[<=>]/d' f; git commit -qam merged", check: subject("HEAD^2", "a") + "; " + clean},
	{name: "submodules", setup: upstream,
		script: submodule + `add "$OUTSIDE/lib" libs/tooling; git commit -qm sub; git submodule -q deinit --all; ` + submodule + "update --init",
		check:  "grep old libs/tooling/f; " + clean},
	{name: "a submodule moved up and down", setup: upstream + submodule + `add "$OUTSIDE/lib" a/b/lib; git commit -qm sub`,
		script: "git mv a/b/lib lib; git -C lib fsck; git mv lib a/lib; git commit -qm moved", check: "git -C a/lib fsck; " + clean},
	{name: "worktree add with tracked settings", setup: settings,
		script: "git worktree add -q .claude/worktrees/topic; cd .claude/worktrees/topic; test -s .claude/settings.json; " + commit +
			"cd -; git worktree remove .claude/worktrees/topic", check: subject("topic", "two")},
	{name: "a worktree that is told where it is, as by Codex",
		script: `git worktree add -q --no-checkout "$TMPDIR/w"; git config -f .git/worktrees/w/config.worktree core.worktree "$TMPDIR/w"
			git -C "$TMPDIR/w" reset -q --hard`, check: "test -e .git/worktrees/w/index"},
	{name: "a worktree's entry set aside and removed, as by Claude Code",
		script: `git worktree add -q w; rm -r w; cd .git/worktrees; mkdir dropped; mv w dropped/entry; rm -r dropped`, check: "test ! -e .git/worktrees/w"},
	{name: "commit in a linked worktree", setup: upstream + `rm -rf .git f; git -C "$OUTSIDE/lib" worktree add -q "$WORKSPACE"`,
		script: commit, check: `cd "$OUTSIDE/lib"; git fsck; ` + subject("ws", "two")},
	{name: "cp -r and rm -rf of a repository", setup: "git clone -q . lib",
		script: "cp -r lib copy; cp -a lib again; mkdir d; mv again d; git -C copy fsck; git -C d/again fsck; rm -rf copy d",
		check:  "test ! -e copy; test ! -e d"},
	{name: "a .git inside a cache", script: `for cache in ~/.cache/tool node_modules/.cache .venv/src; do git clone -q . $cache/repo; done
		mkdir .uv; touch .uv/.git`, check: "git -C .venv/src/repo fsck; test -f .uv/.git"},
	{name: "the npm package called commondir", script: `mkdir -p node_modules/{.pnpm/commondir,hooks}
		ln -s .pnpm/commondir node_modules/commondir; touch node_modules/hooks/index.js`, check: "test -d node_modules/commondir"},
	{name: "a directory called objects beside the user's hooks", setup: "mkdir hooks; touch hooks/pre-push; git config core.hooksPath hooks",
		script: "mkdir objects", check: "test -d objects"},
}

func TestGitJobs(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "old\n")
		w.Commit()
		doAll(w, gitJobs)
	})
}

// Under Landlock git records the mountpoint's path.
func TestWorktreeUnderEachBackEnd(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "old\n")
		w.Write(".gitignore", "/trees\n")
		w.Commit()
		for _, g := range guards()[1:] {
			examine(w, g)
			tree := "trees/" + string(g)
			g.sh(w, g.prefix("")+"bash -ec "+harness.Quote("git worktree add -q "+tree+"; cd "+tree+"; "+commit)).OK()
			g.sh(w, g.prefix("")+"bash -c 'echo blind > "+tree+"/f'").Refused(gate.NotObserved, tree+"/f")
			w.Guardfs("unmount", w.Workspace).OK()
			w.Sh("git worktree repair " + tree + " || :; cd " + tree + "; " + subject("", "two")).OK()
		}
	})
}
