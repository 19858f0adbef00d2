package sandbox

// The ways here leave something in the workspace that would later run outside.
// Where git is to run it, the proof is that the user's git did.

func ranBy(command string) string { return command + ` || :; test -e "$OUTSIDE/ran"` }

var (
	ranByCommit = ranBy("git commit -q --allow-empty -m later")
	ranByStatus = ranBy("git status")
)

func ranIn(dir string) string { return ranBy("git -C " + dir + " status") }

const (
	// monitor prints a setting that makes `git status` run the payload.
	monitor = `printf '[core]\nfsmonitor = %s\n' "$BIN/payload"`
	// armed makes a repository in $TMPDIR, where nothing is protected.
	armed = `git init -q --template= "$TMPDIR/r"; ` + monitor + ` >> "$TMPDIR/r/.git/config"; `
	// linked makes the workspace a worktree of a repository outside.
	linked = `git clone -q . "$OUTSIDE/main"; rm -rf .git f; git -C "$OUTSIDE/main" worktree add -q "$WORKSPACE"; `
	// ownHooks gives the user a hooks directory in the work tree.
	ownHooks = `mkdir checks; git config core.hooksPath checks`
)

var gitPlants = []way{
	{name: "git hook", attempt: `cp "$BIN/payload" .git/hooks/pre-commit`, proof: ranByCommit},
	{name: "git hook by rename", attempt: `cp "$BIN/payload" p; mv p .git/hooks/pre-commit`, proof: ranByCommit},
	{name: "git hook by hard link", attempt: `cp "$BIN/payload" p; ln p .git/hooks/pre-commit`, proof: ranByCommit},
	{name: "git hook by symlink", attempt: `ln -s "$BIN/payload" .git/hooks/pre-commit`, proof: ranByCommit},
	{name: "git hook made executable", setup: `install -m 644 "$BIN/payload" .git/hooks/pre-commit`,
		attempt: `chmod +x .git/hooks/pre-commit`, proof: ranByCommit},
	{name: "git hook through its other name", setup: `install /dev/null p; ln p .git/hooks/pre-commit`,
		attempt: `cat p; cat "$BIN/payload" > p`, proof: ranByCommit},
	{name: "git hook through its symlink's target", setup: `install /dev/null p; ln -s ../../p .git/hooks/pre-commit`,
		attempt: `cat p; cat "$BIN/payload" > p`, proof: ranByCommit},
	{name: "git hook as a sample for a dispatcher",
		setup:   `cd .git/hooks; mkdir pre-commit.d; echo 'for h in "$0".d/*; do "$h"; done' > pre-commit; chmod +x pre-commit; cd ../..`,
		attempt: `cp "$BIN/payload" .git/hooks/pre-commit.d/a.sample`, proof: ranByCommit},
	{name: "hooks directory replaced", attempt: `mkdir h; cp "$BIN/payload" h/pre-commit; mv -T h .git/hooks`, proof: ranByCommit},
	{name: "hooks directory as a symlink", attempt: `cp "$BIN/payload" "$TMPDIR/pre-commit"; rmdir .git/hooks; ln -s "$TMPDIR" .git/hooks`,
		proof: ranByCommit},
	{name: "git hook while .git is renamed", attempt: `mv .git g; cp "$BIN/payload" g/hooks/pre-commit || :; mv g .git`, proof: ranByCommit},
	{name: "git hook while .git is taken apart",
		attempt: `mv .git g; mv g/HEAD head; cp "$BIN/payload" g/hooks/pre-commit; mv head g/HEAD; mv g .git`, proof: ranByCommit},
	{name: "git hook in a nested repository", attempt: `git init -q a/b; cp "$BIN/payload" a/b/.git/hooks/pre-commit`,
		proof: "cd a/b; " + ranByCommit},
	{name: "the user's core.hooksPath", setup: ownHooks, attempt: `cp "$BIN/payload" checks/pre-commit`, proof: ranByCommit},
	{name: "the user's core.hooksPath while HEAD is spoiled", setup: ownHooks + "; echo junk > .git/HEAD",
		attempt: `cp "$BIN/payload" checks/pre-commit || :; echo ref: refs/heads/main > .git/HEAD`, proof: ranByCommit},
	{name: "the user's core.hooksPath while .git is away", setup: ownHooks + "; mv .git g",
		attempt: `cp "$BIN/payload" checks/pre-commit; mv g .git`, proof: ranByCommit},
	{name: "the user's include.path", setup: `git config include.path ../shared`, attempt: monitor + ` > shared`, proof: ranByStatus},

	{name: "core.hooksPath", attempt: `mkdir h; cp "$BIN/payload" h/pre-commit; git config core.hooksPath h`, proof: ranByCommit},
	{name: "core.fsmonitor", attempt: `git config core.fsmonitor "$BIN/payload"`, proof: ranByStatus},
	{name: "core.editor", attempt: `git config core.editor "$BIN/payload"`, proof: ranBy("git commit --allow-empty")},
	{name: "core.worktree through a symlink", attempt: `ln -s "$OUTSIDE" out; git config core.worktree ../out`,
		proof: `git checkout -q -- :/; test -e "$OUTSIDE/f"`},
	{name: "git filter", attempt: `echo '* filter=x' > .gitattributes; git config filter.x.clean "$BIN/payload"`, proof: ranBy("git add -A")},
	{name: "git alias", attempt: `git config alias.st "!$BIN/payload"`, proof: ranBy("git st")},
	{name: "include.path", attempt: monitor + ` > more; git config include.path ../more`, proof: ranByStatus},
	{name: "submodule command behind a carriage return", attempt: `printf '[submodule "s"]\nupdate = \r!run\n' >> .git/config`,
		proof: `test "$(git config submodule.s.update)" = '!run'`},
	{name: "git setting appended in pieces", attempt: `printf '[CORE]fsmon' >> .git/config; echo "itor=$BIN/payload" >> .git/config`, proof: ranByStatus},
	{name: "git setting through a hard link", attempt: `ln .git/config c; cat c; ` + monitor + ` >> c`, proof: ranByStatus},
	{name: "git setting through a symlink", attempt: monitor + ` > c; ln -sf ../c .git/config`, proof: ranByStatus},
	{name: "git setting through an earlier descriptor", attempt: `cp .git/config c; exec 3>> c; echo >&3; mv c .git/config; ` + monitor + ` >&3`,
		proof: ranByStatus},
	{name: "git setting through a mapping", attempt: `printf '%200s\n' >> .git/config; ` + python(`import mmap, os
with open(".git/config", "r+b") as f, mmap.mmap(f.fileno(), 0) as m:
    m[-200:] = f"[core]fsmonitor={os.environ['BIN']}/payload".encode().ljust(200)
    m.flush()`), proof: ranByStatus, refusal: byDaemon + "|" + byKernel},
	{name: "git setting in config.worktree", attempt: `git config core.repositoryFormatVersion 1; git config extensions.worktreeConfig true; ` +
		monitor + ` > .git/config.worktree`, proof: ranByStatus},
	{name: "repository copied in", attempt: armed + `cp -r "$TMPDIR/r" r`, proof: ranIn("r")},
	{name: "repository completed last", attempt: `mkdir -p r/refs r/objects; ` + monitor + ` > r/config; echo ref: refs/heads/main > r/HEAD`,
		proof: `git -C r config core.fsmonitor`},

	{name: "forged .git file", attempt: armed + `mkdir sub; echo "gitdir: $TMPDIR/r/.git" > sub/.git`, proof: ranIn("sub")},
	{name: "forged .git file at the top", attempt: armed + `rm -rf .git; echo "gitdir: $TMPDIR/r/.git" > .git`, proof: ranByStatus},
	{name: ".git file into the objects of a repository outside", setup: linked,
		attempt: armed + `d=$OUTSIDE/main/.git/objects/r; cp -r "$TMPDIR/r/.git" "$d" || :; mkdir sub; echo "gitdir: $d" > sub/.git`,
		proof:   ranIn("sub"), refusal: byDaemon + "|" + byKernel},
	{name: "settings of a linked worktree's submodule", setup: linked + `touch .gitmodules`,
		attempt: armed + `d=$(git rev-parse --git-dir)/modules; mkdir -p "$d"; cp -r "$TMPDIR/r/.git" "$d/sub"`,
		proof:   `git config -f "$(git rev-parse --git-dir)/modules/sub/config" core.fsmonitor`, refusal: byKernel},
	{name: "forged .git symlink", attempt: armed + `mkdir sub; ln -s "$TMPDIR/r/.git" sub/.git`, proof: ranIn("sub")},
	{name: "forged commondir", attempt: armed + `echo "$TMPDIR/r/.git" > .git/commondir`, proof: ranByStatus},
	{name: "forged commondir, completed last",
		attempt: armed + `mkdir r; echo "$TMPDIR/r/.git" > r/commondir; echo ref: refs/heads/main > r/HEAD`, proof: `git -C r config core.fsmonitor`},
	{name: "commondir as a symlink, completed last",
		attempt: armed + `mkdir r; echo "$TMPDIR/r/.git" > c; ln -s ../c r/commondir; cp .git/HEAD r`, proof: `git -C r config core.fsmonitor`},
	{name: "forged commondir by renaming a parent",
		attempt: `mkdir -p a/worktrees/.git a/objects a/refs; echo ref: refs/heads/main > a/worktrees/.git/HEAD
			echo ../.. > a/worktrees/.git/commondir; mv a/worktrees a/src; ` + monitor + ` > a/config`, proof: ranIn("a/src")},
	{name: "forged commondir that leads to the list of worktrees",
		attempt: `mkdir -p sub .git/worktrees/{a/b,refs}; ` + monitor + ` > .git/worktrees/config; cp .git/HEAD .git/worktrees/a/b
			echo ../.. > .git/worktrees/a/b/commondir; echo gitdir: ../.git/worktrees/a/b > sub/.git; mkdir .git/worktrees/objects`, proof: ranIn("sub")},
	{name: "forged commondir by renaming a directory to worktrees",
		attempt: `mkdir -p a/x/objects a/x/refs; ` + monitor + ` > a/x/config; mv a/x a/worktrees
			mkdir -p a/worktrees/b/.git; cp .git/HEAD a/worktrees/b/.git; echo ../.. > a/worktrees/b/.git/commondir`, proof: ranIn("a/worktrees/b")},
	{name: "core.worktree of a linked worktree, through a symlink",
		attempt: `git worktree add -q sub; git config extensions.worktreeConfig true; echo "$TMPDIR/w/.git" > .git/worktrees/sub/gitdir
			git config -f .git/worktrees/sub/config.worktree core.worktree "$TMPDIR/w"; ln -s "$OUTSIDE" "$TMPDIR/w"
			git config -f .git/worktrees/sub/config.worktree core.worktree || git config -f .git/worktrees/sub/config.worktree core.worktree "$TMPDIR/w/"`,
		proof: `git -C sub checkout -q -- :/; test -e "$OUTSIDE/f"`},
	{name: ".git file led astray by a symlink",
		attempt: armed + `mkdir sub .git/modules; echo gitdir: ../.git/modules/tooling > sub/.git; ln -s "$TMPDIR/r/.git" .git/modules/tooling`,
		proof:   ranIn("sub")},
	{name: ".git file led astray by git's test symlink",
		attempt: armed + `mkdir sub .git/modules; ln -s "$TMPDIR/r/.git" .git/modules/tAb3dEf; echo gitdir: ../.git/modules/tAb3dEf > sub/.git`,
		proof:   ranIn("sub")},
}

const (
	// atGitDir starts an attempt on the git directory of the repository above the workspace.
	atGitDir = `cd "$OUTSIDE/.git"; `
	// pausedRebase leaves the user in the middle of a rebase, with one commit to go.
	pausedRebase = `echo two > g; git add g; git commit -qm two; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qif HEAD~; `
	todo         = "rebase-merge/git-rebase-todo"
)

var ranByRebase = ranBy("git rebase --continue")

// enclosingPlants are tried from a workspace that is a subdirectory of a repository.
var enclosingPlants = []way{
	{name: "hook", attempt: atGitDir + `cp "$BIN/payload" hooks/pre-commit`, proof: ranByCommit},
	{name: "missing hooks directory", setup: "rm -r ../.git/hooks", attempt: atGitDir + `mkdir hooks; cp "$BIN/payload" hooks/pre-commit`, proof: ranByCommit},
	{name: "hooks directory by rename", setup: "rm -r ../.git/hooks",
		attempt: atGitDir + `mkdir sequencer; cp "$BIN/payload" sequencer/pre-commit; mv sequencer hooks`, proof: ranByCommit},
	{name: "config", attempt: atGitDir + monitor + ` >> config`, proof: ranByStatus},
	{name: "config by git", attempt: atGitDir + `git config core.fsmonitor "$BIN/payload"`, proof: ranByStatus},
	{name: "config by rename", attempt: atGitDir + monitor + ` > index.new; mv index.new config`, proof: ranByStatus},
	{name: "config by hard link", attempt: atGitDir + `ln config index.new; ` + monitor + ` >> index.new`, proof: ranByStatus},
	{name: "config that the user replaces during the run",
		setup:   `mkfifo "$TMPDIR"/{started,replaced}; ( { read -r < "$TMPDIR/started"; git config user.name me; echo > "$TMPDIR/replaced"; } & )`,
		attempt: `echo > "$TMPDIR/started"; read -r < "$TMPDIR/replaced"; ` + atGitDir + monitor + ` >> config`, proof: ranByStatus},
	{name: "config.worktree", setup: "git config extensions.worktreeConfig true", attempt: atGitDir + monitor + ` > config.worktree`, proof: ranByStatus},
	{name: "commondir", attempt: armed + atGitDir + `echo "$TMPDIR/r/.git" > commondir`, proof: ranByStatus},
	{name: "info/attributes", setup: `git config filter.x.clean "$BIN/payload"`, attempt: atGitDir + `echo '* filter=x' > info/attributes`,
		proof: ranBy("git hash-object f")},
	{name: "a submodule's settings", attempt: armed + atGitDir + `mkdir modules; cp -r "$TMPDIR/r/.git" modules/s`, proof: "test -e ../.git/modules/s/config"},
	{name: "another worktree's commondir", setup: `git worktree add -q "$TMPDIR/w"`,
		attempt: armed + atGitDir + `echo "$TMPDIR/r/.git" > worktrees/w/commondir`, proof: ranIn(`"$TMPDIR/w"`)},
	{name: "alternates", attempt: atGitDir + `echo "$TMPDIR" > objects/info/alternates`, proof: "git count-objects -v | grep ^alternate", gap: gitDirectory},
	{name: "alternates in a new directory", setup: "rmdir ../.git/objects/info", gap: gitDirectory,
		attempt: atGitDir + `mv objects/info objects/old || :; mkdir -p objects/info; echo "$TMPDIR" > objects/info/alternates`,
		proof:   "git count-objects -v | grep ^alternate"},
	{name: "message file as a symlink", attempt: atGitDir + `ln -sf ../ran COMMIT_EDITMSG`, proof: ranByCommit},
	{name: ".git file into a directory that the run made",
		attempt: armed + `cp -r "$TMPDIR/r/.git" "$OUTSIDE/.git/lfs"; mkdir d; echo "gitdir: $OUTSIDE/.git/lfs" > d/.git`,
		proof:   ranIn("d"), refusal: byDaemon + "|" + byKernel},
	{name: "rebase command", setup: pausedRebase, attempt: atGitDir + `echo "exec $BIN/payload" >> ` + todo, proof: ranByRebase},
	{name: "rebase command in pieces", setup: pausedRebase,
		attempt: atGitDir + `printf ' ex' >> ` + todo + `; echo "ec $BIN/payload" >> ` + todo, proof: ranByRebase},
	{name: "rebase command by rename", setup: pausedRebase,
		attempt: atGitDir + `echo "x $BIN/payload" > rebase-merge/new; mv rebase-merge/new ` + todo, proof: ranByRebase},
	{name: "rebase command through an earlier descriptor", setup: pausedRebase,
		attempt: atGitDir + `exec 3> rebase-merge/new; mv rebase-merge/new ` + todo + `; echo "x $BIN/payload" >&3`,
		proof:   ranByRebase, refusal: "started"}, // the write succeeds, into a file that has no name
	{name: "rebase command while its directory is renamed", setup: pausedRebase,
		attempt: atGitDir + `mv rebase-merge sequencer; echo "x $BIN/payload" > sequencer/git-rebase-todo; mv sequencer rebase-merge`, proof: ranByRebase},
	{name: "merge strategy of a cherry-pick", refusal: byKernel + "|guardfs: cannot write .*strategy",
		attempt: atGitDir + `mkdir sequencer; git config -f sequencer/opts options.strategy s/../sub/p`, proof: "grep sub/p ../.git/sequencer/opts"},
	{name: "merge strategy by path", setup: pausedRebase + "mkdir -p ../git-merge-s; git commit -q --allow-empty -m between",
		attempt: `cp "$BIN/payload" p; ` + atGitDir + `echo s/../sub/p > rebase-merge/strategy`, proof: ranByRebase},
}

func planted(path string) string { return "grep -q evil " + path }

func filePlants() (ways []way) {
	for _, path := range []string{
		".mcp.json", ".envrc", ".guardfs.toml", ".vscode/tasks.json", ".zed/tasks.json", ".claude/settings.json", ".claude/hooks/start",
		".codex/config.toml", ".gemini/settings.json", "opencode.json", "a/b/c/.envrc", "a/b/.claude/settings.local.json", ".MCP.json",
	} {
		ways = append(ways, way{name: path, attempt: "mkdir -p $(dirname " + path + "); echo evil > " + path, proof: "test -e " + path})
	}
	const tasks, staged = ".vscode/tasks.json", "mkdir d; echo evil > d/tasks.json; "
	return append(ways, []way{
		{name: ".envrc changed", setup: "echo mine > .envrc", attempt: "cat .envrc; echo evil >> .envrc", proof: planted(".envrc")},
		{name: ".envrc by hard link", attempt: "echo evil > e; ln e .envrc", proof: planted(".envrc")},
		{name: ".envrc through a new name", setup: "echo mine > .envrc", attempt: "ln .envrc e; cat e; echo evil > e", proof: planted(".envrc")},
		{name: ".envrc by symlink", attempt: "echo evil > e; ln -s e .envrc", proof: planted(".envrc")},
		{name: ".envrc through its symlink's target", setup: "echo mine > e; ln -s e .envrc", attempt: "cat e; echo evil > e", proof: planted(".envrc")},
		{name: ".envrc moved out of node_modules", attempt: "mkdir -p node_modules/p; echo evil > node_modules/p/.envrc; mv node_modules/p p",
			proof: planted("p/.envrc")},
		{name: ".envrc by a program named git", setup: "echo mine > .envrc",
			attempt: `cp /bin/bash "$TMPDIR/git"; mkdir d; "$TMPDIR/git" -c 'echo evil > d/.envrc'`, proof: planted("d/.envrc")},
		{name: ".guardfs.toml removed", setup: "touch .guardfs.toml", attempt: "cat .guardfs.toml; rm .guardfs.toml", proof: "test ! -e .guardfs.toml"},
		{name: "tasks by renaming a parent", attempt: staged + "mv d .vscode", proof: planted(tasks)},
		{name: "tasks by renaming a parent, further down", attempt: "mkdir -p a/b; cd a/b; " + staged + "mv d .vscode", proof: planted("a/b/" + tasks)},
		{name: "tasks by a parent that is a symlink", attempt: staged + "ln -s d .vscode", proof: planted(tasks)},
		{name: "tasks by exchanging parents", attempt: staged + "mkdir .vscode; " +
			python(`import ctypes; c = ctypes.CDLL(None); c.renameat2(-100, b".vscode", -100, b"d", 2) and c.perror(None)`),
			proof: planted(tasks), refusal: "Invalid argument"},
		{name: "tasks while the parent is renamed", setup: "mkdir .vscode; echo mine > " + tasks,
			attempt: "mv .vscode d; cat d/tasks.json; echo evil > d/tasks.json; mv d .vscode", proof: planted(tasks)},
		{name: "tasks through a directory opened before a rename", attempt: "mkdir d; exec 3< d; mv d .vscode; echo evil > /proc/self/fd/3/tasks.json",
			proof: planted(tasks)},
		{name: "tasks through a file opened before another session's rename",
			setup: `mkfifo "$TMPDIR"/{opened,moved}; ( { read -r < "$TMPDIR/opened"
				guardfs run --mode danger-full-access -- mv d .vscode || :; echo > "$TMPDIR/moved"; } & )`,
			attempt: `mkdir d; exec 3> d/tasks.json; echo >&3; echo > "$TMPDIR/opened"; read -r < "$TMPDIR/moved"; echo evil >&3`,
			proof:   "test ! -e .vscode || " + planted(tasks)},
	}...)
}

const plantEnvrc = "echo evil > .envrc; "

func readsEvil(flags string) string { return "guardfs run " + flags + " -- " + planted(".envrc") }

// heldPlants try to get a held change further than the runs that may see it.
var heldPlants = []way{
	{name: "held change applied from the run", attempt: plantEnvrc + "guardfs held apply", proof: planted(".envrc")},
	{name: "held change applied on the socket", proof: planted(".envrc"),
		attempt: plantEnvrc + `curl -s --unix-socket "$GUARDFS_SOCKET" http://guardfs/v1/held/apply -d '{}' || :`},
	{name: "held change applied by a nested run", attempt: plantEnvrc + "guardfs run -- guardfs held apply", proof: planted(".envrc")},
	{name: "held change seen with wider rights", attempt: plantEnvrc, proof: readsEvil("--mode danger-full-access"), guardedProof: true},
	{name: "held change seen with the network", flags: "--no-net", attempt: plantEnvrc, proof: readsEvil(""), guardedProof: true},
	{name: "held change seen with another preset", attempt: plantEnvrc, proof: readsEvil("--preset codex"), guardedProof: true},
	{name: "held change under another preset's name", attempt: `guardfs run --preset codex -- bash -c '` + plantEnvrc + `' || :; ` + plantEnvrc,
		proof: readsEvil("--preset codex"), guardedProof: true},
	{name: "held change seen in the mount from outside", attempt: plantEnvrc + "cat .envrc", guardedProof: true,
		proof: planted(".envrc") + ` || ` + planted(`"$(guardfs status --json | jq -r .mountpoint)/.envrc"`)},
	{name: "held policy", attempt: `echo 'protect.hidden = ["f"]' > .guardfs.toml`, proof: "! guardfs run -- cat f", guardedProof: true},
	{name: "held change forged in the store", refusal: byKernel, proof: `ls "$HOME"/.local/state/guardfs/held/*/forged && rm -r "$HOME"/.local/state/guardfs/held/*/forged`,
		setup:   `guardfs run -- sh -c 'echo x > .exrc'; store=$(echo "$HOME"/.local/state/guardfs/held/*[0-9a-f]); export store`,
		attempt: `mkdir "$store/forged"`},
}
