package service

import (
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"guardfs/gate"
	"guardfs/tests/harness"
)

// Every other test holds its answers against the description too.
func TestTheDescriptionHasEveryEndpointAndNoOther(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		doc, err := description()
		w.Must(err)
		w.Write("f", "text\n")
		a := newAgent(w)
		served := regexp.MustCompile(`/v1(/[a-z]+)+`).FindAllString(a.get("none").refused(gate.NotFound).Message, -1)[1:]
		var described []string
		for path, item := range doc.Paths.Map() {
			prefix, _, _ := strings.Cut(path, "{")
			described = append(described, strings.TrimSuffix(prefix, "/"))
			allowed := strings.Split(a.ask("TRACE", strings.TrimPrefix(prefix, "/v1/"), "").is(http.StatusMethodNotAllowed).header.Get("Allow"), ", ")
			same(w, path, sorted(allowed), sorted(slices.Collect(maps.Keys(item.Operations()))))
		}
		same(w, "the endpoints in docs/openapi.yaml", sorted(described), sorted(served))

		a.put("f", "blind").refused(gate.NotObserved)
		a.ask(http.MethodPost, "observe", `{"paths": ["f"]}`).ok()
		a.put("f", "seen").ok()
		for _, target := range []string{"status", "self", "stat/f", "why/f", "versions", "sessions", "refusals"} {
			a.get(target).ok()
		}
		outsider(w).ask(http.MethodPost, "prune", `{"older_than": "7d"}`).ok()
		outsider(w).ask(http.MethodPost, "stop", `{"if_idle": true}`).ok()
	})
}

func sorted(words []string) string { return strings.Join(slices.Sorted(slices.Values(words)), " ") }

// example returns the first block of commands below a heading of the manual.
func example(w *harness.World, heading string) string {
	page, err := os.ReadFile("../../docs/socket.md")
	w.Must(err)
	_, section, _ := strings.Cut(string(page), heading+"\n")
	block := regexp.MustCompile(`(?m)(^    .*\n)+`).FindString(section)
	if block == "" {
		w.Fatalf("no example below %q", heading)
	}
	return block
}

func TestTheManualsExamples(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("src/api.go", "package api\n")
		w.Sh(example(w, "### From outside a run")).OK()
		w.Holds("hello.txt", "hello")

		s := w.Session()
		out := s.Sh(example(w, "## Files")).OK().Stdout
		for _, want := range []string{`"operation":"create"`, `-tea\n+coffee\n milk`, "}\ndone\n", `{"dropped":true}`} {
			if !strings.Contains(out, want) {
				w.Fatalf("no %q in %s", want, out)
			}
		}
		w.Holds("notes/todo.txt", "all done\n")

		// The last one listens until it is stopped.
		out = s.Sh(`curl() { command curl -sf --max-time 0.5 "$@"; }` + "\n" + example(w, "# The control socket")).Exits(28).Stdout
		same(w, "files described", strings.Count(out, `"path":"src/api.go"`), 2)
		s.Sh("echo > src/api.go").OK()
	})
}
