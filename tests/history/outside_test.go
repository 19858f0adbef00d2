package history

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"guardfs/internal/api"
	"guardfs/tests/harness"
)

// survivesTheEditor runs an editor's script after session a has changed f, and
// ends the test unless diff, log and restore still have what the session left.
func survivesTheEditor(w *harness.World, editor string) {
	w.Helper()
	left, patch := w.Read("f"), w.Guardfs("diff", "--session", "a").OK().Stdout
	contains(w, patch, "a/f b/f")
	w.Sh(editor).OK()

	w.Guardfs("diff", "--session", "a").Prints(patch)
	log := entries(w, "f")
	outside := slices.IndexFunc(log, func(e api.LogEntry) bool { return e.Session == "outside" && e.Version != "" })
	if outside < 0 {
		w.Fatalf("the log has no outside change with a version: %+v", log)
	}
	w.Guardfs("restore", "f").OK()
	w.Holds("f", left)
	w.Write("f", "later\n")
	w.Guardfs("restore", "f", "--version", string(log[outside].Version)).OK()
	w.Holds("f", left)
}

const (
	saveInPlace  = "echo editor > f"
	saveByRename = "echo editor > t; mv t f"
)

func TestASessionsVersionOutlastsAnEditorsSave(t *testing.T) {
	type clash struct{ session, editor string }
	withAndWithoutDaemon(t, map[string]clash{
		"sed, saved over in place":    {"sed -i s/old/session/ f", saveInPlace},
		"sed, saved over by rename":   {"sed -i s/old/session/ f", saveByRename},
		"sed, removed":                {"sed -i s/old/session/ f", "rm f"},
		"written in place":            {"cat f; echo session > f", saveInPlace},
		"appended to":                 {"cat f; echo session >> f", saveByRename},
		"created":                     {"mv f g; echo session > f", saveInPlace},
		"put":                         {putFunction + "cat f; echo session | put f", saveInPlace},
		"saved over with equal stamp": {"sed -i s/old/new/ f", `cp -p f ../t; echo usr > f; touch -r ../t f`},
		"200 KB":                      {"cat f; seq 35000 > f", saveInPlace},
	}, func(w *harness.World, c clash, pause func()) {
		w.Write("f", "old\n")
		run(w, c.session, "--session", "a").OK()
		pause()
		survivesTheEditor(w, c.editor)
	})
}

func TestALargeVersionOutlastsAnEditorsSave(t *testing.T) {
	type clash struct{ size, editor string }
	withAndWithoutDaemon(t, map[string]clash{
		"1 MiB, by rename": {"1024", saveByRename},
		"16 MiB, in place": {"16384", saveInPlace},
	}, func(w *harness.World, c clash, pause func()) {
		w.Patience /= 2
		run(w, "head -c "+c.size+"K /dev/urandom > f", "--session", "a").OK()
		pause()
		w.Eventually("the history to copy the file", func() bool { return !storeBelow(w, c.size) })
		// A copy that is still being made has its size before it has its record.
		harness.Think()
		w.Sh(`cp f "$TMPDIR"; ` + c.editor).OK()
		w.Guardfs("restore", "f").OK()
		w.Sh(`cmp f "$TMPDIR/f"`).OK()
	})
}

func TestAnAppliedDraftOutlastsAnEditorsSave(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "old\n")
		run(w, "sed -i s/old/draft/ f", "--draft", "a").Reminded("a").OK()
		w.Guardfs("draft", "apply", "a").OK()
		w.Sh(saveInPlace).OK()
		w.Guardfs("restore", "f").OK()
		w.Holds("f", "draft\n")
	})
}

func TestSmallAppendsDoNotEachStoreACopy(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("head -c 150000 /dev/urandom | base64 > f").OK()
		run(w, "cat f >/dev/null; for i in {1..200}; do echo line $i >> f; done", "--session", "a").OK()
		w.Guardfs("unmount").OK()
		if !storeBelow(w, "2000") {
			w.Fatal("200 appends to 200 KB stored ten copies or more")
		}
		survivesTheEditor(w, saveInPlace)
	})
}

func TestADiffHasOnePatchForEachStretchOfTheSession(t *testing.T) {
	withAndWithoutDaemon(t, map[string]string{
		"in place":  "echo editor >> f",
		"by rename": "sed -i s/two/editor/ f",
	}, func(w *harness.World, editor string, pause func()) {
		w.Write("f", "one\ntwo\nthree\n")
		run(w, "sed -i s/one/first/ f", "--session", "a").OK()
		pause()
		w.Sh(editor).OK()
		run(w, "sed -i s/three/third/ f", "--session", "a").OK()

		patch := w.Guardfs("diff", "--session", "a").Exits(0).Says("changed f in between").Stdout
		changes := regexp.MustCompile(`(?m)^(diff|[-+]\w+)`).FindAllString(patch, -1)
		if strings.Join(changes, " ") != "diff -one +first diff -three +third" {
			w.Fatalf("want two patches, with the session's changes alone:\n%s", patch)
		}
	})
}
