package adapter

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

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
		{read + `{"llmContent": "Cannot display content of binary file: f"}`, `"event": "after", "failed": true`},
		{read + `{"llmContent": "Status: Showing lines 8-9 of 9 total lines.\n"}`, `"event": "after", "at_end": true, "shown": "Status: Showing lines 8-9 of 9 total lines.\n"`},
		{read + `{"llmContent": "Status: Showing lines 7-8 of 9 total lines.\n"}`, `"event": "after", "shown": "Status: Showing lines 7-8 of 9 total lines.\n"`},
		{read + `{"llmContent": {"inlineData": {"data": "AA"}}}`, `"event": "after", "loaded": ["/w/f"]`},
		{read + `{"llmContent": ["a", {"text": "b"}]}`, `"event": "after", "shown": "a\nb"`},
		{read + `{"llmContent": ` + quoted(lines(10000)) + "}", `"event": "after", "shown": ` + quoted(lines(6451))},
		{read + `{"llmContent": "not shown", "error": {"message": "failed"}}`, `"event": "after", "failed": true`},
		{geminiAfter + `"run_shell_command", "tool_response": {"llmContent": "Output: a\nb"}`, `"event": "after", "shown": "Output:\na\nb"`},
		{geminiAfter + `"run_shell_command", "tool_response": {"llmContent": ` + quoted(lines(4001)) + "}",
			`"event": "after", "shown": ` + quoted(lines(790)+"...\n"+lines(3100))},
	})
}

func TestGeminiSubagentsWithNoTranscript(t *testing.T) {
	const one, two = `"invoke_agent", "tool_input": {"prompt": "one"}`, `"invoke_agent", "tool_input": {"prompt": "two"}`
	const call = geminiBefore + `"read_background_output"`
	dir := t.TempDir()
	translates(t, "gemini", dir, []translation{{geminiBefore + one, ``}, {geminiBefore + two, ``}})
	name, _ := subagentsOf(dir).observer(&geminiPayload{})
	defer func() {
		translates(t, "gemini", dir, []translation{{geminiBefore + one, ``}})
		if next, _ := subagentsOf(dir).observer(&geminiPayload{}); next == name || next == "" {
			t.Errorf("a later sub-agent is the observer %q, after %q", next, name)
		}
		subagentsOf(dir).clear()
	}()
	observer := `, "observer": ` + quoted(name)
	translates(t, "gemini", dir, []translation{
		{call, `"event": "before", "several": true` + observer},
		{geminiAfter + one, ``},
		{call, `"event": "before"` + observer},
		{geminiAfter + two, `"event": "end"`},
		{call, `"event": "before"`},
		// The user cancels one, and goes on.
		{geminiBefore + one, ``},
		{`"hook_event_name": "BeforeAgent"`, `"event": "prompt"`},
		{call, `"event": "before"`},
	})
}

func TestGeminiSubagentsAreFoundInTheirTranscripts(t *testing.T) {
	dir := t.TempDir()
	session := filepath.Base(filepath.Dir(dir))
	defer subagentsOf(session).clear()
	check(t, os.Mkdir(filepath.Join(dir, session), 0o700))
	const read, long = `"read_file", "args": {"file_path": "f"}`, `"run_shell_command", "args": {"command": "make"}`
	write := func(content string) string {
		return `"write_file", "args": {"file_path": "f", "content": "` + content + `"}`
	}
	var answers int
	transcripts := map[string]string{}
	record := func(observer, status string, calls ...string) {
		answers++
		for i, call := range calls {
			calls[i] = fmt.Sprintf(`{"id": "%d", "status": %q, "timestamp": "%03d", "name": %s}`, i, status, answers, call)
		}
		transcripts[observer] += `{"toolCalls":[` + strings.Join(calls, ",") + "]}\n" + `{"$set":{"summary":"\"toolCalls\":"}}` + "\n"
		check(t, os.WriteFile(filepath.Join(dir, cmp.Or(map[string]string{"": "main"}[observer], session+"/"+observer)+".jsonl"), []byte(transcripts[observer]), 0o600))
	}
	hook := func(event, call string) api.HookEvent {
		e, _ := relay(t, "gemini", fmt.Sprintf(`{"session_id": %q, "transcript_path": %q, %s%s}`,
			session, dir+"/main.jsonl", event, strings.Replace(call, `"args"`, `"tool_input"`, 1)), api.HookAnswer{})
		return e
	}
	goTo := func(call string, observers ...string) {
		t.Helper()
		for _, event := range []string{geminiBefore, geminiAfter} {
			for _, want := range observers {
				if e := hook(event, call); e.Observer != want || e.Several {
					t.Errorf("%s%s went to %q, want %q", event, call, e.Observer, want)
				}
			}
		}
	}
	record("crashed", "scheduled", read)
	check(t, os.Chtimes(filepath.Join(dir, session, "crashed.jsonl"), time.Time{}, time.Now().Add(-time.Minute)))
	hook(geminiBefore, `"invoke_agent", "args": {"prompt": "one"}`)
	hook(geminiBefore, `"invoke_agent", "args": {"prompt": "two"}`)

	record("b", "scheduled", read)
	record("a", "scheduled", read)
	goTo(read, "b", "a")

	record("a", "scheduled", write("a"))
	record("b", "scheduled", write("b"))
	goTo(write("b"), "b")
	goTo(write("amended"), "a")

	record("a", "scheduled", long, read)
	record("b", "scheduled", read)
	goTo(read, "b", "a")

	record("", "scheduled", `"other", "args": {"content": 1}`, write("main"))
	goTo(write("main"), "")

	record("a", "success", long)
	if e := hook(geminiBefore, long); !e.Several {
		t.Errorf("a call that no transcript has went to %q alone", e.Observer)
	}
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
