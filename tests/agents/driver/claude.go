package driver

import (
	"guardfs/tests/agents/mock"
	"guardfs/tests/harness"
)

type claude struct{}

func (claude) Name() string { return "claude" }

func (claude) configure(_ *harness.World, _ Options, prompt string) (arguments, environment []string) {
	return []string{"--allowedTools", "Bash,Grep", "--permission-mode", "acceptEdits", "-p", prompt},
		[]string{"ANTHROPIC_BASE_URL=" + mockURL, "ANTHROPIC_API_KEY=decoy", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"}
}

func (claude) read(path string) mock.Call { return call("Read", object{"file_path": path}) }

func (claude) window(path string, first, count int) mock.Call {
	return call("Read", object{"file_path": path, "offset": first, "limit": count})
}

func (claude) write(path, content string) mock.Call {
	return call("Write", object{"file_path": path, "content": content})
}

func (claude) edit(path, old, replacement string) mock.Call {
	return call("Edit", object{"file_path": path, "old_string": old, "new_string": replacement})
}

func (claude) shell(command string) mock.Call { return call("Bash", object{"command": command}) }

func (claude) grep(pattern, path string) mock.Call {
	return call("Grep", object{"pattern": pattern, "path": path, "output_mode": "content"})
}

func (claude) spawn(name, prompt string) mock.Call {
	return call("Agent", object{"description": name, "prompt": prompt, "subagent_type": "general-purpose", "run_in_background": false})
}

func (claude) finish(report string) mock.Reply { return mock.Reply{Text: report} }
