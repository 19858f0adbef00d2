package control

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"guardfs/gate"
	"guardfs/internal/history"
	"guardfs/internal/report"
	"guardfs/internal/workspace"
)

// The limits of a request.
const (
	maxBody   = 1 << 20
	maxHeader = 64 << 10
	// maxPaths is how many paths one POST /v1/observe may name.
	maxPaths = 1000
	// patience is how long a client may take to send, or to make room for an answer.
	patience = 10 * time.Second
)

// Host is the daemon's life cycle, as the socket needs it.
type Host interface {
	Info() Info
	// Requests counts FUSE requests by opcode.
	Requests() map[string]uint64
	// Standing notes a request, and reports whether this is still the daemon of
	// the workspace's path.
	Standing() Standing
	// Hold keeps the daemon alive until release. It fails if the daemon is exiting.
	Hold() (release func(), ok bool)
	// Stop unmounts, and lets the daemon exit.
	Stop(StopRequest) Stopped
	Drafts() Drafts
}

// Standing is how a daemon stands to its workspace.
type Standing int

// The standings.
const (
	Current Standing = iota
	// Stranded would be leaving, but for the drafts that it holds.
	Stranded
	Leaving
)

// Server answers on the control socket of one workspace.
type Server struct {
	ws   *workspace.Workspace
	host Host
	http http.Server
	// closing ends streams and runs, and runs counts those not yet told.
	closing chan struct{}
	runs    sync.WaitGroup
	close   sync.Once
	// busy is shared by the requests under way.
	busy    sync.RWMutex
	drained bool // guarded by busy
}

type peerKey struct{}

// noProcess is a pid that nobody has. (0 means one in another namespace.)
const noProcess = -1

// NewServer returns a server that logs its own faults to errs.
func NewServer(ws *workspace.Workspace, host Host, errs *log.Logger) *Server {
	s := &Server{ws: ws, host: host, closing: make(chan struct{})}
	s.http = http.Server{
		Handler:           http.HandlerFunc(s.serve),
		ErrorLog:          errs,
		MaxHeaderBytes:    maxHeader,
		ReadHeaderTimeout: patience,
		IdleTimeout:       idleLife,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, peerKey{}, conn.(*peerConn).peer)
		},
	}
	return s
}

// Serve answers requests until Close.
func (s *Server) Serve(listener *net.UnixListener) error {
	if err := s.http.Serve(peerListener{listener}); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Close tells live runs that the daemon is stopping, and gives answers under
// way a moment to go out.
func (s *Server) Close() {
	s.close.Do(func() {
		close(s.closing)
		ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
		defer cancel()
		if s.http.Shutdown(ctx) != nil {
			s.http.Close()
			return
		}
		s.runs.Wait()
	})
}

// Drain is Close, and returns once no request can use the workspace any more.
func (s *Server) Drain() {
	s.Close()
	s.busy.Lock()
	defer s.busy.Unlock()
	s.drained = true
}

// call is one request from a known caller.
type call struct {
	w      http.ResponseWriter
	r      *http.Request
	peer   peer
	caller workspace.Caller
	// done lets go of caller. A handler that goes on for long calls it early.
	done func()
	// path is the PATH of a route that takes one.
	path string
	// status, if set, replaces the one that goes with a failure's code.
	status int
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	c := &call{w: w, r: r, peer: r.Context().Value(peerKey{}).(peer)}
	if err := s.dispatch(c); err != nil {
		c.fail(err)
	}
}

func (s *Server) dispatch(c *call) error {
	if c.peer.uid != os.Geteuid() {
		return failure(gate.PermissionDenied, "this daemon serves another user. Connect as its owner.")
	}
	s.busy.RLock()
	defer s.busy.RUnlock()
	if s.drained {
		return errLeaving()
	}
	handle, err := c.route()
	if err != nil {
		return err
	}
	c.caller = s.identify(c.peer)
	c.done = sync.OnceFunc(c.caller.Done)
	defer c.done()
	// A daemon that has stepped aside still serves the runs that it has.
	if c.r.URL.Path == stopPath {
		return handle(s, c)
	}
	switch standing := s.host.Standing(); {
	case standing == Current || c.caller.Confined():
	case standing == Leaving:
		return errLeaving()
	case c.r.URL.Path != statusPath && !strings.HasPrefix(c.r.URL.Path, draftsPath):
		return failure(gate.IOError, "the workspace has been moved, deleted or unmounted, and its daemon stays only for its drafts. "+
			"Apply or discard them, then retry. See: guardfs draft list")
	}
	return handle(s, c)
}

// identify asks again for each request: a connection can outlive its process,
// and the pid may then belong to somebody else.
func (s *Server) identify(p peer) workspace.Caller {
	caller := s.ws.Identify(p.pid)
	if p.outlives(0) {
		return caller
	}
	caller.Done()
	return s.ws.Identify(noProcess)
}

// request is what the socket takes as a body.
type request interface {
	StopRequest | observeRequest | runRequest | history.Request | DraftRequest | editRequest
}

// decode reads the request's body, which may be empty, into a T.
func decode[T request](c *call) (request T, err error) {
	body, err := c.body(maxBody)
	if err != nil {
		return request, err
	}
	return parse[T](body)
}

// body reads the whole body. One that is announced as too large is not read at all.
func (c *call) body(limit int64) ([]byte, error) {
	if c.r.ContentLength > limit {
		return nil, errBodyOver(limit)
	}
	_ = http.NewResponseController(c.w).SetReadDeadline(time.Now().Add(patience))
	body := bytes.NewBuffer(make([]byte, 0, max(c.r.ContentLength, 0)+bytes.MinRead))
	_, err := body.ReadFrom(http.MaxBytesReader(c.w, c.r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, errBodyOver(limit)
	} else if err != nil {
		return nil, failure(BadRequest, "cannot read the body: %v. Send all of it within %s.", err, patience)
	}
	return body.Bytes(), nil
}

func parse[T request](body []byte) (request T, err error) {
	if len(body) > 0 {
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.DisallowUnknownFields()
		if err = decoder.Decode(&request); err == nil && len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0 {
			err = errors.New("text follows the object")
		}
	}
	if err != nil {
		return request, failure(BadRequest, "cannot read the body: %v. Send one JSON object with this endpoint's fields.", err)
	}
	return request, nil
}

// answer is what the socket sends as a body.
type answer interface {
	Status | Self | Stopped | report.File | report.Why | []report.File | []report.Session | []report.Event |
		report.Draft | []report.Draft | *report.Error | fileAnswer
}

func reply[T answer](c *call, status int, body T) error {
	_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(patience))
	c.w.Header().Set("Content-Type", "application/json")
	c.w.WriteHeader(status)
	// A client that has gone needs no second answer.
	_ = json.NewEncoder(c.w).Encode(body)
	return nil
}

func (c *call) fail(err error) {
	coded, ok := errors.AsType[*report.Error](err)
	if !ok {
		coded = failure(gate.IOError, "%v. Retry.", err)
	}
	// A client that is still sending would see a broken pipe, and not the answer.
	if size := c.r.ContentLength; size > 0 && size <= maxContent && c.r.Header.Get("Expect") == "" {
		_ = http.NewResponseController(c.w).SetReadDeadline(time.Now().Add(time.Second))
		_, _ = io.Copy(io.Discard, c.r.Body)
	}
	_ = reply(c, cmp.Or(c.status, httpStatus(coded.Code)), coded)
}

func failure(code gate.Code, format string, args ...any) *report.Error {
	return &report.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func errLeaving() error {
	return failure(Aborted, "this daemon is leaving the workspace. Connect again, then retry.")
}

func httpStatus(code gate.Code) int {
	switch code {
	case gate.NotFound:
		return http.StatusNotFound
	case gate.SandboxDenied, gate.PermissionDenied:
		return http.StatusForbidden
	case gate.NotObserved:
		return http.StatusPreconditionRequired
	case gate.StaleVersion:
		return http.StatusPreconditionFailed
	case gate.TooLarge:
		return http.StatusRequestEntityTooLarge
	case gate.NotText:
		return http.StatusUnsupportedMediaType
	case gate.AmbiguousEdit, gate.EditNotFound:
		return http.StatusUnprocessableEntity
	case gate.IOError:
		return http.StatusInternalServerError
	case Aborted:
		return http.StatusServiceUnavailable
	default:
		return http.StatusBadRequest
	}
}
