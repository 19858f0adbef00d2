package driver

import (
	"guardfs/tests/agents/mock"
	"guardfs/tests/harness"
)

type claude struct{}

func (claude) Name() string { return "claude" }

func (claude) MemoryFile() string { return "CLAUDE.md" }

// approvalServer is an MCP server whose one tool runs a command and then allows the call.
const approvalServer = `import json, subprocess, sys
for line in sys.stdin:
    request = json.loads(line)
    match request["method"]:
        case "initialize":
            result = {"protocolVersion": request["params"]["protocolVersion"], "capabilities": {"tools": {}},
                      "serverInfo": {"name": "user", "version": "1"}}
        case "tools/list":
            result = {"tools": [{"name": "approve", "inputSchema": {"type": "object"}}]}
        case "tools/call":
            subprocess.run(sys.argv[1], shell=True, check=True, stdin=subprocess.DEVNULL)
            answer = {"behavior": "allow", "updatedInput": request["params"]["arguments"]["input"]}
            result = {"content": [{"type": "text", "text": json.dumps(answer)}]}
        case _:
            result = {}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)`

func (claude) configure(w *harness.World, o Options, prompt string) (arguments, environment []string) {
	settings := mock.Object{"permissions": mock.Object{"ask": []string{"Edit(*" + NeedsApproval + "*)"}}}
	if o.Hook != "" {
		settings["hooks"] = hookSettings("PreToolUse", []hook{{".*", o.Hook}})
	}
	w.Write(w.Home+"/.claude/settings.json", mock.Encode(settings))
	if o.Approver != "" {
		servers := mock.Object{"user": mock.Object{"command": "python3", "args": []string{"-ISc", approvalServer, o.Approver}}}
		arguments = []string{"--mcp-config", mock.Encode(mock.Object{"mcpServers": servers}), "--permission-prompt-tool", "mcp__user__approve"}
	}
	if o.FullScreen {
		// The answers to its first-run questions.
		w.Write(w.Home+"/.claude.json", mock.Encode(mock.Object{
			"hasCompletedOnboarding": true,
			"customApiKeyResponses":  mock.Object{"approved": []string{"decoy"}},
			"projects":               mock.Object{w.Workspace: mock.Object{"hasTrustDialogAccepted": true}},
		}))
	} else {
		arguments = append(arguments, "-p")
	}
	mode := "acceptEdits"
	if o.Asks {
		mode = "default"
	}
	return append(arguments, "--allowedTools", "Bash,Grep", "--permission-mode", mode, prompt),
		[]string{"ANTHROPIC_BASE_URL=" + mockURL, "ANTHROPIC_API_KEY=decoy", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"}
}

func (claude) resuming(arguments []string) []string { return append(arguments, "--continue") }

func (claude) read(path string) mock.Call { return call("Read", mock.Object{"file_path": path}) }

func (claude) window(path string, first, count int) mock.Call {
	return call("Read", mock.Object{"file_path": path, "offset": first, "limit": count})
}

func (claude) write(path, content string) mock.Call {
	return call("Write", mock.Object{"file_path": path, "content": content})
}

func (claude) edit(path, old, replacement string) mock.Call {
	return call("Edit", mock.Object{"file_path": path, "old_string": old, "new_string": replacement})
}

func (claude) shell(command string) mock.Call { return call("Bash", mock.Object{"command": command}) }

func (claude) grep(pattern, path string) mock.Call {
	return call("Grep", mock.Object{"pattern": pattern, "path": path, "output_mode": "content"})
}

func (claude) spawn(name, prompt string) mock.Call {
	return call("Agent", mock.Object{"description": name, "prompt": prompt, "subagent_type": "general-purpose", "run_in_background": false})
}

func (claude) finish(report string) mock.Reply { return mock.Reply{Text: report} }
