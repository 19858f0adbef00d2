package server

import (
	"net/http"

	"guardfs/internal/api"
)

func (s *Server) work(c *call) error {
	q, err := decode[api.WorkRequest](c)
	if err == nil && q.Dir != "" {
		err = checkPaths(q.Dir)
	}
	if err == nil {
		err = checkPaths(q.Paths...)
	}
	if err == nil {
		err = c.caller.MayName(q.Session)
	}
	if err != nil {
		return err
	}
	s.ws.Recorder().CatchUp()
	held, err := s.views.Held(c.caller, api.HeldRequest{})
	if err != nil {
		return err
	}
	work, err := s.ws.Ledger().Own(c.caller, q, held)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, work)
}
