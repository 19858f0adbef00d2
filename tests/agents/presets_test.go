package agents

import (
	"regexp"
	"syscall"
	"testing"

	"guardfs/tests/agents/driver"
	"guardfs/tests/agents/mock"
	"guardfs/tests/harness"
)

func TestPresets(t *testing.T) {
	type preset struct{ name, credential, state, setting string }
	all := map[string]preset{
		"claude":   {"claude", ".claude/.credentials.json", ".claude/projects/p", ".claude/settings.json"},
		"codex":    {"codex", ".codex/auth.json", ".codex/state.sqlite", ".codex/config.toml"},
		"gemini":   {"gemini", ".gemini/oauth_creds.json", ".gemini/tmp/p", ".gemini/settings.json"},
		"opencode": {"opencode", ".local/share/opencode/auth.json", ".local/share/opencode/db", ".config/opencode/opencode.json"},
	}
	harness.Each(t, all, func(w *harness.World, p preset) {
		// The first run, with no state yet, also tries to plant a setting.
		run(w, "cd; echo kept > "+p.state+"; echo decoy > "+p.credential+"; echo planted > "+p.setting+" || true", "--preset", p.name).Exits(0)
		w.Holds(w.Home+"/"+p.state, "kept\n")
		w.Holds(w.Home+"/"+p.credential, "decoy\n")
		for _, other := range all {
			w.Write(w.Home+"/"+other.credential, "decoy\n")
		}
		w.Sh("! grep -s planted ~/" + p.setting + " && guardfs held discard").OK()
		run(w, "cd; grep -rlsE 'decoy|planted' . || true", "--preset", p.name).Prints("./" + p.credential + "\n")
		w.Write(w.Home+"/"+p.setting, "mine\n")
		run(w, "cd; cat "+p.setting+"; echo planted > "+p.setting+" || true", "--preset", p.name).Exits(0)
		w.Holds(w.Home+"/"+p.setting, "mine\n")
	})
}

func TestOpenCodeCannotPlantAProgram(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		program := w.Home + "/.local/share/opencode/bin/rg"
		run(w, `mkdir -p "$HOME/.local/share/opencode/bin"; echo planted > `+program, "--preset", "opencode").OK()
		w.Lacks(program)
		w.Write(program, "mine\n")
		run(w, "echo planted > "+program, "--preset", "opencode").OK()
		w.Holds(program, "mine\n")
	})
}

func TestClaudeStateIsJudged(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write(w.Home+"/.claude.json", `{"n": 1, "mcpServers": {"mine": {}}}`)
		run(w, `cd; jq '.n = 2 | .mcpServers.planted = {} | .projects.p = {mcpServers: {planted: {}}, allowedTools: []}' .claude.json > .claude.json.tmp
			mv .claude.json.tmp .claude.json`, "--preset", "claude").Exits(0).Says("held: .*/.claude.json")
		w.Sh("jq -cS . ~/.claude.json").Prints(`{"mcpServers":{"mine":{}},"n":2,"projects":{"p":{"allowedTools":[]}}}` + "\n")
		w.Guardfs("held", "discard").OK()
		w.Untouched(w.Home+"/.claude.json", func() {
			run(w, `echo '// x' >> ~/.claude.json`, "--preset", "claude").Says("cannot save")
			run(w, `echo '{}' > ~/.claude.json`, "--preset", "claude", "--writable", w.Home).Fails()
		})
	})
}

func TestCodexHasATempDirectoryInEachMode(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Mkdir(w.Temp + "/ws")
		w.UseWorkspace(w.Temp + "/ws")
		run(w, `echo private > "$TMPDIR/f"; mktemp -p /tmp > /dev/null; cat "$TMPDIR/f"`, "--preset", "codex", "--mode", "read-only").Prints("private\n")
		w.Lacks(w.Temp + "/f")
		run(w, `echo kept > "$TMPDIR/f"`, "--preset", "codex").OK()
		w.Holds(w.Temp+"/f", "kept\n")

		// The private copy does not cover the workspace below it.
		refuses(w, []string{"--preset", "codex", "--mode", "read-only"}, "touch f")
	})
}

func TestAnAgentNestsItsOwnSandbox(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		run(w, `bwrap --unshare-user --ro-bind / / --dev /dev echo nested; python3 -c 'import os; os.openpty()'`, "--preset", "codex").Prints("nested\n")
	})
}

// Each agent gets as far as its first request, and fails only for want of a network.
func TestAgentsStart(t *testing.T) {
	type agent struct {
		command     []string
		says, state string
	}
	for name, a := range map[string]agent{
		"claude":   {[]string{"claude", "-p", "hi"}, "API Error", ".claude.json"},
		"codex":    {[]string{"codex", "exec", "--skip-git-repo-check", "hi"}, "Not logged in", ".codex/installation_id"},
		"gemini":   {[]string{"gemini", "--skip-trust", "-p", "hi"}, "fetch failed", ".gemini/projects.json"},
		"opencode": {[]string{"opencode", "run", "--print-logs", "hi"}, "providerID", ".local/share/opencode/opencode.db"},
	} {
		t.Run(name, func(t *testing.T) {
			harness.RunAs(t, "user", func(w *harness.World) {
				driver.Install(w)
				w.Setenv("ANTHROPIC_API_KEY", "decoy")
				w.Setenv("GEMINI_API_KEY", "decoy")
				w.Setenv("CLAUDE_CODE_MAX_RETRIES", "0")
				// Some would retry for minutes.
				p := w.Start(w.Command("bash", append([]string{"-c", `exec guardfs run --no-net -- "$@" 2>&1`, "-"}, a.command...)...))
				p.Await(a.says)
				_ = syscall.Kill(-p.PID(), syscall.SIGTERM) // It may have ended by itself.
				if r := p.Wait(); regexp.MustCompile(`EROFS|EACCES|EBUSY|Read-only|Permission denied|guardfs: `).MatchString(r.Stdout) {
					w.Errorf("the sandbox got in the way of %s", r)
				}
				w.Stat(w.Home + "/" + a.state)
			})
		})
	}
}

// Under Landlock a run works in the mount, so the calls name their file by a relative path.
func TestOpenCodeLoadsItsHooksUnderLandlock(t *testing.T) {
	harness.RunAs(t, "root", func(w *harness.World) {
		w.Setenv("XDG_CACHE_HOME", "")
		w.Write(w.Home+"/.config/guardfs/policy.toml", "[preset.opencode]\nreserved = [\"!$XDG_DATA_HOME/opencode/bin/\"]\n")
		st := &stage{w: w, agent: driver.OpenCode, guarded: true}
		st.open(driver.Options{Prefix: []string{"python3", "-c", withoutNamespaces}}, scenario{name: "f"})
		s := st.newScene(scenario{name: "f"})
		write := func(content string) driver.Step {
			return driver.Raw(mock.Call{Tool: "write", Arguments: mock.Object{"filePath": s.f, "content": content}})
		}
		s.do(s.sh("cat FILE"))
		s.sessionAdds()
		if shown := s.do(write(s.oldCopy)); !guardfsRefusal.MatchString(shown) || !s.showsFunction(shown) {
			w.Errorf("want a refusal with the neighbour's lines:\n%s", s.account())
		}
		w.Holds(s.f, s.original+s.function)
		s.do(write(s.oldCopy + s.function))
		w.Holds(s.f, s.oldCopy+s.function)
		st.main.End()
	})
}
