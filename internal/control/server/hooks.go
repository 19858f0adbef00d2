package server

import (
	"net/http"

	"guardfs/internal/api"
)

func (s *Server) hook(c *call) error {
	// Escaping can make the text several times as long.
	body, err := c.body(maxBody + 6*api.MaxShown)
	if err != nil {
		return err
	}
	event, err := parse[api.HookEvent](body)
	if err != nil {
		return err
	}
	answer, err := s.hooks.Handle(c.r.Context(), c.caller, event)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, answer)
}
