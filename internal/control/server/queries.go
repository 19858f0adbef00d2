package server

import (
	"net/http"

	"guardfs/gate"
	"guardfs/internal/api"
)

// What the gate knows, and observing without a read.

func (s *Server) versions(c *call) error { return reply(c, http.StatusOK, list(s.files.Versions())) }
func (s *Server) sessions(c *call) error { return reply(c, http.StatusOK, list(s.ws.Sessions())) }
func (s *Server) refusals(c *call) error { return reply(c, http.StatusOK, list(s.ws.Refusals())) }

func (s *Server) stat(c *call) error {
	caller, err := s.ws.As(c.caller, c.r.URL.Query().Get("session"))
	if err != nil {
		return err
	}
	defer caller.Done()
	file, err := s.files.Stat(caller, c.path)
	if err != nil {
		return err
	}
	if file.Version != "" {
		c.w.Header().Set("ETag", `"`+string(file.Version)+`"`)
	}
	return reply(c, http.StatusOK, file)
}

func (s *Server) why(c *call) error {
	caller, err := s.ws.As(c.caller, c.r.URL.Query().Get("session"))
	if err != nil {
		return err
	}
	defer caller.Done()
	why, err := s.files.Why(caller, c.path)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, why)
}

func (s *Server) observe(c *call) error {
	request, err := decode[api.ObserveRequest](c)
	switch {
	case err != nil:
		return err
	case len(request.Paths) == 0:
		return api.Errorf(api.BadRequest, `the request names no path. Send {"paths": ["PATH"]}.`)
	case len(request.Paths) > maxPaths:
		return api.Errorf(gate.TooLarge, "the request names over %d paths. Split it.", maxPaths)
	}
	if request.Session == "" {
		request.Session = c.r.URL.Query().Get("session")
	}
	caller, err := s.ws.As(c.caller, request.Session)
	if err != nil {
		return err
	}
	defer caller.Done()
	files := make([]api.File, len(request.Paths))
	for i, path := range request.Paths {
		if files[i], err = s.files.Observe(caller, string(path)); err != nil {
			return err
		}
	}
	return reply(c, http.StatusOK, files)
}
