package server

import (
	"context"
	"errors"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/control"
	"guardfs/internal/fileservice"
	"guardfs/internal/held/view"
	"guardfs/internal/hooks"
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

// Server answers on the control socket of one workspace.
type Server struct {
	ws     *workspace.Workspace
	views  *view.Views
	files  *fileservice.Service
	hooks  *hooks.Service
	host   Host
	http   http.Server
	offers *offers
	// links has the *runLink of each *workspace.Run.
	links sync.Map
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

// New returns a server that logs its own faults to errs.
func New(views *view.Views, host Host, errs *log.Logger) *Server {
	s := &Server{ws: views.Real(), views: views, files: fileservice.New(views), host: host, offers: newOffers(), closing: make(chan struct{})}
	s.hooks = hooks.New(views, s.files)
	s.http = http.Server{
		Handler:           http.HandlerFunc(s.serve),
		ErrorLog:          errs,
		MaxHeaderBytes:    maxHeader,
		ReadHeaderTimeout: patience,
		IdleTimeout:       control.IdleLife,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, peerKey{}, conn.(*control.Conn).Peer)
		},
	}
	return s
}

// Serve answers requests until Close.
func (s *Server) Serve(listener *net.UnixListener) error {
	go func() { _ = s.http.Serve(s.offers) }() // it ends only by Close
	if err := s.http.Serve(control.Listener{UnixListener: listener}); !errors.Is(err, http.ErrServerClosed) {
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

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	c := &call{w: w, r: r, peer: r.Context().Value(peerKey{}).(control.Peer)}
	if err := s.dispatch(c); err != nil {
		c.fail(err)
	}
}

func (s *Server) dispatch(c *call) error {
	if c.peer.UID != os.Geteuid() {
		return api.Errorf(gate.PermissionDenied, "this daemon serves another user. Connect as its owner.")
	}
	s.busy.RLock()
	defer s.busy.RUnlock()
	if s.drained {
		return ErrLeaving()
	}
	handle, err := c.route()
	if err != nil {
		return err
	}
	c.caller = s.identify(c.peer)
	c.done = sync.OnceFunc(c.caller.Done)
	defer c.done()
	if c.r.URL.Path == control.StopPath {
		return handle(s, c)
	}
	// A daemon that has stepped aside still serves the runs that it has.
	switch standing := s.host.Standing(); {
	case standing == Current || c.caller.Confined():
	case standing == Leaving:
		return ErrLeaving()
	case c.r.URL.Path != control.StatusPath && !strings.HasPrefix(c.r.URL.Path, control.DraftsPath):
		return api.Errorf(gate.IOError, "the workspace has been moved, deleted or unmounted, and its daemon stays only for its drafts. "+
			"Apply or discard them, then retry. See: guardfs draft list")
	}
	return handle(s, c)
}

// identify asks again for each request: a connection can outlive its process,
// and the pid may then belong to somebody else.
func (s *Server) identify(p control.Peer) workspace.Caller {
	caller := s.ws.Identify(p.PID)
	if p.Outlives(0) {
		return caller
	}
	caller.Done()
	return s.ws.Identify(noProcess)
}
