package linear

import (
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"golang.org/x/sys/unix"

	"guardfs/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

//go:embed testdata/session.py
var sessionProgram string

var repeats = flag.Int("repeats", 2, "acknowledged writes for each session and way")

const sessionCount = 6

var inPlace = []string{"truncate", "ftruncate", "pwrite", "append", "copy", "held"}

// ways lists how to write two files. One is also replaced. The other has a hard
// link, which a replacement would part from it.
func ways() (all []way) {
	add := func(file, name string, more ...string) {
		for _, route := range slices.Concat(inPlace, more) {
			all = append(all, way{File: file, Name: name, Route: route})
		}
	}
	add("replaced", "replaced", "rename", "rename", "exchange", "exchange")
	add("replaced", "symlink")
	add("linked", "linked", "held to read too")
	add("linked", "sub/hardlink", "held to read too")
	return all
}

// race returns each file's calls. The last is a read of the real file.
func race(w *harness.World, gate string, repeats int) map[string][]call {
	w.Patience = time.Minute + time.Duration(repeats)*10*time.Second
	w.Write("replaced", initial)
	w.Write("linked", initial)
	w.Sh("mkdir sub; ln linked sub/hardlink; ln -s replaced symlink").OK()
	plan, err := json.Marshal(slices.Repeat(ways(), repeats))
	w.Must(err)

	var sessions [sessionCount]*harness.Interpreter
	for i := range sessions {
		sessions[i] = w.Python("--gate", gate)
		sessions[i].Eval(sessionProgram).OK()
		// All begin with the same version, so they conflict however they are scheduled.
		sessions[i].Eval(fmt.Sprintf("SESSION, ways = %d, %s\nopeners = [ways[0], ways[-2]]\nseen = [look(way) for way in openers]", i, plan)).OK()
	}
	for _, s := range sessions {
		s.Send("list(map(change, openers, seen)); race(ways); report()")
	}
	files := map[string][]call{}
	for i, s := range sessions {
		var log []call
		w.Must(json.Unmarshal([]byte(s.Finish().Exits(0).Stdout), &log))
		for _, c := range log {
			c.Session = i
			files[c.File] = append(files[c.File], c)
		}
	}
	var now unix.Timespec
	w.Must(unix.ClockGettime(unix.CLOCK_MONOTONIC, &now))
	for file, calls := range files {
		files[file] = append(calls, call{way: way{file, file, "outside"}, Session: sessionCount, Start: now.Nano(), End: now.Nano(), Seen: w.Read(file)})
	}
	return files
}

func TestNoAcknowledgedWriteIsLost(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		for file, calls := range race(w, "enforce", *repeats) {
			var wrote, refused int
			for _, c := range calls {
				if c.Refused {
					refused++
				} else if c.Wrote != "" {
					wrote++
				}
			}
			w.Logf("%s: %d writes acknowledged, %d refused", file, wrote, refused)
			if verdict, around := check(calls); verdict != porcupine.Ok {
				w.Errorf("the history of %s is %s; no order takes in the calls marked !\n%s", file, verdict, around)
			}
		}
	})
}

func TestWritesAreLostWithTheGateOff(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		for file, calls := range race(w, "off", 1) {
			if verdict, _ := check(calls); verdict != porcupine.Illegal {
				w.Errorf("the history of %s is %s", file, verdict)
			}
		}
	})
}

func TestOnlyASoundWriteMayBeOvertaken(t *testing.T) {
	const first, glimpse, last = "00-000001\n", "01-000001\n", "02-000001\n"
	for base, want := range map[string]porcupine.CheckResult{first: porcupine.Ok, initial: porcupine.Illegal} {
		calls := []call{
			{way: way{Route: "truncate"}, Start: 1, End: 2, Seen: initial, Wrote: first, Record: first},
			{way: way{Route: "pwrite"}, Session: 1, Start: 3, End: 9, Seen: base, Record: glimpse, Refused: true},
			{way: way{Route: "append"}, Session: 2, Start: 4, End: 5, Seen: glimpse},
			{way: way{Route: "append"}, Session: 2, Start: 6, End: 8, Seen: glimpse, Wrote: glimpse + last, Record: last},
			{Session: 3, Start: 10, End: 11, Seen: first + last},
		}
		if verdict, _ := check(calls); verdict != want {
			t.Errorf("a refused write made on %q: got %s, want %s", base, verdict, want)
		}
	}
}
