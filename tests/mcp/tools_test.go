package mcp

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"guardfs/tests/harness"
)

const editor = "str_replace_editor"

func lines(n int, format string) string {
	var text strings.Builder
	for i := 1; i <= n; i++ {
		fmt.Fprintf(&text, format+"\n", i)
	}
	return text.String()
}

// One server serves all the steps: the client takes far longer to start than they do to run.
func TestEveryTool(t *testing.T) {
	harness.Each(t, placements, func(w *harness.World, start start) {
		w.Write(w.Dir+"/policy.toml", "[protect]\nhidden = [\".env\", \"vault/\"]\n")
		c := start(w, "--policy", w.Dir+"/policy.toml")
		for _, steps := range []func(*harness.World, *client){
			listing, reading, images, writing, editing, viewing, inserting, globbing, grepping, containing, holding, hiding, badArguments,
			sharingWithTheShell, recovering, notRecovering,
		} {
			steps(w, c)
		}
	})
}

func listing(w *harness.World, c *client) {
	var names []string
	for _, tool := range c.ask(args{"list": true}).Tools {
		names = append(names, tool.Name)
		if tool.Description == "" || strings.Contains(string(tool.InputSchema), `"null"`) {
			w.Fatalf("%s: %q %s", tool.Name, tool.Description, tool.InputSchema)
		}
	}
	if slices.Sort(names); strings.Join(names, " ") != "edit glob grep read read_image str_replace_editor write" {
		w.Fatal(names)
	}
}

func reading(w *harness.World, c *client) {
	w.Write("r/short", "one\r\n\nthree")
	c.gives("read", args{"path": "r/short"}, "     1\tone", "     2\t", "     3\tthree")
	c.gives("read", args{"path": w.Workspace + "/r/../r/short", "offset": 3}, "     3\tthree")
	c.does("read", args{"path": "r/short", "offset": 2, "limit": 1}, `^     2\t\n\[.*offset 3\.\]$`)
	w.Write("r/empty", "")
	c.gives("read", args{"path": "r/empty"}, "[The file is empty.]")

	w.Write("r/long", lines(3000, "%d"))
	c.does("read", args{"path": "r/long"}, `  2000\t2000\n\[.*offset 2001\.\]$`)
	c.does("read", args{"path": "r/long", "offset": 2001}, `^  2001\t2001\n.*  3000\t3000\n$`)
	w.Write("r/wide", "x"+strings.Repeat("é", 200_000)+"\n"+lines(1000, "%0999d"))
	if text := c.does("read", args{"path": "r/wide"}, `^     1\txé{999} \[line cut\]\n     2\t0+1\n.*offset \d+\.\]$`); len(text) > 68<<10 {
		w.Fatalf("read gave %d bytes", len(text))
	}

	c.cannot("read", args{"path": "r/none"}, "FS_NOT_FOUND")
	c.cannot("read", args{"path": "r"}, "FS_NOT_REGULAR_FILE")
	w.Sh("mkfifo r/pipe").OK()
	c.cannot("read", args{"path": "r/pipe"}, "FS_NOT_REGULAR_FILE")
	c.cannot("grep", args{"pattern": "x", "path": "r/pipe"}, "FS_NOT_REGULAR_FILE")

	// A read that showed nothing licenses nothing.
	w.Write("r/binary", "a\x00b")
	w.Write("r/unseen", "a\n")
	c.cannot("read", args{"path": "r/binary"}, "FS_NOT_TEXT")
	c.cannot("read", args{"path": "r/unseen", "offset": 2}, "FS_BAD_REQUEST: the file ends at line 1")
	c.cannot("read_image", args{"path": "r/unseen"}, "FS_BAD_REQUEST: r/unseen is not a PNG")
	c.cannot("write", args{"path": "r/binary", "content": ""}, "FS_NOT_OBSERVED")
	c.cannot("write", args{"path": "r/unseen", "content": ""}, "FS_NOT_OBSERVED")
}

func images(w *harness.World, c *client) {
	const png = "\x89PNG\r\n\x1a\n\x00\xff"
	w.Write("i/picture", png)
	if got := c.call("read_image", args{"path": "i/picture"}).Content[0]; got.MimeType != "image/png" || got.Data != base64.StdEncoding.EncodeToString([]byte(png)) {
		w.Fatalf("%+v", got)
	}
	c.does("write", args{"path": "i/picture", "content": ""}, "^Updated")
	w.Write("i/huge.png", png+strings.Repeat("\x00", 5<<20))
	c.cannot("read_image", args{"path": "i/huge.png"}, "FS_TOO_LARGE: .*Scale")
}

func writing(w *harness.World, c *client) {
	c.does("write", args{"path": "w/new/f", "content": "a\n\"b\\\"\n"}, `^Created w/new/f`)
	c.gives("write", args{"path": "w/new/f", "content": "a\nc\n"}, "Updated w/new/f.", "@@ -1,2 +1,2 @@", " a", `-"b\"`, "+c")
	w.Holds("w/new/f", "a\nc\n")
	large := lines(20_000, "line %d")
	if text := c.does("write", args{"path": "w/new/f", "content": large}, `The change is complete\.\]$`); len(text) > 9<<10 {
		w.Fatalf("write gave %d bytes", len(text))
	}
	w.Holds("w/new/f", large)

	w.Write("w/theirs", "theirs\n")
	w.Untouched("w/theirs", func() {
		c.cannot("write", args{"path": "w/theirs", "content": "mine\n"}, `FS_NOT_OBSERVED: w/theirs .*Read it first, then retry\.$`)
		c.cannot("edit", args{"path": "w/theirs", "old_string": "theirs", "new_string": "mine"}, "FS_NOT_OBSERVED")
	})
}

func editing(w *harness.World, c *client) {
	w.Write("e", "a\r\nb\r\na\r\n")
	c.does("read", args{"path": "e"}, "")
	c.cannot("edit", args{"path": "e", "old_string": "a", "new_string": "x"}, `FS_AMBIGUOUS_EDIT: .*\be\b.*set replace_all\.$`)
	c.cannot("edit", args{"path": "e", "old_string": "z", "new_string": "x"}, "FS_EDIT_NOT_FOUND")
	c.cannot("edit", args{"path": "e", "old_string": "", "new_string": "x"}, "FS_BAD_REQUEST")
	c.cannot("edit", args{"path": "e", "old_string": "b", "new_string": "b"}, "FS_BAD_REQUEST")
	c.does("edit", args{"path": "e", "old_string": "a\nb", "new_string": "a\nc"}, `\n-b\r\n\+c\r\n`)
	c.does("edit", args{"path": "e", "old_string": "a", "new_string": "x", "replace_all": true}, "^Updated e in 2 places")
	w.Holds("e", "x\r\nc\r\nx\r\n")
}

func viewing(w *harness.World, c *client) {
	c.does(editor, args{"command": "create", "path": "v/a/b/deep", "file_text": ""}, "^Created")
	c.does(editor, args{"command": "create", "path": "v/f", "file_text": "1\n2\n3\n"}, "^Created")
	c.cannot(editor, args{"command": "create", "path": "v/f", "file_text": ""}, "FS_BAD_REQUEST: v/f exists")
	c.gives(editor, args{"command": "view", "path": "v"}, "v/a/", "v/a/b/", "v/f")
	c.gives(editor, args{"command": "view", "path": "v/f", "view_range": []int{2, -1}}, "     2\t2", "     3\t3")
	c.does(editor, args{"command": "view", "path": "v/f", "view_range": []int{1, 2}}, `2\t2\n\[.*view_range \[3, -1\]`)
	c.cannot(editor, args{"command": "view", "path": "v/f", "view_range": []int{2, 1}}, "FS_BAD_REQUEST")
	c.does(editor, args{"command": "str_replace", "path": "v/f", "old_str": "2", "new_str": "two"}, `\+two`)
	c.does(editor, args{"command": "str_replace", "path": "v/f", "old_str": "3\n"}, `-3`)
	w.Holds("v/f", "1\ntwo\n")
}

func inserting(w *harness.World, c *client) {
	insert := func(line int, text string) args {
		return args{"command": "insert", "path": "n", "insert_line": line, "new_str": text}
	}
	w.Write("n", "a\r\nb")
	// Twice, because insert's own read must not count.
	c.cannot(editor, insert(0, "top"), "FS_NOT_OBSERVED")
	c.cannot(editor, insert(0, "top"), "FS_NOT_OBSERVED")
	c.does(editor, args{"command": "view", "path": "n"}, "")
	c.does(editor, insert(0, "top"), `\+top`)
	c.does(editor, insert(3, "x\ny\n"), `\+y`)
	c.cannot(editor, insert(6, "far"), "FS_BAD_REQUEST: the file ends at line 5")
	w.Holds("n", "top\r\na\r\nb\r\nx\r\ny")

	w.Write("n", "new\n")
	c.cannot(editor, insert(1, "end"), `FS_STALE_VERSION.*\+new`)
	c.does(editor, insert(1, "end"), "")
	w.Holds("n", "new\nend\n")
}

func globbing(w *harness.World, c *client) {
	for _, name := range []string{"a.go", "b.js", ".dot.go", "sub/c.go", "sub/.git/d.go", "odd\n\xe9.txt"} {
		w.Write("g/"+name, "text\n")
	}
	c.gives("glob", args{"pattern": "g/**/*.go"}, "g/.dot.go", "g/a.go", "g/sub/c.go")
	c.gives("glob", args{"pattern": "?.{go,js}", "path": "g"}, "g/a.go", "g/b.js")
	c.gives("glob", args{"pattern": "*/*.go", "path": "g"}, "g/sub/c.go")
	c.gives("glob", args{"pattern": "**/a.go", "path": "g"}, "g/a.go")
	c.gives("glob", args{"pattern": w.Workspace + "/g/sub/*"}, "g/sub/c.go")
	c.does("glob", args{"pattern": "g/**", "limit": 2}, `^g/.dot.go\ng/a.go\n\[Only the first 2`)
	c.gives("glob", args{"pattern": "g/*.none"}, "No file matches.")
	c.cannot("glob", args{"pattern": "g/{"}, "FS_BAD_REQUEST")
	c.cannot("glob", args{"pattern": strings.Repeat("{a,b}", 40)}, "FS_TOO_LARGE")
	c.cannot("glob", args{"pattern": "*", "path": "g/a.go"}, "FS_NOT_DIRECTORY")
	c.gives("glob", args{"pattern": "g/*.txt"}, `"g/odd\n\xe9.txt"`)
	c.gives("read", args{"path": `"g/odd\n\xe9.txt"`}, "     1\ttext")
	c.cannot("write", args{"path": "g/a.go", "content": ""}, "FS_NOT_OBSERVED")
}

func grepping(w *harness.World, c *client) {
	w.Write("s/a.go", "one\nNeedle(\nthree\n")
	w.Write("s/b.txt", "needle --files\n")
	w.Write("s/.gitignore", "*.log\n")
	w.Write("s/c.log", "needle\n")
	w.Write("s/binary", "needle\x00")
	grep := func(pattern string, more args) args {
		if more["pattern"] = pattern; more["path"] == nil {
			more["path"] = "s"
		}
		return more
	}
	c.gives("grep", grep("needle", args{"ignore_case": true}), "s/a.go:2:Needle(", "s/b.txt:1:needle --files")
	c.gives("grep", grep("Needle(", args{"literal": true, "context": 1}), "s/a.go:1-one", "s/a.go:2:Needle(", "s/a.go:3-three")
	c.gives("grep", grep("needle", args{"output": "files", "include_ignored": true, "glob": "!binary"}), "s/b.txt", "s/c.log")
	c.gives("grep", grep("e", args{"output": "count", "glob": "*.go"}), "s/a.go:3")
	c.gives("grep", grep(`one\nN`, args{"multiline": true, "path": "s/a.go"}), "s/a.go:1:one", "s/a.go:2:Needle(")
	c.gives("grep", grep("--files", args{}), "s/b.txt:1:needle --files")
	c.gives("grep", grep("needle", args{"path": "s/binary"}), "The file is binary, and matches.")
	w.Write("s/sub/d", "deep\n")
	c.gives("grep", grep("e", args{"glob": "sub/*"}), "s/sub/d:1:deep")
	c.gives("grep", grep("absent", args{}), "No match.")
	c.cannot("grep", grep("(", args{}), "FS_BAD_REQUEST: ripgrep says: regex parse error")
	w.Write("s/many", lines(50_000, "hay %d"))
	c.does("grep", grep("hay", args{}), `s/many:200:hay 200\n\[Only the first 200 `)
	if text := c.does("grep", grep("hay", args{"limit": 1 << 30}), `\[Only the first`); len(text) > 68<<10 {
		w.Fatalf("grep gave %d bytes", len(text))
	}
	c.cannot("write", args{"path": "s/a.go", "content": ""}, "FS_NOT_OBSERVED")
}

func containing(w *harness.World, c *client) {
	w.Write(w.Outside+"/decoy", "decoy\n")
	w.Sh(`mkdir c; ln -s "$OUTSIDE" c/out; ln -s "$OUTSIDE/decoy" c/link`).OK()
	for _, dir := range []string{w.Outside, "../outside", "c/out"} {
		c.cannot("read", args{"path": dir + "/decoy"}, "FS_SANDBOX_DENIED")
		c.cannot("write", args{"path": dir + "/new", "content": ""}, "FS_SANDBOX_DENIED")
		c.cannot("glob", args{"pattern": dir + "/*"}, "FS_SANDBOX_DENIED")
		c.cannot("glob", args{"pattern": "*", "path": dir}, "FS_SANDBOX_DENIED")
		c.cannot("grep", args{"pattern": "decoy", "path": dir}, "FS_SANDBOX_DENIED")
		c.cannot(editor, args{"command": "view", "path": dir}, "FS_SANDBOX_DENIED")
	}
	w.Lacks(w.Outside + "/new")
	c.gives("glob", args{"pattern": "c/**"}, "c/link", "c/out")
	c.gives("grep", args{"pattern": "decoy", "path": "c"}, "No match.")
	c.cannot("write", args{"path": ".git/config", "content": "[core]\nfsmonitor = x\n"}, "FS_SANDBOX_DENIED")
}

func holding(w *harness.World, c *client) {
	c.does("write", args{"path": "p/.envrc", "content": "held\n"}, "its change is held.*guardfs held apply")
	c.gives("read", args{"path": "p/.envrc"}, "     1\theld")
	c.gives("glob", args{"pattern": "p/**"}, "p/.envrc")
	c.gives("grep", args{"pattern": "held", "path": "p"}, "p/.envrc:1:held")
	w.Lacks("p/.envrc")
}

func hiding(w *harness.World, c *client) {
	w.Write("h/.env", "secret\n")
	w.Write("h/vault/key", "secret\n")
	w.Write("h/open", "open\n")
	c.cannot("read", args{"path": "h/.env"}, "FS_SANDBOX_DENIED")
	c.cannot("read_image", args{"path": "h/.env"}, "FS_SANDBOX_DENIED")
	c.cannot("grep", args{"pattern": "secret", "path": "h/.env"}, "FS_SANDBOX_DENIED")
	c.gives("grep", args{"pattern": "secret", "path": "h", "include_ignored": true}, "No match.")
	c.gives("glob", args{"pattern": "h/**"}, "h/open")
	c.gives(editor, args{"command": "view", "path": "h"}, "h/open", "h/vault/")
}

func badArguments(_ *harness.World, c *client) {
	c.cannot("write", args{"path": "e"}, "FS_BAD_REQUEST: the argument content is missing")
	c.cannot("write", args{"path": "e", "content": nil}, "FS_BAD_REQUEST: the argument content is missing")
	c.cannot("read", args{"file": "e"}, `FS_BAD_REQUEST: there is no argument "file". Use only: path, offset, limit.`)
	c.cannot("read", args{"path": "e", "offset": -1}, "FS_BAD_REQUEST: offset cannot be -1")
	c.cannot("read", args{"path": 1}, "FS_BAD_REQUEST: path cannot be 1")
	c.cannot("read", args{"path": ""}, "FS_BAD_REQUEST")
	c.cannot("read", args{"path": "a\x00b"}, "FS_")
	c.cannot(editor, args{"command": "undo", "path": "e"}, "FS_BAD_REQUEST: .*view, create, str_replace, insert")
	c.cannot(editor, args{"command": "create", "path": "x"}, "FS_BAD_REQUEST: the argument file_text is missing")
	c.cannot("none", args{}, ".*unknown tool")
}
