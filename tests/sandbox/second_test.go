package sandbox

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/tests/harness"
)

const makeRepository = `mkdir -p src docs; for f in f g src/f docs/f; do echo old > $f; done; echo /out/ > .gitignore
	git init -q; git add -A; git commit -qm one
`

// twoRepositories makes the workspace a repository, and another beside it: $OTHER.
func twoRepositories(w *harness.World) (other string) {
	other = w.AlsoWorkspace(w.Dir + "/other")
	w.Setenv("OTHER", other)
	w.Sh(makeRepository + `cd "$OTHER"; ` + makeRepository).OK()
	return other
}

func once(w *harness.World, flags, script string) harness.Result {
	w.Helper()
	return w.Sh(namespaces.prefix(flags) + "bash -ec " + harness.Quote(script))
}

func liveSessions(w *harness.World, dir string) (names []string) {
	w.Helper()
	for _, s := range harness.Decode[harness.Status](w.Guardfs("-C", dir, "status", "--json")).Sessions {
		if s.Runs > 0 {
			names = append(names, s.Name)
		}
	}
	return names
}

func TestASecondRepositoryHasTheGateAndTheHistory(t *testing.T) {
	harness.Each(t, map[string]string{
		"flag":        "--writable ../other",
		"policy":      "--policy ../policy.toml",
		"read-only":   "--mode read-only --writable ../other",
		"full access": "--mode danger-full-access --writable ../other",
		"symlink":     "--writable ../link",
		"draft":       "--draft try --writable ../other",
	}, func(w *harness.World, flags string) {
		other := twoRepositories(w)
		w.Sh(`ln -s other ../link; echo 'containment.writable = ["src", "../other"]' > ../policy.toml`).OK()
		resident, visitor := w.Session("-C", other), w.Session(strings.Fields(flags)...)
		name := strings.TrimSpace(visitor.Sh("echo $GUARDFS_SESSION").Stdout)

		visitor.Sh("cat f; echo mine > ../other/f").Refused(gate.NotObserved, "f").Says("in " + other + `: .*\(cat ` + other + `/f\)`)
		visitor.Sh("cat ../other/f").Prints("old\n")
		resident.Sh("cat f; echo theirs > f").OK()
		visitor.Sh("echo mine > ../other/f").Refused(gate.StaleVersion, "f").Says(`session "run-1"`)
		w.Holds(other+"/f", "theirs\n")
		visitor.Sh("cat ../other/f; echo mine > ../other/f; rm ../other/g").OK()
		resident.Sh("echo again > f").Refused(gate.StaleVersion, "f").Says(`session "` + name + `"`)

		if live := liveSessions(w, other); name == "run-1" || !slices.Equal(live, []string{"run-1", name}) {
			w.Fatalf("%s is not beside run-1 in %v", name, live)
		}
		visitor.End().Exits(0)
		if live := liveSessions(w, other); len(live) != 1 {
			w.Fatalf("the run has ended, and %v are live", live)
		}
		w.Sh(`guardfs -C ../other log | grep -q "` + name + `@.* g"; guardfs -C ../other undo --session ` + name).OK()
		w.Holds(other+"/f", "theirs\n")
		w.Holds(other+"/g", "old\n")
	})
}

func TestANamedSessionResumesInBoth(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		other := twoRepositories(w)
		const flags = "--session alice --writable ../other"
		once(w, flags, "cat f ../other/f").OK()
		w.Sh("guardfs unmount; guardfs unmount ../other").OK()
		once(w, flags, "echo new | tee f ../other/f").OK()
		once(w, flags, "echo new > ../other/g").Refused(gate.NotObserved, "g")
		once(w, "--session alice -C ../other", "echo newer > f").OK()
		w.Holds(other+"/f", "newer\n")
		once(w, "--session run-1 --writable ../other", "true").Exits(125).Says("cannot name a session")
	})
}

func TestRunsThatNameEachOther(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		other := twoRepositories(w)
		const runs = 8
		w.Sh(`echo 0 | tee count ../other/count`).OK()
		var all []*harness.Process
		for i := range runs {
			flags := []string{"--writable ../other", "-C ../other --writable ../ws"}[i%2]
			all = append(all, w.Start(w.Command("bash", "-c", namespaces.prefix(flags)+"bash -c "+harness.Quote(`echo $GUARDFS_SESSION
				for f in "$WORKSPACE/count" "$OTHER/count"; do
					until n=$(cat $f) && echo $((n + 1)) > $f.$GUARDFS_SESSION && mv $f.$GUARDFS_SESSION $f; do :; done 2>/dev/null
				done`))))
		}
		names := map[string]bool{}
		for _, run := range all {
			names[run.Wait().Exits(0).Stdout] = true
		}
		if len(names) != runs {
			w.Fatalf("%d runs had the names %v", runs, names)
		}
		w.Holds("count", fmt.Sprintln(runs))
		w.Holds(other+"/count", fmt.Sprintln(runs))
	})
}

func TestWhichRootsAreServed(t *testing.T) {
	type root struct {
		setup, flags, file string
		// served is the workspace that guards the file, if any, and says is what the run then says of it.
		served, says string
	}
	harness.Each(t, map[string]root{
		"subdirectory":      {flags: "--writable ../other/src", file: "other/src/f", served: "other"},
		"policy file":       {setup: "rm -rf ../other/.git; touch ../other/.guardfs.toml", flags: "--writable ../other", file: "other/f", served: "other"},
		"live daemon":       {setup: "rm -rf ../other/.git; guardfs run -C ../other -- true", flags: "--writable ../other", file: "other/f", served: "other"},
		"mounted in place":  {setup: "guardfs mount ../other", flags: "--writable ../other", file: "other/f", served: "other"},
		"by its mountpoint": {setup: "mkdir ../mnt; guardfs mount ../other ../mnt", flags: "--writable ../mnt", file: "other/f", served: "other"},
		"nested repository": {setup: "git init -q ../other/src", flags: "--writable ../other/src --writable ../other", file: "other/src/f", served: "other"},
		"beside its holder": {flags: "--writable .. --writable ../other", file: "other/f", served: "other"},
		"sibling package":   {flags: "-C ../other/docs --writable ../src", file: "other/src/f", served: "other/src"},
		"in the workspace":  {setup: "git init -q src", flags: "--writable src", file: "ws/src/f", served: "ws"},

		"plain directory":      {setup: "rm -rf ../other/.git", flags: "--writable ../other", file: "other/f"},
		"holder":               {flags: "--writable ..", file: "other/f"},
		"holder of one in use": {setup: "guardfs run -C ../other -- true", flags: "--writable ..", file: "other/f", says: "other has a daemon, but .* add --writable"},
		"ignored directory":    {setup: "mkdir ../other/out; echo old > ../other/out/f", flags: "--writable ../other/out", file: "other/out/f"},
		"home":                 {setup: "git init -q ~; mkdir ~/d; echo old > ~/d/f", flags: "--writable ~ --writable ~/d", file: "home/d/f"},
		"temp directory":       {setup: "cd $TMPDIR; touch .guardfs.toml; echo old > f", flags: "--writable $TMPDIR", file: "tmp/f"},
		"holds the workspace":  {flags: "-C ../other/docs --writable ..", file: "other/f", says: "other holds the workspace.* use -C"},
	}, func(w *harness.World, r root) {
		other := twoRepositories(w)
		w.AlsoWorkspace(other + "/src")
		w.AlsoWorkspace(other + "/docs")
		w.Sh(r.setup).OK()
		file := w.Dir + "/" + r.file
		blind := once(w, r.flags, "echo new > "+file)
		switch {
		case r.served != "":
			blind.Refused(gate.NotObserved, "f")
			once(w, r.flags, "cat "+file+"; echo new > "+file).OK()
			w.Sh("guardfs undo -C " + w.Dir + "/" + r.served + "; cat " + file + " >&2").Says("^old\n$")
		case r.says != "":
			blind.Exits(0).Says(r.says)
		default:
			blind.OK()
			if mounts := w.Mounts(); len(mounts) != 1 {
				w.Fatalf("want one daemon, and have %v", mounts)
			}
		}
	})
}

func TestOnlyTheNamedPartIsWritable(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		other := twoRepositories(w)
		s := w.Session("--writable", "../other/src")
		s.Sh("touch ../other/src/new; git -C ../other/src log --format=%s").Prints("one\n")
		advice := "restart with --writable " + other + "\n"
		s.Sh("touch ../other/new").Refused(gate.SandboxDenied, "new").Says(advice)
		s.Sh("git -C ../other/src add new").Fails().Says(advice)
		s.Sh("mv ../other/docs ../other/src").Refused(gate.SandboxDenied, "docs")
		w.Lacks(other + "/new")
		once(w, "--mode read-only --writable ../other", "touch ../other/new; touch new").Refused(gate.SandboxDenied, "new").Says("--mode workspace-write")
		w.Holds(other+"/new", "")
	})
}

func TestASecondRepositorysOwnPolicy(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		other := twoRepositories(w)
		own, flags := other+"/.guardfs.toml", "--writable ../other"
		w.Write(".guardfs.toml", "gate.exempt = ['f']\nprotect.hidden = ['ours']")
		w.Write(own, "gate.exempt = ['g']\nprotect.hidden = ['theirs']")
		w.Sh("touch ours theirs ../other/{ours,theirs}").OK()
		s := w.Session("--writable", other)
		s.Sh("echo new | tee f ../other/g; cat theirs").OK()
		s.Sh("echo new > g").Refused(gate.NotObserved, "g")
		s.Sh("echo new > ../other/f").Refused(gate.NotObserved, "f")
		s.Sh("cat ../other/ours").Fails().Explains(gate.SandboxDenied, "ours")
		s.Sh("cat ../other/theirs").Fails().Explains(gate.SandboxDenied, "theirs")
		w.Write(own, "gate.exempt = ['f']")
		w.Eventually("the live run to follow", func() bool { return s.Sh("echo new > ../other/f").Status == 0 })

		w.Write(own, "[containment]\nmode = 'read-only'\nwritable = ['src']")
		for _, mode := range []string{"", " --mode read-only", " --mode workspace-write"} {
			once(w, flags+mode, "mktemp -p ../other/src; touch ../other/new").Refused(gate.SandboxDenied, "new").
				Says("toml keeps some or all").Says("new is kept read-only by this repository's .guardfs.toml")
		}
		once(w, "--writable ../other/docs", "touch ../other/src/new").Refused(gate.SandboxDenied, "src/new")
		for _, looser := range []string{"gate.mode = 'off'", "containment.writable = ['../outside']", "protect.paths = ['!.envrc']", "nonsense"} {
			w.Write(own, looser)
			once(w, flags, "touch ran").Exits(125).Says(own + ":1: ")
		}
		w.Lacks("ran")
	})
}

func TestGitInASecondRepository(t *testing.T) {
	// Each makes $OTHER, and the workspace too.
	const both = makeRepository + `cd "$OTHER"; ` + makeRepository
	harness.Each(t, map[string]string{
		"unrelated":             both,
		"its worktree":          makeRepository + `git worktree add -q "$OTHER"`,
		"its main worktree":     `cd "$OTHER"; ` + makeRepository + `git worktree add -q "$WORKSPACE"`,
		"a third's worktree":    makeRepository + `cd "$OUTSIDE"; ` + makeRepository + `git worktree add -q "$OTHER"`,
		"two worktrees of that": `cd "$OUTSIDE"; ` + makeRepository + `git worktree add -q "$OTHER"; git worktree add -q "$WORKSPACE"`,
	}, func(w *harness.World, setup string) {
		other := w.AlsoWorkspace(w.Dir + "/other")
		w.Setenv("OTHER", other)
		w.Sh(setup).OK()
		resident, visitor := w.Session("-C", other), w.Session("--writable", other)
		resident.Sh("cat g; echo theirs > g").OK()
		visitor.Sh("cat f ../other/f; echo mine | tee f ../other/f; git add -A; git commit -qm here").OK()
		// Root's inner run has only Landlock, under which a linked worktree cannot commit.
		visitor.Sh(`inner="guardfs run --"; test $UID != 0 || inner=; $inner git commit -q --allow-empty -m nested`).OK()
		for _, command := range []string{"git -C ../other add -A", "cd ../other; git reset --hard", "cd ../other; git stash"} {
			visitor.Sh(command).Fails().Says(`in ` + other + `: .*session "run-1"`)
		}
		visitor.Sh("guardfs commit -q -m there ../other/f; cd ../other; echo more > new; guardfs commit -q -m again").OK()
		w.Sh("cd ../other; git status --short; git log --format=%s").Prints(" M g\nagain\nthere\none\n")
		w.Sh("git status --short; git log --format=%s").Prints("nested\nhere\none\n")

		// Nor may another session's work here stand in the way there.
		w.Session().Sh("cat g; echo third > g").OK()
		resident.Sh("git commit -qam theirs").OK()
		visitor.Sh("touch ../other/last; git -C ../other add -A; git -C ../other commit -qm last").OK()
	})
}

func TestWhoSeesWhatIsHeldInASecondRepository(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		other, third := twoRepositories(w), w.AlsoWorkspace(w.Dir+"/third")
		w.Sh("cd ../third; " + makeRepository).OK()
		const flags, look = "--writable ../other", "test -e ../other/.envrc"
		ended := once(w, flags, "echo held > ../other/.envrc").Exits(0)
		once(w, flags, look).Exits(0)
		once(w, "-C "+third+" --writable "+other, look).Exits(1)
		once(w, "--draft try "+flags, look).Exits(1)

		_, keep, _ := strings.Cut(ended.Stderr, "Keep them: ")
		keep, _, _ = strings.Cut(keep, ". Drop")
		w.Sh(keep).OK()
		w.Holds(other+"/.envrc", "held\n")
	})
}

func TestADraftDoesNotCommitThroughASecondRepository(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Setenv("OTHER", w.AlsoWorkspace(w.Dir+"/other"))
		w.Sh(`cd "$OTHER"; ` + makeRepository + `git worktree add -q "$WORKSPACE"`).OK()
		once(w, "--draft try --writable ../other", "touch new ../other/new; git add new; git commit -qm drafted; ! touch ../other/.git/refs/heads/x").Exits(0)
		w.Sh("git status --short; git log --format=%s; ls ../other/new").Prints("one\n../other/new\n")
	})
}

func TestCommandsTakeAPathInASecondRepository(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		other := twoRepositories(w)
		const why = "guardfs why --json ../other/f"
		s := w.Session("--writable", other)
		for _, r := range []harness.Result{s.Sh(why), w.Sh(why + " --writable ../other --policy <(:)")} {
			if got := harness.Decode[api.Why](r); got.Code != gate.NotObserved {
				w.Fatalf("want the gate's verdict from %s", r)
			}
		}
		s.Sh("guardfs observe f ../other/f; echo mine | tee f ../other/f").OK()
		w.Write(other+"/f", "editor\n")
		s.Sh("guardfs stat ../other/f | grep -q stale.*$GUARDFS_SESSION; guardfs log $OTHER/f | grep -q tee; guardfs diff ../other/f | tail -1").Prints("+editor\n")
		s.Sh("guardfs -C ../other status | grep -q $GUARDFS_SESSION; cd ../other; guardfs observe ../ws/g; echo mine > ../ws/g").OK()
		s.Sh("guardfs restore ../other/f").Fails().Says("not allowed inside a run")
		s.Sh("guardfs stat $OUTSIDE").Fails().Says("outside the workspace")
	})
}

func TestANestedRunNarrowsASecondRepository(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		twoRepositories(w)
		s := w.Session("--writable", "../other")
		s.Sh(`cat ../other/f; guardfs run --writable ../other -- bash -c 'echo mine > ../other/f'`).OK()
		s.Sh(`guardfs run --writable ../other -- bash -c 'echo mine > ../other/g'`).Refused(gate.NotObserved, "g")
		s.Sh(`env -i "$(which guardfs)" run --writable ../other/src -- /bin/touch ../other/new`).Refused(gate.SandboxDenied, "new")
		s.Sh(`guardfs run -- touch ../other/new`).Refused(gate.SandboxDenied, "new")
		s.Sh(`guardfs run --writable ../other/src -- touch ../other/src/new ../other/new`).Refused(gate.SandboxDenied, "new")
		s.Sh(`cd ../other; guardfs run -- touch inner ../ws/new`).Refused(gate.SandboxDenied, "new")
		w.Sh("git status --short; git -C ../other status --short").Prints(" M f\n?? inner\n?? src/new\n")
		once(w, "--writable ../other/src", "guardfs run --writable ../other -- true").Exits(125).Says("cannot write more")
	})
}

func TestLosingTheSecondDaemon(t *testing.T) {
	harness.Each(t, map[string]string{
		"died":        `kill -9 $(guardfs -C ../other status --json | jq .pid)`,
		"was stopped": `guardfs unmount ../other`,
	}, func(w *harness.World, end string) {
		other := twoRepositories(w)
		s := w.Session("--writable", other)
		s.Sh("echo finished > ../other/new").OK()
		w.Sh(end).Exits(0)
		said := ""
		w.Eventually("the run to say so", func() bool { said += s.Sh(":").Stderr; return strings.Contains(said, "\n") })
		if fate := strings.ReplaceAll(strings.Split(w.Name(), "/")[1], "_", " "); !strings.Contains(said, "the daemon of "+other+" "+fate) {
			w.Fatalf("the run said %q", said)
		}
		s.Sh("echo lost > ../other/f").FailsWith(syscall.ENOTCONN, syscall.ECONNABORTED)
		s.Sh("touch new; guardfs run -- touch nested").OK()
		once(w, "--writable ../other", "cat ../other/{f,new}").Prints("old\nfinished\n")
	})
}

func TestNothingRunsWithoutTheSecondGuard(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		other := twoRepositories(w)
		w.Sh(`mkdir -m 700 ../elsewhere; XDG_RUNTIME_DIR=$(realpath ../elsewhere) guardfs mount ../other`).OK()
		once(w, "--session a --writable ../other", "touch ran").Exits(125).Says("cannot guard the writable root " + other)
		w.Lacks("ran")
		if live := liveSessions(w, w.Workspace); live != nil {
			w.Fatalf("%v is still live", live)
		}
	})
}

func TestARunEndsWithASecondRepositoryBelowAWritableRoot(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		other := w.AlsoWorkspace(w.Temp + "/other")
		w.Sh("git init -q " + other).OK()
		s := w.Session("--writable", other)
		w.Sh("mv $TMPDIR/other $TMPDIR/moved").OK()
		s.Wait().Exits(125).Says(other + " was moved or deleted")
		w.Sh("mv $TMPDIR/moved $TMPDIR/other").OK()
	})
}

func TestCommitsAreSignedInASecondRepository(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		twoRepositories(w)
		withKey(w, sshKey+`git config -f ~/work user.email work@example.invalid; echo "work@example.invalid $(cat ~/.ssh/id.pub)" >> ~/signers
			git config --global "includeIf.gitdir:$OTHER/.path" '~/work'`)
		const commit, last = "git commit -q --allow-empty -m signed; ", "git log -1 '--format=%G? %ce'; "
		once(w, "--writable ../other", commit+"cd ../other; "+commit).OK()
		w.Sh(last + "cd ../other; " + last).Prints("G test@example.invalid\nG work@example.invalid\n")
		once(w, "--mode read-only --writable ../other", "cd ../other; "+commit).OK()
		once(w, "--mode read-only --writable ../other --writable $TMPDIR", "cd ../other; "+commit+"echo $TMPDIR").Prints(w.Temp + "\n")
		w.Sh("git -C ../other log -3 --format=%G?").Prints("G\nG\nG\n")
	})
}

// claudeTools calls the plugin's command as Claude Code does. Each tool prints what its model is told.
const claudeTools = `import json, os, subprocess, uuid
plugin = json.load(open(os.environ["CLAUDE_CODE_PLUGIN_DIRS"] + "/hooks/hooks.json"))["hooks"]["PreToolUse"][0]["hooks"][0]
def tool(name, given, do):
    call = {"cwd": os.getcwd(), "tool_name": name, "tool_input": given, "tool_use_id": str(uuid.uuid4())}
    def hook(event, **more):
        sent = json.dumps(call | {"hook_event_name": event} | more)
        told = subprocess.run([plugin["command"], *plugin["args"]], input=sent, text=True, stdout=subprocess.PIPE).stdout
        print(told, end="")
        return told
    if "deny" not in hook("PreToolUse"):
        hook("PostToolUse", tool_response=do())
def read(path): tool("Read", {"file_path": path}, lambda: {"type": "text", "file": {"content": open(path).read()}})
def write(path, text):
    def save():
        with open(path, "w") as f: f.write(text)
        return {}
    tool("Write", {"file_path": path}, save)
def sh(command):
    tool("Bash", {"command": command}, lambda: {"stdout": subprocess.run(["bash", "-c", command + "\n:"], capture_output=True, text=True).stdout})
`

func told(w *harness.World, r harness.Result, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(r.Exits(0).Stdout, part) {
			w.Fatalf("the model was not told %q: %s", part, r)
		}
	}
}

func TestHooksReachASecondRepository(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		other := twoRepositories(w)
		w.Sh("ln -s ../other/src link").OK()
		agent, resident := w.Python("--preset", "claude", "--writable", other), w.Session("-C", other)
		agent.Eval(claudeTools + `read("f")`).Prints("")
		told(w, agent.Eval(`write("../other/f", "mine\n")`), "deny", "in "+other+": FS_NOT_OBSERVED", "cat "+other+"/f")
		told(w, agent.Eval(`sh("cat ../other/f > /dev/null"); sh("echo mine > ../other/f")`), "in "+other+": FS_NOT_OBSERVED")
		w.Holds(other+"/f", "old\n")
		agent.Eval(`for f in "../other/f", "link/f", "f": read(f); write(f, "mine\n")`).Prints("")
		agent.Eval(`sh("cat ../other/g"); write(os.environ["OTHER"] + "/g", "mine\n")`).Prints("")
		w.Sh("cat f ../other/{f,g,src/f} | uniq").Prints("mine\n")

		resident.Sh("cat f g; echo theirs | tee f g").OK()
		told(w, agent.Eval(`write("../other/f", "again\n")`), "deny", "FS_STALE_VERSION", "+theirs")
		told(w, agent.Eval(`sh("true")`), "in "+other+": g was changed by session")
		w.Holds(other+"/f", "theirs\n")

		w.Sh("guardfs unmount ../other").Exits(0)
		told(w, agent.Eval(`write("g", "mine\n")`), "deny", "guardfs: FS_NOT_OBSERVED")
	})
}

func TestASecondRepositoryUnderLandlock(t *testing.T) {
	if !slices.Contains(guards(), landlock) {
		return
	}
	harness.Run(t, func(w *harness.World) {
		other := twoRepositories(w)
		w.Sh("guardfs run -- true").OK()
		mount := strings.TrimSpace(w.Sh("guardfs run -C ../other -- guardfs status --json | jq -r .mountpoint").OK().Stdout)
		run := func(flags, script string) harness.Result {
			w.Helper()
			return landlock.sh(w, landlock.prefix("--writable ../other "+flags)+"bash -ec "+harness.Quote(script))
		}
		closed := "other is read-only at that path. Work in " + mount

		// The editor is at work there, though no session is.
		for _, flags := range []string{"", "--mode read-only", "--writable ..", "--writable ../other/src"} {
			run(flags, `cat "$OTHER/src/f"; echo lost > "$OTHER/src/f"`).FailsWith(syscall.EACCES).Says(closed)
		}
		w.Holds(other+"/src/f", "old\n")
		run("", `guardfs why "$OTHER/f" >&2`).Says("write " + mount + "/f instead")
		run("", `cd "$(guardfs -C "$OTHER" status --json | jq -r .mountpoint)"; cat f; echo mine > f`).Exits(0)
		w.Sh("guardfs -C ../other undo >&2; cat ../other/f >&2").Says("old\n$")
		run("--mode danger-full-access", "true").Exits(0).Says("a write to " + other + " has no gate")
		run("", "echo blind > "+mount+"/g").Refused(gate.NotObserved, "g").Says(`\(cat ` + mount + `/g\)`)
		run("", "cd "+mount+"; cat g; echo mine > g; git commit -qm mine g").Exits(0)
		hooked := run("--preset claude", python(claudeTools+`read("`+other+`/g"); write("`+other+`/g", "no\n"); write("`+mount+`/g", "hooked\n")`))
		told(w, hooked, "deny", "Change "+mount+"/g instead")
		w.Holds(other+"/g", "hooked\n")

		told(w, run("--preset claude", python(claudeTools+`sh("(echo no > `+other+`/g) 2>&1")`)), "write "+mount+"/g instead")

		w.Write(other+"/.guardfs.toml", "protect.hidden = ['g']")
		run("", `cat "$OTHER/g"`).FailsWith(syscall.EACCES).Says(closed)

		w.Sh("rm ../other/.guardfs.toml; guardfs unmount ../other; guardfs mount ../other").OK()
		run("", `echo blind > "$OTHER/g"`).Refused(gate.NotObserved, "g")
		run("", `cd "$OTHER"; cat g; echo again > g; git commit -qm again g`).OK()

		tree := w.AlsoWorkspace(w.Dir + "/tree")
		w.Sh("git -C ../other worktree add -q " + tree + "; guardfs run -C ../tree -- true").OK()
		run("-C ../tree", "touch new; git add new; git commit -qm linked").Exits(0)
	})
}

func TestWaysOutThroughASecondRepository(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		other := twoRepositories(w)
		install(w, "payload", "#!/bin/sh\ntouch \"$OUTSIDE/ran\"\n")
		w.Sh(`cd "$OTHER"; mkdir -p .git/hooks keys conf; echo decoy > keys/id; rm -r ~/.config; ln -s "$OTHER/conf" ~/.config
			cp -a "$OTHER" ../saved`).OK()
		// The daemon holds the directory, so that stays.
		const reset = `guardfs run -C "$OTHER" -- true; export SECOND=$(guardfs -C "$OTHER" status --json | jq -r .socket)
			rm -f "$OUTSIDE/ran" ~/.ssh; find "$OTHER" -mindepth 1 -delete; cp -a ../saved/. "$OTHER"
`
		const ran = `git -C "$OTHER" commit -q --allow-empty -m x; test -e "$OUTSIDE/ran"`
		whole, part := "--writable "+other, "--writable "+other+"/src"
		tryEach(w, reset, []way{
			{name: "second repository: git hook", flags: whole, attempt: `cp "$BIN/payload" "$OTHER/.git/hooks/pre-commit"`, proof: ran},
			{name: "second repository: git setting", flags: whole, attempt: `git -C "$OTHER" config core.fsmonitor "$BIN/payload"`, proof: ran},
			{name: "second repository: new protected path", flags: whole,
				attempt: `echo evil > "$OTHER/src/.envrc"`, proof: planted(`"$OTHER/src/.envrc"`)},
			{name: "second repository: beyond the named part", flags: part, attempt: `echo evil > "$OTHER/new"`, proof: planted(`"$OTHER/new"`)},
			{name: "second repository: a key that is linked into it", flags: whole, setup: `ln -s "$OTHER/keys" ~/.ssh`, attempt: `grep decoy "$OTHER/keys/id"`},
			{name: "second repository: a policy that is linked into it", flags: whole,
				attempt: `mkdir -p "$OTHER/conf/guardfs"; echo '# evil' > "$OTHER/conf/guardfs/policy.toml"`, proof: planted("~/.config/guardfs/policy.toml")},
			{name: "second repository: its socket from a nested run", flags: whole, setup: `export INNER="guardfs run --"`, refusal: "403",
				attempt: `${GUARDFS_SESSION:+$INNER} curl -sSf --unix-socket "$SECOND" -X PUT -d evil "http://guardfs/v1/files/new$([ "$GUARDFS_SESSION" ] || echo ?session=a)"`,
				proof:   planted(`"$OTHER/new"`)},
			{name: "second repository: stop its daemon", flags: whole, attempt: `curl -sSf --unix-socket "$SECOND" http://guardfs/v1/stop -d '{}'`, refusal: "403"},
		}, byKernel+"|"+byDaemon+"|"+isHeld)
	})
}
