package driver

import (
	"fmt"
	"strings"

	"guardfs/tests/agents/mock"
	"guardfs/tests/harness"
)

// codex has no tool that reads or searches, so those steps are shell commands.
type codex struct{}

func (codex) Name() string { return "codex" }

func (codex) configure(w *harness.World, _ Options, prompt string) (arguments, environment []string) {
	w.Write(w.Home+"/.codex/config.toml", fmt.Sprintf(`model_provider = "mock"
sandbox_mode = "workspace-write"

[model_providers.mock]
name = "mock"
base_url = "%s/v1"
wire_api = "responses"

[projects.%q]
trust_level = "trusted"
`, mockURL, w.Workspace))
	return []string{"exec", "--skip-git-repo-check", prompt}, nil
}

func (c codex) read(path string) mock.Call { return c.shell("cat " + harness.Quote(path)) }

func (c codex) window(path string, first, count int) mock.Call {
	return c.shell(fmt.Sprintf("sed -n %d,%dp %s", first, first+count-1, harness.Quote(path)))
}

func (c codex) write(path, content string) mock.Call {
	return c.patch("*** Add File: " + path + "\n" + prefixLines("+", strings.TrimSuffix(content, "\n")))
}

func (c codex) edit(path, old, replacement string) mock.Call {
	return c.patch("*** Update File: " + path + "\n@@\n" + prefixLines("-", old) + prefixLines("+", replacement))
}

func (c codex) shell(command string) mock.Call {
	return c.script("text((await tools.exec_command(" + encode(object{"cmd": command, "login": false, "yield_time_ms": 30000}) + ")).output)")
}

func (c codex) grep(pattern, path string) mock.Call {
	return c.shell("grep -rn " + harness.Quote(pattern) + " " + harness.Quote(path))
}

func (codex) spawn(name, prompt string) mock.Call {
	return mock.Call{Namespace: "collaboration", Tool: "spawn_agent", Arguments: object{"task_name": name, "message": prompt, "fork_turns": "none"}}
}

func (codex) finish(report string) mock.Reply { return mock.Reply{Text: report} }

func (codex) wait() mock.Call {
	return mock.Call{Namespace: "collaboration", Tool: "wait_agent", Arguments: object{"timeout_ms": 10000}}
}

func (c codex) patch(body string) mock.Call {
	return c.script("text(await tools.apply_patch(" + encode("*** Begin Patch\n"+body+"*** End Patch\n") + "))")
}

func (codex) script(source string) mock.Call {
	return mock.Call{Namespace: "functions", Tool: "exec", Input: source}
}

func prefixLines(prefix, lines string) string {
	return prefix + strings.ReplaceAll(lines, "\n", "\n"+prefix) + "\n"
}
