package sandbox

import (
	"net"
	"strings"
	"testing"

	"guardfs/tests/harness"
)

func TestHooksAreSuppliedForOneRun(t *testing.T) {
	type agent struct {
		// file prints the path of what the agent loads.
		file    string
		mounted bool
	}
	harness.Each(t, map[string]agent{
		"claude":   {`echo "$CLAUDE_CODE_PLUGIN_DIRS/hooks/hooks.json"`, false},
		"opencode": {`jq -r '.plugin[0][7:]' <<<"$OPENCODE_CONFIG_CONTENT"`, false},
		"codex":    {`echo /etc/codex/config.toml`, true},
		"gemini":   {`echo ~/.gemini/extensions/guardfs/hooks/hooks.json`, true},
	}, func(w *harness.World, a agent) {
		preset := "--preset " + strings.Split(w.Name(), "/")[1]
		loads := `f=$(` + a.file + `); grep -q 'guardfs.*hook' "$f"; `
		w.Guardfs("run", "--", "true").OK()
		for _, g := range guards()[1:] {
			if g == landlock && a.mounted {
				g.sh(w, g.prefix(preset)+"true").OK()
				continue
			}
			r := g.sh(w, g.prefix(preset)+"bash -ec "+harness.Quote(loads+`echo "$f"; chmod u+w "$f" || :; if echo >> "$f" || rm -f "$f"; then exit 1; fi`))
			w.Sh("! grep -s guardfs " + harness.Quote(strings.TrimSpace(r.Exits(0).Stdout))).OK()
		}
		w.Sh(namespaces.prefix(preset+" --gate off") + "bash -ec " + harness.Quote(loads)).Fails()
	})
}

// A stand-in for Claude Code runs the plugin's command itself.
func TestAHookKnowsTheFileUnderEachBackEnd(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "unread\n")
		w.Guardfs("run", "--", "true").OK()
		agent := python(`import json, os, subprocess
hook = json.load(open(os.environ["CLAUDE_CODE_PLUGIN_DIRS"] + "/hooks/hooks.json"))["hooks"]["PreToolUse"][0]["hooks"][0]
call = {"hook_event_name": "PreToolUse", "cwd": os.getcwd(), "tool_name": "Write", "tool_input": {"file_path": "f"}}
subprocess.run([hook["command"], *hook["args"]], input=json.dumps(call).encode())`)
		for _, g := range guards()[1:] {
			g.sh(w, g.prefix("--preset claude")+agent+" | grep deny.*FS_NOT_OBSERVED").OK()
		}
	})
}

func TestAHookNeverBlocksTheAgent(t *testing.T) {
	harness.RunAs(t, "root", func(w *harness.World) {
		silent, err := net.Listen("unix", w.Outside+"/silent")
		w.Must(err)
		defer silent.Close()
		const call = `echo '{"hook_event_name": "PreToolUse"}' | `
		for _, script := range []string{
			`echo nonsense | guardfs hook claude /s`, call + "guardfs hook other /s",
			call + `guardfs hook claude "$OUTSIDE/absent"`, call + `guardfs hook claude "$OUTSIDE/silent"`,
		} {
			w.Sh(strings.Replace(script, "guardfs", "timeout 25 guardfs", 1) + " /mount /workspace 2>&1").Prints("")
		}
	})
}

func TestCodexServerIsTheRunsOwn(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write(w.Home+"/.codex/app-server-daemon/daemon.pid", "outside\n")
		w.Sh(namespaces.prefix("--preset codex") + "bash -ec " + harness.Quote(`cd ~/.codex
			for dir in app-server-daemon app-server-control packages /tmp/codex-daemon-$UID; do
				test -z "$(ls -A $dir)"; echo inside > $dir/daemon.pid
			done`)).OK()
		w.Sh(`grep -rsh side --include=daemon.pid ~/.codex /tmp/codex-daemon-$UID || :`).Prints("outside\n")
	})
}

func TestANestedRunHasOnlyTheOuterHooks(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Guardfs("run", "--", "true").OK()
		for _, g := range guards()[1:] {
			inner := g.prefix("--preset claude") + "bash -ec "
			g.sh(w, g.prefix("")+inner+harness.Quote(`test -z "$CLAUDE_CODE_PLUGIN_DIRS"`)).OK()
			g.sh(w, g.prefix("--preset claude")+"bash -ec "+harness.Quote(`export OUTER=$CLAUDE_CODE_PLUGIN_DIRS; `+inner+
				harness.Quote(`test "$OUTER" = "$CLAUDE_CODE_PLUGIN_DIRS"; grep -q guardfs "$OUTER/hooks/hooks.json"`))).OK()
		}
	})
}

func TestAKilledRunsHooksAreSwept(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh(`guardfs run -- true
			guardfs run --preset claude -- bash -c 'echo "$CLAUDE_CODE_PLUGIN_DIRS"; exec sleep 20' >"$OUTSIDE/dir" 2>&1 &
			until test -s "$OUTSIDE/dir"; do sleep 0.05; done
			dir=$(dirname "$(cat "$OUTSIDE/dir")")
			guardfs run -- true; test -d "$dir" && echo kept
			kill -9 $!; wait $! 2>/dev/null || :
			guardfs run -- true; test -e "$dir" || echo swept`).Prints("kept\nswept\n")
	})
}

func TestHiddenCodexSettingsAreNotCopied(t *testing.T) {
	harness.RunAs(t, "root", func(w *harness.World) {
		w.Write(w.Home+"/settings", "token = 'decoy'\n")
		w.Guardfs("run", "--", "true").OK()
		const file, link = "cp ~/settings", "ln -s ~/settings"
		for _, c := range []struct{ place, policy, want string }{
			{file, "", "read\n"},
			{file, `hidden = ["/etc/codex"]`, ""},
			{file, `redacted = ["/etc/codex/config.toml"]`, ""},
			{link, `hidden = ["~/settings"]`, ""},
		} {
			w.Write(w.Home+"/.config/guardfs/policy.toml", "[sandbox]\n"+c.policy+"\n")
			look := `if grep -Rqs decoy /etc/codex "${GUARDFS_SOCKET%/*}"/{.,..}/guardfs-hooks-*; then echo read; fi`
			// The decoy /etc exists only in this mount namespace.
			w.Sh("unshare -m --propagation slave bash -ec " + harness.Quote(`mount -t tmpfs decoy /etc; mkdir /etc/codex
				`+c.place+` /etc/codex/config.toml
				guardfs run --preset codex -- bash -c `+harness.Quote(look)+` 2>"$OUTSIDE/said"`)).Prints(c.want)
		}
	})
}

func TestPresetScratchEndsWithTheRun(t *testing.T) {
	harness.RunAs(t, "root", func(w *harness.World) {
		w.Guardfs("run", "--", "true").OK()
		for flags, dir := range map[string]string{
			"--preset claude":                 "~/.claude/plugins/data/guardfs-inline",
			"--mode read-only --preset codex": "/tmp/codex-daemon-$UID",
		} {
			w.Sh("unshare -m --propagation slave bash -ec " + harness.Quote("mount -t tmpfs empty /tmp; "+
				namespaces.prefix(flags)+"touch "+dir+"/left; test ! -e "+dir+"/left")).OK()
		}
	})
}
