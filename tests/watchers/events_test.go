package watchers

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"guardfs/tests/harness"
)

type change struct {
	script string
	events []string
}

// Both src and src/known are watched. No process inside has looked at src/f.
var changes = map[string]change{
	"create":                  {"echo x > src/new", []string{"create src/new", "modify src/new", "close_write src/new"}},
	"write":                   {"echo x > src/f", []string{"modify src/f", "close_write src/f"}},
	"write a watched file":    {"echo x >> src/known", []string{"modify src/known", "close_write src/known"}},
	"rename-save":             {"echo x > src/t; mv src/t src/f", []string{"moved_to src/f"}},
	"rename-save from afar":   {"echo x > $OUTSIDE/t; mv $OUTSIDE/t src/known", []string{"moved_to src/known", "delete_self src/known"}},
	"save behind a backup":    {"mv src/known src/b; echo x > src/known; rm src/b", []string{"close_write src/known", "delete_self src/known"}},
	"rename":                  {"mv src/f g", []string{"renamed src/f g"}},
	"remove":                  {"rm src/f src/known", []string{"delete src/f", "delete src/known", "delete_self src/known"}},
	"move away":               {"mv src/f $OUTSIDE", []string{"delete src/f"}},
	"chmod":                   {"chmod 600 src/f", []string{"attrib src/f"}},
	"symlink":                 {"ln -s f src/l", []string{"create src/l"}},
	"mkdir":                   {"mkdir src/new", []string{"create src/new/"}},
	"rmdir":                   {"rmdir src/empty", []string{"delete src/empty/"}},
	"rename a watched folder": {"mv src lib", []string{"renamed src/ lib/"}},
	"remove a watched folder": {"rm -r src", []string{"delete src/", "delete_self src", "delete_self src/known"}},
}

func plant(w *harness.World) {
	w.Write("src/f", "old\n")
	w.Write("src/known", "old\n")
	w.Mkdir("src/empty")
}

func TestChangesOutsideAreHeard(t *testing.T) {
	harness.Each(t, changes, func(w *harness.World, c change) {
		plant(w)
		l := watch(w, "src", "src/known")
		const describe = "find . -mindepth 1 -printf '%p %y %i %s %m %n %T@ %C@\n' | grep -v mark | sort"
		after := w.Sh(c.script + "; " + describe).OK().Stdout
		l.hears(c.events...)
		l.drain()
		if more := l.drain(); len(more) > 0 {
			w.Errorf("events go on: %q", more)
		}
		w.Sh(describe).Prints(after)
		w.Session().Sh(describe).Prints(after)
	})
}

// On a shared mount the kernel checks the replayer's permissions itself.
func TestASharedMountHearsTheRealDirectory(t *testing.T) {
	harness.RunAs(t, "root", func(w *harness.World) {
		plant(w)
		point := w.Mount("--allow-other")
		l := watch(w, "src")
		w.Sh("echo x > src/new; mv src/f src/known; rmdir src/empty").OK()
		l.hears("close_write src/new", "renamed src/f src/known", "delete src/empty/")
		w.Terminal(point).Sh("ls src").Prints("known\nnew\n")
	})
}

func TestTheRemovalOfADirectoryThatIsOpenOutsideIsHeard(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		dir, err := os.Open(w.Workspace + "/" + w.Mkdir("d"))
		w.Must(err)
		defer dir.Close()
		l := watch(w, "d")
		w.Sh("rmdir d").OK()
		l.hears("delete d/", "delete_self d")
	})
}

func TestADraftHearsWhatShowsThroughAndItsUpdate(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		plant(w)
		l := watchWith(w, []string{"--draft", "d"}, "src")
		w.Sh("echo x > src/known; echo x > src/new; rm src/f; echo x > src/new.o").OK()
		l.hears("create src/new.o")
		if heard := slices.DeleteFunc(l.drain(), func(event string) bool { return strings.HasSuffix(event, ".o") }); len(heard) > 0 {
			w.Fatalf("it heard %q", heard)
		}
		w.Guardfs("draft", "update", "d").OK()
		l.hears("moved_to src/known", "moved_to src/new")
	})
}

func TestTheDaemonsOwnChangesAreHeard(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		plant(w)
		w.Session("--session", "a").Sh("cat src/f; echo new > src/f; echo new > src/new").OK()
		l := watch(w, "src")
		w.Guardfs("undo", "--session", "a").Exits(0)
		l.hears("moved_to src/f", "delete src/new")

		w.Guardfs("run", "--draft", "d", "--", "sh", "-c", "echo x > src/drafted").Exits(0)
		w.Guardfs("draft", "apply", "d").Exits(0)
		w.Holds("src/drafted", "x\n")
		w.Session().Sh(`curl -sS --fail-with-body --unix-socket "$GUARDFS_SOCKET" -X PUT -H 'If-None-Match: *' -d x http://guardfs/v1/files/src/put`).OK()
		heard := l.drain()
		for _, name := range []string{"src/drafted", "src/put"} {
			if !arrived(heard, name) {
				w.Errorf("%s did not arrive: %q", name, heard)
			}
		}
	})
}

func TestARestoreIsHeard(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		plant(w)
		w.Session().Sh("cat src/f src/known; rm src/f; echo new > src/known").OK()
		l := watch(w, "src", "src/known")
		w.Guardfs("restore", "src/known").Exits(0)
		l.hears("moved_to src/known", "delete_self src/known")
		w.Guardfs("restore", "src/f").Exits(0)
		if heard := l.drain(); !arrived(heard, "src/f") {
			w.Errorf("src/f did not arrive: %q", heard)
		}
	})
}

func TestAnEditWithTheMCPToolsIsHeard(t *testing.T) {
	const requests = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"edit","arguments":{"path":"src/known","old_string":"old","new_string":"new"}}}`
	harness.Each(t, map[string][]string{"directory": nil, "draft": {"--draft", "d"}}, func(w *harness.World, flags []string) {
		plant(w)
		l, s := watchWith(w, flags, "src", "src/known"), w.Session(flags...)
		s.Sh("cat src/known").OK()
		harness.Think()
		s.Sh(fmt.Sprintf("{ echo %s; until grep -q '\"id\":1' $TMPDIR/answers; do sleep 0.05; done; } | guardfs mcp > $TMPDIR/answers", harness.Quote(requests))).OK()
		s.Sh("cat src/known").Prints("new\n")
		l.hears("moved_to src/known", "delete_self src/known")
	})
}

// A file that is staged first may be heard either way.
func arrived(heard []string, name string) bool {
	return slices.Contains(heard, "create "+name) || slices.Contains(heard, "moved_to "+name)
}

func TestChangesInsideAreHeardOnce(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		const script = `for i in {1..20}; do
			echo a > f; echo b >> f; exec 3>> f; echo c >&3; sleep 0.02; exec 3>&-
			chmod 600 f; echo t > t; mv t f; ln f h; ln -s f l; mkdir d; chmod 700 d; mv d e; rmdir e; rm h l; cat f; rm f
		done`
		l := watch(w)
		w.Session().Sh(script).OK()
		bare := w.Command("python3", "-ISuc", listener, ".")
		bare.Dir = w.Outside
		p := w.Start(bare)
		p.Await("listening\n")
		w.Sh("cd $OUTSIDE; " + script + "; mkdir end").OK()
		want := strings.Split(p.Await("create end/\n"), "\n")
		p.Signal(os.Kill)
		// inotify merges equal events that wait together.
		if got, want := slices.Compact(l.drain()), slices.Compact(want[1:len(want)-2]); !slices.Equal(got, want) {
			w.Errorf("heard %q\nwant %q", got, want)
		}
	})
}

// Node's watchers, and those built on them, also watch each file, and watch it again when it is replaced.
func TestNodeHearsEverySave(t *testing.T) {
	const server = `const fs = require("fs")
let file
const follow = () => {
	file?.close()
	file = fs.watch("src/f", follow)
	console.log("file", fs.readFileSync("src/f", "utf8"))
}
fs.watch("src", (_, name) => name == "f" && console.log("dir", fs.readFileSync("src/f", "utf8")))
follow()`
	saves := map[string]string{"in place": "echo %d > src/f", "by rename": "echo %d > src/t; mv src/t src/f"}
	harness.Each(t, saves, func(w *harness.World, save string) {
		plant(w)
		p := start(w, nil, "node", "-e", server)
		p.Await("file old\n")
		for i := range 20 {
			w.Sh(fmt.Sprintf(save, i)).OK()
			p.Await(fmt.Sprintln("file", i))
			p.Await(fmt.Sprintln("dir", i))
		}
	})
}

// The delay is logged, never asserted.
func TestDelay(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		l := watch(w)
		var delays []time.Duration
		for i := range 30 {
			name := fmt.Sprint("f", i)
			w.Write(name, "x")
			began := time.Now()
			l.hears("close_write " + name)
			delays = append(delays, time.Since(began))
		}
		first := delays[0]
		slices.Sort(delays)
		w.Logf("first %v, median %v, worst %v", first, delays[len(delays)/2], delays[len(delays)-1])
	})
}
