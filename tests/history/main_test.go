package history

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"guardfs/internal/api"
	"guardfs/internal/statepath"
	"guardfs/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// project has each kind of thing that the history keeps.
const project = `
mkdir -p src/deep empty docs ro
echo 'package main' > src/main.go; echo old > src/deep/a.go; echo old > f; : > blank
seq 100000 > big.txt; head -c 3000 /dev/urandom > docs/logo.bin
printf '#!/bin/sh\n' > run.sh; chmod 751 run.sh; echo old > 'a b'; chmod 600 'a b'
ln -s src/main.go link; ln -s /nowhere dangling; echo twin > one; ln one docs/two
printf '*.log\ndist/\n.env\n' > .gitignore; chmod 700 empty
`

// snapshot describes the workspace: names, types, modes, links and content.
func snapshot(w *harness.World) string {
	w.Helper()
	return w.Sh(`find . -type f -printf '%p %m %n\n' -o -printf '%p %y %m %l\n' | sort; find . -type f -readable -print0 | sort -z | xargs -0r md5sum`).OK().Stdout
}

func expect(w *harness.World, want string) {
	w.Helper()
	if got := snapshot(w); got != want {
		w.Write(w.Temp+"/want", want)
		w.Write(w.Temp+"/got", got)
		w.Fatalf("the workspace differs:\n%s\n%s", w.Sh(`diff "$TMPDIR/want" "$TMPDIR/got" | head -40`).Stdout, w.Sh("guardfs log | tail -70 | cut -c22-").Stdout)
	}
}

// run runs a script as a session of its own.
func run(w *harness.World, script string, flags ...string) harness.Result {
	w.Helper()
	return w.Guardfs(append(append([]string{"run"}, flags...), "--", "bash", "-ec", script)...)
}

func entries(w *harness.World, args ...string) (all []api.LogEntry) {
	w.Helper()
	for line := range strings.Lines(w.Guardfs(append([]string{"log", "--json"}, args...)...).OK().Stdout) {
		var e api.LogEntry
		w.Must(json.Unmarshal([]byte(line), &e))
		all = append(all, e)
	}
	return all
}

func store(w *harness.World) string {
	return statepath.History(filepath.Join(w.Home, ".local/state/guardfs"), w.Workspace)
}

func limit(w *harness.World, keys string) {
	w.Write(w.Home+"/.config/guardfs/policy.toml", "[history]\n"+keys+"\n")
}

// storeBelow reports whether the store takes under that many KiB.
func storeBelow(w *harness.World, kib string) bool {
	return w.Sh(`test "$(du -sk --apparent-size `+store(w)+` | cut -f1)" -lt `+kib).Status == 0
}

func contains(w *harness.World, text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Fatalf("no %q in:\n%s", part, text)
		}
	}
}
