package adapter

import (
	"strings"
	"testing"

	"guardfs/internal/api"
)

const geminiBefore, geminiAfter = `"hook_event_name": "BeforeTool", "tool_name": `, `"hook_event_name": "AfterTool", "tool_name": `

func TestGemini(t *testing.T) {
	const read = geminiAfter + `"read_file", "tool_input": {"file_path": "f"}, "tool_response": `
	const found = "a\n\n--- Newly Discovered Project Context ---\n--- Context from: /w/d/GEMINI.md ---\nx\n--- End of Context from: /w/d/GEMINI.md ---\n"
	const prompt = "see @whole @cut @absent\n--- Content from referenced files ---\nContent from @whole:\nabc\n" +
		"\nContent from @cut:\n[WARNING: This file was truncated.]\nabc\n--- End of content ---"
	lines := func(n int) string { return strings.Repeat("123456789\n", n) }
	translates(t, "gemini", workspace(t, map[string]int{".git/HEAD": 1, "GEMINI.md": 1, "d/GEMINI.md": 1, "whole": 4, "cut": 4}), []translation{
		{`"hook_event_name": "SessionStart"`, `"event": "start", "loaded": ["/w/GEMINI.md"]`},
		{`"hook_event_name": "BeforeAgent", "prompt": ` + quoted(prompt), `"event": "prompt", "loaded": ["/w/whole"]`},
		{geminiBefore + `"read_file", "tool_input": {"file_path": "f", "start_line": 2}`, files("read", "/w/f")},
		{geminiBefore + `"write_file", "tool_input": {"file_path": "f"}`, files("write", "/w/f")},
		{geminiBefore + `"replace", "tool_input": {"file_path": "f", "old_string": "x"}`, files("edit", "/w/f")},
		{geminiBefore + `"replace", "tool_input": {"file_path": "f", "old_string": ""}`, files("write", "/w/f")},
		{geminiBefore + `"run_shell_command", "tool_input": {"command": "ls"}`, `"event": "before", "command": "ls"`},
		{read + `{"llmContent": ` + quoted(found) + "}", `"event": "after", "loaded": ["/w/d/GEMINI.md"], "shown": ` + quoted(found)},
		{read + `{"llmContent": {"inlineData": {"data": "AA"}}}`, `"event": "after", "loaded": ["/w/f"]`},
		{read + `{"llmContent": ["a", {"text": "b"}]}`, `"event": "after", "shown": "a\nb"`},
		{read + `{"llmContent": ` + quoted(lines(10000)) + "}", `"event": "after", "shown": ` + quoted(lines(6451))},
		{read + `{"llmContent": "not shown", "error": {"message": "failed"}}`, `"event": "after", "failed": true`},
		{geminiAfter + `"run_shell_command", "tool_response": {"llmContent": "Output: a\nb"}`, `"event": "after", "shown": "Output:\na\nb"`},
		{geminiAfter + `"run_shell_command", "tool_response": {"llmContent": ` + quoted(lines(4001)) + "}",
			`"event": "after", "shown": ` + quoted(lines(790)+"...\n"+lines(3100))},
	})
}

func TestGeminiSubagents(t *testing.T) {
	const one, two = `"invoke_agent", "tool_input": {"prompt": "one"}`, `"invoke_agent", "tool_input": {"prompt": "two"}`
	const call = geminiBefore + `"read_background_output"`
	dir := t.TempDir()
	translates(t, "gemini", dir, []translation{{geminiBefore + one, ``}, {geminiBefore + two, ``}})
	name, _ := subagentsOf(dir).observer()
	defer func() {
		translates(t, "gemini", dir, []translation{{geminiBefore + one, ``}})
		if next, _ := subagentsOf(dir).observer(); next == name || next == "" {
			t.Errorf("a later sub-agent is the observer %q, after %q", next, name)
		}
		subagentsOf(dir).clear()
	}()
	observer := `, "observer": ` + quoted(name)
	translates(t, "gemini", dir, []translation{
		{call, `"event": "before", "several": true` + observer},
		{geminiAfter + one, ``},
		{call, `"event": "before"` + observer},
		{geminiAfter + two, `"event": "end"` + observer},
		{call, `"event": "before"`},
		// The user cancels one, and goes on.
		{geminiBefore + one, ``},
		{`"hook_event_name": "BeforeAgent"`, `"event": "prompt"`},
		{call, `"event": "before"`},
	})
}

func TestGeminiCallsPair(t *testing.T) {
	id := func(fields string) string {
		e, _ := relay(t, "gemini", "{"+fields+"}", api.HookAnswer{})
		return e.Call
	}
	call := id(geminiBefore + `"write_file", "tool_input": {"file_path": "f", "content": "the model's"}`)
	if call == "" || call != id(geminiAfter+`"write_file", "tool_input": {"content": "amended", "file_path": "f"}`) {
		t.Error("a call's two events have no id in common")
	}
	if call == id(geminiBefore+`"write_file", "tool_input": {"file_path": "g"}`) || call == id(geminiBefore+`"read_file", "tool_input": {"file_path": "f"}`) {
		t.Error("two calls have one id")
	}
}
