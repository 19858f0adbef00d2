package hooks

import (
	"strings"
	"testing"

	"guardfs/tests/harness"
)

func TestAnEditStartsFromTheVersionThatItRead(t *testing.T) {
	edited := strings.Replace(original, "line 1 ", "row 1 ", 1)
	type race struct{ when, want string }
	harness.Each(t, map[string]race{
		"changed before its read": {`before=lambda: await_file("go")`, edited + theirs},
		"changed after its read":  {`between=lambda: await_file("go")`, original + theirs},
		"and indexed meanwhile":   {`between=lambda: (await_file("go"), open("f").read())`, original + theirs},
	}, func(w *harness.World, c race) {
		shown := start(w).meanwhile(`edit("f", "line 1 ", "row 1 ", `+c.when+")", func() { addTheirs(w) })
		if w.Holds("f", c.want); strings.Contains(shown, "guardfs: FS_STALE_VERSION") != (c.want == original+theirs) {
			w.Fatalf("the model was shown: %s", shown)
		}
	})
}

func TestARefusalShowsTheChangeWhichThenCountsAsSeen(t *testing.T) {
	harness.Each(t, map[string]string{
		"a tool":    `write("f", "mine\n")`,
		"a command": `sh("echo mine > f")`,
	}, func(w *harness.World, program string) {
		a := start(w)
		a.passes(`read("f")`)
		w.Guardfs("run", "--session", "b", "--", "sed", "-i", "s/line 9 /row 9 /", "f").OK()
		a.is(program, `FS_STALE_VERSION: f was changed by session "b" (sed)`, "-line 9 of the file\n+row 9 of the file\n", "the whole change")
		a.passes(program)
		w.Holds("f", "mine\n")
	})
}

func TestAChangeTooLongToShowMustBeRead(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		a := start(w)
		a.passes(`read("f")`)
		w.Sh("seq 5000 >> f").OK()
		a.is(`write("f", "mine\n")`, "Read it again")
		a.is(`write("f", "mine\n")`, "Read it again")
		a.passes(`read("f"); write("f", "mine\n")`)
	})
}

func TestAChangeLongerThanAWindowIsReadInParts(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		a := start(w)
		a.passes(`read("f")`)
		w.Sh("seq -f 'new %g' 5000 >> f").OK()
		a.passes(`read("f", 1, 2000); read("f", 4001)`)
		a.is(`write("f", "mine\n")`, "FS_STALE_VERSION")
		a.passes(`read("f", 2001, 4000); write("f", "mine\n")`)
	})
}

func TestAChangeWhileAWriteWaitsIsRefusedByTheMount(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		a := start(w)
		a.passes(`read("f")`)
		shown := a.meanwhile(`write("f", original, how=lambda *args: (await_file("go"), open("f").read(), save(*args))[2])`, func() { addTheirs(w) })
		if w.Holds("f", original+theirs); !strings.Contains(shown, "+def theirs") {
			w.Fatalf("the model was shown: %s", shown)
		}
	})
}

func TestACallWithNoEndIsExplainedOnce(t *testing.T) {
	const ask = `print(hook("ask", files=files(name, "write")).get("refusal", ""), end="")`
	harness.Each(t, map[string]string{"at a question": `name = "f"; ` + ask, "at the retry": `write("f", original)`}, func(w *harness.World, next string) {
		a := start(w)
		a.passes(`read("f"); hook("before", call="x", files=files("f", "write"))`)
		a.Eval(`name = "f"; ` + ask).Prints("")
		addTheirs(w)
		a.is("try: save('f', original)\nexcept OSError as e: print(e.strerror)", "Stale file handle")
		a.Eval(`name = "other"; ` + ask).Prints("")
		a.is(next, "FS_STALE_VERSION", "+def theirs")
		a.passes(`write("f", "mine\n")`)
		w.Holds("f", "mine\n")
	})
}

func TestTheModelIsToldOnceOfAChange(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("g", "other\n")
		a := start(w)
		a.passes(`read("f"); read("g")`)
		a.Eval(`sh("sed -i s/other/own/ g; git checkout -q g")`).Prints("")
		for range 2 {
			addTheirs(w)
			a.Eval(`sh("true")`).Prints("guardfs: f was changed outside guardfs after you read it.")
			addTheirs(w)
			a.Eval(`sh("true")`).Prints("")
			a.passes(`read("f")`)
		}
		w.Sh("rm f").OK()
		a.Eval(`print(hook("prompt")["notice"]); sh("true")`).Prints("guardfs: f was deleted by someone else after you read it.\n")
	})
}

func TestEachSubAgentIsItsOwnObserver(t *testing.T) {
	harness.Each(t, map[string]string{
		"in place":  `write("f", "sub\n", observer="one")`,
		"by rename": `write("f", "sub\n", how=save_by_rename, observer="one")`,
		"a command": `sh("echo sub > f", observer="one")`,
	}, func(w *harness.World, program string) {
		a := start(w)
		a.passes(`read("f"); read("f", observer="one"); sh("cat f", observer="two")`)
		a.passes(program)
		a.passes(`sh("echo again > f", observer="one")`)
		w.Untouched("f", func() {
			a.is(`write("f", original)`, "FS_STALE_VERSION: f was changed by another agent in your session")
			a.is(`sh("echo old > f", observer="two")`, "FS_STALE_VERSION")
			a.is(`write("f", original, observer="three")`, "FS_NOT_OBSERVED")
		})
		a.passes(`write("new", "1\n", how=save_by_rename, observer="one"); write("new", "2\n", observer="one")`)
	})
}

func TestWritingCallsOnOnePathTakeTurns(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		start(w).passes(`
threads = [threading.Thread(target=edit, args=("f", f"line {n} ", f"row {n} "), kwargs=dict(observer=str(n), between=lambda: time.sleep(0.05))) for n in (1, 2, 3)]
for t in threads: t.start()
for t in threads: t.join()`)
		w.Holds("f", strings.Replace(original, "line", "row", 3))
	})
}

func TestACallThatNeverEndsHoldsNobodyUp(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		a := start(w)
		a.passes(`hook("before", observer="gone", call="x", files=files("f", "edit"))`)
		a.passes(`edit("f", "line 1 ", "row 1 ")`)
		w.Holds("f", strings.Replace(original, "line", "row", 1))
	})
}

func TestARewindMayNotUndoAnothersChange(t *testing.T) {
	const rewind = `
try: save("f", copy)
except OSError as e: print(e.strerror)`
	harness.Run(t, func(w *harness.World) {
		a := start(w)
		a.passes(`copy = original; read("f"); edit("f", "line 1 ", "row 1 ")`)
		a.Eval(rewind).Prints("")
		w.Holds("f", original)

		a.passes(`edit("f", "line 2 ", "row 2 ")`)
		addTheirs(w)
		shared := w.Read("f")
		// To have seen the change does not make the old copy hold it.
		a.passes(`read("f"); edit("f", "line 3 ", "row 3 ")`)
		w.Untouched("f", func() {
			a.is(rewind, "Stale file handle")
			a.is("try: os.remove('f')\nexcept OSError as e: print(e.strerror)", "Stale file handle")
		})
		a.Eval(`copy = open("f").read().replace("row 3", "line 3")` + rewind).Prints("")
		w.Holds("f", shared)
	})
}

func TestAWriteAmongOpenCallsIsCreditedToNone(t *testing.T) {
	const tries = `
def tries(text):
    try: save("f", text)
    except OSError as e: print(e.strerror)
`
	harness.Run(t, func(w *harness.World) {
		a := start(w)
		// Two sub-agents wait at a prompt.
		a.passes(tries + `for name in "ab": read("f", observer=name); hook("before", observer=name, call="x", files=files("f", "write"))`)
		a.Eval(`tries(original + "a\n"); hook("after", observer="a", call="x"); tries(original + "b\n")`).Exits(0)
		w.Holds("f", original+"a\n")

		// An edit's grant does not cover a whole write that has waited.
		a.shows(`hook("end", observer="b"); read("f"); hook("before", call="write", files=files("f", "write"))`)
		addTheirs(w)
		a.is(`hook("before", call="edit", files=files("f", "edit")); tries(original)`, "Stale file handle")
		a.shows(`edit("f", "line 1 ", "row 1 ")`)
		w.Holds("f", strings.Replace(original, "line", "row", 1)+"a\n"+theirs)
	})
}

func TestRemovingAFileDoesNotGetPastASubAgentsChange(t *testing.T) {
	harness.Each(t, map[string]string{"rm": "rm f", "mv": "mv f f.bak"}, func(w *harness.World, command string) {
		a := start(w)
		a.passes(`read("f"); edit("f", "line 1 ", "row 1 ", observer="sub")`)
		w.Untouched("f", func() { a.is(`sh("`+command+`; echo old > f")`, "FS_STALE_VERSION") })
	})
}

func TestABackgroundCommandStaysItsObservers(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		a := start(w)
		a.passes(`read("f")`)
		w.Untouched("f", func() {
			a.is(`command = "read go; echo sub > " + os.path.abspath("f")
hook("before", observer="sub", call="x", command=command)
child = subprocess.Popen(["bash", "-c", command], stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True, cwd="/", env={})
hook("after", observer="sub", call="x")
print(child.communicate("\n")[1])`, "FS_NOT_OBSERVED")
		})
	})
}

func TestAnEditThatMissedARemovalIsRefused(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		start(w).meanwhile(`edit("f", "line 25 ", "row 25 ", between=lambda: (await_file("go"), open("f").read()))`, func() { w.Sh("sed -i '21,$d' f").OK() })
		w.Sh("wc -l < f").Prints("20\n")
	})
}

func TestSubAgentsThatShareAnObserverDoNotInformEachOther(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		a := start(w)
		a.passes(`both = dict(observer="both", several=True); read("f", **both); write("f", original + "one\n", **both)`)
		w.Untouched("f", func() { a.is(`write("f", original, **both)`, "FS_STALE_VERSION", "+one") })
	})
}

func TestAnEndWithNoObserverEndsEachSubAgentsCalls(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		a := start(w)
		// The user denies a sub-agent's write, of which no hook tells.
		a.passes(`read("f", observer="sub"); hook("before", observer="sub", call="x", files=files("f", "write"))`)
		addTheirs(w)
		a.passes(`read("f"); hook("before", call="x", files=files("f", "write")); hook("end"); save("f", "mine\n")`)
		w.Holds("f", "mine\n")
	})
}
