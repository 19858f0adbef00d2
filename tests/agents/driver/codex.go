package driver

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"guardfs/tests/agents/mock"
	"guardfs/tests/harness"
)

// codex has no tool that reads or searches, so those steps are shell commands.
type codex struct{}

func (codex) Name() string { return "codex" }

func (codex) MemoryFile() string { return "AGENTS.md" }

func (codex) configure(w *harness.World, o Options, prompt string) (arguments, environment []string) {
	mode := "workspace-write"
	if o.Asks {
		mode = "read-only"
	}
	w.Write(w.Home+"/.codex/config.toml", fmt.Sprintf(`model_provider = "mock"
sandbox_mode = %q

[sandbox_workspace_write]
writable_roots = [%q]
exclude_slash_tmp = true

[model_providers.mock]
name = "mock"
base_url = "%s/v1"
wire_api = "responses"

[projects.%q]
trust_level = "trusted"
`, mode, w.Workspace+"/.git", mockURL, w.Workspace))
	// Its commands run in a login shell, which would otherwise lose the world's PATH.
	w.Write(w.Home+"/.profile", w.Sh(`echo "export PATH=$PATH"`).Stdout)
	if hooks := o.userHooks("apply_patch"); len(hooks) > 0 {
		w.Write(w.Home+"/.codex/hooks.json", mock.Encode(mock.Object{"hooks": hookSettings("PreToolUse", hooks)}))
		trustCodexHooks(w)
	}
	switch {
	case o.FullScreen && o.Guarded:
		return []string{prompt}, nil
	case o.FullScreen:
		// Its background server would outlive the test.
		return []string{"--no-daemon", prompt}, nil
	}
	return []string{"exec", "--skip-git-repo-check", prompt}, nil
}

// trustCodexHooks records each hook's hash in the settings, as a user's review of it does.
func trustCodexHooks(w *harness.World) {
	cmd := w.Command("codex", "app-server")
	input, err := cmd.StdinPipe()
	w.Must(err)
	server, listener := w.StartOffline(cmd)
	w.Must(listener.Close())
	fmt.Fprintln(input, `{"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}}
{"method": "initialized"}
{"id": 2, "method": "hooks/list", "params": {}}`)
	server.Await(`"id":2`)
	w.Must(input.Close())
	path := w.Home + "/.codex/config.toml"
	for _, h := range regexp.MustCompile(`"key":(".*?").*?"currentHash":(".*?")`).FindAllStringSubmatch(server.Wait().Stdout, -1) {
		w.Write(path, fmt.Sprintf("%s\n[hooks.state.%s]\ntrusted_hash = %s\n", w.Read(path), h[1], h[2]))
	}
}

func (codex) resuming(arguments []string) []string {
	return slices.Insert(arguments, len(arguments)-1, "resume", "--last")
}

func (c codex) read(path string) mock.Call { return c.shell("cat " + harness.Quote(path)) }

func (c codex) window(path string, first, count int) mock.Call {
	return c.shell(fmt.Sprintf("sed -n %d,%dp %s", first, first+count-1, harness.Quote(path)))
}

func (c codex) write(path, content string) mock.Call {
	return c.patch("*** Add File: " + path + "\n" + prefixLines("+", strings.TrimSuffix(content, "\n")))
}

func (c codex) edit(path, old, replacement string) mock.Call {
	if old == "" {
		return c.write(path, replacement)
	}
	return c.patch("*** Update File: " + path + "\n@@\n" + prefixLines("-", old) + prefixLines("+", replacement))
}

func (c codex) shell(command string) mock.Call {
	return c.script("text((await tools.exec_command(" + mock.Encode(mock.Object{"cmd": command, "yield_time_ms": 30000}) + ")).output)")
}

func (c codex) grep(pattern, path string) mock.Call {
	return c.shell("grep -rn " + harness.Quote(pattern) + " " + harness.Quote(path))
}

func (codex) spawn(name, prompt string) mock.Call {
	return mock.Call{Namespace: "collaboration", Tool: "spawn_agent", Arguments: mock.Object{"task_name": name, "message": prompt, "fork_turns": "none"}}
}

func (codex) finish(report string) mock.Reply { return mock.Reply{Text: report} }

func (codex) wait() mock.Call {
	return mock.Call{Namespace: "collaboration", Tool: "wait_agent", Arguments: mock.Object{"timeout_ms": 10000}}
}

func (c codex) patch(body string) mock.Call {
	return c.script("text(await tools.apply_patch(" + mock.Encode("*** Begin Patch\n"+body+"*** End Patch\n") + "))")
}

func (codex) script(source string) mock.Call {
	return mock.Call{Namespace: "functions", Tool: "exec", Input: source}
}

func prefixLines(prefix, lines string) string {
	return prefix + strings.ReplaceAll(lines, "\n", "\n"+prefix) + "\n"
}
