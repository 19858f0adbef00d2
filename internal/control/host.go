package control

import (
	"net/http"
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

func (s *Server) status(c *call) error {
	status := Status{Info: s.host.Info(), Sessions: list(s.ws.Sessions()), Counters: s.ws.Counters(), Requests: s.host.Requests()}
	if s.outsideOnly(c, "") == nil {
		status.Drafts = s.host.Drafts().List()
	}
	return reply(c, http.StatusOK, status)
}

func (s *Server) stop(c *call) error {
	if err := s.outsideOnly(c, "stop the daemon"); err != nil {
		return err
	}
	request, err := decode[StopRequest](c)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, s.host.Stop(request))
}
