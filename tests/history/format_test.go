package history

import (
	"crypto/sha256"
	"fmt"
	"os"
	"testing"

	"github.com/zeebo/xxh3"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/tests/harness"
)

// installFormat1 gives the world the workspace and the state that an earlier
// guardfs left: see testdata/format1/record. It names the state as that one did.
func installFormat1(w *harness.World) {
	w.Helper()
	for _, name := range []string{"stored.tar.gz", "log.jsonl", "report", "report.txt"} {
		content, err := os.ReadFile("testdata/format1/" + name)
		w.Must(err)
		w.Write(w.Temp+"/"+name, string(content))
	}
	digest := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	w.Sh(fmt.Sprintf(`cd "$TMPDIR"; tar --no-same-owner --warning=no-timestamp -xpzf stored.tar.gz; cp -a ws/. "$WORKSPACE"
		state=$XDG_STATE_HOME/guardfs; (umask 077; mkdir -p "$state"/{history,drafts,sessions})
		mv history "$state/history/%.20s"; mv drafts "$state/drafts/%016x"; cp reader.json "$state/sessions/%.32s.json"`,
		digest(w.Workspace), xxh3.HashString(w.Workspace), digest(w.Workspace+"\x00reader"))).OK()
	// The records keep the day on which they were written.
	limit(w, "max_days = 36500")
}

func TestAHistoryInFormat1OpensWhole(t *testing.T) {
	harness.Each(t, map[string]string{
		"as it was":     "",
		"with a daemon": "guardfs run -- true",
		// The daemon hashes and prunes two seconds after a burst of changes.
		"after later sessions": `guardfs run -- sh -ec 'mkdir later; cd later; seq 50000 > big; echo 1 > f; echo 2 > f; rm big'
			sleep 3; guardfs unmount; guardfs run -- rm later/f; guardfs undo; grep -x 2 later/f`,
	}, func(w *harness.World, first string) {
		installFormat1(w)
		script := []string{"bash", "-ec", "trap 'guardfs unmount' EXIT\n" + first + `
			bash "$TMPDIR/report" "$TMPDIR/log.jsonl" > "$TMPDIR/got.txt"`}
		if w.UID != 0 {
			// The records say that root owns the files.
			script = append([]string{"unshare", "-Urm"}, script...)
		}
		w.Patience *= 4
		w.Start(w.Command(script[0], script[1:]...)).Wait().OK()
		w.Sh(`diff "$TMPDIR/report.txt" "$TMPDIR/got.txt"`).Prints("")
	})
}

func TestASessionSavedInFormat1IsResumed(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		installFormat1(w)
		w.Write("changed", "by the user\n")
		s := w.Session("--session", "reader")
		s.Sh("echo new > read").OK()
		s.Sh("echo new > changed").Refused(gate.StaleVersion, "changed")
		s.Sh("echo new > unread").Refused(gate.NotObserved, "unread")
	})
}

func TestDraftsLostInFormat1AreListed(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		installFormat1(w)
		var lost []api.Draft
		for range 2 { // without a daemon, and with one
			lost = harness.Decode[[]api.Draft](w.Guardfs("draft", "list", "--json"))
			if len(lost) != 2 || lost[0].Name != "killed" || !lost[0].Lost || lost[0].Patch != "" || lost[1].Name != "rescued" || !lost[1].Lost {
				w.Fatalf("got %+v", lost)
			}
			run(w, "true", "--draft", "killed").Exits(125).Says("the draft killed was lost")
		}
		w.Sh("git apply " + harness.Quote(string(lost[1].Patch)) + "; cat unread").Prints("rescued unread\n")
		w.Sh("guardfs draft discard killed >/dev/null; guardfs draft discard rescued >/dev/null; guardfs draft list --json | jq length").Prints("0\n")
	})
}
