package adapter

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestCodex(t *testing.T) {
	const pre, post = `"hook_event_name": "PreToolUse", "tool_name": `, `"hook_event_name": "PostToolUse", "tool_name": `
	const patch = "*** Begin Patch\n*** Add File: new\n+*** Delete File: text\n*** Update File: /w/f\n@@\n *** Add File: context\n-a\n+b\n" +
		"*** Update File: from\n*** Move to: dir/to\n@@\n*** Delete File: old\r\n*** End Patch"
	const add = "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: new\n+x\n*** End Patch\nEOF\n"
	shell := func(script string) string {
		return pre + `"Bash", "agent_id": "a1", "tool_input": {"command": ` + quoted(script) + "}"
	}
	ran := func(script string) string {
		return `, "observer": "a1", "marker": "CODEX_THREAD_ID=a1", "command": ` + quoted(script)
	}
	dir := workspace(t, map[string]int{
		".git/HEAD": 1, "AGENTS.md": 20 << 10, "a/AGENTS.md": 1, "a/AGENTS.override.md": 1, "a/b/AGENTS.md": 20 << 10, "other/AGENTS.md": 1,
	})
	translates(t, "codex", dir, []translation{
		{`"hook_event_name": "SessionStart", "source": "startup", "cwd": "/w/a/b"`, `"event": "start", "loaded": ["/w/AGENTS.md", "/w/a/AGENTS.override.md"]`},
		{`"hook_event_name": "SessionStart", "source": "resume"`, `"event": "start", "resumed": true`},
		{`"hook_event_name": "UserPromptSubmit", "prompt": "@AGENTS.md"`, `"event": "prompt"`},
		{`"hook_event_name": "SubagentStop", "agent_id": "a1"`, `"event": "end", "observer": "a1"`},
		{pre + `"apply_patch", "tool_input": {"command": ` + quoted(patch) + "}",
			files("write", "/w/new", "edit", "/w/f", "remove", "/w/from", "write", "/w/dir/to", "remove", "/w/old")},
		{pre + `"Bash", "session_id": "s", "tool_use_id": "t", "tool_input": {"command": "ls"}`, `"event": "before", "call": "t", "command": "ls", "marker": "CODEX_THREAD_ID=s"`},
		{`"hook_event_name": "PermissionRequest", "tool_name": "apply_patch", "tool_input": {"command": "*** Add File: new"}`,
			`"event": "ask", "files": [{"action": "write", "path": "/w/new"}]`},
		{shell(add), ``},
		{shell("cd a && " + add), ``},
		{shell(add + "make"), files("write", "/w/new") + ran(add+"make")},
		{shell("make; cd 'a b' && " + add), files("write", "/w/a b/new") + ran("make; cd 'a b' && "+add)},
		{shell("cat > notes <<EOF\n" + patch + "\nEOF"), `"event": "before"` + ran("cat > notes <<EOF\n"+patch+"\nEOF")},
		{post + `"Bash", "tool_response": "a \"b\"\n"`, `"event": "after", "shown": "a \"b\"\n"`},
		{post + `"apply_patch", "tool_response": "Exit code: 0\nOutput:\nSuccess."`, `"event": "after"`},
		{post + `"apply_patch", "tool_response": "Exit code: 1\nOutput:\nFailed"`, `"event": "after", "failed": true`},
		{pre + `"view_image", "tool_input": {"path": "p.png"}`, files("read", "/w/p.png")},
		{post + `"view_image", "tool_input": {"path": "p.png"}, "tool_response": [{"type": "input_image"}]`, `"event": "after", "loaded": ["/w/p.png"]`},
	})
}

func TestCodexCallsBelongToTheLatestScript(t *testing.T) {
	const script, limited = `{"type":"custom_tool_call","input":"text(1)"}` + "\n", `{"type":"custom_tool_call","input":"// @exec: {\"max_output_tokens\": 50}\n"}` + "\n"
	for transcript, want := range map[string]string{
		script + strings.Repeat("x", 1<<20): `, "batch": "1", "room": 40000`,
		script + limited:                    fmt.Sprintf(`, "batch": "%d", "room": 200`, len(script)+1),
		limited + script:                    fmt.Sprintf(`, "batch": "%d", "room": 40000`, len(limited)+1),
		"":                                  "",
	} {
		dir := t.TempDir()
		check(t, os.WriteFile(dir+"/t", []byte(transcript), 0o600))
		const post = `"hook_event_name": "PostToolUse", "tool_name": "Bash", "transcript_path": "/w/t", "tool_use_id": `
		translates(t, "codex", dir, []translation{
			{post + `"exec-1"`, `"event": "after", "call": "exec-1"` + want},
			{post + `"call_1"`, `"event": "after", "call": "call_1"`},
		})
	}
}
