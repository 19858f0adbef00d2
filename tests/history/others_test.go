package history

import (
	"testing"

	"guardfs/tests/harness"
)

// sequel is session a's work, and what someone else does afterwards.
type sequel struct {
	session, other string
	outside        bool
}

// byEither has each case twice: the other is a session, or a program outside.
func byEither(scripts map[string][2]string) map[string]sequel {
	cases := map[string]sequel{}
	for name, s := range scripts {
		cases[name+", a session"], cases[name+", outside"] = sequel{s[0], s[1], false}, sequel{s[0], s[1], true}
	}
	return cases
}

func (c sequel) play(w *harness.World) {
	w.Helper()
	run(w, c.session, "--session", "a").OK()
	if c.outside {
		w.Guardfs("unmount").OK()
		w.Sh(c.other).OK()
	} else {
		run(w, c.other, "--session", "b").OK()
	}
}

// conflicts ends the test unless the undo of session a names a conflict and changes nothing.
func conflicts(w *harness.World, says string) {
	w.Helper()
	before := snapshot(w)
	w.Guardfs("undo", "--session", "a").Exits(1).Says(says)
	expect(w, before)
}

func TestUndoOfAnAppendKeepsAnEditOfTheSameSize(t *testing.T) {
	edit := func(file string) string {
		return "cat " + file + " >/dev/null; printf Z | dd of=" + file + " conv=notrunc status=none"
	}
	harness.Each(t, byEither(map[string][2]string{
		"created":  {"seq 2500000 > h; echo 1 >> h", edit("h")},
		"ignored":  {"echo 1 >> h.csv", edit("h.csv")},
		"guarded":  {"head -1 g; echo 1 >> g", edit("g")},
		"replaced": {"sed -i s/9/8/ h.csv; echo 1 >> h.csv", edit("h.csv")},
		"copied":   {"cp h.csv i.csv; echo 1 >> i.csv", edit("i.csv")},
	}), func(w *harness.World, c sequel) {
		w.Sh("git init -q --template=; echo '*.csv' > .gitignore; seq 400000 | tee g > h.csv").OK()
		c.play(w)
		before := snapshot(w)
		if r := w.Guardfs("undo", "--session", "a"); r.Status == 0 {
			w.Sh("seq 400000 | sed 1s/1/Z/ | cmp - \"$(grep -l ^Z *)\"").OK()
		} else {
			r.Exits(1).Says("is left as it is")
			expect(w, before)
		}
	})
}

func TestUndoLeavesAFileThatReusesAnInodeNumber(t *testing.T) {
	type reuse struct{ make, later string }
	eachWithDisks(t, map[string]reuse{
		"cp":                   {"cp -p tpl/f $d/f", ""},
		"tar":                  {"tar xf tpl.tar -C $d", ""},
		"the session meets it": {"cp -p tpl/f $d/f", "chmod 600 mine/f"},
	}, func(w *harness.World, c reuse) {
		w.UseWorkspace(w.Disk("ext4", 16) + "/ws")
		w.Sh("mkdir a mine tpl; echo text > tpl/f; tar cf tpl.tar -C tpl f").OK()
		run(w, "d=a; "+c.make, "--session", "a").OK()
		w.Guardfs("unmount").OK()
		w.Sh(`number=$(stat -c %i a/f); rm a/f; sleep 0.05; d=mine; ` + c.make + `; test "$(stat -c %i mine/f)" = $number`).OK()
		before := snapshot(w)
		if c.later != "" {
			run(w, c.later, "--session", "a").OK()
		}
		w.Guardfs("undo", "--session", "a").Exits(0)
		expect(w, before)
	})
}

func TestUndoReportsWhatLaterMovesKeepItFrom(t *testing.T) {
	type move struct{ session, other, says string }
	harness.Each(t, map[string]move{
		"moved twice and edited":   {"echo new > d/n", "mv d e; mv e g; sed -i s/new/theirs/ g/n", "moved it to g/n"},
		"after the session's move": {"mkdir c; echo new > c/n; mv c/n d", "mv d e; mv e/n m; sed -i s/new/theirs/ m; rmdir c", "moved it to m"},
		"saved, then renamed":      {"echo new > n", "mv n n.old; sed s/new/theirs/ n.old > n; rm n.old; mv n m", "moved it to m"},
		"a new directory, renamed": {"mkdir d/x", "mv d/x d/y", "moved it to d/y"},
		"a removed file":           {"rm d/f", "mv d e; mkdir d", "d/f is left as it is: .* directory to e"},
		"a removed directory":      {"rm -r d/sub", "mv d e; mkdir d", "d/sub is left as it is: .* directory to e"},
	}, func(w *harness.World, c move) {
		w.Sh("mkdir -p d/sub; echo old | tee d/f d/sub/f").OK()
		sequel{session: c.session, other: c.other}.play(w)
		conflicts(w, c.says)
	})
}

func TestUndoRemovesANewDirectoryWhereItIsNow(t *testing.T) {
	harness.Each(t, byEither(map[string][2]string{
		"empty":  {"mkdir d/x", "mv d e"},
		"filled": {"mkdir -p d/x/y/z; echo new > d/x/y/n", "mv d g; mv g e"},
	}), func(w *harness.World, c sequel) {
		w.Write("d/f", "old\n")
		c.play(w)
		w.Guardfs("undo", "--session", "a").OK()
		w.Sh("find . | sort").Prints(".\n./e\n./e/f\n")
	})
}

func TestUndoPutsAFileBackInADirectoryThatMovedAndCameBack(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("d/f", "old\n")
		sequel{session: "rm d/f", other: "mv d e; mv e d; mkdir e"}.play(w)
		w.Guardfs("undo", "--session", "a").OK()
		w.Holds("d/f", "old\n")
	})
}

const dependency = "mkdir -p node_modules/p/lib work; echo old | tee node_modules/p/i node_modules/p/lib/j work/w"

func TestUndoMovesNobodysWorkIntoScratch(t *testing.T) {
	const moveOut = "mv node_modules/p p"
	harness.Each(t, byEither(map[string][2]string{
		"added":    {moveOut, "echo mine > p/mine"},
		"edited":   {moveOut, "cat p/lib/j; echo mine > p/lib/j"},
		"moved in": {moveOut, "mv work p"},
	}), func(w *harness.World, c sequel) {
		w.Sh(dependency).OK()
		c.other = "sleep 0.05; " + c.other
		c.play(w)
		conflicts(w, "p is left as it is: .*scratch")
		w.Guardfs("undo", "--session", "a", "--force").OK()
		w.Lacks("p")
		w.Holds("node_modules/p/i", "old\n")
	})
}

func TestUndoMovesTheSessionsOwnWorkBackIntoScratch(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh(dependency).OK()
		run(w, "mv node_modules/p p; sleep 0.05; sed -i s/old/new/ p/i; echo new > p/n; mkdir p/lib/__pycache__").OK()
		w.Guardfs("undo").OK()
		w.Sh("grep -r . . | sort").Prints("./node_modules/p/i:old\n./node_modules/p/lib/j:old\n./work/w:old\n")
	})
}

func TestUndoLeavesSomeoneElsesHardLinkToANewFile(t *testing.T) {
	harness.Each(t, map[string]string{"plain": "", "forced": "--force"}, func(w *harness.World, flag string) {
		w.Mkdir("bk")
		sequel{"echo new > n", "cp -al n bk/", true}.play(w)
		w.Sh("guardfs undo " + flag).Exits(1).Says("bk/n is left as it is: it is someone else's hard link")
		w.Sh("grep -r . .").Prints("./bk/n:new\n")
	})
}

func TestUndoDoesNotTakeABackupForTheFileThatMoved(t *testing.T) {
	harness.Each(t, byEither(map[string][2]string{"": {"echo new > d/n", "mv d e; cp -al e bk"}}), func(w *harness.World, c sequel) {
		w.Mkdir("d")
		if c.play(w); c.outside {
			conflicts(w, "d/n is left as it is")
			return
		}
		w.Guardfs("undo", "--session", "a").Exits(1).Says("bk/n is left as it is")
		w.Sh("grep -r . .").Prints("./bk/n:new\n")
	})
}

func TestWhatCannotMoveBackIsNotOverwritten(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "first\n")
		w.Write("g", "second\n")
		run(w, "cat f; mv g f").OK()
		w.Write("g", "theirs\n")
		w.Guardfs("undo").Exits(1).Says("stays at f")
		w.Sh("cat f g").Prints("second\ntheirs\n")
	})
}
