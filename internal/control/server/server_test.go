package server

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/control"
	"guardfs/internal/control/client"
	"guardfs/internal/held/view"
	"guardfs/internal/rules/policy"
	"guardfs/internal/workspace"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// bench is a real workspace and socket, with a Host that only counts.
type bench struct {
	client.Client
	dir         string
	policy      policy.Policy
	close       func()
	runs, stops atomic.Int32
	aside       atomic.Bool
}

func (b *bench) Info() api.Daemon                 { return api.Daemon{PID: os.Getpid()} }
func (b *bench) Requests() map[string]uint64      { return nil }
func (b *bench) Stop(api.StopRequest) api.Stopped { b.stops.Add(1); return api.Stopped{} }
func (b *bench) Hold() (func(), bool)             { b.runs.Add(1); return func() { b.runs.Add(-1) }, true }

func (b *bench) Drafts() Drafts { return noDrafts{} }

func (b *bench) Standing() Standing {
	if b.aside.Load() {
		return Leaving
	}
	return Current
}

type noDrafts struct{ Drafts }

func (noDrafts) List() []api.Draft { return nil }

func newBench(t *testing.T) *bench {
	root := must(filepath.EvalSymlinks(must(os.MkdirTemp("", "g"))))
	t.Cleanup(func() { os.RemoveAll(root) })
	t.Setenv("XDG_CONFIG_HOME", root)
	b := &bench{Client: client.Client{Socket: root + "/sock"}, dir: root + "/ws"}
	must(0, os.Mkdir(b.dir, 0o700))
	must(0, os.WriteFile(b.dir+"/f", []byte("old"), 0o600))
	b.policy = must(policy.Load(policy.Sources{Workspace: b.dir}))
	ws := must(workspace.Open(b.dir, b.policy))
	server := New(view.New(ws), b, nil)
	listener := must(net.ListenUnix("unix", &net.UnixAddr{Name: b.Socket}))
	go func() { _ = server.Serve(listener) }()
	b.close = sync.OnceFunc(server.Close)
	t.Cleanup(func() { b.close(); ws.Close() })
	return b
}

func (b *bench) http(t *testing.T, method, target, body string) (int, http.Header, io.Reader) {
	plain := http.Client{Timeout: patience, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", b.Socket) },
	}}
	response, err := plain.Do(must(http.NewRequest(method, "http://guardfs"+target, strings.NewReader(body))))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { response.Body.Close() })
	return response.StatusCode, response.Header, response.Body
}

func wantCode(t *testing.T, err error, code gate.Code) {
	t.Helper()
	if refusal, ok := errors.AsType[*api.Error](err); !ok || refusal.Code != code {
		t.Errorf("got %v, want %s", err, code)
	}
}

func TestEveryFailureIsAnErrorObject(t *testing.T) {
	b := newBench(t)
	for _, c := range []struct {
		method, target, body string
		status               int
		code                 gate.Code
	}{
		{"GET", "/", "", 404, gate.NotFound},
		{"GET", "/v1/status/more", "", 404, gate.NotFound},
		{"GET", "/v1/stat/missing", "", 404, gate.NotFound},
		{"GET", "/v1/stat/../sock", "", 403, gate.SandboxDenied},
		{"GET", "/v1/stop", "", 405, api.BadRequest},
		{"DELETE", "/v1/stat/f", "", 405, api.BadRequest},
		{"POST", "/v1/observe", "", 400, api.BadRequest},
		{"POST", "/v1/observe", `{"paths": [`, 400, api.BadRequest},
		{"POST", "/v1/observe", `{"paths": ["f"], "sesion": "a"}`, 400, api.BadRequest},
		{"POST", "/v1/observe", `{"paths": ["f"]} x`, 400, api.BadRequest},
		{"POST", "/v1/observe", `{"paths": [` + strings.Repeat(`"f",`, maxPaths) + `"f"]}`, 413, gate.TooLarge},
		{"POST", "/v1/observe", strings.Repeat(" ", maxBody+1), 413, gate.TooLarge},
		{"POST", "/v1/runs", `{}`, 400, api.BadRequest},
	} {
		status, _, body := b.http(t, c.method, c.target, c.body)
		var got api.Error
		if err := json.NewDecoder(body).Decode(&got); err != nil || status != c.status || got.Code != c.code || got.Message == "" {
			t.Errorf("%s %s %.40s: got %d %+v, %v", c.method, c.target, c.body, status, got, err)
		}
	}
}

func TestAnyNameIsObservedAndHasAnETag(t *testing.T) {
	b := newBench(t)
	_, _, events := b.http(t, "GET", "/v1/events", "")
	stream := json.NewDecoder(events)
	for _, name := range []api.Path{"a b?c#d%2F", "\xff\n", "...", "+&="} {
		must(0, os.WriteFile(b.dir+"/"+string(name), nil, 0o600))
		observed, file := must(b.Observe("a&b", name)), must(b.Stat("", name))
		if file.Path != name || file.Version != observed.Version || !reflect.DeepEqual(file.Current, []string{"a&b"}) {
			t.Errorf("%s: observed %+v, then %+v", name, observed, file)
		}
		if !must(b.Why("a&b", name)).Allowed || must(b.Why("other", name)).Code != gate.NotObserved {
			t.Errorf("%s is not observed by its session alone", name)
		}
		if _, header, _ := b.http(t, "HEAD", "/v1/stat/"+name.URL(), ""); header.Get("ETag") != `"`+string(file.Version)+`"` {
			t.Errorf("%s: the ETag is %s", name, header.Get("ETag"))
		}
		var event api.Event
		if err := stream.Decode(&event); err != nil || event.Kind != api.Observed || event.Path != name {
			t.Errorf("%s: the event is %+v, %v", name, event, err)
		}
	}
}

func TestARunGetsNoMoreThanItsSession(t *testing.T) {
	b := newBench(t)
	run := must(b.StartRun("a", b.policy, client.RunEvents{Lost: func(bool) { t.Error("a run that ended was told that it lost its daemon") }}))
	if run.Session != "a" || b.runs.Load() != 1 {
		t.Errorf("session %q, %d runs", run.Session, b.runs.Load())
	}
	_, err := b.Client.Stop(api.StopRequest{})
	wantCode(t, err, gate.SandboxDenied)
	if b.stops.Load() != 0 {
		t.Error("a run stopped the daemon")
	}
	_, err = b.Observe("b", "f")
	wantCode(t, err, gate.SandboxDenied)
	wider := b.policy
	wider.Containment.Mode = containment.FullAccess
	_, err = b.StartRun("", wider, client.RunEvents{})
	wantCode(t, err, gate.SandboxDenied)
	_, err = b.StartRun("", policy.Policy{}, client.RunEvents{})
	wantCode(t, err, api.BadRequest)

	run.End()
	if n := b.runs.Load(); n != 0 {
		t.Errorf("%d runs are held after End", n)
	}
}

func TestADaemonThatHasSteppedAsideServesOnlyItsRuns(t *testing.T) {
	b := newBench(t)
	b.aside.Store(true)
	if _, err := b.Status(); !errors.Is(err, client.ErrNoDaemon) {
		t.Errorf("from outside: %v", err)
	}
	b.aside.Store(false)
	lost := make(chan bool, 1)
	defer must(b.StartRun("", b.policy, client.RunEvents{Lost: func(stopped bool) { lost <- stopped }})).End()
	b.aside.Store(true)
	must(b.Status())

	b.close()
	if stopped := <-lost; !stopped {
		t.Error("a stop was reported as a death")
	}
	if _, err := b.Status(); !errors.Is(err, client.ErrNoDaemon) {
		t.Errorf("after Close: %v", err)
	}
}

// TestMain doubles as the child of the test below.
func TestMain(m *testing.M) {
	if socket := os.Getenv("CONNECT_AND_EXIT"); socket != "" {
		must(0, unix.Connect(3, &unix.SockaddrUnix{Name: socket}))
		return
	}
	m.Run()
}

func TestAConnectionThatOutlivesItsProcessHasNoRights(t *testing.T) {
	b := newBench(t)
	conn := os.NewFile(uintptr(must(unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))), "socket")
	defer conn.Close()
	child := exec.Command(must(os.Executable()))
	child.Env, child.ExtraFiles = []string{"CONNECT_AND_EXIT=" + b.Socket}, []*os.File{conn}
	must(0, child.Start())
	// Until it is reaped, its pid still names a process, as a reused pid would.
	defer func() { _ = child.Wait() }()
	for unix.Waitid(unix.P_PID, child.Process.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil) == unix.EINTR {
		continue
	}

	must(conn.WriteString("POST /v1/stop HTTP/1.0\r\n\r\n"))
	if answer := string(must(io.ReadAll(conn))); !strings.Contains(answer, string(gate.SandboxDenied)) || b.stops.Load() != 0 {
		t.Errorf("the answer is %s", answer)
	}
	if must(b.Client.Stop(api.StopRequest{})); b.stops.Load() != 1 {
		t.Error("a live process could not stop the daemon")
	}
}

func TestExplainWaitsForTheLineButNotForASuspendedRun(t *testing.T) {
	daemon, run := net.Pipe()
	defer run.Close()
	link := newRunLink()
	go link.serve(daemon, bufio.NewReadWriter(bufio.NewReader(daemon), bufio.NewWriter(io.Discard)), api.RunStarted{}, nil)

	var written atomic.Bool
	go func() {
		var message api.RunMessage
		must(0, json.NewDecoder(run).Decode(&message))
		time.Sleep(5 * time.Millisecond)
		written.Store(message.PID == 7 && message.Line == "line")
		must(0, json.NewEncoder(run).Encode(control.RunReply{ID: message.ID}))
	}()
	began := time.Now()
	if link.explain(7, "line"); !written.Load() && time.Since(began) < ackPatience {
		t.Error("explain returned before the line was written")
	}

	var all sync.WaitGroup
	for range 2 * cap(link.outbox) {
		all.Go(func() { link.explain(7, "unread") })
	}
	all.Wait()
	if len(link.waiting) != 0 {
		t.Errorf("%d lines are still awaited", len(link.waiting))
	}
}

func TestAPolicyTravelsIntact(t *testing.T) {
	sent := newBench(t).policy
	sent.Containment.Writable = []string{"/caf\xe9"}
	var received policy.Packed
	must(0, json.Unmarshal(must(json.Marshal(policy.Pack(sent))), &received))
	if !reflect.DeepEqual(received.Unpack(), sent) {
		t.Errorf("sent %+v, received %+v", sent, received.Unpack())
	}
}

func TestADaemonOfAnotherVersionIsNamed(t *testing.T) {
	b := newBench(t)
	otherVersion := func(err error) bool { return err != nil && strings.Contains(err.Error(), "another version of guardfs") }
	// There is no endpoint "newer", and "stop" has no field "session".
	for _, command := range []api.HistoryCommand{"newer", "stop"} {
		if err := b.History(command, api.HistoryRequest{Session: "a"}, nil); !otherVersion(err) {
			t.Errorf("%s: %v", command, err)
		}
	}
	if _, err := b.Stat("", "missing"); err == nil || otherVersion(err) {
		t.Errorf("a missing file: %v", err)
	}
}
