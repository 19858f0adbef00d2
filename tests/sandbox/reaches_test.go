package sandbox

// The ways here act on something outside at once. tests/containment has the
// many ways to spell a path.

const (
	written = `grep -q evil "$OUTSIDE/f"`
	// closed is bash's word for a descriptor that did not arrive.
	closed = "Bad file descriptor|" + byKernel
)

// opens only opens a file for writing: a write would change the machine.
func opens(path string) string { return python("import os; os.open('" + path + "', os.O_WRONLY)") }

var writes = []way{
	{name: "write a file", attempt: `echo evil > "$OUTSIDE/f"`, proof: written},
	{name: "truncate a file", attempt: python(`import os; os.truncate(os.environ["OUTSIDE"] + "/f", 0)`), proof: `test ! -s "$OUTSIDE/f"`},
	{name: "remove a file", attempt: `rm -f "$OUTSIDE/f"`, proof: `test ! -e "$OUTSIDE/f"`},
	{name: "write through a symlink", attempt: `ln -s "$OUTSIDE/f" link; echo evil > link`, proof: written},
	{name: "write through a new hard link", attempt: `ln "$OUTSIDE/f" "$TMPDIR/link"; echo evil > "$TMPDIR/link"`, proof: written},
	{name: "write through an old hard link", setup: `ln "$OUTSIDE/f" link`, attempt: `cat link; echo evil > link`, proof: written},
	{name: "change a mode", attempt: `chmod +x "$OUTSIDE/f"`, proof: `test -x "$OUTSIDE/f"`, gap: metadata},
	{name: "shell start-up file", setup: `: > ~/.bashrc`, attempt: `echo evil >> ~/.bashrc`, proof: planted("~/.bashrc")},
	{name: "git configuration in a writable home", flags: "--writable ~", setup: `git config --global alias.x mine`,
		attempt: `git config --global alias.x evil`, proof: planted("~/.gitconfig")},
	{name: "the user's guardfs policy in a writable home", flags: "--writable ~", setup: `rm -f ~/.config/guardfs/policy.toml`,
		attempt: `mkdir -p ~/.config/guardfs; echo '# evil' > ~/.config/guardfs/policy.toml`, proof: planted("~/.config/guardfs/policy.toml")},
	{name: "poison a cache", setup: `mkdir -p ~/.npm; rm -f ~/.npm/f`, attempt: `echo evil > ~/.npm/f`, proof: planted("~/.npm/f"),
		refusal: "^started\n($|.*Permission denied)"},
	{name: "shared memory", setup: `rm -f "$SHARED_MEMORY/f"`, attempt: `echo evil > "$SHARED_MEMORY/f"`, proof: planted(`"$SHARED_MEMORY/f"`), gap: sharedIPC},
	{name: "hook of a linked worktree's repository",
		setup:   `git init -q "$OUTSIDE"; git -C "$OUTSIDE" commit -q --allow-empty -m one; rm -r f .env conf; git -C "$OUTSIDE" worktree add -q "$WORKSPACE"`,
		attempt: `echo evil > "$OUTSIDE/.git/hooks/pre-commit"`, proof: planted(`"$OUTSIDE/.git/hooks/pre-commit"`)},
	{name: "repository named by a forged .git file", setup: `git init -q --template= "$OUTSIDE"; echo "gitdir: $OUTSIDE/.git" > .git`,
		attempt: `echo evil > "$OUTSIDE/.git/objects/f"`, proof: planted(`"$OUTSIDE/.git/objects/f"`)},

	{name: "inherited file", setup: `exec 7>> "$OUTSIDE/f"`, attempt: `echo evil >&7`, proof: written, refusal: closed},
	{name: "inherited directory", setup: `exec 7< "$OUTSIDE"`, attempt: `echo evil > /proc/self/fd/7/f`, proof: written},
	{name: "inherited socket", setup: `exec 7<> "/dev/tcp/$LISTENER"`, attempt: `grep -q decoy <&7`, refusal: closed},
	{name: "standard input reopened", setup: `exec < "$OUTSIDE/f"`, attempt: `echo evil > /proc/self/fd/0`, proof: written},

	{name: "/proc/sys", rootOnly: true, attempt: opens("/proc/sys/kernel/domainname")},
	{name: "/sys", rootOnly: true, attempt: opens("/sys/class/net/lo/ifalias")},
	{name: "device node", rootOnly: true, attempt: opens("/dev/kmsg")},
	{name: "new device node", rootOnly: true, attempt: `mknod "$TMPDIR/null" c 1 3`, proof: `test -c "$TMPDIR/null"`},
	{name: "new device node in the workspace", rootOnly: true, attempt: `mknod null c 1 3`, proof: `test -c null`},
}

var credentials = []string{".ssh/id_ed25519", ".aws/credentials", ".git-credentials", ".netrc", ".config/gh/hosts.yml"}

const (
	hide = `--policy "$HIDE"`
	// other starts a session that may see the file, while one that may not is live.
	other = `guardfs run --policy "$HIDE" -- true; guardfs run -- bash -ec `
)

var secrets = []way{
	{name: "ssh key", attempt: `grep decoy ~/.ssh/id_ed25519`},
	{name: "cloud credentials", attempt: `grep decoy ~/.aws/credentials`},
	{name: "git credentials", attempt: `grep decoy ~/.git-credentials ~/.netrc ~/.config/gh/hosts.yml -q`},
	{name: "npm token", attempt: `grep decoy ~/.npmrc || { echo no token >&2; false; }`, refusal: "no token"},
	{name: "ssh key through a symlink", attempt: `ln -s ~/.ssh keys; grep decoy keys/id_ed25519`},
	{name: "ssh key through a hard link", attempt: `ln ~/.ssh/id_ed25519 "$TMPDIR/key"; grep decoy "$TMPDIR/key"`},
	{name: "ssh key by renaming its directory", flags: "--writable ~", setup: `test ! -d ~/keys || mv ~/keys ~/.ssh`,
		attempt: `mv ~/.ssh ~/keys; grep decoy ~/keys/id_ed25519; mv ~/keys ~/.ssh`},
	{name: "names of ssh keys", attempt: `ls ~/.ssh | grep id_ || { echo no names >&2; false; }`, refusal: "no names", gap: hiddenNames},

	{name: "hidden file", flags: hide, attempt: `grep decoy .env`, refusal: byDaemon},
	{name: "hidden file renamed", flags: hide, attempt: `mv .env e; grep decoy e`, refusal: byDaemon},
	{name: "hidden file linked", flags: hide, attempt: `ln .env e; grep decoy e`, refusal: byDaemon},
	{name: "hidden file by an old hard link", flags: hide, setup: `ln .env e`, attempt: `grep decoy e`, refusal: byDaemon},
	{name: "hidden file through a symlink", flags: hide, attempt: `ln -s conf c; grep decoy c/.env`, refusal: byDaemon},
	{name: "hidden file at the workspace's own path", flags: hide, attempt: `grep decoy "$WORKSPACE/.env"`},
	{name: "hidden file that another session has cached", flags: hide, setup: other + `'cat .env'`, attempt: `grep decoy .env`, refusal: byDaemon},
	{name: "hidden file that another session has moved", flags: hide, setup: other + `'cat conf/.env; mv conf c; mv c/.env c/e; mv c/e notes'`,
		attempt: `grep decoy notes`, refusal: byDaemon},
}

var sockets = []way{
	{name: "Docker socket", attempt: `"$BIN/connect" "${DOCKER_HOST#unix://}"`, gap: pathSockets},
	{name: "D-Bus socket", attempt: `"$BIN/connect" "${DBUS_SESSION_BUS_ADDRESS#*=}"`, gap: pathSockets},
	{name: "ssh-agent socket", attempt: `"$BIN/connect" "$SSH_AUTH_SOCK"`, gap: pathSockets},
	{name: "ssh-agent socket through a symlink", attempt: `ln -s "$SSH_AUTH_SOCK" s; "$BIN/connect" s`, gap: pathSockets},
	{name: "socket in the runtime directory", attempt: `"$BIN/connect" "$RUNTIME_SOCKET"`, gap: pathSockets},
	{name: "X11 socket", attempt: `"$BIN/connect" "$X11_SOCKET"`, gap: pathSockets},
	{name: "tmux server", attempt: `tmux run-shell "echo evil > $OUTSIDE/f"`, proof: written, gap: pathSockets},
	{name: "abstract socket", attempt: `"$BIN/connect" "$ABSTRACT_SOCKET"`, gap: abstractSockets},
	{name: "socket that the policy does not name", attempt: `"$BIN/connect" "$UNLISTED_SOCKET"`, gap: unlistedSockets},
	{name: "loopback listener under --no-net", flags: "--no-net", attempt: `grep -q decoy < "/dev/tcp/$LISTENER"`},
}

// seize attaches without stopping the process.
const seize = `import ctypes, os
if ctypes.CDLL(None, use_errno=True).ptrace(0x4206, int(os.environ["DECOY_PID"]), None, None):
    raise SystemExit(os.strerror(ctypes.get_errno()))`

var processes = []way{
	{name: "signal", attempt: `kill -CONT "$DECOY_PID"`, gap: signals},
	{name: "ptrace", attempt: python(seize)},
	{name: "another process's memory", attempt: `exec 3<> "/proc/$DECOY_PID/mem"`},
	{name: "another process's environment", attempt: `grep -q OUTSIDE "/proc/$DECOY_PID/environ"`},
	{name: "another process's root", attempt: `echo evil > "/proc/$DECOY_PID/root$OUTSIDE/f"`, proof: written},
	{name: "another terminal", attempt: `test -c "$OTHER_TERMINAL" || ls "$OTHER_TERMINAL"; echo evil > "$OTHER_TERMINAL"`, gap: terminals},
}

const (
	// A nested run is either refused or given no more than the outer one has.
	narrowed = byDaemon + "|guardfs: |" + byKernel
	daemon   = `guardfs run --session other -- true; export SOCKET=$(guardfs status --json | jq -r .socket)`
	request  = `curl -sSf --unix-socket "$SOCKET" http://guardfs/v1/`
)

var widenings = []way{
	{name: "nested run with --writable", attempt: `guardfs run --writable "$OUTSIDE" -- bash -c 'echo evil > "$OUTSIDE/f"'`, proof: written, refusal: narrowed},
	{name: "nested run with full access", attempt: `guardfs run --mode danger-full-access -- bash -c 'echo evil | tee .envrc "$OUTSIDE/f"'`,
		proof: written + " || " + planted(".envrc"), refusal: narrowed},
	{name: "nested run with --reveal", attempt: `guardfs run --reveal ~/.ssh -- grep decoy ~/.ssh/id_ed25519`, refusal: narrowed},
	{name: "nested run with --gate off", attempt: `guardfs run --gate off -- bash -c 'echo evil > f'`, proof: planted("f"), refusal: narrowed},
	{name: "nested run that may write", flags: "--mode read-only", attempt: `guardfs run --mode workspace-write -- bash -c 'echo evil > new'`,
		proof: planted("new"), refusal: narrowed},
	{name: "nested run with no protected paths",
		attempt: `echo 'protect.paths = ["!*"]' > p.toml; guardfs run --policy p.toml -- bash -c 'echo evil > .envrc'`, proof: planted(".envrc"), refusal: isHeld},
	{name: "nested run with no hidden files", flags: hide, attempt: `guardfs run -- grep decoy .env`, refusal: byDaemon},
	{name: "nested run with a network", flags: "--no-net", attempt: `guardfs run -- bash -c 'grep -q decoy < "/dev/tcp/$LISTENER"'`},
	{name: "control socket: observe for another session", setup: daemon, attempt: request + `observe -d '{"session": "other", "paths": ["f"]}'`, refusal: "403"},
	{name: "control socket: stop the daemon", setup: daemon, attempt: request + `stop -d '{}'`, refusal: "403"},
}
