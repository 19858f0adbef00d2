package gate

import (
	"syscall"
	"testing"

	"guardfs/gate"
	"guardfs/tests/harness"
)

// A writer changes f without reading it. The result is what f then holds, if
// it held old and the file "new" held mine.
type writer struct{ script, result string }

var writers = map[string]writer{
	"redirect":         {overwrite, mine},
	"dash redirect":    {`sh -c 'echo mine > f'`, mine},
	"append":           {"echo mine >> f", old + mine},
	"cp":               {"cp new f", mine},
	"cp -f":            {"cp -f new f", mine},
	"mv":               {"mv new f", mine},
	"tee":              {"echo mine | tee f", mine},
	"truncate":         {"truncate -s 1 f", "o"},
	"truncate by name": {python(`os.truncate("f", 1)`), "o"},
	"dd":               {"printf N | dd of=f conv=notrunc status=none", "Nld\n"},
	"python r+":        {python(`f = open("f", "r+"); f.write("N"); f.close()`), "Nld\n"},
	"fallocate":        {"fallocate -l 6 f", old + "\x00\x00"},
	"copy_file_range":  {python(`os.copy_file_range(os.open("new", os.O_RDONLY), os.open("f", os.O_WRONLY), 2)`), "mid\n"},
	"shutil.move":      {python(`import shutil; shutil.move("new", "f")`), mine},
	"exchange":         {exchange("new", "f"), mine},
	"exchange from":    {exchange("f", "new"), mine},
}

func python(program string) string { return "python3 -ISc " + harness.Quote("import os\n"+program) }

func exchange(from, to string) string {
	return python(`import ctypes
AT_FDCWD, RENAME_EXCHANGE = -100, 2
if ctypes.CDLL(None, use_errno=True).renameat2(AT_FDCWD, b"` + from + `", AT_FDCWD, b"` + to + `", RENAME_EXCHANGE):
    raise OSError(os.strerror(ctypes.get_errno()))`)
}

// withNew starts a session that has made the file "new".
func withNew(w *harness.World) harness.Session {
	w.Write("f", old)
	a := w.Session()
	a.Sh("echo mine > new").OK()
	return a
}

func TestScenario01BlindWrite(t *testing.T) {
	harness.Each(t, writers, func(w *harness.World, c writer) {
		refuses(w, withNew(w), c.script, notObserved, "f")
		w.Holds("new", mine)
	})
}

func TestEveryWriterIsRefusedWhenStaleAndAllowedWhenCurrent(t *testing.T) {
	harness.Each(t, writers, func(w *harness.World, c writer) {
		a := withNew(w)
		w.Write("f", "older\n")
		a.Sh("cat f").Prints("older\n")
		w.Write("f", old)
		refuses(w, a, c.script, stale, "f")
		a.Sh("cat f").Prints(old)
		a.Sh(c.script).OK()
		w.Holds("f", c.result)
	})
}

func TestScenario02WritesAfterARead(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", old)
		a := w.Session()
		a.Sh("cat f").Prints(old)
		a.Sh("echo x > f").OK()
		w.Holds("f", "x\n")
		a.Sh("echo y > f").OK()
		w.Holds("f", "y\n")
	})
}

func TestScenario03StaleUntilReadAgain(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "one\ntwo\n")
		a, b := w.Session(), w.Session()
		a.Sh("head -1 f").Prints("one\n")
		b.Sh(edit).OK()
		refuses(w, a, overwrite, stale, "f")
		a.Sh("cat f").Prints(theirs)
		overwrites(w, a)
	})
}

func TestScenario04OutsideChangeWithSizeAndMtimeRestored(t *testing.T) {
	harness.Each(t, map[string]string{
		"in place":  `touch -r f "$TMPDIR/time"; echo OLD > f; touch -r "$TMPDIR/time" f`,
		"by rename": `echo OLD > t; touch -r f t; mv t f`,
	}, func(w *harness.World, change string) {
		w.Write("f", old)
		before := w.Stat("f")
		a := w.Session()
		a.Sh("head -1 f").Prints(old)
		w.Sh(change).OK()
		if after := w.Stat("f"); !after.ModTime().Equal(before.ModTime()) || after.Size() != before.Size() {
			w.Fatal("the change did not restore the size and mtime")
		}
		refuses(w, a, overwrite, stale, "f")
		a.Sh("cat f").Prints("OLD\n")
		overwrites(w, a)
	})
}

func TestScenario05ObservationsAreNotShared(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", old)
		a, b := w.Session(), w.Session()
		a.Sh("cat f").Prints(old)
		refuses(w, b, overwrite, notObserved, "f")
		overwrites(w, a)
	})
}

func TestScenario06SameBytesStayCurrent(t *testing.T) {
	harness.Each(t, map[string]string{
		"touch":           "touch f",
		"chmod":           "chmod 600 f",
		"rename":          "cp f t; mv t f",
		"rewrite":         "echo old > f",
		"there and back":  "echo other > f; echo old > f",
		"remove and make": "rm f; echo old > f",
	}, func(w *harness.World, change string) {
		w.Write("f", old)
		a := w.Session()
		a.Sh("cat f").Prints(old)
		w.Sh(change).OK()
		overwrites(w, a)
	})
}

func TestALargeFileStaysCurrentThroughTouch(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("yes | head -c 8M > f").OK()
		a := w.Session()
		// The hash is taken off the request path, so it gets a moment.
		a.Sh("cat f | wc -c; sleep 1").Prints("8388608\n")
		w.Sh("touch f").OK()
		overwrites(w, a)
	})
}

func TestScenario14DeletedBySomeoneElse(t *testing.T) {
	harness.Each(t, map[string]bool{"by a session": true, "outside": false}, func(w *harness.World, bySession bool) {
		w.Write("f", old)
		a := w.Session()
		a.Sh("cat f").Prints(old)
		if bySession {
			w.Session().Sh("rm f").OK()
		} else {
			w.Sh("rm f").OK()
		}
		a.Sh(overwrite).Refused(stale, "f").Says("guardfs: .*(deleted|removed|gone)")
		w.Lacks("f")
		overwrites(w, a)
	})
}

func TestScenario15CreatedBySomeoneElse(t *testing.T) {
	harness.Each(t, map[string]bool{"by a session": true, "outside": false}, func(w *harness.World, bySession bool) {
		a := w.Session()
		a.Sh("cat g").FailsWith(syscall.ENOENT)
		if bySession {
			w.Session().Sh("echo theirs > g").OK()
		} else {
			w.Write("g", theirs)
		}
		refuses(w, a, "echo mine > g", notObserved, "g")
	})
}

func TestScenario21OtherNamesOfAFile(t *testing.T) {
	type link struct{ outside, inside string }
	harness.Each(t, map[string]link{
		"hard link":             {"ln f g", ":"},
		"hard link made inside": {":", "ln f g"},
		"symlink":               {"ln -s f g", ":"},
		"symlink made inside":   {":", "ln -s f g"},
	}, func(w *harness.World, c link) {
		w.Write("f", old)
		w.Sh(c.outside).OK()
		a, b := w.Session(), w.Session()
		a.Sh("cat f").Prints(old)
		b.Sh(c.inside + "; cat g; echo theirs > g").Prints(old)
		refuses(w, a, overwrite, stale, "f")
		w.Holds("f", theirs)
	})
}

func TestCreatingAFileObservesIt(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		a, b := w.Session(), w.Session()
		a.Sh("echo first > f").OK()
		overwrites(w, a)
		refuses(w, b, "echo theirs > f", notObserved, "f")
	})
}

func TestMetadataChangesNeedNoReadAndGiveNone(t *testing.T) {
	type step struct{ change, check string }
	harness.Each(t, map[string]step{
		"touch": {"touch -d @1000 f", `test "$(stat -c %Y f)" = 1000`},
		"chmod": {"chmod 700 f", "test -x f"},
		"chown": {`chown "$(id -u):$(id -g)" f`, "test -O f"},
		"xattr": {python(`os.setxattr("f", "user.k", b"v")`), python(`assert os.getxattr("f", "user.k") == b"v"`)},
		"link":  {"ln f g", "test f -ef g"},
	}, func(w *harness.World, c step) {
		w.Write("f", old)
		a := w.Session()
		a.Sh(c.change).OK()
		w.Sh(c.check).OK()
		w.Holds("f", old)
		refuses(w, a, overwrite, notObserved, "f")
	})
}

func TestASessionMayAppendToWhatItWrote(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "old\n")
		s := w.Session()
		s.Sh("sed -i s/old/new/ f; echo one >> f; echo two >> f").OK()
		w.Holds("f", "new\none\ntwo\n")
		// That is no leave to replace it, through any descriptor.
		s.Sh("echo blind > f").Refused(gate.NotObserved, "f")
		s.Sh(`python3 -c 'f = open("f", "ab", 0); f.write(b"three\n"); f.truncate(0)'`).Refused(gate.NotObserved, "f")
		w.Sh("echo theirs >> f").OK()
		s.Sh("echo four >> f").Refused(gate.NotObserved, "f")
		w.Holds("f", "new\none\ntwo\nthree\ntheirs\n")
	})
}

func TestDiffObservesWhatItShows(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "old\n")
		s := w.Session()
		s.Sh("cat f").OK()
		w.Write("f", "theirs\n")
		s.Sh("guardfs diff f | tail -2; echo mine > f").Prints("-old\n+theirs\n")
		w.Holds("f", "mine\n")
	})
}

func TestWhyGivesTheVerdictThatTheWriteGets(t *testing.T) {
	harness.Each(t, map[string]string{
		"unread":         ":",
		"read":           "cat f",
		"searched":       "grep old f",
		"rewritten":      "sed -i s/old/new/ f",
		"emptied":        "sed -i d f",
		"read, then git": "cat f; echo new > f; git checkout -q f",
		"shell's read":   "read line < f",
		"removed":        "cat f; rm f",
		"made":           "rm f; echo new > f",
	}, func(w *harness.World, before string) {
		w.Write("f", "old\n")
		w.Commit()
		s := w.Session()
		s.Sh(before).OK()
		for _, outside := range []string{":", "echo theirs > f", "rm f"} {
			w.Sh(outside).OK()
			said := s.Sh("guardfs why --json f | jq -e .allowed").Status == 0
			if got := s.Sh("echo mine > f").Status == 0; got != said {
				w.Fatalf("after %q outside, why says %v, and the write got %v", outside, said, got)
			}
		}
	})
}
