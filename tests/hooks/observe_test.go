package hooks

import (
	"strconv"
	"strings"
	"testing"

	"guardfs/tests/harness"
)

func TestWhatShowsANeverSeenFile(t *testing.T) {
	harness.Each(t, map[string]string{
		"the read tool":     `read("f", 5, 6)`,
		"cat":               `sh("cat f")`,
		"a redirect":        `sh("cat < f")`,
		"one line":          `sh("sed -n 7p f")`,
		"a pipe":            `sh("cat -n f | tail -4")`,
		"python":            `sh("python3 -c 'print(open(\"f\").read())'")`,
		"then its own edit": `sh("cat f; sed -i s/line/row/ f")`,
		"loaded":            `hook("start", loaded=[os.path.abspath("f")])`,
		"later output":      `call(lambda: subprocess.call("cat f > $TMPDIR/out; :", shell=True) and "", command="cat f > $TMPDIR/out"); hook("after", shown=open(os.environ["TMPDIR"] + "/out").read())`,
	}, func(w *harness.World, program string) {
		a := start(w)
		a.passes(program)
		a.passes(`write("f", "mine\n")`)
		w.Holds("f", "mine\n")
	})
}

func TestWhatDoesNotShowIt(t *testing.T) {
	harness.Each(t, map[string]string{
		"the agent's own open": `open("f").read(); time.sleep(1.1)`,
		"a silent cat":         `sh("cat f > /dev/null")`,
		"a count":              `sh("cat f | wc -l")`,
		"a search":             `sh("grep -n line f")`,
		"a hit in a pipe":      `sh("cat f | grep 'line 7 '")`,
		"a quotation":          `sh("python3 -c 'print(open(\"f\").readlines()[6])'")`,
		"past its end":         `read("f", 500)`,
		"a shared header":      `sh("head -5 f > g"); sh("cat g; wc -l f")`,
		"an edit":              `edit("f", "line 1 ", "row 1 ")`,
		"a child in no call":   `subprocess.run(["cat", "f"], stdout=subprocess.DEVNULL)`,
		"a sub-agent's read":   `read("f", observer="sub")`,
	}, func(w *harness.World, program string) {
		a := start(w)
		a.passes(program)
		w.Untouched("f", func() {
			a.is(`write("f", "mine\n")`, "FS_NOT_OBSERVED: f exists")
			a.is(`sh("echo mine > f")`, "FS_NOT_OBSERVED: f exists")
		})
	})
}

func TestAChangeIsSeenOnlyByItsLines(t *testing.T) {
	type look struct {
		change, program string
		sees            bool
	}
	const add, remove, two = `echo 'def theirs():' >> f`, "sed -i 20d f", "sed -i '2s/of/in/; 29s/of/in/' f"
	const first, last = "sed -i 1d f", "sed -i '28,$d' f"
	harness.Each(t, map[string]look{
		"lines that happen to be last":  {last, `sh("sed -n 21,27p f")`, false},
		"a window that happens to end":  {last, `read("f", 21, 27)`, false},
		"a window that says it ends":    {last, `read("f", 21, after=dict(at_end=True))`, true},
		"tail at the end":               {last, `sh("tail -3 f")`, true},
		"sed to the end":                {last, `sh("sed -n '21,$p' f")`, true},
		"all, for the end":              {last, `sh("cat f")`, true},
		"a diff of the end":             {last, `sh("git diff")`, true},
		"a diff cut before the end":     {last, `sh("git diff | head -8")`, false},
		"lines that happen to be first": {first, `sh("cat f | grep -A2 'line 2 '")`, false},
		"head at the start":             {first, `sh("head -3 f")`, true},
		"sed from the start":            {first, `sh("sed -n 1,3p f")`, true},
		"a numbered start":              {first, `sh("nl -ba f | head -3")`, true},
		"a window at the start":         {first, `read("f", 1, 3)`, true},
		"a diff of the start":           {first, `sh("git diff")`, true},
		"head":                          {add, `sh("head -3 f")`, false},
		"tail":                          {add, `sh("tail -1 f")`, true},
		"a search hit":                  {add, `sh("grep theirs f")`, false},
		"git diff":                      {add, `sh("git diff")`, true},
		"git diff in colour":            {add, `sh("git diff --color=always")`, true},
		"git diff, cut":                 {add, `sh("git diff | head -6")`, false},
		"git show":                      {add + "; git commit -qam theirs", `sh("git show")`, true},
		"another file's diff":           {"cp f g; git add g; " + add + "; cp f g", `sh("git diff g")`, false},
		"guardfs diff":                  {add, `sh("guardfs diff f")`, true},
		"guardfs diff, unseen":          {add, `sh("guardfs diff f > /dev/null")`, false},
		"guardfs observe":               {add, `sh("guardfs observe f")`, true},
		"a line that is common":         {"echo 'line 2 of the file' >> f", `sh("head -3 f")`, false},
		"around a removal":              {remove, `read("f", 19, 20)`, true},
		"before a removal":              {remove, `read("f", 1, 19)`, false},
		"one of two":                    {two, `read("f", 1, 5)`, false},
		"one, then the other":           {two, `read("f", 1, 5); read("f", 25)`, true},
	}, func(w *harness.World, c look) {
		a := start(w)
		a.passes(`read("f")`)
		w.Sh(c.change).OK()
		a.passes(c.program)
		if c.sees {
			a.passes(`write("f", "mine\n")`)
			w.Holds("f", "mine\n")
		} else {
			w.Untouched("f", func() { a.is(`write("f", original)`, "FS_STALE_VERSION") })
		}
	})
}

func TestTheSameChangeInAnotherFileShowsNothing(t *testing.T) {
	type look struct {
		// twin is the other file. Both get a line after their 25th.
		twin, command string
		sees          bool
	}
	const ending, beginning, same = "{ echo other; tail -8 f; } > g", "{ head -27 f; echo other; } > g", "cp f g"
	harness.Each(t, map[string]look{
		"head of both":                   {ending, "head -20 g f", false},
		"a count":                        {beginning, "cat g; wc -l f", false},
		"a silent program":               {ending, `cat g; python3 -c "open('f').read()"`, false},
		"a search":                       {ending, "grep -C2 theirs g; head -3 f", false},
		"a copy":                         {same, "cat g; md5sum f", false},
		"both whole":                     {ending, "cat g f", true},
		"both copies whole":              {same, "cat g f", true},
		"windows of both copies":         {same, "tail -n 9 g f", true},
		"a window that tells them apart": {ending, "tail -12 f; wc -l g", true},
		"a diff of both":                 {same, "git diff; wc -l f g", true},
	}, func(w *harness.World, c look) {
		w.Write("f", original)
		w.Sh(c.twin).OK()
		w.Commit()
		a := start(w)
		a.passes(`read("f")`)
		w.Sh("sed -i '/line 25 /a theirs()' f g").OK()
		a.passes("sh(" + strconv.Quote(c.command) + ")")
		if c.sees {
			a.passes(`write("f", "mine\n")`)
			w.Holds("f", "mine\n")
		} else {
			w.Untouched("f", func() { a.is(`write("f", original)`, "FS_STALE_VERSION") })
		}
	})
}

func TestARelativeDiffShowsTheFileInItsDirectory(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", original)
		w.Write("in/f", original)
		w.Commit()
		a := start(w)
		a.passes(`read("f"); read("in/f")`)
		w.Sh("echo theirs | tee -a f in/f").OK()
		a.passes(`sh("cd in; git diff --relative"); write("in/f", "mine\n")`)
		w.Untouched("f", func() { a.is(`write("f", original)`, "FS_STALE_VERSION") })
	})
}

func TestAChangeThatIsCutFromItsBatchIsNotSeen(t *testing.T) {
	type batch struct {
		// The file is a third of the room, and pad more than all of it.
		commands string
		sees     bool
	}
	harness.Each(t, map[string]batch{
		"nothing cut":   {`"cat f", "seq 9", "cat f"`, true},
		"at the start":  {`"cat f", pad`, true},
		"at the end":    {`pad, "cat f"`, true},
		"in the middle": {`pad, "cat f", pad`, false},
		"pushed out":    {`"seq 300", "cat f", pad`, false},
		"a diff":        {`pad, "git diff", pad`, false},
		"cut at once":   {`"seq 300", "cat f; " + pad`, false},
	}, func(w *harness.World, c batch) {
		a := start(w)
		a.passes(`read("f"); pad = "seq 600"`)
		addTheirs(w)
		a.passes(`for command in ` + c.commands + `: sh(command, after=dict(batch="1", room=2000))`)
		a.passes(`sh(pad, after=dict(batch="2", room=2000))`)
		if c.sees {
			a.passes(`write("f", "mine\n")`)
			w.Holds("f", "mine\n")
		} else {
			w.Untouched("f", func() { a.is(`write("f", original)`, "FS_STALE_VERSION", "+def theirs") })
		}
	})
}

func TestEscapesNeedNotBeShown(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("log", "\x1b[31mred line\x1b[0m\n")
		start(w).passes(`call(lambda: subprocess.check_output("cat log; :", shell=True) and "red line\n", command="cat log"); write("log", "mine\n")`)
		w.Holds("log", "mine\n")
	})
}

func TestWithinOneCommandAReadCoversWhatIsDerivedFromIt(t *testing.T) {
	harness.Each(t, map[string]string{
		"sed":                    "sed -i s/line/row/ f",
		"a rename":               "sed s/line/row/ f > t && mv t f",
		"a pipeline":             "cat f | sed s/line/row/ | cat > t && mv t f",
		"from a temp root":       "sed s/line/row/ f > $TMPDIR/t && cp $TMPDIR/t f",
		"a redirect":             "sed s/line/row/ f > t && cat t > f",
		"from a backup":          "cp f f.bak && sed s/line/row/ f.bak > f",
		"a copy":                 "cp f t; sed -i s/line/row/ t; cp t f",
		"a searcher as a filter": "grep -v nothing f > t && mv t f && sed -i s/line/row/ f",
	}, func(w *harness.World, command string) {
		a := start(w)
		a.passes(`read("f")`)
		addTheirs(w)
		a.passes("sh(" + strconv.Quote(command) + ")")
		w.Holds("f", strings.ReplaceAll(original, "line", "row")+theirs)
		w.Untouched("f", func() { a.is(`write("f", original)`, "FS_STALE_VERSION") })
	})
}

func TestItDoesNotCoverWhatWasComposedBeforehand(t *testing.T) {
	const heredoc = ` + " <<EOF\n" + original + "EOF"`
	harness.Each(t, map[string]string{
		"head":              `"head -1 f && echo old > f"`,
		"cat":               `"cat f && cat > f"` + heredoc,
		"a pipe":            `"cat f | head -1; cat > f"` + heredoc,
		"a count":           `"wc -l f; tee f"` + heredoc,
		"the shell":         `"read line < f; cat > f"` + heredoc,
		"a rename":          `"wc -l f; (cat > t; mv t f)"` + heredoc,
		"an old copy":       `"head -1 f; git show HEAD:f > f"`,
		"a counted copy":    `"wc -l f; git show HEAD:f > t; cp t f"`,
		"a removal":         `"wc -l f; rm f; echo old > f"`,
		"a head and a text": `"{ head -3 f; echo new body; } > t && mv t f"`,
		"from a temp root":  `"wc -l f > n; (cat > $TMPDIR/t; mv $TMPDIR/t f)"` + heredoc,
		"an empty file":     `"wc -l f; : > f"`,
		"append, replace":   `"sed -i s/xx/y/ f; echo >> f; echo old > f"`,
	}, func(w *harness.World, command string) {
		a := start(w)
		a.passes(`read("f")`)
		addTheirs(w)
		a.is("sh("+command+")", "FS_STALE_VERSION")
		if !strings.Contains(w.Read("f"), theirs) {
			w.Fatal("the change was lost")
		}
	})
}

func TestAShellThatWritesLineByLineIsRefusedWhole(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "first line\n")
		a := start(w)
		a.passes(`read("f")`)
		w.Write("f", "first line\ntheir line\n")
		w.Untouched("f", func() { a.is(`sh('text=$(cat f); echo "$text" > f')`, "FS_STALE_VERSION") })
	})
}

func TestAChangeAfterTheReadOfALongCommandIsNotSeen(t *testing.T) {
	harness.Each(t, map[string]string{"a removal": "sed -i 1,5d f", "an indent": "sed -i '10s/^/    /' f"}, func(w *harness.World, change string) {
		a := start(w)
		a.meanwhile(`sh("cat f; touch $TMPDIR/waiting; until [ -e $TMPDIR/go ]; do sleep .01; done")`, func() { w.Sh(change).OK() })
		w.Untouched("f", func() { a.is(`write("f", original)`, "FS_STALE_VERSION") })
	})
}

func TestAnOldCopyDoesNotPassForAnAppend(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		a := start(w)
		a.passes(`read("f")`)
		w.Sh("sed -i '21,$d' f").OK()
		w.Untouched("f", func() { a.is(`sh("wc -l f; tee f <<EOF\n" + original + "EOF")`, "FS_STALE_VERSION") })
	})
}

func TestAFileThatIsNoTextCanBeObserved(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("data", "\x00\x01")
		a := start(w)
		a.is(`sh("echo mine > data")`, "FS_NOT_OBSERVED", "run: guardfs observe "+w.Workspace+"/data")
		a.passes(`sh("guardfs observe data"); sh("echo mine > data")`)
	})
}
