// Package service tests the file service as its users meet it: with curl, with
// Python and with the Go client, beside shells on a real mount.
package service

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var description = sync.OnceValues(func() (*openapi3.T, error) {
	doc, err := openapi3.NewLoader().LoadFromFile("../../docs/openapi.yaml")
	if err == nil {
		err = doc.Validate(context.Background())
	}
	return doc, err
})

// agent is a shell that also sends requests with curl.
type agent struct {
	harness.Session
	w      *harness.World
	socket string
}

func newAgent(w *harness.World, flags ...string) agent {
	w.Helper()
	return agent{w.Session(flags...), w, `"$GUARDFS_SOCKET"`}
}

// outsider is a shell under no run.
func outsider(w *harness.World) agent {
	w.Helper()
	return agent{w.Terminal(w.Dir), w, harness.Quote(w.Status().Socket)}
}

type answer struct {
	w       *harness.World
	request string
	status  int
	header  http.Header
	body    string
}

// ask sends a request, and holds its answer against the OpenAPI description.
func (a agent) ask(method, target, body string, headers ...string) answer {
	a.w.Helper()
	command := "curl -sSi --raw --path-as-is --unix-socket " + a.socket + " -X " + method + " " + harness.Quote("http://guardfs/v1/"+target)
	if method == http.MethodHead {
		command += " -I"
	} else if body != "" {
		command += " --data-binary " + harness.Quote(body)
	}
	for _, header := range headers {
		command += " -H " + harness.Quote(header)
	}
	request, err := http.NewRequest(method, "http://guardfs/v1/"+target, nil)
	a.w.Must(err)
	response, err := http.ReadResponse(bufio.NewReader(strings.NewReader(a.Sh(command).OK().Stdout)), request)
	a.w.Must(err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	a.w.Must(err)
	got := answer{a.w, method + " " + target, response.StatusCode, response.Header, string(content)}
	got.conforms(request)
	return got
}

func (a agent) get(target string, headers ...string) answer {
	a.w.Helper()
	return a.ask(http.MethodGet, target, "", headers...)
}

func (a agent) put(path, content string, headers ...string) answer {
	a.w.Helper()
	return a.ask(http.MethodPut, "files/"+path, content, headers...)
}

func (a agent) edit(path, old, replacement string, headers ...string) answer {
	a.w.Helper()
	body, err := json.Marshal(map[string]string{"old": old, "new": replacement})
	a.w.Must(err)
	return a.ask(http.MethodPatch, "files/"+path, string(body), headers...)
}

func (a answer) conforms(request *http.Request) {
	a.w.Helper()
	doc, err := description()
	a.w.Must(err)
	for path, item := range doc.Paths.Map() {
		prefix, _, _ := strings.Cut(path, "{")
		operation := item.GetOperation(request.Method)
		if operation == nil || !strings.HasPrefix(request.URL.Path, prefix) || prefix == path && request.URL.Path != path {
			continue
		}
		if a.status < http.StatusBadRequest && operation.Responses.Status(a.status) == nil {
			a.w.Fatalf("%s: status %d is not described", a.request, a.status)
		}
		route := &routers.Route{Spec: doc, Path: path, PathItem: item, Method: request.Method, Operation: operation}
		a.w.Must(openapi3filter.ValidateResponse(context.Background(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, Route: route},
			Status:                 a.status, Header: a.header, Body: io.NopCloser(strings.NewReader(a.body)),
		}))
		return
	}
	if a.status < http.StatusBadRequest && request.Method != http.MethodHead {
		a.w.Fatalf("%s is not described", a.request)
	}
}

func (a answer) is(status int) answer {
	a.w.Helper()
	if a.status != status {
		a.w.Fatalf("%s: got %d %s, want %d", a.request, a.status, a.body, status)
	}
	return a
}

func (a answer) ok() answer { a.w.Helper(); return a.is(http.StatusOK) }

func (a answer) created() answer { a.w.Helper(); return a.is(http.StatusCreated) }

func (a answer) holds(want string) answer {
	a.w.Helper()
	same(a.w, a.request, a.body, want)
	return a
}

func (a answer) refused(code gate.Code) api.Error {
	a.w.Helper()
	var refusal api.Error
	if err := json.Unmarshal([]byte(a.body), &refusal); err != nil || refusal.Code != code || a.status < http.StatusBadRequest {
		a.w.Fatalf("%s: got %d %s, want %s", a.request, a.status, a.body, code)
	}
	return refusal
}

func (a answer) ifMatch() string { return "If-Match: " + a.header.Get("ETag") }

func decode[T any](a answer) (value T) {
	a.w.Helper()
	if a.status >= http.StatusBadRequest {
		a.w.Fatalf("%s: got %d %s", a.request, a.status, a.body)
	}
	a.w.Must(json.Unmarshal([]byte(a.body), &value))
	return value
}

func same[T comparable](w *harness.World, what string, got, want T) {
	w.Helper()
	if got != want {
		w.Fatalf("%s: got %#v, want %#v", what, got, want)
	}
}

// prelude gives a Python program call(), on one connection for each thread.
const prelude = `
import http.client, json, os, socket, subprocess, threading, time
class Connection(http.client.HTTPConnection):
    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.connect(os.environ["GUARDFS_SOCKET"])
local = threading.local()
def send(method, target, body=None, headers={}):
    if not hasattr(local, "connection"):
        local.connection = Connection("guardfs")
    local.connection.request(method, "/v1/" + target, json.dumps(body) if isinstance(body, dict) else body, headers)
    return local.connection.getresponse()
def call(*request):
    response = send(*request)
    return response.status, response.read(), response.getheader("ETag")
`

func python(w *harness.World) *harness.Interpreter {
	w.Helper()
	p := w.Python()
	p.Eval(prelude).OK()
	return p
}
