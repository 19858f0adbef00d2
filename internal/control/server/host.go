package server

import (
	"net/http"

	"guardfs/containment"
	"guardfs/internal/api"
)

// Host is the daemon's life cycle, as the socket needs it.
type Host interface {
	Info() api.Daemon
	// Requests counts FUSE requests by opcode.
	Requests() map[string]uint64
	// Standing notes a request, and reports whether this is still the daemon of
	// the workspace's path.
	Standing() Standing
	// Hold keeps the daemon alive until release. It fails if the daemon is exiting.
	Hold() (release func(), ok bool)
	// Stop unmounts, and lets the daemon exit.
	Stop(api.StopRequest) api.Stopped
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
	status := api.Status{Daemon: s.host.Info(), Sessions: list(s.ws.Sessions()), Counters: s.ws.Counters(), Requests: s.host.Requests()}
	status.SetAside = s.ws.Git().SetAside(func(path string) bool {
		_, hidden := c.caller.Rights.Protection().Hidden(path)
		return hidden && c.caller.Confined()
	})
	status.Held, _ = s.views.Held(c.caller, api.HeldRequest{}) // only a path can be wrong
	if s.outsideOnly(c, "") == nil {
		status.Drafts = s.host.Drafts().List()
	}
	return reply(c, http.StatusOK, status)
}

func (s *Server) stop(c *call) error {
	if err := s.outsideOnly(c, "stop the daemon"); err != nil {
		return err
	}
	request, err := decode[api.StopRequest](c)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, s.host.Stop(request))
}

func (s *Server) self(c *call) error {
	self := api.Self{Run: c.caller.Run != nil, Draft: s.host.Info().Draft, Hidden: []string{}}
	if link, found := s.links.Load(c.caller.Run.Outermost()); found {
		self.Workspaces = link.(*runLink).workspaces
	}
	if rights := c.caller.Rights; rights.Rules.Mode != containment.FullAccess {
		self.Hidden = append(self.Hidden, rights.Policy.Protect.Hidden...)
	}
	return reply(c, http.StatusOK, self)
}
