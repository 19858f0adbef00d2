package hooks

import (
	"strings"
	"testing"

	"guardfs/tests/harness"
)

func TestStatusSaysWhetherHooksAreLive(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		start(w, "--session", "hooked")
		w.Sh(`cp /bin/cat "$TMPDIR/claude"; guardfs run --session plain -- sh -c '"$TMPDIR/claude" f'`).OK()
		w.Sh(`guardfs status --json | jq -r '.sessions[] | .name + " " + .hooks'`).Prints("hooked live\nplain absent\n")
		if text := w.Guardfs("status").OK().Stdout; !strings.Contains(text, "hooks live") || !strings.Contains(text, "no hooks") {
			w.Fatal(text)
		}
	})
}

func TestBadEventsAreRefusedByName(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		a := start(w)
		for event, want := range map[string]string{
			`dict(event="later")`:                                 `no event "later"`,
			`dict(event="before", files=files("f", "peek"))`:      `no action "peek"`,
			`dict(event="after", shown="x" * (5 << 20))`:          "FS_TOO_LARGE",
			`dict(event="before", files=files("f", "read")*1001)`: "FS_TOO_LARGE",
			`dict(event="start", conversation="x" * 257)`:         "FS_TOO_LARGE",
			`dict(event="after", batch="1")`:                      "needs its room",
			`dict(event="start", colour="red")`:                   "unknown field",
		} {
			a.is("print(*post("+event+").values())", want)
		}
		w.Sh(`curl -sS --unix-socket ` + harness.Quote(w.Status().Socket) + ` http://guardfs/v1/hooks -d '{"event": "start"}' | jq -r .code`).Prints("FS_SANDBOX_DENIED\n")
	})
}

func TestHooksTellNothingOfAHiddenFile(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write(".guardfs.toml", "[protect]\nhidden = [\"secret\"]\n")
		w.Write("secret", "one\n")
		a := start(w)
		a.passes(`hook("start", loaded=[os.path.abspath("secret")])`)
		w.Write("secret", "two\n")
		if shown := a.shows(`write("secret", "mine\n"); sh("guardfs diff secret")`); strings.Contains(shown, "two") {
			w.Fatal(shown)
		}
		w.Holds("secret", "two\n")
	})
}

func TestTheModelHearsThatAChangeIsHeld(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write(".envrc", "mine\n")
		a := start(w)
		a.is(`write(".envrc", "blind\n")`, "FS_NOT_OBSERVED")
		a.is(`read(".envrc"); edit(".envrc", "mine", "held")`, ".envrc is protected, so its change is held")
		a.passes(`write(".envrc", "again\n", how=save_by_rename); write(".mcp.json", "{}"); write(".mcp.json", "[]")`)
		a.is(`read(".envrc")`, "again")
		w.Holds(".envrc", "mine\n")
		w.Lacks(".mcp.json")
	})
}

func TestAForbiddenPathIsRefusedBeforeTheToolRuns(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		a := start(w, "--mode", "read-only", "--writable", w.Mkdir("deep"))
		a.is(`write("new", "x", how=lambda *_: 1 / 0)`, "guardfs: FS_SANDBOX_DENIED")
		a.passes(`write("deep/er/new", "1\n", how=lambda *args: (os.makedirs("deep/er"), save(*args))[1])`)
	})
}

func TestInWarnModeNothingIsRefused(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		start(w, "--gate", "warn").Eval(`write("f", "mine\n")`).Exits(0).Says("warning")
		w.Holds("f", "mine\n")
	})
}

func TestANamedSessionKeepsWhatItsModelSaw(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("opened", "old\n")
		a := start(w, "--session", "a")
		a.passes(`read("f"); open("opened").read(); time.sleep(1.1)`)
		a.End().OK()
		w.Guardfs("unmount").OK()
		a = start(w, "--session", "a")
		a.passes(`write("f", "mine\n")`)
		a.is(`write("opened", "mine\n")`, "FS_NOT_OBSERVED")
	})
}
