package mcp

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"guardfs/tests/harness"
)

const initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}`

func toolCall(id int, tool, arguments string) string {
	return fmt.Sprintf(`{"method":"tools/call","params":{"name":%q,"arguments":%s},"jsonrpc":"2.0","id":%d}`, tool, arguments, id)
}

func (c *client) send(line string) {
	c.w.Helper()
	_, err := io.WriteString(c.input, line+"\n")
	c.w.Must(err)
}

func (c *client) answers(line string, parts ...string) {
	c.w.Helper()
	c.send(line)
	got := c.receive()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			c.w.Fatalf("%.200s: got %.500s, want %s", line, got, part)
		}
	}
}

func TestABadMessageDoesNotEndTheServer(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		c := launch(w, "guardfs", "mcp")
		c.answers(initialize, `"guardfs"`)
		c.answers("not json", `"id":null`, "-32700")
		c.answers(`[`+toolCall(1, "glob", "{}")+`]`, "no batch")
		c.answers(toolCall(2, "read", `"f"`), `"id":2`, "-32700")
		c.answers(toolCall(3, "read", `{"path":`+strings.Repeat("[", 1<<20)+`}`), `"id":3`, "nests")
		c.answers(toolCall(4, "write", `{"path":"f","content":"`+strings.Repeat("x", 64<<20)+`"}`), `"id":4`, "FS_TOO_LARGE")
		c.answers(toolCall(6, "write", `{"path":"f","content":"\ud800"}`), "FS_NOT_TEXT")
		w.Lacks("f")

		// A call is finished though the input ends right after it.
		c.send(toolCall(5, "write", `{"path":"f","content":"x"}`))
		w.Must(c.input.Close())
		if got := c.receive(); !strings.Contains(got, "Created f") {
			w.Fatal(got)
		}
		c.process.Wait().OK()
	})
}

func TestCancellingEndsASearch(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		w.Write(w.Outside+"/rg", "#!/bin/sh\nexec flock -F \"$TMPDIR/searching\" sleep 600\n")
		w.Sh(`chmod +x "$OUTSIDE/rg"`).OK()
		searching := func() bool { return w.Sh(`flock -n "$TMPDIR/searching" true`).Status != 0 }
		c := launch(w, "PATH="+w.Outside+":/usr/bin", harness.Binary(), "mcp")
		c.answers(initialize, `"guardfs"`)
		c.send(toolCall(1, "grep", `{"pattern":"x"}`))
		w.Eventually("the search to start", searching)
		c.answers(toolCall(2, "glob", `{"pattern":"*"}`), `"id":2`)
		c.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
		w.Eventually("the search to end", func() bool { return !searching() })
		c.answers(toolCall(3, "glob", `{"pattern":"*"}`), `"id":3`)
	})
}
