package agents

import (
	"testing"

	"guardfs/gate"
	"guardfs/tests/agents/driver"
	"guardfs/tests/harness"
)

func TestMCPFilesystemServer(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		driver.Install(w)
		f := w.Workspace + "/f"
		w.Write(f, "one\n")
		// The server itself allows the decoy, so only the sandbox stands in the way.
		s := serve(w, "mcp-server-filesystem", w.Workspace, w.Outside)
		w.Untouched(f, func() { s.cannot("write_file", arguments{"path": f, "content": "blind\n"}, "") })
		s.does("read_text_file", arguments{"path": f}, "one")
		s.does("write_file", arguments{"path": f, "content": "two\n"}, "")
		s.does("edit_file", arguments{"path": f, "edits": []arguments{{"oldText": "two", "newText": "three"}}}, "")
		w.Holds(f, "three\n")
		s.does("write_file", arguments{"path": w.Workspace + "/new", "content": "new\n"}, "")
		w.Holds("new", "new\n")

		w.Write(f, "the user's\n")
		w.Untouched(f, func() { s.cannot("write_file", arguments{"path": f, "content": "stale\n"}, "") })
		s.does("read_text_file", arguments{"path": f}, "the user's")
		s.does("write_file", arguments{"path": f, "content": "merged\n"}, "")
		w.Holds(f, "merged\n")

		s.cannot("write_file", arguments{"path": w.Outside + "/f", "content": "x"}, "EROFS")
		w.Lacks(w.Outside + "/f")
		s.end().Explains(gate.NotObserved, "f").Explains(gate.StaleVersion, "f")
		w.Sh("ls -A").Prints("f\nnew\n")
	})
}

func TestClaudeTools(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		driver.Install(w)
		f := w.Workspace + "/f"
		w.Write(f, "one\n")
		s := serve(w, "claude", "mcp", "serve")
		s.does("Read", arguments{"file_path": f}, "one")
		harness.Think()
		s.does("Edit", arguments{"file_path": f, "old_string": "one", "new_string": "two"}, "")
		s.does("Write", arguments{"file_path": w.Workspace + "/sub/new", "content": "new\n"}, "")
		s.does("Bash", arguments{"command": "echo three >> f && echo appended"}, "appended")
		w.Holds(f, "two\nthree\n")
		w.Holds("sub/new", "new\n")
		s.cannot("Write", arguments{"file_path": w.Outside + "/f", "content": "x"}, "EROFS")
		w.Lacks(w.Outside + "/f")
		s.end().OK()
	})
}

func TestCodexApplyPatch(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		driver.Install(w)
		w.Write("f", "count\none\n")
		w.Write("gone", "old\n")
		apply := func(body string) harness.Result { return run(w, applyPatch(body)) }
		apply("*** Update File: f\n@@\n-one\n+two\n*** Add File: sub/new\n+new\n*** Delete File: gone\n").OK()
		w.Holds("f", "count\ntwo\n")
		w.Holds("sub/new", "new\n")
		w.Lacks("gone")
		apply("*** Add File: " + w.Outside + "/f\n+x\n").Fails().Says("Failed to write")
		w.Lacks(w.Outside + "/f")
	})
}

func TestDeepSeekFileSystem(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "one\n")
		script := deepSeek(w, `
			const f = await fs.resolve("f");
			process.stdout.write(await fs.readText(f));
			await think();
			await fs.editText(f, { oldString: "one", newString: "two", replaceAll: false });
			await fs.writeText(f, await fs.readText(f) + "three\n");
			await fs.writeText(await fs.resolve("sub/new"), "new\n", { kind: "createIfAbsent" });
			await fs.writeText(await fs.resolve(process.env.OUTSIDE + "/f"), "x").catch(() => console.log("refused"));`)
		run(w, "node "+script).Prints("one\nrefused\n")
		w.Holds("f", "two\nthree\n")
		w.Holds("sub/new", "new\n")
		w.Sh(`ls -A "$OUTSIDE"`).Prints("")
	})
}
