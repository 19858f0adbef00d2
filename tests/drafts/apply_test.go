package drafts

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/tests/harness"
)

func TestEachKindOfConflictLandsNothing(t *testing.T) {
	type clash struct{ draft, real, says string }
	harness.Each(t, map[string]clash{
		"both edit":            {"sed -i s/old/draft/ f", "echo real > f", "f has been changed"},
		"same size and time":   {"sed -i s/old/one/ f", "touch -r f $TMPDIR/t; echo two > f; touch -r $TMPDIR/t f", "f has been changed"},
		"a large file":         {"head -c1 big > /dev/null; echo x >> big", "touch -r big $TMPDIR/t; printf x | dd of=big conv=notrunc status=none; touch -r $TMPDIR/t big", "big has been changed"},
		"edit and remove":      {"sed -i s/old/draft/ f", "rm f", "f has been removed"},
		"remove and edit":      {"rm f", "echo real > f", "f has been changed"},
		"both create":          {"echo draft > n", "echo real > n", "n has been created"},
		"a file and a dir":     {"echo draft > n", "mkdir n", "n has been created"},
		"a dir made again":     {"rm -r d; mkdir d", "echo real > d/g", "d/g has been changed"},
		"the dir is a symlink": {"echo draft > d/n", `rm -r d; ln -s "$OUTSIDE" d`, "d/n lies in a directory"},
		"both move a symlink":  {"ln -sfn d link", "ln -sfn big link", "link has been changed"},
		"a file git ignores":   {"echo draft > out.log", "echo real > out.log", "out.log has been changed"},
	}, func(w *harness.World, c clash) {
		w.Sh("mkdir d; echo old | tee f d/g out.log > /dev/null; ln -s f link; printf '*.log\nbig\n' > .gitignore; truncate -s 17M big").OK()
		w.Commit()
		in(w, "a", "echo harmless > 0; echo harmless > z; "+c.draft).OK()
		w.Sh(c.real).OK()
		conflicts(w, "a", c.says)
		w.Sh(`ls "$OUTSIDE"`).Prints("")
	})
}

func TestWhatIsNoConflict(t *testing.T) {
	type pair struct{ draft, real, check, want string }
	harness.Each(t, map[string]pair{
		"other files":            {"sed -i s/old/draft/ f", "echo real > d/g", "cat f d/g", "draft\nreal\n"},
		"the same bytes":         {"sed -i s/old/draft/ f", "touch f; cp f t; mv t f", "cat f", "draft\n"},
		"a chmod, an edit":       {"chmod 600 f", "echo real > f", "cat f; stat -c %a f", "real\n600\n"},
		"a chmod":                {"sed -i s/old/draft/ f", "chmod 700 f", "cat f; stat -c %a f", "draft\n700\n"},
		"the same change":        {"sed -i s/old/new/ f; rm d/g; mkdir n", "echo new > f; rm d/g; mkdir n", "cat f; ls d", "new\n"},
		"only touched":           {"touch f; : <> d/g", "echo real > f; rm d/g", "cat f; ls d", "real\n"},
		"changed and back":       {"cat f; echo x > f; echo old > f", "echo real > f", "cat f", "real\n"},
		"a refused write":        {"! echo x > f; ! echo x > d/g", "echo real > f; rm -r d", "cat f; ls", "real\nf\n"},
		"one new directory":      {"mkdir n; echo 1 > n/1", "mkdir n; echo 2 > n/2", "cat n/*", "1\n2\n"},
		"git status twice":       {"touch f; git status --short", "touch d/g; git status --short", "git status --short", ""},
		"add and status":         {"echo n > n; git add n", "touch f; git status --short", "git status --short", "A  n\n"},
		"rename and edit":        {"mv f g", "echo real > f", "cat g; ls", "real\nd\ng\n"},
		"an edit in a moved dir": {"mv d e", "echo real > d/g", "cat e/g; ls", "real\ne\nf\n"},
		"both stage":             {"git rm -q --cached f", "git rm -q --cached d/g", "git ls-files", ""},
		"scratch":                {"echo draft > f.o; echo draft > g.o", "echo real > f.o", "cat f.o g.o", "real\ndraft\n"},
		"scratch in a dir":       {"rm -r d", "echo real > d/f.o", "ls d", "f.o\n"},
	}, func(w *harness.World, c pair) {
		w.Sh("mkdir d; echo old | tee f d/g > /dev/null").OK()
		w.Commit()
		in(w, "a", c.draft).Exits(0)
		w.Sh(c.real).OK()
		apply(w, "a").OK()
		w.Sh(c.check).Prints(c.want)
		holdsDrafts(w, 0)
	})
}

func TestALaterChangeThatShowsThroughMustBeRead(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		w.Write(".env", "old\n")
		gated, ungated := w.Session("--draft", "gated"), w.Session("--draft", "ungated", "--gate", "off")
		for _, s := range []harness.Session{gated, ungated} {
			s.Sh("cat .env").Prints("old\n")
		}
		w.Write(".env", "the user's\n")
		gated.Sh("echo draft > .env").Refused(gate.StaleVersion, ".env")
		ungated.Sh("echo draft > .env").OK()
		ungated.End()
		gated.Sh("cat .env; echo draft >> .env").Prints("the user's\n")
		gated.End()
		w.Guardfs("unmount").OK() // both bases are on the disk
		conflicts(w, "ungated", ".env was changed after the draft began")
		apply(w, "gated").OK()
		w.Holds(".env", "the user's\ndraft\n")
	})
}

func TestThePatchIsOnTheBase(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh(`seq 20 > f; echo x > gone; echo 'bin/' > .gitignore`).OK()
		w.Commit()
		in(w, "a", `sed -i 's/^2$/draft/' f; rm gone; printf 'a\0b' > binary; echo new > 'odd name'; chmod +x 'odd name'; mkdir -p bin node_modules/m; touch bin/app node_modules/m/{1,2}`).OK()
		w.Sh("sed -i 's/^19$/real/' f").OK()
		w.Sh("guardfs draft diff a | git apply").Exits(0).Says(`also lands .*: bin/ \(1\), node_modules/ \(2\)\.`)
		w.Sh("grep '[a-z]' f; git status --short").Prints("draft\nreal\n M f\n D gone\n?? binary\n?? \"odd name\"\n")
		w.Sh("guardfs draft diff a bin | head -1").Prints("diff --git a/bin/app b/bin/app\n")
	})
}

func TestAnApplyWaitsForAnotherGit(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		in(w, "a", "git rm -q f").OK()
		w.Sh("touch .git/index.lock; (sleep 0.5; test -e f && rm .git/index.lock) & guardfs draft apply a > /dev/null; wait; git status --short").Prints("D  f\n")
	})
}

func TestSkippedPathsStayInTheDraft(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("echo old | tee f g > /dev/null").OK()
		in(w, "a", "sed -i s/old/draft/ f g; mkdir n; echo 1 > n/1").OK()
		w.Write("f", "real\n")
		leftAlone(w, func() {
			apply(w, "a", "--skip", "f", "--skip", "nn").Exits(1).Says("nn is neither.*nothing was applied")
			apply(w, "a", "-n", "--skip", "f", "--skip", "n").Prints("leave    f\nleave    n/\nleave    n/1\nreplace  g\n")
		})
		apply(w, "a", "--skip", "f", "--skip", "n").OK()
		w.Sh("cat f g; ls").Prints("real\ndraft\nf\ng\n")
		w.Sh("cat " + harness.Quote(string(list(w)[0].Mountpoint)) + "/f").Prints("draft\n")

		in(w, "a", "sed -i s/draft/again/ g; cat n/1").Prints("1\n")
		w.Write("f", "old\n")
		apply(w, "a").OK()
		w.Sh("cat f g n/1").Prints("draft\nagain\n1\n")
		holdsDrafts(w, 0)
	})
}

func TestApplyRespectsProtectedPaths(t *testing.T) {
	type plant struct {
		script, path string
		held         bool
	}
	harness.Each(t, map[string]plant{
		"a hook":            {"mkdir -p .git/hooks; echo x > .git/hooks/pre-commit", ".git/hooks/pre-commit", true},
		"a setting":         {"git config core.fsmonitor ./evil", ".git/config", false},
		"a pattern":         {"echo x > sub/.envrc", "sub/.envrc", true},
		"a removal":         {"rm .mcp.json", ".mcp.json", true},
		"a symlink":         {"ln -s sub .vscode", ".vscode", true},
		"a bare repository": {"mkdir -p b/objects b/hooks; touch b/HEAD b/hooks/update", "b/hooks/update", true},
		"half of one":       {"mkdir sub/objects; touch sub/HEAD", "sub/", false},
	}, func(w *harness.World, c plant) {
		w.Sh("mkdir -p sub/hooks; touch sub/hooks/update; echo {} > .mcp.json").OK()
		w.Commit()
		look := "ls -d " + c.path + " 2> /dev/null || :"
		before, after := w.Sh(look).OK().Stdout, in(w, "a", "echo harmless > f; "+c.script+"; "+look, "--mode", "danger-full-access").OK().Stdout
		if c.held {
			apply(w, "a").OK()
			w.Sh(look).Prints(before)
			w.Guardfs("held", "apply").OK()
		} else {
			leftAlone(w, func() {
				apply(w, "a").Exits(1).Says("guardfs: " + c.path + ".*protected").Says("FS_SANDBOX_DENIED: nothing was applied.*--mode danger-full-access")
			})
			apply(w, "a", "--mode", "danger-full-access").OK()
		}
		w.Sh(look).Prints(after)
		w.Holds("f", "harmless\n")
	})
}

func TestApplyGoesIntoHistoryAndCanBeUndone(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("mkdir d; echo old | tee f d/g todir > /dev/null").OK()
		w.Commit()
		const state = `git status --short; git log --format=%s; git fsck --no-dangling; find . -path ./.git -prune -o -printf '%p %y %m\n' | sort; cat f`
		before := w.Sh(state).OK().Stdout
		reader := w.Session()
		reader.Sh("cat f").Prints("old\n")
		after := in(w, "a", "sed -i s/old/new/ f; chmod +x f; rm -r d todir; echo d > d; mkdir todir; ln -s ../f todir/l; git add -A; git commit -qm draft; "+state).OK().Stdout
		apply(w, "a").OK()
		reader.Sh("echo mine > f").Refused(gate.StaleVersion, "f")
		reader.Sh("cat d").Prints("d\n")
		w.Sh(state).Prints(after)
		w.Sh("guardfs log f | grep -c 'draft-a@.* replace'").Prints("1\n")
		w.Guardfs("undo", "--session", "draft-a").OK()
		w.Sh(state).Prints(before)
	})
}

func TestLandedSourcesAreNewerThanAnyBuild(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("Makefile", "out: a b\n\t@cat a b > out\n")
		w.Sh("echo old | tee a b > /dev/null; echo out > .gitignore").OK()
		w.Commit()
		in(w, "a", "sed -i s/old/draft/ a; make").OK()
		w.Write("b", "real\n")
		apply(w, "a").OK()
		w.Sh("make; cat out").Prints("draft\nreal\n")
	})
}

func TestAFileThatASessionIsWritingConflicts(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "old\n")
		in(w, "a", "sed -i s/old/draft/ f").OK()
		s := w.Session()
		s.Eval("cat f; exec 7> f; echo old >&7").Prints("old\n")
		conflicts(w, "a", "f is being written")
	})
}

func TestOfRacingAppliesExactlyOneLands(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("for i in $(seq 50); do echo old > $i; done").OK()
		results := make([]harness.Result, 6)
		for i := range results {
			in(w, fmt.Sprint("d", i), fmt.Sprintf("sed -i s/old/%d/ *", i)).OK()
		}
		var racers sync.WaitGroup
		for i := range results {
			racers.Go(func() { results[i] = apply(w, fmt.Sprint("d", i)) })
		}
		racers.Wait()
		winners := ""
		for i, r := range results {
			if r.Status == 0 {
				winners += fmt.Sprintln(i)
			}
		}
		w.Sh("cat * | uniq").Prints(winners)
		holdsDrafts(w, len(results)-1)
	})
}

const contents = `find . -printf '%p %y %m\n' | sort; find . -type f -exec cksum {} + | sort`

func TestALandingThatFailsIsTakenBack(t *testing.T) {
	harness.RunAs(t, "root", func(w *harness.World) {
		w.Sh("mkdir d; echo old | tee a gone d/z > /dev/null").OK()
		in(w, "a", "sed -i s/old/new/ a; rm gone; mkdir n; sleep 0.02; sed -i s/old/new/ d/z").OK()
		before := w.Sh(contents).OK().Stdout
		w.Must(unix.Mount(w.Workspace+"/d", w.Workspace+"/d", "", unix.MS_BIND, ""))
		w.Must(unix.Mount("", w.Workspace+"/d", "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""))
		r := apply(w, "a")
		w.Must(unix.Unmount(w.Workspace+"/d", unix.MNT_DETACH))
		r.Exits(1).Says("d/z could not be changed: read-only file system. Nothing was applied")
		w.Sh(contents).Prints(before)
		apply(w, "a").OK()
		w.Sh("cat a d/z; ls").Prints("new\nnew\na\nd\nn\n")
	})
}

func TestADraftTooLargeForTheDiskLandsNothing(t *testing.T) {
	harness.RunAs(t, "root", func(w *harness.World) {
		small := w.Mkdir(harness.Shared("small"))
		w.Must(unix.Mount("tmpfs", small, "tmpfs", 0, "size=1m,mode=755"))
		defer func() { w.Must(unix.Unmount(small, unix.MNT_DETACH)) }()
		w.UseWorkspace(small)
		defer w.Guardfs("unmount", "--force", small)
		in(w, "a", "echo a > a; head -c 2M /dev/urandom > big; truncate -s 1T sparse").OK()
		leftAlone(w, func() { apply(w, "a").Exits(1).Says("nothing was applied.*Make room") })
		apply(w, "a", "--skip", "big").OK()
		w.Sh("ls").Prints("a\nsparse\n")
	})
}

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		in(w, "a", "mkdir d; echo 1 > d/f; echo 2 > g; echo 3 > h; chmod 0 d g").OK()
		w.Sh("guardfs draft diff a > $TMPDIR/patch").Exits(1).Says("d cannot be read in the draft")
		w.Sh("tail -1 $TMPDIR/patch").Prints("+3\n")
		for _, name := range []string{"d", "g"} {
			r := apply(w, "a").Exits(1).Says(name + " cannot be read in the draft")
			w.Sh("ls").Prints("")
			_, remedy, _ := strings.Cut(r.Stderr, "Open it up with: ")
			remedy, _, _ = strings.Cut(remedy, ".")
			w.Sh(remedy).Exits(0)
		}
		apply(w, "a").OK()
		w.Sh("cat d/f g").Prints("1\n2\n")
	})
}

func TestNamesStayText(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		const name = `$'\e[2J\n\xff'`
		in(w, "a", "echo draft > "+name).OK()
		w.Sh("echo real > " + name).OK()
		if r := apply(w, "a").Exits(1); strings.ContainsAny(r.Stderr+r.Stdout, "\x1b\ufffd") || len(r.Notices()) != 2 {
			w.Fatal(r)
		}
		w.Sh("guardfs draft apply a --skip " + name + " > /dev/null; rm " + name + "; guardfs draft apply a > /dev/null; cat " + name).Prints("draft\n")
		for _, bad := range []string{"../x", "a b", ".a", strings.Repeat("x", 65)} {
			w.Guardfs("run", "--draft", bad, "--", "true").Exits(125).Says("cannot name a draft")
		}
		w.Guardfs("run", "--draft", "", "--", "touch", "ran").Exits(125).Says("--draft is empty")
		w.Guardfs("draft", "apply", "none").Exits(1).Says("there is no draft none")
		w.Lacks("ran")
	})
}
