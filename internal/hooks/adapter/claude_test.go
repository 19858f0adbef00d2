package adapter

import (
	"strings"
	"testing"
)

func TestClaude(t *testing.T) {
	const pre, post = `"hook_event_name": "PreToolUse", "tool_name": `, `"hook_event_name": "PostToolUse", "tool_name": `
	const read = post + `"Read", "tool_input": {"file_path": "/w/f"}, "tool_response": `
	translates(t, "claude", workspace(t, map[string]int{"a.go": 5, "b c": 5, "part": 5, "big": 1 << 20, "dir/x": 1}), []translation{
		{`"hook_event_name": "SessionStart"`, `"event": "start"`},
		{`"hook_event_name": "InstructionsLoaded", "file_path": "/w/CLAUDE.md"`, `"event": "start", "loaded": ["/w/CLAUDE.md"]`},
		{`"hook_event_name": "UserPromptSubmit", "prompt": "@a.go, @\"b c\" @part#L1-2 @big @dir @absent me@part"`, `"event": "prompt", "loaded": ["/w/a.go", "/w/b c"]`},
		{`"hook_event_name": "UserPromptSubmit", "prompt": "<task-notification> @a.go"`, `"event": "prompt"`},
		{`"hook_event_name": "SubagentStop", "agent_id": "a1"`, `"event": "end", "observer": "a1"`},
		{`"hook_event_name": "SubagentStop"`, ``},
		{pre + `"Read", "tool_input": {"file_path": "dir/../f"}, "tool_use_id": "t", "agent_id": "a1"`, files("read", "/w/f") + `, "call": "t", "observer": "a1"`},
		{pre + `"Edit", "tool_input": {"file_path": "/w/f", "old_string": "x"}`, files("edit", "/w/f")},
		{pre + `"Edit", "tool_input": {"file_path": "/w/f", "old_string": ""}`, files("write", "/w/f")},
		{pre + `"MultiEdit", "tool_input": {"file_path": "/w/f", "edits": [{"old_string": "x"}]}`, files("edit", "/w/f")},
		{pre + `"Write", "tool_input": {"file_path": "/w/f", "content": "x"}`, files("write", "/w/f")},
		{pre + `"NotebookEdit", "tool_input": {"notebook_path": "/w/n.ipynb"}`, files("edit", "/w/n.ipynb")},
		{pre + `"Bash", "tool_input": {"command": "ls"}`, `"event": "before", "command": "ls"`},
		{read + `{"type": "text", "file": {"content": "a \"b\"\n"}}`, `"event": "after", "shown": "a \"b\"\n"`},
		{read + `{"file": {"content": "a\n", "startLine": 8, "numLines": 2, "totalLines": 9}}`, `"event": "after", "shown": "a\n", "at_end": true`},
		{read + `{"file": {"content": "a", "startLine": 8, "numLines": 1, "totalLines": 9}}`, `"event": "after", "shown": "a"`},
		{read + `{"type": "image", "file": {"base64": "AA"}}`, `"event": "after", "loaded": ["/w/f"]`},
		{read + `{"type": "notebook", "file": {"cells": []}}`, `"event": "after", "loaded": ["/w/f"]`},
		{read + `{"type": "notebook", "file": {"part": {"firstCell": 3}}}`, `"event": "after"`},
		{read + `"another shape"`, `"event": "after"`},
		{post + `"Edit", "tool_response": {"originalFile": "never shown"}`, `"event": "after"`},
		{post + `"Write", "tool_response": {"type": "update", "content": "x", "originalFile": "never shown"}`, `"event": "after"`},
		{post + `"Bash", "tool_response": {"stdout": "out", "stderr": "err"}`, `"event": "after", "shown": "out\nerr"`},
		{post + `"Bash", "tool_response": {"persistedOutputPath": "/p", "stdout": ` + quoted(strings.Repeat("ab\n", 10000)) + "}",
			`"event": "after", "shown": ` + quoted(strings.Repeat("ab\n", 666))},
		{post + `"TaskOutput", "tool_response": {"task": {"output": "late"}}`, `"event": "after", "shown": "late"`},
		{`"hook_event_name": "PostToolUseFailure", "tool_name": "Bash", "tool_input": {"command": "x"}, "error": "Exit code 1\nout"`, `"event": "after", "shown": "Exit code 1\nout"`},
		{`"hook_event_name": "PostToolUseFailure", "tool_name": "Write", "error": "ESTALE"`, `"event": "after", "shown": "ESTALE", "failed": true`},
	})
}
