package service

import (
	"net/http"
	"testing"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/tests/harness"
)

func TestTheServiceHoldsAsTheMountDoes(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write(".envrc", "real\n")
		a, other := newAgent(w), newAgent(w, "--no-net")
		a.Sh("cat .envrc; ls -A").OK()
		same(w, "held", decode[api.Why](a.get("why/.mcp.json").ok()).Held, true)
		same(w, "held", decode[api.Change](a.edit(".envrc", "real", "held").ok()).Held, true)
		a.put(".claude/hooks/start", "hook\n").created()
		a.get("files/.envrc").holds("held\n")
		a.Sh("cat .envrc .claude/hooks/start").Prints("held\nhook\n")
		a.Sh("echo more >> .envrc").Exits(0)
		a.get("files/.envrc").holds("held\nmore\n")

		other.get("files/.envrc").holds("real\n")
		other.get("files/.claude/hooks/start").refused(gate.NotFound)
		outsider(w).put(".mcp.json?session=script", "{}").refused(gate.SandboxDenied)
		w.Holds(".envrc", "real\n")
		w.Lacks(".claude/hooks")

		same(w, "held changes", len(decode[api.Status](outsider(w).get("status").ok()).Held), 2)
		same(w, "those of a run with other rights", len(decode[api.Status](other.get("status").ok()).Held), 0)
		a.ask(http.MethodPost, "held/apply", "{}").refused(gate.SandboxDenied)
		w.Guardfs("held", "apply", ".envrc").OK()
		w.Holds(".envrc", "held\nmore\n")
	})
}

func TestAWriteBelowAHeldRemovalMakesItsDirectories(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write(".claude/commands/deep/a.md", "a\n")
		w.Write(".vscode/settings.json", "{}\n")
		a := newAgent(w)
		a.Sh("grep -r . .claude .vscode; rm -r .claude .vscode").Exits(0)
		a.edit(".claude/commands/deep/a.md", "a", "b").refused(gate.NotFound)
		a.Sh("test ! -e .claude").OK()
		a.put(".claude/commands/deep/b.md", "b\n").created()
		a.put(".vscode/notes.txt", "plain\n").created()
		a.Sh("find .claude .vscode -type f").Prints(".claude/commands/deep/b.md\n.vscode/notes.txt\n")
		w.Holds(".vscode/notes.txt", "plain\n")
		w.Lacks(".claude/commands/deep/b.md")
		w.Guardfs("held", "apply").OK()
		w.Sh("find .claude .vscode -type f").Prints(".claude/commands/deep/b.md\n.vscode/notes.txt\n")
	})
}
