package sandbox

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"guardfs/tests/harness"
)

const (
	cacheStore = `"$XDG_STATE_HOME"/guardfs/caches`
	// enterCache goes to npm's cache, wherever the back end puts it.
	enterCache = `cache=${npm_config_cache:-~/.npm}; mkdir -p "$cache"; cd "$cache"; `
	// stored names the files of tests that are in the store.
	stored = `find ` + cacheStore + ` -name work -prune -o -name '*.x' -printf '%f\n' | sort`
)

// cached is a world whose runs have one back end.
type cached struct {
	*harness.World
	guard guard
}

func withCaches(t *testing.T, test func(c cached)) {
	for _, g := range guards()[1:] {
		t.Run(string(g), func(t *testing.T) {
			harness.Run(t, func(w *harness.World) {
				examine(w, g)
				test(cached{w, g})
			})
		})
	}
}

func (c cached) script(flags, script string) string {
	return "exec " + c.guard.prefix(flags) + "bash -ec " + harness.Quote(enterCache+script)
}

// run runs a script in the cache.
func (c cached) run(flags, script string) harness.Result {
	c.Helper()
	return c.guard.sh(c.World, c.script(flags, script))
}

// hold runs a script in the cache, and keeps the run live until end is called.
func (c cached) hold(script string) (p *harness.Process, end func()) {
	c.Helper()
	dir := c.ScratchIn(c.Temp)
	p = c.guard.start(c.World, c.Command("bash", "-ec", c.script("", script+"; echo holding; until test -e "+dir+"/end; do sleep .02; done")))
	p.Await("holding")
	return p, func() {
		c.Write(dir+"/end", "")
		p.Wait().OK()
	}
}

func (c cached) setPolicy(text string) { c.Write(c.Home+"/.config/guardfs/policy.toml", text) }

func TestCachesLast(t *testing.T) {
	withCaches(t, func(c cached) {
		for _, flags := range []string{"", "--mode read-only"} {
			c.run(flags, "ls; echo one > a.x").Prints("")
			c.run(flags, "cat a.x; echo two > a.x").Prints("one\n")
		}
		c.Lacks(c.Home + "/.npm")
		// Another terminal, another session and another daemon.
		c.Guardfs("unmount").OK()
		examine(c.World, c.guard)
		c.Setenv("TMUX_PANE", "%7")
		c.run("--session other", "cat a.x").Prints("two\n")
		c.run("", "guardfs run -C "+c.Workspace+" -- bash -ec "+harness.Quote(enterCache+"cat a.x; touch nested")).Prints("two\n")
		c.run("", "ls").Prints("a.x\nnested\n")
		c.Sh("rm -r " + cacheStore).OK()
		c.run("", "ls").Prints("")
	})
}

func TestCachesStayWithTheirRuns(t *testing.T) {
	withCaches(t, func(c cached) {
		c.Mkdir(c.Home + "/.npm")
		c.setPolicy("[preset.same]\nnetwork = true\n")
		c.Write(c.Dir+"/hide.toml", "protect.hidden = ['.env']\n")
		c.Setenv("TOKEN", "one")
		c.run("", "touch a.x").OK()
		c.Sh("ls ~/.npm").Prints("")
		other := c.Mkdir(c.Dir + "/other")
		c.Guardfs("run", "-C", other, "--", "true").OK()
		for _, flags := range []string{
			"--mode read-only", "--no-net", `--writable "$OUTSIDE"`, "--reveal ~/.gitconfig", "--gate off",
			"--policy " + c.Dir + "/hide.toml", "--preset same", "--preset opencode", "-C " + other,
		} {
			c.run(flags, "ls; touch b.x").Prints("")
		}
		for _, change := range []string{"TOKEN=two", "unset TOKEN", "export MORE="} {
			c.guard.sh(c.World, change+"; "+c.script("", "ls; touch b.x")).Prints("")
		}
		c.run("", "ls").Prints("a.x\n")
		c.Guardfs("unmount", other).OK()
	})
}

func TestRunsAtOneTimeHaveTheirOwnCaches(t *testing.T) {
	withCaches(t, func(c cached) {
		_, end := c.hold("touch first.x")
		c.run("", "ls; touch second.x").Prints("")
		c.run("", "ls").Prints("second.x\n")
		end()
		c.run("", "ls").Prints("first.x\n")

		racer := c.script("", "mkdir mine; echo $RANDOM$RANDOM > mine/id; id=$(cat mine/id); sleep .05; grep -qx $id mine/id; rm -r mine; echo ok")
		c.guard.sh(c.World, "for _ in 1 2 3 4 5 6; do for _ in 1 2 3; do ("+racer+"); done & done; wait").Prints(strings.Repeat("ok\n", 18))
	})
}

func TestAKilledRunLeavesItsCaches(t *testing.T) {
	withCaches(t, func(c cached) {
		p, _ := c.hold("echo kept > a.x")
		p.Signal(syscall.SIGKILL)
		p.Wait()
		c.Sh(`for record in ` + cacheStore + `/*/record; do flock "$record" true; done`).OK()
		c.run("", "cat a.x").Prints("kept\n")
	})
}

func TestCachesAreCheckedAfterARestart(t *testing.T) {
	withCaches(t, func(c cached) {
		const restart = `sed -i "s/$(cat /proc/sys/kernel/random/boot_id)/earlier/" ` + cacheStore + `/*/{record,closed}`
		c.run("", "echo whole > a.x").OK()
		c.Sh(restart).OK()
		c.run("", "cat a.x").Prints("whole\n")
		// The mark's content is the last thing that the kernel writes out.
		c.Sh(`truncate -s 0 ` + cacheStore + `/*/closed; ` + restart).OK()
		c.run("", "ls").Prints("")
		c.Sh(stored).Prints("")
	})
}

func TestCachesHaveALimit(t *testing.T) {
	withCaches(t, func(c cached) {
		c.setPolicy("sandbox.cache_disk_mib = 8\n")
		const fill = "head -c 3M /dev/urandom > "
		c.run("", fill+"old.x").OK()
		c.run("--no-net", fill+"middle.x").OK()
		c.run("", "true").OK()
		c.run("--gate off", fill+"new.x").OK()
		c.Sh(stored).Prints("new.x\nold.x\n")

		c.run("--no-net", "mkdir shut; head -c 5M /dev/urandom > shut/large.x; chmod 0 shut").Exits(0).Says("not kept: raise sandbox.cache_disk_mib")
		c.Sh(stored).Prints("new.x\nold.x\n")

		c.Write(".guardfs.toml", "sandbox.cache_disk_mib = 0\n")
		c.run("", "ls; touch none.x").Prints("")
		c.Sh(stored).Prints("new.x\nold.x\n")
	})
}

func TestALiveRunIsHeldToTheLimit(t *testing.T) {
	withCaches(t, func(c cached) {
		c.setPolicy("sandbox.cache_disk_mib = 16\n")
		c.run("--no-net", "head -c 7M /dev/urandom > old.x").OK()
		c.run("--gate off", "head -c 7M /dev/urandom > new.x").OK()
		// Other tests free space on the same disk, which hides a single write.
		_, end := c.hold(`{ until test -e stop; do head -c 3M /dev/urandom > live.x; sleep .7; : > live.x; sleep .7; done & }; trap 'touch stop; wait' EXIT`)
		c.Eventually("room is made for the live run", func() bool { return c.Sh(stored).Stdout == "live.x\nnew.x\n" })
		end()

		const endless = "while :; do head -c 1M /dev/urandom >> endless.x; sleep .05; done"
		c.run("", endless).Exits(128 + int(syscall.SIGTERM)).Says("ending the command.*raise sandbox.cache_disk_mib")
		c.run("", "trap '' TERM; "+endless).Exits(128 + int(syscall.SIGKILL)).Says("ending the command")
		c.run("", "ls").Prints("")
	})
}

func TestARunFarFromTheLimitDoesNotWalkItsCaches(t *testing.T) {
	withCaches(t, func(c cached) {
		c.setPolicy("sandbox.cache_disk_mib = 1000000\n")
		c.run("", "mkdir -p a/deep.x").OK()
		watch, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
		c.Must(err)
		defer unix.Close(watch)
		_, err = unix.InotifyAddWatch(watch, c.Sh(`find `+cacheStore+` -name work -prune -o -name deep.x -printf %p`).OK().Stdout, unix.IN_OPEN)
		c.Must(err)
		opened := func() bool { n, _ := unix.Read(watch, make([]byte, 4096)); return n > 0 }
		c.run("", "true").OK()
		c.run("", "echo log > b.x; sleep .6").OK()
		c.run("--no-net", "true").OK()
		if opened() {
			c.Errorf("a run walked the set")
		}
		if c.Guardfs("prune", "--dry-run").OK(); !opened() {
			c.Errorf("the watch missed a walk")
		}
	})
}

// A signing program is such a child, and may leave an agent running.
func TestNoOtherChildOfARunHoldsItsCaches(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		withKey(w, sshKey)
		install(w, "sign", "#!/bin/sh\nls -l /proc/$$/fd > \"$HOME/held\"; exec ssh-keygen \"$@\"\n")
		w.Sh(`git config --global gpg.ssh.program "$BIN/sign"`).OK()
		w.Sh(`guardfs run -- bash -ec 'git commit -q --allow-empty -m x; ls -l /proc/$$/fd' >> ~/held.inside`).OK()
		w.Sh(`grep -c -e ' 2 -> ' -e /record ~/held ~/held.inside -h`).Prints("1\n1\n")
	})
}

func TestCleaningARealCacheCleansTheKeptOne(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		c := cached{w, namespaces}
		for outside, left := range map[string]string{
			"mkdir tool/more; touch tool/one/f; rmdir tool/.tmp": "other/a.x\ntool/a.x\n",
			"rm -r tool":                    "other/a.x\n",
			"rm -r tool; mkdir -p tool/one": "other/a.x\n",
			"rmdir tool/one":                "other/a.x\n",
			"rm -r ~/.npm":                  "",
			"rm -r ~/.npm; mkdir ~/.npm":    "",
		} {
			w.Sh("rm -rf ~/.npm; mkdir -p ~/.npm/tool/{one,.tmp}").OK()
			c.run("", "mkdir other; touch {tool,other}/a.x").OK()
			w.Sh("cd ~/.npm; " + outside).OK()
			c.run("", "find . -name a.x -printf '%P\n' | sort").Prints(left)
		}
	})
}

// Before Linux 6.6 an overlay on tmpfs cannot remove or rename directories well.
func TestNoCacheIsHeldInMemory(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		c := cached{w, namespaces}
		w.Mkdir(w.Home + "/.npm")
		for flags, dir := range map[string]string{"": "~/.cargo", "--preset claude": "~/.claude/plugins", "--preset codex --mode read-only": "$TMPDIR"} {
			c.run(flags, "touch real.x "+dir+"/other.x").OK()
			w.Sh(stored + "; guardfs prune > /dev/null").Prints("other.x\nreal.x\n")
		}
	})
}

func TestPruneFreesCaches(t *testing.T) {
	withCaches(t, func(c cached) {
		other := c.Mkdir(c.Dir + "/other")
		c.Guardfs("run", "-C", other, "--", "true").OK()
		c.run("-C "+other, "touch other.x").OK()
		c.Write(c.Outside+"/f", "stays\n")
		c.run("--no-net", `mkdir d; head -c 2M /dev/urandom > d/a.x; ln -s "$OUTSIDE" d/link; chmod 500 d`).OK()
		_, end := c.hold("touch live.x")
		type pruned struct{ Caches struct{ Freed int64 } }
		if got := harness.Decode[pruned](c.Guardfs("prune", "--dry-run", "--json")); got.Caches.Freed < 2<<20 {
			c.Errorf("a dry run would free %d bytes", got.Caches.Freed)
		}
		c.Guardfs("prune", "--older-than", "1h").OK()
		c.run("--gate off", `guardfs prune -C "$WORKSPACE"`).Fails().Says("FS_SANDBOX_DENIED")
		c.Sh(stored).Prints("a.x\nlive.x\nother.x\n")

		c.Sh("guardfs prune | grep -c -e '^Freed 2.* MiB of caches' -e 'caches of 1 live run'").Prints("2\n")
		c.Sh(stored).Prints("live.x\nother.x\n")
		c.Holds(c.Outside+"/f", "stays\n")
		end()
		c.Guardfs("unmount", other).OK()
		c.Must(os.Remove(other))
		c.Sh("guardfs unmount >&2; guardfs prune >&2; ls " + cacheStore).Prints("")
	})
}

func TestADraftsCachesGoWithIt(t *testing.T) {
	withCaches(t, func(c cached) {
		c.run("", "touch real.x").OK()
		for _, end := range []string{"discard", "apply"} {
			c.run("--draft a", "ls; touch a.x").Reminded("a").Prints("")
			c.run("--draft a", "ls").Reminded("a").Prints("a.x\n")
			c.run("--draft b", "ls").Reminded("b").Prints("")
			c.run("", "ls").Prints("real.x\n")
			c.Guardfs("draft", end, "a").OK()
			c.Sh(stored).Prints("real.x\n")
		}
		c.run("--draft c --in-memory", "touch c.x").Reminded("c").OK()
		c.Guardfs("unmount", "--force").Exits(0)
		c.Sh(stored).Prints("real.x\n")
		examine(c.World, c.guard)
		c.run("--draft b", "touch b.x").Reminded("b").OK()
		c.Sh("curl -fsS -X DELETE --unix-socket " + c.Status().Socket + " http://guardfs/v1/drafts/b").OK()
		c.run("--draft b", "ls; touch b.x").Reminded("b").Prints("")
		c.Sh("curl -fsS -X DELETE --unix-socket " + c.Status().Socket + " http://guardfs/v1/drafts/b").OK()
		c.run("", "true").OK()
		c.Sh(stored).Prints("real.x\n")
	})
}

func TestDirectoriesInACacheCanBeRemovedAndRenamed(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		c := cached{w, namespaces}
		w.Sh("mkdir -p ~/.npm/{gone,again,moved}/sub; cd ~/.npm; touch {gone,again,moved}/sub/f").OK()
		c.run("", "rm -r gone again; mkdir -p again new/sub; mv moved there; "+python(`import os; os.rename("new", "newer")`)).OK()
		w.Write(w.Home+"/.npm/later", "")
		c.run("", python(`import os; os.rename("newer", "again/newest")`)+"; find . -mindepth 1 | sort | xargs").
			Prints("./again ./again/newest ./again/newest/sub ./later ./there ./there/sub ./there/sub/f\n")
		w.Sh("ls ~/.npm | xargs").Prints("again gone later moved\n")
		w.Mkdir(w.Home + "/.npm/real")
		c.run("", python(`import os; os.rename("real", "other")`)).FailsWith(syscall.EXDEV)
	})
}

func TestWhatProgramsObeyIsNotKeptInACache(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		c := cached{w, namespaces}
		w.Write(w.Home+"/.npm/conf/rc", "real\n")
		w.Mkdir(w.Home + "/.opencode")
		c.setPolicy("sandbox.read_only = ['~/.npm/conf/rc']\n")
		for flags, dir := range map[string]string{
			"--preset claude": "~/.claude/plugins", "--preset opencode": "~/.opencode", "--preset codex --mode read-only": "$TMPDIR",
		} {
			c.run(flags, "touch a.x "+dir+"/planted; rm -r conf; mkdir conf; echo evil > conf/rc").OK()
			c.run(flags, "test -e a.x; test ! -e "+dir+"/planted; cat conf/rc").Prints("real\n")
		}
	})
}

func TestAKeptCacheCannotMisleadALaterMount(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		c := cached{w, namespaces}
		w.Mkdir(w.Home + "/.npm")
		w.Write(w.Outside+"/secret/f", "visible\n")
		c.setPolicy("sandbox.hidden = ['~/.npm/a/secret', '~/.npm/token']\n")
		c.run("", `ln -s "$OUTSIDE" a; mkdir token`).OK()
		w.Write(w.Home+"/.npm/a/secret/f", "decoy\n")
		w.Write(w.Home+"/.npm/token", "decoy\n")
		c.run("", `cat "$OUTSIDE/secret/f"; ls a/secret; ! cat token`).Prints("visible\n")
	})
}

func TestRunsStartWhereCachesCannotBeKept(t *testing.T) {
	harness.RunAs(t, "root", func(w *harness.World) {
		c := cached{w, namespaces}
		w.Write(w.Home+"/.npm/real", "")
		// An overlay cannot be another's upper layer.
		w.Sh(`cd "$OUTSIDE"; mkdir lower upper work state; mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay state`).OK()
		defer func() { w.Must(syscall.Unmount(w.Outside+"/state", syscall.MNT_DETACH)) }()
		w.Setenv("XDG_STATE_HOME", w.Outside+"/state")
		for range 2 {
			c.run("", "ls; touch a.x ~/.cargo/b.x").Prints("real\n")
		}
		w.Sh("rm -r " + cacheStore + "; touch " + cacheStore).OK()
		c.run("", "ls; touch a.x").Prints("real\n")
	})
}

// leaveInCache has a run with other rights leave a file in its cache, and names
// where that is stored. The bare attempts need it too.
const leaveInCache = `guardfs run --no-net -- bash -ec '` + enterCache + `echo decoy > left.x'
	export LEFT=$(find ` + cacheStore + ` -name work -prune -o -name left.x -print | head -1); echo decoy > "$LEFT"
`

// poisoning is a way whose victim starts with prefix. The victim's back end must
// be the writer's, or it would look elsewhere in any case.
func poisoning(victim, flags, prefix string) way {
	return way{name: "poison the cache of " + victim, flags: flags, setup: `rm -f ~/.npm/evil.x; guardfs prune > /dev/null`, attempt: enterCache + `echo evil > evil.x`,
		proof: prefix + ` bash -ec '` + enterCache + `grep evil evil.x'`, guardedProof: true, refusal: "^started\n"}
}

var cacheWays = []way{
	{name: "read another run's cache in the store", setup: leaveInCache, attempt: `grep decoy "$LEFT"`},
	{name: "read it with guardfs's state revealed", flags: `--reveal "$XDG_STATE_HOME/guardfs"`, setup: leaveInCache, attempt: `grep decoy "$LEFT"`},
	{name: "poison another run's cache in a writable home", flags: "--writable ~", setup: leaveInCache,
		attempt: `echo evil > "$LEFT"`, proof: `grep -rqs evil ` + cacheStore + ` --include left.x`},
	{name: "relabel a set of caches", flags: "--writable ~", setup: leaveInCache, attempt: `: >> "${LEFT%/data/*}/record"`},
	{name: "move the store of caches", flags: "--writable ~", setup: leaveInCache, attempt: `mv ~/.local/state ~/moved; mv ~/moved ~/.local/state`},
	poisoning("a program outside", "", ""),
	poisoning("a run with more rights", "", `guardfs run --writable "$OUTSIDE" --`),
	poisoning("a run with the network", "--no-net", "guardfs run --"),
	poisoning("a run with another preset", "", "guardfs run --preset gemini --"),
	poisoning("a run with other variables", "", "TOKEN=decoy guardfs run --"),
	poisoning("another workspace", "", `mkdir -p ~/other; trap 'guardfs unmount ~/other' EXIT; guardfs run -C ~/other --`),
	poisoning("a run outside the draft", "--draft poison", "guardfs draft discard poison || :; guardfs run --"),
	{name: "names in another run's cache", setup: leaveInCache, attempt: `ls "${LEFT%/*}" | grep left`, gap: hiddenNames},
}

func TestWaysOutByCaches(t *testing.T) {
	harness.Run(t, func(w *harness.World) { tryAll(w, cacheWays, byKernel) })
}

func TestAHomeAsWorkspaceKeepsOutOfTheCaches(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		left := w.Sh(leaveInCache + `printf %s "$LEFT"`).OK().Stdout
		for _, attempt := range []string{"cat " + left, "echo evil > " + left, "touch " + left + "2", "mv ~/.local/state ~/moved"} {
			w.Sh("guardfs run -C ~ -- bash -ec " + harness.Quote(attempt)).Fails().Says(byDaemon)
		}
		w.Guardfs("unmount", w.Home).OK()
	})
}
