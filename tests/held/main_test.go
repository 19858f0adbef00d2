package held

import (
	"slices"
	"strings"
	"testing"

	"guardfs/internal/api"
	"guardfs/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// otherRights makes a run that must not see what a plain one holds.
var otherRights = []string{"--no-net"}

// tree prints all that matters of the work tree, as the caller sees it.
const tree = `find . -path '*/.git' -prune -o -printf '%p %y %m %l\n' | LC_ALL=C sort
find . -path '*/.git' -prune -o -type f -print0 | LC_ALL=C sort -z | xargs -0 -r grep -H '' || true`

func seed(w *harness.World) {
	w.Helper()
	w.Sh(`mkdir -p .vscode .claude/commands/deep pkg/.vscode
		echo env > .envrc; echo settings > .vscode/settings.json; echo plain > .vscode/extensions.json
		echo a > .claude/commands/a.md; echo b > .claude/commands/deep/b.md
		echo nested > pkg/.envrc; echo nested > pkg/.vscode/tasks.json; echo main > main.txt`).OK()
	w.Commit()
}

func list(w *harness.World) []api.Held {
	w.Helper()
	return harness.Decode[[]api.Held](w.Guardfs("held", "list", "--json"))
}

// holds ends the test unless exactly these changes are held, each as "ACTION PATH".
func holds(w *harness.World, want ...string) {
	w.Helper()
	var got []string
	for _, one := range list(w) {
		got = append(got, string(one.Action)+" "+string(one.Path))
	}
	if !slices.Equal(got, want) {
		w.Fatalf("held are %q, want %q", got, want)
	}
}

// succeeds ends the test unless a command passed, with no line from guardfs but those about held changes.
func succeeds(w *harness.World, r harness.Result) harness.Result {
	w.Helper()
	if r.Status != 0 || slices.ContainsFunc(r.Notices(), func(line string) bool { return !strings.Contains(line, "guardfs held apply") }) {
		w.Fatalf("want success from: %s", r)
	}
	return r
}

// sees ends the test unless a new run with those flags reads that in a file.
func sees(w *harness.World, file, want string, flags ...string) {
	w.Helper()
	if got := succeeds(w, w.Guardfs(slices.Concat([]string{"run"}, flags, []string{"--", "cat", file})...)); got.Stdout != want {
		w.Fatalf("want %q from: %s", want, got)
	}
}
