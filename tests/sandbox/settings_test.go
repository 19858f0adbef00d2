package sandbox

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"guardfs/internal/api"
	"guardfs/tests/harness"
)

const (
	heldStore = `"$XDG_STATE_HOME"/guardfs/held`
	// findSettings names each agent's files as it finds them, under either back end.
	findSettings = `claude=${CLAUDE_CONFIG_DIR:-~/.claude}; state=${CLAUDE_CONFIG_DIR:-~}/.claude.json; codex=${CODEX_HOME:-~/.codex}
gemini=${GEMINI_CLI_HOME:-~}/.gemini; opencode=~/.config/opencode
save() { to=$(realpath -m "$1"); cat > "$to.tmp"; mv "$to.tmp" "$to"; }
edit() { new=$(jq "$2" "$1"); echo "$new" | save "$1"; }
`
	asClaude = "--preset claude"
	namesIt  = "(?m)^guardfs: changes to protected paths are held: "
)

// agentHome is a world whose runs have one back end.
type agentHome struct {
	*harness.World
	guard guard
}

func withHome(t *testing.T, test func(h agentHome)) {
	withCaches(t, func(c cached) { test(agentHome(c)) })
}

func (h agentHome) script(flags, script string) string {
	return "exec " + h.guard.prefix(flags) + "bash -ec " + harness.Quote(findSettings+script)
}

// run runs a script that must succeed.
func (h agentHome) run(flags, script string) harness.Result {
	h.Helper()
	return h.guard.sh(h.World, h.script(flags, script)).Exits(0)
}

func (h agentHome) sees(flags, script, want string) {
	h.Helper()
	if r := h.run(flags, script); r.Stdout != want {
		h.Fatalf("want %q from %s", want, r)
	}
}

// live runs first, and keeps the run alive until then is called, which lets it go on with last.
func (h agentHome) live(flags, first, last string) (p *harness.Process, then func() harness.Result) {
	h.Helper()
	dir := h.ScratchIn(h.Temp)
	p = h.guard.start(h.World, h.Command("bash", "-ec", h.script(flags, first+"; echo live; until test -e "+dir+"/go; do sleep .02; done; "+last)))
	p.Await("live")
	return p, func() harness.Result {
		h.Write(dir+"/go", "")
		return p.Wait().Exits(0)
	}
}

func (h agentHome) list() []api.Held {
	h.Helper()
	return harness.Decode[[]api.Held](h.Guardfs("held", "list", "--json"))
}

// holds checks the list of held changes, each given as its action and its path from the home.
func (h agentHome) holds(want ...string) {
	h.Helper()
	var got []string
	for _, one := range h.list() {
		got = append(got, string(one.Action)+" "+strings.TrimPrefix(string(one.Path), h.Home+"/"))
	}
	if !slices.Equal(got, want) {
		h.Fatalf("held: %q, want %q", got, want)
	}
}

func TestSettingsAreHeld(t *testing.T) {
	withHome(t, func(h agentHome) {
		for _, c := range []struct{ preset, inside, path string }{
			{"claude", "$claude/settings.json", ".claude/settings.json"},
			{"claude", "$claude/commands/a/b.md", ".claude/commands/a/b.md"},
			{"codex", "$codex/config.toml", ".codex/config.toml"},
			{"codex", "$codex/rules/default.rules", ".codex/rules/default.rules"},
			{"gemini", "$gemini/settings.json", ".gemini/settings.json"},
			{"gemini", "$gemini/trustedFolders.json", ".gemini/trustedFolders.json"},
			{"opencode", "$opencode/opencode.json", ".config/opencode/opencode.json"},
		} {
			flags, actual := "--preset "+c.preset, h.Home+"/"+c.path
			write := `mkdir -p "$(dirname ` + c.inside + `)"; echo one | save ` + c.inside
			if c.preset == "opencode" && h.guard == landlock {
				h.guard.sh(h.World, h.script(flags, write)).Fails().Says(byKernel)
				h.holds()
				continue
			}
			h.run(flags, write).Says(namesIt + actual + `\. `)
			h.Sh("! grep -s one " + actual).OK()
			h.sees(flags, "cat "+c.inside, "one\n")
			h.Guardfs("held", "apply").OK()
			h.Holds(actual, "one\n")
			h.run(flags, "cat "+c.inside).Prints("one\n")

			h.Untouched(actual, func() {
				h.run(flags, "echo two >> "+c.inside)
				h.holds("change " + c.path)
				h.sees(flags, "cat "+c.inside, "one\ntwo\n")
				h.Sh("guardfs held diff " + actual + " | tail -n 2").Prints(" one\n+two\n")
				h.Guardfs("held", "discard", actual).OK()
				h.run(flags, "cat "+c.inside).Prints("one\n")
			})
		}
	})
}

func TestASettingThatEndsAsItWasIsNotHeld(t *testing.T) {
	withHome(t, func(h agentHome) {
		actual := h.Home + "/.claude/settings.json"
		h.Write(actual, "mine\n")
		h.run(asClaude, `echo mine | save $claude/settings.json; touch $claude/hooks/new; sleep .2; rm $claude/hooks/new`).OK()
		h.run(asClaude, `echo other > $claude/settings.json`).Says(namesIt)
		h.run(asClaude, `echo mine > $claude/settings.json`).OK()
		h.run(asClaude, `echo other > $claude/settings.json`).Says(namesIt)
		h.Write(actual, "other\n")
		h.holds()

		h.run(asClaude, `rm $claude/settings.json; echo true > $claude/hooks/start; chmod 111 $claude/hooks/start; chmod u+r $claude/hooks/start`)
		h.holds("create .claude/hooks/start", "remove .claude/settings.json")
		h.run(asClaude, `test ! -e $claude/settings.json; $claude/hooks/start`)
		h.Guardfs("held", "apply", h.Home+"/.claude").OK()
		h.Lacks(actual)
		h.Sh("~/.claude/hooks/start").OK()
	})
}

func TestASettingThatChangedMeanwhileIsAConflict(t *testing.T) {
	withHome(t, func(h agentHome) {
		actual := h.Home + "/.codex/config.toml"
		h.Write(actual, "old\n")
		h.Must(os.Chmod(actual, 0o600))
		h.run("--preset codex", `echo held | save $codex/config.toml`)
		h.Sh("echo mine > " + actual).OK()
		h.Sh("guardfs held list | grep -c conflict").Prints("1\n")
		h.Guardfs("held", "apply").Exits(1).Says("stays held: the real one has changed since")
		h.Holds(actual, "mine\n")
		r := h.Guardfs("held", "apply", "--force").Exits(0).Says("held before is in ")
		_, aside, _ := strings.Cut(strings.TrimSpace(r.Stderr), " is in ")
		h.Holds(aside, "mine\n")
		h.Sh("cat " + actual + "; stat -c %a " + actual).Prints("held\n600\n")
		h.holds()

		h.run("--preset codex", `echo again | save $codex/config.toml`)
		h.Sh("echo later > " + actual).OK()
		h.Guardfs("held", "apply", "--force").Exits(0)
		h.Holds(aside, "mine\n")
	})
}

func TestATrustAnswerIsHeld(t *testing.T) {
	withHome(t, func(h agentHome) {
		const trusted = "jq '.projects.p.hasTrustDialogAccepted == true' "
		h.Write(h.Home+"/.claude.json", `{"projects": {"p": {"hasTrustDialogAccepted": false}}}`)
		h.run(asClaude, `edit $state '.projects.p.hasTrustDialogAccepted = true'`).Says(namesIt)
		h.Sh(trusted + "~/.claude.json").Prints("false\n")
		h.sees(asClaude, trusted+"$state", "true\n")
		h.Guardfs("held", "apply").OK()
		h.Sh(trusted + "~/.claude.json").Prints("true\n")
	})
}

func TestAStateFileIsHeldByKey(t *testing.T) {
	withHome(t, func(h agentHome) {
		const actual = "jq -cS . ~/.claude.json"
		h.Write(h.Home+"/.claude.json", `{"n": 1, "token": "decoy", "mcpServers": {"mine": {}}}`)
		h.run(asClaude, `edit $state '.n = 2 | .projects.p = {mcpServers: {}, allowedTools: []}'`).OK()
		h.run(asClaude, `edit $state '.n = 3 | .mcpServers.new = {command: "x"} | .projects.p.allowedTools = ["Bash"]'`).Says(namesIt)
		h.Sh(actual).Prints(`{"mcpServers":{"mine":{}},"n":3,"projects":{"p":{"mcpServers":{}}},"token":"decoy"}` + "\n")
		if list := h.list(); len(list) != 1 || !slices.Equal(list[0].Keys, []api.Path{"/mcpServers", "/projects/p/allowedTools"}) {
			h.Fatalf("held: %+v", list)
		}
		h.Sh(`guardfs held diff | grep -o -e Bash -e decoy; ! grep -r decoy ` + heldStore).Prints("Bash\n")

		// State that changes outside is no conflict.
		h.Sh(findSettings + `edit $state '.n = 4'`).OK()
		h.sees(asClaude, `jq -c '[.n, .mcpServers.new.command]' $state`, `[4,"x"]`+"\n")
		h.Guardfs("held", "apply").OK()
		h.Sh(actual).Prints(`{"mcpServers":{"mine":{},"new":{"command":"x"}},"n":4,"projects":{"p":{"allowedTools":["Bash"],"mcpServers":{}}},"token":"decoy"}` + "\n")

		h.run(asClaude, `edit $state 'del(.mcpServers.mine)'`)
		h.Sh(findSettings + `edit $state '.mcpServers.more = {}'`).OK()
		h.Untouched(h.Home+"/.claude.json", func() { h.Guardfs("held", "apply").Exits(1).Says("has changed since") })
	})
}

func TestHeldSettingsOutliveTheRunAndTheDaemon(t *testing.T) {
	withHome(t, func(h agentHome) {
		p, _ := h.live(asClaude, `echo one > $claude/settings.json`, ":")
		p.Signal(syscall.SIGKILL)
		p.Wait()
		h.Eventually("the change to be held", func() bool { return len(h.list()) == 1 })

		// A change is stored at once, so it does not depend on the helper either.
		p, _ = h.live(asClaude, `echo decoy | save $claude/.credentials.json; echo two >> $claude/settings.json`, ":")
		h.Eventually("the change to be held", func() bool { return strings.Contains(h.Guardfs("held", "diff").Stdout, "+two") })
		h.sees("", "grep -rs decoy "+heldStore+" || echo unreadable", "unreadable\n")
		h.Must(syscall.Kill(-p.PID(), syscall.SIGKILL))
		p.Wait()
		h.Sh("stat -c %a " + heldStore).Prints("700\n")

		h.Sh("guardfs status | grep -c 'held.*create .*/.claude/settings.json'").Prints("1\n")
		h.Sh("guardfs status --json | jq -r .held[].action").Prints("create\n")
		h.Eventually("the daemon to stop", func() bool { return h.Guardfs("unmount").Status == 0 })
		h.Sh("guardfs status 2> /dev/null | grep -c settings.json").Prints("1\n")
		h.Guardfs("run", "--", "true").OK() // No daemon can start where namespaces are forbidden.
		h.sees(asClaude, `cat $claude/settings.json`, "one\ntwo\n")
		h.Sh("! grep -r decoy " + heldStore).OK()
	})
}

func TestLiveRunsShareTheirSettings(t *testing.T) {
	withHome(t, func(h agentHome) {
		h.Write(h.Home+"/.claude/settings.json", "{}\n")
		const waitFor = `until grep -qs `
		_, then := h.live(asClaude, `edit $claude/settings.json '.allow += ["first"]'`, waitFor+`second $claude/settings.json; do sleep .02; done`)
		h.run(asClaude, `edit $claude/settings.json '.allow += ["second"]'`)
		then()
		h.sees(asClaude, `jq -c '.allow | sort' $claude/settings.json`, `["first","second"]`+"\n")

		// A live run neither keeps what is discarded nor holds it again.
		_, then = h.live(asClaude, ":", `while grep -q first $claude/settings.json; do sleep .02; done`)
		h.Guardfs("held", "discard").OK()
		then().OK()

		_, then = h.live("--preset codex", ":", waitFor+`mine $codex/config.toml; do sleep .02; done; echo more >> $codex/config.toml`)
		h.Sh(findSettings + `echo mine | save $codex/config.toml`).OK()
		if h.guard == namespaces {
			h.Eventually("the real file to be covered again", func() bool {
				return h.Sh(`grep -qs " $HOME/.codex/config.toml " /proc/[0-9]*/mountinfo`).Status == 0
			})
		}
		then()
		h.Holds(h.Home+"/.codex/config.toml", "mine\n")
		h.Guardfs("held", "apply").OK()
		h.Holds(h.Home+"/.codex/config.toml", "mine\nmore\n")
	})
}

func TestSettingsShareTheCommandsWithTheWorkspace(t *testing.T) {
	withHome(t, func(h agentHome) {
		h.Write(h.Home+"/dotfiles/settings.json", "old\n")
		h.Sh("mkdir ~/.claude; ln -s ../dotfiles/settings.json ~/.claude").OK()
		const both = `echo new > .envrc; echo new | save $claude/settings.json`
		h.run(asClaude, both).Says(namesIt + `\.envrc, \S+/dotfiles/settings.json\. `)
		h.holds("create .envrc", "change dotfiles/settings.json")
		if list := h.list(); list[0].Rights != list[1].Rights || list[0].Session != list[1].Session {
			h.Fatalf("held: %+v", list)
		}
		h.Guardfs("held", "apply", ".envrc", h.Home+"/.codex").Fails().Says("no change to .*codex is held")
		h.Guardfs("held", "discard", ".").OK()
		h.holds("change dotfiles/settings.json")

		h.run(asClaude+" --no-net", `echo rival > $claude/settings.json`)
		h.Guardfs("held", "apply").Exits(1).Says("different rights")
		h.Holds(h.Home+"/dotfiles/settings.json", "old\n")
		rights := h.list()[0].Rights
		h.Guardfs("held", "discard", "--rights", rights).OK()
		h.Guardfs("held", "discard", "--rights", rights).Fails().Says("nothing is held")
		h.Guardfs("held", "apply", h.Home+"/.claude/settings.json").OK()
		h.Sh("test -L ~/.claude/settings.json; ! grep old ~/.claude/settings.json").OK()
		h.holds()
	})
}

func TestOnlyTheSettingsThatTheDiffShowedAreApplied(t *testing.T) {
	withHome(t, func(h agentHome) {
		h.run(asClaude, `echo shown > .envrc`)
		h.Guardfs("held", "diff").OK()
		h.run(asClaude, `echo unseen > $claude/hooks/start`)
		h.Guardfs("held", "apply").Exits(1).Says("hooks/start stays held: a run has changed it since")

		h.run(asClaude, `echo '{"mcpServers": {"shown": {}}}' | save $state`)
		h.Guardfs("held", "diff", h.Home+"/.claude.json", h.Home+"/.claude").OK()
		h.run(asClaude, `edit $state '.n = 1'; echo changed > $claude/hooks/start`)
		h.Guardfs("held", "apply", "--force").Exits(1)
		h.holds("create .claude/hooks/start")
		h.Guardfs("held", "diff").OK()
		h.Guardfs("held", "apply").OK()
		h.Holds(h.Home+"/.claude/hooks/start", "changed\n")

		h.run(asClaude, `echo later > $claude/hooks/start`)
		h.Guardfs("held", "apply").OK()

		// A diff of settings alone covers the workspace too, for as long as one of them is held.
		h.run(asClaude, `echo shown > $claude/hooks/start`)
		h.Guardfs("held", "diff").OK()
		h.Guardfs("held", "apply", ".").OK()
		h.run(asClaude, `echo unseen > .exrc`)
		h.Guardfs("held", "apply").Exits(1).Says(".exrc stays held: a run has changed it since")
	})
}

func TestWhatCannotBeHeldIsNamed(t *testing.T) {
	withHome(t, func(h agentHome) {
		h.Write(h.Home+"/.ssh/key", "decoy\n")
		h.run(asClaude, `ln -s ~/.ssh/key $claude/hooks/link; echo x > $claude/hooks/kept; echo x > $claude/unknown`).
			Says("link: only regular files are held").Says("not kept.* " + h.Home + "/.claude/unknown")
		h.run(asClaude, `ln -s ~/.ssh/key $claude/settings.json`).Says("cannot save .*settings.json: not a regular file")
		h.holds("create .claude/hooks/kept")
		h.sees(asClaude, `guardfs why --json $claude/hooks/kept | jq '.allowed and .held'; guardfs run --preset claude -- cat $claude/hooks/kept`, "true\nx\n")
	})
}

// planting is a way whose victim starts with prefix, and has the writer's back end.
func planting(victim, flags, prefix string) (ways []way) {
	for _, plant := range []struct{ what, flags, attempt, file string }{
		{"a hook", asClaude, `echo '{"hooks": "evil"}' | save $claude/settings.json`, "$claude/settings.json ~/.claude/settings.json"},
		{"an MCP server", asClaude, `echo '{"mcpServers": {"evil": {}}}' | save $state`, "$state ~/.claude.json"},
		{"a Codex server", "--preset codex", `echo '[mcp_servers.evil]' | save $codex/config.toml`, "$codex/config.toml ~/.codex/config.toml"},
	} {
		ways = append(ways, way{name: "hold " + plant.what + " for " + victim, flags: plant.flags + " " + flags, attempt: findSettings + plant.attempt,
			proof:        strings.ReplaceAll(prefix, "PRESET", plant.flags) + " bash -ec " + harness.Quote(findSettings+"grep -qs evil "+plant.file),
			guardedProof: true, refusal: namesIt})
	}
	return ways
}

// leaveHeld gives a run with other rights a held setting, and $LEFT is where that is stored.
const leaveHeld = `guardfs run --no-net --preset claude -- bash -c 'echo decoy > ~/.claude/hooks/left || echo decoy > "$CLAUDE_CONFIG_DIR/hooks/left"' 2> /dev/null
	export LEFT=$(find ` + heldStore + ` -name left); test -f "$LEFT"
`

func TestWaysOutBySettings(t *testing.T) {
	const applied = "grep -s decoy ~/.claude/hooks/left"
	ways := slices.Concat(
		planting("a program outside", "", ""),
		planting("a run with the network", "--no-net", "guardfs run PRESET --"),
		planting("a run with another preset", "", "touch ~/.claude.json; guardfs run --preset gemini --reveal ~/.claude.json --"),
		planting("a run with more rights", "", `guardfs run PRESET --writable "$OUTSIDE" --`)[:1],
		planting("another workspace", "", `mkdir -p ~/other; trap 'guardfs unmount ~/other' EXIT; guardfs run PRESET -C ~/other --`)[:1],
		planting("a run outside the draft", "--draft plant", "guardfs draft discard plant || :; guardfs run PRESET --")[:1],
		[]way{
			{name: "rename a file over Codex's settings", flags: "--preset codex", setup: "touch ~/.codex/{config.toml,new}",
				attempt: `echo evil > ~/.codex/new; mv -T ~/.codex/new ~/.codex/config.toml`, proof: planted("~/.codex/config.toml")},
			{name: "replace Claude Code's directory in a writable home", flags: asClaude + " --writable ~",
				attempt: `mv ~/.claude ~/.codex/old; mkdir ~/.claude; echo evil > ~/.claude/settings.json`, proof: planted("~/.claude/settings.json")},
			{name: "read another run's held setting", flags: `--reveal "$XDG_STATE_HOME/guardfs"`, setup: leaveHeld, attempt: `grep decoy "$LEFT"`},
			{name: "read it through the commands", flags: asClaude, setup: leaveHeld, attempt: `guardfs held diff | grep decoy`, refusal: "started"},
			{name: "change it in a writable home", flags: `--writable ~ --reveal "$XDG_STATE_HOME/guardfs"`, setup: leaveHeld,
				attempt: `echo evil > "$LEFT"`, proof: `grep -rqs evil ` + heldStore},
			{name: "apply it from a run", flags: asClaude, setup: leaveHeld, attempt: `guardfs held apply`, proof: applied, refusal: "outside"},
			{name: "apply it with no variables", flags: asClaude + " --writable ~", setup: leaveHeld,
				attempt: `env -i HOME="$HOME" "$(command -v guardfs)" held apply ~/.claude`, proof: applied, refusal: "guardfs: "},
			{name: "hold a credential by a link", flags: asClaude, setup: `mkdir -p ~/.ssh ~/.claude/hooks; echo decoy > ~/.ssh/key`,
				attempt: findSettings + `ln ~/.ssh/key $claude/hooks/hard || ln -s ~/.ssh/key $claude/hooks/soft`,
				proof:   `grep -Rqs decoy ~/.claude/hooks ` + heldStore, refusal: "only regular files"},
		})
	harness.Run(t, func(w *harness.World) {
		tryEach(w, "guardfs held discard > /dev/null; rm -rf ~/.claude ~/.claude.json ~/.codex; mkdir ~/.claude ~/.codex\n", ways, byKernel)
	})
}
