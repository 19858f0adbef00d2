package watchers

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"guardfs/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// listener prints a line for each event on the paths that it is given: the event, and
// the watched path joined with the event's name. A directory's ends in a slash.
const listener = `import ctypes, os, struct, sys
kinds = {2: "modify", 4: "attrib", 8: "close_write", 0x40: "moved_from", 0x80: "moved_to",
         0x100: "create", 0x200: "delete", 0x400: "delete_self"}
libc = ctypes.CDLL(None)
inotify = libc.inotify_init()
paths = {libc.inotify_add_watch(inotify, p.encode(), sum(kinds)): p for p in sys.argv[1:]}
assert -1 not in paths
print("listening")
left = None
while True:
    events = os.read(inotify, 65536)
    while events:
        watch, mask, cookie, size = struct.unpack_from("iIII", events)
        name, events = events[16:16 + size].rstrip(b"\0").decode(), events[16 + size:]
        if kind := kinds.get(mask & 0xfff):
            path = os.path.normpath(os.path.join(paths[watch], name)) + "/" * bool(mask & 0x40000000)
            print(kind, path)
            if kind == "moved_from":
                left = cookie, path
            elif kind == "moved_to" and left and left[0] == cookie:
                print("renamed", left[1], path)
`

// watcher is a listener inside a run.
type watcher struct {
	*harness.Process
	w     *harness.World
	marks int
	taken int // how much of the output drain has returned
}

// watch starts a watcher of the workspace's top directory and of paths.
func watch(w *harness.World, paths ...string) *watcher {
	w.Helper()
	return watchWith(w, nil, paths...)
}

func watchWith(w *harness.World, flags []string, paths ...string) *watcher {
	w.Helper()
	p := start(w, flags, append([]string{"python3", "-ISuc", listener, "."}, paths...)...)
	return &watcher{Process: p, w: w, taken: len(p.Await("listening\n"))}
}

// start starts a run that lasts until the test ends.
func start(w *harness.World, flags []string, argv ...string) *harness.Process {
	w.Helper()
	p := w.Start(w.Command("guardfs", slices.Concat([]string{"run"}, flags, []string{"--"}, argv)...))
	w.Cleanup(func() {
		select {
		case <-p.Exited():
		default:
			p.Signal(os.Interrupt)
			p.Wait()
		}
	})
	return p
}

func (l *watcher) hears(events ...string) {
	l.w.Helper()
	for _, event := range events {
		l.Await("\n" + event + "\n")
	}
}

// drain returns the events since the last drain, up to those of a change that it makes outside.
// That change may overtake a large batch.
func (l *watcher) drain() []string {
	l.w.Helper()
	l.marks++
	mark := fmt.Sprint("mark", l.marks, ".o") // scratch, which a draft shows too
	l.w.Must(os.Symlink("nowhere", l.w.Workspace+"/"+mark))
	last := "create " + mark + "\n"
	output := l.Await(last)
	end := strings.Index(output, last)
	events := strings.Split(output[l.taken:end], "\n")
	l.taken = end + len(last)
	return slices.DeleteFunc(events, func(event string) bool { return event == "" || strings.Contains(event, " mark") })
}

// replayer returns the id of the daemon's replayer.
func replayer(w *harness.World) int {
	w.Helper()
	const script = `for p in $(cat /proc/%d/task/*/children); do if grep -qa guardfs-replayer /proc/$p/cmdline; then echo $p; fi; done`
	pid, err := strconv.Atoi(strings.TrimSpace(w.Sh(fmt.Sprintf(script, w.Status().PID)).Stdout))
	w.Must(err)
	return pid
}
