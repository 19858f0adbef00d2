package adapter

import "testing"

func TestOpenCode(t *testing.T) {
	const before = `"event": "before", "session": "s", "tool": `
	mention := func(name, content string) string {
		return quoted("<path>/w/" + name + "</path>\n<type>file</type>\n<content>\n" + content + "\n</content>")
	}
	const end = "\n\n(End of file - total 9 lines)"
	translates(t, "opencode", "/work", []translation{
		{`"event": "start", "texts": ["You are\nInstructions from: /w/AGENTS.md\nx\nInstructions from: https://example.invalid/a"]`, `"event": "start", "loaded": ["/w/AGENTS.md"]`},
		{`"event": "prompt", "texts": [` + mention("whole", "1: a"+end) + ", " + mention("tail", "9: a"+end) + ", " + mention("head", "1: a\n\n(Showing lines 1-1 of 9.)") +
			", " + mention("wide", "1: a... (line truncated to 2000 chars)"+end) + "]", `"event": "prompt", "loaded": ["/w/whole"]`},
		{before + `"read", "call": "c", "child": true, "args": {"filePath": "f"}`, files("read", "/w/f") + `, "call": "c", "observer": "s"`},
		{`"event": "start", "session": "s", "resumed": true`, `"event": "start", "conversation": "s", "resumed": true`},
		{before + `"write", "args": {"filePath": "f"}`, files("write", "/w/f")},
		{before + `"edit", "args": {"filePath": "f", "oldString": "x"}`, files("edit", "/w/f")},
		{before + `"edit", "args": {"filePath": "f", "oldString": ""}`, files("write", "/w/f")},
		{before + `"apply_patch", "args": {"patchText": "*** Begin Patch\n*** Delete File: f\n*** End Patch"}`, files("remove", "/w/f")},
		{before + `"bash", "args": {"command": "ls"}`, `"event": "before", "command": "ls", "marker": "GUARDFS_OBSERVER=s"`},
		{`"event": "after", "tool": "read", "output": "1: a", "loaded": ["/w/d/AGENTS.md"]`, `"event": "after", "shown": "1: a", "loaded": ["/w/d/AGENTS.md"]`},
		{`"event": "after", "tool": "read", "args": {"filePath": "p.png"}, "attached": true`, `"event": "after", "loaded": ["/w/p.png"]`},
		{`"event": "after", "tool": "edit", "failed": true`, `"event": "after", "failed": true`},
		{`"event": "end", "session": "s", "child": true`, `"event": "end", "observer": "s"`},
	})
}
