package realwork

import (
	"slices"
	"strings"
	"testing"
	"time"

	"guardfs/tests/harness"
)

func TestTheScriptsAreADaysWork(t *testing.T) {
	total, unused := 0, strings.Fields("go npm pnpm pip uv cargo make git pre-commit")
	for _, s := range readScripts(t) {
		commands, handovers := s.count()
		if total += commands; handovers < 3 {
			t.Errorf("in %s the sessions take turns %d times, want 3 or more", s.name, handovers)
		}
		for _, step := range s.steps {
			unused = slices.DeleteFunc(unused, func(tool string) bool {
				return step.actor != user && strings.Contains(strings.ReplaceAll(" "+step.command, "/", " "), " "+tool+" ")
			})
		}
	}
	if len(unused) > 0 {
		t.Errorf("no session runs %v", unused)
	}
	if t.Logf("the sessions type %d commands", total); total < 200 {
		t.Error("want 200 or more")
	}
}

func TestADaysWork(t *testing.T) {
	t.Parallel()
	for _, s := range readScripts(t) {
		t.Run(s.name, func(t *testing.T) {
			if harness.Long() {
				harness.Run(t, s.compare)
			} else {
				harness.RunAs(t, "user", s.compare)
			}
		})
	}
}

// compare plays the script bare and guarded. Both start from the same home and at the same
// path, which tools write into their output.
func (s script) compare(w *harness.World) {
	w.Patience = 3 * time.Minute
	equip(w, s)
	w.Sh(`cp -a ~ "$OUTSIDE/home"`).OK()

	s.play(w, "bare", func(actor) harness.Session { return w.Terminal(w.Workspace) })
	bare := describeTree(w)
	w.Sh(`chmod -R u+w . ~ "$TMPDIR"; find . ~ "$TMPDIR" -mindepth 1 -delete; cp -a "$OUTSIDE/home/." ~`).OK()

	s.play(w, "guarded", func(a actor) harness.Session { return w.Session("--session", string(a)) })
	expectNoRefusal(w)
	w.Guardfs("held", "apply").Exits(0)
	if differences := bare.differences(describeTree(w)); len(differences) > 0 {
		w.Errorf("the trees differ in %d places:\n%s", len(differences), strings.Join(differences[:min(len(differences), 30)], "\n"))
	}
}

// play starts each session at its first command, after whatever the user has set up.
func (s script) play(w *harness.World, how string, start func(actor) harness.Session) {
	for _, file := range s.files {
		w.Write(file.Name, string(file.Data))
	}
	shells := map[actor]harness.Session{user: w.Terminal(w.Workspace)}
	for _, step := range s.steps {
		if _, ok := shells[step.actor]; !ok {
			shells[step.actor] = start(step.actor)
		}
		r := shells[step.actor].Sh(step.command)
		if r.Status != step.status {
			w.Fatalf("%s, %s: want status %d from: %s", step.place, how, step.status, r)
		}
		for _, text := range step.output {
			if !strings.Contains(r.Stdout+r.Stderr, text) {
				w.Fatalf("%s, %s: want %q from: %s", step.place, how, text, r)
			}
		}
	}
	for _, shell := range shells {
		shell.End().Exits(0)
	}
}
