package drafts

import (
	"fmt"
	"os/exec"
	"testing"
	"time"

	"guardfs/tests/harness"
)

// The repository is this project's own.
func TestThreeDraftsBuildAndTestAtOnce(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		w.Patience = 5 * time.Minute
		if out, err := exec.Command("bash", "-ec", fmt.Sprintf(`cd ../..; tar -c go.mod go.sum gate | tar -xC "$0"
			(cd "$0"; go mod vendor); chown -R %d:%d "$0"`, w.UID, w.GID), w.Workspace).CombinedOutput(); err != nil {
			w.Fatalf("%v: %s", err, out)
		}
		w.Write(".gitignore", "/bin\n")
		w.Commit()
		cache := w.Mkdir(w.Dir + "/cache")
		w.Setenv("GOCACHE", cache)
		w.Setenv("GOFLAGS", "-buildvcs=false -trimpath")
		w.Setenv("CGO_ENABLED", "0")
		w.Sh(`go test -c -vet=off -o "$TMPDIR/warm" ./gate; cp -a . "$TMPDIR/expected"`).OK()

		change := func(name string) string {
			return fmt.Sprintf(`cat gate/words.go > /dev/null; echo 'const attempt = "%s"' >> gate/words.go
				printf 'package gate\nimport "testing"\nfunc TestAttempt(*testing.T) { println(attempt) }\n' > gate/%[1]s_test.go
				go test -c -vet=off -o bin/%[1]s.test ./gate; bin/%[1]s.test -test.run 'Attempt|Verdict' 2>&1`, name)
		}
		names := []string{"first", "second", "third"}
		leftAlone(w, func() {
			var sessions []harness.Session
			for _, name := range names {
				sessions = append(sessions, w.Session("--draft", name, "--writable", cache))
			}
			for i, s := range sessions {
				s.Begin(change(names[i]))
			}
			for i, s := range sessions {
				s.Finish().Prints(names[i] + "\nPASS\n")
				s.End().Reminded(names[i]).OK()
			}
		})
		apply(w, "first").OK()
		conflicts(w, "second", "gate/words.go has been changed.*at line")
		w.Guardfs("draft", "discard", "third").OK()

		w.Sh(`cd "$TMPDIR/expected"; ` + change("first")).OK()
		w.Sh(contents).Prints(w.Sh(`cd "$TMPDIR/expected"; ` + contents).OK().Stdout)
		if left := list(w); len(left) != 1 || left[0].Name != "second" {
			w.Fatalf("%+v", left)
		}
	})
}
