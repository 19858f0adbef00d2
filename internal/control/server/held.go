package server

import (
	"context"

	"guardfs/internal/api"
)

func heldHandler(command api.HeldCommand) handler {
	return func(s *Server, c *call) error {
		q, err := decode[api.HeldRequest](c)
		if err == nil {
			err = checkPaths(q.Paths...)
		}
		if err == nil && command.Changes() {
			err = s.outsideOnly(c, string(command)+" held changes")
		}
		if err != nil {
			return err
		}
		return s.stream(c, false, func(ctx context.Context, answer api.Answer) error {
			return s.views.Do(ctx, c.caller, command, q, answer)
		})
	}
}
