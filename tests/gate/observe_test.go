package gate

import (
	"testing"

	"guardfs/tests/harness"
)

func TestScenario07ToolRunsDoNotRefresh(t *testing.T) {
	harness.Each(t, map[string]string{
		"rg":       "rg Theirs",
		"git diff": "git diff | grep Theirs",
		"go vet":   "go vet .",
		"python":   "python3 -B -m unittest -q test_f",
	}, func(w *harness.World, tool string) {
		w.Write("go.mod", "module p\n")
		w.Write("f.go", formatted)
		w.Write("test_f.py", `import unittest
class Test(unittest.TestCase):
    def test(self):
        with open("f.go") as f:
            self.assertIn("Theirs", f.read())
`)
		w.Commit()
		a, b := w.Session(), w.Session()
		a.Sh("cat f.go").OK()
		b.Sh("cat f.go; echo 'var Theirs = 2' >> f.go").OK()
		a.Sh(tool).OK()
		refuses(w, a, "echo mine > f.go", stale, "f.go")
	})
}

func TestScenario08ReadsThatDoNotCountForTheSession(t *testing.T) {
	harness.Each(t, map[string]string{
		"grep":      "grep exit f",
		"rg":        "rg exit f",
		"git":       "git hash-object f",
		"find":      "find . -size +0",
		"rsync":     `rsync f "$TMPDIR"`,
		"stat":      "stat f",
		"readdir":   "ls -l",
		"executing": "./f",
		"a shell":   "read -r line < f",
		"wc":        "wc -l f",
		"cp":        `cp f "$TMPDIR"`,
	}, func(w *harness.World, look string) {
		w.Write("f", "#!/bin/sh\nexit 0\n")
		w.Sh("chmod +x f").OK()
		a := w.Session()
		a.Sh(look).OK()
		refuses(w, a, overwrite, notObserved, "f")
	})
}

func TestExecutingAProgramObservesNothingForItself(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("cp /bin/sh f").OK()
		refuses(w, w.Session(), `./f -c 'echo mine > t; mv t f'`, notObserved, "f")
	})
}

func TestRsyncMayNotReplaceWhatItOpened(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		refuses(w, withNew(w), "rsync --no-whole-file --checksum new f", notObserved, "f")
	})
}

func TestViewersObserveForTheSession(t *testing.T) {
	harness.Each(t, map[string]string{
		"head": "head -c 1 f", "tail": "tail -1 f", "sed": "sed -n 1p f", "awk": "awk 1 f",
		"nl": "nl f", "less": "less f", "jq": "jq . f", "sort": "sort f",
		"cat into a file": `cat f > "$TMPDIR/copy"`,
		"guardfs observe": "guardfs observe f",
	}, func(w *harness.World, view string) {
		w.Write("f", "{}\n")
		a := w.Session()
		a.Sh(view).OK()
		overwrites(w, a)
	})
}

func TestEveryProgramCanBeAViewer(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", old)
		w.Write(w.Home+"/p.toml", "[gate]\nviewers = ['*']\n")
		a, b := w.Session("--policy", w.Home+"/p.toml"), w.Session()
		b.Sh("wc -l f").OK()
		refuses(w, b, overwrite, notObserved, "f")
		a.Sh("wc -l f").OK()
		overwrites(w, a)
	})
}

type rewriter struct{ before, script, after string }

func TestScenario09EditorsOnAnUnreadFile(t *testing.T) {
	harness.Each(t, map[string]rewriter{
		"sed -i":   {old, "sed -i s/old/mine/ f", mine},
		"perl -i":  {old, "perl -i -pe s/old/mine/ f", mine},
		"gofmt -w": {unformatted, "gofmt -w f", formatted},
		"patch":    {old, `printf -- '--- f\n+++ f\n@@ -1 +1 @@\n-old\n+mine\n' | patch f`, mine},
		"vim":      {old, "vim -u NONE -i NONE -N -es -c s/old/mine/ -c wq f", mine},
		// vim makes no backup, and so no rename, of a file below $TMPDIR or with a link.
		"vim by rename": {old, "vim -u NONE -i NONE -N -es -c 'set backupcopy=no backupskip=' -c s/old/mine/ -c wq f", mine},
		"jq":            {`{"a":1}`, "jq . f > t && mv t f", "{\n  \"a\": 1\n}\n"},
	}, func(w *harness.World, c rewriter) {
		w.Write("f", c.before)
		w.Commit()
		w.Session().Sh(c.script).OK()
		w.Holds("f", c.after)
		w.Sh("git status --short").Prints(" M f\n")
	})
}

// formatters each turn unformatted into something else, in the file f.
var formatters = map[string]rewriter{
	"gofmt -w": {unformatted, "gofmt -w f", formatted},
	"sed -i":   {unformatted, "sed -i s/1/2/ f", "package p\nvar  X = 2\n"},
	"perl -i":  {unformatted, "perl -i -pe s/1/2/ f", "package p\nvar  X = 2\n"},
}

func TestScenario10OwnFormatterKeepsTheSessionCurrent(t *testing.T) {
	harness.Each(t, formatters, func(w *harness.World, c rewriter) {
		w.Write("f", c.before)
		a := w.Session()
		a.Sh("cat f").OK()
		a.Sh(c.script).OK()
		w.Holds("f", c.after)
		overwrites(w, a)
	})
}

func TestScenario11FormatterDoesNotRefresh(t *testing.T) {
	harness.Each(t, formatters, func(w *harness.World, c rewriter) {
		w.Write("f", old)
		a, b := w.Session(), w.Session()
		a.Sh("cat f").OK()
		b.Sh("cat f; printf %s " + harness.Quote(c.before) + " > f").OK()
		a.Sh(c.script).OK()
		w.Holds("f", c.after)
		refuses(w, a, overwrite, stale, "f")
	})
}

func TestFormattingAnUnreadFileObservesNothing(t *testing.T) {
	harness.Each(t, formatters, func(w *harness.World, c rewriter) {
		w.Write("f", c.before)
		a := w.Session()
		a.Sh(c.script).OK()
		refuses(w, a, overwrite, notObserved, "f")
	})
}

func TestScenario13AReadCoversDescendants(t *testing.T) {
	harness.Each(t, map[string]string{
		"child":       `subprocess.run(["sh", "-c", "echo mine > f"], check=True)`,
		"new session": `subprocess.run(["sh", "-c", "(echo mine > f); exit"], check=True, start_new_session=True)`,
	}, func(w *harness.World, spawn string) {
		w.Write("f", old)
		w.Session().Sh(python("import subprocess\nopen('f').read(1)\n" + spawn)).OK()
		w.Holds("f", mine)
	})
}

func TestObservationsFollowOwnRenames(t *testing.T) {
	type move struct{ script, to string }
	harness.Each(t, map[string]move{
		"file":                {"mv d/e/f g", "g"},
		"directory":           {"mv d/e d/x", "d/x/f"},
		"directory above":     {"mv d x", "x/e/f"},
		"through a symlink":   {"ln -s d/e/f link", "link"},
		"symlinked directory": {"ln -s d/e link", "link/f"},
	}, func(w *harness.World, c move) {
		w.Write("d/e/f", old)
		a, b := w.Session(), w.Session()
		a.Sh("cat d/e/f").OK()
		a.Sh(c.script).OK()
		b.Sh("echo theirs > " + c.to).Fails().Says(string(notObserved))
		a.Sh("echo mine > " + c.to).OK()
		w.Holds(c.to, mine)
	})
}

func TestRenamingDoesNotRefresh(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("d/f", old)
		w.Write("d/unread", old)
		a := w.Session()
		a.Sh("cat d/f").OK()
		w.Write("d/f", theirs)
		a.Sh("mv d e").OK()
		refuses(w, a, "echo mine > e/f", stale, "e/f")
		refuses(w, a, "echo mine > e/unread", notObserved, "e/unread")
	})
}

func TestAReadThroughASymlinkObservesItsTarget(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", old)
		a := w.Session()
		a.Sh("ln -s f link; cat link").Prints(old)
		overwrites(w, a)
	})
}

func TestRecreatingAFileGivesNoObservation(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", old)
		w.Write("seen", old)
		a := w.Session()
		a.Sh("cat seen").OK()
		a.Sh(python(`for name in "f", "seen":
    os.unlink(name)
    open(name, "w").write("again")`)).OK()
		refuses(w, a, overwrite, notObserved, "f")
		a.Sh("echo mine > seen").OK()
	})
}
