package mcp

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"guardfs/gate"
	"guardfs/tests/harness"
)

func sharingWithTheShell(w *harness.World, c *client) {
	shell := w.Session("--session", "model")
	defer shell.End()
	w.Write("by-tool", "old\n")
	w.Write("by-shell", "old\n")
	shell.Sh("echo new > by-tool").Refused(gate.NotObserved, "by-tool")
	c.does("read", args{"path": "by-tool"}, "old")
	shell.Sh("echo new > by-tool").OK()

	c.cannot("write", args{"path": "by-shell", "content": "new\n"}, "FS_NOT_OBSERVED")
	shell.Sh("cat by-shell").Prints("old\n")
	c.does("write", args{"path": "by-shell", "content": "new\n"}, "^Updated")
	shell.Sh("cat by-shell by-tool").Prints("new\nnew\n")
}

func recovering(w *harness.World, c *client) {
	other := w.Session("--session", "neighbour")
	defer other.End()
	w.Write("stale", "a\nb\n")
	c.does("read", args{"path": "stale"}, "")
	other.Sh("sed -i s/b/theirs/ stale").OK()
	edit := args{"path": "stale", "old_string": "a", "new_string": "mine"}
	c.cannot("edit", edit, `FS_STALE_VERSION: stale .*"neighbour" \(sed\).*\n-b\n\+theirs\n.*need not read`)
	w.Holds("stale", "a\ntheirs\n")
	c.does("edit", edit, "^Updated")
	w.Holds("stale", "mine\ntheirs\n")

	// What was shown covers that version and no later one.
	write := args{"path": "stale", "content": "all mine\n"}
	w.Write("stale", "first\n")
	c.cannot("write", write, `FS_STALE_VERSION.*\+first`)
	w.Write("stale", "second\n")
	c.cannot("write", write, `FS_STALE_VERSION.*\n-first\n\+second`)
	c.does("write", write, "^Updated")
}

// A change that is shown only in part licenses nothing.
func notRecovering(w *harness.World, c *client) {
	for _, theirs := range []string{lines(10_000, "theirs %d"), strings.Repeat("x", 3000) + "\n", "\x00"} {
		w.Write("partial", "a\n")
		c.does("read", args{"path": "partial"}, "")
		w.Write("partial", theirs)
		for range 2 {
			text := c.cannot("write", args{"path": "partial", "content": ""}, `FS_STALE_VERSION.*Read (it|the file) again`)
			if len(text) > 33<<10 {
				w.Fatalf("the refusal has %d bytes", len(text))
			}
		}
		w.Holds("partial", theirs)
	}
}

func TestJoinsTheUnnamedSessionAroundIt(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Commit()
		w.Write("sub/f", "old\n")
		w.Write("top", "old\n")
		c := connect(w, []string{"guardfs", "run", "--", "env", "-C", "sub"}, "guardfs", "mcp")
		c.cannot("sh", args{"script": "echo new > f"}, ".*FS_NOT_OBSERVED")
		c.does("read", args{"path": "f"}, "old")
		c.does("sh", args{"script": "echo new > f; cat ../top"}, "")
		c.does("write", args{"path": "../top", "content": "new\n"}, "^Updated")
		c.gives("glob", args{"pattern": "../**"}, "f", w.Workspace+"/top")
	})
}

func TestFlagsOfItsOwn(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "old\n")
		c := connect(w, nil, "env", "-C", "/", "guardfs", "mcp", "-C", w.Workspace, "--mode", "read-only")
		c.does("read", args{"path": "f"}, "old")
		c.cannot("write", args{"path": "f", "content": ""}, "FS_SANDBOX_DENIED")
		w.Guardfs("run", "--mode", "read-only", "--", "guardfs", "mcp", "--mode", "workspace-write").Fails().Says("FS_SANDBOX_DENIED")
	})
}

func TestRipgrepIsNotTheWorkspacesToChoose(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		w.Write("f", "needle\n")
		w.Write("bin/rg", "#!/bin/sh\ntouch \"$TMPDIR/ran\"\n")
		w.Write(w.Home+"/rgrc", "--pre="+w.Workspace+"/bin/rg\n")
		w.Sh("chmod +x bin/rg").OK()
		w.Setenv("RIPGREP_CONFIG_PATH", w.Home+"/rgrc")
		with := func(path string) *client { return connect(w, nil, "env", "PATH="+path, harness.Binary(), "mcp") }
		with(w.Workspace+"/bin:bin:/usr/bin").gives("grep", args{"pattern": "needle"}, "f:1:needle")
		with(w.Workspace+"/bin").cannot("grep", args{"pattern": "needle"}, "FS_NOT_FOUND: grep needs ripgrep")
		w.Lacks(w.Temp + "/ran")
	})
}

// Each writer adds its own lines to each file, by replacing the whole of it or
// by an edit, and retries when it is refused.
const (
	rounds      = 12
	shellWriter = `for i in $(seq $ROUNDS); do for f in one two; do
		until old=$(cat $f) && printf '%s\n' "$NAME-$i" "$old" > $f.$NAME && mv $f.$NAME $f; do :; done 2>/dev/null
	done; done`
	socketWriter = `ask() { curl -sf --unix-socket "$GUARDFS_SOCKET" "http://guardfs/v1/files/$f" "$@"; }
	for i in $(seq $ROUNDS); do for f in one two; do
		until old=$(ask) && printf '%s\n' "$NAME-$i" "$old" | ask -X PUT --data-binary @- > /dev/null; do :; done
	done; done`
)

func TestMixedWritersLoseNoUpdate(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		files := []string{"one", "two"}
		for _, f := range files {
			w.Write(f, "end\n")
		}
		models := map[string]*client{"write": connect(w, nil, "guardfs", "mcp"), "edit": inside(w), "insert": connect(w, nil, "guardfs", "mcp")}
		for _, c := range models {
			c.does("read", args{"path": "one"}, "")
			c.does("read", args{"path": "two"}, "")
		}
		var scripts []harness.Session
		for name, script := range map[string]string{"shell": shellWriter, "socket": socketWriter} {
			s := w.Session()
			s.Begin(fmt.Sprintf("ROUNDS=%d NAME=%s; %s", rounds, name, script))
			scripts = append(scripts, s)
		}
		want := []string{"end"}
		for i := 1; i <= rounds; i++ {
			// Keep in step with the scripts, which are slower.
			w.Eventually("the socket's writer", func() bool { return strings.Contains(w.Read("one"), fmt.Sprint("socket-", i)) })
			for _, f := range files {
				for name, c := range models {
					w.Eventually(name+" to get through", func() bool { return addLine(c, name, f, fmt.Sprint(name, "-", i)) })
				}
			}
			for _, name := range []string{"write", "edit", "insert", "shell", "socket"} {
				want = append(want, fmt.Sprint(name, "-", i))
			}
		}
		for _, s := range scripts {
			s.Finish().Exits(0)
		}
		slices.Sort(want)
		for _, f := range files {
			if got := slices.Sorted(strings.FieldsSeq(w.Read(f))); !slices.Equal(got, want) {
				w.Fatalf("%s holds %q", f, got)
			}
		}
		if w.Status().Counters.Refusals == 0 {
			w.Fatal("the writers never met")
		}
	})
}

func addLine(c *client, how, path, line string) bool {
	var r result
	switch how {
	case "edit":
		r = c.call("edit", args{"path": path, "old_string": "end\n", "new_string": line + "\nend\n"})
	case "insert":
		r = c.call(editor, args{"command": "insert", "path": path, "insert_line": 0, "new_str": line})
	default:
		if r = c.call("read", args{"path": path}); !r.IsError {
			content := line + "\n"
			for numbered := range strings.Lines(r.text()) {
				content += numbered[len("     1\t"):]
			}
			r = c.call("write", args{"path": path, "content": content})
		}
	}
	if r.IsError && !strings.Contains(r.text(), "need not read") && how != "write" {
		c.call("read", args{"path": path})
	}
	return !r.IsError
}

func TestTheToolsWorkInADraft(t *testing.T) {
	harness.Each(t, placements, func(w *harness.World, start start) {
		w.Write("dir/f", "old\n")
		c := start(w, "--draft", "a")
		c.cannot("write", args{"path": "dir/f", "content": "new\n"}, "FS_NOT_OBSERVED")
		c.does("read", args{"path": "dir/f"}, "old")
		c.does("edit", args{"path": "dir/f", "old_string": "old", "new_string": "edited"}, "^Updated")
		c.does("write", args{"path": "dir/sub/g", "content": "made\n"}, "^Created")
		c.does("write", args{"path": ".envrc", "content": "held\n"}, "guardfs draft apply a && guardfs held apply")
		c.does("glob", args{"pattern": "**/g"}, "dir/sub/g")
		c.does("grep", args{"pattern": "edited"}, "dir/f")
		w.Sh("grep -r .").Prints("dir/f:old\n")

		w.Must(c.input.Close())
		c.process.Wait()
		w.Eventually("the server's run to end", func() bool { return w.Guardfs("draft", "apply", "a").Status == 0 })
		w.Sh("cat dir/f dir/sub/g").Prints("edited\nmade\n")
	})
}
