package mcp

import (
	"strings"
	"testing"

	"guardfs/tests/harness"
)

// Reading through any of these holes would take far longer than the harness waits.
func TestHolesCostNothing(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		w.Write("log", lines(20_000, "line %d"))
		w.Write("small", "needle\nthread\n")
		w.Sh("truncate -s 1T hole log").OK()
		c := alone(w)
		for _, path := range []string{"hole", "log"} {
			c.cannot("read", args{"path": path, "offset": 30_000}, "FS_NOT_TEXT: "+path)
			c.cannot("read_image", args{"path": path}, "FS_TOO_LARGE")
			c.cannot("grep", args{"path": path, "pattern": "needle"}, "FS_NOT_TEXT: "+path+" .*NUL")
			c.cannot("grep", args{"path": path, "pattern": `needle\nthread`, "multiline": true}, "FS_NOT_TEXT: "+path)
			c.cannot("str_replace_editor", args{"command": "insert", "path": path, "insert_line": 0, "new_str": "a"}, "FS_TOO_LARGE")
		}
		c.cannot("read", args{"path": "hole"}, "FS_NOT_TEXT: hole")
		c.cannot("str_replace_editor", args{"command": "view", "path": "hole"}, "FS_NOT_TEXT: hole")
		c.gives("grep", args{"pattern": "needle"}, "small:1:needle")
		c.gives("grep", args{"pattern": `needle\nthread`, "multiline": true}, "small:1:needle", "small:2:thread")
		c.does("grep", args{"path": "log", "pattern": "^line 7$"}, `^log:7:line 7\n\[The search ended at .*NUL`)

		w.Write("text", strings.Repeat(strings.Repeat("hay ", 255)+"hay\n", 65<<10)+"needle\n")
		c.gives("grep", args{"path": "text", "pattern": "needle"}, "text:66561:needle")
		c.gives("grep", args{"path": "text", "pattern": "hay", "output": "files"}, "text")
		c.does("grep", args{"path": "text", "pattern": "hay", "limit": 1}, `^text:1:hay .*\[Only the first 1 `)
		c.gives("grep", args{"path": "text", "pattern": "thread"}, "No match.")

		// Nothing so far has observed a file.
		c.cannot("write", args{"path": "hole", "content": ""}, "FS_NOT_OBSERVED")
		c.cannot("write", args{"path": "log", "content": ""}, "FS_NOT_OBSERVED")
		c.cannot("edit", args{"path": "hole", "old_string": "a", "new_string": "b"}, "FS_(NOT_OBSERVED|TOO_LARGE)")
		c.does("read", args{"path": "log", "limit": 1}, `^     1\tline 1\n\[The file goes on`)
		c.cannot("edit", args{"path": "log", "old_string": "line 1\n", "new_string": "b"}, "FS_TOO_LARGE")
	})
}
