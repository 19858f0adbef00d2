package history

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"guardfs/internal/api"
	"guardfs/tests/harness"
)

// A savedLine is a unique line whose writing to f was acknowledged.
type savedLine struct {
	Text string
	Time time.Time
}

func missingFrom(content string, lines []savedLine) []savedLine {
	return slices.DeleteFunc(slices.Clone(lines), func(line savedLine) bool { return strings.Contains(content, line.Text+"\n") })
}

// inFileOrHistory ends the test unless each line is in f, or in a version of f
// that the log lists and restore gives back. It changes f.
func inFileOrHistory(w *harness.World, lines []savedLine) {
	w.Helper()
	missing := missingFrom(w.Read("f"), lines)
	gone := len(missing)
	versions := slices.DeleteFunc(entries(w, "f"), func(e api.LogEntry) bool { return e.Version == "" })
	for len(missing) > 0 {
		line := missing[0]
		// A line is kept by the next change, or as a change from outside, which may be noticed late.
		slices.SortFunc(versions, func(a, b api.LogEntry) int {
			return cmp.Compare(a.Time.Sub(line.Time).Abs(), b.Time.Sub(line.Time).Abs())
		})
		for i, e := range versions {
			if (i < 200 || e.Session == "outside") && w.Guardfs("restore", "f", "--version", string(e.Version)).Status == 0 {
				if missing = missingFrom(w.Read("f"), missing); !slices.Contains(missing, line) {
					break
				}
			}
		}
		if slices.Contains(missing, line) {
			w.Fatalf("%d of %d acknowledged lines left the file, and %q is in no version either", gone, len(lines), line.Text)
		}
	}
}

// savedLines gives a Python program saved(), and report() to print what it noted.
const savedLines = `
import datetime, json, os, subprocess, sys, time
lines = []
def saved(text): lines.append({"Text": text, "Time": datetime.datetime.now(datetime.timezone.utc).isoformat()})
def report(): print(json.dumps(lines))
def read():
    with open("f") as f: return f.read()
def write(name, text, mode="w"):
    with open(name, mode) as f: f.write(text)
done = os.environ["TMPDIR"] + "/done"
`

func TestAnAppendDuringAReplacementIsNotLost(t *testing.T) {
	const large = "head -c 24M /dev/zero"
	shrink := func(w *harness.World, name string) {
		w.Sh("rm -f f; " + large + " > f").OK()
		run(w, "echo small > t; mv t f", "--session", name, "--gate", "off").OK()
	}
	// Each returns a command that replaces a small f with a large one.
	undo := func(w *harness.World, name string) []string {
		shrink(w, name)
		return []string{"undo", "--session", name}
	}
	restore := func(w *harness.World, name string) []string {
		shrink(w, name)
		return []string{"restore", "f", "--version", string(entries(w, "f", "--session", name)[0].Version)}
	}
	apply := func(w *harness.World, name string) []string {
		w.Sh("rm -f f; echo small > f").OK()
		run(w, "cat f; "+large+" > f", "--draft", name).Reminded(name).OK()
		return []string{"draft", "apply", name}
	}
	type replacement struct {
		prepare func(w *harness.World, name string) []string
		// overrides is set if the command may replace the append, which it must then keep.
		overrides         bool
		noDaemon, outside bool
	}
	harness.Each(t, map[string]replacement{
		"undo":                    {prepare: undo},
		"undo before any daemon":  {prepare: undo, noDaemon: true},
		"restore":                 {prepare: restore, overrides: true},
		"apply":                   {prepare: apply},
		"apply, appended outside": {prepare: apply, overrides: true, outside: true},
		"undo, appended outside":  {prepare: undo, overrides: true, outside: true},
	}, func(w *harness.World, c replacement) {
		var took time.Duration
		// The first round has no append, and finds how long the command takes.
		rounds := quickOrLong(6, 40)
		for round := range rounds + 1 {
			command := w.Command("guardfs", c.prepare(w, fmt.Sprint("round", round))...)
			const read = "head -c1 f >/dev/null; "
			appendLine := func(script string) harness.Result { return run(w, read+script) }
			switch {
			case c.noDaemon:
				w.Guardfs("unmount").OK()
			case c.outside:
				appendLine = w.Terminal(w.Workspace).Eval
			default:
				appendLine = w.Session().Eval
				appendLine(read).OK()
			}
			start, replacing := time.Now(), w.Start(command)
			if round == 0 {
				replacing.Wait().OK()
				took = time.Since(start)
				continue
			}
			time.Sleep(took * time.Duration(round-1) / time.Duration(rounds))
			line := savedLine{fmt.Sprint("appended in round ", round), time.Now()}
			appended, replaced := appendLine("echo "+line.Text+" >> f"), replacing.Wait()

			if replaced.Status != 0 {
				replaced.Exits(1).Says("f is left as it is|nothing was applied")
			} else if w.Stat("f").Size() < 24<<20 {
				w.Fatalf("f is not replaced after: %s", replaced)
			}
			switch {
			case appended.Status != 0:
				appended.Says("Stale file handle")
				replaced.OK()
			case c.overrides:
				inFileOrHistory(w, []savedLine{line})
			case !strings.HasSuffix(w.Read("f"), line.Text+"\n"):
				w.Fatalf("the append succeeded, and is gone after: %s", replaced)
			}
		}
	})
}

func TestNoAppendIsLostToRestoresOfASmallFile(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("seq 1000 > f").OK()
		run(w, "sed -i 1d f").OK()
		version := string(entries(w, "f")[0].Version)
		appender := w.Python()
		appender.Send(savedLines + `
n = 0
while not os.path.exists(done):
    n += 1
    try:
        read()
        write("f", f"append {n}\n", "a")
        saved(f"append {n}")
    except OSError as e:
        assert e.strerror == "Stale file handle", e
    time.sleep(0.001 * (n % 4))`)
		restored := 0
		for range quickOrLong(60, 1000) {
			if r := w.Guardfs("restore", "f", "--version", version); r.Status == 0 {
				restored++
			} else {
				r.Exits(1).Says("f is left as it is")
			}
		}
		w.Write(w.Temp+"/done", "")
		appender.Finish().Exits(0)
		lines := harness.Decode[[]savedLine](appender.Eval("report()"))
		if len(lines) == 0 || restored == 0 {
			w.Fatalf("%d appends and %d restores succeeded, want some of each", len(lines), restored)
		}
		inFileOrHistory(w, lines)
	})
}

func TestAnEditorsSavesSurviveASessionThatRewritesTheFile(t *testing.T) {
	const (
		sed     = `subprocess.run(["sed", "-i", "1s/.*/" + line + "/", "f"], check=True, stderr=subprocess.DEVNULL)`
		rename  = `write("t", line + "\n" + read().partition("\n")[2]); os.rename("t", "f")`
		inPlace = `write("f", line + "\n" + read().partition("\n")[2])`
	)
	type race struct {
		editorRenames bool
		session       string
	}
	harness.Each(t, map[string]race{
		"editor renames, session runs sed":         {true, sed},
		"editor renames, session renames":          {true, rename},
		"editor renames, session writes in place":  {true, inPlace},
		"editor in place, session runs sed":        {false, sed},
		"editor in place, session renames":         {false, rename},
		"editor in place, session writes in place": {false, inPlace},
	}, func(w *harness.World, c race) {
		saves := quickOrLong(100, 2000)
		w.Patience += time.Duration(saves) * 50 * time.Millisecond
		w.Write("f", "session 0\n")
		// The session rewrites the first line, and the editor adds lines below it.
		session := w.Python()
		session.Send(savedLines + `
n = 0
while not os.path.exists(done):
    n += 1
    line = f"session {n}"
    try:
        ` + c.session + `
        saved(line)
    except subprocess.CalledProcessError:
        pass
    except OSError as e:
        assert e.strerror == "Stale file handle", e`)
		// An editor that writes in place can leave the file empty: sed may have read it so.
		save, wait := `write("f", text)`, 0.02
		if c.editorRenames {
			save, wait = `write("../saving", text); os.rename("../saving", "f")`, 5
		}
		lines := harness.Decode[[]savedLine](w.Start(w.Command("python3", "-ISc", savedLines+fmt.Sprintf(`
for n in range(%d):
    time.sleep(0.015)
    # An empty file is one that the session is writing.
    deadline = time.time() + %g
    while not (text := read()) and time.time() < deadline:
        time.sleep(0.001)
    text = (text or "session 0\n") + f"editor {n}\n"
    %s
    saved(f"editor {n}")
write(done, "")
report()`, saves, wait, save))).Wait())
		session.Finish().Exits(0)
		session.Eval("assert lines, 'no write of the session succeeded'").OK()
		session.End()
		w.Guardfs("unmount").OK()

		if lost := missingFrom(w.Read("f"), lines); c.editorRenames && len(lost) > 0 {
			w.Fatalf("the session's writes replaced %d of %d saves, such as %q", len(lost), len(lines), lost[0].Text)
		}
		inFileOrHistory(w, lines)
	})
}
