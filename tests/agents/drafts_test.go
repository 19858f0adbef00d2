package agents

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"guardfs/tests/agents/driver"
	"guardfs/tests/harness"
)

const (
	settings = "width = 1\n\n\nheight = 1\n\n\ndepth = 1\n\n\nweight = 1\n"
	// testSettings needs a module that git ignores.
	testSettings = `python3 -BS -c 'from deps.report import report; import settings; report(settings)'`
	reportModule = `def report(s): print("passed with", s.width, s.height, s.depth, s.weight)` + "\n"
)

// drafter is an agent with a draft of its own name, in which it changes one line of the settings.
type drafter struct {
	driver.Agent
	old, replacement string
	// passes is what its test prints then.
	passes string
	*driver.Conversation
}

func (d *drafter) start(w *harness.World) {
	d.Conversation = driver.Start(w, d.Agent, driver.Options{Guarded: true, RunFlags: []string{"--draft", d.Name()}})
}

func (d *drafter) shows(w *harness.World, step driver.Step, want string) {
	w.Helper()
	if shown := d.Do(step); !strings.Contains(shown, want) {
		w.Fatalf("want %q in what %s was shown:\n%s", want, d.Name(), shown)
	}
}

func (d *drafter) testAndCommit(w *harness.World, message string) {
	w.Helper()
	d.shows(w, driver.Shell(fmt.Sprintf("%s && git -c user.name=%s commit -qam %s", testSettings, d.Name(), message)), "passed with "+d.passes)
}

func TestThreeAgentsLandTheirDrafts(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		w.Write("settings.py", settings)
		w.Write("deps/report.py", reportModule)
		w.Write(".gitignore", "/deps\n")
		w.Commit()
		userCommits := func(weight int) {
			w.Sh(fmt.Sprintf(`sed -i '/^weight/s/[0-9]/%d/' settings.py; git commit -qam weight%[1]d`, weight)).OK()
		}
		claude := &drafter{Agent: driver.Claude, old: "width = 1", replacement: "width = 2", passes: "2 1 1 1"}
		openCode := &drafter{Agent: driver.OpenCode, old: "height = 1", replacement: "height = 3", passes: "1 3 1 1"}
		codex := &drafter{Agent: driver.Codex, old: "width = 1", replacement: "width = 4", passes: "4 1 1 1"}
		all := []*drafter{claude, openCode, codex}
		for _, d := range all {
			d.start(w)
		}
		userCommits(5)
		for _, d := range all {
			d.shows(w, driver.Read("settings.py"), "weight = 1")
			d.Do(driver.Edit("settings.py", d.old, d.replacement))
		}
		// At the kill, all three are running, and two have committed.
		claude.testAndCommit(w, "wider")
		openCode.testAndCommit(w, "higher")
		w.Must(unix.Kill(w.Status().PID, unix.SIGKILL))
		for _, d := range all {
			d.End().Says("guardfs: .*daemon")
		}
		userCommits(6)
		codex.start(w)
		codex.testAndCommit(w, "widest")
		codex.End()

		w.Write("notes", "the user's\n")
		w.Guardfs("draft", "apply", "claude").OK()
		w.Guardfs("draft", "apply", "opencode").OK()
		w.Untouched("settings.py", func() {
			w.Guardfs("draft", "apply", "codex").Exits(1).Says("settings.py has been changed.* at line 1")
			w.Guardfs("draft", "update", "codex").Exits(1).Says("has a conflict")
		})
		const marked = "<<<<<<< real directory\nwidth = 2\n=======\nwidth = 4\n>>>>>>> draft"
		codex.start(w)
		codex.shows(w, driver.Read("settings.py"), "real directory")
		codex.Do(driver.Edit("settings.py", marked, "width = 8"))
		codex.passes = "8 3 1 6"
		codex.testAndCommit(w, "resolved")
		codex.End()
		w.Guardfs("draft", "apply", "codex").OK()

		w.Sh(testSettings + "; git log --reverse --format='%s %an'; git status --short; git fsck --no-dangling; guardfs draft list --json | jq length").
			Prints("passed with 8 3 1 6\ncommit Test\nweight5 Test\nweight6 Test\nwider claude\nhigher opencode\nwidest codex\nresolved codex\n?? notes\n0\n")
	})
}
