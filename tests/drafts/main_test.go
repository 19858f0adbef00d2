package drafts

import (
	"slices"
	"testing"

	"guardfs/internal/api"
	"guardfs/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// in runs a script in a draft, as a session of its own.
func in(w *harness.World, name, script string, flags ...string) harness.Result {
	w.Helper()
	return w.Guardfs(append(append([]string{"run", "--draft", name}, flags...), "--", "bash", "-ec", script)...).Reminded(name)
}

func apply(w *harness.World, name string, flags ...string) harness.Result {
	w.Helper()
	return w.Guardfs(append([]string{"draft", "apply", name}, flags...)...)
}

func list(w *harness.World) []api.Draft {
	w.Helper()
	return harness.Decode[[]api.Draft](w.Guardfs("draft", "list", "--json"))
}

func holdsDrafts(w *harness.World, want int) {
	w.Helper()
	if drafts := list(w); len(drafts) != want {
		w.Fatalf("want %d drafts: %+v", want, drafts)
	}
}

// exactly is every fact about the real directory that a change would move. A draft links to git's objects, and git touches them.
const exactly = `find . -path '*/objects/*' -printf '%p\n' -o -printf '%p %y %m %s %i %T@ %C@ %l\n' | sort; find . -type f -exec cksum {} + | sort`

// leftAlone ends the test if steps change anything in the real directory.
func leftAlone(w *harness.World, steps func()) {
	w.Helper()
	before := w.Sh(exactly).OK().Stdout
	steps()
	w.Sh(exactly).Prints(before)
}

// conflicts ends the test unless applying lands nothing, names these paths, and keeps the draft.
func conflicts(w *harness.World, name string, patterns ...string) {
	w.Helper()
	leftAlone(w, func() {
		r := apply(w, name).Exits(1).Says("nothing was applied")
		for _, pattern := range patterns {
			r.Says("(?m)^guardfs: " + pattern)
		}
		if len(r.Notices()) != len(patterns)+1 {
			w.Fatalf("want %d conflicts from: %s", len(patterns), r)
		}
	})
	if !slices.ContainsFunc(list(w), func(d api.Draft) bool { return d.Name == name && !d.Lost }) {
		w.Fatal("the draft is gone")
	}
}
