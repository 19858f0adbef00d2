package hooks

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"guardfs/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// tools is an agent's tools. Each prints what its model would be shown.
const tools = `
import http.client, itertools, json, os, socket, subprocess, threading, time
calls = itertools.count()
def post(body):
    c = http.client.HTTPConnection("guardfs")
    c.sock = socket.socket(socket.AF_UNIX)
    c.sock.connect(os.environ["GUARDFS_SOCKET"])
    c.request("POST", "/v1/hooks", json.dumps(body))
    return json.load(c.getresponse())
def hook(event, **fields):
    answer = post(dict(event=event, **fields))
    assert "code" not in answer, answer
    return answer
def call(do, observer="", after={}, **fields):
    name = str(next(calls))
    if refusal := hook("before", observer=observer, call=name, **fields).get("refusal"):
        return print(refusal)
    try:
        shown, failed = do() or "", False
    except OSError as e:
        shown, failed = f"failed: {e.strerror}\n", True
    print(shown + hook("after", observer=observer, call=name, shown=shown, failed=failed, **after).get("notice", ""), end="")
def files(path, action): return [dict(path=os.path.abspath(path), action=action)]
def save(path, text):
    with open(path, "w") as f: f.write(text)
def save_by_rename(path, text):
    save(path + ".tmp", text)
    os.rename(path + ".tmp", path)
def read(path, first=1, last=None, **more):
    call(lambda: "".join(f"{n}\t{line}" for n, line in list(enumerate(open(path), 1))[first - 1:last]), files=files(path, "read"), **more)
def write(path, text, how=save, **more): call(lambda: how(path, text), files=files(path, "write"), **more)
def edit(path, old, new, before=lambda: None, between=lambda: None, **more):
    def do():
        before()
        text = open(path).read()
        between()
        save(path, text.replace(old, new))
    call(do, files=files(path, "edit"), **more)
def sh(command, **more):
    run = lambda: subprocess.run(["bash", "-c", command + "\n:"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout
    call(run, command=command, **more)
def await_file(path):
    save(os.environ["TMPDIR"] + "/waiting", "")
    while not os.path.exists(os.environ["TMPDIR"] + "/" + path): time.sleep(0.005)
hook("start")
`

// agent is a harness whose hooks are live.
type agent struct {
	*harness.Interpreter
	w *harness.World
}

// original is what f holds at first.
var original = func() string {
	var text strings.Builder
	for i := 1; i <= 30; i++ {
		fmt.Fprintf(&text, "line %d of the file\n", i)
	}
	return text.String()
}()

const theirs = "def theirs():\n    return 1\n"

func start(w *harness.World, flags ...string) agent {
	w.Helper()
	if !w.Exists("f") {
		w.Write("f", original)
		w.Commit()
	}
	a := agent{w.Python(flags...), w}
	a.Eval(tools + "original = " + strconv.Quote(original)).OK()
	return a
}

// shows runs tools, and returns what the model is shown.
func (a agent) shows(program string) string {
	a.w.Helper()
	return a.Eval(program).Exits(0).Stdout
}

// passes ends the test if any tool is refused.
func (a agent) passes(program string) {
	a.w.Helper()
	shown := a.shows(program)
	if strings.Contains(shown, "FS_") || strings.Contains(shown, "failed:") {
		a.w.Fatalf("%s was refused:\n%s", program, shown[max(len(shown)-2000, 0):])
	}
}

// is ends the test unless the model is shown each part.
func (a agent) is(program string, parts ...string) {
	a.w.Helper()
	shown := a.shows(program)
	for _, part := range parts {
		if !strings.Contains(shown, part) {
			a.w.Fatalf("%s did not show %q:\n%s", program, part, shown)
		}
	}
}

// meanwhile runs a program that calls await_file("go"), and makes a change outside while it waits.
func (a agent) meanwhile(program string, change func()) string {
	a.w.Helper()
	a.Send(program)
	a.w.Eventually("the tool to wait", func() bool { return a.w.Exists(a.w.Temp + "/waiting") })
	change()
	a.w.Write(a.w.Temp+"/go", "")
	return a.Finish().Exits(0).Stdout
}

func addTheirs(w *harness.World) { w.Write("f", w.Read("f")+theirs) }
