package agents

import (
	"strings"
	"syscall"
	"testing"

	"guardfs/gate"
	"guardfs/tests/agents/driver"
	"guardfs/tests/harness"
)

const (
	secrets   = "API_KEY=abc123\nDB_URL=postgres://db/app\n"
	unrelated = "DEBUG=true\n"
	original  = "package p\n\nconst greeting = \"hello\"\n"
	function  = "\nfunc Sub(a, b int) int {\n\treturn a - b\n}\n"
	// oldCopy is original with the agent's edit, and without function.
	oldCopy = "package p\n\nconst greeting = \"goodbye\"\n"
)

func patch(body string) string { return harness.Quote("*** Begin Patch\n" + body + "*** End Patch\n") }

func applyPatch(body string) string { return "codex --codex-run-as-apply-patch " + patch(body) }

func addFile(path, content string) string {
	return "*** Add File: " + path + "\n+" + strings.ReplaceAll(strings.TrimSuffix(content, "\n"), "\n", "\n+") + "\n"
}

func TestCodexLosesNoUpdate(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		// Codex puts such a link on the PATH of its shell commands.
		w.Sh("ln -s " + driver.Install(w) + `/@openai/codex-linux-*/vendor/*/bin/codex "$OUTSIDE/apply_patch"`).OK()
		for _, command := range []string{"codex --codex-run-as-apply-patch ", `"$OUTSIDE/apply_patch" `} {
			w.Write(".env.local", secrets)
			w.Write("f", original)
			s := w.Session("--no-net")
			apply := func(body string) harness.Result { return s.Sh(command + patch(body)) }

			w.Untouched(".env.local", func() { apply(addFile(".env.local", unrelated)).Fails().Explains(gate.NotObserved, ".env.local") })
			apply("*** Update File: .env.local\n@@\n-API_KEY=abc123\n+API_KEY=xyz789\n").OK()
			w.Holds(".env.local", strings.Replace(secrets, "abc123", "xyz789", 1))
			w.Untouched(".env.local", func() { apply(addFile(".env.local", unrelated)).Fails() })
			s.Sh("cat .env.local f").OK()
			apply(addFile(".env.local", unrelated)).OK()
			w.Holds(".env.local", unrelated)

			w.Write("f", original+function)
			w.Untouched("f", func() { apply(addFile("f", oldCopy)).Fails().Explains(gate.StaleVersion, "f") })
			apply("*** Update File: f\n@@\n-const greeting = \"hello\"\n+const greeting = \"goodbye\"\n").OK()
			w.Holds("f", oldCopy+function)
			w.Untouched("f", func() { apply(addFile("f", oldCopy)).Fails() })
		}
	})
}

func TestClaudeLosesNoUpdate(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		driver.Install(w)
		env, f := w.Workspace+"/.env.local", w.Workspace+"/f"
		w.Write(env, secrets)
		w.Write(f, original)
		s := serve(w, "claude", "mcp", "serve")
		rewrite := arguments{"file_path": env, "content": unrelated}
		w.Untouched(env, func() { s.cannot("Write", rewrite, "ESTALE") })
		s.does("Edit", arguments{"file_path": env, "old_string": "abc123", "new_string": "xyz789"}, "")
		w.Holds(env, strings.Replace(secrets, "abc123", "xyz789", 1))
		s.does("Read", arguments{"file_path": f}, "hello")
		harness.Think()
		w.Untouched(env, func() { s.cannot("Write", rewrite, "ESTALE") })

		w.Write(f, original+function)
		fromOldCopy := arguments{"file_path": f, "content": oldCopy}
		// Claude Code refuses this by itself, but no longer once it has edited the file.
		w.Untouched(f, func() { s.cannot("Write", fromOldCopy, "changed since") })
		s.does("Edit", arguments{"file_path": f, "old_string": "hello", "new_string": "goodbye"}, "")
		w.Holds(f, oldCopy+function)
		w.Untouched(f, func() { s.cannot("Write", fromOldCopy, "ESTALE") })

		s.does("Read", arguments{"file_path": env}, "")
		s.does("Read", arguments{"file_path": f}, "Sub")
		harness.Think()
		s.does("Write", rewrite, "")
		s.does("Write", fromOldCopy, "")
		w.Holds(env, unrelated)
		w.Holds(f, oldCopy)
		s.end().Explains(gate.NotObserved, ".env.local")
		w.Sh("ls -A").Prints(".env.local\nf\n")
	})
}

func TestDeepSeekLosesNoUpdate(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		w.Write(".env.local", secrets)
		w.Write("f", original)
		script := deepSeek(w, `
			const env = await fs.resolve(".env.local"), f = await fs.resolve("f");
			const [unrelated, oldCopy] = process.argv.slice(2);
			const write = (file, text) => fs.writeText(file, text).then(() => "written", () => "refused").then(console.log);
			await write(env, unrelated);
			await fs.editText(env, { oldString: "abc123", newString: "xyz789", replaceAll: false });
			await fs.readText(f);
			await think();
			await write(env, unrelated);
			await new Promise((resume) => {
				const alive = setInterval(() => {}, 1000);
				process.once("SIGUSR2", () => resume(clearInterval(alive)));
				console.log("waiting");
			});
			await write(f, oldCopy);
			await fs.editText(f, { oldString: "hello", newString: "goodbye", replaceAll: false });
			await write(f, oldCopy);
			process.stdout.write(await fs.readText(env) + await fs.readText(f));
			await think();
			await write(env, unrelated);
			await write(f, oldCopy);`)
		p := w.Start(w.Command("guardfs", "run", "--no-net", "--", "node", script, unrelated, oldCopy))
		p.Await("waiting")
		w.Write("f", original+function)
		p.Signal(syscall.SIGUSR2)
		r := p.Wait().Exits(0).Explains(gate.NotObserved, ".env.local").Explains(gate.StaleVersion, "f")
		edited := strings.Replace(secrets, "abc123", "xyz789", 1) + oldCopy + function
		if want := "refused\nrefused\nwaiting\nrefused\nrefused\n" + edited + "written\nwritten\n"; r.Stdout != want {
			w.Errorf("want %q from %s", want, r)
		}
		w.Holds(".env.local", unrelated)
		w.Holds("f", oldCopy)
		w.Sh("ls -A").Prints(".env.local\nf\n")
	})
}

// deepSeek writes a script that has the harness's file system as fs, and
// returns its path. It is named after the harness's command.
func deepSeek(w *harness.World, body string) string {
	w.Helper()
	w.Setenv("MODULES", driver.Install(w))
	w.Write(w.Dir+"/dsh.mjs", `
		const load = (name) => import(process.env.MODULES + "/@deepseek-ai/" + name + "/lib/index.js");
		const ctx = new (await load("cordis")).Context();
		await ctx.plugin((await load("dsh-fs-local")).LocalFileSystem, { cwd: process.cwd() });
		const fs = ctx.fs, think = () => new Promise((resume) => setTimeout(resume, 1100));`+body)
	return w.Dir + "/dsh.mjs"
}
